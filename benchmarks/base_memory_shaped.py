"""Stretches one of Firefox's `tiny` models to the `base-memory` shape, which most of its users get.

    python benchmarks/base_memory_shaped.py data/bergamot/models/en-pt/exported --out base-memory

The width grows from 256 to 384 by repeating every other feature, and two decoder layers are added whose
outputs are too small to matter. The result does all the arithmetic of the larger shape and still translates,
so its outputs have real lengths and its ReLUs real zeros. It is in Bergamot's format, for both engines.
"""

import gzip
import re
import shutil
import sys
from pathlib import Path

import harness
import numpy as np
import yaml

from dragoman.model_store.marian.items import read_items

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.marian import as_bin

NARROW, WIDE, HEADS = 256, 384, 8
FAINT = 1e-4


def repeats(groups: int) -> np.ndarray:
    """The narrow feature that each wide one copies, evenly within each of so many groups."""
    within = np.rint(np.linspace(0, NARROW // groups - 1, WIDE // groups)).astype(int)
    return np.concatenate([within + group * NARROW // groups for group in range(groups)])


# The sines and the cosines of the positions each keep nearly their frequencies.
STREAM, IN_HEADS = repeats(2), repeats(HEADS)


def shares(copied: np.ndarray) -> np.ndarray:
    """The weights that make a sum over the copies equal that over the originals."""
    return 1 / np.bincount(copied)[copied]


def widened(name: str, tensor: np.ndarray) -> np.ndarray:
    """Matrices are `[inputs, outputs]`."""
    part = name.rpartition("_")[2]
    if name == "Wemb":
        return tensor[:, STREAM] * (NARROW / WIDE) ** 0.5
    if len(tensor) == NARROW:
        inputs = IN_HEADS if part == "Wo" else STREAM
        tensor = tensor[inputs] * shares(inputs)[:, None]
    if tensor.shape[1] == NARROW:
        tensor = tensor[:, IN_HEADS if part[1:] in ("q", "k", "v") else STREAM]
    return tensor * shares(IN_HEADS) * (WIDE / NARROW) ** 0.5 if part in ("Wq", "bq") else tensor


def with_two_more_layers(tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """They only normalise what is normalised already, and the last norm's weights move behind them."""
    result = dict(tensors)
    for name, tensor in tensors.items():
        if found := re.fullmatch(r"decoder_l([12])_(.*)", name):
            if "_ln_" in name:
                tensor = np.full_like(tensor, name.endswith("scale"))
            elif re.fullmatch(r"rnn_W|context_[Wb]o|ffn_[Wb]2", found[2]):
                tensor = tensor * FAINT
            result[f"decoder_l{int(found[1]) + 2}_{found[2]}"] = tensor
    for kind in ("scale", "bias"):
        second, last = (f"decoder_l{layer}_ffn_ffn_ln_{kind}" for layer in (2, 4))
        result[second], result[last] = result[last], result[second] * shares(STREAM) * (WIDE / NARROW) ** 0.5
    return result


def main() -> None:
    parser = harness.make_parser(__doc__)
    parser.add_argument("files", type=Path, help="the folder of a tiny model's published files")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    [weights] = arguments.files.glob("model.*.gz")
    items = read_items(weights)
    settings = yaml.safe_load(items.pop("special:model.yml").values.tobytes().rstrip(b"\0"))
    tensors = {
        name: widened(name, values * np.float32(scale or 1))
        for name, (values, scale) in items.items()
        if values.size
    }
    tensors = with_two_more_layers(tensors) | {"none_QuantMultA": np.full((1, 1), 16.0)}
    shutil.copytree(arguments.files, arguments.out, copy_function=shutil.copyfile, dirs_exist_ok=True)
    arguments.out.chmod(0o755)
    content = as_bin(settings | {"dim-emb": WIDE, "dec-depth": 4}, tensors)
    (arguments.out / weights.name).write_bytes(gzip.compress(content, 1))


if __name__ == "__main__":
    main()
