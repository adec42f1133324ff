"""The first stage of noticing change: a cheap, permissive search for facts worth comparing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.consolidate.draft import Draft
from stilltrue.models.change import Signs, prospects, thresholds
from stilltrue.models.labels import topics_unsettled
from stilltrue.records import DEPENDS_ON, Fact, Stages
from stilltrue.state.fact_cache import FactCache

# A repeat has no link to what it repeats, so the most alike are compared too.
SIMILAR, MOST_SIMILAR = 0.6, 2
MOST_UNSETTLED = 3  # a knock-on may have no link at all, so its topic is searched too
_MOST_SCANNED = 400


@dataclass(frozen=True, slots=True)
class Candidate:
    fact: Fact
    is_earlier: bool  # than the draft
    similarity: float
    signs: tuple[float, ...]
    together: bool = False  # the two were said in one sitting

    @property
    def unwanted(self) -> bool:
        """It stays rejected in any wording."""
        return self.fact.status == "rejected"


def find(
    cache: FactCache, draft: Draft, stages: Stages, only: Fact | None = None
) -> list[Candidate]:
    said_at, limits = draft.fact.said_at, thresholds()
    similarity = cache.meaning.dot(draft.vectors.meaning)
    outdates = cache.earlier.dot(draft.vectors.later)
    outdated_by = cache.later.dot(draft.vectors.earlier)
    if not stages.learned_links:
        outdates = outdated_by = similarity

    def among(rows: Iterable[int | None]) -> NDArray[np.bool_]:
        marked = np.zeros(len(similarity), dtype=bool)
        marked[[row for row in rows if row is not None]] = stages.implications
        return marked

    topic = draft.fact.topic
    unsettled = among(r for t in topics_unsettled(draft.implies) for r in cache.rows_by_topic[t])
    implying = (id for part in (topic, *DEPENDS_ON.get(topic, ())) for id in cache.implying[part])
    unsettling = among(map(cache.row, implying))
    as_earlier = Signs(outdates, similarity, draft.traits["news"], unsettled).table()
    # An import is read newest first, so this side must find what the other would have.
    as_later = Signs(outdated_by, similarity, cache.news.values, unsettling).table()

    def comparable(ids: Iterator[str]) -> Iterator[Fact]:
        for id in ids:
            # What is said outside any space bears on every space.
            fact = cache.fact(id, draft.fact.space or cache.space_of(id), said_at)
            if fact and fact.speaker == draft.fact.speaker and not _set_aside(fact, draft.fact):
                yield fact

    def best(
        scores: NDArray[Any], floor: float, most: int, wanted: Callable[[Fact], bool]
    ) -> list[Fact]:
        rows = np.flatnonzero(scores >= floor)
        rows = rows[np.argsort(-scores[rows], kind="stable")[:_MOST_SCANNED]]
        return list(islice(filter(wanted, comparable(cache.ids[row] for row in rows)), most))

    def held(fact: Fact) -> bool:
        ended = fact.status == "rejected" or (fact.valid_to and fact.valid_to <= said_at)
        return fact.said_at <= said_at and not ended

    def came_later(fact: Fact) -> bool:
        return fact.confirmed_at > said_at and fact.status != "rejected"

    def alike(fact: Fact) -> bool:
        return held(fact) or came_later(fact) or fact.status == "rejected"

    similar = best(similarity, SIMILAR, MOST_SIMILAR, alike)
    earlier = best(prospects(as_earlier), limits.worth_judging, limits.most_judged, held)
    earlier += best(np.where(unsettled, outdates, -2), -1, MOST_UNSETTLED, held)
    earlier += [fact for fact in similar if fact.said_at <= said_at]
    later = best(prospects(as_later), limits.worth_judging, limits.most_judged, came_later)
    later += best(np.where(unsettling, outdated_by, -2), -1, MOST_UNSETTLED, came_later)
    later += [fact for fact in similar if fact.confirmed_at > said_at]
    if only:
        earlier, later = [only], []
    return [
        Candidate(fact, is_earlier, float(similarity[row]), tuple(signs[row].tolist()))
        for facts, is_earlier, signs in ((earlier, True, as_earlier), (later, False, as_later))
        for fact in {fact.id: fact for fact in facts}.values()
        if (row := cache.row(fact.id)) is not None
    ]


def _set_aside(fact: Fact, new: Fact) -> bool:
    return fact.status == "quarantined" or bool(fact.merged_into) or fact.id == new.id
