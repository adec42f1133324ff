"""BM25 for one query, with each term counted once an episode, so that a match is one bit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.state.episode_index import EpisodeIndex
from stilltrue.store.matrix import Floats, Mask, Rows, best_rows

_MOST_TERMS = 16
_K1, _B = 1.2, 0.75
# A small memory is padded with empty rows, or a match in it could never stand out.
_FEWEST_ROWS = 400
_USUAL_SITTING = 20


class BM25:
    """Scores are in standard deviations of the rows' scores, worked out from the terms' rarity."""

    def __init__(self, index: EpisodeIndex, terms: Sequence[str], allowed: Mask | None) -> None:
        self._index, size = index, len(index)
        holders = [index.holders(term) for term in terms]
        if allowed is not None:
            holders = [rows[allowed[rows]] for rows in holders]
        self._holders = sorted(filter(len, holders), key=len)[:_MOST_TERMS]
        # The extra row has no terms, and stands for a neighbour that does not exist.
        self.bits, self._sitting_bits = np.zeros((2, size + 1), np.uint16)
        for place, rows in enumerate(self._holders):
            self.bits[rows] |= 1 << place
            self._sitting_bits[index["sitting"][rows]] |= 1 << place
        shares = np.array([len(rows) for rows in self._holders]) / max(size, _FEWEST_ROWS)
        rarity = np.log(1 / (shares + 0.5 / max(size, _FEWEST_ROWS)))
        in_sittings = 1 - np.exp(-shares * _USUAL_SITTING / 2)
        self._weights = _scaled(rarity, shares)
        self._sitting_weights = _scaled(rarity, in_sittings.clip(max=0.9))

    def best(self, count: int) -> Rows:
        """The rows that hold the most telling terms, whatever their length."""
        if not self._holders:
            return np.zeros(0, np.intp)
        totals = np.zeros(1, np.float32)  # of each pattern of bits
        for weight in self._weights:
            totals = np.concatenate([totals, totals + weight])
        rows = np.concatenate(self._holders)
        return rows[best_rows(totals.take(self.bits.take(rows)), count)]

    def by_term(self, rows: NDArray[Any]) -> Floats:
        """Each term's score, along a new last axis."""
        index = self._index
        length = index["length"][rows] * (len(index) / max(index.total_length, 1))
        brevity = (_K1 + 1) / (1 + _K1 * (1 - _B + _B * length))
        scores: Floats = self._unpacked(self.bits[rows]) * self._weights * brevity[..., None]
        return scores

    def of_sitting(self, rows: Rows) -> Floats:
        bits = self._sitting_bits[self._index["sitting"][rows]]
        scores: Floats = (self._unpacked(bits) * self._sitting_weights).sum(axis=-1)
        return scores

    def _unpacked(self, bits: NDArray[Any]) -> NDArray[Any]:
        places = np.arange(len(self._weights), dtype=np.uint16)
        found: NDArray[Any] = bits[..., None] >> places & 1
        return found


def _scaled(rarity: NDArray[Any], shares: NDArray[Any]) -> Floats:
    spread = np.sqrt((rarity**2 * shares * (1 - shares)).sum())
    return (rarity / (spread + 1e-9)).astype(np.float32)  # type: ignore[no-any-return]
