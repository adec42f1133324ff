"""One user's facts, mirrored in memory and brought up to date from the log."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

import numpy as np

from stilltrue.records import Event, Fact
from stilltrue.state.replay import FactState, replay
from stilltrue.state.revised import with_revisions
from stilltrue.store import Store
from stilltrue.store.account import Mirror, ticks
from stilltrue.store.facts import EventRow, FactRow
from stilltrue.store.matrix import Column, Matrix
from stilltrue.store.revisions import Revision
from stilltrue.store.vectors import unpacked, unpacked_said


class FactCache(Mirror):
    def __init__(self, store: Store) -> None:
        self._store = store
        super().__init__(store)

    def _reset(self) -> None:
        self._seen = {"facts": 0, "events": 0, "vectors": 0, "withheld": 0, "revisions": 0}
        self.stored: dict[str, FactRow] = {}
        self.log: dict[str, list[EventRow]] = defaultdict(list)
        self._records: dict[str, dict[str | None, tuple[FactState, Fact] | None]] = {}
        self._expiring: dict[str, int] = {}
        self._rows: dict[str, int] = {}
        self._rows_by_term: dict[str, list[int]] = defaultdict(list)
        self._rows_by_speaker: dict[str | None, list[int]] = defaultdict(list)
        self._erased: set[str] | None = None
        self._by_episode: dict[str, dict[str, None]] = defaultdict(dict)
        self.withheld_spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self.undone: set[str | None] = set()
        self.decisions: dict[str, list[EventRow]] = defaultdict(list)  # in the order they were made
        self.questions: dict[str, int] = {}  # when each fact was last queued for a check-in
        self.contested: dict[str, None] = {}  # ever rejected, quarantined or corrected
        self.redacted: set[str] = set()  # episodes that an erasure took some words from
        self.last_offer: EventRow | None = None
        self.withheld: set[str | None] = set()
        self.replaced: dict[str | None, Revision] = {}  # episodes, by a later version of their file
        self.implications: dict[str, list[str]] = defaultdict(list)
        self.implying: dict[str, list[str]] = defaultdict(list)  # facts, by their guesses' topics
        self.rows_by_topic: dict[str, list[int]] = defaultdict(list)
        self.excluded_topics: set[str] = set()
        self.ids: list[str] = []  # of the rows of the matrices
        self.meaning, self.earlier, self.later = Matrix(), Matrix(), Matrix()
        self.said = Matrix()
        self.news, self.core = Column(np.float32), Column(np.float32)
        self.changed: list[str] = []  # grows by each fact whose standing may have changed

    def _catch_up(self) -> None:
        store, seen = self._store, self._seen
        if self._erased is None:
            self._erased, self.redacted = store.episodes.erased()
        for fact in store.facts.after(seen["facts"]):
            self.stored[fact.id], seen["facts"] = fact, fact.seq
            if fact.implied_by:
                self.implications[fact.implied_by].append(fact.id)
                self.implying[fact.topic].append(fact.implied_by)
            elif fact.expires_at:
                self._expiring[fact.id] = fact.expires_at
        for event in store.facts.events_after(seen["events"]):
            self._take_event(event)
            seen["events"] = event.seq
        for seq, episode, _, start, end in store.episodes.withheld(seen["withheld"]):
            if start is None:
                self.withheld.add(episode)
                for id in self._by_episode.get(episode, ()):
                    self._touch(id)
            else:
                self.withheld_spans[episode].append((start, end))
            seen["withheld"] = seq
        for revision in store.revisions.after(seen["revisions"]):
            self.replaced[revision.episode], seen["revisions"] = revision, revision.seq
            if revision.action == "restored":
                del self.replaced[revision.episode]
            self._touch_with_effects(self.touched_by(revision.episode))
        if rows := store.vectors.facts(seen["vectors"]):
            self._take_vectors(rows)
            seen["vectors"] = rows[-1][0]
        self.excluded_topics = store.settings.values("exclude")

    def _take_event(self, event: EventRow) -> None:
        self.log[event.fact].append(event)
        self._touch(event.fact)
        if event.episode:
            self._by_episode[event.episode][event.fact] = None
        if self.replaced and event.code == "said_again":
            self._touch_with_effects([event.fact])
        if event.action == "expired":
            self._expiring.pop(event.fact, None)
        if event.action in ("rejected", "quarantined") or event.code == "corrected":
            self.contested[event.fact] = None
        if event.action == "queued":
            self.questions[event.fact] = event.at
        if event.action == "offered":
            self.last_offer = event
        if event.action == "undone":
            self.undone.add(event.decision)
            self.decisions.pop(str(event.decision), None)
        elif event.decision and event.decision not in self.undone:
            self.decisions[event.decision].append(event)

    def _take_vectors(self, rows: list[tuple[int, str, str, bytes, bytes | None]]) -> None:
        for row, (_, id, terms, *_) in enumerate(rows, len(self.ids)):
            fact, self._rows[id] = self.stored[id], row
            self._rows_by_speaker[fact.speaker].append(row)
            self.rows_by_topic[fact.topic].append(row)
            for term in terms.split():
                self._rows_by_term[term].append(row)
            self.ids.append(id)
        self.news.extend([self.stored[row[1]].news for row in rows])
        matrices = self.earlier, self.later, self.meaning
        for matrix, codes in zip(matrices, unpacked([row[3] for row in rows]), strict=True):
            matrix.extend(codes)
        said, core = unpacked_said([row[4] for row in rows])
        self.said.extend(said)
        self.core.extend(core)

    def _touch(self, id: str) -> None:
        if id in self._rows:
            self.changed.append(id)
        self._records.pop(id, None)

    def _touch_with_effects(self, ids: list[str]) -> None:
        """These facts, and those that their messages bear on."""
        episodes = {event.episode for id in ids for event in self.log[id] if event.episode}
        for id in {id for episode in episodes for id in self.touched_by(episode)}:
            self._touch(id)

    def events(
        self, id: str, space: str | None, known_at: datetime | None = None
    ) -> list[EventRow]:
        """Its history, less that of other spaces, and that from words since withheld."""
        known, events = ticks(known_at), self.log.get(id, [])
        hidden = self.withheld and (e for e in events if e.episode in self.withheld)
        if hidden and any(e.action == "stated" for e in hidden) and not self._is_locked(id):
            # A statement may have taken its words from any of the turns that it cites.
            events = [event for event in events if event.action != "stated"]
        events = [
            event
            for event in events
            if (event.space is None or event.space == space)
            and (event.episode not in self.withheld or self._is_locked(id))
            and (known is None or event.recorded_at <= known)
        ]
        if self.replaced and any(event.episode in self.replaced for event in events):
            return with_revisions(events, self.log, self.replaced, known)
        return events

    def _is_locked(self, id: str) -> bool:
        """A locked fact outlasts a request to forget the message that it came from."""
        steps = (e.action for e in reversed(self.log[id]) if e.decision not in self.undone)
        return next((s for s in steps if s in ("locked", "unlocked", "rejected")), "") == "locked"

    def history(self, id: str, space: str | None) -> list[Event]:
        """The events that count."""
        return [e.record() for e in self.events(id, space) if e.decision not in self.undone]

    def standing(
        self,
        id: str,
        space: str | None,
        known_at: datetime | None = None,
        until: datetime | None = None,
    ) -> FactState | None:
        """By what was learned by `known_at` and happened by `until`. None if it is not seen."""
        fact = self.stored.get(id)
        if fact is None or fact.space not in (None, space):
            return None
        events = self.events(id, space, known_at)
        if self.undone:
            undone = {event.decision for event in events if event.action == "undone"}
            events = [event for event in events if event.decision not in undone]
        standing = replay(fact, events, self._erased or (), self.stored, ticks(until))
        return standing if standing.evidence else None

    def fact(
        self, id: str, space: str | None, now: datetime, known_at: datetime | None = None
    ) -> Fact | None:
        """The fact as seen from a space, or None where it cannot be seen."""
        keep = known_at is None and id in self.stored
        cached = self._records.setdefault(id, {}) if keep else {}
        if space not in cached:
            standing = self.standing(id, space, known_at)
            cached[space] = standing and (standing, standing.record())
        if (found := cached[space]) is None:
            return None
        standing, fact = found
        follows = fact.implied_by if fact.status in ("current", "doubted") else None
        if follows and (basis := self.fact(follows, space, now, known_at)):
            return replace(fact, status=basis.status, causes=basis.causes, valid_to=basis.valid_to)
        expired = fact.expires_at and standing.has_expired(ticks(now))
        return standing.record(expired=True) if expired else fact

    def bare(self, id: str) -> Fact:
        """As first written, with none of its history."""
        return replay(self.stored[id], (), (), {}).record()

    def fact_then(self, id: str, space: str | None, then: datetime) -> Fact | None:
        """As it looked at that moment, before whatever came later."""
        limit = ticks(then)
        if not self.replaced and all(event.at <= limit for event in self.log.get(id, ())):
            return self.fact(id, space, then)
        standing = self.standing(id, space, until=then)
        return standing and standing.record(standing.has_expired(limit))

    def space_of(self, id: str) -> str | None:
        return self.stored[id].space if id in self.stored else None

    def newly_expired(self, now: datetime) -> list[Fact]:
        """The facts whose time has run out, and whose history does not say so yet."""
        limit = ticks(now)
        due = (id for id, at in self._expiring.items() if at <= limit)
        facts = (self.fact(id, self.space_of(id), now) for id in due)
        return [fact for fact in facts if fact and fact.status == "expired"]

    def row(self, id: str) -> int | None:
        return self._rows.get(id)

    def rows_with(self, term: str) -> list[int]:
        return self._rows_by_term.get(term, [])

    def rows_by(self, speaker: str | None) -> list[int]:
        return self._rows_by_speaker.get(speaker, [])

    def touched_by(self, episode: str) -> list[str]:
        """The ids of the facts that this episode states, confirms or challenges."""
        return list(self._by_episode.get(episode, ()))

    def stated_in(self, episode: str) -> list[str]:
        return [id for id in self.touched_by(episode) if self._statements(id, episode)]

    def _statements(self, id: str, episode: str) -> list[EventRow]:
        events = self.log[id] if id in self.stored else ()
        return [e for e in events if e.episode == episode and e.action in ("stated", "confirmed")]

    def challenged_by(self, id: str) -> list[str]:
        return [
            fact
            for fact, events in self.log.items()
            if any(e.by_fact == id and e.action in ("doubted", "superseded") for e in events)
        ]

    def has_handled(self, fact: Fact) -> bool:
        """Whether its words are withheld, or have given this very fact or a fragment that stays."""
        if any(span.episode in self.withheld for span in fact.evidence):
            return True
        span = fact.evidence[0]
        taken = list(self.withheld_spans.get(span.episode, ()))
        for id in self.stated_in(span.episode):
            row = self.stored[id]
            if (row.text == fact.text or row.is_fragment) and self.standing(id, fact.space):
                taken += [(e.span_start, e.span_end) for e in self._statements(id, span.episode)]
        return any(start < span.end and span.start < end for start, end in taken)
