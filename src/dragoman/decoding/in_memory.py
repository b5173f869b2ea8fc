"""Modules of one's own, and ensembles, in the place of a model folder."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dragoman.errors import DragomanError, missing_extra
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.tokenizer import Tokenizer
from dragoman.model_store.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class InMemory(ModelFolder):
    """Nothing is read from `path`, which only names the first tokenizer's origin in messages."""

    modules: tuple[Any, ...]
    tokenizer: Tokenizer

    def __reduce__(self) -> tuple[object, ...]:
        return InMemory, (self.path, self.config, self.modules, self.tokenizer)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.tokenizer.vocabulary

    def digest(self) -> str:
        """Of the weights as they are now, and of what the code computes."""
        from dragoman.torch_runtime.probe import evaluating, fitting_pairs, plain_logits

        digest, tokens = hashlib.sha256(self.config.canonical()), self.config.tokens
        for module in self.modules:
            for tensor in module.state_dict().values():
                digest.update(tensor.float().cpu().numpy().tobytes())
            with evaluating(module):
                pairs = fitting_pairs(module, self.config.architecture, tokens.banned)
                digest.update(plain_logits(module, pairs, tokens.start).argmax(-1).cpu().numpy().tobytes())
        return digest.hexdigest()


def in_memory(given: Any, device: str | None, precision: str | None) -> InMemory:
    """From a module, or from a list of modules, folders and names."""
    try:
        from dragoman.decoding.torch.backend import load_onto, require_placed
        from dragoman.decoding.torch.saving import config_of
    except ModuleNotFoundError as error:
        raise missing_extra("A module or an ensemble", "train") from error
    members = given if isinstance(given, list | tuple) else [given]
    if not members:
        raise DragomanError("An ensemble needs at least one model.")
    own = [each for each in members if not isinstance(each, str | os.PathLike)]
    for module in own:
        _require_searchable(module)
        device = require_placed(module, device, precision)
    modules = tuple(each if each in own else load_onto(each, device, precision) for each in members)
    for module in modules:
        _require_searchable(module)
    _require_one_vocabulary([module.tokenizer for module in modules])
    configs = [config_of(module, module.tokenizer) for module in modules]
    tokenizer, config = modules[0].tokenizer, configs[0]
    directions = [tokenizer.direction, *(each for each in config.directions if each != tokenizer.direction)]
    shared = [each for each in directions if all(_offers(other.tokenizer, each) for other in modules)]
    if not shared:
        raise DragomanError("The models of an ensemble must have a language pair in common.")
    narrowest = min((each.architecture for each in configs), key=lambda each: each.longest or float("inf"))
    config = replace(config, architecture=narrowest, directions=tuple(shared))
    return InMemory(tokenizer.path, config, modules, tokenizer)


def _offers(tokenizer: Tokenizer, direction: Any) -> bool:
    """A language that a model does not state fits any."""
    return bool(tokenizer.config.language_tokens) or any(
        each.prompt == direction.prompt
        and all(
            a == b or None in (a, b)
            for a, b in ((each.source, direction.source), (each.target, direction.target))
        )
        for each in tokenizer.config.directions
    )


def _require_searchable(module: Any) -> None:
    if isinstance(module, type):
        raise DragomanError(f"Give a model, not its class: Translator({module.__name__}.load(folder)).")
    if not all(hasattr(module, name) for name in ("encode", "decode", "modules")):
        raise DragomanError(
            "A model is a folder, a name, a PyTorch module with encode and decode, or a list of those. "
            f"It cannot be a {type(module).__name__}."
        )
    if not isinstance(getattr(module, "tokenizer", None), Tokenizer):
        raise DragomanError(
            f"This {type(module).__name__} has no vocabulary. Load it from a folder that has one, or set "
            "model.tokenizer = Tokenizer.load(...)."
        )
    if module.tokenizer.config.speech:
        raise DragomanError("This is a model of speech, which cannot translate text. Use a Transcriber.")


def _require_one_vocabulary(tokenizers: Sequence[Tokenizer]) -> None:
    first = tokenizers[0]
    for other in tokenizers[1:]:
        if (other.files, other.config.tokens) != (first.files, first.config.tokens):
            raise DragomanError(
                f"The models of an ensemble must share a vocabulary, and {other.path} differs from "
                f"{first.path}. Train them on the same corpus with the same corpus settings."
            )
