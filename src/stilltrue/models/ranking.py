"""Turn several signs of relevance into one probability. `training/ranking.py` fits the weights.

Each function gives the signs that one of those probabilities is made from, as numbers or columns.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from stilltrue.models.encoder import Floats, log_odds
from stilltrue.models.heads import head
from stilltrue.models.relevance import Intent
from stilltrue.text.terms import term_set

Signs = Sequence[Any]


def chance(name: str, signs: Signs) -> Floats:
    *weights, bias = head("ranking")[name]
    odds = sum(weight * sign for weight, sign in zip(weights, signs, strict=True)) + bias
    found: Floats = np.asarray(0.5 + 0.5 * np.tanh(odds / 2), np.float32)
    return found


def word_weights(holders: Sequence[int], among: int) -> list[float]:
    """Each of a query's terms by its rarity, as a share of them all."""
    rarity = [math.log(2 + among / (1 + count)) for count in holders]
    return [each / sum(rarity) for each in rarity]


def matched(similarity: Any, words: Any) -> Signs:
    """Whether a text is what a query looks for, by plain similarity and its share of the words."""
    return similarity, words


def found(learned: Any, similarity: Any, words: Any) -> Signs:
    """The same, for a statement that the relevance model has read."""
    return learned, similarity, words


def needed(intent: Intent, learned: Any, best: float, similarity: Any, words: Any) -> Signs:
    """Whether an answer should use a statement. `best` is the highest `learned` of any."""
    return learned, best, similarity, words, _log_odds(intent.impersonal)


def assumed(
    intent: Intent, asked: Collection[str], old: tuple[str, Floats], new: tuple[str, Floats]
) -> Signs:
    """Whether a request with these terms rests on `old`, which `new` has outdated."""
    (old_text, old_vector), (new_text, new_vector) = old, new
    was, now = term_set(old_text), term_set(new_text)
    return (
        *(intent.assumes @ vector for vector in (old_vector, new_vector)),
        *(intent.needs @ vector for vector in (old_vector, new_vector)),
        *(min(len(part.intersection(asked)), 2) for part in (was - now, now - was, was & now)),
        _log_odds(intent.impersonal),
        log_odds(intent.presumes),
        intent.recalls,  # "where do I live" is near the old town, and rests on neither
    )


def _log_odds(probability: float) -> float:
    return log_odds(min(max(probability, 0.01), 0.99))
