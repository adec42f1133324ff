"""Facts as first written, the events that say what became of them, and tombstones."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from datetime import datetime
from typing import NamedTuple

from stilltrue.records import BUILT_IN, Action, Basis, Claim, Event, Fact, Span
from stilltrue.records.reasons import SENTENCES, Code
from stilltrue.store.account import Account, ticks, time_of
from stilltrue.store.schema import tombstone_for
from stilltrue.text.plain import plain


class FactRow(NamedTuple):
    """Rows stay tuples until a caller needs a record: making thousands of those is slow."""

    seq: int
    id: str
    text: str
    kind: str
    topic: str
    subject: str
    author: str
    said_at: int
    learned_at: int
    valid_from: int
    expires_at: int | None
    basis: Basis
    speaker: str | None
    space: str | None
    implied_by: str | None
    claims: str
    sensitive: float
    critical: float
    news: float

    @property
    def is_fragment(self) -> bool:
        """Whether it is a run of words that the first release's reader kept as it stood."""
        return self.author == BUILT_IN and json.loads(self.claims)[0][3] == "own words"

    @property
    def was_said(self) -> bool:
        """Else its evidence says something other than it does."""
        supported = (Claim(*claim).supported for claim in json.loads(self.claims))
        return not self.implied_by and all(supported)


class EventRow(NamedTuple):
    seq: int
    fact: str
    action: Action
    at: int
    recorded_at: int
    actor: str
    reason: str
    episode: str | None
    span_start: int
    span_end: int
    by_fact: str | None
    probability: float | None
    space: str | None
    decision: str | None
    code: Code = ""

    @property
    def span(self) -> Span | None:
        return Span(self.episode, self.span_start, self.span_end) if self.episode else None

    @property
    def is_evidence(self) -> bool:
        """Whether its words state the fact, for the first time or again."""
        return bool(self.episode) and (self.action == "stated" or self.code == "said_again")

    def record(self) -> Event:
        what = self.fact, self.action, time_of(self.at), time_of(self.recorded_at)
        why = self.actor, self.reason, self.span, self.by_fact, self.probability
        return Event(*(*what, *why, self.space, self.decision, self.code))


def row_of(fact: Fact, traits: Mapping[str, float]) -> FactRow:
    return FactRow(
        *(0, fact.id, fact.text, fact.kind, fact.topic, fact.subject, fact.author),
        said_at=ticks(fact.said_at),
        learned_at=ticks(fact.learned_at),
        valid_from=ticks(fact.valid_from),
        expires_at=ticks(fact.expires_at),
        basis=fact.basis,
        speaker=fact.speaker,
        space=fact.space,
        implied_by=fact.implied_by,
        claims=json.dumps([astuple(claim) for claim in fact.claims]),
        sensitive=traits["sensitive"],
        critical=traits["critical"],
        news=traits["news"],
    )


class Facts:
    def __init__(self, account: Account) -> None:
        self._account = account

    def add(self, fact: Fact, traits: Mapping[str, float]) -> None:
        row = row_of(fact, traits)
        values = (*row[1:], self._digest(fact))
        self._account.insert("facts", (*FactRow._fields[1:], "digest"), [values])

    def after(self, seq: int) -> list[FactRow]:
        sql = f"""SELECT {", ".join(FactRow._fields)} FROM facts
                  WHERE owner = ? AND seq > ? AND text IS NOT NULL ORDER BY seq"""
        return list(map(FactRow._make, self._account.rows(sql, seq)))

    def texts(self, seqs: Iterable[int]) -> list[tuple[int, str, str]]:
        sql = "SELECT seq, id, text FROM facts WHERE owner = ? AND text IS NOT NULL AND seq IN"
        return sorted(self._account.rows_among(sql, seqs))

    def add_event(self, event: Event) -> None:
        values = (
            *(event.fact, event.action, ticks(event.at), ticks(event.recorded_at)),
            *(event.actor, event.reason or SENTENCES[event.code]),
            *(astuple(event.span) if event.span else [None] * 3),
            *(event.by, event.probability, event.space, event.decision, event.code),
        )
        self._account.insert("events", EventRow._fields[1:], [values])

    def events_after(self, seq: int) -> list[EventRow]:
        sql = f"""SELECT {", ".join(EventRow._fields)} FROM events
                  WHERE owner = ? AND seq > ? ORDER BY seq"""
        return list(map(EventRow._make, self._account.rows(sql, seq)))

    def add_tombstone(self, fact: Fact, at: datetime, decision: str) -> None:
        row = self._digest(fact), ticks(at), decision
        self._account.insert("tombstones", ("digest", "at", "decision"), [row])

    def is_tombstoned(self, fact: Fact) -> bool:
        sql = f"SELECT {tombstone_for('?', '?', '?', '?')}"
        values = self._digest(fact), fact.basis, ticks(fact.said_at)
        return bool(self._account.rows(sql, *values)[0][0])

    def _digest(self, fact: Fact) -> str:
        return self._account.digest(fact.space, fact.speaker, plain(fact.text))
