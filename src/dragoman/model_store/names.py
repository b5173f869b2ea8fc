"""What a model's name may say beside the model: a revision, digests that pin it, and a second model."""

import os
import re
from collections.abc import Callable

from dragoman.errors import DragomanError
from dragoman.model_store.sources import FIREFOX

SHORTEST_PIN = 12
_PIN = re.compile(rf"(.+)@([0-9a-fA-F]{{{SHORTEST_PIN},64}})", re.DOTALL)
_PART = r"\w[\w.-]{0,95}"
_HUB_NAME = re.compile(
    rf"(?=.{{1,200}}$)(?!.*(?:--|\.\.))(?:{_PART}/)?{_PART}(?:@{_PART}(?:/{_PART})*)?", re.ASCII
)


def is_on_disk(name: str) -> bool:
    """Path's own methods would raise on an unknown user, and on a name that is too long."""
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111


def is_plain(name: str) -> bool:
    """Whether it is spelt as a hub name or one of Firefox's, and so cannot lead out of the cache."""
    return bool(_HUB_NAME.fullmatch(name.removeprefix(FIREFOX)))


def split_pins(name: str) -> tuple[str, tuple[str, ...]]:
    """`NAME@DIGEST` as the name and its digests, in order. A folder whose name only looks so has none."""
    pins: list[str] = []
    while (found := _PIN.fullmatch(name)) and not is_on_disk(name):
        name = found[1]
        pins.insert(0, found[2].lower())
    return name, tuple(pins)


def refuse_malformed_pin(name: str) -> None:
    """For a name that was not found. Only a hub name has anything but a digest after an @."""
    model, at, rest = name.rpartition("@")
    if at and (model.startswith(FIREFOX) or is_on_disk(model)):
        raise DragomanError(
            f"In '{name}', '{rest}' is not a digest. Give at least the first {SHORTEST_PIN} digits of the "
            f"one that `dragoman info {model}` prints."
        )


def route_names(name: str) -> list[str]:
    """One name, or the two of `FIRST,SECOND`, which meet in English."""
    names = [each.strip() for each in name.split(",")]
    return names if len(names) == 2 and all(names) and not is_on_disk(split_pins(name)[0]) else [name]


def named_in(folder: os.PathLike[str], name: str, exists: Callable[[str], bool] = is_on_disk) -> str:
    """A name from a settings file in `folder`, from which its paths start. It may be no path."""

    def joined(each: str) -> str | None:
        path = os.path.join(folder, each)  # noqa: PTH118 - It keeps a slash at the end.
        return path if exists(path) or exists(split_pins(path)[0]) else None

    return joined(name) or ",".join(joined(each) or each for each in route_names(name))
