"""The relevance model's vectors for the user's short turns about themselves."""

import numpy as np

from stilltrue.store import Store
from stilltrue.store.matrix import Column, Matrix
from stilltrue.store.vectors import unpacked_said


class SaidTurns:
    """`rows` gives each one's row in the index of episodes."""

    def __init__(self, store: Store, seqs: Column) -> None:
        self._store, self._seqs, self._seen = store, seqs, 0
        self.vectors, self.rows, self.sensitive = Matrix(), Column(np.intp), Column(np.bool_)

    def catch_up(self) -> None:
        if found := self._store.vectors.said_turns(self._seen):
            seqs, episodes, records = zip(*found, strict=True)
            codes, sensitive = unpacked_said(records)
            self.vectors.extend(codes)
            self.sensitive.extend(sensitive > 0.5)
            self.rows.extend(np.searchsorted(self._seqs.values, episodes))
            self._seen = seqs[-1]
