"""Audio in, timed words out."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing
from functools import partial

from dragoman.decoding.scheduling.gathering import map_in_order
from dragoman.decoding.scheduling.scheduler import Client, Job
from dragoman.progress import Progress
from dragoman.speech.audio import AudioSource, Recording, Sound, open_recording
from dragoman.speech.excerpts import FRAME_SECONDS, find_speech, pack
from dragoman.speech.journal import SpeechJournal, keyed
from dragoman.speech.listener import Languages, Listener, settled, window_of
from dragoman.speech.model import SpeechModel
from dragoman.speech.names import Names
from dragoman.speech.transcript import Utterance
from dragoman.speech.utterances import utterances
from dragoman.speech.words import Hearing

DEFAULT_BEAM = 5
_WINDOWS_IDENTIFIED = 3


class Recogniser:
    """Safe across threads."""

    def __init__(self, model: SpeechModel, beam: int | None = None) -> None:
        self.model = model
        self.beam = model.engine.folder.config.search.overridden(
            DEFAULT_BEAM if beam is None else beam, None
        ).beam

    def recognise(
        self,
        audio: AudioSource,
        *,
        language: str | None = None,
        names: Iterable[str] = (),
        prompt: str | None = None,
        to_english: bool = False,
        journal: SpeechJournal | None = None,
        progress: Progress | None = None,
    ) -> Generator[Utterance, None, None]:
        """In order, as they are ready. Closing it stops the work, and so does an error from `progress`.

        Without a `language`, each utterance has its own. `progress` counts seconds.
        """
        model = self.model
        only = model.languages[0] if len(model.languages) == 1 else None
        prompt_ids = tuple(model.encode(" " + prompt.strip())) if prompt and prompt.strip() else ()
        spoken = model.own_language(language) if language else only
        listener = Listener(model, self.beam, spoken, prompt_ids, Names(names), to_english)
        with (
            open_recording(audio, spoken=language) as recording,
            closing(_hearings(listener, _Reading(recording, progress), journal)) as windows,
        ):
            yield from utterances(windows, recording.name)

    def identify(self, audio: AudioSource, progress: Progress | None = None) -> tuple[str | None, float]:
        """The main language of the first 90 seconds of speech, or None, and its probability."""
        model, shares = self.model, Counter[str]()
        with open_recording(audio) as recording:
            speech = find_speech(_Reading(recording, progress).blocks())
            excerpts = list(itertools.islice(pack(speech), _WINDOWS_IDENTIFIED))
        identities = model.engine.run(model.identify(window_of(each, model)) for each in excerpts)
        for [identity], excerpt in zip(identities, excerpts, strict=True):
            weight = (1 - identity.no_speech) * float(excerpt.voice.sum())
            shares.update({language: weight * share for language, share in identity.languages.items()})
        for language, share in (+shares).most_common(1):
            return language, share / shares.total()
        return None, 0.0


class _Reading:
    """A recording, whose progress is reported even through a long silence."""

    def __init__(self, recording: Recording, progress: Progress | None) -> None:
        self._recording, self._progress = recording, progress
        self._done = 0.0

    def blocks(self) -> Iterator[Sound]:
        for block in self._recording.blocks():
            self.report(self._done)
            yield block

    def report(self, done: float) -> None:
        total = self._recording.duration
        self._done = min(done, self._recording.position)
        if self._progress:
            self._progress(round(self._done), None if total is None else round(max(total, self._done)))


def _hearings(
    listener: Listener, reading: _Reading, journal: SpeechJournal | None
) -> Generator[Hearing, None, None]:
    """The caller's thread reads and packs the recording, while the engine works on earlier windows."""
    in_work: deque[tuple[bytes | None, float]] = deque()  # The key to store each under, and its end.

    def jobs() -> Iterator[Job[Hearing]]:
        excerpts, earlier = pack(find_speech(reading.blocks())), settled(())
        with_keys = keyed(excerpts, listener.identity) if journal else ((b"", each) for each in excerpts)
        for key, excerpt in with_keys:
            stored = journal.get(key) if journal else None
            own: Languages = settled(stored.languages) if stored else Future()
            in_work.append((None if stored else key, int(excerpt.numbers[-1] + 1) * FRAME_SECONDS))
            yield _resumed(stored) if stored else listener.listen(excerpt, earlier, own)
            earlier = own

    submit = partial(listener.model.engine.scheduler.start, client=Client())
    with closing(map_in_order(submit, jobs(), listener.model.windows_at_once)) as hearings:
        for hearing in hearings:
            key, end = in_work.popleft()
            if journal and key:
                journal.put(key, hearing)
            reading.report(end)
            yield hearing
    reading.report(math.inf)


def _resumed(hearing: Hearing) -> Job[Hearing]:
    yield from ()
    return hearing
