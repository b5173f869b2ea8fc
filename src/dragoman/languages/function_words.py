"""The small words that mark a text as a sentence of its language, rather than a name or an acronym."""

_LISTS = {
    "en": """a all an and any are as at be by can do for from has have in into is my no not of off on or our
        out t that the this to up was we were will with you your""",
    "de": """als am an auf das dem den der des die ein eine für im in ist mit nicht oder sie und von was zu
        zum""",
    "fr": "a à as au avec ce dans de des du en est et la le les ne on ou pas pour que sur un une vous",
    "es": "a al como con de del el en es la las los no o para por que se su un una y",
    "pt": "a ao as com como da de do e é em for na no não o os ou para por que se seu sua um uma",
    "it": "a che come con da del della di e è il in la le non o per si un una",
    "nl": "als de een en het in is met naar niet of op te van voor was we",
    "ro": "a are ca cu de din este în la nu o pe pentru sau să și un",
}
FUNCTION_WORDS = {language: frozenset(words.split()) for language, words in _LISTS.items()}
