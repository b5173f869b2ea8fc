"""Matrix products that stay on the calling thread."""

import numpy as np

from dragoman.speech.audio import Floats

_ROWS = 16
_MOST_MULTIPLICATIONS = 1 << 18


class Weights:
    """A matrix to multiply by, in tiles that are too small for NumPy's BLAS to share among its threads.

    Those would spin on the engine's cores after each product, and their number could change its last bits.
    """

    def __init__(self, matrix: Floats) -> None:
        inputs, self._outputs = matrix.shape
        width = self._outputs
        while _ROWS * inputs * width > _MOST_MULTIPLICATIONS and width % 2 == 0:
            width //= 2
        self._tiles = np.ascontiguousarray(matrix.reshape(inputs, -1, width).swapaxes(0, 1), np.float32)

    def times(self, rows: Floats) -> Floats:
        count, inputs = rows.shape
        if count % _ROWS:
            rows = np.pad(rows, ((0, -count % _ROWS), (0, 0)))
        product = rows.reshape(-1, 1, _ROWS, inputs) @ self._tiles
        return product.swapaxes(1, 2).reshape(-1, self._outputs)[:count]
