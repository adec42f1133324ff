"""Rank episodes by meaning and words, helped by their neighbours, speaker and date."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.recall.bm25 import BM25
from stilltrue.recall.query import Query
from stilltrue.state.episode_index import NONE, USER, EpisodeIndex
from stilltrue.store import episode_features
from stilltrue.store.matrix import Floats, Mask, Rows, best_rows

# Scores are in standard deviations. docs/measurements.md says what the weights were chosen on.
MEANING, MEANING_OF_SITTING = 0.57, 0.55
WORDS, WORDS_OF_SITTING = 0.26, 0.17
ANSWERS, FOLLOWS = 0.17, 0.1
SPEAKER, FIRST_SPEAKER, OWNER = 2.2, 1.0, 0.6
IN_PERIOD, NEAR_PERIOD = 2.0, 1.8
LENGTH, ASKS, RECENT = 0.7, -0.65, 0.1
# A word in the turn itself, one and two before, and one and two after counts for this much.
AROUND = np.array([1, 0.7, 0.5, 0.5, 0.4], dtype=np.float32)
DATED, DATED_WHEN_ASKED, PERSONAL, NAMES = 0.55, 1.0, 0.35, 0.55

# In a larger memory, only the turns around the likeliest matches are scored in full.
SCORED_IN_FULL = 1000
_NEAREST, _BY_WORDS, _SEEDS, _SITTINGS, _REACH = 250, 800, 90, 10, 12
_WIDER_PAST = 20_000
_SIMILARITY_SPREAD, _USUAL_SIMILARITY = 0.11, 0.1
_DAY = 86400
_ASKS_OF_ASSISTANT = re.compile(r"(?i)\b(?:did you|you (?:said|told|gave|\w+ed))\b")
_CUE_BITS = np.array(
    [
        episode_features.DATED,
        episode_features.PERSONAL,
        episode_features.NAMES,
        episode_features.ASKS,
    ]
)
_HAS_CUE = (np.arange(256)[:, None] & _CUE_BITS > 0).astype(np.float32)


def rank(
    index: EpisodeIndex, query: Query, allowed: Mask, owner: str, count: int
) -> list[tuple[int, float, float]]:
    """The best rows, each with its score and its own similarity to the query."""
    if not allowed.any():
        return []
    ranking = _Ranking(index, query, allowed, owner)
    small = np.count_nonzero(allowed) <= SCORED_IN_FULL + count
    rows = np.flatnonzero(allowed) if small else ranking.shortlist(count)
    scores, similarity = ranking.score(rows)
    matching = np.flatnonzero((similarity > 0) | (ranking.words.bits[rows] > 0))
    best = matching[np.argsort(-scores[matching], kind="stable")[:count]]
    return list(zip(*(each[best].tolist() for each in (rows, scores, similarity)), strict=True))


class _Ranking:
    def __init__(self, index: EpisodeIndex, query: Query, allowed: Mask, owner: str) -> None:
        self._index, self._query, self._owner, self._allowed = index, query, owner, allowed
        self._filter = None if allowed.all() else allowed
        self.words = BM25(index, query.terms, self._filter)

    def shortlist(self, count: int) -> Rows:
        index, vector = self._index, self._query.vector
        wider = max(len(index) / _WIDER_PAST, 1) ** 0.5
        nearest, by_words, seeds_wanted = (int(n * wider) for n in (_NEAREST, _BY_WORDS, _SEEDS))
        found = [
            index.passages.nearest(vector, nearest + 2 * count, self._filter),
            self.words.best(by_words + 2 * count),
        ]
        if self._query.periods:
            dated = self._in_periods(index["at"]) > 0
            found.append(index.passages.nearest(vector, _NEAREST, dated & self._allowed))
        pool = self._distinct(found)
        similarity = index.passages.similarity(vector, pool) / _SIMILARITY_SPREAD
        words = self.words.by_term(pool).sum(axis=-1)
        shared = MEANING_OF_SITTING * similarity + WORDS_OF_SITTING * self.words.of_sitting(pool)
        match = MEANING * similarity + WORDS * words + shared
        seeds = pool[best_rows(match + self._circumstances(pool), seeds_wanted + count)]
        # A good match lifts its whole sitting, even if it is itself unlikely to be wanted.
        leaders = pool[best_rows(match, seeds_wanted // 2)]
        nearby = pool[best_rows(match, _SITTINGS)][:, None] + np.arange(-_REACH, _REACH + 1)
        around = self._around(np.concatenate([seeds, leaders]))
        return self._distinct([around.ravel(), nearby.ravel().clip(0, len(index) - 1)])

    def score(self, rows: Rows) -> tuple[Floats, Floats]:
        index = self._index
        around = self._around(rows)
        exists = (around != NONE) & self._allowed[around]
        involved, places = np.unique(np.where(exists, around, rows), return_inverse=True)
        places = places.reshape(around.shape)
        similarity = index.passages.similarity(self._query.vector, involved)
        meaning = (similarity - _USUAL_SIMILARITY) / _SIMILARITY_SPREAD
        by_term = self.words.by_term(involved)
        window = (by_term[places] * (exists * AROUND[:, None])[..., None]).max(axis=0)
        own = ((meaning + by_term.sum(axis=-1)) / 2)[places] * exists
        asked = index["cues"][around[1]] & episode_features.ASKS > 0
        sittings = index["sitting"][involved]
        sittings = np.searchsorted(np.sort(sittings), sittings)
        best_of_sitting = np.full(len(involved), -np.inf, dtype=np.float32)
        np.maximum.at(best_of_sitting, sittings, meaning)
        scores = (
            (MEANING * meaning + MEANING_OF_SITTING * best_of_sitting[sittings])[places[0]]
            + WORDS * window.sum(axis=-1)
            + WORDS_OF_SITTING * self.words.of_sitting(rows)
            + ANSWERS * own[1] * asked
            + FOLLOWS * own[2]
        )
        return scores + self._circumstances(rows), similarity[places[0]]

    def _around(self, rows: Rows) -> NDArray[Any]:
        """The rows, and their neighbours in the order of AROUND."""
        around = [rows]
        for link in (self._index["previous"], self._index["next"]):
            near = link[rows]
            around += [near, np.where(near == NONE, NONE, link[near])]
        return np.array(around)

    def _distinct(self, parts: list[Rows]) -> Rows:
        rows = np.sort(np.concatenate(parts))
        return rows[(np.diff(rows, prepend=NONE) > 0) & self._allowed[rows]]

    def _circumstances(self, rows: Rows) -> NDArray[Any]:
        index, query = self._index, self._query
        at, by_user = index["at"][rows], index["role"][rows] == USER
        cues = np.array([DATED + DATED_WHEN_ASKED * query.asks_when, PERSONAL, NAMES, ASKS])
        scores: NDArray[Any] = (
            LENGTH * np.log(index["length"][rows].clip(20, 400))
            + (_HAS_CUE * cues).sum(axis=1)[index["cues"][rows]]
            + RECENT / (1 + (index.latest_at - at) / (30 * _DAY))
            + self._in_periods(at)
        )
        if query.speakers:
            name, speaker = query.speakers[0], index["speaker"][rows]
            theirs = (
                (speaker == 0) & by_user
                if name == self._owner
                else speaker == episode_features.code_of(name)
            )
            scores += theirs * (FIRST_SPEAKER if query.speakers[1:] else SPEAKER)
        elif not _ASKS_OF_ASSISTANT.search(query.text):
            scores += OWNER * by_user
        return scores

    def _in_periods(self, at: NDArray[Any]) -> Any:
        scores: Any = 0
        for period in self._query.periods[:2]:
            start, end = period.start.timestamp(), period.end.timestamp()
            # What happened on a day is often told in the week after.
            scores += np.float32(NEAR_PERIOD) * ((at >= start - _DAY) & (at < end + 8 * _DAY))
            scores += np.float32(IN_PERIOD) * ((at >= start) & (at < end))
        return scores
