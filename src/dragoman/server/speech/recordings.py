"""Hears recordings on threads of their own, so that none holds up the event loop or a translation."""

import asyncio
import dataclasses
import os
import threading
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar

from starlette.exceptions import HTTPException

from dragoman.decoding.engine import EngineOptions
from dragoman.errors import LOGGER, DragomanError
from dragoman.pipeline.lookup.glossary import terms_of
from dragoman.pipeline.results import TranslatedSegment
from dragoman.pipeline.session import read_glossary
from dragoman.progress import Progress
from dragoman.server.admission import Queue
from dragoman.server.pairs import LanguagePair
from dragoman.server.service import Service
from dragoman.speech.audio import Recording, Samples, open_recording
from dragoman.speech.model import SpeechModel
from dragoman.speech.recogniser import Recogniser
from dragoman.speech.transcriber import DEFAULT_MODEL, require_extra
from dragoman.speech.transcript import Transcript, Utterance, transcript_of
from dragoman.speech.translation import is_same_language, translated
from dragoman.text.segment import Segment

T = TypeVar("T")
AT_ONCE = 4
_SENTENCES_AT_ONCE = 16


class Recordings:
    """The one speech model, which is loaded on first use. A client has no say in which it is."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.model_name = os.fspath(service.settings.speech_model or DEFAULT_MODEL)
        self.queue = Queue(service.settings.queue, service.settings.max_audio_bytes)
        self._threads = ThreadPoolExecutor(AT_ONCE, "dragoman-recording")
        self._loading = threading.Lock()
        self._model: SpeechModel | None = None

    def model(self) -> SpeechModel:
        with self._loading:
            if self._model is None:
                self._model = self._load()
            return self._model

    def _load(self) -> SpeechModel:
        options = self.service.translation.engine
        own = EngineOptions(threads=options.threads, precision=options.precision if options.native else None)
        try:  # In one pool, each step of a translation would wait while a whole window is encoded.
            return SpeechModel.load(self.model_name, own, separate_pool=True)
        except DragomanError as error:
            LOGGER.error(error)
            raise HTTPException(
                503, "The speech model could not be loaded. The server's log says why."
            ) from None

    def check_installed(self) -> None:
        try:
            require_extra()
        except DragomanError:
            message = "This server takes no recordings. Its operator must install the 'speech' extra."
            raise HTTPException(501, message) from None

    async def run(self, upload: "RecordingRequest", result: Callable[["Work"], T]) -> T:
        """Cancelling this stops the work, and waits until it has let go of the upload."""
        work = Work(self, upload, asyncio.get_running_loop())
        started = self._threads.submit(result, work)
        outcome = asyncio.wrap_future(started)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            work.stopped.set()
            if not started.cancel():
                with suppress(Exception):
                    await outcome
            raise


@dataclass(frozen=True)
class RecordingRequest:
    file: BinaryIO
    language: str | None = None
    prompt: str = ""
    names: Sequence[str] = ()
    is_headerless: bool = False
    track: str | None = None


class _StoppedError(Exception):
    """Nobody waits for the result any more."""


@dataclass
class Work:
    """One request's work. Its methods run on a thread of its own."""

    recordings: Recordings
    upload: RecordingRequest
    loop: asyncio.AbstractEventLoop
    stopped: threading.Event = dataclasses.field(default_factory=threading.Event)
    duration: float | None = None

    def on_loop(self, call: Callable[..., Coroutine[Any, Any, T]], *arguments: object) -> T:
        self._check()
        return asyncio.run_coroutine_threadsafe(call(*arguments), self.loop).result()

    def _check(self, *_: object) -> None:
        if self.stopped.is_set():
            raise _StoppedError

    def _open(self) -> AbstractContextManager[Recording]:
        upload = self.upload
        upload.file.seek(0)
        audio = Samples(upload.file) if upload.is_headerless else upload.file
        longest = self.recordings.service.settings.max_audio_seconds
        return open_recording(audio, upload.track, longest, upload.language)

    def language(self) -> tuple[str | None, float]:
        """With a confidence from 0 to 1."""
        with self._open() as recording:
            return Recogniser(self.recordings.model()).identify(recording, progress=self._check)

    def utterances(
        self, *, to_english: bool = False, progress: Progress | None = None
    ) -> Generator[Utterance, None, None]:
        def note(done: int, total: int | None) -> None:
            self._check()
            if progress:
                progress(done, total)

        upload = self.upload
        with self._open() as recording:
            heard = Recogniser(self.recordings.model()).recognise(
                recording,
                language=upload.language,
                names=[*upload.names, *self._server_terms()],
                prompt=upload.prompt or None,
                to_english=to_english,
                progress=note,
            )
            with closing(heard):
                yield from heard
        self.duration = recording.duration

    def _server_terms(self) -> list[str]:
        """Those of the spoken language if it is known, or else of the first pair that is served."""
        service = self.recordings.service
        pairs = [pair for pair in service.pairs.offered if pair[0] == self.upload.language]
        with suppress(DragomanError):  # One file need not have terms for each pair.
            if glossary := read_glossary(service.translation, *next(iter(pairs or service.pairs.offered))):
                return terms_of(glossary)
        return []

    def transcript(self, utterances: Iterable[Utterance]) -> Transcript:
        segments = list(utterances)
        return transcript_of(segments, self.duration)

    def translated(
        self, utterances: Iterable[Utterance], target: str, *, with_page_terms: bool = False
    ) -> Iterator[Utterance]:
        service = self.recordings.service

        async def by_pair(pair: LanguagePair, segments: Sequence[Segment]) -> list[TranslatedSegment]:
            glossary = await service.page_glossary(pair) if with_page_terms else None
            return await service.translate_segments(segments, pair, glossary)

        def translate(language: str, segments: Sequence[Segment]) -> list[TranslatedSegment] | None:
            pair = service.pairs.find(language, target)
            return self.on_loop(by_pair, pair, segments) if pair else None

        return translated(utterances, target, translate, _SENTENCES_AT_ONCE)

    def in_english(self) -> Transcript:
        """By the translation models. Once a language is heard that they lack, Whisper does it all instead."""
        sentences = []
        with closing(self.utterances()) as heard:
            for sentence in self.translated(heard, "en"):
                if not is_same_language(sentence.language, "en"):
                    break
                sentences.append(sentence)
            else:
                return self.transcript(sentences)
        own = self.utterances(to_english=True)
        return self.transcript(dataclasses.replace(each, language="en") for each in own)
