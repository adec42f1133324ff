"""A classifier that reads two texts together. The judge and the gate are both one."""

from collections.abc import Callable, Sequence

import numpy as np

from stilltrue.models.adapter import Adapter
from stilltrue.models.encoder import Encoder, Floats, clipped, softmax
from stilltrue.text.plain import plain


class PairClassifier:
    def __init__(self, adapter: str, first_limit: int, form: Callable[[str], str] = plain) -> None:
        self.adapter = Adapter(adapter)
        self._encoder = Encoder(self.adapter.base, self.adapter, first_token=True)
        self._first_limit, self._form = first_limit, form

    def classify(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """A row of calibrated probabilities for each pair."""
        if not pairs:
            return np.zeros((0, len(self.adapter.offset)), dtype=np.float32)
        rows = []
        for pair in pairs:
            first, second = self._encoder.tokenize([self._form(text) for text in pair])
            rows.append(clipped(first.ids, self._first_limit) + clipped(second.ids, 128)[1:])
        return softmax(self.adapter.head(self._encoder.pooled(rows)))
