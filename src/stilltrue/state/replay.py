"""What a fact's events add up to. Nothing else works out a status."""

import json
from collections.abc import Container, Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from stilltrue.records import CRITICAL, DEPENDS_ON, OWNER, Claim, Fact, Status
from stilltrue.store.account import time_of
from stilltrue.store.facts import EventRow, FactRow

MOST_CAUSES = 3
_AT = attrgetter("at")
_BARRED: dict[str, Status] = {
    "quarantined": "quarantined",
    "rejected": "rejected",
    "merged": "superseded",
}


class FactState(NamedTuple):
    """Times are in ticks."""

    fact: FactRow
    status: Status  # before any expiry, which depends on the time of asking
    evidence: list[EventRow]
    confirmations: list[EventRow]
    challenges: list[EventRow]  # those that stand, likeliest first
    valid_from: int
    valid_to: int | None
    confirmed_at: int
    expires_at: int | None
    expiry_logged: bool
    locked: bool
    barred_by: EventRow | None  # the quarantine, rejection or merger
    check_in: EventRow | None  # the latest step of one that is still unanswered

    @property
    def causes(self) -> list[str]:
        return list(dict.fromkeys(e.episode for e in self.challenges if e.episode))[:MOST_CAUSES]

    @property
    def outdated_by(self) -> list[str]:
        if not self.challenges:
            return []
        causes = (None, *self.causes)
        by = (e.by_fact for e in self.challenges if e.by_fact and e.episode in causes)
        return list(dict.fromkeys(by))

    @property
    def merged_into(self) -> str | None:
        return self.barred_by and self.barred_by.by_fact

    @property
    def corrected_to(self) -> str | None:
        return next((e.by_fact for e in self.challenges if e.code == "corrected"), None)

    def has_expired(self, now: int) -> bool:
        ran_out = self.expires_at is not None and self.expires_at <= now
        return ran_out and self.status in ("current", "doubted")

    def status_as_of(self, then: int) -> Status | None:
        """With hindsight: a doubt that was lifted since does not count. None before it began."""
        if self.barred_by:
            return self.status
        if then < self.valid_from:
            return None
        if self.valid_to is not None and self.valid_to <= then:
            return "superseded"
        if self.expires_at is not None and self.expires_at <= then:
            return "expired"
        return "doubted" if any(each.at <= then for each in self.challenges) else "current"

    def record(self, expired: bool = False) -> Fact:
        row = self.fact
        evidence = tuple(dict.fromkeys(span for e in self.evidence if (span := e.span)))
        return Fact(
            *(row.id, row.text, row.kind, row.topic, row.subject, row.author),
            said_at=time_of(row.said_at),
            learned_at=time_of(row.learned_at),
            valid_from=time_of(self.valid_from),
            # To agree that something happened does not make it happen again.
            confirmed_at=time_of(row.said_at if row.kind == "event" else self.confirmed_at),
            status="expired" if expired else self.status,
            basis=row.basis,
            speaker=row.speaker,
            space=row.space,
            valid_to=time_of(self.expires_at if expired else self.valid_to),
            expires_at=time_of(self.expires_at),
            evidence=evidence,
            claims=tuple(Claim(*claim) for claim in json.loads(row.claims)),
            causes=tuple(self.causes),
            outdated_by=tuple(self.outdated_by),
            implied_by=row.implied_by,
            dependencies=DEPENDS_ON.get(row.topic, ()),
            locked=self.locked,
            sources=tuple(dict.fromkeys(span.episode for span in evidence)),
            merged_into=self.merged_into,
            critical=row.critical >= CRITICAL,
        )


def replay(
    fact: FactRow,
    events: Iterable[EventRow],
    erased: Container[str | None],
    others: Mapping[str, FactRow],
    until: int | None = None,
) -> FactState:
    """Apply events in the order they happened in life, whatever the order they were learned in.

    With `until`, the fact as it looked at that moment: what came later is left out.
    """
    evidence: list[EventRow] = []
    confirmations: list[EventRow] = []
    challenges: list[EventRow] = []
    barred_by = check_in = None
    locked = logged = retired = False
    valid_from, confirmed_at, expires_at = fact.valid_from, fact.said_at, fact.expires_at
    for event in sorted(events, key=_AT):
        if until is not None and event.at > until:
            break
        if event.is_evidence:
            evidence += [event] * (event.episode not in erased)
            valid_from = min(valid_from, event.at)
        match event.action:
            case "stated":  # a correction is stated as of the words that it replaces
                confirmed_at = min(confirmed_at, event.at)
            case "quarantined" | "rejected" | "merged":
                barred_by, locked = event, False
            case "confirmed" | "locked":
                challenges, confirmed_at, check_in = [], max(confirmed_at, event.at), None
                confirmations.append(event)
                locked = locked or event.action == "locked"
                if event.actor == OWNER:
                    barred_by = None
                    if locked or (expires_at and expires_at <= event.at):
                        expires_at, logged = None, False
            case "unlocked":
                locked = False
            case "doubted" | "superseded" if not locked:
                challenges.append(_weighed(event, fact, others))
            case "withdrawn":
                challenges = [each for each in challenges if each.by_fact != event.by_fact]
            case "retired":
                retired = True
            case "expired":
                logged = True
            case "offered" if check_in:  # it is saved late, perhaps after the answer
                check_in = event
            case "queued" | "asked":
                check_in = event
    if retired:
        evidence = []
    status: Status = "current"
    valid_to = None
    if challenges:
        challenges.sort(key=lambda each: (each.action == "doubted", -(each.probability or 1)))
        status = "doubted" if challenges[0].action == "doubted" else "superseded"
        valid_to = _end(challenges, confirmed_at, others)
        if any(_takes_its_place(each, fact, others) for each in challenges):
            valid_to = valid_from
    if barred_by:
        status = _BARRED[barred_by.action]
        if barred_by.action == "merged":
            valid_to = valid_from  # its whole life now belongs to the other fact
    times = valid_from, valid_to, confirmed_at, expires_at
    return FactState(
        fact,
        status,
        evidence,
        confirmations,
        challenges,
        *times,
        logged,
        locked,
        barred_by,
        check_in,
    )


def _weighed(challenge: EventRow, fact: FactRow, others: Mapping[str, FactRow]) -> EventRow:
    """A report can put a safety-critical fact in doubt, and no more, whoever judged the pair."""
    cause = others.get(challenge.by_fact or "")
    hearsay = cause and cause.basis == "reported" and fact.critical >= CRITICAL
    return challenge._replace(action="doubted") if hearsay else challenge


def _takes_its_place(challenge: EventRow, fact: FactRow, others: Mapping[str, FactRow]) -> bool:
    """A correction has the old wording's whole life. One made by 0.1.0 began when it was typed."""
    new = others.get(challenge.by_fact or "") if challenge.code == "corrected" else None
    return new is not None and (new.said_at == fact.said_at or new.valid_from <= fact.valid_from)


def _end(
    challenges: list[EventRow], confirmed_at: int, others: Mapping[str, FactRow]
) -> int | None:
    """ "I moved last March" ends the old address in March, not on the day it was said."""
    ends = [each for each in challenges if each.action == "superseded"]
    starts = (by.valid_from for each in ends if (by := others.get(each.by_fact or "")))
    since_confirmed = (start for start in starts if start > confirmed_at)
    return min([*(each.at for each in ends), *since_confirmed], default=None)
