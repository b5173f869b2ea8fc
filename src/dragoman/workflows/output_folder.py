"""`--out DIR`: a file in one folder for each of several inputs, none of which can spoil another's turn."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dragoman.errors import LOGGER, DragomanError
from dragoman.files.atomic import regular_file


def outputs_in(
    folder: Path, inputs: Iterable[Path], name_for: Callable[[Path], str], also_read: Iterable[Path] = ()
) -> dict[Path, Path]:
    """Each input's output. The folder is made, unless two outputs would be one, or one is a file to read."""
    outputs: dict[Path, Path] = {}
    first_with: dict[str, Path] = {}
    for input in inputs:
        output = folder / name_for(input)
        first = first_with.setdefault(output.name.casefold(), input)  # As macOS compares names.
        if first == input:
            outputs[input] = output
        elif os.path.realpath(first) != os.path.realpath(input):
            raise DragomanError(
                f"{first} and {input} would both become {output}. "
                "Rename one, or give them separate runs with different folders."
            )
    read = {_inode(path): path for path in (*also_read, *outputs)}
    for output in outputs.values():
        if regular_file(output) and (same := read.get(_inode(output))):
            raise DragomanError(f"{output} would replace the input {same}. Name another folder.")
    if "{lang}" in str(folder) and not folder.exists():
        raise DragomanError(f"Only `dragoman sync` fills in {{lang}}. Write the language into {folder}.")
    if folder.exists() and not folder.is_dir():
        raise DragomanError(f"{folder} is a file, and --out names a folder. For one file, use -o.")
    if (
        folder.suffix
        and not folder.exists()
        and [each.suffix for each in outputs.values()] == [folder.suffix]
    ):
        raise DragomanError(
            f"{folder} is named like a file, and --out names a folder. Use -o, or make the folder first."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DragomanError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error
    return outputs


def _inode(path: Path) -> tuple[int, int] | None:
    status = regular_file(path)
    return (status.st_dev, status.st_ino) if status else None


class Failures:
    """The inputs that have failed, each with its reason."""

    def __init__(self) -> None:
        self.reasons: dict[Path, str] = {}

    @contextmanager
    def of(self, input: Path) -> Iterator[None]:
        """Around the work on one input. Its error is logged, so that the others can go on."""
        try:
            yield
        except DragomanError as error:
            self.reasons[input] = str(error) if str(input) in str(error) else f"{input}: {error}"
            LOGGER.error(self.reasons[input])
