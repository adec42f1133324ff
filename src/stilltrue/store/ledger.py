"""One user's facts, mirrored in memory and brought up to date from the log."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from stilltrue.language.terms import terms
from stilltrue.records import DEPENDS_ON, Event, Fact, Scope, Span
from stilltrue.store.history import replay
from stilltrue.store.matrix import Matrix
from stilltrue.store.queries import Store, StoredFact, Vectors


@dataclass(frozen=True, slots=True)
class FactVectors:
    """What a statement means, and the two sides of the linker's similarity."""

    meaning: Vectors
    earlier: Vectors
    later: Vectors

    def packed(self) -> Vectors:
        """Three rows of one width, as stored."""
        parts = (self.meaning, self.earlier, self.later)
        rows = np.zeros((3, max(map(len, parts))), dtype=np.float32)
        for row, part in zip(rows, parts, strict=True):
            row[: len(part)] = part
        return rows


class Ledger:
    """Hold the store's lock while using it: another thread may be refreshing it."""

    def __init__(self, store: Store, user: str) -> None:
        self._store, self.user = store, user
        self._version: tuple[int, int] | None = None
        self._reset(None)

    def _reset(self, generation: str | None) -> None:
        self._generation = generation
        self._seen = {"facts": 0, "events": 0, "vectors": 0, "withheld": 0}
        self._stored: dict[str, StoredFact] = {}
        self._events: dict[str, list[Event]] = defaultdict(list)
        self._replayed: dict[str, dict[str | None, Fact | None]] = defaultdict(dict)
        self._expiring: dict[str, datetime] = {}
        self._rows: dict[str, int] = {}
        self._rows_by_term: dict[str, list[int]] = defaultdict(list)
        self._rows_by_speaker: dict[str | None, list[int]] = defaultdict(list)
        self._erased = self._store.erased_episodes(self.user)
        self._by_episode: dict[str, dict[str, None]] = defaultdict(dict)
        self._withheld_spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self.withheld: set[str] = set()
        self.implications: dict[str, list[str]] = defaultdict(list)
        self.by_topic: dict[str, list[str]] = defaultdict(list)
        self.excluded_topics: set[str] = set()
        self.ids: list[str] = []  # of the rows of the matrices
        self.meaning, self.earlier, self.later, self.news = Matrix(), Matrix(), Matrix(), Matrix()

    def refresh(self) -> None:
        store, seen = self._store, self._seen
        with store.db.transaction(writing=False):
            if (version := store.db.version()) == self._version:
                return
            if (generation := store.generation()) != self._generation:
                self._reset(generation)
                seen = self._seen
            for seq, stored in store.facts(self.user, seen["facts"]):
                self._take_fact(stored)
                seen["facts"] = seq
            for seq, event in store.events(self.user, seen["events"]):
                self._take_event(event)
                seen["events"] = seq
            for seq, episode, start, end in store.withheld(self.user, seen["withheld"]):
                if start is None:
                    self.withheld.add(episode)
                    self._replayed.clear()
                else:
                    self._withheld_spans[episode].append((start, end))
                seen["withheld"] = seq
            for seq, id, rows in store.vectors(self.user, "fact", seen["vectors"]):
                self._rows[id] = len(self.ids)
                fact = self._stored[id].fact
                self._rows_by_speaker[fact.speaker].append(len(self.ids))
                for term in set(terms(fact.text)):
                    self._rows_by_term[term].append(len(self.ids))
                self.ids.append(id)
                self.news.extend(np.array([[self.traits(id)["news"]]]))
                for matrix, row in zip((self.meaning, self.earlier, self.later), rows, strict=True):
                    matrix.extend(row[None])
                seen["vectors"] = seq
            self.excluded_topics = store.excluded_topics(self.user)
            self._version = version

    def _take_fact(self, stored: StoredFact) -> None:
        fact = stored.fact
        self._stored[fact.id] = stored
        if fact.implied_by:
            self.implications[fact.implied_by].append(fact.id)
        else:
            self.by_topic[fact.topic].append(fact.id)
            if fact.expires_at:
                self._expiring[fact.id] = fact.expires_at

    def _take_event(self, event: Event) -> None:
        self._events[event.fact].append(event)
        self._replayed.pop(event.fact, None)
        if event.action == "expired":
            self._expiring.pop(event.fact, None)
        if event.span and event.action in ("stated", "confirmed"):
            self._by_episode[event.span.episode][event.fact] = None

    def fact(
        self, id: str, space: str | None, now: datetime, known_at: datetime | None = None
    ) -> Fact | None:
        """The fact as seen from a space, or None where it cannot be seen."""
        if known_at is not None:
            fact = self._replay(id, space, known_at)
        elif space in (cached := self._replayed[id]):
            fact = cached[space]
        else:
            fact = cached[space] = self._replay(id, space, None)
        if fact is None or fact.status not in ("current", "doubted"):
            return fact
        if fact.implied_by and (basis := self.fact(fact.implied_by, space, now, known_at)):
            return replace(fact, status=basis.status, causes=basis.causes, valid_to=basis.valid_to)
        if fact.expires_at and fact.expires_at <= now:
            return replace(fact, status="expired", valid_to=fact.expires_at)
        return fact

    def facts(
        self, space: str | None, now: datetime, known_at: datetime | None = None
    ) -> Iterator[Fact]:
        return (fact for id in self._stored if (fact := self.fact(id, space, now, known_at)))

    def history(self, id: str, space: str | None, known_at: datetime | None = None) -> list[Event]:
        """The events that count: not those of other spaces, nor from words since withheld."""
        scope = Scope(self.user, space)
        return [
            event
            for event in self._events.get(id, ())
            if scope.sees(event.space)
            and not (event.span and event.span.episode in self.withheld)
            and (known_at is None or event.recorded_at <= known_at)
        ]

    def _replay(self, id: str, space: str | None, known_at: datetime | None) -> Fact | None:
        if id not in self._stored:
            return None
        fact = replay(self._stored[id].fact, self.history(id, space, known_at))
        evidence = tuple(span for span in fact.evidence if span.episode not in self._erased)
        if not evidence or not Scope(self.user, space).sees(fact.space):
            return None
        valid_to = fact.valid_to
        for successor in (self._stored[by].fact for by in fact.outdated_by if by in self._stored):
            # "I moved last March" ends the old address in March, not on the day it was said.
            if valid_to and fact.confirmed_at < successor.valid_from < valid_to:
                valid_to = successor.valid_from
        return replace(
            fact,
            evidence=evidence,
            sources=tuple(source for source in fact.sources if source not in self._erased),
            valid_to=valid_to,
            dependencies=DEPENDS_ON.get(fact.topic, ()),
        )

    def space_of(self, id: str) -> str | None:
        return self._stored[id].fact.space if id in self._stored else None

    def text_of(self, id: str) -> str:
        return self._stored[id].fact.text

    def newly_expired(self, now: datetime) -> list[Fact]:
        """The facts whose time has run out, and whose history does not say so yet."""
        due = (id for id, at in self._expiring.items() if at <= now)
        facts = (self.fact(id, self.space_of(id), now) for id in due)
        return [fact for fact in facts if fact and fact.status == "expired"]

    def traits(self, id: str) -> Mapping[str, float]:
        return self._stored[id].traits

    def row(self, id: str) -> int | None:
        return self._rows.get(id)

    def rows_with(self, term: str) -> list[int]:
        return self._rows_by_term.get(term, [])

    def rows_by(self, speaker: str | None) -> list[int]:
        return self._rows_by_speaker.get(speaker, [])

    def stated_in(self, episode: str) -> list[str]:
        """The ids of the facts that this episode states or confirms."""
        return list(self._by_episode.get(episode, ()))

    def challenged_by(self, id: str) -> list[str]:
        return [fact for fact, events in self._events.items() if any(e.by == id for e in events)]

    def has_handled(self, span: Span) -> bool:
        """Whether a run that was cut short already dealt with these words."""
        events = (event for id in self.stated_in(span.episode) for event in self._events[id])
        return any(event.span == span and event.fact in self._stored for event in events)

    def hidden_spans(self, episode: str, space: str | None, now: datetime) -> list[tuple[int, int]]:
        """The parts of an episode that the user has excluded or rejected."""
        spans = list(self._withheld_spans.get(episode, ()))
        for id in self.stated_in(episode):
            fact = self.fact(id, space, now)
            if not fact or fact.implied_by or fact.failing_claim:
                continue
            if fact.status == "rejected" or fact.topic in self.excluded_topics:
                spans += [(s.start, s.end) for s in fact.evidence if s.episode == episode]
        return spans
