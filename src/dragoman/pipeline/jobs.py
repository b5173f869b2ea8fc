"""Makes the scheduler's jobs for texts and segments."""

import math
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

from dragoman.decoding.runtime import Runtime
from dragoman.decoding.scheduler import Client, Force, Job
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import AttendedSentence, Sentence, TranslatedSegment, Translation
from dragoman.text.segment import Mark, Segment

T = TypeVar("T")


class Pipeline:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def text(self, text: str, options: Options) -> Job[Translation]:
        runtime, vocabulary = self.runtime, self.runtime.folder.vocabulary
        ids = vocabulary.encode(text)
        if not ids:
            return Translation(text, text, ())
        source = runtime.source(ids)
        search = runtime.search_options(source, options.beam, options.length_penalty)
        best = (yield from runtime.search(source, search))[0]
        output = " ".join(vocabulary.decode(best.ids).split())
        confidence = math.exp(best.log_prob / (len(best.ids) + 1))
        return Translation(text, output, (Sentence(text, output, 0, 0, confidence),))

    def segment(self, segment: Segment, options: Options) -> Job[TranslatedSegment]:
        parts: list[str | Mark] = []
        for part in segment:
            parts.append((yield from self.text(part, options)).translation if isinstance(part, str) else part)
        return TranslatedSegment(tuple(parts))

    def attention(self, text: str, options: Options) -> Job[AttendedSentence]:
        runtime, vocabulary = self.runtime, self.runtime.folder.vocabulary
        output = (yield from self.text(text, options)).translation
        source = runtime.source(vocabulary.encode(text))
        target = runtime.target(vocabulary.encode_target(output))
        forced = yield Force(source, target, attention=True)
        pieces = tuple(map(vocabulary.source_piece, source)), tuple(map(vocabulary.target_piece, target))
        return AttendedSentence(text, output, *pieces, runtime.lead, forced.attention)

    def score(self, source: str, target: str) -> Job[float]:
        runtime, vocabulary = self.runtime, self.runtime.folder.vocabulary
        forced = yield Force(
            runtime.source(vocabulary.encode(source)), runtime.target(vocabulary.encode_target(target))
        )
        return sum(forced.log_probs)

    def submit(self, job: Job[T], client: Client | None = None) -> Future[T]:
        return self.runtime.submit(job, client)

    def run(
        self, jobs: Iterable[Job[T]], batch_size: int | None = None, *, streaming: bool = False
    ) -> Generator[T, None, None]:
        return self.runtime.run(jobs, batch_size, streaming=streaming)
