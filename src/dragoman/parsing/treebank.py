"""Reads Penn-style files, and writes the two aligned files that `dragoman train` reads."""

import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.files.atomic import is_same_file
from dragoman.files.lines import read_lines
from dragoman.parsing import notation
from dragoman.parsing.trees import DEEPEST, ROOT, Tree
from dragoman.paths import PathLike, one_or_many

_WRAPPERS = ("", ROOT, "ROOT", "S1", "VROOT")
_TRACE = "-NONE-"
_TOKEN = re.compile(r"[()]|[^\s()]+", re.ASCII)  # Treebanks have thin and no-break spaces inside words.
_INDEX = re.compile(r"(?<=.)[-=]\d+$")
_FUNCTION_TAGS = re.compile(r"(?<=.)[-=|].*")


@dataclass(frozen=True)
class TreebankFiles:
    words: Path
    trees: Path
    sentences: int


def read_treebank(files: PathLike | Iterable[PathLike], *, encoding: str | None = None) -> list[Tree]:
    """The trees of Penn-style files, without traces, function tags or outer brackets."""
    return list(_read_trees([Path(file) for file in one_or_many(files)], encoding))


def write_treebank(
    files: PathLike | Iterable[PathLike], out: PathLike, *, encoding: str | None = None
) -> TreebankFiles:
    """Write each sentence as a line of `OUT.words`, and its tree as a line of `OUT.trees`."""
    paths = [Path(file) for file in one_or_many(files)]
    words, notes = (Path(f"{os.fspath(out)}.{suffix}") for suffix in ("words", "trees"))
    for path in paths:
        if is_same_file(path, words) or is_same_file(path, notes):
            raise DragomanError(f"--out {out} would overwrite the treebank {path}. Choose another stem.")
    lines = [(" ".join(tree.words), notation.write_tree(tree)) for tree in _read_trees(paths, encoding)]
    words.parent.mkdir(parents=True, exist_ok=True)
    with atomic.replacing(words) as first, atomic.replacing(notes) as second:
        first.write_bytes("".join(f"{line}\n" for line, _ in lines).encode())
        second.write_bytes("".join(f"{line}\n" for _, line in lines).encode())
    return TreebankFiles(words, notes, len(lines))


def _read_trees(paths: Sequence[Path], encoding: str | None) -> Iterator[Tree]:
    """One at a time, since a large treebank is millions of objects. Those with no word are left out."""
    written = (tree for path in paths for tree in trees_in(read_lines(path, encoding), str(path)))
    trees = filter(None, map(simplify, written))
    first = next(trees, None)
    if first is None:
        names = ", ".join(map(str, paths[:3])) or "an empty list of files"
        raise DragomanError(f"There is no tree in {names}. A tree looks like (NP (DT a) (NN cat)).")
    return itertools.chain([first], trees)


def simplify(tree: Tree) -> Tree | None:
    """What parsers are scored on. None if the tree holds nothing but traces."""
    bare = _stripped(tree)
    while bare and bare.label in _WRAPPERS and len(bare.children) == 1:
        bare = bare.children[0]
    return Tree(ROOT, bare.children) if bare and bare.children and bare.label in _WRAPPERS else bare


def _stripped(tree: Tree) -> Tree | None:
    if tree.word is not None:
        word = "".join(tree.word.split())
        if not word or tree.label == _TRACE:
            return None
        label = _without(_INDEX, tree.label)
        return tree if (label, word) == (tree.label, tree.word) else Tree(label, word=word)
    children = tuple(filter(None, map(_stripped, tree.children)))
    return Tree(_without(_FUNCTION_TAGS, tree.label), children) if children else None


@functools.lru_cache(1 << 12)
def _without(part: re.Pattern[str], label: str) -> str:
    return part.sub("", label)


@dataclass
class _Bracket:
    line: int
    label: str = ""
    word: str | None = None
    children: list[Tree] = field(default_factory=list)


def trees_in(lines: Iterable[str], name: str) -> Iterator[Tree]:
    """The trees as they are written, on one line each or on many. `name` is for messages."""
    stack: list[_Bracket] = []
    for number, line in enumerate(lines, 1):
        if not stack and line.startswith(("*x*", ";;", "#")):  # The banners and comments of .mrg files.
            continue
        if line.startswith("(") and any(bracket.children for bracket in stack):
            break  # A new tree begins, and the last one is still open.
        for token in filter(str.strip, _TOKEN.findall(line)):
            try:
                if tree := _read_token(token, stack, number):
                    yield tree
            except ValueError as fault:
                start = stack[0].line if stack else number
                further = f" on line {number}" if number != start else ""
                raise DragomanError(f"{name}, line {start}: {fault}{further}. Fix this tree.") from None
    if stack:
        raise DragomanError(
            f"{name}, line {stack[0].line}: the tree is never closed. "
            "Add the missing ')', or indent the lines that continue it."
        )


def _read_token(token: str, stack: list[_Bracket], line: int) -> Tree | None:
    """Returns the tree that this token ends, if any. Raises ValueError for a fault."""
    if token == "(":
        _open(stack, line)
    elif not stack:
        raise ValueError("a ')' closes nothing" if token == ")" else f"{token[:30]!r} is outside any tree")
    elif token == ")":
        return _close(stack)
    elif stack[-1].children or stack[-1].word is not None:
        raise ValueError(f"the word {token[:30]!r} has no part of speech of its own")
    elif stack[-1].label:
        stack[-1].word = token
    else:
        stack[-1].label = token
    return None


def _open(stack: list[_Bracket], line: int) -> None:
    if stack and stack[-1].word is not None:
        raise ValueError(f"a ')' is missing after the word {stack[-1].word[:30]!r}")
    if len(stack) >= DEEPEST:
        raise ValueError(f"over {DEEPEST} brackets are open")
    stack.append(_Bracket(line))


def _close(stack: list[_Bracket]) -> Tree | None:
    if stack[-1].word is None and not stack[-1].children:
        raise ValueError(f"the bracket '({stack[-1].label})' holds no word")
    bracket = stack.pop()
    tree = Tree(bracket.label, tuple(bracket.children), bracket.word)
    if not stack:
        return tree
    stack[-1].children += [tree] if tree.label else tree.children  # A quoted tree keeps its outer bracket.
    return None
