"""The fitted decision on a written sentence: was it said, and is it worth keeping?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stilltrue.models.encoder import Floats, log_odds, sigmoid
from stilltrue.models.heads import head

_TYPED_WORDS = 120  # a longer turn is more and more likely to be pasted


class Opinions(NamedTuple):
    """What the models make of a sentence. Each sees a long turn only in parts."""

    telling: float  # the reader's probability, for its passage
    surprise: float | None  # the writer's, in nats. None for the user's own sentence
    supported: float  # the gate's two probabilities
    lasting: float
    borrowed: float  # the log odds that the turn is fiction, a translation or a paste
    turn_words: int
    is_personal: bool

    def signs(self) -> list[float]:
        length = float(np.log(max(self.turn_words / _TYPED_WORDS, 1)))
        borrowed = float(sigmoid(np.array(self.borrowed, np.float32)))
        return [
            *map(log_odds, (self.telling, self.supported, self.lasting)),
            0.0 if self.surprise is None else float(np.log(self.surprise + 0.1)),
            self.surprise is None,
            length,
            length * (not self.is_personal),
            length > 0 and not self.is_personal,
            not self.is_personal,
            borrowed,
            borrowed * length,
        ]


def chances(opinions: Sequence[Opinions]) -> Floats:
    """For each sentence, the chance that it was said, and that if so it is worth keeping."""
    fitted, signs = head("worth"), np.array([each.signs() for each in opinions], np.float32)
    return sigmoid(signs @ fitted["weight"] + fitted["bias"])


def is_said(said: float) -> bool:
    return bool(said >= head("worth").setting("said"))


def is_wanted(said: float, worth: float, is_personal: bool) -> bool:
    """One that was not said is wanted too, for the quarantine, if it would have mattered."""
    bar = head("worth").setting
    if not is_personal and worth < bar("impersonal"):
        return False
    return bool(worth * (said if is_said(said) else 1) >= bar("kept"))
