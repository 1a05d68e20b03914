"""Multiplying by a bank of filters, each of which is zero but for a short stretch."""

import numpy as np
from numpy.typing import NDArray


class BandedMatrix:
    """Inputs x filters. Neighbouring filters are applied together, to only the inputs that they touch."""

    def __init__(self, weights: NDArray[np.float32], group_size: int) -> None:
        self._filters = weights.shape[1]
        self._groups = []
        for first in range(0, self._filters, group_size):
            columns = slice(first, first + group_size)
            touched = np.flatnonzero(weights[:, columns].any(axis=1))
            rows = slice(touched[0], touched[-1] + 1)
            self._groups.append((rows, columns, weights[rows, columns].copy()))

    def apply(self, frames: NDArray[np.float32]) -> NDArray[np.float32]:
        """`frames @ weights`."""
        result = np.empty((len(frames), self._filters), np.float32)
        for rows, columns, weights in self._groups:
            np.matmul(frames[:, rows], weights, out=result[:, columns])
        return result
