"""Changes one thing in the English of approved pairs, and tells whether a Portuguese translation follows it.

The opposites and their stems are model-labelled. A stem that the lists lack counts against either system.
"""

import random
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

Pair = tuple[str, str]
NAMES = "Helena", "Marcus", "Oslo", "Nairobi", "Yamamoto", "Peterson", "Zurich", "Amanda"
NEGATION = r"(?i)\b(?:não|nunca|nenhum|nada|impossível|incapaz|indispon|inválid|desconhec)"
OPPOSITES = """
    enable=ativ|habilit|ligad|ligar|permit disable=desativ|desabilit|deslig|inativ|incapac
    enabled=ativ|habilit|ligad|permit disabled=desativ|desabilit|deslig|inativ|deficien
    show=mostr|exib|apresent hide=ocult|escond
    add=adicion|acrescent|inclu remove=remov|retir|exclu|apag
    open=abr|abert close=fech
    first=primeir last=últim
    next=próxim|seguinte previous=anterior
    left=esquerd right=direit
    top=superior|topo|cima|alto bottom=inferior|fundo|baixo|base
    increase=aument|increment decrease=diminu|reduz|decrement
    import=import export=export
    maximum=máxim minimum=mínim
    horizontal=horizonta vertical=vertica
    before=antes|anterior after=depois|após|posterior
    with=com\\b without=sem\\b
    lock=bloque|trav|tranc unlock=desbloque|destrav|destranc
    visible=visív invisible=invisív
    start=inici|começ|iníci stop=par[aeo]\\w|pare\\b|interromp
    higher=maior|mais.alt|superior|mais.elev lower=menor|mais.baix|inferior|abaix
"""


class NearMiss(NamedTuple):
    kind: str
    source: str
    approved: Pair
    wanted: str
    """A pattern that a right translation has, if any."""
    unwanted: str

    def is_wrong(self, translation: str) -> bool:
        lacks = self.wanted and not re.search(self.wanted, translation)
        return bool(lacks or (self.unwanted and re.search(self.unwanted, translation)))


Change = tuple[str, str, str]
"""The new source, and the two patterns."""


def numbers(source: str, translation: str, chance: random.Random) -> Iterator[Change]:
    """The final stop changes too, or the memory would carry the number over with no search."""
    for old in re.findall(r"(?<![\w%{$.,:])[1-9]\d*(?![\w$}:]|[.,]\d)", source):
        new = old[:-1] + chance.choice([digit for digit in "23456789" if digit != old[-1]])
        if source.count(old) == 1 == translation.count(old) and new not in source:
            changed = source.replace(old, new)
            yield (
                changed[:-1] if changed.endswith(".") else f"{changed}.",
                rf"(?<!\d){new}(?!\d)",
                rf"\b{old}\b",
            )


def names(source: str, translation: str, chance: random.Random) -> Iterator[Change]:
    for old in re.findall(r"(?<=[a-z,] )[A-Z][a-z]{3,}\b(?! [A-Z])", source):
        if source.count(old) == 1 and re.search(rf"\b{old}\b", translation):
            new = chance.choice(NAMES)
            yield source.replace(old, new), new[:3], rf"\b{old}\b"


def negations(source: str, translation: str, chance: random.Random) -> Iterator[Change]:
    negatives = re.findall(
        r"(?i)\b(?:not|no|never|none|nothing|without|unable|unknown|cannot)\b|n['’]t", source
    )
    if negatives == ["not"] and re.search(NEGATION, translation):
        yield (
            re.sub(r"^Do not (\w)", lambda found: found[1].upper(), source).replace(" not ", " "),
            "",
            NEGATION,
        )
    elif not negatives and not re.search(NEGATION, translation):
        changed = re.sub(r"\b(is|are|will|should|was) ", r"\1 not ", source, count=1)
        if re.match(r"(?:Show|Use|Save|Allow|Delete|Add|Open|Keep|Include|Create|Remove) [a-z]", source):
            changed = f"Do not {source[0].lower()}{source[1:]}"
        yield changed, NEGATION, ""


def opposites(source: str, translation: str, chance: random.Random) -> Iterator[Change]:
    for line in OPPOSITES.strip().splitlines():
        sides = [(word, rf"(?i)\b(?:{stems})") for word, stems in (side.split("=") for side in line.split())]
        for (old, unwanted), (new, wanted) in (sides, sides[::-1]):
            found = list(re.finditer(rf"(?i)\b(?:{old}|{new})\b", source))
            if len(found) != 1 or found[0][0].lower() != old or re.search(wanted, translation):
                continue
            if len(re.findall(unwanted, translation)) == 1:
                word = new.title() if found[0][0][0].isupper() else new
                yield source[: found[0].start()] + word + source[found[0].end() :], wanted, unwanted


KINDS: dict[str, Callable[[str, str, random.Random], Iterator[Change]]] = {
    "a number": numbers,
    "a name": names,
    "a negation": negations,
    "an opposite": opposites,
}


def generate(pairs: list[Pair], count: int) -> list[NearMiss]:
    """As many of each kind, with one for a pair at most. None of them is a source among `pairs`."""
    chance, taken, misses = random.Random(0), {source for source, _ in pairs}, []
    unused = chance.sample(pairs, len(pairs))
    for kind, changes in KINDS.items():
        found = []
        for pair in unused:
            change = next((each for each in changes(*pair, chance) if each[0] not in taken), None)
            if change and len(pair[0].split()) > 1:
                taken.add(change[0])
                found.append(NearMiss(kind, change[0], pair, *change[1:]))
            if len(found) == count // len(KINDS):
                break
        misses += found
    return misses
