"""The frozen data types that pass between the layers and out to callers."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from stilltrue.records.reasons import Code

Clock = Callable[[], datetime]
Bounds = tuple[int, int]  # where some characters of a text start and end
Status = Literal["current", "doubted", "superseded", "expired", "quarantined", "rejected"]
BARRED: frozenset[Status] = frozenset({"quarantined", "rejected"})  # kept, but out of use
Basis = Literal["stated", "implied", "reported"]
Borrowed = Literal["fiction", "translation", "paste"]  # words that are not about their sender
Action = Literal[
    "stated", "quarantined", "confirmed", "doubted", "superseded", "expired", "rejected",
    "withdrawn", "locked", "unlocked", "merged", "undone", "queued", "offered", "asked",
    "retired",
]  # fmt: skip
# What a message asks to have forgotten: the turn before, itself, a thing that it names, what it
# replaces, the next turn, all from here, the conversation so far, or all of it. "on" ends "off".
Asks = Literal["previous", "this", "named", "instead", "next", "off", "so_far", "whole", "on"]

# Any other origin ("document", "tool", "memory") marks words that the speaker did not say.
OWN_ORIGINS = (None, "chat", "user", "import", "remember", "journal")
REPORTED = "reported"  # the origin of what an agent or another product says that the user said
ROLES = ("user", "assistant", "system", "developer", "tool", "function")
CRITICAL = 0.5  # the probability from which a fact counts as dangerous to get wrong
SAID_SIZE = 256  # the numbers in a vector of the relevance model
OWNER = "user"
BUILT_IN = "built-in"
# Messages further apart than this are separate sittings, even in one conversation.
REPOSITORY = "repo:"  # begins the name of a space that a coding agent's folder gave
SITTING_GAP = timedelta(hours=6)
ANSWERED_WITHIN = 4 * SITTING_GAP  # a later turn is no answer to the question before it

# The topics whose facts rest on another part of life.
DEPENDS_ON = {
    "climate": ("home",),
    "housing": ("home",),
    "local": ("home",),
    "commute": ("home", "work"),
    "workplace": ("work",),
    "exercise": ("health",),
}


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(7)}"


@dataclass(frozen=True, slots=True)
class Grant:
    """What a token reaches. With no spaces named, it reaches all of its user's."""

    id: str
    user: str
    spaces: tuple[str, ...]
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Scope:
    """Whose memory, and which of their spaces. Whatever is in no space is seen from all."""

    user: str
    space: str | None = None
    grant: Grant | None = None  # the token by which it is reached; None for the store's owner
    agent: str | None = None  # who is acting, unless it is the user

    @property
    def is_confined(self) -> bool:
        """Whether it reaches only some of its user's spaces."""
        return bool(self.grant and self.grant.spaces)

    def sees(self, space: str | None) -> bool:
        return space is None or space == self.space


@dataclass(frozen=True, slots=True)
class Episode:
    """One message, as it was said."""

    id: str
    text: str
    role: str
    at: datetime
    learned_at: datetime
    speaker: str | None = None  # None: the owner, or the assistant
    conversation: str | None = None
    space: str | None = None
    parent: str | None = None
    origin: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_testimony(self) -> bool:
        """Whether a person said this themselves, so that it can be evidence."""
        return self.role == "user" and self.origin in OWN_ORIGINS

    @property
    def is_owners(self) -> bool:
        return self.is_testimony and not self.speaker

    @property
    def citation(self) -> str | None:
        """Where in a document this stands."""
        source, page, heading = map(self.metadata.get, ("source", "page", "heading"))
        if self.origin not in ("document", "journal") or not source:
            return None
        return ", ".join(
            str(part)[:80] for part in (source, page and f"p. {page}", heading) if part
        )


@dataclass(frozen=True, slots=True)
class Message:
    """An episode to store, with the id that its sender gave it."""

    episode: Episode
    given_id: str | None
    id_is_global: bool = False  # else it is unique only within its conversation


@dataclass(frozen=True, slots=True)
class Span:
    """Characters `start` to `end` of an episode."""

    episode: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Claim:
    """One atomic part of a fact, and how the gate scored it."""

    text: str
    score: float
    supported: bool
    check: Literal[
        "entailment", "own words", "implication", "answer", "unchecked", "finding", "translation"
    ]


@dataclass(frozen=True, slots=True)
class Event:
    """One entry of a fact's history. It holds ids and fixed phrases, never the user's words."""

    fact: str
    action: Action
    at: datetime  # when it happened in the person's life
    recorded_at: datetime
    actor: str = BUILT_IN
    reason: str = ""  # for people: the sentence of its code, or a more exact one
    span: Span | None = None  # the words behind it
    by: str | None = None  # the fact behind it
    probability: float | None = None
    space: str | None = None
    decision: str | None = None  # shared by the events that one `undo` takes back
    code: Code = ""


@dataclass(frozen=True, slots=True)
class Fact:
    """Something a person asserted, and whether it still holds."""

    id: str
    text: str
    kind: str
    topic: str
    subject: str
    author: str
    said_at: datetime
    learned_at: datetime
    valid_from: datetime
    confirmed_at: datetime
    status: Status = "current"
    basis: Basis = "stated"
    speaker: str | None = None
    space: str | None = None
    valid_to: datetime | None = None
    expires_at: datetime | None = None
    evidence: tuple[Span, ...] = ()
    claims: tuple[Claim, ...] = ()
    causes: tuple[str, ...] = ()
    outdated_by: tuple[str, ...] = ()  # the facts in those episodes, likeliest first
    implied_by: str | None = None
    dependencies: tuple[str, ...] = ()
    locked: bool = False
    sources: tuple[str, ...] = ()
    merged_into: str | None = None
    critical: bool = False  # dangerous to get wrong, as an allergy is
    metadata: Mapping[str, Any] = field(default_factory=dict, compare=False)  # of its sources

    @property
    def is_finding(self) -> bool:
        """Whether an agent found it out for itself, so that nobody said it."""
        return any(claim.check == "finding" for claim in self.claims)

    @property
    def failing_claim(self) -> Claim | None:
        """The claim that put this fact in quarantine."""
        failing = (claim for claim in self.claims if not claim.supported)
        return min(failing, key=lambda claim: claim.score, default=None)


@dataclass(frozen=True, slots=True)
class Quote:
    """The words behind an event."""

    episode: str
    text: str
    at: datetime
    citation: str | None = None


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a fact is believed, or no longer is."""

    fact: Fact
    quotes: tuple[Quote, ...]
    causes: tuple[Quote, ...]
    history: tuple[Event, ...]
    implies: tuple[Fact, ...]
    path: tuple[str, ...] = ()  # ids of the facts and the edge by which activation reached it
    corrects: tuple[Fact, ...] = ()  # its earlier wordings, latest first


@dataclass(frozen=True, slots=True)
class Hit:
    kind: Literal["episode", "fact", "summary"]
    id: str
    text: str
    score: float
    at: datetime
    status: Status | None = None  # of a fact, or of a passage that a later version puts in doubt
    citation: str | None = None  # of a document: its name, and the page or heading
    path: tuple[
        str, ...
    ] = ()  # if activation lifted it: a fact, then each edge and fact on the way
    metadata: Mapping[str, Any] = field(default_factory=dict, compare=False)  # of its messages
    borrowed: Borrowed | None = None  # what a message was taken for, if not its sender's own


@dataclass(frozen=True, slots=True)
class Context:
    """What to put before a chat model. `stable` and `per_turn` hold the same lines as `text`."""

    text: str
    stable: str
    per_turn: str
    warnings: tuple[str, ...]
    sources: tuple[str, ...]
    tokens: int
    warned: tuple[str, ...] = ()  # the id of the fact behind each warning
    sections: tuple[str, ...] = ()  # a code for each block of `text`, such as "warnings"

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Failure:
    """Work on an episode that raised an error. It is tried again later."""

    episode: str
    attempts: int
    error: str


@dataclass(frozen=True, slots=True)
class Backlog:
    """Work that is still to do."""

    unindexed: int
    unconsolidated: int
    failed: tuple[Failure, ...]
    for_model: int = 0  # read by the local models, and waiting for the user's own


@dataclass(frozen=True, slots=True)
class Imported:
    conversations: int
    messages: int
    added: int
    skipped: tuple[str, ...]  # one reason for each record that was left out


@dataclass(frozen=True, slots=True)
class Stages:
    """The parts of noticing change. Turning one off measures what it adds."""

    learned_links: bool = True  # off: candidates come from plain similarity alone
    implications: bool = True
    judge: bool = True  # off: a strong link is enough for a doubt
    knock_on: bool = True
    premise_check: bool = True
    carry_change: bool = True
