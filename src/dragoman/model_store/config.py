"""The content of a model folder's `config.json`."""

import dataclasses
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dragoman.architecture import Architecture, Shape
from dragoman.errors import DragomanError
from dragoman.model_store.vocabulary import VocabularyKind
from dragoman.schema import from_mapping

FORMAT_VERSION = 2
"""What this release writes. It reads every earlier one too."""
WIDEST_BEAM = 1024

_ADDED_KEYS = {
    "ssru": False,
    "first_position": 0,
    "length_ratio": 1.0,
    "licence": None,
    "language_tokens": (),
    "torch_only": None,
    "tuned_from": None,
    "mel_bins": None,
    "max_source_positions": None,
    "speech": None,
}
"""What format 1 lacks, with the defaults. A new key goes here, so that no model's digest changes."""


@dataclass(frozen=True)
class Tokens:
    """Ids with a special job."""

    pad: int
    end: int
    start: int
    """The decoder's first input."""
    unknown: int
    source_prefix: tuple[int, ...] = ()
    """Put before every source."""
    target_prefix: tuple[int, ...] = ()
    """Every output begins with these."""
    banned: tuple[int, ...] = ()
    """Never produced, and left out of the softmax: padding, and logits that stand for no text."""


@dataclass(frozen=True)
class Direction:
    """A language pair that the model translates. None stands for a language that was never stated."""

    source: str | None = None
    target: str | None = None
    prompt: str = ""
    """Text before the source that asks for this pair."""


@dataclass(frozen=True)
class LanguageToken:
    """The id that begins a source or an output in this language."""

    language: str
    token: int


@dataclass(frozen=True)
class Head:
    """One of the decoder's cross-attention heads."""

    layer: int
    head: int


@dataclass(frozen=True)
class Speech:
    """The further ids of a model such as Whisper. They follow the end token, and no search writes them."""

    languages: tuple[LanguageToken, ...]
    """Empty in a model that knows only English, which is told neither a language nor a task."""
    transcribe: int
    translate: int
    previous: int
    """It begins a prompt."""
    no_speech: int
    no_timestamps: int
    blank: int
    """The piece of text that is a lone space, with which no output begins."""
    alignment_heads: tuple[Head, ...]
    """Those whose attention follows the time at which each word is said."""

    @property
    def heard_languages(self) -> tuple[str, ...]:
        return tuple(each.language for each in self.languages) or ("en",)

    @property
    def ids(self) -> tuple[int, ...]:
        tasks = self.transcribe, self.translate, self.previous, self.no_speech, self.no_timestamps
        return *tasks, self.blank, *(each.token for each in self.languages)


@dataclass(frozen=True)
class SearchDefaults:
    """The paper's search (§6.1)."""

    beam: int = 4
    length_penalty: float = 0.6
    extra_length: int = 50
    length_ratio: float = 1.0
    """Output stops at the input's length times this, plus `extra_length`."""

    def __post_init__(self) -> None:
        if not 1 <= self.beam <= WIDEST_BEAM:
            raise DragomanError(f"The beam must be from 1 to {WIDEST_BEAM}, not {self.beam}.")
        if not (math.isfinite(self.length_penalty) and 0 <= self.length_penalty <= 10):
            raise DragomanError(f"The length penalty must be from 0 to 10, not {self.length_penalty}.")
        if not 1 <= self.extra_length <= 10_000:
            raise DragomanError(f"The extra length must be from 1 to 10000, not {self.extra_length}.")
        if not 1 <= self.length_ratio <= 10:
            raise DragomanError(f"The length ratio must be from 1 to 10, not {self.length_ratio}.")

    def longest_output(self, source_length: int, limit: int) -> int:
        """`limit` is the most that the model can write."""
        return min(int(self.length_ratio * source_length) + self.extra_length, limit)

    def overridden(self, beam: int | None, length_penalty: float | None) -> "SearchDefaults":
        """With a caller's choices. None keeps the default."""
        if beam is None and length_penalty is None:
            return self
        return dataclasses.replace(
            self,
            beam=self.beam if beam is None else beam,
            length_penalty=self.length_penalty if length_penalty is None else length_penalty,
        )


@dataclass(frozen=True)
class TorchOnly:
    """Marks a model whose code was edited, so that the native engine would compute something else."""

    reason: str
    signature: tuple[float, ...]
    """What that code makes of fixed weights and ids. Loading compares it with the code at hand."""
    has_own_class: bool = False


def same_signature(first: Sequence[float], second: Sequence[float]) -> bool:
    """But for rounding, since another machine may have computed one of them."""
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(
        math.isclose(*pair, rel_tol=1e-4, abs_tol=2e-3) for pair in pairs
    )


@dataclass(frozen=True)
class ModelConfig:
    architecture: Architecture
    tokens: Tokens
    vocabulary: VocabularyKind = "sentencepiece"
    directions: tuple[Direction, ...] = (Direction(),)
    """The first is the default."""
    search: SearchDefaults = field(default_factory=SearchDefaults)
    imported_from: str | None = None
    """The hub name or folder name of an import. None for a model that Dragoman trained."""
    licence: str | None = None
    """The terms of an import, where its makers state them."""
    language_tokens: tuple[LanguageToken, ...] = ()
    """A model that has these translates between any two of them, and `directions` only names the default."""
    torch_only: TorchOnly | None = None
    tuned_from: str | None = None
    """The import that this model was fine-tuned from, in the same languages, perhaps by way of others."""
    speech: Speech | None = None

    def __post_init__(self) -> None:
        tokens, size = self.tokens, self.architecture.vocab_size
        source_size = self.architecture.source_vocab_size or size
        written = (
            tokens.pad,
            tokens.end,
            tokens.start,
            tokens.unknown,
            *tokens.target_prefix,
            *tokens.banned,
            *(self.speech.ids if self.speech else ()),
            *self.language_ids.values(),
        )
        for ids, limit in (
            (written, size),
            ((tokens.end, *tokens.source_prefix, *self.language_ids.values()), source_size),
        ):
            for token in ids:
                if not 0 <= token < limit:
                    raise DragomanError(f"The special token {token} is outside the vocabulary of {limit}.")
        if tokens.end in tokens.banned:
            raise DragomanError("The end token cannot be banned.")
        if bool(self.speech) != bool(self.architecture.mel_bins):
            raise DragomanError("A model of speech needs both 'speech' and the architecture's 'mel_bins'.")
        for each in self.speech.alignment_heads if self.speech else ():
            if not (
                0 <= each.layer < self.architecture.decoder_layers
                and 0 <= each.head < self.architecture.heads
            ):
                raise DragomanError(f"The alignment head {each.head} of layer {each.layer} does not exist.")
        if not self.directions:
            raise DragomanError("'directions' must list at least one language pair.")
        for direction in self.directions if self.language_tokens else ():
            for language in (direction.source, direction.target):
                if language not in self.language_ids:
                    raise DragomanError(
                        f"This model has no token for the language '{language}'. "
                        "Use one of those that `dragoman info` lists."
                    )

    @cached_property
    def language_ids(self) -> dict[str | None, int]:
        return {each.language: each.token for each in self.language_tokens}

    def tensor_shapes(self) -> dict[str, Shape] | None:
        """None where the model's own code decides."""
        return None if self.torch_only else self.architecture.tensor_shapes()

    def to_json(self) -> bytes:
        values = dataclasses.asdict(self)
        for name in (
            "torch_only",
            "tuned_from",
            "speech",
        ):  # Releases that lack these then read most folders.
            if values[name] is None:
                del values[name]
        if not self.speech:
            del values["architecture"]["mel_bins"], values["architecture"]["max_source_positions"]
        return _json(FORMAT_VERSION, values)

    def canonical(self) -> bytes:
        """Equal for equal settings, whatever file they came from. A model's digest follows from it."""
        stated = vars(self) | vars(self.architecture) | vars(self.search)
        needs_format_2 = (
            any(stated[name] != default for name, default in _ADDED_KEYS.items())
            or self.architecture.positions == "sinusoidal_marian"
            or self.vocabulary == "sentencepiece_pair"
        )
        return _json(2 if needs_format_2 else 1, dataclasses.asdict(self, dict_factory=_stated))


def _stated(settings: list[tuple[str, object]]) -> dict[str, object]:
    return {name: value for name, value in settings if (name, value) not in _ADDED_KEYS.items()}


def _json(version: int, values: dict[str, object]) -> bytes:
    return (json.dumps({"format_version": version, **values}, indent=1, ensure_ascii=False) + "\n").encode()


def read_json(path: Path) -> dict:
    """A JSON file that holds one object."""
    try:
        values = json.loads(path.read_bytes())
    except OSError as error:
        raise DragomanError(f"Cannot read {path}: {error.strerror}. Copy the model again.") from error
    except (ValueError, RecursionError) as error:
        raise DragomanError(f"{path} is not valid JSON ({error}). Fix it or copy it again.") from error
    if not isinstance(values, dict):
        raise DragomanError(f"{path} must hold a JSON object. Copy the model again.")
    return values


def read_config(path: Path) -> ModelConfig:
    values = read_json(path)
    version = values.pop("format_version", None)
    if type(version) is not int or version < 1:
        raise DragomanError(f"{path} has no valid 'format_version'. Copy the model again.")
    if version > FORMAT_VERSION:
        raise DragomanError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade Dragoman to use this model."
        )
    try:
        return from_mapping(ModelConfig, values)
    except DragomanError as error:
        raise DragomanError(f"{path}: {error}") from error
