"""A tree as the line of text that the model writes.

    (S (NP (DT The) (NN cat)) (VP (VBD sat)))
    The /DT(NP cat /NN)NP(S sat /VBD(VP)VP)S

Each word is repeated, which lets a small model keep its place in the sentence, and is followed by a note.
The note gives the part of speech, then brackets. `(NP` says that the word or phrase just finished is the
first child of a noun phrase, so no phrase has to be foreseen (in-order traversal: Liu and Zhang 2017).
`)NP` ends it.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.parsing.trees import DEEPEST, Tree, escape

UNKNOWN = "X"
"""The label that the Penn Treebank gives to what cannot be analysed."""

Open = tuple[str, ...]
"""The labels of the phrases that have begun and not ended, outermost first."""

_BRACKETS = re.compile(r"(?=[()])")


def write_tree(tree: Tree) -> str:
    if tree.word is not None:
        return f"{escape(tree.word)} /{tree.label}"
    first, *others = map(write_tree, tree.children)
    return " ".join([f"{first}({tree.label}", *others]) + f"){tree.label}"


class ParsedNote(NamedTuple):
    missing: str
    """The least that must be added to make the note legal."""
    brackets: tuple[str | None, ...]
    """Once it has been: the label of each phrase that begins, and None for each that ends."""
    open: Open
    implied: int
    """How many of those phrases end without a bracket of their own."""


@functools.lru_cache(1 << 14)
def read_note(note: str, before: Open, last: bool) -> ParsedNote | None:
    """None if no legal note begins like this. `last` says whether the note's word ends the sentence.

    A small model loses count of its brackets. So the end of a phrase also ends any that are still open
    inside it, and the end of the sentence ends all.
    """
    tag, *written = _BRACKETS.split(note)
    if not "/".startswith(tag[:1]) or (written and len(tag) < 2):
        return None
    missing, labels = f"/{UNKNOWN}"[len(tag) :], list(before)
    brackets: list[str | None] = []
    for bracket in written:
        label = bracket[1:]
        if missing or (bracket[0] == "(" and brackets and brackets[-1]):  # A first child must have ended.
            return None
        if bracket[0] == "(":
            labels.append(whole := label or UNKNOWN)
            brackets.append(whole)
        elif (depth := _innermost(labels, label)) is None:
            return None
        else:
            brackets += [None] * (len(labels) - depth)
            whole, labels = labels[depth], labels[:depth]
        missing = whole[len(label) :]
    implied = len(brackets) - len(written)
    if last:
        return ParsedNote(missing, (*brackets, *[None] * len(labels)), (), implied + len(labels))
    if not labels:  # The words to come need a phrase to stand in.
        return ParsedNote(f"{missing}({UNKNOWN}", (*brackets, UNKNOWN), (UNKNOWN,), implied)
    return ParsedNote(missing, tuple(brackets), tuple(labels), implied)


def _innermost(labels: Sequence[str], label: str) -> int | None:
    """Where the phrase with this label is, or failing that, one whose label begins with it."""
    depths = [depth for depth, each in enumerate(labels) if each == label]
    return max(depths or (depth for depth, each in enumerate(labels) if each.startswith(label)), default=None)


def read_tree(words: Sequence[str], notes: Sequence[str]) -> Tree:
    """The tree that these notes describe. Where they stop short, it is finished with the fewest brackets."""
    stack: list[tuple[str, list[tuple[Tree, int]]]] = []  # Each phrase's children, with their heights.
    for index, word in enumerate(words):
        note = notes[index] if index < len(notes) else ""
        parsed = read_note(note, tuple(label for label, _ in stack), index == len(words) - 1)
        if parsed is None:
            raise ValueError(f"{note!r} cannot follow word {index + 1}")
        finished = [(Tree(_BRACKETS.split(note + parsed.missing)[0][1:], word=word), 1)]
        for begun in parsed.brackets:
            if begun:
                stack.append((begun, finished))
                finished = []
            else:
                label, children = stack.pop()
                finished = [_phrase(label, children + finished)]
        if stack:
            stack[-1][1].extend(finished)
    return finished[0][0]


def _phrase(label: str, children: list[tuple[Tree, int]]) -> tuple[Tree, int]:
    height = 1 + max(height for _, height in children)
    if height >= DEEPEST:  # Only a model that loops gets here.
        return Tree(label, tuple(leaf for child, _ in children for leaf in child.leaves)), 2
    return Tree(label, tuple(child for child, _ in children)), height


def is_bracket(piece: str) -> bool:
    """Whether a piece joins a bracket to a label, as only a parser's pieces do."""
    return bool(re.search(r"[()][A-Z]", piece))
