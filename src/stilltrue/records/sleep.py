"""What sleep derives, and what an audit finds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from stilltrue.records import Fact, Quote

InferenceKind = Literal[
    "abstraction", "response", "thread", "pattern", "cluster", "summary", "edge"
]  # fmt: skip
InferenceStatus = Literal["proposed", "confirmed", "withdrawn", "rejected"]
PREFIX = "i_"


@dataclass(frozen=True, slots=True)
class Inference:
    """Something that nobody said, derived from things that were."""

    id: str
    kind: InferenceKind
    facet: str  # an edge's family, an abstraction's sort, or else a topic
    text: str
    status: InferenceStatus
    confirmed_by: str | None  # "evidence" or "user"
    author: str
    at: datetime  # of its latest evidence
    sources: tuple[str, ...]  # ids of facts and episodes; an edge's two ends
    occasions: int  # how many separate sittings bear it out
    speaker: str | None = None
    space: str | None = None


@dataclass(frozen=True, slots=True)
class Grounds:
    """Why something was inferred."""

    inference: Inference
    reason: str
    facts: tuple[Fact, ...]
    quotes: tuple[Quote, ...]
    original: str | None  # the built-in wording, where a model has replaced it


@dataclass(frozen=True, slots=True)
class Slept:
    """What one sleep changed."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    reworded: int = 0
    refused: int = 0  # rewordings that the guard stopped
    model_error: str | None = None  # why the chat model stopped short


@dataclass(frozen=True, slots=True)
class Authorship:
    author: str
    facts: int
    inferences: int
    share: float  # of all their characters
    rulings: int  # doubts and replacements that it raised or lifted
    verbatim: int = 0  # how many of its facts keep the speaker's own words


@dataclass(frozen=True, slots=True)
class Rewrite:
    id: str
    model: str
    before: str
    after: str
    diff: str  # [-removed-] {+added+}
    outcome: Literal["in use", "refused", "reverted", "replaced"]
    faults: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Outlier:
    id: str
    text: str
    author: str
    score: float


@dataclass(frozen=True, slots=True)
class Audit:
    authors: tuple[Authorship, ...]
    rewrites: tuple[Rewrite, ...]
    generic: tuple[Outlier, ...]  # scored by the share of their words that say nothing particular
    over_retrieved: tuple[Outlier, ...]  # scored by their reads, as a multiple of the mean
