"""Two heads on the embedder's vector and a text's wording. `training/wording.py` makes them."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from stilltrue.models.encoder import Floats
from stilltrue.models.heads import head
from stilltrue.records import Borrowed
from stilltrue.text.plain import fold

BUCKETS = 1 << 14
READ, PASSAGES = 4000, 2  # the characters of a turn that count, and its vectors
_SIZES = np.array([40, 150, 400])
_TOKEN = re.compile(r"\w+|[:\"?\n]")
_OPENING, _CLOSING = 160, 80  # characters: what frames a text stands at one of its ends


@dataclass(frozen=True, slots=True)
class Asking:
    """What a request asks of the past."""

    said: bool  # what was said, so that a date in it is when that was
    broad: bool  # about no one subject
    first: bool
    last: bool
    text: bool  # about a story, a translation or a paste


def grams(texts: Sequence[str]) -> list[int]:
    """The bucket of each word and pair of words. Each text of the sequence has its own."""
    found = set()
    for place, text in enumerate(texts):
        ends = text if len(text) <= _OPENING + _CLOSING else f"{text[:_OPENING]} {text[-_CLOSING:]}"
        words = ["^", *_TOKEN.findall(fold(ends)), f"#{len(text).bit_length()}"]
        found |= {f"{place} {gram}" for gram in (*words, *map(" ".join, pairwise(words)))}
    return sorted({zlib.crc32(gram.encode(errors="replace")) % BUCKETS for gram in found})


def with_length(vector: Floats, text: str) -> Floats:
    """People seldom type at length: how far it is past each of a few sizes."""
    past = np.clip(np.log((len(text) + 1) / _SIZES), 0, 1.5) / 2
    return np.concatenate([vector, past], dtype=np.float32)


def _odds(name: str, vector: Floats, texts: Sequence[str]) -> dict[str, float]:
    known, buckets = head(name), grams(texts)
    worded = known["grams"][buckets].sum(axis=0) / np.sqrt(len(buckets))
    odds = with_length(vector, texts[0]) @ known["meaning"] + worded + known["bias"]
    return dict(zip(known.setting("labels"), odds.tolist(), strict=True))


def asking(vector: Floats, request: str) -> Asking:
    bar = head("asking").setting("threshold")
    return Asking(
        **{name: odds >= bar for name, odds in _odds("asking", vector, [request]).items()}
    )


class Borrowing(NamedTuple):
    odds: float  # the log odds that a turn is not in the speaker's own words
    likeliest: Borrowed

    @property
    def kind(self) -> Borrowed | None:
        return self.likeliest if self.odds >= head("borrowed").setting("threshold") else None


def borrowing(passages: Floats, turn: str, before: str, opening: str) -> Borrowing:
    """From the turn's vectors and words, and the speaker's last turn and their first."""
    texts = [text[:READ].strip() for text in (turn, before, opening)]
    odds = _odds("borrowed", passages[:PASSAGES].mean(axis=0), texts)
    own, likeliest = odds.pop("own"), cast("Borrowed", max(odds, key=odds.__getitem__))
    return Borrowing(float(np.logaddexp.reduce(list(odds.values()))) - own, likeliest)


@cache
def talk_terms() -> frozenset[str]:
    """The terms with which requests ask what was said, and which name no subject."""
    return frozenset(head("asking").setting("talk"))
