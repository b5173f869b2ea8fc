"""Audio in, timed words out."""

import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import NamedTuple

from dragoman.decoding.backend import Window
from dragoman.decoding.scheduling.gathering import map_in_order
from dragoman.decoding.scheduling.scheduler import Client, Job
from dragoman.errors import warn
from dragoman.progress import Progress, clock
from dragoman.speech.audio import Audio, Recording, Sound, open_recording
from dragoman.speech.excerpts import FRAME_SECONDS, Excerpt, find_speech, pack
from dragoman.speech.journal import SpeechJournal, keyed
from dragoman.speech.listener import Hearing, Languages, Listener, settled, window_of
from dragoman.speech.model import SpeechModel
from dragoman.speech.names import Names
from dragoman.speech.transcript import Utterance
from dragoman.speech.utterances import utterances
from dragoman.speech.words import HeardWord

DEFAULT_BEAM = 5
_WINDOWS_IDENTIFIED = 3


class _Result(NamedTuple):
    key: bytes | None
    """In the journal, if it is still to be stored there."""
    end: float
    hearing: Hearing
    languages: tuple[str, ...]


class Recogniser:
    """Safe across threads."""

    def __init__(self, model: SpeechModel, beam: int | None = None) -> None:
        self.model = model
        self.beam = model.engine.folder.config.search.overridden(
            DEFAULT_BEAM if beam is None else beam, None
        ).beam

    def recognise(
        self,
        audio: Audio,
        *,
        language: str | None = None,
        track: int | str | None = None,
        names: Iterable[str] = (),
        prompt: str | None = None,
        to_english: bool = False,
        journal: SpeechJournal | None = None,
        progress: Progress | None = None,
        longest: float | None = None,
    ) -> Generator[Utterance, None, None]:
        """In order, as they are ready. Closing it stops the work, and so does an error from `progress`.

        Without a `language`, each utterance has its own. `progress` and `longest` count seconds.
        """
        model = self.model
        only = model.languages[0] if len(model.languages) == 1 else None
        prompt_ids = tuple(model.encode(" " + prompt.strip())) if prompt and prompt.strip() else ()
        spoken = model.own_language(language) if language else only
        listener = Listener(model, self.beam, spoken, prompt_ids, Names(names), to_english)
        with (
            open_recording(audio, track, longest) as recording,
            closing(_Run(listener, recording, journal, progress).windows()) as windows,
        ):
            yield from utterances(windows)

    def identify(
        self, audio: Audio, track: int | str | None = None, longest: float | None = None
    ) -> tuple[str | None, float]:
        """The main language of the first 90 seconds of speech, or None, and its probability."""
        model, shares = self.model, Counter[str]()
        with open_recording(audio, track, longest) as recording:
            excerpts = list(itertools.islice(pack(find_speech(recording.blocks())), _WINDOWS_IDENTIFIED))
        identities = model.engine.run(model.identify(window_of(each, model)) for each in excerpts)
        for [identity], excerpt in zip(identities, excerpts, strict=True):
            weight = (1 - identity.no_speech) * float(excerpt.voice.sum())
            shares.update({language: weight * share for language, share in identity.languages.items()})
        for language, share in (+shares).most_common(1):
            return language, share / shares.total()
        return None, 0.0


class _Run:
    """One recording. The caller's thread reads and packs it, while the engine works on earlier windows."""

    def __init__(
        self,
        listener: Listener,
        recording: Recording,
        journal: SpeechJournal | None,
        progress: Progress | None,
    ) -> None:
        self._listener, self._recording, self._journal, self._progress = (
            listener,
            recording,
            journal,
            progress,
        )
        self._done = 0.0

    def windows(self) -> Generator[list[HeardWord], None, None]:
        model = self._listener.model
        submit = partial(model.engine.scheduler.start, client=Client())
        with closing(map_in_order(submit, self._jobs(), model.windows_at_once)) as results:
            for key, end, hearing, languages in results:
                if self._journal and key:
                    self._journal.put(key, hearing, languages)
                for first, last in hearing.missed:
                    warn(
                        f"{self._recording.name}: the speech from {clock(first)} to {clock(math.ceil(last))} "
                        "got no words. Listen to it, or try a larger model."
                    )
                self._report(end)
                yield hearing.words
        self._report(math.inf)

    def _jobs(self) -> Iterator[Job[_Result]]:
        listener, journal = self._listener, self._journal
        excerpts = pack(find_speech(self._blocks()))
        before = settled(())
        for key, excerpt in (
            keyed(excerpts, listener.identity) if journal else ((b"", each) for each in excerpts)
        ):
            after: Languages = Future()
            end = int(excerpt.numbers[-1] + 1) * FRAME_SECONDS
            if stored := journal and journal.get(key):
                after.set_result(stored[1])
                yield _at_once(_Result(None, end, *stored))
            else:
                yield self._hear(key, end, excerpt, window_of(excerpt, listener.model), before, after)
            before = after

    def _hear(
        self, key: bytes, end: float, excerpt: Excerpt, window: Window, before: Languages, after: Languages
    ) -> Job[_Result]:
        """A window's language leans on those before it, so it waits for theirs, but not for their words."""
        try:
            prepared, languages = yield from self._listener.prepare(excerpt, window, before)
        except BaseException:
            after.cancel()
            raise
        after.set_result(languages)
        return _Result(key, end, (yield from self._listener.hear(prepared, languages)), languages)

    def _blocks(self) -> Iterator[Sound]:
        for block in self._recording.blocks():
            self._report(self._done)
            yield block

    def _report(self, done: float) -> None:
        total = self._recording.duration
        self._done = min(done, self._recording.position)
        if self._progress:
            self._progress(round(self._done), None if total is None else round(max(total, self._done)))


def _at_once(result: _Result) -> Job[_Result]:
    yield from ()
    return result
