"""Language codes as people and files write them: their standard tags, scripts and English names.

langcodes knows the standards. To keep the start quick, a plain two-letter code does not import it.
"""

import difflib
import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError
from dragoman.languages.table import language_row

if TYPE_CHECKING:
    import langcodes

_TABLE = """
af Afrikaans|am Amharic|ar Arabic|as Assamese|az Azerbaijani|ba Bashkir|be Belarusian|bg Bulgarian
bn Bengali|bo Tibetan|br Breton|bs Bosnian|ca Catalan|co Corsican|cs Czech|cy Welsh|da Danish|de German
ee Ewe|el Greek|en English|eo Esperanto|es Spanish|et Estonian|eu Basque|fa Persian|fi Finnish|fj Fijian
fo Faroese|fr French|fy Frisian|ga Irish|gd Scottish Gaelic|gl Galician|gu Gujarati|gv Manx|ha Hausa
he Hebrew|hi Hindi|hr Croatian|ht Haitian Creole|hu Hungarian|hy Armenian|id Indonesian|ig Igbo
is Icelandic|it Italian|ja Japanese|jv Javanese|ka Georgian|kk Kazakh|km Khmer|kn Kannada|ko Korean
ku Kurdish|ky Kyrgyz|la Latin|lb Luxembourgish|lg Ganda|ln Lingala|lo Lao|lt Lithuanian|lv Latvian
mg Malagasy|mi Maori|mk Macedonian|ml Malayalam|mn Mongolian|mr Marathi|ms Malay|mt Maltese|my Burmese
nb Norwegian Bokmål|ne Nepali|nl Dutch|nn Norwegian Nynorsk|no Norwegian|ny Chichewa|oc Occitan|om Oromo
or Odia|pa Punjabi|pl Polish|ps Pashto|pt Portuguese|rm Romansh|rn Rundi|ro Romanian|ru Russian
rw Kinyarwanda|sa Sanskrit|sd Sindhi|si Sinhala|sk Slovak|sl Slovenian|sm Samoan|sn Shona|so Somali
sq Albanian|sr Serbian|st Sotho|su Sundanese|sv Swedish|sw Swahili|ta Tamil|te Telugu|tg Tajik|th Thai
ti Tigrinya|tk Turkmen|tl Tagalog|tn Tswana|to Tongan|tr Turkish|ts Tsonga|tt Tatar|ug Uyghur
uk Ukrainian|ur Urdu|uz Uzbek|vi Vietnamese|wa Walloon|wo Wolof|xh Xhosa|yi Yiddish|yo Yoruba|zh Chinese
zu Zulu
"""
_NAMES = dict(row.split(" ", 1) for row in re.split(r"[|\n]", _TABLE.strip()))
_WORDS = {
    **{name.lower(): code for code, name in _NAMES.items()},
    **{"deutsch": "de", "englisch": "en", "französisch": "fr", "français": "fr", "anglais": "en"},
    **{"allemand": "de", "español": "es", "inglés": "en", "italiano": "it", "português": "pt"},
    **{"simplified chinese": "zh-hans", "chinese (simplified)": "zh-hans", "brazilian portuguese": "pt-br"},
    **{"traditional chinese": "zh-hant", "chinese (traditional)": "zh-hant", "portuguese (brazil)": "pt-br"},
}
# LibreTranslate's and OPUS-MT's own codes, and those that models use for a language of the table.
_ALIASES = {
    "zt": "zh-Hant",
    "pb": "pt-BR",
    "pob": "pt-BR",
    "zlm": "ms",
    "pbt": "ps",
    "fil": "tl",
    "tgl": "tl",
}
_MODIFIERS = {"latin": "Latn", "cyrillic": "Cyrl"}  # Of a POSIX locale: sr_RS@latin.
_CODESET = r"\.(?:utf|iso|euc|gb|big5|koi8|cp|windows|sjis|tis)[\w-]*"  # Likewise. `en.txt` is a file's name.
_TAG = re.compile(
    r"([a-z]{2,3})((?:[-_](?:[a-z]{2}|[a-z]{4}|[0-9]{2,3}))*)" f"(?:{_CODESET})?" r"(?:@([\w-]+))?"
)
_REMARK = re.compile(r"\s*\(.*\)$")
_SCRIPT_NAMES = {"Hans": "Simplified", "Hant": "Traditional"}
_SCRIPT_PARTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}
_RIGHT_TO_LEFT = {"Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"}
_PLAIN_RIGHT_TO_LEFT = {"ar", "fa", "he", "ps", "sd", "ug", "ur", "yi"}  # Those of the table.
_NORWEGIAN_FITS = {frozenset({"no", "nb"}): 3, frozenset({"no", "nn"}): 2}

OTHER_SCRIPT = 1
"""The `language_fit` of `zh` for `zh-TW`: the same language, but probably not in the script asked for."""


@functools.lru_cache(4096)
def _subtags(label: str) -> tuple[str, ...]:
    """The language, then any script and region, in standard form. Empty for what is no tag and no name."""
    bare = _REMARK.sub("", label)
    found = _TAG.fullmatch(_WORDS.get(label) or _WORDS.get(bare) or bare)
    if not found:
        return ()
    language, *implied = _standard_code(found[1]).split("-")
    stated = [part.upper() if len(part) == 2 else part.title() for part in re.findall(r"[^-_]+", found[2])]
    parts = [*stated, _MODIFIERS.get(found[3], ""), *implied]
    script = next((part for part in parts if len(part) == 4), "")
    region = next((part for part in parts if re.fullmatch(r"[A-Z]{2}|\d{3}", part)), "")
    if script and not _library_language(f"{language}-{script}").simplify_script().script:
        script = ""  # NLLB's deu_Latn is plain German.
    return tuple(filter(None, (language, script, region)))


def _standard_code(code: str) -> str:
    if code in _NAMES or code in _ALIASES:
        return _ALIASES.get(code, code)
    language = _library_language(code)
    broader = language.prefer_macrolanguage()  # Arabic, for Standard Arabic's arb.
    return (broader if broader.language in _NAMES else language).to_tag()


def _library_language(tag: str) -> "langcodes.Language":
    import langcodes

    return langcodes.Language.get(tag)


def _read(text: str) -> tuple[str, ...]:
    return _subtags(text.strip().lower()[:100])


def known_language(text: str) -> str | None:
    """The two-letter code that `text` stands for (`DE`, `de-AT`, `deu`, `German (Austria)`), if any.

    Only the widely used languages count, so that a heading such as `src` or `new` is not taken for one.
    """
    subtags = _read(text)
    return subtags[0] if subtags and subtags[0] in _NAMES else None


def is_language(text: str) -> bool:
    """Whether `text` names any language of ISO 639, such as `yue` or `ace_Arab`."""
    subtags = _read(text)
    if not subtags or subtags[0] == "und":
        return False
    return subtags[0] in _NAMES or _library_language(subtags[0]).is_valid()


def common_languages() -> dict[str, str]:
    """The English names of the widely used languages, by their codes."""
    return dict(_NAMES)


def suggest_language(*texts: str | None) -> str:
    """A space and a sentence, if one of them looks like a slip for a widely used language."""
    if any(text != "auto" and sorted(text) == sorted("auto") for text in texts if text):
        return " Did you mean 'auto'?"
    meant = (_meant_by(text.strip().lower()) for text in texts if text and not known_language(text))
    code = next(filter(None, meant), None)
    return f" Did you mean '{language_tag(code)}' ({language_name(code)})?" if code else ""


def _meant_by(label: str) -> str | None:
    """By a country's code (`jp`), the beginning of a name (`jap`), or a misspelt name."""
    if re.fullmatch("[a-z]{2}", label):
        spoken = known_language(_library_language(f"und-{label}").maximize().language or "")
        if spoken != "en":  # That is also the answer for what is no country.
            return spoken
        codes = [code for code, name in _NAMES.items() if name.lower().startswith(label)]
        return codes[0] if len(codes) == 1 else None
    begun = [word for word in _WORDS if len(label) > 2 and word.startswith(label)]
    near = begun or difflib.get_close_matches(label, _WORDS, n=1, cutoff=0.75)
    return _WORDS[near[0]] if near else None


def language_tag(text: str) -> str:
    """The standard tag, with the script and region that `text` states: `de`, `pt-BR`, `zh-Hant`.

    Other labels (`legalese`) pass in lower case, since a model can be trained on anything.
    """
    label = text.strip().lower()
    if not re.fullmatch(r"[\w()@. -]{1,40}", label):
        raise DragomanError(f"{text[:50]!r} is not a language. Give a code such as 'de' or 'pt-BR'.")
    return "-".join(_subtags(label)) or label


def normalise_language(text: str) -> str:
    """The language alone: two letters where ISO 639-1 has them, with no script or region."""
    tag, subtags = language_tag(text), _read(text)
    return subtags[0] if subtags else tag


def language_script(text: str) -> str | None:
    """The ISO 15924 script that is stated, or else the likeliest: `Hant` for `zh-TW`, `Cyrl` for `ru`."""
    return _library_language(language_tag(text)).maximize().script if is_language(text) else None


def is_own_letter(character: str, language: str) -> bool:
    """Whether it belongs in the language's ordinary text, as against a foreign name or a symbol."""
    script = language_script(language) or "Latn"
    if character in language_row(language).letters:
        return True
    if script == "Latn" or not unicodedata.category(character).startswith(("L", "M", "Nd", "P")):
        return False
    import regex  # Python's own modules do not know a character's script.

    scripts = _SCRIPT_PARTS.get(script, script).split()
    return any(regex.match(rf"\p{{Script_Extensions={each}}}", character) for each in scripts)


def is_right_to_left(text: str) -> bool:
    if text in _NAMES:
        return text in _PLAIN_RIGHT_TO_LEFT
    return language_script(text) in _RIGHT_TO_LEFT


def language_fit(asked: str, offered: str) -> int:
    """How well a model's language serves the one asked for: 0 for not at all, and higher for better.

    For `pt-BR` the order is `pt-BR`, `pt`, `pt-PT`. For `zh-TW` it is `zh-Hant`, then `zh` at `OTHER_SCRIPT`,
    and `zh-Hans` does not fit. `no` and `nb` serve each other.
    """
    asked, offered = language_tag(asked), language_tag(offered)
    if asked == offered:
        return 8
    languages = frozenset(map(normalise_language, (asked, offered)))
    if len(languages) > 1:
        return _NORWEGIAN_FITS.get(languages, 0)
    if language_script(asked) != language_script(offered):
        return OTHER_SCRIPT if languages & {asked, offered} else 0
    wanted, had = _library_language(asked), _library_language(offered)
    if had.territory is None:
        return 6 if had.script else 5
    # A distance under 5 is the same region, or one that holds it: es-419 for es-MX.
    return 7 if wanted.territory and wanted.distance(had) < 5 else 4


def best_language(asked: str, offered: Iterable[str]) -> str | None:
    """The one that fits best, and the first among equals. None if none fits."""
    best = max(offered, key=lambda each: language_fit(asked, each), default=None)
    return best if best is not None and language_fit(asked, best) else None


def split_pair(text: str) -> tuple[str, str] | None:
    """The two tags in `en-de`, `en-zh_hant` or `pt-BR-en`. None if it is no pair of languages."""
    parts = text.split("-") if len(text) <= 40 else []
    cuts = [("-".join(parts[:cut]), "-".join(parts[cut:])) for cut in range(1, len(parts))]
    pairs = [pair for pair in cuts if all(map(is_language, pair))]
    if not pairs:
        return None
    # In pt-BR-de, BR is Brazil and not Breton.
    source, target = min(pairs, key=lambda pair: not pair[1][0].islower())
    return language_tag(source), language_tag(target)


def is_surely_pair(tag: str) -> bool:
    """As `pt-EN` is, since there is no such region. `en-PT` may be the English of Portugal."""
    language, _, region = tag.partition("-")
    return language in _NAMES and region.lower() in _NAMES and not _library_language(tag).is_valid()


def language_name(code: str) -> str:
    """The English name, as in `German` or `Portuguese (Brazil)`, or the code itself where none is known."""
    if not is_language(code):
        return code
    language, *rest = _read(code)
    name = _NAMES.get(language) or _registered_names().get(language, language)
    remarks = [_SCRIPT_NAMES.get(part) or _registered_names().get(part, part) for part in rest]
    return f"{name} ({', '.join(remarks)})" if remarks else name


@functools.cache
def _registered_names() -> dict[str, str]:
    """From IANA's list inside langcodes. Its own `display_name` needs another, large package."""
    from langcodes.registry_parser import parse_registry

    return {
        entry["Subtag"]: _REMARK.sub("", entry["Description"][0])
        for entry in parse_registry()
        if entry.get("Type") in ("language", "script", "region")
    }
