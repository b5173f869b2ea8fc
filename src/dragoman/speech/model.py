"""Whisper on the engine: which language a window of audio is in, and what is said in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from dragoman.architecture import FRAMES_PER_POSITION, Architecture
from dragoman.decoding.backend import Hypothesis, SearchOptions, SearchRequest, Window
from dragoman.decoding.cores import thread_count
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError
from dragoman.languages.codes import best_language, language_name
from dragoman.model_store.directions import Framing
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.model_store.vocabulary import byte_level_bytes
from dragoman.paths import PathLike

_WINDOWS_PER_THREAD = 4
_BYTES_IN_FLIGHT = 512 << 20  # Of keys and values, unless that would leave a thread without a window.


@dataclass(frozen=True)
class Identity:
    languages: dict[str, float]
    """The probability of each of the model's languages. They add up to 1."""
    no_speech: float

    @property
    def language(self) -> str:
        return max(self.languages, key=self.languages.__getitem__)


@dataclass(frozen=True)
class Heard:
    ids: tuple[int, ...]
    """With the forced prefix, and without the end token."""
    log_probs: tuple[float, ...]
    """Of each id."""
    log_prob: float
    """Of the whole, with the end token."""
    ended: bool
    """False if the length limit cut it off."""
    attention: np.ndarray | None = field(default=None, compare=False, repr=False)
    """The alignment heads' mean, `[tokens, positions]`, in the step that wrote each id and any end token."""


class SpeechModel:
    """Safe across threads. Its jobs run on `engine`."""

    def __init__(self, engine: Engine) -> None:
        config = engine.folder.config
        assert config.speech
        assert config.architecture.mel_bins
        self.engine = engine
        self.digest = engine.digest
        self.name = config.imported_from or str(engine.folder.path)
        self.mel_bins = config.architecture.mel_bins
        self.positions = config.architecture.position_count("encoder")
        """Of a window. Each stands for two frames of the spectrogram."""
        self.windows_at_once = _windows_at_once(config.architecture, engine.options)
        """How many to keep in flight. They share each read of the weights, but each takes memory."""
        self._config, self._speech = config, config.speech
        self._language_ids = {each.language: each.token for each in config.speech.languages}
        self.languages = config.speech.heard_languages

    @classmethod
    def load(
        cls,
        name: PathLike | ModelFolder,
        options: EngineOptions | None = None,
        *,
        separate_pool: bool = False,
    ) -> "SpeechModel":
        options = options or EngineOptions()
        if not options.native:
            raise DragomanError("Speech runs only on the native engine. Leave out --backend and --device.")
        return cls(Engine(locate(name, kind="speech"), options, separate_pool=separate_pool))

    def encode(self, text: str) -> list[int]:
        """Whisper writes a space before a text's first word too, and this adds none."""
        return self.engine.folder.vocabulary.encode_target(text)

    def token_bytes(self, token: int) -> bytes:
        return byte_level_bytes(self.engine.folder.vocabulary.target_piece(token))

    def own_language(self, language: str) -> str:
        """The one of `languages` that serves for this, such as `pt` for `pt-BR`."""
        if found := best_language(language, self.languages):
            return found
        raise DragomanError(
            f"{self.name} does not know {language_name(language)}. It has {' '.join(sorted(self.languages))}."
        )

    def window(self, features: np.ndarray) -> Window:
        """Of a log-mel spectrogram, `[mel_bins, frames]`. Whisper was trained only on whole windows."""
        most = FRAMES_PER_POSITION * self.positions
        bins, frames = features.shape
        if bins != self.mel_bins or not 0 < frames <= most or frames % FRAMES_PER_POSITION:
            raise DragomanError(
                f"{self.name} reads {self.mel_bins} mel bins by an even number of frames up to {most}, "
                f"not {bins} by {frames}."
            )
        if not np.isfinite(features).all():  # Rounding them to int8 would hide it.
            raise DragomanError("The sound holds values that are not numbers. Encode the recording again.")
        return cast(NativeBackend, self.engine.scheduler.backend).window(features)

    def identify(self, window: Window, spans: Sequence[tuple[int, int]] | None = None) -> Job[list[Identity]]:
        """From one decoder step for each span of positions, or else for the whole window."""
        tokens = self._config.tokens
        framing = Framing(tokens.start, tokens.end, target_prefix=(self._speech.no_speech,))
        options = SearchOptions(1, 0.0, 1, scored=tuple(self._language_ids.values()))
        parts = [window] if spans is None else [window[first:last] for first, last in spans]
        answers: list[list[Hypothesis]] = yield [SearchRequest(part, framing, options) for part in parts]
        return [self._identity(found) for [found] in answers]

    def _identity(self, found: Hypothesis) -> Identity:
        log_probs = np.array(found.scored or [0.0])
        shares = np.exp(log_probs - log_probs.max())
        languages = dict(zip(self.languages, (shares / shares.sum()).tolist(), strict=True))
        return Identity(languages, math.exp(found.log_prob))

    def search(
        self,
        window: Window,
        language: str,
        *,
        beam: int,
        prompt: Sequence[int] = (),
        prefix: Sequence[int] = (),
        after: Sequence[int] = (),
        translate: bool = False,
        max_length: int | None = None,
    ) -> Job[list[Heard]]:
        """What is said in the window, as a list of one. `translate` asks for English.

        The `prompt` passes for what was said before the window. The output goes on from `after`, which is
        neither scored nor part of it, and is made to begin with `prefix`, which is both and takes far longer.
        """
        speech, tokens = self._speech, self._config.tokens
        longest = self._config.architecture.max_positions
        context = [speech.previous, *prompt[-(longest // 2 - 1) :]] if prompt else []
        context.append(tokens.start)
        language = language if language in self.languages else self.own_language(language)
        if self._language_ids:
            context += [self._language_ids[language], speech.translate if translate else speech.transcribe]
        context += [speech.no_timestamps, *after]
        start = context.pop()
        framing = Framing(
            start,
            tokens.end,
            target_prefix=tuple(prefix),
            context=tuple(context),
            banned_first=(speech.blank,),
        )
        defaults = self._config.search.overridden(beam, None)
        options = SearchOptions(
            defaults.beam, defaults.length_penalty, min(max_length or longest // 2, longest - len(context)),
            margin=self.engine.margin, attention=True, heads=speech.alignment_heads, token_log_probs=True,
        )  # fmt: skip
        found: list[Hypothesis] = yield SearchRequest(window, framing, options)
        return [_heard(each) for each in found]


def _windows_at_once(model: Architecture, options: EngineOptions) -> int:
    threads = thread_count(options.threads)
    numbers = 2 * model.d_model * model.decoder_layers * model.position_count("encoder")
    size = numbers * (4 if options.precision == "float32" else 1)
    return min(_WINDOWS_PER_THREAD * threads, max(threads, _BYTES_IN_FLIGHT // size))


def _heard(found: Hypothesis) -> Heard:
    log_probs = tuple(found.token_log_probs or ())[: len(found.ids)]
    attention = None if found.cross is None else found.cross[0, 0]
    return Heard(found.ids, log_probs, found.log_prob, found.ended, attention)
