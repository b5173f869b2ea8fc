"""Finds the units and currencies of a text, and compares them with another's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.languages.number_words import is_listed, scales, word_values
from dragoman.pipeline.checks.numbers import Languages

_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl", "ro")
# A unit's plural in each of those languages, and after the bar its other forms. A final -s may be left out.
# A pound is one unit, since the word does not tell weight from money.
_TABLE = """
    feet Fuß pieds pies pés piedi voet picioare | foot ft fuss piede picior 英尺 フィート
    inches Zoll pouces pulgadas polegadas pollici inch inci | pollice duim 英寸 インチ
    yards Yards yards yardas jardas iarde yard iarzi | yds verges
    miles Meilen miles millas milhas miglia mijl mile | mi mph meile milles miglio seemeilen 英里 マイル
    metres Meter mètres metros metros metri meter metri | m meters metern
    kilometres Kilometer kilomètres kilómetros quilômetros chilometri kilometer kilometri | kms kph kmh
        kilometers kilometern quilómetros stundenkilometer stundenkilometern chilometro 公里
    centimetres Zentimeter centimètres centímetros centímetros centimetri centimeter centimetri | cm
        centimeters zentimetern
    millimetres Millimeter millimètres milímetros milímetros millimetri millimeter milimetri | mm
        millimeters millimetern
    acres Acres acres acres acres acri acres acri | morgen
    hectares Hektar hectares hectáreas hectares ettari hectare hectare | ha ettaro
    pounds Pfund livres libras libras libbre pond livre | lbs £ gbp sterling sterline sterlina lire libbra
    ounces Unzen onces onzas onças once ounce uncii | oz unze oncia
    kilograms Kilogramm kilogrammes kilogramos quilos chilogrammi kilogram kilograme | kgs kilos quilogramas
        chili 公斤
    grams Gramm grammes gramos gramas grammi gram grame | g
    milligrams Milligramm milligrammes miligramos miligramas milligrammi milligram miligrame | mg
    tonnes Tonnen tonnes toneladas toneladas tonnellate ton tone | tons t
    gallons Gallonen gallons galones galões galloni gallon galoane | gal gallone galão galón
    litres Liter litres litros litros litri liter litri | l liters litern
    millilitres Milliliter millilitres mililitros mililitros millilitri milliliter mililitri | ml milliliters
    Fahrenheit Fahrenheit Fahrenheit Fahrenheit Fahrenheit Fahrenheit Fahrenheit Fahrenheit | °f
    Celsius Celsius Celsius Celsius Celsius Celsius Celsius Celsius | °c centigrade centígrados
    kilobytes Kilobyte kilooctets kilobytes kilobytes kilobyte kilobyte kiloocteți | kb ko
    megabytes Megabyte mégaoctets megabytes megabytes megabyte megabyte megaocteți | mb mo
    gigabytes Gigabyte gigaoctets gigabytes gigabytes gigabyte gigabyte gigaocteți | gb go
    percent Prozent % % % % procent % | pc prozentpunkte prozentpunkten percentage pourcentage percentuais
    dollars Dollar dollars dólares dólares dollari dollar dolari | $ usd cad aud dólar dollaro dolar 美元 ドル
    euros Euro euros euros euros euro euro euro | € eur 欧元 ユーロ
    yen Yen yens yenes ienes yen yen yeni | ¥ jpy yuans cny rmb 円 日元
    rupees Rupien roupies rupias rúpias rupie roepies rupii | ₹ inr rs
    francs Franken francs francos francos franchi frank franci | chf
    reais Reais réaux reales reais reais real reali | r$ brl
"""
_ROWS = [row.split() for row in re.split(r"\n    (?! )", _TABLE) if row.strip()]
_NAMES = {row[0]: dict(zip(_LANGUAGES, row, strict=False)) for row in _ROWS}
_UNITS = {
    form: row[0]
    for row in _ROWS
    for word in row
    for form in (word.lower(), word.lower().removesuffix("s"))
    if form not in ("|", "r", "real", "once")
}
_CURRENCY_SIGNS = ("$", "€", "£", "¥", "₹", "r$", "usd", "eur", "gbp", "chf", "jpy", "inr", "brl", "rs")
_FILLERS = "- de d of square sq cubic nautical metric us u s degrees degree grad degrés graus grados gradi"
_BETWEEN = frozenset(_FILLERS.split())
_HAN = "|".join(form for form in _UNITS if form >= "\u3000")
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)*|{_HAN}|\br\$|° ?[cf]\b|[^\W\d_]+|[^\s'’.]")
_PLAIN_TOKEN = re.compile(r"\br\$|[^\W\d_]+|[%$€£¥₹]")
_PER_CENT = re.compile(r"\b(?:per|pour|por|la) (?:cento?|ciento|sută)\b")
_AREA = re.compile(r"^(?:quadrat|kubik)|(?<=prozent)ig\w*|(?<=meter)\w+")

WORDS = frozenset(form + sign for form in _UNITS if len(form) > 3 for sign in ("", ".", ",", "?", "!"))
"""A text without digits has a quantity only if it holds one of these between spaces."""
_SIGNS = (*"$€£¥₹°", "USD", "EUR", "GBP", "CHF")
_LEADS_ON = frozenset({*_BETWEEN - {"de", "d", "of"}, "per", "pour", "por"})


class Quantity(NamedTuple):
    digits: str
    """Empty for a number in words."""
    unit: str
    start: int
    end: int
    """Of the unit alone."""


def may_be_quantity(word: str, following: str) -> bool:
    """A quick look at the two words after a number."""
    word = word.lower()
    if word in _UNITS or word in _LEADS_ON or following.lower() in _UNITS or word >= "\u3000":
        return True
    return following == "de" or word.startswith(("quadrat", "kubik"))


def has_sign(text: str) -> bool:
    return any(sign in text for sign in _SIGNS)


def changed_units(source: str, translation: str, languages: Languages) -> list[Quantity]:
    """The source's quantities whose unit was replaced or lost. Failing those, any that the model made up."""
    named = [
        list(filter(None, map(_UNITS.get, _PLAIN_TOKEN.findall(each.lower()))))
        for each in (source, translation)
    ]
    if named[0] and named[0] == named[1] and "°" not in source:
        return []
    (ours, in_source), (theirs, in_translation) = map(_read, (source, translation), languages)
    added = [each for each in theirs if each.unit not in in_source]
    pairs = {each[:2] for each in theirs}
    others = {each.digits for each in theirs if each.digits} - {
        each.digits for each in ours if each[:2] in pairs
    }
    lost = [
        each
        for each in ours
        if each.digits in others or (each.unit not in in_translation and (added or is_listed(languages[1])))
    ]
    return lost or ([each._replace(start=0, end=0) for each in added] if is_listed(languages[0]) else [])


def unit_name(unit: str, language: str | None) -> str | None:
    return _NAMES[unit].get(language or "")


def _read(text: str, language: str | None) -> tuple[list[Quantity], set[str]]:
    """The units that stand by a number, and all that are named anywhere."""
    lower = "".join(each.lower()[0] for each in text) if "İ" in text else text.lower()
    lower = _PER_CENT.sub(lambda found: "%".ljust(len(found[0])), lower)
    tokens = list(_TOKEN.finditer(lower))
    named = {
        index: unit
        for index, token in enumerate(tokens)
        if (unit := _UNITS.get(token[0]) or _compound_unit(token[0]))
    }
    units = set(named.values())
    units |= {
        unit for sign, unit in (("c", "Celsius"), ("f", "Fahrenheit")) if re.search(rf"\b{sign}\b", lower)
    }
    return list(_quantities(tokens, named, language)), units


def _compound_unit(word: str) -> str | None:
    if word[0] == "°":
        return _UNITS.get(word.replace(" ", ""))
    return _UNITS.get(_AREA.sub("", word)) if len(word) > 8 else None


def _quantities(
    tokens: list[re.Match[str]], named: dict[int, str], language: str | None
) -> Iterator[Quantity]:
    words = [token[0] for token in tokens]
    for index, unit in named.items():
        word, before = words[index], index - 1
        if word in scales(language) or word == "morgen":
            continue
        if word in _CURRENCY_SIGNS and "".join(words[index + 1 : index + 2])[:1].isdigit():
            yield Quantity(_digits(words[index + 1]), unit, *tokens[index].span())
            continue
        if len(word) < 3 and word.isalpha() and not _is_symbol(words, index, language):
            continue
        while before > 0 and (words[before] in _BETWEEN or words[before] in scales(language)):
            if words[before] in scales(language) and not words[before - 1][0].isdigit():
                break
            before -= 1
        if before >= 0 and words[before][0].isdigit():
            yield Quantity(_digits(words[before]), unit, *tokens[index].span())
        elif before >= 0 and sum(word_values(words[before], language)) > 1:
            yield Quantity("", unit, *tokens[index].span())


def _is_symbol(words: list[str], index: int, language: str | None) -> bool:
    """A letter or two are a unit only straight after digits. In English, "5m" is as often five million."""
    if (
        index == 0
        or not words[index - 1][0].isdigit()
        or words[index] in ("t", "l", "g", "ha", "mi", "go", "mo")
    ):
        return False
    return words[index] != "m" or language != "en"


def _digits(number: str) -> str:
    return re.sub(r"\D", "", number)
