"""The fitted decision on change: which pairs are worth judging, and how likely a change is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stilltrue.models.encoder import Floats, sigmoid
from stilltrue.models.heads import head
from stilltrue.models.labels import VERDICTS

_IS_CHANGE = np.array([verdict not in ("compatible", "repeat") for verdict in VERDICTS])


class Signs(NamedTuple):
    """What is known of pairs before the judge reads them: a number for all, or for each."""

    link: ArrayLike
    similarity: ArrayLike
    news: ArrayLike  # how much the later one sounds like a change
    suggested: ArrayLike  # the later one implies something about the earlier one's part of life

    def table(self) -> Floats:
        return np.stack(np.broadcast_arrays(*self), axis=-1).astype(np.float32)


class Thresholds(NamedTuple):
    """`training/change.py` fits them."""

    worth_judging: float  # log odds of a change, by the signs alone
    most_judged: int
    doubt: float
    supersede: float
    confirm: float


def thresholds() -> Thresholds:
    return Thresholds(*map(head("change").setting, Thresholds._fields))


def prospects(signs: Floats) -> Floats:
    """The log odds of a change, for each row of signs."""
    fitted = head("change")
    odds: Floats = signs @ fitted["prospect.weight"] + fitted["prospect.bias"]
    return odds


def evidence(verdicts: Floats, signs: Floats) -> Floats:
    """For each pair, the judge's log odds of a change and of its being stated, then the signs."""
    changed, stated = verdicts[:, _IS_CHANGE].sum(axis=1), verdicts[:, VERDICTS.index("stated")]
    ratios = ((changed, verdicts[:, ~_IS_CHANGE].sum(axis=1)), (stated, changed - stated))
    return np.column_stack([*(np.log((a + 1e-4) / (b + 1e-4)) for a, b in ratios), signs])


def chances(verdicts: Floats, signs: Floats) -> Floats:
    """For each pair, the chance of a change, and that if there is one it was stated."""
    fitted = head("change")
    odds = evidence(verdicts, signs) @ fitted["chance.weight"] + fitted["chance.bias"]
    return sigmoid(odds)
