"""The class and the loss that a run trains with. Its folder has enough to know them again, and no code."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from dragoman.decoding.torch.saving import torch_only
from dragoman.errors import DragomanError, warn
from dragoman.model import transformer
from dragoman.model.transformer import Transformer
from dragoman.model_store.config import same_signature
from dragoman.torch_runtime import probe
from dragoman.training.checkpoints import RunFingerprint, SavedRun
from dragoman.training.forward import without_trace
from dragoman.training.loss import LossFunction, plain_loss, probe_logits
from dragoman.training.recipe import Overrides
from dragoman.training.setup import RunSetup


@dataclass(frozen=True)
class Code:
    model: type[Transformer]
    loss: LossFunction | None
    """None for the paper's."""

    @classmethod
    def of(cls, model: type[Transformer] | None, loss: LossFunction | None) -> "Code":
        if model is not None and not (isinstance(model, type) and issubclass(model, Transformer)):
            raise DragomanError(
                f"model= takes a subclass of Transformer, not a {type(model).__name__}. The run builds "
                "it. To go on from a trained model, name its folder with init=."
            )
        if loss is not None and not callable(loss):
            raise DragomanError(f"loss= takes a function of logits and targets, not a {type(loss).__name__}.")
        return cls(model or Transformer, None if loss is transformer.label_smoothed_cross_entropy else loss)

    def refuse_smoothing(self, overrides: Overrides) -> None:
        if self.loss is not None and overrides.given("training.label_smoothing"):
            raise DragomanError(
                "'training.label_smoothing' has no effect on a loss of your own. Leave it out, and smooth "
                "inside your function, as label_smoothed_cross_entropy(logits, targets, smoothing) does."
            )

    def recorded_in(self, setup: RunSetup, model: Transformer, saved: SavedRun | None) -> RunSetup:
        """`model` has its first weights. Raises if the saved run began with other code."""
        self._refuse_parameters_outside(model)
        signatures: dict[str, Sequence[float]] = {}
        settings = dict(setup.fingerprint.settings)
        weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
        if edited := torch_only(model, setup.config, weights):
            signatures["model"] = edited.signature
        if loss := plain_loss(self.loss, setup.settings.label_smoothing):
            logits, targets = probe_logits(setup.config.architecture.vocab_size)
            signatures["loss"] = [float(torch.as_tensor(loss(logits, targets)).detach().mean().nan_to_num())]
        if self.model is not Transformer:  # It may differ in training alone, as by its dropout.
            settings["class"], signatures["training"] = self.model.__name__, _first_logits(model)
        fingerprint = dataclasses.replace(setup.fingerprint, settings=settings, signatures=signatures)
        if saved:
            fingerprint = _resumed(saved.fingerprint, fingerprint, setup.folder.path)
        config = dataclasses.replace(setup.config, torch_only=edited)
        return dataclasses.replace(setup, fingerprint=fingerprint, config=config)

    def _refuse_parameters_outside(self, model: Transformer) -> None:
        trained = set(model.parameters())
        for name, parameter in self.loss.named_parameters() if isinstance(self.loss, torch.nn.Module) else ():
            if parameter.requires_grad and parameter not in trained:
                raise DragomanError(
                    f"The loss has the parameter '{name}', and a run trains and saves only the model's. "
                    "Move it into your model= class, or fix it with requires_grad_(False)."
                )


def _first_logits(model: Transformer) -> list[float]:
    """A few, in training mode. They depend on the first weights and on dropout."""
    with probe.trying(), without_trace(model):
        torch.default_generator.manual_seed(0)
        pairs = probe.probe_pairs(model.architecture, (), probe.SHORT)
        return probe.plain_logits(model.train(), pairs, 0)[:, 1].nan_to_num().tolist()
    return []


def _resumed(before: RunFingerprint, now: RunFingerprint, path: Path) -> RunFingerprint:
    def differs(name: str) -> bool:
        return not same_signature(before.signatures.get(name, ()), now.signatures.get(name, ()))

    for name in filter(differs, ("model", "loss")):
        raise DragomanError(
            f"The run in {path} began with a {name} that computes something else. "
            f"Pass the same {name}= again, or restore the edit. Or change --out."
        )
    began, given = (each.settings.get("class") for each in (before, now))
    if began is None and "model" in before.signatures:  # An edit may since have become a class.
        return now
    if began != given:
        renamed = f' If you only renamed it, set {given}.__name__ = "{began}".' if began and given else ""
        raise DragomanError(
            f"The run in {path} began with {began or 'the stock model'}, not {given or 'the stock model'}. "
            f"Pass the same model= again, or change --out.{renamed}"
        )
    if differs("training"):  # Only a doubt: another machine, or the class itself, may draw other numbers.
        warn(
            f"{given} has other first weights or other dropout than when the run in {path} began. "
            "If you have edited it, that run is not this class's: change --out.",
            "training",
        )
    return dataclasses.replace(now, signatures=before.signatures)
