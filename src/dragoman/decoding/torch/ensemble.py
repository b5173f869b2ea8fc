"""The next token's log-probabilities, from one module or the mean of several, with a cache if they allow."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from dragoman.architecture import Architecture
from dragoman.decoding.torch.incremental import IncrementalDecoder, OutputLayer, Room, Step
from dragoman.decoding.torch.packed_weights import can_pack, pack_linear_layers
from dragoman.decoding.torch.uncached import UncachedDecoder
from dragoman.model_store.config import Tokens
from dragoman.torch_runtime import probe
from dragoman.torch_runtime.masks import decoder_states, packed_masks
from dragoman.torch_runtime.packing import BatchLayout, pad

Way = Literal["cached", "keeping z", "whole calls"]
Place = tuple[torch.device, torch.dtype]


class Member:
    """One module. Its owner may hook or patch it between two searches, so each asks anew how to run it."""

    def __init__(self, model: Any, tokens: Tokens, pack: bool, place: Place | None = None) -> None:
        self.model, self._tokens = model, tokens
        self._checked: tuple[object, Way] | None = None
        self._packed_output = None
        way = self.way()  # Before it is converted, since bfloat16's rounding can be as large as an edit.
        if place:
            model.to(*place)
        if way == "cached" and pack and can_pack(model.embedding.weight):
            self._packed_output = OutputLayer(model, packed=True)
            pack_linear_layers(model)
            self._checked = self._code(), "cached"

    @property
    def allows_cache(self) -> bool:
        """As far as is known, and hooks aside."""
        return self._checked is not None and self._checked[1] == "cached"

    def way(self) -> Way:
        model = self.model
        if probe.has_hooks(model):  # Trying it out would show the hooks a text that nobody gave.
            methods = [getattr(model, name, None) for name in ("forward", "encode", "decode")]
            is_framed = all(map(probe.is_ours, methods)) and self.allows_cache
            is_hooked_whole = model._forward_hooks or model._forward_pre_hooks
            return "keeping z" if is_framed and not is_hooked_whole else "whole calls"
        if self._checked is None or self._checked[0] != self._code():
            self._checked = self._code(), self._fastest_equal_way()
        return self._checked[1]

    def _code(self) -> object:
        """Equal for as long as no module or method has been replaced."""
        frame = [getattr(self.model, name, None) for name in ("encode", "decode")]
        return probe.has_our_frame(self.model), frame, [module.forward for module in self.model.modules()]

    def _fastest_equal_way(self) -> Way:
        model, tokens = self.model, self._tokens
        ways: list[Way] = []
        if probe.has_our_frame(model) and probe.attention_is_equation_1():
            ways.append("cached")
        if probe.is_ours(model.forward) or type(model).forward is nn.Module.forward:
            ways.append("keeping z")
        architecture = getattr(model, "architecture", None)
        if not isinstance(architecture, Architecture):
            architecture = Architecture(vocab_size=max(tokens.pad, tokens.end, tokens.unknown) + 1)
        pairs = probe.probe_pairs(architecture, tokens.banned, probe.SHORT)
        for way in ways:
            with probe.trying(), probe.evaluating(model), torch.random.fork_rng(devices=[]):
                if probe.agree(self._stepped(way, pairs), probe.plain_logits(model, pairs, tokens.start)):
                    return way
        return "whole calls"

    def _stepped(self, way: Way, pairs: Sequence[probe.Pair]) -> Tensor:
        """What `plain_logits` gives, one step at a time."""
        device = probe.device_of(self.model)
        read, targets = pad([[self._tokens.start, *target[:-1]] for _, target in pairs], device)
        room = Room(len(pairs), 1, max(len(source) for source, _ in pairs), targets.length)
        decoder, to_logits = self.open(room, False, way)
        decoder.encode([source for source, _ in pairs], torch.arange(len(pairs), device=device))
        zeros, logits = torch.zeros_like(read[:, :1]), []
        for at in range(targets.length):
            sizes = at + 1, room.source_length, BatchLayout(zeros == 0)
            step = Step(read[:, at, None], zeros, zeros + at, zeros[:, 0] + at, *sizes)
            logits.append(to_logits(decoder.step(step)))
        return torch.stack(logits, dim=1)[targets.is_token]

    def open(
        self, room: Room, in_lockstep: bool, way: Way
    ) -> tuple[IncrementalDecoder | UncachedDecoder, Callable[[Tensor], Tensor]]:
        """A decoder, and what turns the result of its `step` into logits."""
        if way == "cached":
            return IncrementalDecoder(self.model, room, in_lockstep), self._output()
        return UncachedDecoder(self.model, room, way == "keeping z"), lambda logits: logits

    def _output(self) -> OutputLayer:
        return self._packed_output or OutputLayer(self.model)

    def forced(self, source: Sequence[int], target: Sequence[int]) -> Tensor:
        """The logits before each token of `target`."""
        model, start = self.model, self._tokens.start
        if self.way() != "cached":
            with probe.evaluating(model):
                return probe.plain_logits(model, [([*source], [*target])], start)
        ids, sources = pad([source], probe.device_of(model))
        inputs, targets = pad([[start, *target[:-1]]], ids.device)
        with probe.without_dropout(model):
            return self._output()(decoder_states(model, ids, inputs, packed_masks(model, sources, targets)))


class Ensemble:
    """A lone model is an ensemble of one. The `banned` tokens have no share of the probability."""

    def __init__(
        self, models: Sequence[nn.Module], tokens: Tokens, pack: bool = False, place: Place | None = None
    ) -> None:
        """`pack` changes the models for good, so that they translate faster and can do nothing else.

        They are moved to `place`, if there is one.
        """
        self.members = [Member(model, tokens, pack, place) for model in models]
        self.device = probe.device_of(models[0])
        self._banned = torch.tensor(tokens.banned, dtype=torch.int64, device=self.device)

    def log_probs(self, logits: Sequence[Tensor]) -> Tensor:
        """From each member's logits, in float32."""
        each = [
            x.index_fill_(1, self._banned, -math.inf).log_softmax(-1, dtype=torch.float32) for x in logits
        ]
        return each[0] if len(each) == 1 else torch.stack(each).logsumexp(0) - math.log(len(each))

    def cache_bytes(self, room: Room) -> int:
        cached = (each.model for each in self.members if each.allows_cache)
        return sum(IncrementalDecoder.cache_bytes(model, room) for model in cached)


class EnsembleDecoder:
    """It has the methods of `IncrementalDecoder`, but its `step` gives log-probabilities."""

    def __init__(self, ensemble: Ensemble, room: Room, in_lockstep: bool = False) -> None:
        self._ensemble = ensemble
        self.states: Tensor | None = None
        """Of the last step: the first input of an output layer, if any member shows one."""
        self._parts = [(each.model, *each.open(room, in_lockstep, each.way())) for each in ensemble.members]

    @property
    def room(self) -> Room:
        return self._parts[0][1].room

    def reserve(self, needed: Room) -> None:
        for _, decoder, _ in self._parts:
            decoder.reserve(needed)

    def keep(self, sentences: Tensor) -> None:
        for _, decoder, _ in self._parts:
            decoder.keep(sentences)

    def encode(self, sources: Sequence[Sequence[int]], sentences: Tensor) -> None:
        for model, decoder, _ in self._parts:
            with probe.without_dropout(model):
                decoder.encode(sources, sentences)

    def step(self, step: Step) -> Tensor:
        logits, self.states = [], None
        for model, decoder, to_logits in self._parts:
            with probe.without_dropout(model):
                result = decoder.step(step)
                logits.append(to_logits(result))
            if self.states is None and isinstance(decoder, IncrementalDecoder):
                self.states = result
        return self._ensemble.log_probs(logits)
