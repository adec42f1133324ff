"""What sleep works from: the facts that still stand, and the units of work that they fall into."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from stilltrue.policy.view import View
from stilltrue.records import SITTING_GAP
from stilltrue.records.sleep import PREFIX, InferenceKind
from stilltrue.state.replay import FactState
from stilltrue.store import Store
from stilltrue.store.account import TICKS_A_SECOND
from stilltrue.store.episode_features import code_of
from stilltrue.store.inferences import Entry
from stilltrue.text.secrets import MASK

PROPOSED_AT, CONFIRMED_AT = 2, 3  # separate sittings
BY_EVIDENCE = "evidence"
_GAP = SITTING_GAP.total_seconds() * TICKS_A_SECOND


@dataclass(frozen=True, slots=True)
class Unit:
    """A piece of work. `make` is called only when `inputs` differ from last time."""

    name: tuple[str | None, ...]
    inputs: object
    make: Callable[[], Iterable[Entry]]


def known_facts(view: View) -> dict[str, FactState]:
    """In the order said. The clock plays no part: an expiry counts once it is in the log."""
    cache = view.cache
    rows = (cache.stored[id] for id in cache.ids)
    stated = (row for row in rows if row.basis == "stated" and MASK not in row.text)
    states = (cache.standing(row.id, row.space) for row in stated if not view.excludes(row))
    found = [each for each in states if each and each.status == "current"]
    found.sort(key=lambda each: (each.fact.said_at, each.fact.seq))
    return {each.fact.id: each for each in found if not each.expiry_logged}


def inputs_of(facts: Iterable[FactState]) -> list[tuple[str, list[str | None]]]:
    return [(each.fact.id, [event.episode for event in each.evidence]) for each in facts]


def times_of(facts: Iterable[FactState]) -> list[int]:
    return [event.at for each in facts for event in each.evidence]


def occasions(times: Iterable[int]) -> int:
    """Saying a thing three times in one sitting is one piece of evidence."""
    return 1 + sum(later - earlier > _GAP for earlier, later in pairwise(sorted(times)))


def quoted(texts: Iterable[str]) -> str:
    return "; ".join(f'"{text.rstrip(".")}"' for text in texts)


def inference_id(store: Store, *parts: str | None) -> str:
    return PREFIX + store.digest("inference", *parts)[:14]


def resting_on(
    store: Store,
    kind: InferenceKind,
    facet: str,
    text: str,
    facts: Sequence[FactState],
    key: str = "",
) -> Entry:
    """Its id follows its first fact, and so stays the same as evidence is added."""
    first, times = facts[0].fact, times_of(facts)
    count = occasions(times)
    return Entry(
        *(inference_id(store, kind, facet, key, first.id), kind, facet, text),
        sources=" ".join(each.fact.id for each in facts),
        at=max(times),
        occasions=count,
        confirmed_by=BY_EVIDENCE if count >= CONFIRMED_AT else None,
        speaker=first.speaker,
        space=first.space,
    )


def edge(
    store: Store, family: str, one: FactState, relation: str, other: FactState, sure: bool
) -> Entry:
    """Two facts have at most one edge of a family, whichever way it points."""
    text = f"{quoted([one.fact.text])} {relation} {quoted([other.fact.text])}"
    return resting_on(store, "edge", family, text, [one, other])._replace(
        id=inference_id(store, "edge", family, *sorted((one.fact.id, other.fact.id))),
        confirmed_by=BY_EVIDENCE if sure else None,
    )


def across_sittings(facts: Sequence[FactState]) -> Iterator[tuple[FactState, FactState]]:
    """Each fact with the next, where they were said apart."""
    return ((a, b) for a, b in pairwise(facts) if b.fact.said_at - a.fact.said_at > _GAP)


def spaces_by_code(store: Store) -> dict[int, str | None]:
    return {code_of(space): space for space in (None, *store.episodes.spaces())}
