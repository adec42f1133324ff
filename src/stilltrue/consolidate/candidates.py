"""The first stage of noticing change: a cheap, permissive search for facts worth comparing."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.consolidate.draft import Draft
from stilltrue.models.encoder import Floats
from stilltrue.models.labels import IMPLICATIONS
from stilltrue.records import DEPENDS_ON, Fact, Stages
from stilltrue.state.fact_cache import FactCache

# The judge is the costly step, so these caps keep a turn's cost level as the memory grows.
# Most remarks change nothing. One that sounds like news is searched for wider and lower.
LINKED, LOWER_FOR_NEWS = 0.38, 0.36
MOST_LINKED, MORE_FOR_NEWS = 2, 16
SIMILAR, MOST_SIMILAR = 0.55, 2
MOST_DEPENDENT, MOST_ON_TOPIC = 6, 2
MOST_LATER, MOST_LATER_ON_TOPIC, LOWER_FOR_LATER = 6, 2, 0.06
# Below this many facts, chance links are few and comparing is cheap, so the bars come down.
FULL_MEMORY, LOWER_FOR_FEW = 200, 0.45
_MOST_SCANNED = 400

# The part of life that each implication unsettles.
_UNSETTLES = {
    "moved": "home",
    "abroad": "home",
    "new_job": "work",
    "no_job": "work",
    "retired": "work",
    "injured": "health",
}


@dataclass(frozen=True, slots=True)
class Candidate:
    fact: Fact
    is_earlier: bool  # than the draft
    similarity: float
    link: float
    news: float  # how much the later of the two sounds like a change
    fullness: float  # of the memory, from 0 for one fact to 1
    rests_on: str | None  # the part of life that the fact needs and the draft unsettles
    unwanted: bool = False  # one of the two is rejected, in any wording
    together: float = 0  # how surely the two were said in one sitting


def find(
    cache: FactCache, draft: Draft, stages: Stages, only: Fact | None = None
) -> list[Candidate]:
    said_at = draft.fact.said_at
    similarity = cache.meaning.dot(draft.vectors.meaning)
    outdates = cache.earlier.dot(draft.vectors.later)
    outdated_by = cache.later.dot(draft.vectors.earlier)
    if not stages.learned_links:
        outdates = outdated_by = similarity
    unsettled = _unsettled_by(draft.implies) if stages.knock_on else set()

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

    def within(topics: Iterable[str]) -> Floats:
        return _only(outdates, [row for topic in topics for row in cache.rows_by_topic[topic]])

    def lasting(fact: Fact) -> bool:
        return held(fact) and fact.kind == "state"

    dependent = within(topic for topic, needs in DEPENDS_ON.items() if unsettled & set(needs))
    news = draft.traits["news"]
    fullness = min(math.log(max(len(similarity), 1), FULL_MEMORY), 1)
    floor = LINKED - LOWER_FOR_FEW * (1 - fullness)
    news_of_rows = cache.news.values
    similar = best(similarity, SIMILAR, MOST_SIMILAR, alike)
    earlier = [
        *best(
            outdates, floor - LOWER_FOR_NEWS * news, MOST_LINKED + int(MORE_FOR_NEWS * news), held
        ),
        *best(dependent, -1, MOST_DEPENDENT, lasting),
        *best(within(_topics_suggested(draft)), -1, MOST_ON_TOPIC, lasting),
        *(fact for fact in similar if fact.said_at <= said_at),
    ]
    # An import is read newest first, so this side must find what the other would have.
    as_news = outdated_by + LOWER_FOR_NEWS * news_of_rows
    suggesting = _only(as_news, _rows_suggesting(cache, draft.fact.topic))
    later = [
        *best(as_news, floor - LOWER_FOR_LATER, MOST_LATER, came_later),
        *best(suggesting, -1, MOST_LATER_ON_TOPIC * (draft.fact.kind == "state"), came_later),
        *(fact for fact in similar if fact.confirmed_at > said_at),
    ]
    if only:
        earlier, later = [only], []
    found = []
    for facts, is_earlier, links in ((earlier, True, outdates), (later, False, outdated_by)):
        for fact in {fact.id: fact for fact in facts}.values():
            row = cache.row(fact.id)
            cause = unsettled if is_earlier else _unsettled_by_stored(cache, fact)
            needs = DEPENDS_ON.get((fact if is_earlier else draft.fact).topic, ())
            rests_on = next((part for part in needs if part in cause), None)
            scores = float(similarity[row]), float(links[row])
            later_news = news if is_earlier else float(news_of_rows[row])
            unwanted = fact.status == "rejected"
            found.append(
                Candidate(fact, is_earlier, *scores, later_news, fullness, rests_on, unwanted)
            )
    return found


def _only(scores: NDArray[Any], rows: list[int]) -> Floats:
    kept = np.full(len(scores), -2.0, dtype=np.float32)
    kept[rows] = scores[rows]
    return kept


def _rows_suggesting(cache: FactCache, topic: str) -> list[int]:
    """The facts that imply something on this topic, or on one that it rests on."""
    climate = ["climate"] * (topic == "home")
    ids = (
        id for each in (topic, *DEPENDS_ON.get(topic, ()), *climate) for id in cache.implying[each]
    )
    rows = [row for id in ids if (row := cache.row(id)) is not None]
    return rows + [row for each in climate for row in cache.rows_by_topic[each]]


def _set_aside(fact: Fact, new: Fact) -> bool:
    return fact.status == "quarantined" or bool(fact.merged_into) or fact.id == new.id


def _topics_suggested(draft: Draft) -> set[str]:
    topics = {IMPLICATIONS[tag][0] for tag in draft.implies}
    # The weather outside someone's door says where they live.
    return topics | {"home"} if "climate" in (*topics, draft.fact.topic) else topics


def _unsettled_by(tags: Iterable[str]) -> set[str]:
    return {_UNSETTLES[tag] for tag in tags if tag in _UNSETTLES}


def _unsettled_by_stored(cache: FactCache, fact: Fact) -> set[str]:
    implied = (
        cache.fact(id, fact.space, fact.said_at) for id in cache.implications.get(fact.id, ())
    )
    tags = (guess.claims[0].text for guess in implied if guess and guess.status != "rejected")
    return _unsettled_by(tags)
