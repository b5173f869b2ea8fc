"""Cuts a text into the pieces that the model translates. Whatever lies between them is copied."""

from collections.abc import Iterator
from typing import NamedTuple

from dragoman.decoding.engine import Runtime
from dragoman.files.lines import split_lines
from dragoman.languages import known_language
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection import Plan
from dragoman.pipeline.sentence import SentenceTranslator
from dragoman.pipeline.sentences import HIDDEN, divide, find_sentences, outline, whole_line
from dragoman.pipeline.spans import find_spans
from dragoman.pipeline.words import Range

LONGEST_SENTENCE = 128
"""In tokens. Few of the sentences that models learn from are longer, and on longer ones they skip clauses."""
LONGEST_UNSPLIT = 1024
_CHARACTERS_PER_TOKEN = 12  # More than any text has: beyond this, there is no need to count.


class Piece(NamedTuple):
    start: int
    end: int
    plan: Plan
    ids: list[int]
    """Empty if it has words, and the model can read none of them."""


class Divider:
    def __init__(self, runtime: Runtime, sentences: SentenceTranslator) -> None:
        self._sentences = sentences
        self._vocabulary = runtime.folder.vocabulary
        self._language = runtime.direction.source
        self._capacity = max(runtime.longest - runtime.lead - 1, 1)
        # A model of no known language, or with no letters, may well have been trained on rows of numbers.
        letters = any(not sentences.alphabet.lacks(letter) for letter in "aeаαاאकの的이")
        self._reads_numbers = not letters or not known_language(self._language or "")

    def pieces(self, text: str, options: Options) -> Iterator[Piece]:
        # A translation is often longer than its source, and must fit the model's positions too.
        limit = min(LONGEST_SENTENCE, self._capacity * 2 // 3 + 1)
        limit = limit if options.split else min(LONGEST_UNSPLIT, self._capacity)
        offset = 0
        for line, end in split_lines(text) if "\n" in text or "\r" in text else ((text, ""),):
            spans = find_spans(line)
            hidden = outline(line, spans) if spans else line
            ranges = (
                find_sentences(line, spans, self._language) if options.split else [whole_line(line, spans)]
            )
            for stretch in ranges:
                for start, stop, plan, ids in self._fitted(line, hidden, stretch, limit, options):
                    yield Piece(offset + start, offset + stop, plan, ids)
            offset += len(line) + len(end)

    def _fitted(
        self, line: str, hidden: str, stretch: Range, limit: int, options: Options
    ) -> Iterator[Piece]:
        """The stretch, in as many parts as the limit calls for."""
        waiting = [stretch]
        while waiting:
            start, end = waiting.pop()
            visible = hidden[start:end]
            if not self._has_words(visible):
                continue
            piece = None
            if len(visible) - visible.count(HIDDEN) * 0.99 <= _CHARACTERS_PER_TOKEN * limit:
                piece = self._piece(line, start, end, options)
            halves = None if piece and len(piece.ids) <= limit else divide(hidden, (start, end))
            if halves:
                waiting += reversed(halves)
            elif piece and len(piece.ids) <= self._capacity and (piece.ids or self._is_foreign(piece.plan)):
                yield piece

    def _piece(self, line: str, start: int, end: int, options: Options) -> Piece:
        plan = self._sentences.plan(line[start:end], options)
        readable = not plan.kept or self._has_words(plan.rest)
        return Piece(start, end, plan, self._vocabulary.encode(plan.shown.text) if readable else [])

    def _has_words(self, text: str) -> bool:
        if any(map(str.isalpha, text)):
            return True
        return self._reads_numbers and len(text.split()) > 1 and any(map(str.isdigit, text))

    def _is_foreign(self, plan: Plan) -> bool:
        """Whether it is in a script that the model lacks, rather than a name with an odd letter."""
        alphabet = self._sentences.alphabet
        return any(
            any(map(str.isalpha, alphabet.lacks(kept.text))) and not alphabet.fold(kept.text)
            for kept in plan.kept
        )
