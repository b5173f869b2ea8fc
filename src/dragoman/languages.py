"""Language codes as people and files write them, and their English names."""

import re

from dragoman.errors import DragomanError

# ISO 639: the two-letter code, the three-letter codes that mean the same, and the name.
_TABLE = """
af afr Afrikaans|am amh Amharic|ar ara,arb Arabic|as asm Assamese|az aze Azerbaijani|ba bak Bashkir
be bel Belarusian|bg bul Bulgarian|bn ben Bengali|bo bod,tib Tibetan|br bre Breton|bs bos Bosnian
ca cat Catalan|co cos Corsican|cs ces,cze Czech|cy cym,wel Welsh|da dan Danish|de deu,ger German
ee ewe Ewe|el ell,gre Greek|en eng English|eo epo Esperanto|es spa Spanish|et est Estonian
eu eus,baq Basque|fa fas,per,pes Persian|fi fin Finnish|fj fij Fijian|fo fao Faroese|fr fra,fre French
fy fry Frisian|ga gle Irish|gd gla Scottish Gaelic|gl glg Galician|gu guj Gujarati|gv glv Manx
ha hau Hausa|he heb Hebrew|hi hin Hindi|hr hrv Croatian|ht hat Haitian Creole|hu hun Hungarian
hy hye,arm Armenian|id ind Indonesian|ig ibo Igbo|is isl,ice Icelandic|it ita Italian|ja jpn Japanese
jv jav Javanese|ka kat,geo Georgian|kk kaz Kazakh|km khm Khmer|kn kan Kannada|ko kor Korean
ku kur Kurdish|ky kir Kyrgyz|la lat Latin|lb ltz Luxembourgish|lg lug Ganda|ln lin Lingala|lo lao Lao
lt lit Lithuanian|lv lav Latvian|mg mlg Malagasy|mi mri,mao Maori|mk mkd,mac Macedonian
ml mal Malayalam|mn mon Mongolian|mr mar Marathi|ms msa,may Malay|mt mlt Maltese|my mya,bur Burmese
nb nob Norwegian Bokmål|ne nep Nepali|nl nld,dut Dutch|nn nno Norwegian Nynorsk|no nor Norwegian
ny nya Chichewa|oc oci Occitan|om orm Oromo|or ori Odia|pa pan Punjabi|pl pol Polish|ps pus Pashto
pt por Portuguese|rm roh Romansh|rn run Rundi|ro ron,rum Romanian|ru rus Russian|rw kin Kinyarwanda
sa san Sanskrit|sd snd Sindhi|si sin Sinhala|sk slk,slo Slovak|sl slv Slovenian|sm smo Samoan
sn sna Shona|so som Somali|sq sqi,alb Albanian|sr srp Serbian|st sot Sotho|su sun Sundanese
sv swe Swedish|sw swa,swh Swahili|ta tam Tamil|te tel Telugu|tg tgk Tajik|th tha Thai|ti tir Tigrinya
tk tuk Turkmen|tl tgl Tagalog|tn tsn Tswana|to ton Tongan|tr tur Turkish|ts tso Tsonga|tt tat Tatar
ug uig Uyghur|uk ukr Ukrainian|ur urd Urdu|uz uzb Uzbek|vi vie Vietnamese|wa wln Walloon|wo wol Wolof
xh xho Xhosa|yi yid Yiddish|yo yor Yoruba|zh zho,chi,cmn Chinese|zu zul Zulu
"""
_ROWS = [row.split(" ", 2) for row in re.split(r"[|\n]", _TABLE.strip())]
_NAMES = {code: name for code, _, name in _ROWS}
_CODES = {
    **{alias: code for code, longer, name in _ROWS for alias in (code, name.lower(), *longer.split(","))},
    **{"deutsch": "de", "englisch": "en", "französisch": "fr", "français": "fr", "anglais": "en"},
    **{"allemand": "de", "español": "es", "inglés": "en", "italiano": "it", "iw": "he"},
}
_TAG = re.compile(r"([a-z]{2,3})(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{2,3}))*(?:[.@][\w-]+)?")
_REMARK = re.compile(r"\s*\(.*\)$")


def known_language(text: str) -> str | None:
    """The two-letter code that `text` stands for (`DE`, `de-AT`, `deu`, `German (Austria)`), if any."""
    text = _REMARK.sub("", text.strip().lower()[:100])
    tag = _TAG.fullmatch(text)
    return _CODES.get(tag[1] if tag else text)


def normalise_language(text: str) -> str:
    """The code by which a language is compared: two letters where ISO 639-1 has them, with no region.

    Other labels (`gsw`, `legalese`) pass in lower case, since a model can be trained on anything.
    """
    label = text.strip().lower()
    if not re.fullmatch(r"[\w()@. -]{1,40}", label):
        raise DragomanError(f"{text[:50]!r} is not a language. Give a code such as 'de' or 'pt-BR'.")
    tag = _TAG.fullmatch(label)
    return known_language(label) or (tag[1] if tag else label)


def language_tag(text: str) -> str:
    """The normalised language with its region or script, if it has one: `pt-BR`, `zh-Hant`."""
    language, label = normalise_language(text), text.strip().lower()
    rest = re.split(r"[-_]", re.split(r"[.@]", label)[0])[1:] if _TAG.fullmatch(label) else []
    return "-".join([language, *(part.upper() if len(part) == 2 else part.title() for part in rest)])


def language_name(code: str) -> str:
    """The English name, or the code itself where none is known."""
    return _NAMES.get(known_language(code) or "", code)
