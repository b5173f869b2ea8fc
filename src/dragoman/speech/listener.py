"""From one window's sound to its words: choose the languages, search, check, and search again."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dragoman.decoding.backend import Window
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.speech import spoken_language
from dragoman.speech.alignment import POSITION, Alignment
from dragoman.speech.excerpts import CLEAR, FRAME_SECONDS, Excerpt, Flags, runs
from dragoman.speech.model import Identity, SpeechModel
from dragoman.speech.names import Names
from dragoman.speech.seams import merged, without
from dragoman.speech.spectrogram import log_mel
from dragoman.speech.voice import FRAME
from dragoman.speech.words import HeardWord, Hearing, mean_log_prob, split_words

_RETRIES = 3
_SPARE_TOKENS, _TOKENS_A_SECOND, _MOST_TOKENS = 24, 20, 224
_WORTH_A_SECOND_RETRY = 1.5  # Seconds of speech.

_NO_SPEECH, _LIKELY_SPEECH, _SURELY_SPEECH = 0.6, 0.4, 0.1  # The model's probabilities of no speech.
_UNLIKELY = -1.0  # The mean log-probability of the tokens.
_ODD, _ODD_WORDS = 0.05, -0.5  # A part's probability of its language, and its mean log-probability.
_WORTH_A_WARNING = 1.0  # Seconds of clear voice.
_MARGIN = 0.2  # Seconds around a word that count as having one.

Languages = Future[tuple[str, ...]]
"""Those heard so far, with the latest last."""


class Prepared(NamedTuple):
    """An excerpt in one language, with its encoding."""

    excerpt: Excerpt
    window: Window
    language: str
    no_speech: float
    odd: list[Excerpt]
    """Its parts that did not sound like that language, nor clearly like another."""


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

    def listen(self, excerpt: Excerpt, earlier: Languages, own: Languages) -> Job[Hearing]:
        """A window's languages lean on those before it, so it waits for theirs, but not for their words.

        What may be music is heard apart, since the model would put words there. The spectrogram is made at
        once, on the caller's thread.
        """
        clear, doubtful = excerpt.by_clarity()
        window = window_of(clear, self.model)

        def job() -> Job[Hearing]:
            try:
                prepared, heard = yield from self._prepare(clear, window, earlier)
                own.set_result(heard)
            finally:
                own.cancel()
            searches = [self._words(each, heard, _RETRIES) for each in prepared]
            words = merged((yield from gather([*searches, self._again(doubtful, heard, 1)])))
            return Hearing(words, _missed(clear, words) if clear.is_clear else [], heard)

        return job()

    def _prepare(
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
        prepared, opinions = [], [each.languages for each in identities]
        if opinions:
            guesses = spoken_language.guess(parts, opinions, heard)
            by_frame = np.repeat(guesses, [part.last - part.first for part in parts])
            prepared = yield from self._divided(excerpt, by_frame, heard)
        prepared = prepared or [self._decided(excerpt, window, whole, heard)]
        for part, opinion in zip(parts, opinions, strict=False):
            for each in prepared:
                if opinion[each.language] < _ODD and excerpt.numbers[part.first] in each.excerpt.numbers:
                    each.odd.append(excerpt[part.first : part.last])
        for each in sorted(prepared, key=lambda each: each.excerpt.numbers[-1]):
            if each.no_speech < _NO_SPEECH and each.excerpt.is_clear:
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
        return Prepared(excerpt, window, language, identity.no_speech, [])

    def _words(self, prepared: Prepared, heard: tuple[str, ...], retries: int) -> Job[list[HeardWord]]:
        excerpt, heard = prepared.excerpt, spoken_language.after(heard, prepared.language)
        words, skipped = yield from self._search(prepared)
        for part in prepared.odd:
            old = _within(part, words)
            if old and mean_log_prob(old) < _ODD_WORDS:
                alone = yield from self._alone(part, heard)
                if alone.language != prepared.language and (new := (yield from self._words(alone, heard, 0))):
                    words = merged([without(words, old, new), new])
                    skipped &= ~np.isin(excerpt.numbers, part.numbers)
        longest = max((_seconds(excerpt.sure[first:last]) for first, last in runs(skipped)), default=0)
        is_slight = retries < _RETRIES and longest < _WORTH_A_SECOND_RETRY
        if is_slight or not (retries and skipped.any()):
            return words
        phrases = excerpt.to_pauses(skipped)
        phrases = skipped if phrases.all() else phrases
        rest = [excerpt[phrases]]
        if not words:
            rest = excerpt.halves() if excerpt.is_clear else []
        elif retries < _RETRIES and phrases.mean() > 0.5:  # It has lost most of this twice.
            rest = rest[0].halves() or rest
        again = merged((yield from gather([self._again(each, heard, retries) for each in rest])))
        better = []
        for first, last in runs(phrases):
            old, new = (_within(excerpt[first:last], each) for each in (words, again))
            if len(new) > len(old):
                words = without(words, old, new)
                better.append(new)
        return merged([words, *better])

    def _again(self, excerpt: Excerpt, heard: tuple[str, ...], retries: int) -> Job[list[HeardWord]]:
        """By itself, and without the prompt, which may have been the trouble."""
        if not excerpt.sure.any():
            return []
        prepared, _ = yield from self._prepare(excerpt, window_of(excerpt, self.model), settled(heard))
        # What was passed over is often a hesitation or a laugh.
        prepared = [each for each in prepared if each.no_speech < _LIKELY_SPEECH]
        plain = replace(self, prompt=())
        return merged((yield from gather([plain._words(each, heard, retries - 1) for each in prepared])))

    def _search(self, prepared: Prepared) -> Job[tuple[list[HeardWord], Flags]]:
        """The words that pass the checks, and the frames that are left without any."""
        excerpt, window, language, no_speech, _ = prepared
        most = min(_SPARE_TOKENS + round(_TOKENS_A_SECOND * _seconds(excerpt.voiced)), _MOST_TOKENS)
        translate = self.to_english and language != "en"
        found, *_ = yield from self.model.search(
            window, language, beam=self.beam, prompt=self.prompt, translate=translate, max_length=most
        )
        if not (found.ids and excerpt.voiced.any()):
            return [], np.ones(len(excerpt), bool)
        assert found.attention is not None
        alignment = Alignment(found.attention, excerpt)
        count = alignment.before_loop(found.ids)
        words = split_words(found.ids[:count], found.log_probs[:count], self.model.token_bytes)
        if count == len(found.ids) and not found.ended:
            del words[-1:]  # The limit may have cut it.
        if words and _is_invented(excerpt, no_speech, mean_log_prob(words)):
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
    """Whisper's own test, where the voice detector is sure. Elsewhere, half of it is enough."""
    if excerpt.is_clear:
        return no_speech > _NO_SPEECH and log_prob < _UNLIKELY
    return no_speech > (_SURELY_SPEECH if log_prob < _UNLIKELY else _LIKELY_SPEECH)


def _missed(excerpt: Excerpt, words: Sequence[HeardWord]) -> list[tuple[float, float]]:
    times, wordless = excerpt.numbers * FRAME_SECONDS, np.ones(len(excerpt), bool)
    for word in words:
        wordless[slice(*np.searchsorted(times, [word.start - _MARGIN, word.end + _MARGIN]))] = False
    stretches = (times[a:b][excerpt.voice[a:b] >= CLEAR].tolist() for a, b in runs(wordless))
    return [(each[0], each[-1]) for each in stretches if len(each) * FRAME_SECONDS >= _WORTH_A_WARNING]


def _within(excerpt: Excerpt, words: Sequence[HeardWord]) -> list[HeardWord]:
    start, end = excerpt.numbers[0] * FRAME_SECONDS, (excerpt.numbers[-1] + 1) * FRAME_SECONDS
    return [word for word in words if start <= (word.start + word.end) / 2 < end]


def _seconds(frames: Flags) -> float:
    return int(frames.sum()) * FRAME_SECONDS
