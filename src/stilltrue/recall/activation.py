"""Spreading activation: from the best facts, along edges and shared names, down to turns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from stilltrue.policy.view import View
from stilltrue.recall.inferred import stands
from stilltrue.records import Hit
from stilltrue.text.names import name_terms

# docs/measurements.md says what these were chosen on.
SEEDS, DECAY = 10, 0.7
_NAMING_SEEDS, _MOST_SHARING = 3, 8  # a commoner name joins nothing in particular
TO_TURNS = 3  # standard deviations of a turn's score, for a fact of relevance 1


class Activation(NamedTuple):
    strength: float
    path: tuple[str, ...]  # a fact; then any edge, and the fact that is reached


def activate(view: View, seeds: Iterable[Hit]) -> dict[str, Activation]:
    """Each fact that the seeds reach, by its strongest path."""
    own = {hit.id: hit.score for hit in seeds}
    found = {id: Activation(score, (id,)) for id, score in own.items()}
    for edge in view.store.inferences.conducting(own):
        ends = edge.sources.split()
        for start, end in (ends, ends[::-1]):
            offered = Activation(DECAY * own.get(start, 0), (start, edge.id, end))
            if offered.strength > found.get(end, (0,))[0] and stands(view, edge):
                found[end] = offered
    for start in islice(own, _NAMING_SEEDS):
        for end, share in _sharing_a_name(view, start):
            offered = Activation(DECAY * share * own[start], (start, end))
            if offered.strength > found.get(end, (0,))[0]:
                found[end] = offered
    return found


def _sharing_a_name(view: View, id: str) -> Iterator[tuple[str, float]]:
    """The facts about a person or thing that this one names. The rarer the name, the stronger."""
    cache = view.cache
    for term in sorted(name_terms(cache.stored[id].text)):
        if len(rows := cache.rows_with(term)) <= _MOST_SHARING:
            facts = (view.fact(cache.ids[row]) for row in rows if cache.ids[row] != id)
            others = [fact for fact in facts if fact and fact.status == "current"]
            yield from ((fact.id, len(others) ** -0.5) for fact in others)


def lifted_facts(hits: Iterable[Hit], active: Mapping[str, Activation]) -> list[Hit]:
    def lifted(hit: Hit) -> Hit:
        strength, path = active.get(hit.id, (0, ()))
        return replace(hit, score=strength, path=path) if strength > hit.score else hit

    return sorted(map(lifted, hits), key=lambda hit: -hit.score)


def by_episode(view: View, active: Mapping[str, Activation]) -> dict[str, Activation]:
    """Each turn takes the strongest activation of the facts that it states."""
    facts = ((view.fact(id), each) for id, each in sorted(active.items(), key=lambda pair: pair[1]))
    return {source: each for fact, each in facts if fact for source in fact.sources}
