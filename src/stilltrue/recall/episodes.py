"""Rank episodes by meaning and words, helped by their neighbours, speaker and date."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.models.encoder import Floats
from stilltrue.recall.catalog import UNREAD, Catalog
from stilltrue.recall.query import Query

# Scores are in standard deviations. docs/measurements.md says what the weights were chosen on.
MEANING, MEANING_OF_SITTING = 0.57, 0.55
WORDS, WORDS_OF_SITTING = 0.4, 0.17
ANSWERS, FOLLOWS = 0.17, 0.1
SPEAKER, FIRST_SPEAKER, OWNER = 2.2, 1.0, 0.6
IN_PERIOD, NEAR_PERIOD = 2.0, 1.8
LENGTH, ASKS, RECENT = 0.7, -0.65, 0.1
# A word in the turns around counts for this share of one in the turn itself.
BEFORE, TWO_BEFORE, AFTER, TWO_AFTER = 0.7, 0.5, 0.5, 0.4
DATED, DATED_WHEN_ASKED, PERSONAL, NAMES = 0.55, 1.0, 0.35, 0.55

_SIMILARITY_SPREAD = 0.11
_FEWEST_ROWS = 400
_DAY = 86400
_CUES = (
    re.compile(
        r"\b(?:yesterday|today|tomorrow|tonight|ago|last|next|recently|since|weekend|week|month"
        r"|years?|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b",
        re.IGNORECASE,
    ),
    re.compile(r"\b(?:i|my|we|our)\b", re.IGNORECASE),
    re.compile(r"[a-z] [A-Z][a-z]|[\"“]"),
)


def rank(
    catalog: Catalog, query: Query, allowed: NDArray[np.bool_], owner: str, count: int
) -> list[tuple[int, float, float]]:
    """The best rows, each with its score and its own similarity to the query."""
    if not allowed.any():
        return []
    similarity = catalog.similarity(query.vector) * allowed
    words = np.array([catalog.word_scores(t) for t in query.terms] or [0 * similarity]) * allowed
    scores = _matches(catalog, similarity, words, allowed) + _circumstances(catalog, query, owner)
    rows = np.flatnonzero(allowed & ((similarity > 0) | words.any(axis=0)))
    rows = rows[np.argsort(-scores[rows], kind="stable")[: count + 40]]
    weights = np.array([DATED + DATED_WHEN_ASKED * query.asks_when, PERSONAL, NAMES])
    scores[rows] += (_cues(catalog, rows)[:, None] >> np.arange(len(_CUES)) & 1) @ weights
    rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
    return list(zip(rows.tolist(), scores[rows].tolist(), similarity[rows].tolist(), strict=True))


def _matches(
    catalog: Catalog, similarity: Floats, words: Floats, allowed: NDArray[np.bool_]
) -> NDArray[Any]:
    previous, following, sitting = catalog["previous"], catalog["next"], catalog["sitting"]
    meaning = (similarity - similarity[allowed].mean()) / _SIMILARITY_SPREAD
    before, after = _at(words, previous), _at(words, following)
    around = (BEFORE * before, TWO_BEFORE * _at(before, previous), AFTER * after)
    window = np.maximum.reduce([words, *around, TWO_AFTER * _at(after, following)])
    own = (meaning + _standardised(words.sum(axis=0))) / 2
    return (  # type: ignore[no-any-return]
        MEANING * meaning
        + MEANING_OF_SITTING * _best_of(sitting, similarity) / _SIMILARITY_SPREAD
        + WORDS * _standardised(window.sum(axis=0))
        + WORDS_OF_SITTING * _standardised(sum(_best_of(sitting, term) for term in words))
        + ANSWERS * _at(own * catalog["asks"], previous)
        + FOLLOWS * _at(_at(own, previous), previous)
    )


def _circumstances(catalog: Catalog, query: Query, owner: str) -> NDArray[Any]:
    at = catalog["at"]
    scores: NDArray[Any] = (
        LENGTH * np.log(catalog["length"].clip(20, 400))
        + ASKS * catalog["asks"]
        + RECENT / (1 + (at.max() - at) / (30 * _DAY))
    )
    if query.speakers:
        name = query.speakers[0]
        voices = [v for v in catalog.voices if (v.speaker or (v.role == "user" and owner)) == name]
        scores += catalog.spoken_by(voices) * (FIRST_SPEAKER if query.speakers[1:] else SPEAKER)
    elif not re.search(r"(?i)\b(?:did you|you (?:said|told|gave|\w+ed))\b", query.text):
        scores += OWNER * catalog.spoken_by([v for v in catalog.voices if v.role == "user"])
    for period in query.periods[:2]:
        start, end = period.start.timestamp(), period.end.timestamp()
        # What happened on a day is often told in the week after.
        scores += NEAR_PERIOD * ((at >= start - _DAY) & (at < end + 8 * _DAY))
        scores += IN_PERIOD * ((at >= start) & (at < end))
    return scores


def _cues(catalog: Catalog, rows: NDArray[Any]) -> NDArray[Any]:
    """One bit for each sign that a turn tells something: a time, the first person, a name."""
    cues = catalog["cues"]
    for row, episode in catalog.episodes(rows[cues[rows] == UNREAD].tolist()).items():
        found = (cue.search(episode.text, 0, 2000) for cue in _CUES)
        cues[row] = sum(1 << place for place, match in enumerate(found) if match)
    return cues[rows].clip(min=0)  # type: ignore[no-any-return]


def _at(values: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """Each episode's value at another row, or zero where it has no such neighbour."""
    return values[..., rows] * (rows >= 0)  # type: ignore[no-any-return]


def _best_of(sitting: NDArray[Any], values: Floats) -> Any:
    best = np.zeros_like(values)
    np.maximum.at(best, sitting, values)
    return best[sitting]


def _standardised(values: Any) -> Any:
    # A small memory is padded with zeros, or a match in it could never stand out.
    rows = max(len(values), _FEWEST_ROWS)
    mean = float(values.sum()) / rows
    variance = float((values * values).sum()) / rows - mean * mean
    return (values - mean) / variance**0.5 if variance > 1e-20 else 0 * values
