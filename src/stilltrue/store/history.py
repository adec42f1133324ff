"""What a fact's events add up to."""

from collections.abc import Iterable
from dataclasses import replace

from stilltrue.records import OWNER, Event, Fact, Status

REPEATED = "said again"
MOST_CAUSES = 3


def replay(fact: Fact, events: Iterable[Event]) -> Fact:
    """Apply events in the order they happened in life, whatever the order they were learned in."""
    evidence = []
    challenges: list[Event] = []
    barred: Status | None = None
    locked = False
    valid_from, confirmed_at, expires_at = fact.valid_from, fact.confirmed_at, fact.expires_at
    for event in sorted(events, key=lambda event: event.at):
        if event.span and (event.action == "stated" or event.reason == REPEATED):
            evidence.append(event.span)
            valid_from = min(valid_from, event.at)
        match event.action:
            case "quarantined" | "rejected":
                barred, locked = event.action, False
            case "confirmed" | "locked":
                challenges, confirmed_at = [], max(confirmed_at, event.at)
                locked = locked or event.action == "locked"
                if event.actor == OWNER:
                    barred = None
                    if locked or (expires_at and expires_at <= event.at):
                        expires_at = None
            case "unlocked":
                locked = False
            case "doubted" | "superseded" if not locked:
                challenges.append(event)
            case "withdrawn":
                challenges = [challenge for challenge in challenges if challenge.by != event.by]
    endings = [event.at for event in challenges if event.action == "superseded"]
    challenges.sort(key=lambda e: (e.action == "doubted", -(e.probability or 1)))
    causes = list(dict.fromkeys(e.span.episode for e in challenges if e.span))[:MOST_CAUSES]
    by = (e.by for e in challenges if e.by and (not e.span or e.span.episode in causes))
    return replace(
        fact,
        status=barred or ("superseded" if endings else "doubted" if challenges else "current"),
        evidence=tuple(evidence),
        sources=tuple(dict.fromkeys(span.episode for span in evidence)),
        causes=tuple(causes),
        outdated_by=tuple(dict.fromkeys(by)),
        valid_from=valid_from,
        valid_to=min(endings, default=None),
        confirmed_at=confirmed_at,
        expires_at=expires_at,
        locked=locked,
    )
