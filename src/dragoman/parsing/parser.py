"""The public Parser, and its beam search, which can only write a well-formed tree over the given words."""

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, overload

from dragoman.decoding.backend import FIRST, Candidate, SearchRequest
from dragoman.decoding.engine import BackendName, Engine, EngineOptions, Precision
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError, warn
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.model_store.vocabulary import WORD_START, require_unicode
from dragoman.parsing.notation import Open, ParsedNote, is_bracket, read_note, read_tree
from dragoman.parsing.scoring import ParsingScores, score_trees
from dragoman.parsing.treebank import read_treebank
from dragoman.parsing.trees import Tree, escape
from dragoman.paths import PathLike

LONGEST_SENTENCE = 1000
"""In tokens."""
_MARGIN = 6.0
_TOKENS_FOR_A_NOTE = 3
_SPARE_CANDIDATES = 4
_IMPLIED_BRACKET = 1.0  # Its cost in nats.
_ASCII_BYTE = re.compile(r"<0x([2-7][0-9A-F])>")
_PART_OF_A_NOTE = re.compile(r" ?[^\s<>]*")
# Left alone, a weak model wraps one phrase in others, or spells one label, until the length limit.
_LONGEST_CHAIN, _LONGEST_LABEL = 4, 32
_RUNAWAY = re.compile(rf"[/()][^()]{{{_LONGEST_LABEL + 1}}}|(\([^()]*\)[^()]*){{{_LONGEST_CHAIN + 1}}}")


class Parser:
    """Parses with a model that was trained on the files that `write_treebank` makes."""

    def __init__(
        self,
        model: PathLike,
        *,
        threads: int | None = None,
        backend: BackendName | None = None,
        device: str | None = None,
        precision: Precision | None = None,
    ) -> None:
        engine = EngineOptions(backend, device, threads, precision, exact=True)
        folder = locate(model)
        advice = "`dragoman treebank` and `dragoman train --preset parser-tiny` make one."
        if folder.config.imported_from:
            raise DragomanError(f"{model} is not a parser. {advice}")
        self._engine = Engine(folder, engine)
        self._framing = self._engine.framing()
        self._spelling, target = Spelling(folder), self._framing.direction.target
        if target and not any(map(is_bracket, self._spelling.texts.values())):
            warn(f"{model} translates into '{target}' and may not be a parser. {advice}", "model")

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
        self, gold: PathLike, *, beam: int | None = None, encoding: str | None = None
    ) -> ParsingScores:
        """Parse the sentences of a Penn-style file, and score the trees against the file's."""
        trees = read_treebank(gold, encoding=encoding)
        found = self.parse([" ".join(tree.words) for tree in trees], beam=beam)
        return score_trees(trees, [tree for tree in found if tree])

    def _run(self, lines: Iterable[str], beam: int | None, *, streaming: bool) -> Iterator[Tree | None]:
        # A bad beam is an error even with nothing to parse.
        self._engine.search_options((), self._framing, beam)
        jobs = (self._job(_words(line), beam) for line in lines)
        with closing(self._engine.run(jobs, streaming=streaming)) as results:
            for number, (tree, trouble) in enumerate(results, 1):
                if trouble:
                    warn(f"sentence {number}: {trouble}", index=number - 1)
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
            return read_tree(words, ()), excess
        source = framing.source(ids)
        spelt = [folder.vocabulary.encode_target(word) or [folder.config.tokens.unknown] for word in escaped]
        options = self._engine.search_options(source, framing, beam)
        room = min(options.max_length + _TOKENS_FOR_A_NOTE * len(words), framing.longest)
        options = dataclasses.replace(options, max_length=room, margin=_MARGIN)
        [best] = yield SearchRequest(source, framing, options, partial(TreeSearch, spelt, self._spelling))
        trouble = None if best.ended else "the search reached its length limit, so the tree ends flat."
        return read_tree(words, best.notes), trouble


def _words(line: object) -> list[str]:
    if not isinstance(line, str):
        raise DragomanError(f"Only strings can be parsed, not {type(line).__name__}.")
    require_unicode(line)
    return line.split()


class Spelling:
    """The tokens that notes can be written with. A token that begins a word begins with a space."""

    def __init__(self, folder: ModelFolder) -> None:
        self.texts: dict[int, str] = {}
        for token in set(range(folder.config.architecture.vocab_size)) - set(folder.config.tokens.banned):
            piece = folder.vocabulary.target_piece(token)
            byte = _ASCII_BYTE.fullmatch(piece)
            text = chr(int(byte[1], 16)) if byte else piece.replace(WORD_START, " ")
            if text and text.isprintable() and _PART_OF_A_NOTE.fullmatch(text):
                self.texts[token] = text
        self._tokens = {text: token for token, text in sorted(self.texts.items())}  # Bytes come first.
        self._longest = max(map(len, self._tokens), default=0)

    def first_token(self, text: str) -> int | None:
        """The longest token that `text` begins with."""
        starts = (text[:size] for size in range(min(len(text), self._longest), 0, -1))
        return next((self._tokens[start] for start in starts if start in self._tokens), None)


class _Place(NamedTuple):
    """Where a hypothesis stands."""

    notes: tuple[str, ...]
    """Of the words that are behind it."""
    open: Open
    unwritten: tuple[int, ...]
    """The current word's tokens that are still to come."""
    note: str
    """The current word's note so far, with the space before it."""


class TreeHypothesis(NamedTuple):
    notes: tuple[str, ...]
    ended: bool
    """False if the length limit cut it off, so that the notes stop short."""


class TreeSearch:
    """The words are given, so the model chooses, and is scored on, only the notes between them."""

    def __init__(self, words: Sequence[Sequence[int]], spelling: Spelling, request: SearchRequest) -> None:
        """`words` holds each word's tokens, and none is empty."""
        framing, options = request.framing, request.options
        self.tokens = [framing.start]
        self.parents = [FIRST]
        self.count = options.beam + _SPARE_CANDIDATES
        self.scored: Mapping[int, Sequence[int]] = {}
        self.hypotheses: list[TreeHypothesis] = []
        """Only the best."""
        self._end = framing.end
        self._words, self._spelling, self._options = words, spelling, options
        self._live = [(0.0, _Place((), (), (*framing.target_prefix, *words[0]), ""))]
        self._length = 0
        self._best = -math.inf

    def advance(self, rows: Sequence[Sequence[Candidate]]) -> None:
        options, before = self._options, self._live
        self._length += 1
        extensions = [
            (total + log_prob, row, token, after)
            for row, (total, place) in enumerate(before)
            for log_prob, token, after in self._moves(place, rows[row])
        ]
        extensions.sort(key=lambda extension: -extension[0])
        self._live, self.parents, self.tokens = [], [], []
        for total, row, token, place in extensions[: options.beam]:
            if len(place.notes) == len(self._words):
                self._finish(total, place)
            elif self._is_worth_a_row(total, extensions[0][0]):
                self._live.append((total, place))
                self.parents.append(row)
                self.tokens.append(token)
        if not (self._live or self.hypotheses):
            leader = before[0][1]
            self.hypotheses = [TreeHypothesis((*leader.notes, leader.note[1:]), ended=False)]
        ways = (self._way_on(place) for _, place in self._live)
        self.scored = {row: (token,) for row, token in enumerate(ways) if token is not None}

    def _is_worth_a_row(self, total: float, leader: float) -> bool:
        options = self._options
        hope = total / options.penalty(options.max_length)
        return self._length < options.max_length and total >= leader - options.margin and hope > self._best

    def _finish(self, total: float, place: _Place) -> None:
        score = total / self._options.penalty(self._length)
        if score > self._best:
            self._best, self.hypotheses = score, [TreeHypothesis(place.notes, ended=True)]

    def _moves(self, place: _Place, candidates: Sequence[Candidate]) -> Iterator[tuple[float, int, _Place]]:
        if place.unwritten:
            yield 0.0, place.unwritten[0], place._replace(unwritten=place.unwritten[1:])
            return
        going_on = 0.0  # The probability that the note is not over.
        for token, log_prob in {token: log_prob for log_prob, token in candidates}.items():
            text = self._spelling.texts.get(token)
            if text and text.startswith(" ") != bool(place.note):
                going_on += math.exp(log_prob)
                if self._read(place, text):
                    yield log_prob, token, _Place(place.notes, place.open, (), place.note + text)
        parsed = self._read(place)
        if parsed and not parsed.missing:
            notes = (*place.notes, place.note[1:])
            word = self._words[len(notes)] if len(notes) < len(self._words) else [self._end]
            log_prob = math.log(max(1 - going_on, 1e-7)) - _IMPLIED_BRACKET * parsed.implied
            yield log_prob, word[0], _Place(notes, parsed.open, tuple(word[1:]), "")

    def _read(self, place: _Place, more: str = "") -> ParsedNote | None:
        note = (place.note + more)[1:]
        if more and _RUNAWAY.search(note):
            return None
        return read_note(note, place.open, len(place.notes) == len(self._words) - 1)

    def _way_on(self, place: _Place) -> int | None:
        """A token that an unfinished note can always take, whatever the model would rather write."""
        parsed = None if place.unwritten else self._read(place)
        return self._spelling.first_token(("" if place.note else " ") + parsed.missing) if parsed else None
