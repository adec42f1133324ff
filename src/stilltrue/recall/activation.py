"""Spreading activation: from the best facts, along confirmed edges, and down to their turns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from stilltrue.policy.view import View
from stilltrue.recall.inferred import stands
from stilltrue.records import Hit

# docs/measurements.md says what these were chosen on.
SEEDS, DECAY = 10, 0.7
TO_TURNS = 3  # standard deviations of a turn's score, for a fact of relevance 1


class Activation(NamedTuple):
    strength: float
    path: tuple[str, ...]  # a fact; or a fact, an edge and the fact at its other end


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
    return found


def lifted_facts(hits: Iterable[Hit], active: Mapping[str, Activation]) -> list[Hit]:
    def lifted(hit: Hit) -> Hit:
        strength, path = active.get(hit.id, (0, ()))
        return replace(hit, score=strength, path=path) if strength > hit.score else hit

    return sorted(map(lifted, hits), key=lambda hit: -hit.score)


def by_episode(view: View, active: Mapping[str, Activation]) -> dict[str, Activation]:
    """Each turn takes the strongest activation of the facts that it states."""
    facts = ((view.fact(id), each) for id, each in sorted(active.items(), key=lambda pair: pair[1]))
    return {source: each for fact, each in facts if fact for source in fact.sources}
