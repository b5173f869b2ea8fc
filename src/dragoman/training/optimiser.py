"""The paper's optimiser and schedule (§5.3), and later ones that need fewer steps."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from dragoman.training.settings import TrainingSettings

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def peak_rate(settings: TrainingSettings, d_model: int) -> float:
    return settings.learning_rate or (d_model * settings.warmup_steps) ** -0.5


def learning_rate(settings: TrainingSettings, d_model: int, step: int, progress: float) -> float:
    """The rate for `step`, counted from 1, which lies at the share `progress` of the run."""
    warmup, peak = settings.warmup_steps, peak_rate(settings, d_model)
    if settings.schedule == "inverse_sqrt":
        # With the default peak, this is equation 3: d_model^-0.5 · min(step^-0.5, step · warmup^-1.5).
        return peak * min(step / warmup, (warmup / step) ** 0.5)
    share = settings.warmup_share
    return peak * max(0.0, min(progress / share, (1 - progress) / (1 - share)))


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring every singular value of each of `[count, rows, columns]` near 1, and keep its directions."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    x = x.mT.contiguous() if tall else x
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


class Optimiser:
    """Adam, or Muon (Jordan et al. 2024) on the layers' matrices and Adam on the rest.

    PyTorch's own Muon takes matrices one at a time and always in bfloat16, which most CPUs emulate.
    Its Adam is called as a function, since making the class imports its compiler, which takes two seconds.
    """

    def __init__(self, model: nn.Module, settings: TrainingSettings, dtype: torch.dtype) -> None:
        self._settings, self._decay = settings, settings.weight_decay
        self._dtype = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        self._groups: dict[str, list[nn.Parameter]] = defaultdict(list)  # Muon's matrices, by shape.
        self._others: dict[str, nn.Parameter] = {}
        for name, parameter in model.named_parameters():
            if not parameter.requires_grad:
                continue
            if settings.optimiser == "muon" and parameter.ndim == 2 and ".layers." in name:
                self._groups["{}x{}".format(*parameter.shape)].append(parameter)
            else:
                self._others[name] = parameter
        self._momenta = {
            shape: torch.stack([*group]).detach().zero_() for shape, group in self._groups.items()
        }
        self._adam: dict[str, dict[str, Tensor]] = defaultdict(dict)  # Each parameter's step and moments.

    @torch.no_grad()
    def step(self, rate: float) -> None:
        learning = {name: each for name, each in self._others.items() if each.grad is not None}
        self._adam_step({name: each for name, each in learning.items() if each.ndim >= 2}, rate, self._decay)
        self._adam_step({name: each for name, each in learning.items() if each.ndim < 2}, rate, 0.0)
        for shape, group in self._groups.items():
            gradients = torch.stack(
                [torch.zeros_like(each) if each.grad is None else each.grad for each in group]
            )
            momenta = self._momenta[shape].lerp_(gradients, 1 - _MOMENTUM)
            look_ahead = gradients.lerp_(momenta, _MOMENTUM)  # Nesterov's.
            updates = orthogonalise(look_ahead, self._dtype)
            size = 0.2 * max(updates.shape[1:]) ** 0.5  # Adam's typical step, so one rate serves both.
            for parameter, update in zip(group, updates, strict=True):
                parameter.mul_(1 - rate * self._decay).sub_(update, alpha=rate * size)

    def _adam_step(self, parameters: Mapping[str, Any], rate: float, decay: float) -> None:
        for name, each in parameters.items():
            if name not in self._adam:
                moments = {"exp_avg": torch.zeros_like(each), "exp_avg_sq": torch.zeros_like(each)}
                self._adam[name] = {
                    "step": torch.zeros((), dtype=torch.float32, device=each.device),
                    **moments,
                }
        steps, means, squares = (
            [self._adam[name][key] for name in parameters] for key in ("step", "exp_avg", "exp_avg_sq")
        )
        tensors, settings = list(parameters.values()), self._settings
        adamw(
            tensors, [each.grad for each in tensors], means, squares, [], steps,
            lr=rate, beta1=settings.beta1, beta2=settings.beta2, eps=settings.epsilon, weight_decay=decay,
            fused=True, amsgrad=False, maximize=False,
        )  # fmt: skip

    def state(self) -> dict[str, Tensor]:
        adam = {f"adam/{name}/{key}": value for name, own in self._adam.items() for key, value in own.items()}
        return adam | {f"muon/{shape}": momenta for shape, momenta in self._momenta.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for path, value in state.items():
            match path.split("/"):
                case ["muon", shape]:
                    self._momenta[shape].copy_(value)
                case ["adam", name, key]:
                    self._adam[name][key] = value.to(self._others[name].device)
