"""Silences attention heads, or points them at a word, with hooks on a model in PyTorch."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from dragoman.errors import DragomanError
from dragoman.model_store.directions import Framing
from dragoman.model_store.tokenizer import Tokenizer
from dragoman.paths import one_or_many
from dragoman.studies.words import Words

if TYPE_CHECKING:
    from torch import Tensor

    from dragoman.model.transformer import Transformer

_HEAD = re.compile(r"(?:(encoder|decoder|cross):)?([0-9]{1,4})\.([0-9]{1,4})")
_Places = list[tuple[list[int], list[int]]]
"""For each sentence, the places of the attending word's pieces and of the other word's."""


@contextmanager
def silence_heads(model: "Transformer", heads: str | Sequence[str]) -> Iterator[None]:
    """Inside the block, these heads give zeros.

    "5.2" is the second head of the encoder's fifth layer. The others are "decoder:5.2" and "cross:5.2".
    """

    def silence(attention: Any, head: int) -> Any:
        def hook(_: object, inputs: tuple["Tensor"]) -> "Tensor":
            outputs = _split(model, attention, inputs[0]).clone()
            outputs[..., head, :] = 0
            return outputs.flatten(-2)

        return attention.output.register_forward_pre_hook(hook)

    with ExitStack() as hooks:
        for name in one_or_many(heads):
            hooks.enter_context(silence(*_find_head(model, name)))
        yield


@contextmanager
def redirect_heads(model: "Transformer", heads: str | Sequence[str], word: str, other: str) -> Iterator[None]:
    """Inside the block, these encoder heads give all of `word`'s attention to the pieces of `other`.

    That holds for the first of each word, in every sentence that has both. If none had, the end of the
    block raises an error.
    """
    found = [_find_head(model, name, only_encoder=True) for name in one_or_many(heads)]
    if model.tokenizer is None:
        raise DragomanError(
            "This model has no vocabulary, so it has no words. Load it from a folder with one."
        )
    seen: dict[str, Any] = {}
    config = model.tokenizer.config
    prompts = [
        Framing.of(config, model.tokenizer.vocabulary, each).source_prefix for each in config.directions
    ]

    def note_ids(_: object, inputs: tuple["Tensor"]) -> None:
        seen["ids"] = inputs[0]

    def find_words(*_: object) -> None:  # What was last embedded as the encoder begins is its source.
        seen["places"] = _places(model.tokenizer, prompts, seen["ids"].flatten().tolist(), word, other)
        if seen["places"]:
            seen["both"] = True

    def note_values(_: object, inputs: object, values: "Tensor") -> None:
        seen["values"] = values

    def redirect(attention: Any, head: int) -> Any:
        def hook(_: object, inputs: tuple["Tensor"]) -> "Tensor":
            if "values" not in seen or seen["values"].shape != inputs[0].shape:
                raise DragomanError(
                    f"{type(attention).__name__} cannot be redirected: what its 'value' returns and what its "
                    "'output' takes must both be [batch, length, heads · size]."
                )
            outputs, values = (
                _split(model, attention, x.flatten(0, -2)) for x in (inputs[0], seen["values"])
            )
            outputs = outputs.clone()
            for queries, keys in seen["places"]:
                outputs[queries, head] = values[keys, head].mean(0)
            return outputs.reshape(inputs[0].shape)

        return attention.output.register_forward_pre_hook(hook)

    with ExitStack() as hooks:
        hooks.enter_context((model.source_embedding or model.embedding).register_forward_pre_hook(note_ids))
        hooks.enter_context(model.encoder.register_forward_pre_hook(find_words))
        for attention, head in found:
            hooks.enter_context(attention.value.register_forward_hook(note_values))
            hooks.enter_context(redirect(attention, head))
        yield
    if "both" not in seen:
        raise DragomanError(
            f"Nothing was redirected: no sentence that this model read in the block has both {word!r} and "
            f"{other!r}. Give two whole words of one sentence, and translate it with Translator(model)."
        )


def _split(model: "Transformer", attention: Any, x: "Tensor") -> "Tensor":
    return x.unflatten(-1, (_heads(model, attention), -1))


def _heads(model: "Transformer", attention: Any) -> int:
    """An attention of the user's own need not say how many it has."""
    heads = getattr(attention, "heads", None)
    return heads if isinstance(heads, int) else model.architecture.heads


def _find_head(model: "Transformer", name: str, only_encoder: bool = False) -> tuple[Any, int]:
    parts = _HEAD.fullmatch(name) if isinstance(name, str) else None
    if not parts:
        raise DragomanError(f"{name!r} is no head. Write layer.head as text: '5.2', or 'cross:5.2'.")
    kind, layer, head = parts[1] or "encoder", int(parts[2]), int(parts[3])
    if only_encoder and kind != "encoder":
        raise DragomanError(f"Only the encoder's heads can be redirected, not {name}.")
    if not hasattr(model, "architecture"):
        raise DragomanError(f"Give a model from Transformer.load, not a {type(model).__name__}.")
    if kind == "decoder" and model.architecture.ssru:
        raise DragomanError("This decoder has a recurrent unit (SSRU) in the place of self-attention heads.")
    stack, modules = (
        "encoder" if kind == "encoder" else "decoder",
        dict(model.named_modules(remove_duplicate=False)),
    )
    place = f"{stack}.layers.{layer - 1}.{'cross' if kind == 'cross' else 'self'}_attention"
    layers, heads = model.architecture.layers(stack), _heads(model, modules.get(place))
    if not (1 <= layer <= layers and 1 <= head <= heads):
        raise DragomanError(
            f"The model has no head {name}. Its {kind} heads run from 1.1 to {layers}.{heads}."
        )
    for part in ("output", "value") if only_encoder else ("output",):
        if f"{place}.{part}" not in modules:
            raise DragomanError(
                f"Head {name} is edited through the module '{place}.{part}', which this "
                f"{type(model).__name__} lacks. Give its attention the parts of MultiHeadAttention."
            )
    return modules[place], head - 1


def _places(
    tokenizer: Tokenizer, prompts: Sequence[Sequence[int]], ids: Sequence[int], word: str, other: str
) -> _Places:
    """`ids` are a batch's sources, one after another, with or without padding between them."""
    places, start = [], 0
    for end in (index for index, token in enumerate(ids) if token == tokenizer.end):
        pieces = [tokenizer.vocabulary.source_piece(token) for token in ids[start:end]]
        words = Words.of(pieces, _after_prompt(ids[start:end], prompts))
        if {word.casefold(), other.casefold()} <= {text.casefold() for text in words.texts}:
            queries, keys = (start + words.members[words.index(each)].nonzero()[0] for each in (word, other))
            places.append((queries.tolist(), keys.tolist()))
        start = end + 1
    return places


def _after_prompt(ids: Sequence[int], prompts: Sequence[Sequence[int]]) -> int:
    """T5's prompt has words of its own, such as "to". The last sentence's padding may stand before it."""
    for start in range(len(ids)):
        for prompt in filter(None, prompts):
            if list(ids[start : start + len(prompt)]) == list(prompt):
                return start + len(prompt)
    return 0
