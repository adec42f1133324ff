"""The user's decisions on inferences. What they reject stays out, also in other words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from stilltrue.errors import InputError, NotFoundError
from stilltrue.policy.view import View
from stilltrue.records import OWNER, Action
from stilltrue.records.browsing import Decided
from stilltrue.sleep.listing import REJECTED, find
from stilltrue.state.fact_cache import FactCache
from stilltrue.store.account import ticks, time_of
from stilltrue.store.inferences import Entry, Ruling

_ALIKE = "temporal", "resonance"
_STRANDS = {"thread": ("narrative",), "pattern": _ALIKE, "cluster": _ALIKE}


def decide(view: View, id: str, accepted: bool) -> None:
    store = view.store
    with store.writing(), view.reading(episodes=False):
        entry, found = find(view, id)
        if accepted and found.status == "rejected":
            raise InputError("You rejected this inference. `undo` takes that back.")
        if accepted and found.status == "withdrawn":
            raise InputError("This inference rests on something that is no longer current.")
        if accepted and found.confirmed_by != OWNER:
            store.inferences.decide(entry, "confirmed", ticks(view.now))
        elif not accepted and found.status != "rejected":
            store.inferences.decide(entry, "rejected", ticks(view.now))
            store.notes.put(REJECTED, id, entry, found.sources)
            beside = store.inferences.of_units([entry.unit])
            store.inferences.remove(each.id for each in beside if is_strand_of(each, entry))


def is_strand_of(edge: Entry, group: Entry) -> bool:
    """Whether an edge only links two members of a group, and so stands or falls with it."""
    grouping = edge.kind == "edge" and edge.facet in _STRANDS.get(group.kind, ())
    within = set(edge.sources.split()) <= set(group.sources.split())
    return grouping and within and edge.confirmed_by != OWNER


def last(view: View, id: str | None) -> Ruling | None:
    """The last on this inference. With no id: the last of all, unless one on a fact came later."""
    space = view.scope.space
    with view.reading(episodes=False):
        seen = (each for each in view.store.inferences.verdicts() if view.scope.sees(each.space))
        own = [
            each
            for each in seen
            if id in (None, each.id, each.decision) and _is_shown(view, each.id)
        ]
        if id or not own:
            return own[-1] if own else None
        firsts = (events[0] for events in view.cache.decisions.values())
        later = (e for e in firsts if e.actor == OWNER and e.recorded_at > own[-1].at)
        return None if any(view.cache.standing(e.fact, space) for e in later) else own[-1]


def on_inferences(view: View) -> Iterator[Decided]:
    """Those that stand, latest first. Use it within a reading."""
    for each in reversed(view.store.inferences.verdicts()):
        with suppress(NotFoundError):
            action: Action = "rejected" if each.action == "rejected" else "confirmed"
            text = find(view, each.id)[1].text
            yield Decided(each.decision, each.id, text, action, "decided", OWNER, time_of(each.at))


def _is_shown(view: View, id: str) -> bool:
    return bool(view.store.inferences.get(id) or view.store.notes.get(REJECTED, id))


def undo(view: View, verdict: Ruling) -> None:
    with view.store.writing():
        view.store.inferences.undo(verdict, ticks(view.now))
        view.store.notes.drop(REJECTED, [verdict.id])


SAME_MEANING = 0.8


def _claim(of: Entry | Ruling) -> tuple[str, str]:
    """A habit that comes back as a trait, or a cluster as a pattern, is the same claim."""
    if of.kind in ("edge", "response", "summary"):
        return of.kind, of.facet if of.kind == "edge" else ""
    return "abstraction" if of.kind == "abstraction" else "group", ""


class Rejections:
    """It compares evidence, which no change of wording can hide. Make it within a reading."""

    def __init__(self, verdicts: Sequence[Ruling], cache: FactCache) -> None:
        rejected = [each for each in verdicts if each.action == "rejected"]
        self._ids = {each.id for each in rejected}
        self._evidence: dict[tuple[str, str], list[list[set[str]]]] = defaultdict(list)
        for each in rejected:
            # Two wishes can share a message, and two conversations a fact. Their ids suffice.
            if each.kind not in ("response", "summary"):
                self._evidence[_claim(each)].append(
                    [_rewordings(cache, id) for id in each.sources.split()]
                )
        erased = [id for each in rejected for id in each.sources.split() if id not in cache.stored]
        self.identity = repr((sorted(self._ids), erased))

    def bar(self, entry: Entry) -> bool:
        sources = set(entry.sources.split())
        needed = 1 if entry.kind == "edge" else 0.5
        return entry.id in self._ids or any(
            sum(not sources.isdisjoint(alike) for alike in evidence) >= needed * len(evidence)
            for evidence in self._evidence.get(_claim(entry), ())
        )


def _rewordings(cache: FactCache, id: str) -> set[str]:
    if (row := cache.row(id)) is None:
        return {id}
    near = (cache.meaning.dot(cache.meaning.vectors(row)) >= SAME_MEANING).nonzero()[0]
    facts = (cache.stored[cache.ids[other]] for other in near.tolist())
    return {id, *(fact.id for fact in facts if fact.speaker == cache.stored[id].speaker)}
