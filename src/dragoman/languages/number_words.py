"""Numbers as languages spell them."""

import functools
import re
from collections.abc import Iterator

# A word without "=" is worth one more than the word before it, and "/" parts its forms. A word of the text
# may join several of these, and an ending.
_WORDS = {
    "en": """zero/nil/midnight one/first/once/single/a/an two/second/twice/both/double/couple/pair
        three/third four/quarter five/fifth six seven eight/eighth nine/ninth ten/decade eleven
        twelve/twelfth/dozen/noon/midday/midnight thirteen fourteen/fortnight fifteen sixteen seventeen
        eighteen nineteen twenty/twentie thirty/thirtie/half=30 forty/fortie=40 fifty/fiftie/half=50
        sixty/sixtie=60 seventy/seventie=70 eighty/eightie=80 ninety/ninetie=90 hundred/century=100
        january/jan=1 february/feb march/mar april/apr may june/jun july/jul august/aug september/sept/sep
        october/oct november/nov december/dec""",
    "de": """null/mitternacht ein/eins/erst zwei/beide/doppel drei/dritt vier fünf sechs sieben/siebt acht
        neun zehn/jahrzehnt elf zwölf/dutzend/mittag/mitternacht dreizehn vierzehn fünfzehn sechzehn
        siebzehn achtzehn neunzehn zwanzig dreißig/dreissig=30 vierzig=40 fünfzig/hälfte=50 sechzig=60
        siebzig=70 achtzig=80 neunzig=90 hundert=100""",
    "fr": """zéro/minuit un/premier/première deux/second/double trois/tiers quatre/quatr/quart cinq/cinqu
        six sept huit neuf/neuv dix/diz/décennie onze/onz douze/douz/midi/minuit treize/treiz
        quatorze/quatorz quinze/quinz seize/seiz vingt=20 trente/trent=30 quarante/quarant=40
        cinquante/cinquant/moitié=50 soixante/soixant=60 quatrevingt=80 cent=100""",
    "es": """cero/medianoche un/primer dos/dós/segund/ambos tres/trés/tercer cuatro/cuart cinco/quint
        seis/séis/sext siete/séptim ocho/octav nueve/noven diez/dieci/décim/década once
        doce/docena/mediodía/medianoche trece catorce quince veinte/veinti=20 treinta=30 cuarenta=40
        cincuenta/mitad=50 sesenta=60 setenta=70 ochenta=80 noventa=90 cien/cient=100 quinient=500
        setecient=700 novecient=900""",
    "pt": """zero/meianoite um/primeir dois/duas/segund/ambos três/terceir/terç quatro/quart cinco/quint
        seis/sext sete/sétim oito/oitav nove/non dez/décim/década onze doze/dúzia/meiodia/meianoite treze
        catorze/quatorze quinze dezesseis/dezasseis dezessete/dezassete dezoito dezenove/dezanove
        vinte/vigésim trinta=30 quarenta=40 cinquenta/metade=50 sessenta=60 setenta=70 oitenta=80 noventa=90
        cem/cent=100 duzent=200 trezent=300 quinhent=500""",
    "it": """zero/mezzanotte un/prim due/second tre/tré/terz quattro/quart cinque/quint sei/sest sette/settim
        otto/ottav nove/non dieci/decim undici dodici/dozzina/mezzogiorno tredici quattordici quindici sedici
        diciassette diciotto diciannove venti/vent trenta/trent=30 quaranta/quarant=40 cinquanta/cinquant=50
        sessanta/sessant=60 settanta/settant=70 ottanta/ottant=80 novanta/novant=90 cento=100""",
    "nl": """nul/middernacht een/één/eerst twee/beide drie/derd vier vijf zes zeven acht negen tien elf
        twaalf/dozijn dertien veertien vijftien zestien zeventien achttien negentien twintig dertig=30
        veertig=40 vijftig/helft=50 zestig=60 zeventig=70 tachtig=80 negentig=90 honderd=100""",
    "ro": """zero un/o/prim doi/două/doua trei patru/pai cinci șase/şase/șai/şai șapte/şapte opt nouă/noua
        zece/zeci/sprezece sută/sute=100""",
}
# The power of ten for which each word stands.
_SCALES = {
    "en": """hundred=2 thousand=3 lakh=5 million/millions/mln/mn=6 crore=7 billion/billions/bn=9
        trillion/tn=12""",
    "de": "tausend/tsd=3 million/millionen/mio/mill=6 milliarde/milliarden/mrd=9 billion/billionen/bio=12",
    "fr": "mille=3 million/millions=6 milliard/milliards/md/mds=9 billion/billions=12",
    "es": "mil=3 millón/millones=6 millardo/millardos=9 billón/billones=12",
    "pt": "mil=3 milhão/milhões/mi=6 bilhão/bilhões/bi=9 trilhão/trilhões/bilião/biliões=12",
    "it": "mille/mila=3 milione/milioni/mln=6 miliardo/miliardi/mld=9 bilione/bilioni/trilione/trilioni=12",
    "nl": "duizend=3 miljoen/mln=6 miljard/mld=9 biljoen=12",
    "ro": "mie/mii=3 milion/milioane/mil=6 miliard/miliarde/mld=9 trilion/trilioane=12",
}
HAN_SCALES = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "兆": 12}
HAN_SCALES |= {"백": 2, "천": 3, "만": 4, "억": 8, "조": 12}
_HAN_WORDS = "零/〇=0 一 二/两/兩 三 四 五 六 七 八 九"
_JOINTS = ("and", "und", "et", "e", "y", "en", "ën", "și", "şi", "de")
_ENDING = (
    r"(?:th|fold|s?t?e[mnrsl]?|de|ièmes?|aines?|[oaie]s?|s|lea|ul"
    r"|(?:mal|fach|jährig|tägig|stündig|köpfig)\w*)?"
)
_ROMAN = re.compile(r"\b(X{0,3})(IX|IV|V?I{0,3})(?<=[IVX])(?:e|ème|er)?\b")
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_LONGEST_RUN = 12


def is_listed(language: str | None) -> bool:
    return language in _WORDS


def knows_scales(language: str | None) -> bool:
    return language in _SCALES or language in ("ja", "ko", "yue", "zh")


@functools.cache
def scales(language: str | None) -> dict[str, int]:
    return _table(_SCALES.get(language or "", "")) | HAN_SCALES


def spelt_values(text: str, language: str | None) -> Iterator[int]:
    """Every value that some run of its words may have: "twenty-five" gives 20, 25 and 5."""
    for tens, units in _ROMAN.findall(text):
        yield 10 * len(tens) + _ROMAN_UNITS.index(units)
    text = re.sub("(quatre|meia|meio)-(?=vingt|noite|dia)", r"\1", text.lower())
    run: list[int] = []
    for word in re.findall(r"[\u3007\u4e00-\u9fff]|[^\W\d_\u3007\u4e00-\u9fff]+|[^\s-]", text):
        parts = word_values(word, language)
        if not parts and word not in _JOINTS:
            run = []
        for part in parts:
            run = [*run[-_LONGEST_RUN:], part]
            yield from (_total(run[start:]) for start in range(len(run)))
        if parts:
            yield from _lexicon(language)[2].get(word, ())


@functools.lru_cache(4096)
def word_values(word: str, language: str | None) -> tuple[int, ...]:
    """The numbers of which a word in lower case is made, if it is made of nothing else."""
    values, part, _ = _lexicon(language)
    found: list[int] = []
    place = 0
    while len(found) < _LONGEST_RUN and (match := part.match(word, place)):
        found.append(values[match[1]])
        place = match.end()
    if place < min(3, len(word)) and word[place:] not in ("o", "a", "e", "as", "os"):
        return ()
    return tuple(found) if re.fullmatch(_ENDING, word[place:]) else ()


def _total(parts: list[int]) -> int:
    """A power of ten multiplies the smaller parts before it."""
    terms: list[int] = []
    for part in parts:
        factor = 0
        while terms and terms[-1] < part and str(part).rstrip("0") == "1" and (part > 10 or terms[-1] > 1):
            factor += terms.pop()
        terms.append(part * (factor or 1))
    return sum(terms)


@functools.cache
def _lexicon(language: str | None) -> tuple[dict[str, int], re.Pattern[str], dict[str, list[int]]]:
    """Each word's value, a pattern for the next part of a compound, and all the values of each word."""
    listed = f"{_WORDS.get(language or '', '')} {_HAN_WORDS}"
    meanings: dict[str, list[int]] = {}
    for word, value in _entries(listed):
        meanings.setdefault(word, []).append(value)
    values = dict(_entries(listed)) | {word: 10**power for word, power in scales(language).items()}
    words = "|".join(sorted(values, key=len, reverse=True))
    return values, re.compile(f"(?:(?<=.)(?:und|en|ën))??({words})"), meanings


def _table(listed: str) -> dict[str, int]:
    return dict(_entries(listed))


def _entries(listed: str) -> Iterator[tuple[str, int]]:
    value = -1
    for entry in listed.split():
        forms, _, stated = entry.partition("=")
        value = int(stated) if stated else value + 1
        yield from ((form, value) for form in forms.split("/"))
