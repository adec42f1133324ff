"""Vectors for search, and the token count that budgets are kept in."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from stilltrue.models.encoder import Encoder, Floats, clipped, unit
from stilltrue.models.hub import EMBEDDER, Checkpoint

PASSAGE_TOKENS = 160
OPENING_TOKENS, SKETCH_TOKENS, MOST_SKETCHES = 48, 512, 8
_COMMON_BELOW = 4000  # a vocabulary lists its commonest pieces first
_UNRELATED = (
    "My sister plays the cello.", "How do I sort a list?", "Rain is due on Tuesday.",
    "I paid off the loan.", "Whales are mammals.", "Thanks, that helps!", "We moved to Peru.",
    "Add salt and simmer.", "The match ended in a draw.", "My knee hurts.",
)  # fmt: skip


class Embedder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._encoder = Encoder(checkpoint)
        self._centre: Floats | int = 0
        self._pieces: dict[int, Floats] = {}
        self.count_tokens = lru_cache(maxsize=4096)(self._count_tokens)
        if checkpoint != EMBEDDER:
            # Relevance thresholds assume that unrelated texts score near zero. Many models put
            # every pair above 0.7, which would let sensitive facts into every context.
            self._centre = self.embed(_UNRELATED).mean(axis=0)

    def embed(self, texts: Sequence[str], quick: bool = False) -> Floats:
        """One unit vector for each text, from its first 256 tokens."""
        encodings = self._encoder.tokenize([text[:4000] for text in texts])
        return self._vectors([clipped(encoding.ids, 256) for encoding in encodings], quick)

    def embed_passages(self, texts: Sequence[str], limit: int) -> list[Floats]:
        """For each text, a vector for each of its first `limit` passages."""
        rows: list[list[int]] = []
        ends = []
        for text in texts:
            ids = self._encoder.tokenize([text[: limit * PASSAGE_TOKENS * 8]])[0].ids
            body = ids[1:-1][: limit * PASSAGE_TOKENS]
            size = math.ceil(len(body) / math.ceil(len(body) / PASSAGE_TOKENS)) if body else 1
            rows += [[ids[0], *body[i : i + size], ids[-1]] for i in range(0, len(body) or 1, size)]
            ends.append(len(rows))
        return np.split(self._vectors(rows), ends[:-1]) if rows else []

    def sketch(self, texts: Sequence[str]) -> list[Floats]:
        """Quick vectors for long texts: the model reads the opening, and the rest is a sum of what
        it makes of each word piece alone.
        """
        rows = [encoding.ids for encoding in self._encoder.tokenize([t[:20_000] for t in texts])]
        if not rows:
            return []
        if unseen := sorted({piece for ids in rows for piece in ids} - self._pieces.keys()):
            alone = self._vectors([[rows[0][0], piece, rows[0][-1]] for piece in unseen])
            self._pieces.update(zip(unseen, alone - self._lone, strict=True))
        openings = self._vectors([clipped(ids, OPENING_TOKENS) for ids in rows])
        return [
            unit(self._sums(ids) + opening) for ids, opening in zip(rows, openings, strict=True)
        ]

    def _sums(self, ids: list[int]) -> Floats:
        ids, sums = ids[: SKETCH_TOKENS * MOST_SKETCHES], []
        for part in np.array_split(ids, math.ceil(len(ids) / SKETCH_TOKENS)):
            pieces, counts = np.unique(part, return_counts=True)
            weights = (np.sqrt(counts) * (pieces / (pieces + _COMMON_BELOW)) ** 2).astype(
                np.float32
            )
            vectors = np.array([self._pieces[piece] for piece in pieces.tolist()])
            sums.append(np.einsum("i,ij->j", weights, vectors))
        return unit(np.array(sums))

    @cached_property
    def _lone(self) -> Floats:
        """What any piece has in common with the others when it is embedded alone."""
        opening, closing = self._encoder.tokenize([""])[0].ids
        size = self._encoder.tokenizer.get_vocab_size()
        rows = [[opening, piece, closing] for piece in range(size // 12, size, size // 200)]
        mean: Floats = self._vectors(rows).mean(axis=0)
        return mean

    def _count_tokens(self, line: str) -> int:
        """An over-estimate of what a chat model's tokenizer makes of a line and its line break."""
        pieces = len(self._encoder.tokenizer.encode(line, add_special_tokens=False).ids)
        digits = sum(map(str.isdigit, line))
        foreign = len(line.encode()) - len(line.encode("ascii", "ignore"))
        return max(pieces + digits // 2 + foreign, math.ceil(len(line) / 3.8)) + 1

    def _vectors(self, rows: list[list[int]], quick: bool = False) -> Floats:
        return unit(unit(self._encoder.pooled(rows, quick)) - self._centre)
