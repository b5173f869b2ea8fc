"""Recordings made in memory, and the real ones as samples."""

import io
from fractions import Fraction

import av
import numpy as np

from dragoman.speech.audio import RATE, Samples, open_recording
from support.resources import data_file


def tone(seconds, hertz=440, rate=RATE):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def encoded(parts, format, codec, rate=RATE, layout="mono"):
    """`parts` is one array of channels' samples, or a dictionary of them by their start in seconds."""
    file = io.BytesIO()
    with av.open(file, "w", format=format) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout, bit_rate=64_000)
        for start, samples in (parts if isinstance(parts, dict) else {0: parts}).items():
            for first in range(0, samples.shape[-1], 1600):
                part = np.ascontiguousarray(np.atleast_2d(samples)[:, first : first + 1600])
                frame = av.AudioFrame.from_ndarray(part, format="fltp", layout=layout)
                frame.rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start * rate) + first
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()


def decoded(audio, track=None):
    """With silence in the gaps."""
    with open_recording(io.BytesIO(audio) if isinstance(audio, bytes) else audio, track) as recording:
        blocks = list(recording.blocks())
    whole = np.zeros(blocks[-1].end, np.float32)
    for block in blocks:
        whole[block.start : block.end] = block.samples
    return whole


def clip(name):
    return decoded(data_file(f"speech/{name}.opus"))


def headerless(*parts):
    return Samples(io.BytesIO((np.concatenate(parts).clip(-1, 1) * 32767).astype("<i2").tobytes()))
