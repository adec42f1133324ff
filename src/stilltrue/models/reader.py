"""Find the words of a message in which the speaker asserts something."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from tokenizers import Encoding

from stilltrue.models.encoder import Adapter, Encoder, Floats, softmax
from stilltrue.models.labels import TAGS
from stilltrue.text.clauses import clauses
from stilltrue.text.dates import without_datelines
from stilltrue.text.plain import fold
from stilltrue.text.secrets import secret_spans
from stilltrue.text.statements import is_latin, with_qualifier, without_greeting
from stilltrue.text.wrappers import own_words

ASSERTED = 0.6
# The corpus has far more jokes and role-play than real chat, so the odds of a fact are raised.
LEANING = 3.0
_WINDOW = 256
_MARGIN = 32
_BEGINS, _INSIDE = (TAGS.index(tag) for tag in ("begins", "inside"))
_WORD = re.compile(r"[^\s—]+")
_EDGES = " \t\r\n.,;:!?-–—"


@dataclass(frozen=True, slots=True)
class Assertion:
    start: int
    end: int
    score: float


@dataclass(frozen=True, slots=True)
class Reading:
    assertions: tuple[Assertion, ...]


class Reader:
    def __init__(self) -> None:
        self._adapter = Adapter("reader")
        self._encoder = Encoder(self._adapter.base, self._adapter)

    def read(self, messages: Sequence[str], leaning: float = LEANING) -> list[Reading]:
        texts = [without_greeting(without_datelines(own_words(message))) for message in messages]
        encodings = self._encoder.tokenize([fold(text) for text in texts])
        return [
            _reading(text, encoding, shares, leaning)
            for text, encoding, shares in zip(texts, encodings, self._tag(encodings), strict=True)
        ]

    def _tag(self, encodings: list[Encoding]) -> list[Floats]:
        """Each tag's probability at each token between the opening and closing ones."""
        rows, places = [], []
        for number, encoding in enumerate(encodings):
            opening, *body, closing = encoding.ids
            for start in range(0, len(body), _WINDOW):
                # Each window also sees how the message opens, where "proofread this" would be.
                before = body[:_MARGIN] + body[start - _MARGIN : start] if start else []
                rows.append([opening, *before, *body[start : start + _WINDOW + _MARGIN], closing])
                places.append((number, start, 1 + len(before)))
        shares = [np.zeros((len(e) - 2, len(TAGS)), dtype=np.float32) for e in encodings]
        for row, states in self._encoder.states(rows):
            number, start, skipped = places[row]
            window = shares[number][start : start + _WINDOW]
            window[:] = softmax(self._adapter.head(states[skipped : skipped + len(window)]))
        return shares


def _reading(text: str, encoding: Encoding, shares: Floats, leaning: float) -> Reading:
    secrets = secret_spans(text)
    assertions: list[Assertion] = []
    for start, end, score in _runs(text, encoding, shares, leaning):
        start = max(with_qualifier(text, start), assertions[-1].end if assertions else 0)
        words = text[start:end]
        end -= len(words) - len(words.rstrip(_EDGES))
        start += len(words) - len(words.lstrip(_EDGES))
        words = text[start:end]
        secret = any(a < end and start < b for a, b in secrets)
        if len(words.split()) > 1 and is_latin(words) and score >= ASSERTED and not secret:
            assertions.append(Assertion(start, end, score))
    return Reading(tuple(assertions))


def _runs(
    text: str, encoding: Encoding, shares: Floats, leaning: float
) -> Iterator[tuple[int, int, float]]:
    """Runs of whole words that are asserted, with their mean probability."""
    spans = [match.span() for match in _WORD.finditer(text)]
    if not spans or not len(shares):
        return
    token_ends = [end for _, end in encoding.offsets[1:-1]]
    first_tokens = np.searchsorted(token_ends, [start for start, _ in spans], side="right")
    by_word = shares[np.minimum(first_tokens, len(shares) - 1)]
    asserted = by_word[:, _BEGINS] + by_word[:, _INSIDE]
    asserted = leaning * asserted / (leaning * asserted + 1 - asserted)
    begins = (by_word[:, _BEGINS] > by_word[:, _INSIDE]).tolist()
    for first, end in clauses(fold(text), spans, asserted.tolist(), begins):
        yield spans[first][0], spans[end - 1][1], float(asserted[first:end].mean())
