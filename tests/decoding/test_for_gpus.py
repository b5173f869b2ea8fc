"""What a GPU needs, as far as a CPU can show it."""

import os
import pickle

import pytest
import torch
from support.models import random_model, variant
from torch.nn import functional

from dragoman import DragomanError, Transformer, Translator
from dragoman.decoding.torch.incremental import IncrementalDecoder
from dragoman.torch_runtime import masks
from dragoman.torch_runtime.devices import find_device
from dragoman.torch_runtime.packing import pad
from dragoman.workflows.bulk import workers

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["paper", "t5", "window", "relative-window"])
def test_attention_meets_the_conditions_of_cudas_efficient_kernel(name, tmp_path, monkeypatch):
    """They are those of `check_tensor_shapes` and `check_last_dim_stride_equals_1_dense` in PyTorch."""
    fused, calls = functional.scaled_dot_product_attention, []

    def checked(*inputs):
        if len(inputs) == 5:  # The probes' own call has no dropout.
            query, _, _, mask = tensors = inputs[:4]
            has_layout = all(x.ndim == 4 and (x.stride(-1) == 1 or x.shape[-1] == 1) for x in tensors)
            is_safe = query.requires_grad or not mask.requires_grad
            calls.append(has_layout and is_safe and not torch.backends.cuda.cudnn_sdp_enabled())
        return fused(*inputs)

    monkeypatch.setattr(functional, "scaled_dot_product_attention", checked)
    monkeypatch.setattr(masks, "_MOST_UNFUSED_KEYS", 0)
    model = Transformer.load(random_model(tmp_path, variant(name)).path)
    for path, parameter in model.named_parameters():
        parameter.requires_grad_("relative_bias" in path)
    ids, layout = pad([range(2, 22), range(5, 12)], torch.device("cpu"))
    masks.decoder_states(model, ids, ids, masks.packed_masks(model, layout, layout))
    Translator(model).translate("the old dog", raw=True)
    assert len(calls) > 20 and all(calls) and torch.backends.cuda.cudnn_sdp_enabled()


def test_a_full_card_gives_advice(tmp_path, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    folder = random_model(tmp_path).path
    translator = Translator(folder, backend="torch")
    monkeypatch.setattr(IncrementalDecoder, "step", full)
    with pytest.raises(DragomanError, match=r"out of memory.*--batch-size"):
        translator.translate("dog", sample_seed=1)
    for _ in ("while it is tried out", "while it is moved"):
        with pytest.raises(DragomanError, match=r"out of memory.*--device cpu"):
            Translator(folder, backend="torch")
        monkeypatch.setattr(Transformer, "to", full)


def test_a_clusters_worker_takes_the_card_that_it_was_given(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(DragomanError, match="no device 'cuda:1'"):
        find_device("cuda:1")
    workers._loaded.__wrapped__(pickle.dumps(None), 1)
    assert find_device("cuda:1") == torch.device("cuda")
