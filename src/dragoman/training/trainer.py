"""One optimiser step: passes forward and back, their gradients summed over workers, and the update."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from dragoman.corpus.tokenised import even_parts
from dragoman.errors import DragomanError
from dragoman.model.transformer import Stack, Transformer
from dragoman.model_store.config import Tokens
from dragoman.torch_runtime.storage import load_weights
from dragoman.training.dataset import Batch, Example
from dragoman.training.forward import TeacherForced, fastest_equal_way
from dragoman.training.loss import Loss, LossFunction, plain_loss
from dragoman.training.optimiser import Optimiser
from dragoman.training.precision import Precision
from dragoman.training.settings import TrainingSettings, frozen_tensors
from dragoman.training.workers import Workers

_FIRST_LOSS_SCALE = 2.0**14
_STEPS_BETWEEN_DOUBLINGS = 1000


class Trainer:
    def __init__(
        self,
        model: Transformer,
        tokens: Tokens,
        settings: TrainingSettings,
        workers: Workers,
        pretrained: Collection[str] = (),
        loss: LossFunction | None = None,
    ) -> None:
        """`pretrained` names the tensors that come from a trained model."""
        self.model = model.to(workers.device)
        self.precision = Precision.choose(workers.device, settings.precision, bool(pretrained))
        parameters = dict(model.named_parameters())
        for name in frozen_tensors(settings.freeze, parameters, parameters.keys() - pretrained):
            parameters[name].requires_grad_(False)
        self.way = fastest_equal_way(model, tokens, self.precision.has_kernels)
        self.precision.adapt(model, is_packed=self.way != "plain")
        for module in model.modules():
            if isinstance(module, Stack) and settings.attention_dropout:
                module.attention_dropout = settings.attention_dropout
        self.views = 2 if settings.consistency else 1
        self._start, self._settings, self._workers = tokens.start, settings, workers
        banned = torch.tensor(sorted(set(tokens.banned)), dtype=torch.int64, device=workers.device)
        smoothing, function = settings.label_smoothing, plain_loss(loss, settings.label_smoothing)
        self.loss = Loss(
            banned, smoothing, settings.consistency, self.precision.dtype, settings.tailr, function
        )
        self._optimiser = Optimiser(model, settings, self.precision.dtype)
        self._forward: nn.Module = TeacherForced(model, self.way)
        if workers.count > 1:
            self._forward = DistributedDataParallel(
                self._forward, broadcast_buffers=False, find_unused_parameters=self.way == "plain"
            )
        # Marian's format and CTranslate2 start decoding from a zero vector, so one that is zero stays zero.
        self._start_is_zero = has_embedding(model) and not model.embedding.weight[tokens.start].any()
        # Small gradients vanish in float16 unless the loss is scaled up, as far as it goes without overflow.
        # `GradScaler` counts steps in a state that saved runs lack, and skips a diverged run's steps forever.
        self._loss_scale = _FIRST_LOSS_SCALE if self.precision.dtype == torch.float16 else 1.0

    def step(self, examples: Sequence[Example], step: int, rate: float) -> float:
        """Learn from the whole team's batch. Returns this worker's part of its negative log-likelihood."""
        self.model.train()
        self.model.zero_grad()
        nll = self._accumulate(examples, step)
        parameters = list(self.model.parameters())
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if self._start_is_zero and self.model.embedding.weight.grad is not None:
            self.model.embedding.weight.grad[self._start] = 0
        if self._loss_scale != 1:
            for gradient in gradients:
                gradient /= self._loss_scale
        norm = nn.utils.get_total_norm(gradients)
        if not norm.isfinite():
            if self._loss_scale <= 1:
                raise self.diverged(step)
            self._loss_scale /= 2
            return nll if math.isfinite(nll) else 0.0
        if self._settings.clip_norm and norm > self._settings.clip_norm:
            nn.utils.clip_grads_with_norm_(parameters, self._settings.clip_norm, norm)
        self._optimiser.step(rate)
        if self.precision.dtype == torch.float16 and step % _STEPS_BETWEEN_DOUBLINGS == 0:
            self._loss_scale *= 2
        return nll

    def _accumulate(self, examples: Sequence[Example], step: int) -> float:
        workers = self._workers
        tokens = sum(len(target) for _, target in examples)
        most = max(tokens, sum(len(source) for source, _ in examples)) * self.views
        passes = math.ceil(most / (self._settings.pass_tokens * workers.count))
        all_parts = list(enumerate(even_parts(len(examples), passes * workers.count)))
        parts = all_parts[workers.rank :: workers.count]
        # The loss is a mean over the whole batch's tokens. DistributedDataParallel divides by the workers.
        scale = self._loss_scale * workers.count / tokens
        nll = torch.zeros((), device=workers.device)
        for index, part in parts:
            # Dropout depends on the place in the run alone, so no random state needs saving or sharing.
            _seed(workers.device, self._settings.seed, step, index)
            last = index == parts[-1][0]
            with nullcontext() if last else getattr(self._forward, "no_sync", nullcontext)():
                if examples[part]:
                    nll += self._pass(examples[part], scale)
                elif last and workers.count > 1:  # It has no pairs, but the others wait for its gradients.
                    self._pass(examples[:1], 0.0)
        return nll.item()

    def _pass(self, examples: Sequence[Example], scale: float) -> Tensor:
        batch = Batch.of(examples, self._start, self._workers.device, self.views)
        loss, targets, is_plain = self.loss, batch.target_output, self.way == "plain"
        with self.precision.autocast():
            found = self._forward(batch).unflatten(0, (self.views, -1))
            if loss.function and not is_plain:
                found = functional.linear(found, *self.model.output_layer())
        if loss.function or is_plain:
            return loss.backward_from_logits(found, targets, scale)
        return loss.backward(found.float(), *self.model.output_layer(), targets, scale)

    @torch.no_grad()
    def nll(self, examples: Sequence[Example]) -> float:
        """The targets' summed negative log-likelihood. Nothing is learnt."""
        batch, model = Batch.of(examples, self._start, self._workers.device), self.model
        with self.precision.autocast():
            found = TeacherForced(model, self.way)(batch)
        if self.way == "plain":
            return self.loss.nll_from_logits(found, batch.target_output).item()
        return self.loss.nll(found, *model.output_layer(), batch.target_output).item()

    @torch.no_grad()
    def divide_logits(self, temperature: float) -> None:
        """Through the decoder's last norm and the output's bias, unless either is frozen."""
        if temperature == 1:
            return
        model, is_pre_norm = self.model, self.model.architecture.norm_place == "pre"
        norm = model.decoder.final_norm if is_pre_norm else model.decoder.layers[-1].feed_forward_norm
        parameters = [each for each in (*norm.parameters(), model.output_bias) if each is not None]
        if all(each.requires_grad for each in parameters):
            for parameter in parameters:
                parameter /= temperature

    def diverged(self, step: int) -> DragomanError:
        advice = "" if self.precision.dtype != torch.float16 else ", or set training.precision to float32"
        return DragomanError(
            f"The loss or its gradient is not finite at step {step}; the last save is untouched. Start a new "
            f"run with a lower training.learning_rate, a longer warm-up or training.clip_norm=1{advice}."
        )

    def weights(self) -> dict[str, np.ndarray]:
        """The model's tensors. On a CPU they share its memory."""
        return {name: tensor.cpu().numpy() for name, tensor in self.model.state_dict().items()}

    def state(self) -> dict[str, np.ndarray]:
        return {
            "loss_scale": np.array([self._loss_scale]),
            **{f"model/{name}": array for name, array in self.weights().items()},
            **{name: tensor.cpu().numpy() for name, tensor in self._optimiser.state().items()},
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        load_weights(self.model, {name: state[f"model/{name}"] for name in self.model.state_dict()})
        own = (name for name in state if name.startswith(("adam/", "muon/")))
        self._optimiser.restore({name: torch.tensor(state[name]) for name in own})
        if self.precision.dtype == torch.float16:
            self._loss_scale = float(state["loss_scale"][0])


def has_embedding(model: Transformer) -> bool:
    """A subclass may have replaced it."""
    return isinstance(getattr(model, "embedding", None), nn.Embedding)


def _seed(device: torch.device, *numbers: int) -> None:
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)
