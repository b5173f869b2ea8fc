"""Any audio or video as a stream of 16 kHz mono samples, on the clock of its container."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.errors import DragomanError, missing_extra
from dragoman.paths import PathLike
from dragoman.progress import clock

Floats = NDArray[np.float32]

RATE = 16_000
BLOCK = 160 * 1024
"""In samples: about 10 seconds."""


@dataclass(frozen=True)
class Samples:
    """A stream with no header: 16 kHz, mono, 16-bit little-endian."""

    file: BinaryIO


class Sound(NamedTuple):
    start: int
    """In samples, from the start of the recording."""
    samples: Floats

    @property
    def end(self) -> int:
        return self.start + len(self.samples)


class Recording:
    """One track, to be read once."""

    def __init__(self, name: str, duration: float | None, sounds: Iterable[Sound], longest: float | None):
        self.name = name
        self.duration = duration
        """In seconds. Until all is read it is what the file states, if anything."""
        self.position = 0.0
        """How far it has been read, in seconds."""
        self._sounds = sounds
        self._longest = longest
        self._require_within_limit(duration or 0)

    def blocks(self) -> Iterator[Sound]:
        """Each starts at a multiple of `BLOCK`. Those that lie wholly in a gap of the track are left out."""
        start, block, end = 0, None, 0
        for sound in self._sounds:
            end = sound.end
            self._require_within_limit(end / RATE)
            for first in range(sound.start - sound.start % BLOCK, end, BLOCK):
                if block is None or first != start:
                    if block is not None:
                        self.position = (start + BLOCK) / RATE
                        yield Sound(start, block)
                    start, block = first, np.zeros(BLOCK, np.float32)
                part = sound.samples[max(first - sound.start, 0) : first + BLOCK - sound.start]
                offset = max(sound.start - first, 0)
                block[offset : offset + len(part)] = part
        self.position = self.duration = end / RATE
        if block is not None:
            yield Sound(start, block[: end - start])

    def _require_within_limit(self, seconds: float) -> None:
        if self._longest is not None and seconds > self._longest:
            raise DragomanError(
                f"{self.name} is longer than the limit of {clock(self._longest)}. Cut it into shorter parts."
            )


AudioSource = PathLike | BinaryIO | Samples | Recording


@contextmanager
def open_recording(
    audio: AudioSource,
    track: int | str | None = None,
    longest: float | None = None,
    spoken: str | None = None,
) -> Iterator[Recording]:
    """`track` counts the audio tracks from 1, or names one's language. `longest` is in seconds.

    Without a `track`, one in the `spoken` language is preferred to a default track in another.
    """
    if isinstance(audio, Recording):
        yield audio
        return
    if isinstance(audio, Samples):
        if track not in (None, 1, "1"):
            raise DragomanError(f"Samples with no header have one track, so there is no track {track}.")
        yield Recording(_name(audio.file), _seconds_left(audio.file), _headerless(audio.file), longest)
        return
    try:
        from dragoman.speech.container import Track
    except ModuleNotFoundError as error:
        raise missing_extra("Reading audio", "speech") from error
    with ExitStack() as stack:
        if isinstance(audio, str | os.PathLike):
            try:
                audio = stack.enter_context(Path(audio).open("rb"))
            except OSError as error:
                raise DragomanError(f"Cannot read {audio}: {error.strerror}.") from error
        name = _name(audio)
        opened = Track(audio, name, track, RATE, spoken)
        stack.callback(opened.close)
        yield Recording(name, opened.duration, itertools.starmap(Sound, opened.read()), longest)


def _name(file: BinaryIO) -> str:
    name = getattr(file, "name", None)
    return name if isinstance(name, str) else "The recording"


def _seconds_left(file: BinaryIO) -> float | None:
    if not file.seekable():
        return None
    here, size = file.tell(), file.seek(0, os.SEEK_END)
    file.seek(here)
    return (size - here) / 2 / RATE


def _headerless(file: BinaryIO) -> Iterator[Sound]:
    start, odd = 0, b""
    while data := file.read(2 * BLOCK):
        data = odd + data
        samples = np.frombuffer(data, "<i2", len(data) // 2)
        yield Sound(start, samples / np.float32(32768))
        start, odd = start + len(samples), data[samples.nbytes :]
    if odd:
        raise DragomanError(f"{_name(file)} ends in the middle of a sample. Give whole 16-bit samples.")
