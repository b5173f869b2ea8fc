"""Links from a word to the one that it depends on, read off a treebank's gold trees."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dragoman.parsing.trees import Tree

_FINITE = ("VBD", "VBP", "VBZ", "MD")
_VERBS = (*_FINITE, "VB", "VBG", "VBN")
_NOUNS = ("NN", "NNS", "NNP", "NNPS")
_PREPOSITIONS = ("IN", "TO")
_NOMINAL = (*_NOUNS, "PRP", "EX")
_SILENT = ("-NONE-", "SU", "CODE")  # Traces, and the marks of transcribed speech.
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_SPELLINGS = {**_BRACKETS, "``": '"', "''": '"'}
_JOINS_LAST = (",", ".", ":", "''", "POS", "HYPH", "-RRB-")
_JOINS_NEXT = ("``", "$", "HYPH", "-LRB-")
_CLITICS = ("n't", "'s", "'m", "'d", "'re", "'ve", "'ll", "%")

SUBJECT, OBJECT, NOUN, DETERMINER = (
    "subject → verb", "object → verb", "noun → preposition", "determiner → noun",
)  # fmt: skip
RULES = {
    SUBJECT: "the next finite verb",
    OBJECT: "the last verb",
    NOUN: "the last preposition",
    DETERMINER: "the end of the next run of nouns",
}
"""For each relation, a guess that knows the gold parts of speech and nothing of the tree."""


@dataclass(frozen=True)
class Link:
    relation: str
    dependent: int
    """The word's place in its sentence, from 0; likewise `governor`."""
    governor: int


@dataclass(frozen=True)
class Sentence:
    words: tuple[str, ...]
    tags: tuple[str, ...]
    links: tuple[Link, ...]

    @classmethod
    def of(cls, tree: Tree) -> "Sentence":
        """The tree needs its function tags, which tell a subject and an object from other noun phrases."""
        leaves = [leaf for leaf in tree.leaves if leaf.label not in _SILENT]
        places = {id(leaf): place for place, leaf in enumerate(leaves)}
        links = [
            Link(name, places[id(word)], places[id(other)])
            for name, word, other in _links(tree)
            if word.word and other.word  # A phrase is now and then mislabelled as a part of speech.
        ]
        words = [_SPELLINGS.get(leaf.word or "", leaf.word or "") for leaf in leaves]
        return cls(tuple(words), tuple(leaf.label for leaf in leaves), tuple(links))

    @property
    def text(self) -> str:
        """As people write it, without the treebank's spaces around punctuation."""
        parts, quotes = [], itertools.cycle(("``", "''"))  # Treebanks tag a straight quote either way.
        tags = [next(quotes) if word == '"' else tag for word, tag in zip(self.words, self.tags, strict=True)]
        for word, tag, last in zip(self.words, tags, ("", *tags), strict=False):
            joined = tag in _JOINS_LAST or last in _JOINS_NEXT or word.lower() in _CLITICS
            parts.append(word if joined else f" {word}")
        return "".join(parts).strip()

    def guess(self, link: Link) -> int | None:
        """The governor by the relation's rule."""
        later, earlier = range(link.dependent + 1, len(self.tags)), range(link.dependent - 1, -1, -1)
        if link.relation == DETERMINER:
            run = itertools.dropwhile(lambda place: self.tags[place] not in _NOUNS, later)
            return max(itertools.takewhile(lambda place: self.tags[place] in _NOUNS, run), default=None)
        places, tags = {SUBJECT: (later, _FINITE), OBJECT: (earlier, _VERBS), NOUN: (earlier, _PREPOSITIONS)}[
            link.relation
        ]
        return next((place for place in places if self.tags[place] in tags), None)


def _links(phrase: Tree) -> Iterator[tuple[str, Tree, Tree]]:
    parts, kind = phrase.children, _kind(phrase)
    candidates: list[tuple[str, Tree | None, Tree | None]] = []
    for part, after in itertools.pairwise(parts):
        if kind == "VP" and part.label in _VERBS and _kind(after) == "NP" and not _functions(after):
            candidates.append((OBJECT, _noun(after), part))
        if kind == "PP" and part.label in _PREPOSITIONS and _kind(after) == "NP":
            candidates.append((NOUN, _noun(after), part))
    for place, part in enumerate(parts):
        if _kind(part) == "NP" and "SBJ" in _functions(part):
            candidates.append((SUBJECT, _noun(part), _finite_verb(parts[place + 1 :])))
    if kind == "NP" and parts and parts[0].label == "DT":
        candidates.append((DETERMINER, parts[0], _noun(phrase)))
    yield from ((name, word, other) for name, word, other in candidates if word and other)
    for part in parts:
        yield from _links(part)


def _kind(phrase: Tree) -> str:
    return phrase.label.replace("=", "-").split("-")[0]


def _functions(phrase: Tree) -> list[str]:
    return [each for each in phrase.label.replace("=", "-").split("-")[1:] if not each.isdigit()]


def _noun(phrase: Tree) -> Tree | None:
    """A noun phrase's last noun or pronoun, or else its first inner phrase's. A coordination has none."""
    if any(part.label in ("CC", "CONJP") for part in phrase.children):
        return None
    if nouns := [part for part in phrase.children if part.label in _NOMINAL]:
        return nouns[-1]
    inner = [part for part in phrase.children if _kind(part) == "NP" and part.leaves[-1].label != "POS"]
    return _noun(inner[0]) if inner else None


def _finite_verb(parts: Sequence[Tree]) -> Tree | None:
    """The verb that agrees with the subject before these parts: an auxiliary, if there is one."""
    phrase = next((part for part in parts if _kind(part) == "VP"), None)
    if phrase is None:
        return None
    return next((part for part in phrase.children if part.label in _FINITE), None) or _finite_verb(
        phrase.children
    )
