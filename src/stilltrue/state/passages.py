"""Find the episodes whose passages are nearest a query: in this process, or by pgvector."""

import numpy as np

from stilltrue.records import Borrowed
from stilltrue.store import Store
from stilltrue.store.matrix import Column, Floats, Mask, Matrix, Rows, best_rows

# Past this many passages, their signs choose some for each one wanted, and only those are scored.
SCANNED_IN_FULL, _RESCORED = 30_000, 5
_LOWEST = -30_000


class Passages:
    """Those that are stored, and those of the newest turns, whose vectors are not yet saved."""

    def __init__(self, store: Store, seqs: Column) -> None:
        self._stored = (InDatabase if store.db.searches_vectors else InMemory)(store, seqs)
        self._seqs = seqs
        self.unsaved: dict[int, Floats] = {}  # by the episode's `seq`
        self.borrowed: dict[int, Borrowed] = {}  # of those, likewise

    def catch_up(self) -> None:
        self._stored.catch_up()

    def nearest(self, vector: Floats, count: int, allowed: Mask | None) -> Rows:
        """The rows of about `count` passages. A row may be there twice."""
        rows = np.searchsorted(self._seqs.values, list(self.unsaved))
        rows = rows if allowed is None else rows[allowed[rows]]
        return np.concatenate([self._stored.nearest(vector, count, allowed), rows])

    def similarity(self, vector: Floats, rows: Rows) -> Floats:
        """Each row's best passage. One that has no vector yet scores zero."""
        best = self._stored.similarity(vector, rows)
        seqs = self._seqs.values[rows]
        for seq, vectors in self.unsaved.items():
            here = (seqs == seq) & (best == 0)
            best[here] = (vectors @ vector).max(initial=0)
        return best


class InMemory:
    def __init__(self, store: Store, seqs: Column) -> None:
        self._store, self._seqs, self._seen = store, seqs, 0
        self._matrix = Matrix()
        self._row_of = Column(np.int32)
        self._first, self._count = Column(np.int32), Column(np.int32)  # of each row's passages

    def catch_up(self) -> None:
        for column in (self._first, self._count):
            column.pad(len(self._seqs))
        for seen, episodes, codes in self._store.vectors.passages(self._seen):
            rows = np.searchsorted(self._seqs.values, episodes)
            distinct, first, count = np.unique(rows, return_index=True, return_counts=True)
            fresh = self._count.values[distinct] == 0  # an episode may straddle two pages
            self._first.values[distinct[fresh]] = len(self._matrix) + first[fresh]
            self._count.values[distinct] += count
            self._row_of.extend(rows)
            self._matrix.extend(codes, expected=len(self._seqs))
            self._seen = seen

    def nearest(self, vector: Floats, count: int, allowed: Mask | None) -> Rows:
        matrix, row_of = self._matrix, self._row_of.values
        rough = len(matrix) > SCANNED_IN_FULL + count * _RESCORED
        scores = matrix.agreement(vector) if rough else matrix.dot(vector)
        if allowed is not None:
            scores[~allowed.take(row_of)] = _LOWEST
        best = best_rows(scores, count * _RESCORED if rough else count)
        if rough:
            best = best[best_rows(matrix.dot(vector, best), count)]
        return row_of[best].astype(np.intp)

    def similarity(self, vector: Floats, rows: Rows) -> Floats:
        best = np.zeros(len(rows), dtype=np.float32)
        counts = self._count.values[rows]
        if len(indexed := np.flatnonzero(counts)):
            counts = counts[indexed]
            starts = counts.cumsum() - counts
            passages = np.repeat(self._first.values[rows[indexed]] - starts, counts)
            scores = self._matrix.dot(vector, passages + np.arange(len(passages)))
            best[indexed] = np.maximum.reduceat(scores, starts).clip(min=0)
        return best


class InDatabase:
    """A server then keeps no passage in memory, however many users it answers."""

    def __init__(self, store: Store, seqs: Column) -> None:
        self._store, self._seqs = store, seqs

    def catch_up(self) -> None:
        pass

    def nearest(self, vector: Floats, count: int, allowed: Mask | None) -> Rows:
        among = None if allowed is None else self._seqs.values[allowed].tolist()
        return np.searchsorted(self._seqs.values, self._store.vectors.nearest(vector, count, among))

    def similarity(self, vector: Floats, rows: Rows) -> Floats:
        seqs = self._seqs.values[rows].tolist()
        found = self._store.vectors.similarities(vector, seqs)
        return np.array([found.get(seq, 0) for seq in seqs], dtype=np.float32).clip(min=0)
