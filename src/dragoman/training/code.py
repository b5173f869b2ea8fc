"""The class and the loss that a run trains with. Its folder records what they compute, never their names."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from dragoman.decoding.torch.saving import torch_only
from dragoman.errors import DragomanError
from dragoman.model.transformer import Transformer
from dragoman.model_store.config import same_signature
from dragoman.training.checkpoints import SavedRun
from dragoman.training.loss import LossFunction, plain_loss, probe_logits
from dragoman.training.setup import RunSetup


@dataclass(frozen=True)
class Code:
    model: type[Transformer]
    loss: LossFunction | None

    @classmethod
    def of(cls, model: type[Transformer] | None, loss: LossFunction | None) -> "Code":
        if model is not None and not (isinstance(model, type) and issubclass(model, Transformer)):
            raise DragomanError(
                f"model= takes a subclass of Transformer, not a {type(model).__name__}. The run builds "
                "it. To go on from a trained model, name its folder with init=."
            )
        if loss is not None and not callable(loss):
            raise DragomanError(f"loss= takes a function of logits and targets, not a {type(loss).__name__}.")
        return cls(model or Transformer, loss)

    def recorded_in(self, setup: RunSetup, model: Transformer, saved: SavedRun | None) -> RunSetup:
        """`model` has its first weights. Raises if the saved run began with other code."""
        signatures: dict[str, Sequence[float]] = {}
        weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
        if edited := torch_only(model, setup.config, weights):
            signatures["model"] = edited.signature
        if loss := plain_loss(self.loss, setup.settings.label_smoothing):
            logits, targets = probe_logits(setup.config.architecture.vocab_size)
            signatures["loss"] = [float(torch.as_tensor(loss(logits, targets)).detach().mean().nan_to_num())]
        for name in ("model", "loss") if saved else ():
            if saved and not same_signature(
                saved.fingerprint.signatures.get(name, ()), signatures.get(name, ())
            ):
                raise DragomanError(
                    f"The run in {setup.folder.path} began with a {name} that computes something else. "
                    f"To resume, pass the same {name}= to train(), or restore the edit. Or change --out."
                )
        fingerprint = dataclasses.replace(setup.fingerprint, signatures=signatures)
        config = dataclasses.replace(setup.config, torch_only=edited)
        return dataclasses.replace(setup, fingerprint=fingerprint, config=config)
