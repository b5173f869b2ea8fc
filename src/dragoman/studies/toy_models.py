"""Tiny models that learn generated sequences by the paper's recipe, for `copying` and `distance`."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.architecture import Architecture
from dragoman.model.attention import Mask
from dragoman.model.transformer import Transformer, label_smoothed_cross_entropy
from dragoman.studies.lstm import open_lstm
from dragoman.torch_runtime.devices import computing_on
from dragoman.training.optimiser import learning_rate
from dragoman.training.settings import TrainingSettings

SYMBOLS = 10
WINDOW, KERNEL = 16, 3
_PAD, _START, _END = SYMBOLS, SYMBOLS + 1, SYMBOLS + 2
_SHAPE = Architecture(vocab_size=2 * SYMBOLS + 1, d_model=32, d_ff=128, heads=4)
_RECIPE = TrainingSettings(warmup_steps=800)
_BATCH, _TESTED = 32, 500
_STEPS_BETWEEN_CHECKS = 25
_LEARNT = 0.95


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """On one thread, which is as fast for models so small, and gives the same sums on any number of cores."""
    with computing_on(1):
        torch.manual_seed(seed)
        yield


def _training(model: nn.Module, loss: Callable[[], Tensor], steps: int) -> Iterator[int]:
    """§5.3: Adam and equation 3. Yields each step's number once it is taken."""
    adam = torch.optim.Adam(
        model.parameters(), betas=(_RECIPE.beta1, _RECIPE.beta2), eps=_RECIPE.epsilon, fused=True
    )
    for step in range(1, steps + 1):
        adam.param_groups[0]["lr"] = learning_rate(_RECIPE, _SHAPE.d_model, step, step / steps)
        model.train().zero_grad()
        loss().backward()
        adam.step()
        yield step


def copying_pairs(lengths: Tensor, reverse: bool) -> tuple[Tensor, Tensor]:
    """Random symbols and an end token, `[batch, length]`; and the same symbols, in reverse if asked."""
    places, lengths = torch.arange(int(lengths.max()) + 1), lengths[:, None]
    source = torch.randint(SYMBOLS, (len(lengths), len(places)))
    source = source.masked_fill(places == lengths, _END).masked_fill(places > lengths, _PAD)
    if not reverse:
        return source, source
    return source, source.gather(1, torch.where(places < lengths, lengths - 1 - places, places))


def learn_to_copy(
    positions: str, reverse: bool, seed: int, steps: int, trained: range, tested: Sequence[int]
) -> list[tuple[float, float]]:
    """For each `tested` length, the shares of symbols and of whole outputs that are right, greedily."""
    with _seeded(seed):
        shape = _SHAPE.replace(vocab_size=_END + 1, encoder_layers=2, decoder_layers=2, positions=positions)
        model = Transformer(shape)
        average = torch.optim.swa_utils.AveragedModel(model)

        def loss() -> Tensor:
            source, target = copying_pairs(torch.randint(trained.start, trained.stop, (_BATCH,)), reverse)
            logits = model(source, functional.pad(target[:, :-1], (1, 0), value=_START), source != _PAD)
            return label_smoothed_cross_entropy(logits[target != _PAD], target[target != _PAD])

        for step in _training(model, loss, steps):
            if step in range(steps, 0, -_STEPS_BETWEEN_CHECKS)[: _RECIPE.average]:
                average.update_parameters(model)
        torch.manual_seed(0)  # Every model gets the same test.
        model.load_state_dict(average.module.state_dict())
        return [_copied(model.eval(), length, reverse) for length in tested]


@torch.no_grad()
def _copied(model: Transformer, length: int, reverse: bool) -> tuple[float, float]:
    source, target = copying_pairs(torch.full((_TESTED,), length), reverse)
    z, written = model.encode(source), torch.full((_TESTED, 1), _START)
    for _ in range(length + 1):
        written = torch.cat([written, model.decode(written, z)[:, -1:].argmax(-1)], dim=1)
    right = written[:, 1:] == target
    return right[:, :-1].double().mean().item(), right.all(dim=1).double().mean().item()


class _Recurrence(nn.Module):
    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.lstm = open_lstm(d_model, d_model)

    def forward(self, x: Tensor, context: Tensor, mask: Mask) -> Tensor:
        return self.lstm(x)[0]


class _Convolution(nn.Module):
    """Causal and dilated, as in ByteNet."""

    def __init__(self, d_model: int, dilation: int) -> None:
        super().__init__()
        self.reach = (KERNEL - 1) * dilation
        self.convolution = nn.Conv1d(d_model, d_model, KERNEL, dilation=dilation)

    def forward(self, x: Tensor, context: Tensor, mask: Mask) -> Tensor:
        return self.convolution(functional.pad(x.mT, (self.reach, 0))).mT


def depth(layer: str, distance: int) -> int:
    """The fewest layers that connect two positions so far apart."""
    if layer == "restricted self-attention":
        return math.ceil(distance / WINDOW)
    if layer == "convolution":
        return next(count for count in range(1, distance + 1) if KERNEL**count > distance)
    return 1


class Recaller(nn.Module):
    """The paper's encoder with `layer` in the place of self-attention. It answers at the last position."""

    def __init__(self, layer: str, distance: int) -> None:
        super().__init__()
        window = WINDOW if layer == "restricted self-attention" else None
        a = _SHAPE.replace(encoder_layers=depth(layer, distance), window=window)
        model = Transformer(a.replace(decoder_layers=1))  # For its initial weights.
        self.embedding, self.stack = model.embedding, model.encoder
        self.output = nn.Linear(a.d_model, SYMBOLS)
        for index, block in enumerate(self.stack.layers):
            if layer == "LSTM":
                block.self_attention = _Recurrence(a.d_model)
            elif layer == "convolution":
                block.self_attention = _Convolution(a.d_model, KERNEL**index)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.output(self.stack(self.embedding(tokens), self.stack.mask(tokens))[:, -1])


def recall_examples(count: int, distance: int) -> tuple[Tensor, Tensor]:
    """A marked symbol, unmarked ones, and at `distance` from it the question; and the symbol."""
    tokens = torch.randint(SYMBOLS, (count, distance + 1))
    answers = tokens[:, 0].clone()
    tokens[:, 0] += SYMBOLS
    tokens[:, -1] = 2 * SYMBOLS
    return tokens, answers


def learn_to_recall(layer: str, distance: int, seed: int, steps: int) -> tuple[int | None, float]:
    """The step at which 95% of fresh examples are right, if within `steps`; and the last share right."""
    with _seeded(seed):
        model, (tokens, answers) = Recaller(layer, distance), recall_examples(_TESTED, distance)

        def loss() -> Tensor:
            batch, wanted = recall_examples(_BATCH, distance)
            return label_smoothed_cross_entropy(model(batch), wanted)

        for step in _training(model, loss, steps):
            if step % _STEPS_BETWEEN_CHECKS == 0 or step == steps:
                with torch.no_grad():
                    share = (model.eval()(tokens).argmax(-1) == answers).double().mean().item()
                if share >= _LEARNT:
                    return step, share
        return None, share
