"""`dragoman.Tokenizer`: a model's vocabulary and special tokens, for those who call the model themselves."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import SupportsInt

from dragoman.errors import DragomanError
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.directions import Framing, choose_direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.model_store.vocabulary import KINDS, Vocabulary, read_vocabulary_files
from dragoman.paths import PathLike


class Tokenizer:
    """It holds all of a model folder but the weights, so a module that has one can be saved and translate."""

    def __init__(
        self, path: Path, config: ModelConfig, files: Mapping[str, bytes], direction: Direction | None = None
    ) -> None:
        self.path, self.config, self.files = path, config, dict(files)
        self.direction = direction or config.directions[0]

    def __reduce__(self) -> tuple[object, ...]:
        return Tokenizer, (self.path, self.config, self.files, self.direction)

    @classmethod
    def load(cls, model: PathLike, *, source: str | None = None, target: str | None = None) -> "Tokenizer":
        """That of a folder or name. The languages choose the prompt, for a model that has several."""
        folder = locate(model, kind="any")
        return cls.of(folder, choose_direction(folder, source, target) if source or target else None)

    @classmethod
    def of(cls, folder: ModelFolder, direction: Direction | None = None) -> "Tokenizer":
        files = read_vocabulary_files(folder.config.vocabulary, folder.path)
        return cls(folder.path, folder.config, files, direction)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return KINDS[self.config.vocabulary](*self.files.values())

    @cached_property
    def _framing(self) -> Framing:
        return Framing.of(self.config, self.vocabulary, self.direction)

    @property
    def vocab_size(self) -> int:
        return self.config.architecture.vocab_size

    @property
    def start(self) -> int:
        """The decoder's first input."""
        return self.config.tokens.start

    @property
    def end(self) -> int:
        return self.config.tokens.end

    @property
    def pad(self) -> int:
        return self.config.tokens.pad

    @property
    def prompt(self) -> list[int]:
        """The ids that stand before every source."""
        return list(self._framing.source_prefix)

    def encode(self, text: str) -> list[int]:
        """The ids of the text alone, as source text."""
        return self.vocabulary.encode(_string(text))

    def pieces(self, text: str) -> list[str]:
        """The subword of each id that `encode` gives."""
        return [self.vocabulary.source_piece(token) for token in self.encode(text)]

    def source_ids(self, text: str) -> list[int]:
        """All that the encoder reads: the prompt, the text and the end token."""
        return self._framing.source(self.encode(text))

    def target_ids(self, text: str) -> list[int]:
        """All that the decoder writes, up to the end token. It reads them behind `start`."""
        return self._framing.target(self.vocabulary.encode_target(_string(text)))

    def decode(self, ids: Iterable[SupportsInt]) -> str:
        """The text of target ids, from a list or a tensor. Special tokens are left out."""
        special = {self.start, self.end, self.pad, *self._framing.target_prefix}
        tokens = [token for token in map(int, ids) if token not in special]
        for token in tokens:
            if not 0 <= token < self.vocab_size:
                raise DragomanError(f"The id {token} is outside this vocabulary of {self.vocab_size}.")
        return self.vocabulary.decode(tokens)


def _string(text: str) -> str:
    if not isinstance(text, str):
        raise DragomanError(f"A tokenizer takes one string at a time, not a {type(text).__name__}.")
    return text
