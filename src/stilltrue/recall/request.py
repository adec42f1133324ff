"""What a request bears on: how much each fact matters to it, and what it may be shown."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.models.labels import TOPICS
from stilltrue.models.linker import Description
from stilltrue.policy.view import View
from stilltrue.recall import episodes
from stilltrue.recall.query import Query
from stilltrue.recall.search import fact_relevance
from stilltrue.records import CRITICAL, Fact, Stages
from stilltrue.state.fact_table import UNUSABLE
from stilltrue.store.account import ticks
from stilltrue.store.matrix import Floats, Mask, best_rows, descending

RELEVANT = 0.3
ON_ITS_TOPIC, OFF_ITS_TOPIC = 0.12, 0.28  # the relevance that a sensitive fact needs
# On any other topic, such as a hobby, a request is not about the private side of it.
_PRIVATE_TOPICS = frozenset({"health", "diet", "money", "sexuality", "beliefs", "legal"})
CARRIED = 0.33
_ANCHORS, _TURNS = 5, 12


@dataclass(frozen=True, slots=True)
class Request:
    query: Query
    about: Description
    turns: list[tuple[int, float, float]]  # the best rows, with their scores and similarities
    hurried: bool  # it does not wait for an older turn to be read, and so cannot quote it

    def bar(self, topic: str) -> float:
        """Health, money and the like are shown only to a request that bears on them this much."""
        on_topic = topic in _PRIVATE_TOPICS and self.about.topics[topic] >= 0.4
        return ON_ITS_TOPIC if on_topic else OFF_ITS_TOPIC

    def may_see(self, said: Description, relevance: float) -> bool:
        guarded = said.is_sensitive and said.critical < CRITICAL
        return not guarded or relevance >= self.bar(said.topic)


@dataclass(frozen=True, slots=True)
class Rated:
    fact: Fact
    row: int
    relevance: float  # of its own words
    carried: float  # how likely it is to change something that the request is about
    sensitive: bool
    critical: bool
    allowed: bool


def read_request(view: View, query: Query, hurried: bool) -> Request:
    """Within `view.reading()`. The linker runs on another core while the turns are ranked."""
    with ThreadPoolExecutor(1) as beside:
        reading = beside.submit(lambda: view.models.linker.describe([query.text], quick=True))
        allowed = view.index.visible(view.scope.space, spoken=True)
        turns = episodes.rank(view.index, query, allowed, view.scope.user, _TURNS)
        return Request(query, reading.result()[0], turns, hurried)


class Ratings:
    """Every fact's bearing on one request, in columns. A record is made only for those used."""

    def __init__(self, view: View, request: Request, stages: Stages) -> None:
        self._view = view
        self._rated: dict[int, Rated] = {}
        self.table = table = view.table()
        self.status = table.statuses(ticks(view.now))
        self.usable: Mask = self.status != UNUSABLE
        self.relevance = fact_relevance(view, request.query)
        self.carried = np.zeros_like(self.relevance)
        self.importance = table["standing"]
        if stages.carry_change:
            self.carried = self._carried(request)
            consequence = 0.5 * view.cache.news.values + 0.5 * table.is_cause
            self.importance = self.importance + consequence * (0.5 + table.place)
        bars = np.array([request.bar(topic) for topic in TOPICS])[table["topic"]]
        cleared = (self.relevance >= bars) | (self.carried >= CARRIED)
        self.allowed: Mask = self.usable & (cleared | ~table["sensitive"] | table["critical"])
        self.score = self.relevance + 0.8 * self.carried + 0.25 * self.importance

    def get(self, id: str) -> Rated | None:
        row = self._view.cache.row(id)
        return self.at(row) if row is not None and self.usable[row] else None

    def at(self, row: int) -> Rated:
        return self._rated.get(row) or self._rated.setdefault(row, self._rate(row))

    def _rate(self, row: int) -> Rated:
        fact = self._view.fact(self._view.cache.ids[row])
        assert fact
        traits = self.table["sensitive"][row], self.table["critical"][row], self.allowed[row]
        return Rated(fact, row, float(self.relevance[row]), float(self.carried[row]), *traits)

    def best(self, wanted: Mask, by: NDArray[Any] | None = None) -> Iterator[Rated]:
        """The wanted facts, highest first, and of equals the latest said."""
        rows = np.flatnonzero(wanted)
        order = self.table.place[rows].astype(np.float64)
        if by is not None:
            order = by[rows] + order * 1e-7
        return (self.at(int(rows[place])) for place in descending(order))

    def _carried(self, request: Request) -> Floats:
        """Change that the judge did not act on can still matter: follow the links one step."""
        cache, place = self._view.cache, self.table.place
        carried: Floats = (0.7 * cache.later.dot(request.about.earlier)).clip(min=0)
        relevant = np.flatnonzero(self.usable & (self.relevance >= RELEVANT))
        for row in relevant[best_rows(self.relevance[relevant], _ANCHORS)].tolist():
            anchor = self._view.fact(cache.ids[row])
            assert anchor
            links = cache.later.dot(cache.earlier.vectors(row))
            links[[r for by in anchor.outdated_by if (r := cache.row(by)) is not None]] = 1
            weight = min(float(self.relevance[row]) / 0.5, 1)
            np.maximum(carried, weight * links * (place > place[row]), out=carried)
        return carried
