"""Beam search that can only write a well-formed tree over the given words."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dragoman.decoding.backend import FIRST, Candidate
from dragoman.decoding.search import SearchOptions
from dragoman.model_store.directions import Framing
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.vocabulary import WORD_START
from dragoman.parsing.notation import Open, Reading, read_note

_SPARE_CANDIDATES = 4
_IMPLIED_BRACKET = 1.0  # Its cost in nats.
_ASCII_BYTE = re.compile(r"<0x([2-7][0-9A-F])>")
_PART_OF_A_NOTE = re.compile(r" ?[^\s<>]*")
# Left alone, a weak model wraps one phrase in others, or spells one label, until the length limit.
_LONGEST_CHAIN, _LONGEST_LABEL = 4, 32
_RUNAWAY = re.compile(rf"[/()][^()]{{{_LONGEST_LABEL + 1}}}|(\([^()]*\)[^()]*){{{_LONGEST_CHAIN + 1}}}")


class Spelling:
    """The tokens that notes can be written with. A token that begins a word begins with a space."""

    def __init__(self, folder: ModelFolder) -> None:
        self.special = folder.config.tokens
        self.texts: dict[int, str] = {}
        for token in set(range(folder.config.architecture.vocab_size)) - set(self.special.banned):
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


class TreeSearch:
    """The words are given, so the model chooses, and is scored on, only the notes between them."""

    def __init__(
        self,
        source: Sequence[int],
        framing: Framing,
        words: Sequence[Sequence[int]],
        spelling: Spelling,
        options: SearchOptions,
    ) -> None:
        """`words` holds each word's tokens, and none is empty."""
        self.source, self.framing = source, framing
        self.width = options.beam
        self.tokens = [framing.start]
        self.parents = [FIRST]
        self.count = options.beam + _SPARE_CANDIDATES
        self.scored: Mapping[int, Sequence[int]] = {}
        self.notes: tuple[str, ...] = ()
        """The best tree's, once the search is over."""
        self.ended = False
        """False if every hypothesis reached the length limit, so that the notes stop short."""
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
        if not (self._live or self.ended):
            self.notes = (*before[0][1].notes, before[0][1].note[1:])
        ways = (self._way_on(place) for _, place in self._live)
        self.scored = {row: (token,) for row, token in enumerate(ways) if token is not None}

    def _is_worth_a_row(self, total: float, leader: float) -> bool:
        options = self._options
        hope = total / options.penalty(options.max_length)
        return self._length < options.max_length and total >= leader - options.margin and hope > self._best

    def _finish(self, total: float, place: _Place) -> None:
        score = total / self._options.penalty(self._length)
        if score > self._best:
            self._best, self.notes, self.ended = score, place.notes, True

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
        reading = self._read(place)
        if reading and not reading.missing:
            notes = (*place.notes, place.note[1:])
            word = self._words[len(notes)] if len(notes) < len(self._words) else [self._spelling.special.end]
            log_prob = math.log(max(1 - going_on, 1e-7)) - _IMPLIED_BRACKET * reading.implied
            yield log_prob, word[0], _Place(notes, reading.open, tuple(word[1:]), "")

    def _read(self, place: _Place, more: str = "") -> Reading | None:
        note = (place.note + more)[1:]
        if more and _RUNAWAY.search(note):
            return None
        return read_note(note, place.open, len(place.notes) == len(self._words) - 1)

    def _way_on(self, place: _Place) -> int | None:
        """A token that an unfinished note can always take, whatever the model would rather write."""
        reading = None if place.unwritten else self._read(place)
        return self._spelling.first_token(("" if place.note else " ") + reading.missing) if reading else None
