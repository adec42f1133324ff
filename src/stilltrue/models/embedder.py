"""Vectors for search, and the token count that budgets are kept in."""

import math
from collections.abc import Sequence

import numpy as np

from stilltrue.models.encoder import Encoder, Floats, clipped, unit
from stilltrue.models.hub import EMBEDDER, Checkpoint

PASSAGE_TOKENS = 160
_UNRELATED = (
    "My sister plays the cello.", "How do I sort a list?", "Rain is due on Tuesday.",
    "I paid off the loan.", "Whales are mammals.", "Thanks, that helps!", "We moved to Peru.",
    "Add salt and simmer.", "The match ended in a draw.", "My knee hurts.",
)  # fmt: skip


class Embedder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._encoder = Encoder(checkpoint)
        self._centre: Floats | int = 0
        if checkpoint != EMBEDDER:
            # Relevance thresholds assume that unrelated texts score near zero. Many models put
            # every pair above 0.7, which would let sensitive facts into every context.
            self._centre = self.embed(_UNRELATED).mean(axis=0)

    def embed(self, texts: Sequence[str]) -> Floats:
        """One unit vector for each text, from its first 256 tokens."""
        encodings = self._encoder.tokenize([text[:4000] for text in texts])
        return self._vectors([clipped(encoding.ids, 256) for encoding in encodings])

    def embed_passages(self, texts: Sequence[str], limits: Sequence[int]) -> list[Floats]:
        """For each text, a vector for each of its first `limit` passages."""
        rows: list[list[int]] = []
        ends = []
        for text, limit in zip(texts, limits, strict=True):
            ids = self._encoder.tokenize([text[: limit * PASSAGE_TOKENS * 8]])[0].ids
            body = ids[1:-1][: limit * PASSAGE_TOKENS]
            size = math.ceil(len(body) / math.ceil(len(body) / PASSAGE_TOKENS)) if body else 1
            rows += [[ids[0], *body[i : i + size], ids[-1]] for i in range(0, len(body) or 1, size)]
            ends.append(len(rows))
        return np.split(self._vectors(rows), ends[:-1])

    def count_tokens(self, line: str) -> int:
        """An over-estimate of what a chat model's tokenizer makes of a line and its line break."""
        pieces = len(self._encoder.tokenizer.encode(line, add_special_tokens=False))
        digits = sum(map(str.isdigit, line))
        foreign = len(line.encode()) - len(line.encode("ascii", "ignore"))
        return max(pieces + digits // 2 + foreign, math.ceil(len(line) / 3.8)) + 1

    def _vectors(self, rows: list[list[int]]) -> Floats:
        return unit(unit(self._encoder.pooled(rows)) - self._centre)
