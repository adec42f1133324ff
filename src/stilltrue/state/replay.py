"""What a fact's events add up to."""

from collections.abc import Container, Iterable
from operator import attrgetter
from typing import NamedTuple

from stilltrue.records import OWNER, REPEATED, Status
from stilltrue.store.facts import EventRow, FactRow

MOST_CAUSES = 3
_AT = attrgetter("at")


class FactState(NamedTuple):
    status: Status  # before any expiry, which depends on the time of asking
    evidence: list[EventRow]
    challenges: list[EventRow]  # likeliest first
    valid_from: int
    confirmed_at: int
    expires_at: int | None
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


def replay(fact: FactRow, events: Iterable[EventRow], erased: Container[str | None]) -> FactState:
    """Apply events in the order they happened in life, whatever the order they were learned in."""
    evidence: list[EventRow] = []
    challenges: list[EventRow] = []
    barred_by = check_in = None
    locked = False
    valid_from, confirmed_at, expires_at = fact.valid_from, fact.said_at, fact.expires_at
    for event in sorted(events, key=_AT):
        if event.episode and (event.action == "stated" or event.reason == REPEATED):
            evidence += [event] * (event.episode not in erased)
            valid_from = min(valid_from, event.at)
        match event.action:
            case "stated":
                pass
            case "quarantined" | "rejected" | "merged":
                barred_by, locked = event, False
            case "confirmed" | "locked":
                challenges, confirmed_at, check_in = [], max(confirmed_at, event.at), None
                locked = locked or event.action == "locked"
                if event.actor == OWNER:
                    barred_by = None
                    if locked or (expires_at and expires_at <= event.at):
                        expires_at = None
            case "unlocked":
                locked = False
            case "doubted" | "superseded" if not locked:
                challenges.append(event)
            case "withdrawn":
                challenges = [each for each in challenges if each.by_fact != event.by_fact]
            case "queued" | "offered" | "asked":
                check_in = event
    status: Status = "current"
    if challenges:
        challenges.sort(key=lambda each: (each.action == "doubted", -(each.probability or 1)))
        status = "doubted" if challenges[0].action == "doubted" else "superseded"
    if barred_by:
        status = _BARRED[barred_by.action]
    times = valid_from, confirmed_at, expires_at
    return FactState(status, evidence, challenges, *times, locked, barred_by, check_in)


_BARRED: dict[str, Status] = {
    "quarantined": "quarantined",
    "rejected": "rejected",
    "merged": "superseded",
}
