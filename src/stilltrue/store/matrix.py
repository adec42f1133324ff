"""Arrays that grow by rows in constant amortised time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import simsimd
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]
Codes = NDArray[np.int8]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
# Rows at a time, which then stay in the processor's cache: of one word, and of whole vectors.
_BLOCK, _VECTORS = 32_768, 2048


class Column:
    def __init__(self, dtype: DTypeLike) -> None:
        self._buffer: NDArray[Any] = np.zeros(0, dtype)
        self.values = self._buffer

    def __len__(self) -> int:
        return len(self.values)

    def extend(self, rows: Any, expected: int = 0) -> None:
        """`expected` is how many there may soon be in all. Room costs nothing until it is used."""
        rows = np.asarray(rows, self._buffer.dtype)
        used, needed = len(self), len(self) + len(rows)
        if needed > len(self._buffer):
            self._buffer = np.empty((max(needed, expected) * 3 // 2, *rows.shape[1:]), rows.dtype)
            if used:
                self._buffer[:used] = self.values
        if len(rows):
            self._buffer[used:needed] = rows
        self.values = self._buffer[:needed]

    def pad(self, length: int, value: Any = 0) -> None:
        self.extend(np.full(length - len(self), value))


def quantised(vectors: NDArray[Any]) -> Codes:
    """A byte for each number. Cosines move by about 0.001, and a scan is four times as quick."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    codes: Codes = np.rint(vectors * (127 / (largest + 1e-12))).astype(np.int8)
    return codes


def best_rows(scores: NDArray[Any], count: int) -> Rows:
    """The places of the `count` highest scores, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    step = len(scores) // (count * 8)
    if step > 4:  # a sample sets a bar that few scores pass, which saves partitioning them all
        sample = scores[::step]
        rank = min(2 * count // step + 8, len(sample))
        passed = np.flatnonzero(scores >= np.partition(sample, -rank)[-rank])
        if len(passed) >= count:
            return passed[np.argpartition(scores[passed], -count)[-count:]]
    return np.argpartition(scores, -count)[-count:]


def descending(scores: NDArray[Any]) -> Iterator[int]:
    """Places, highest score first. Most callers stop long before a full sort would pay."""
    places, count = np.arange(len(scores)), 64
    while len(places):
        top = np.sort(best_rows(scores, count))
        yield from places[top[np.argsort(-scores[top], kind="stable")]].tolist()
        places, scores, count = np.delete(places, top), np.delete(scores, top), count * 4


def _signs(codes: Codes) -> NDArray[np.uint64]:
    """A bit for each number, in rows of whole words."""
    bits = np.packbits(codes > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)


class Matrix:
    """Unit vectors."""

    def __init__(self) -> None:
        self._codes, self._scales = Column(np.int8), Column(np.float32)
        self._sign_words: list[Column] = []

    def __len__(self) -> int:
        return len(self._codes)

    def extend(self, codes: Codes, expected: int = 0) -> None:
        self._codes.extend(codes, expected)
        rows = self._codes.values[len(self._scales) :]
        self._scales.extend(1 / np.sqrt(np.array(simsimd.dot(rows, rows), ndmin=1) + 1e-9))

    def vectors(self, rows: Any) -> Floats:
        found: Floats = self._codes.values[rows] * self._scales.values[rows][..., None]
        return found

    def agreement(self, vector: Floats) -> NDArray[np.int16]:
        """A rough `dot` for very many rows, from signs alone. Higher is nearer."""
        [asked] = _signs(quantised(vector)[None])
        self._sign_words = words = self._sign_words or [Column(np.uint64) for _ in asked]
        for start in range(len(words[0]), len(self), _VECTORS):
            block = _signs(self._codes.values[start : start + _VECTORS])
            for column, word in zip(words, block.T, strict=True):
                column.extend(word, expected=len(self))
        scores = np.zeros(len(self), dtype=np.int16)
        for start in range(0, len(self), _BLOCK):
            part = slice(start, start + _BLOCK)
            for column, word in zip(words, asked, strict=True):
                scores[part] -= np.bitwise_count(column.values[part] ^ word)
        return scores

    def dot(self, vector: Floats, rows: Rows | None = None) -> Floats:
        codes, scales = self._codes.values, self._scales.values
        if rows is not None:
            codes, scales = codes.take(rows, axis=0), scales[rows]
        if not len(codes):
            return np.zeros(0, dtype=np.float32)
        asked = quantised(vector)
        # Not with `out=`: on Python 3.11, each such call drops a reference to None.
        products = simsimd.cdist(asked[None], codes, "dot", out_dtype="float32")
        scores: Floats = np.asarray(products)[0]
        scores *= scales
        scores *= np.float32(1 / (np.linalg.norm(asked) + 1e-9))
        return scores
