"""The first stage of noticing change: a cheap, permissive search for facts worth comparing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from stilltrue.consolidate.draft import Draft
from stilltrue.models.encoder import Floats
from stilltrue.records import DEPENDS_ON, Fact, Stages
from stilltrue.store.ledger import Ledger

# The judge is the costly step, so these caps keep a turn's cost level as the memory grows.
LINKED, MOST_LINKED = 0.42, 4
SIMILAR, MOST_SIMILAR = 0.6, 2
MOST_DEPENDENT = 8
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
    rests_on: str | None  # the part of life that the fact needs and the draft unsettles


def find(ledger: Ledger, draft: Draft, stages: Stages) -> list[Candidate]:
    said_at = draft.fact.said_at
    similarity = ledger.meaning.dot(draft.vectors.meaning)
    outdates = ledger.earlier.dot(draft.vectors.later)
    outdated_by = ledger.later.dot(draft.vectors.earlier)
    if not stages.learned_links:
        outdates = outdated_by = similarity
    unsettled = unsettled_by(draft) if stages.knock_on else set()

    def comparable(ids: Iterator[str]) -> Iterator[Fact]:
        for id in ids:
            # What is said outside any space bears on every space.
            fact = ledger.fact(id, draft.fact.space or ledger.space_of(id), said_at)
            if fact and fact.speaker == draft.fact.speaker and fact.status != "quarantined":
                yield fact

    def best(scores: Floats, floor: float, most: int, wanted: Callable[[Fact], bool]) -> list[Fact]:
        rows = np.flatnonzero(scores >= floor)
        rows = rows[np.argsort(-scores[rows], kind="stable")[:_MOST_SCANNED]]
        return list(islice(filter(wanted, comparable(ledger.ids[row] for row in rows)), most))

    def held(fact: Fact) -> bool:
        ended = fact.status == "rejected" or (fact.valid_to and fact.valid_to <= said_at)
        return fact.said_at <= said_at and not ended

    def came_later(fact: Fact) -> bool:
        return fact.confirmed_at > said_at and fact.status != "rejected"

    def alike(fact: Fact) -> bool:
        return held(fact) or came_later(fact) or fact.status == "rejected"

    dependent = np.full(len(outdates), -2.0, dtype=np.float32)
    for topic, needs in DEPENDS_ON.items():
        if unsettled.intersection(needs):
            rows = [row for id in ledger.by_topic[topic] if (row := ledger.row(id)) is not None]
            dependent[rows] = outdates[rows]
    similar = best(similarity, SIMILAR, MOST_SIMILAR, alike)
    earlier = [
        *best(outdates, LINKED, MOST_LINKED, held),
        *best(dependent, -1, MOST_DEPENDENT, lambda fact: held(fact) and fact.kind == "state"),
        *(fact for fact in similar if fact.said_at <= said_at),
    ]
    later = [
        *best(outdated_by, LINKED, MOST_LINKED, came_later),
        *(fact for fact in similar if fact.confirmed_at > said_at),
    ]
    found = []
    for facts, is_earlier, links in ((earlier, True, outdates), (later, False, outdated_by)):
        for fact in {fact.id: fact for fact in facts}.values():
            row = ledger.row(fact.id)
            cause = unsettled if is_earlier else _unsettled_by_stored(ledger, fact)
            needs = DEPENDS_ON.get((fact if is_earlier else draft.fact).topic, ())
            rests_on = next((part for part in needs if part in cause), None)
            found.append(
                Candidate(fact, is_earlier, float(similarity[row]), float(links[row]), rests_on)
            )
    return found


def unsettled_by(draft: Draft) -> set[str]:
    return {_UNSETTLES[tag] for tag in draft.implies if tag in _UNSETTLES}


def _unsettled_by_stored(ledger: Ledger, fact: Fact) -> set[str]:
    implied = (ledger.fact(id, fact.space, fact.said_at) for id in ledger.implications[fact.id])
    tags = (guess.claims[0].text for guess in implied if guess and guess.status != "rejected")
    return {_UNSETTLES[tag] for tag in tags if tag in _UNSETTLES}
