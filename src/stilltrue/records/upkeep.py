"""What forecasting, reviewing, healing, erasing and checking a memory report."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from stilltrue.records import Action, Asks, Episode, Fact, Quote

QuestionKind = Literal["doubt", "check-in", "held", "proposal"]


@dataclass(frozen=True, slots=True)
class Question:
    """Something for the user to settle."""

    kind: QuestionKind
    id: str
    text: str
    question: str
    reason: str
    at: datetime  # when it was last said
    quotes: tuple[Quote, ...]  # the later words behind a doubt, else the evidence
    priority: float


@dataclass(frozen=True, slots=True)
class Repair:
    """One thing that `heal` did. `undo(fact.id)` takes it back."""

    fact: Fact
    action: Action  # confirmed, doubted, superseded, expired or queued
    question: str | None = None  # of a queued check-in


@dataclass(frozen=True, slots=True)
class Forgotten:
    """A request to forget, and what it hides. `undo(id)` brings all of that back."""

    id: str  # of the message that asked
    asks: Asks | None  # None for a message that version 0.1 withheld, with no record of why
    at: datetime
    conversation: str | None
    hidden: tuple[Quote, ...]  # the request's own words first
    facts: tuple[str, ...]  # the ids of those that went with them


@dataclass(frozen=True, slots=True)
class Erasure:
    """What an `erase` destroys."""

    episodes: tuple[Episode, ...]
    facts: tuple[Fact, ...]
    redacted: tuple[Episode, ...]  # these lose only the words of those facts, or echoes of them
    elsewhere: int = 0  # messages that go or lose words in spaces that are not seen from here


@dataclass(frozen=True, slots=True)
class Usage:
    """One chat model's work on one task."""

    model: str
    task: str
    calls: int
    prompt_tokens: int
    completion_tokens: int


@dataclass(frozen=True, slots=True)
class Check:
    """One finding of `doctor`."""

    name: str
    ok: bool
    detail: str
    remedy: str = ""


@dataclass(frozen=True, slots=True)
class Person:
    """An id by which a client told someone apart, and whether the user says that it is theirs."""

    id: str
    status: Literal["new", "mine", "other"]


@dataclass(frozen=True, slots=True)
class Forecast:
    """The chance that a current fact is no longer true by the end of the horizon."""

    fact: Fact
    risk: float  # stale + (1 - stale) * ahead
    reasons: tuple[str, ...]
    flagged: bool  # within the conformal threshold
    features: Mapping[str, float]
    stale: float  # that it has ended already, with nothing said
    ahead: float  # that it ends within the horizon, if it is true now
