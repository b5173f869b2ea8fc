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

from dragoman.studies.parsing.trees import DEEPEST, Tree, escape

UNKNOWN = "X"
"""The label that the Penn Treebank gives to what cannot be analysed."""

Open = tuple[str, ...]
"""The labels of the phrases that have begun and not ended, outermost first."""

_BRACKETS = re.compile(r"(?=[()])")


def write(tree: Tree) -> str:
    if tree.word is not None:
        return f"{escape(tree.word)} /{tree.label}"
    first, *others = map(write, tree.children)
    return " ".join([f"{first}({tree.label}", *others]) + f"){tree.label}"


@functools.lru_cache(1 << 14)
def complete(note: str, before: Open, last: bool) -> tuple[str, Open] | None:
    """The least that must be added to make `note` legal, and the phrases that are open after that.

    None if nothing can. `last` says whether the note's word ends the sentence.
    """
    tag, *brackets = _BRACKETS.split(note)
    if not "/".startswith(tag[:1]) or (brackets and len(tag) < 2):
        return None
    added, labels, just_opened = f"/{UNKNOWN}"[len(tag) :], list(before), False
    for place, bracket in enumerate(brackets, 1):
        label = bracket[1:]
        if bracket[0] == "(":
            if just_opened:  # A phrase can be a first child only once it has ended.
                return None
            labels.append(whole := label or UNKNOWN)
        elif not labels or not (whole := labels.pop()).startswith(label):
            return None
        added, just_opened = whole[len(label) :], bracket[0] == "("
        if added and place < len(brackets):
            return None
    if last:
        return added + "".join(f"){label}" for label in reversed(labels)), ()
    return (added, tuple(labels)) if labels else (f"{added}({UNKNOWN}", (UNKNOWN,))


def read(words: Sequence[str], notes: Sequence[str]) -> Tree:
    """The tree that these notes describe. Where they stop short, it is finished with the fewest brackets."""
    stack: list[tuple[str, list[tuple[Tree, int]]]] = []  # Each phrase's children, with their heights.
    for index, word in enumerate(words):
        note = notes[index] if index < len(notes) else ""
        completion = complete(note, tuple(label for label, _ in stack), index == len(words) - 1)
        if completion is None:
            raise ValueError(f"{note!r} cannot follow word {index + 1}")
        tag, *brackets = _BRACKETS.split(note + completion[0])
        finished = [(Tree(tag[1:], word=word), 1)]
        for bracket in brackets:
            if bracket[0] == "(":
                stack.append((bracket[1:], finished))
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
