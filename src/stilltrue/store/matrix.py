"""An array that grows by rows in constant amortised time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Matrix:
    def __init__(self) -> None:
        self._buffer: NDArray[np.float32] = np.zeros((0, 0), dtype=np.float32)
        self._used = 0

    def __len__(self) -> int:
        return self._used

    @property
    def rows(self) -> NDArray[np.float32]:
        return self._buffer[: self._used]

    def extend(self, rows: NDArray[Any]) -> None:
        needed = self._used + len(rows)
        if needed > len(self._buffer):
            grown = np.empty((needed * 3 // 2, rows.shape[1]), dtype=np.float32)
            if self._used:
                grown[: self._used] = self.rows
            self._buffer = grown
        self._buffer[self._used : needed] = rows
        self._used = needed

    def dot(self, vector: NDArray[np.float32]) -> NDArray[np.float32]:
        if not self._used:
            return np.zeros(0, dtype=np.float32)
        # Not `@`: BLAS leaves threads spinning on the cores that the models are about to need.
        scores: NDArray[np.float32] = np.einsum("ij,j->i", self.rows[:, : len(vector)], vector)
        return scores
