"""From one window's sound to its words: choose the languages, search, check, and search again."""

import itertools
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dragoman.decoding.backend import Window
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.speech import spoken_language
from dragoman.speech.alignment import POSITION, Alignment
from dragoman.speech.excerpts import FRAME_SECONDS, Excerpt, Flags, runs
from dragoman.speech.model import Identity, SpeechModel
from dragoman.speech.names import Names
from dragoman.speech.spectrogram import log_mel
from dragoman.speech.voice import FRAME
from dragoman.speech.words import HeardWord, continued, split_words

_RETRIES = 3
_SPARE_TOKENS, _TOKENS_A_SECOND, _MOST_TOKENS = 24, 20, 224
_WORTH_A_SECOND_RETRY = 1.5  # Seconds of speech.

# Whisper's own test for a window without speech.
_NO_SPEECH, _UNLIKELY = 0.6, -1.0
_CLEAR_VOICE = 0.8
_WORTH_A_WARNING = 1.0  # Seconds of clear voice.

Languages = Future[tuple[str, ...]]
"""Those heard so far, with the latest last."""


@dataclass
class Hearing:
    words: list[HeardWord] = field(default_factory=list)
    missed: list[tuple[float, float]] = field(default_factory=list)
    """Where there is speech that got no words, in seconds."""


class Prepared(NamedTuple):
    """An excerpt in one language, with its encoding."""

    excerpt: Excerpt
    window: Window
    language: str
    no_speech: float


@dataclass(frozen=True)
class Listener:
    """What it hears depends only on the excerpt, the languages heard before it, and these settings."""

    model: SpeechModel
    beam: int
    language: str | None
    prompt: tuple[int, ...]
    names: Names
    to_english: bool

    @property
    def identity(self) -> object:
        options = self.model.engine.options
        model = self.model.digest, options.precision or "int8", options.exact
        return model, self.beam, self.language, self.prompt, self.names.names, self.to_english

    def prepare(
        self, excerpt: Excerpt, window: Window, earlier: Languages
    ) -> Job[tuple[list[Prepared], tuple[str, ...]]]:
        """The excerpt divided by language, and the languages heard by its end."""
        parts = [] if self.language else spoken_language.parts(excerpt)
        spans = [(part.first * FRAME // POSITION, part.last * FRAME // POSITION) for part in parts]
        whole, *identities = yield from self.model.identify(
            window, [(0, self.model.positions), *(spans if len(spans) > 1 else ())]
        )
        yield earlier
        heard = earlier.result()
        prepared = []
        if identities:
            guesses = spoken_language.guess(parts, [each.languages for each in identities], heard)
            by_frame = np.repeat(guesses, [part.last - part.first for part in parts])
            prepared = yield from self._divided(excerpt, by_frame, heard)
        prepared = prepared or [self._decided(excerpt, window, whole, heard)]
        for each in sorted(prepared, key=lambda each: each.excerpt.numbers[-1]):
            if each.no_speech < _NO_SPEECH and _has_clear_voice(each.excerpt):
                heard = spoken_language.after(heard, each.language)
        return prepared, heard

    def _divided(self, excerpt: Excerpt, guesses: np.ndarray, heard: tuple[str, ...]) -> Job[list[Prepared]]:
        """Nothing, unless some frames still seem to be in another language when they are heard alone."""
        languages, counts = np.unique(guesses, return_counts=True)
        main = str(languages[counts.argmax()])
        others = [language for language in languages if language != main]
        beside_main = spoken_language.after(heard, main)
        alone = yield from gather([self._alone(excerpt[guesses == each], beside_main) for each in others])
        apart = {guess: each for guess, each in zip(others, alone, strict=True) if each.language != main}
        if not apart:
            return []
        rest = yield from self._alone(excerpt[~np.isin(guesses, list(apart))], heard)
        prepared = [rest, *apart.values()]
        return prepared if len({each.language for each in prepared}) > 1 else []

    def _alone(self, excerpt: Excerpt, heard: tuple[str, ...]) -> Job[Prepared]:
        window = window_of(excerpt, self.model)
        [identity] = yield from self.model.identify(window)
        return self._decided(excerpt, window, identity, heard)

    def _decided(
        self, excerpt: Excerpt, window: Window, identity: Identity, heard: tuple[str, ...]
    ) -> Prepared:
        language = self.language or spoken_language.decide(
            identity.languages, _seconds(excerpt.voiced), heard
        )
        return Prepared(excerpt, window, language, identity.no_speech)

    def hear(
        self, prepared: Sequence[Prepared], heard: tuple[str, ...], retries: int = _RETRIES
    ) -> Job[Hearing]:
        return _merged((yield from gather([self._hear(each, heard, retries) for each in prepared])))

    def _hear(self, prepared: Prepared, heard: tuple[str, ...], retries: int) -> Job[Hearing]:
        excerpt = prepared.excerpt
        words, skipped = yield from self._search(prepared)
        if not skipped.any():
            return Hearing(words)
        rest = [excerpt[skipped]] if words else excerpt.halves() if _has_clear_voice(excerpt) else []
        is_slight = retries < _RETRIES and _seconds(excerpt.sure & skipped) < _WORTH_A_SECOND_RETRY
        if is_slight or not (rest and retries):
            return Hearing(words, _clear_stretches(excerpt, skipped))
        heard = spoken_language.after(heard, prepared.language)
        again = yield from gather(
            [self._again(each, heard, retries - 1) for each in rest if each.voiced.any()]
        )
        return _merged([Hearing(words), *again])

    def _again(self, excerpt: Excerpt, heard: tuple[str, ...], retries: int) -> Job[Hearing]:
        prepared, _ = yield from self.prepare(excerpt, window_of(excerpt, self.model), settled(heard))
        return (yield from replace(self, prompt=()).hear(prepared, heard, retries))

    def _search(self, prepared: Prepared) -> Job[tuple[list[HeardWord], Flags]]:
        """The words that pass the checks, and the frames that are left without any."""
        excerpt, window, language, no_speech = prepared
        most = min(_SPARE_TOKENS + round(_TOKENS_A_SECOND * _seconds(excerpt.voiced)), _MOST_TOKENS)
        translate = self.to_english and language != "en"
        found, *_ = yield from self.model.search(
            window, language, beam=self.beam, prompt=self.prompt, translate=translate, max_length=most
        )
        if not found.ids:
            return [], np.ones(len(excerpt), bool)
        assert found.attention is not None
        alignment = Alignment(found.attention, excerpt)
        count = alignment.before_loop(found.ids)
        words = split_words(found.ids[:count], found.log_probs[:count], self.model.token_bytes)
        if count == len(found.ids) and not found.ended:
            del words[-1:]  # The limit may have cut it.
        if words and _is_invented(excerpt, no_speech, float(np.mean(found.log_probs[:count]))):
            words = []
        words, skipped = alignment.place(words)
        words = yield from self.names.spell(words, self.model, window, language, translate)
        written = "en" if translate else language
        return [replace(word, language=written, no_speech=no_speech) for word in words], skipped


def window_of(excerpt: Excerpt, model: SpeechModel) -> Window:
    return model.window(log_mel(excerpt.samples.ravel(), model.mel_bins))


def settled(languages: tuple[str, ...]) -> Languages:
    future: Languages = Future()
    future.set_result(languages)
    return future


def _is_invented(excerpt: Excerpt, no_speech: float, log_prob: float) -> bool:
    """Two of three must say so: the voice detector, the model's own, and its doubt of the words."""
    return (not _has_clear_voice(excerpt)) + (no_speech > _NO_SPEECH) + (log_prob < _UNLIKELY) >= 2


def _has_clear_voice(excerpt: Excerpt) -> bool:
    return bool(excerpt.voiced.any() and np.median(excerpt.voice[excerpt.voiced]) >= _CLEAR_VOICE)


def _clear_stretches(excerpt: Excerpt, frames: Flags) -> list[tuple[float, float]]:
    stretches = []
    for first, last in runs(frames):
        clear = excerpt[first:last].numbers[excerpt.voice[first:last] >= _CLEAR_VOICE]
        if len(clear) * FRAME_SECONDS >= _WORTH_A_WARNING:
            stretches.append((int(clear[0]) * FRAME_SECONDS, int(clear[-1] + 1) * FRAME_SECONDS))
    return stretches


def _seconds(frames: Flags) -> float:
    return int(frames.sum()) * FRAME_SECONDS


def _merged(hearings: Sequence[Hearing]) -> Hearing:
    found = sorted(((word, each) for each in hearings for word in each.words), key=lambda pair: pair[0].start)
    words: list[HeardWord] = []
    for _, run in itertools.groupby(found, key=lambda pair: id(pair[1])):
        words = continued(words, [word for word, _ in run])
    return Hearing(words, sorted(stretch for each in hearings for stretch in each.missed))
