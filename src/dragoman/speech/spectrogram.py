"""The log-mel spectrogram that Whisper reads."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dragoman.speech.audio import RATE, Floats
from dragoman.speech.products import Weights

WINDOW = 30 * RATE
"""The samples that the model hears at once."""
_FRAME, _HOP = 400, 160
_HANN = np.hanning(_FRAME + 1)[:-1].astype(np.float32)
_FRAMES_AT_ONCE = 256  # So that they stay in the processor's cache.


def log_mel(samples: Floats, bins: int) -> Floats:
    """[bins, 3000], of at most 30 seconds. Silence fills the rest."""
    padded = np.pad(np.pad(samples, (0, WINDOW - len(samples))), _FRAME // 2, "reflect")
    frames = sliding_window_view(padded, _FRAME)[:WINDOW:_HOP]
    mel = np.zeros((len(frames), bins), np.float32)
    for first in range(0, min((len(samples) + _FRAME) // _HOP + 1, len(frames)), _FRAMES_AT_ONCE):
        part = slice(first, first + _FRAMES_AT_ONCE)
        spectrum = np.fft.rfft(frames[part] * _HANN)
        mel[part] = _filters(bins).times(np.square(spectrum.real) + np.square(spectrum.imag))
    logs = np.log10(np.maximum(mel, 1e-10))
    return np.ascontiguousarray((np.maximum(logs, logs.max() - 8).T + 4) / 4)


@functools.cache
def _filters(bins: int) -> Weights:
    """Triangles of equal area on Slaney's scale: linear up to 1 kHz (15 mels), and then logarithmic."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bins + 2)
    corners = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(_FRAME, 1 / RATE)
    triangles = [np.interp(hertz, corners[n : n + 3], [0, 1, 0]) for n in range(bins)]
    return Weights(np.transpose(triangles) * 2 / (corners[2:] - corners[:-2]))
