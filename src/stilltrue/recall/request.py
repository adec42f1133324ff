"""What a request bears on: how much each fact matters to it, and what it may be shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.models import ranking
from stilltrue.models.linker import Description
from stilltrue.policy.view import View
from stilltrue.recall import episodes
from stilltrue.recall.query import Query, reading_intent
from stilltrue.recall.search import WORDS, fact_signs, turn_words
from stilltrue.records import CRITICAL, Episode, Fact, Stages
from stilltrue.state.fact_table import UNUSABLE
from stilltrue.store.account import ticks
from stilltrue.store.matrix import Floats, Mask, best_rows, descending

# The probability of being needed from which a statement is shown, and a sensitive one.
NEEDED, NEEDED_IF_SENSITIVE = 0.02, 0.1
IMPERSONAL = 0.6  # the probability from which a request is taken for impersonal
RELEVANT = 0.3  # the plain similarity from which two texts are on one subject
# What a passage must reach when the request does not ask for it: a document, and a past chat.
_UNASKED_DOCUMENT, _UNASKED_CHAT = 0.45, 0.6
_RECALLS = 0.3
CARRIED = 0.33
_ANCHORS, _TURNS, _SAID_TURNS = 8, 12, 8


@dataclass(frozen=True, slots=True)
class Request:
    query: Query
    turns: list[tuple[int, float, float]]  # the best rows, with their scores and similarities
    hurried: bool  # it does not wait for an older turn to be read, and so cannot quote it

    @property
    def is_impersonal(self) -> bool:
        return self.query.intent.impersonal >= IMPERSONAL

    @property
    def recalls(self) -> bool:
        """Whether it asks for what was said before."""
        asking = self.query.asking
        return asking.said or asking.text or self.query.intent.recalls >= _RECALLS

    def bar(self, episode: Episode) -> float:
        """The similarity from which a passage of this episode is worth quoting."""
        if self.recalls:
            return RELEVANT
        if episode.is_owners or episode.role == "assistant":
            return _UNASKED_CHAT
        return _UNASKED_DOCUMENT if self.is_impersonal else RELEVANT

    def may_see(self, about: Description, said: Floats, meaning: Floats) -> bool:
        """Health, money and the like are shown only to a request that needs them."""
        if not about.is_sensitive or about.critical >= CRITICAL:
            return True
        intent, similarity = self.query.intent, meaning @ self.query.vector
        learned = float(said @ intent.needs)
        need = ranking.chance("needed", ranking.needed(intent, learned, learned, similarity, 0))
        return bool(need >= NEEDED_IF_SENSITIVE)


@dataclass(frozen=True, slots=True)
class Rated:
    fact: Fact
    row: int
    relevance: float  # of its own words to the request's
    need: float  # the probability that a good answer would use it
    carried: float  # how likely it is to change something that the request needs
    sensitive: bool
    critical: bool
    allowed: bool


def read_request(view: View, query: Query, hurried: bool) -> Request:
    """Within `view.reading()`."""
    with reading_intent(query):
        allowed = view.index.visible(view.scope.space, spoken=True)
        turns = episodes.rank(view.index, query, allowed, view.scope.user, _TURNS)
    return Request(query, turns, hurried)


class Ratings:
    """Every fact's bearing on one request, in columns. A record is made only for those used."""

    def __init__(self, view: View, request: Request, stages: Stages) -> None:
        self._view, self._query = view, request.query
        self._rated: dict[int, Rated] = {}
        self.table = table = view.table()
        self.status = table.statuses(ticks(view.now))
        self.usable: Mask = self.status != UNUSABLE
        learned, similarity, words = fact_signs(view, request.query)
        self.relevance = similarity + WORDS * words
        self._best = float(learned[self.usable].max(initial=0))
        self.need = self._need(learned, similarity, words)
        self.carried = self._carried() if stages.carry_change else np.zeros_like(self.need)
        cleared = (self.need >= NEEDED_IF_SENSITIVE) | (self.carried >= CARRIED)
        self.allowed: Mask = self.usable & (cleared | ~table["sensitive"] | table["critical"])

    def get(self, id: str) -> Rated | None:
        row = self._view.cache.row(id)
        return self.at(row) if row is not None and self.usable[row] else None

    def at(self, row: int) -> Rated:
        return self._rated.get(row) or self._rated.setdefault(row, self._rate(row))

    def _rate(self, row: int) -> Rated:
        fact = self._view.fact(self._view.cache.ids[row])
        assert fact
        traits = self.table["sensitive"][row], self.table["critical"][row], self.allowed[row]
        scores = float(self.relevance[row]), float(self.need[row]), float(self.carried[row])
        return Rated(fact, row, *scores, *traits)

    def best(self, wanted: Mask, by: NDArray[Any] | None = None) -> Iterator[Rated]:
        """The wanted facts, highest first, and of equals the latest said."""
        rows = np.flatnonzero(wanted)
        order = self.table.place[rows].astype(np.float64)
        if by is not None:
            order = by[rows] + order * 1e-7
        return (self.at(int(rows[place])) for place in descending(order))

    def needed_turns(self) -> list[tuple[float, int]]:
        """The need and the row of each of the user's short turns that is needed, highest first."""
        index, query = self._view.index, self._query
        if query.asking.said:
            return []  # those are quoted as excerpts, with their answers
        said = index.said
        learned = said.vectors.dot(query.intent.needs)
        learned[~index.visible(self._view.scope.space)[said.rows.values]] = -1
        places = best_rows(learned, _SAID_TURNS)
        places = places[learned[places] > 0]
        rows = said.rows.values[places]
        similarity = index.passages.similarity(query.vector, rows)
        need = self._need(learned[places], similarity, turn_words(index, query, rows))
        kept = need >= np.where(said.sensitive.values[places], NEEDED_IF_SENSITIVE, NEEDED)
        return sorted(zip(need[kept].tolist(), rows[kept].tolist(), strict=True), reverse=True)

    def _need(self, learned: Floats, similarity: Floats, words: Floats) -> Floats:
        best = max(self._best, float(learned.max(initial=0)))
        signs = ranking.needed(self._query.intent, learned, best, similarity, words)
        return ranking.chance("needed", signs)

    def _carried(self) -> Floats:
        """Change that the judge did not act on can still matter: follow the links one step."""
        cache, place = self._view.cache, self.table.place
        carried = np.zeros_like(self.need)
        needed = np.flatnonzero(self.usable & (self.need >= NEEDED))
        for row in needed[best_rows(self.need[needed], _ANCHORS)].tolist():
            anchor = self._view.fact(cache.ids[row])
            assert anchor
            links = cache.later.dot(cache.earlier.vectors(row))
            links[[r for by in anchor.outdated_by if (r := cache.row(by)) is not None]] = 1
            weight = min(float(self.need[row]) / 0.3, 1)
            np.maximum(carried, weight * links * (place > place[row]), out=carried)
        return carried
