"""What recurs across sittings: clusters, patterns, threads, and abstractions about the person."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from stilltrue.sleep.evidence import (
    CONFIRMED_AT,
    PROPOSED_AT,
    Unit,
    across_sittings,
    edge,
    inputs_of,
    occasions,
    quoted,
    resting_on,
    times_of,
)
from stilltrue.state.fact_cache import FactCache
from stilltrue.state.replay import FactState
from stilltrue.store import Store
from stilltrue.store.facts import FactRow
from stilltrue.store.inferences import Entry
from stilltrue.text.dates import WEEKDAYS
from stilltrue.text.names import names
from stilltrue.text.plain import fold
from stilltrue.text.terms import terms

ALIKE, ALIKE_IN_SORT = 0.6, 0.45
_OPEN_GROUPS = 512  # a fact is compared with this many of the latest, which keeps the work linear
_FEWEST_TERMS = 2
# Two facts that share only these have no subject in common.
_EMPTY = frozenset(
    terms(
        """really actually already lately recently now today yesterday ago last next new lot good
        great like love try get go start make take think feel use want time day week month year
        every daily usually twice important always never not one two three help people"""
    )
)
_DAYS = "|".join(WEEKDAYS)
# Each sort of abstraction, how it is introduced, and the wording that points to it.
SORTS = {
    "failure mode": (
        "A recurring difficulty",
        r"i (?:\w+ )?(?:keep (?:on )?\w+ing|tend to (?:over|under|forget|put)\w*|forg[eo]t"
        r"|missed|overslept|put off)|struggl\w+|procrastinat\w+"
        r"|(?:trouble|a hard time|difficulty) (?:with|\w+ing)|i'm (?:bad|terrible) at",
    ),
    "heuristic": (
        "A rule they seem to go by",
        r"as a rule|my rule|rule of thumb|i make (?:a point|sure)|i (?:always|never) \w+ .*"
        r"\b(?:before|unless|until|without|first)|(?:whenever|when in doubt,?) i",
    ),
    "value": (
        "Seems to matter to them",
        r"important (?:to|for) me|matters? (?:\w+ ){0,2}to me|means? (?:\w+ ){1,2}to me"
        r"|i (?:\w+ )?(?:value|cherish|believe in|care about|prioriti[sz]e)|my (?:top )?priority",
    ),
    "driver": (
        "Seems to drive them",
        r"my (?:\w+ )?(?:goal|dream|ambition|aim|passion)|passionate about|motivates? me"
        r"|(?:determined|aiming|saving up) (?:to|for)|working towards?|keeps? me going",
    ),
    "habit": (
        "Seems to be a habit",
        rf"(?:every|each|most) (?:other )?(?:day|morning|evening|night|week|weekend|{_DAYS})s?"
        rf"|on (?:{_DAYS}|weekend)s|usually|regularly|daily$|times a week|twice a week",
    ),
    "trait": (
        "Seems to be a trait",
        r"i(?:'m| am|'ve always been) (?:\w+ ){0,4}(?:person|introvert\w*|extrovert\w*|shy|owl"
        r"|perfectionist|competitive|impatient|organi[sz]ed|stubborn|optimist\w*|cautious)"
        r"|by nature",
    ),
}
_SIGNS = {sort: re.compile(rf"\b(?:{pattern})\b") for sort, (_, pattern) in SORTS.items()}
_ABOUT_THEM = re.compile(r"\b(?:i|me|my)\b")
Key = tuple[str | None, str | None, str]


class Themes:
    def __init__(self, store: Store, known: Mapping[str, FactState], cache: FactCache) -> None:
        self._store, self._known, self._meaning = store, known, cache.meaning
        self._rows = {id: cache.row(id) for id in known}

    def units(self) -> Iterator[Unit]:
        """Nothing is joined across spaces or speakers."""
        topics: dict[Key, list[FactState]] = defaultdict(list)
        threads: dict[Key, list[FactState]] = defaultdict(list)
        sorts: dict[Key, list[FactState]] = defaultdict(list)
        for each in self._known.values():
            fact = each.fact
            topics[fact.space, fact.speaker, fact.topic].append(each)
            for name in names(fact.text):
                threads[fact.space, fact.speaker, name].append(each)
            if sort := _sort_of(each):
                sorts[fact.space, None, sort].append(each)
        for key, facts in topics.items():
            inputs = inputs_of(facts), [inputs_of(self._supporters(each)) for each in facts]
            yield Unit(("topic", *key), inputs, partial(self._topic, key[2], facts))
        told: set[tuple[str, ...]] = set()  # a title and its author are one thread
        for key, facts in sorted(threads.items(), key=lambda thread: thread[0][2]):
            if len(facts) > 1 and (ids := tuple(each.fact.id for each in facts)) not in told:
                told.add(ids)
                yield Unit(("thread", *key), inputs_of(facts), partial(self._thread, key[2], facts))
        for key, facts in sorts.items():
            yield Unit(("sort", *key), inputs_of(facts), partial(self._abstract, key[2], facts))

    def _supporters(self, each: FactState) -> list[FactState]:
        found = map(self._known.get, dict.fromkeys(e.by_fact or "" for e in each.confirmations))
        place = each.fact.said_at, each.fact.seq
        return [
            other
            for other in found
            if other and other.fact.space == each.fact.space
            if (other.fact.said_at, other.fact.seq) > place
        ]

    def _topic(self, topic: str, facts: list[FactState]) -> Iterator[Entry]:
        store = self._store
        for each in facts:
            for other in self._supporters(each):
                apart = occasions(times_of([each, other])) > 1
                yield edge(store, "epistemic", each, "is borne out by", other, apart)
        for group in self._groups(facts, ALIKE):
            count = occasions(times_of(group))
            if len(group) < 2 or count < PROPOSED_AT:
                continue
            for a, b in across_sittings(group):
                in_turn = "event" in (a.fact.kind, b.fact.kind)
                family, relation = (
                    ("temporal", "came before") if in_turn else ("resonance", "is like")
                )
                yield edge(store, family, a, relation, b, count >= CONFIRMED_AT)
            events = [each for each in group if each.fact.kind == "event"]
            if events and occasions(times_of(events)) >= CONFIRMED_AT:
                text = f"Recurring events: {_sample(events)}"
                yield resting_on(store, "pattern", topic, text, events)
            elif len(group) > 2:
                text = f"A recurring subject: {_sample(group)}"
                yield resting_on(store, "cluster", topic, text, group)

    def _thread(self, name: str, facts: list[FactState]) -> Iterator[Entry]:
        count = occasions(times_of(facts))
        if count < PROPOSED_AT:
            return
        for a, b in across_sittings(facts):
            if name == min(names(a.fact.text) & names(b.fact.text)):  # else another thread has it
                yield edge(self._store, "narrative", a, "continues in", b, count >= CONFIRMED_AT)
        text = f"{name}, over time: {_sample(facts)}"
        yield resting_on(self._store, "thread", facts[0].fact.topic, text, facts, name)

    def _abstract(self, sort: str, facts: list[FactState]) -> Iterator[Entry]:
        for group in self._groups(facts, ALIKE_IN_SORT):
            if occasions(times_of(group)) >= PROPOSED_AT:
                text = f"{SORTS[sort][0]}: {_sample(group)}"
                yield resting_on(self._store, "abstraction", sort, text, group)

    def _groups(self, facts: Sequence[FactState], bar: float) -> list[list[FactState]]:
        """Each joins the group whose first fact is most like it, if they also share a word."""
        groups: list[list[FactState]] = []
        words: list[set[str]] = []
        vectors = self._meaning.vectors([self._rows[each.fact.id] for each in facts])
        leaders = np.empty_like(vectors)
        for each, vector in zip(facts, vectors, strict=True):
            if len(own := set(terms(each.fact.text)) - _EMPTY) < _FEWEST_TERMS:
                continue
            start = max(len(groups) - _OPEN_GROUPS, 0)
            scores = np.einsum("ij,j->i", leaders[start : len(groups)], vector)
            near = [n for n in np.flatnonzero(scores >= bar).tolist() if own & words[start + n]]
            if near:
                groups[start + max(near, key=scores.__getitem__)].append(each)
            else:
                leaders[len(groups)] = vector
                groups.append([each])
                words.append(own)
        return groups


def _sort_of(each: FactState) -> str | None:
    """Only the owner's lasting statements about themselves say what they are like."""
    fact = each.fact
    if fact.speaker or fact.expires_at or fact.kind == "instruction":
        return None
    words = fold(fact.text)
    if fact.subject not in ("user", "project") and not words.startswith("i"):
        return None
    sorts = (sort for sort, sign in _SIGNS.items() if sign.search(words))
    return next(sorts, None) if _ABOUT_THEM.search(words) else None


def sampled(facts: Sequence[FactRow]) -> list[str]:
    """The first, and the latest two that open a sitting."""
    later = [b for a, b in pairwise(facts) if occasions([a.said_at, b.said_at]) > 1]
    return list(dict.fromkeys(fact.text for fact in (facts[0], *later[-2:])))


def _sample(facts: Sequence[FactState]) -> str:
    return quoted(sampled([each.fact for each in facts]))
