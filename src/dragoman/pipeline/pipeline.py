"""Makes the scheduler's jobs for texts and segments, and runs them."""

import bisect
import itertools
import os
import weakref
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from dragoman.decoding.engine import Runtime
from dragoman.decoding.scheduler import Client, Job, ScoreRequest
from dragoman.errors import DragomanError
from dragoman.pipeline import checks, tags
from dragoman.pipeline.cache import Repeats
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import (
    Alignment,
    AttendedSentence,
    Notice,
    Sentence,
    TranslatedSegment,
    Translation,
)
from dragoman.pipeline.rewrite import Rewrite, compose
from dragoman.pipeline.segment import Segment
from dragoman.pipeline.sentence import SentenceResult, SentenceTranslator
from dragoman.pipeline.splitting import Divider, Piece
from dragoman.pipeline.words import Range, in_word, is_unspaced

T = TypeVar("T")

LONGEST_ATTENDED = 256
"""In tokens. The weights grow with the square."""
# A long text is prepared so many sentences at a time, which bounds both memory and the driver's pause.
_WINDOW = 384


class Pipeline:
    """Jobs made with the same `Options` object share a memory of repeated sentences, which ends with it."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._sentences = SentenceTranslator(runtime)
        self._divider = Divider(runtime, self._sentences)
        self._repeats: weakref.WeakKeyDictionary[Options, Repeats] = weakref.WeakKeyDictionary()
        self._process = os.getpid()

    def __reduce__(self) -> tuple[type["Pipeline"], tuple[Runtime]]:
        return Pipeline, (self.runtime,)

    def text(self, text: str, options: Options) -> Job[Translation]:
        """Any number of lines. What lies between their sentences is copied."""
        composed = compose(text)
        output, sentences = _Output(composed.text), []
        for window in self._windows(composed.text, options):
            outcomes = yield from self._outcomes(window, [options.align] * len(window), options)
            for piece, outcome in zip(window, outcomes, strict=True):
                start = output.add(piece, outcome.translation)
                sentences.append(_sentence(text, composed, piece, outcome, start))
        return Translation(text, output.finish(), tuple(sentences))

    def segment(self, segment: Segment, options: Options) -> Job[TranslatedSegment]:
        """Every mark comes back once: pairs nested as they were, points in their order."""
        text, given = tags.flatten(segment)
        composed = compose(text)
        waiting = _Marks([(composed.forward((at, at + 1))[0], mark) for at, mark in given])
        output = _Output(composed.text)
        placed: list[tags.Placed] = []
        warnings: list[Notice] = []
        for window in self._windows(composed.text, options):
            shares = [(waiting.take_before(piece.start), waiting.take_within(piece)) for piece in window]
            aligned = [
                tags.needs_alignment(own, len(p.plan.sentence))
                for p, (_, own) in zip(window, shares, strict=True)
            ]
            outcomes = yield from self._outcomes(window, aligned, options)
            for piece, (before, own), outcome in zip(window, shares, outcomes, strict=True):
                placed += output.carried(before)
                start = output.add(piece, outcome.translation)
                placed += [(start + at, mark) for at, mark in tags.project(own, piece.plan.sentence, outcome)]
                warnings += outcome.warnings
        placed += output.carried(waiting.take_before(len(text) + len(composed.text) + 1))
        return TranslatedSegment(tags.unflatten(output.finish(), placed), tuple(warnings))

    def attention(self, text: str, options: Options) -> Job[AttendedSentence]:
        """The text as one sentence. The pieces are what the model read and wrote, placeholders and all."""
        runtime, vocabulary = self.runtime, self.runtime.folder.vocabulary
        ids: list[int] = []
        if len(text) <= 20 * LONGEST_ATTENDED:
            plan = self._sentences.plan(compose(text).text.strip(), options)
            if not (ids := vocabulary.encode(plan.model_input.text)):
                raise DragomanError("There is nothing that the model can read in this text. Give a sentence.")
        if not 0 < len(ids) <= LONGEST_ATTENDED:
            raise DragomanError(
                f"Attention is shown for up to {LONGEST_ATTENDED} tokens. Give a shorter text."
            )
        attempt = yield from self._sentences.settle(plan, ids, options)
        restored = yield from self._sentences.restore(attempt)
        target = [*attempt.best.ids, *[runtime.folder.config.tokens.end] * attempt.best.ended]
        forced = yield ScoreRequest(attempt.source, target, attention=True)
        pieces = (
            tuple(map(vocabulary.source_piece, attempt.source)),
            tuple(map(vocabulary.target_piece, target)),
        )
        return AttendedSentence(text, restored.rewrite.text or text, *pieces, runtime.lead, forced.attention)

    def score(self, source: str, target: str) -> Job[float]:
        """The model's own view of a pair: nothing is split or protected."""
        runtime, vocabulary = self.runtime, self.runtime.folder.vocabulary
        forced = yield ScoreRequest(
            runtime.source(vocabulary.encode(source)), runtime.target(vocabulary.encode_target(target))
        )
        return sum(forced.log_probs)

    def submit(self, job: Job[T], client: Client | None = None) -> Future[T]:
        """Cancelling the future frees the job's slots."""
        return self.runtime.submit(job, client)

    def run(
        self, jobs: Iterable[Job[T]], batch_size: int | None = None, *, streaming: bool = False
    ) -> Generator[T, None, None]:
        """The jobs' results, in order. With `streaming`, a thread takes the jobs as they come."""
        return self.runtime.run(jobs, batch_size, streaming=streaming)

    def _windows(self, text: str, options: Options) -> Iterator[list[Piece]]:
        pieces = self._divider.pieces(text, options)
        while window := list(itertools.islice(pieces, _WINDOW)):
            yield window

    def _outcomes(
        self, pieces: Sequence[Piece], aligned: Sequence[bool], options: Options
    ) -> Job[list[SentenceResult]]:
        if self._process != os.getpid():  # The jobs that had sentences in work stayed with the parent.
            self._repeats, self._process = weakref.WeakKeyDictionary(), os.getpid()
        repeats = self._repeats.get(options) or self._repeats.setdefault(options, Repeats())
        keys = [(piece.plan.sentence, align) for piece, align in zip(pieces, aligned, strict=True)]
        found = yield from repeats.outcomes(
            {
                key: partial(self._sentences.translate, piece.plan, piece.ids, options, key[1])
                for key, piece in zip(keys, pieces, strict=True)
                if piece.ids
            }
        )
        return [found.get(key) or SentenceResult(key[0], 0.0, (checks.UNTRANSLATED,)) for key in keys]


class _Output:
    """A translation in the making: translated pieces, and the source's own text between them."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._parts: list[str] = []
        self._read = self._written = 0

    def add(self, piece: Piece, translation: str) -> int:
        """Returns where the translation starts."""
        between = self._source[self._read : piece.start]
        if self._parts and not between and _needs_space(self._source[piece.start], translation[0]):
            between = " "
        self._parts += [between, translation]
        self._read, self._written = piece.end, self._written + len(between) + len(translation)
        return self._written - len(translation)

    def carried(self, placed: list[tags.Placed]) -> list[tags.Placed]:
        """Where marks go that lie in the text after the last piece."""
        return [(offset + self._written - self._read, mark) for offset, mark in placed]

    def finish(self) -> str:
        return "".join([*self._parts, self._source[self._read :]])


class _Marks:
    """A segment's marks, handed out in order."""

    def __init__(self, placed: list[tags.Placed]) -> None:
        self._placed = placed
        self._taken = 0

    def take_before(self, offset: int) -> list[tags.Placed]:
        return self._take(bisect.bisect_left(self._placed, offset, self._taken, key=lambda each: each[0]))

    def take_within(self, piece: Piece) -> list[tags.Placed]:
        """Those of a piece, at offsets from its start. At its end, only the marks that close something."""
        stop = bisect.bisect_left(self._placed, piece.end, self._taken, key=lambda each: each[0])
        for index in range(stop, len(self._placed)):
            offset, mark = self._placed[index]
            if offset > piece.end or mark.kind == "atom":
                break
            stop = index + 1 if mark.kind == "close" else stop
        return [(offset - piece.start, mark) for offset, mark in self._take(stop)]

    def _take(self, stop: int) -> list[tags.Placed]:
        start, self._taken = self._taken, stop
        return self._placed[start:stop]


def _needs_space(source: str, translation: str) -> bool:
    """Between two sentences that had none, going by their first characters: Chinese into English."""
    return is_unspaced(source) and in_word(translation)


def _sentence(
    text: str, composed: Rewrite, piece: Piece, outcome: SentenceResult, translation_start: int
) -> Sentence:
    start, end = composed.backward((piece.start, piece.end))

    def within(word: Range) -> Range:
        first, stop = composed.backward((piece.start + word[0], piece.start + word[1]))
        return first - start, stop - start

    links = outcome.affinity.links() if outcome.affinity else ()
    alignments = tuple(Alignment(within(source), target) for source, target in links)
    return Sentence(
        text[start:end],
        outcome.translation,
        start,
        translation_start,
        outcome.confidence,
        outcome.alternatives,
        alignments,
        outcome.warnings,
    )
