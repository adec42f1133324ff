"""One user's facts, mirrored in memory and brought up to date from the log."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np

from stilltrue.records import DEPENDS_ON, Claim, Event, Fact, Span
from stilltrue.state.replay import FactState, replay
from stilltrue.store import Store
from stilltrue.store.account import Mirror, ticks, time_of
from stilltrue.store.facts import EventRow, FactRow
from stilltrue.store.matrix import Column, Matrix
from stilltrue.store.vectors import unpacked

HELD = "held for review"


class FactCache(Mirror):
    def __init__(self, store: Store) -> None:
        self._store = store
        super().__init__(store)

    def _reset(self) -> None:
        self._seen = {"facts": 0, "events": 0, "vectors": 0, "withheld": 0}
        self.stored: dict[str, FactRow] = {}
        self.log: dict[str, list[EventRow]] = defaultdict(list)
        self._records: dict[str, dict[str | None, Fact | None]] = {}
        self._histories: dict[str, dict[str | None, list[Event]]] = {}
        self._expiring: dict[str, int] = {}
        self._rows: dict[str, int] = {}
        self._rows_by_term: dict[str, list[int]] = defaultdict(list)
        self._rows_by_speaker: dict[str | None, list[int]] = defaultdict(list)
        self._erased: set[str] | None = None
        self._by_episode: dict[str, dict[str, None]] = defaultdict(dict)
        self._withheld_spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._undone: set[str | None] = set()
        self.decisions: dict[str, list[EventRow]] = defaultdict(list)  # in the order they were made
        self.questions: dict[str, int] = {}  # when each fact was last queued for a check-in
        self.last_offer: EventRow | None = None
        self.withheld: set[str | None] = set()
        self.implications: dict[str, list[str]] = defaultdict(list)
        self.implying: dict[str, list[str]] = defaultdict(list)  # facts, by their guesses' topics
        self.rows_by_topic: dict[str, list[int]] = defaultdict(list)
        self.excluded_topics: set[str] = set()
        self.ids: list[str] = []  # of the rows of the matrices
        self.meaning, self.earlier, self.later = Matrix(), Matrix(), Matrix()
        self.news = Column(np.float32)
        self.changed: list[str] = []  # grows by each fact whose standing may have changed

    def _catch_up(self) -> None:
        store, seen = self._store, self._seen
        if self._erased is None:
            self._erased = store.episodes.erased()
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
                self._withheld_spans[episode].append((start, end))
            seen["withheld"] = seq
        if rows := store.vectors.facts(seen["vectors"]):
            self._take_vectors(rows)
            seen["vectors"] = rows[-1][0]
        self.excluded_topics = store.settings.values("exclude")

    def _take_event(self, event: EventRow) -> None:
        self.log[event.fact].append(event)
        self._touch(event.fact)
        if event.episode:
            self._by_episode[event.episode][event.fact] = None
        if event.action == "expired":
            self._expiring.pop(event.fact, None)
        if event.action == "queued":
            self.questions[event.fact] = event.at
        if event.action == "offered":
            self.last_offer = event
        if event.action == "undone":
            self._undone.add(event.decision)
            self.decisions.pop(str(event.decision), None)
        elif event.decision and event.decision not in self._undone:
            self.decisions[event.decision].append(event)

    def _take_vectors(self, rows: list[tuple[int, str, str, bytes]]) -> None:
        for row, (_, id, terms, _) in enumerate(rows, len(self.ids)):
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

    def _touch(self, id: str) -> None:
        if id in self._rows:
            self.changed.append(id)
        self._records.pop(id, None)
        self._histories.pop(id, None)

    def events(
        self, id: str, space: str | None, known_at: datetime | None = None
    ) -> list[EventRow]:
        """Its history, less that of other spaces, and that from words since withheld."""
        known = ticks(known_at)
        return [
            event
            for event in self.log.get(id, ())
            if (event.space is None or event.space == space)
            and event.episode not in self.withheld
            and (known is None or event.recorded_at <= known)
        ]

    def history(self, id: str, space: str | None) -> list[Event]:
        """The events that count."""
        cached = self._histories.setdefault(id, {})
        if space not in cached:
            events = self.events(id, space)
            cached[space] = [e.record() for e in events if e.decision not in self._undone]
        return cached[space]

    def standing(
        self, id: str, space: str | None, known_at: datetime | None = None
    ) -> FactState | None:
        """None where the fact cannot be seen from that space."""
        fact = self.stored.get(id)
        if fact is None or fact.space not in (None, space):
            return None
        events = self.events(id, space, known_at)
        if self._undone:
            undone = {event.decision for event in events if event.action == "undone"}
            events = [event for event in events if event.decision not in undone]
        standing = replay(fact, events, self._erased or ())
        return standing if standing.evidence else None

    def fact(
        self, id: str, space: str | None, now: datetime, known_at: datetime | None = None
    ) -> Fact | None:
        """The fact as seen from a space, or None where it cannot be seen."""
        if known_at is not None or id not in self.stored:
            fact = self._record(id, space, known_at)
        elif space in (cached := self._records.setdefault(id, {})):
            fact = cached[space]
        else:
            fact = cached[space] = self._record(id, space, None)
        if fact is None or fact.status not in ("current", "doubted"):
            return fact
        if fact.implied_by and (basis := self.fact(fact.implied_by, space, now, known_at)):
            return replace(fact, status=basis.status, causes=basis.causes, valid_to=basis.valid_to)
        if fact.expires_at and fact.expires_at <= now:
            return replace(fact, status="expired", valid_to=fact.expires_at)
        return fact

    def facts(self, space: str | None, now: datetime, implied: bool = False) -> Iterator[Fact]:
        """Those of every status, less any on an excluded topic."""
        for row in self.stored.values():
            wanted = (implied or not row.implied_by) and row.topic not in self.excluded_topics
            if wanted and (fact := self.fact(row.id, space, now)):
                yield fact

    def _record(self, id: str, space: str | None, known_at: datetime | None) -> Fact | None:
        if (standing := self.standing(id, space, known_at)) is None:
            return None
        row, outdated_by = self.stored[id], standing.outdated_by
        valid_to = min(
            (e.at for e in standing.challenges if e.action == "superseded"), default=None
        )
        for successor in (self.stored[by] for by in outdated_by if by in self.stored):
            # "I moved last March" ends the old address in March, not on the day it was said.
            if valid_to and standing.confirmed_at < successor.valid_from < valid_to:
                valid_to = successor.valid_from
        if standing.merged_into:
            valid_to = standing.valid_from  # its whole life now belongs to the other fact
        evidence = tuple(dict.fromkeys(span for e in standing.evidence if (span := e.span)))
        return Fact(
            *(id, row.text, row.kind, row.topic, row.subject, row.author),
            said_at=time_of(row.said_at),
            learned_at=time_of(row.learned_at),
            valid_from=time_of(standing.valid_from),
            confirmed_at=time_of(standing.confirmed_at),
            status=standing.status,
            basis=row.basis,
            speaker=row.speaker,
            space=row.space,
            valid_to=time_of(valid_to),
            expires_at=time_of(standing.expires_at),
            evidence=evidence,
            claims=tuple(Claim(*claim) for claim in json.loads(row.claims)),
            causes=tuple(standing.causes),
            outdated_by=tuple(outdated_by),
            implied_by=row.implied_by,
            dependencies=DEPENDS_ON.get(row.topic, ()),
            locked=standing.locked,
            sources=tuple(dict.fromkeys(span.episode for span in evidence)),
            merged_into=standing.merged_into,
        )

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

    def has_handled(self, span: Span) -> bool:
        """Whether these words are withheld, or a run that was cut short dealt with them."""
        if (span.start, span.end) in self._withheld_spans.get(span.episode, ()):
            return True
        ids = self.touched_by(span.episode)
        return any(e.span == span for id in ids for e in self._statements(id, span.episode))

    def hidden_spans(self, episode: str, space: str | None) -> list[tuple[int, int]]:
        """The parts of an episode that the user has excluded or rejected, or must yet review."""
        spans = list(self._withheld_spans.get(episode, ()))
        for id in self.touched_by(episode):
            row = self.stored.get(id)
            standing = self.standing(id, space) if row and not row.implied_by else None
            if not row or not standing:
                continue
            bar = standing.barred_by
            barred = bar and (bar.action == "rejected" or bar.reason.startswith(HELD))
            # The words behind a claim that they do not support say something else, and stay.
            if (barred or row.topic in self.excluded_topics) and _was_said(row):
                spans += [
                    (e.span_start, e.span_end) for e in standing.evidence if e.episode == episode
                ]
        return spans


def _was_said(fact: FactRow) -> bool:
    return all(Claim(*claim).supported for claim in json.loads(fact.claims))
