"""From Penn-style files to the two aligned files that `dragoman train` reads."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.parsing import notation
from dragoman.parsing.trees import Tree, read_trees

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class TreebankFiles:
    words: Path
    trees: Path
    sentences: int


def read_treebank(files: PathLike | Iterable[PathLike], *, encoding: str | None = None) -> list[Tree]:
    """The trees of Penn-style files, without traces, function tags or outer brackets."""
    paths = _paths(files)
    trees = [tree for path in paths for tree in read_trees(path, encoding)]
    if not trees:
        names = ", ".join(map(str, paths[:3])) or "an empty list of files"
        raise DragomanError(f"There is no tree in {names}. A tree looks like (NP (DT a) (NN cat)).")
    return trees


def write_treebank(
    files: PathLike | Iterable[PathLike], out: PathLike, *, encoding: str | None = None
) -> TreebankFiles:
    """Write each sentence as a line of `OUT.words`, and its tree as a line of `OUT.trees`."""
    paths = _paths(files)
    words, notes = (Path(f"{os.fspath(out)}.{suffix}") for suffix in ("words", "trees"))
    for path in paths:
        if path.exists() and any(each.exists() and each.samefile(path) for each in (words, notes)):
            raise DragomanError(f"--out {out} would overwrite the treebank {path}. Choose another stem.")
    trees = read_treebank(paths, encoding=encoding)
    words.parent.mkdir(parents=True, exist_ok=True)
    with atomic.replacing(words) as first, atomic.replacing(notes) as second:
        first.write_bytes("".join(f"{' '.join(tree.words)}\n" for tree in trees).encode())
        second.write_bytes("".join(f"{notation.write(tree)}\n" for tree in trees).encode())
    return TreebankFiles(words, notes, len(trees))


def _paths(files: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
