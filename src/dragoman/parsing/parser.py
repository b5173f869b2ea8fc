"""The public Parser: a trained model, the ordinary engine, and the tree search."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import overload

from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.scheduler import Job
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.model_store.locate import locate
from dragoman.parsing import notation
from dragoman.parsing.scoring import ParsingScores, score_trees
from dragoman.parsing.search import Spelling, TreeSearch
from dragoman.parsing.treebank import read_treebank
from dragoman.parsing.trees import Tree, escape

LONGEST_SENTENCE = 1000
"""In tokens."""
_MARGIN = 6.0
_TOKENS_FOR_A_NOTE = 3


class Parser:
    """Parses with a model that was trained on the files that `write_treebank` makes."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        threads: int | None = None,
        backend: str | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> None:
        engine = EngineOptions(backend, device, threads, precision, exact=True)
        folder = locate(model)
        direction = folder.config.directions[0]
        advice = "`dragoman treebank` and `dragoman train --preset parser-tiny` make one."
        if folder.config.imported_from:
            raise DragomanError(f"{model} is not a parser. {advice}")
        self._engine = Engine(folder, engine)
        self._framing = self._engine.framing()
        self._spelling = Spelling(folder)
        if direction.target and not any(map(notation.is_bracket, self._spelling.texts.values())):
            message = f"{model} translates into '{direction.target}' and may not be a parser. {advice}"
            warnings.warn(message, DragomanWarning, stacklevel=2)

    @overload
    def parse(self, text: str, *, beam: int | None = None) -> Tree | None: ...  # type: ignore[overload-overlap]

    @overload
    def parse(self, text: Iterable[str], *, beam: int | None = None) -> list[Tree | None]: ...

    def parse(self, text: str | Iterable[str], *, beam: int | None = None) -> Tree | list[Tree | None] | None:
        """A tree over exactly the words that white space divides a sentence into, or None if it has none."""
        trees = list(self._run([text] if isinstance(text, str) else text, beam, streaming=False))
        return trees[0] if isinstance(text, str) else trees

    def stream(self, lines: Iterable[str], *, beam: int | None = None) -> Iterator[Tree | None]:
        """Yield each line's tree, in order, as soon as it is ready."""
        if isinstance(lines, str):
            raise DragomanError("stream() takes an iterable of lines. For one string, call parse().")
        return self._run(lines, beam, streaming=True)

    def evaluate(
        self, gold: str | os.PathLike[str], *, beam: int | None = None, encoding: str | None = None
    ) -> ParsingScores:
        """Parse the sentences of a Penn-style file, and score the trees against the file's."""
        trees = read_treebank(gold, encoding=encoding)
        found = self.parse([" ".join(tree.words) for tree in trees], beam=beam)
        return score_trees(trees, [tree for tree in found if tree])

    def _run(self, lines: Iterable[str], beam: int | None, *, streaming: bool) -> Iterator[Tree | None]:
        self._engine.search_options(
            (), self._framing, beam
        )  # A bad beam is an error even with nothing to parse.
        jobs = (self._job(_words(line), beam) for line in lines)
        with closing(self._engine.run(jobs, streaming=streaming)) as results:
            for number, (tree, trouble) in enumerate(results, 1):
                if trouble:
                    warnings.warn(f"sentence {number}: {trouble}", DragomanWarning, stacklevel=3)
                yield tree

    def _job(self, words: Sequence[str], beam: int | None) -> Job[tuple[Tree | None, str | None]]:
        if not words:
            return None, None
        framing, folder = self._framing, self._engine.folder
        escaped = [escape(word) for word in words]
        ids = folder.vocabulary.encode(" ".join(escaped))
        limit = min(LONGEST_SENTENCE, framing.room)
        if len(ids) > limit:
            excess = f"it has over {limit:,} tokens, and was given a flat tree. Put one sentence on a line."
            return notation.read(words, ()), excess
        source = framing.source(ids)
        spelt = [folder.vocabulary.encode_target(word) or [folder.config.tokens.unknown] for word in escaped]
        options = self._engine.search_options(source, framing, beam)
        room = min(options.max_length + _TOKENS_FOR_A_NOTE * len(words), framing.longest)
        options = dataclasses.replace(options, max_length=room, margin=_MARGIN)
        search = TreeSearch(source, framing, spelt, self._spelling, options)
        yield [search]
        trouble = None if search.ended else "the search reached its length limit, so the tree ends flat."
        return notation.read(words, search.notes), trouble


def _words(line: object) -> list[str]:
    if not isinstance(line, str):
        raise DragomanError(f"Only strings can be parsed, not {type(line).__name__}.")
    try:
        line.encode()
    except UnicodeEncodeError:
        raise DragomanError("The text holds bytes that are not UTF-8. Check its encoding.") from None
    return line.split()
