"""What the owner sees when they look through everything that was said and decided."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from stilltrue.records import Action, Status
from stilltrue.records.reasons import Code

# Why words are not shown. All of a message may be withheld, or sealed for lived memory. A part may
# be on an excluded topic, a secret, or otherwise out of use, as the words of a rejected fact are.
Hidden = Literal["withheld", "sealed", "topic", "secret", "part"]


@dataclass(frozen=True, slots=True)
class Turn:
    """A message, less what is hidden."""

    id: str
    text: str
    role: str
    at: datetime
    speaker: str | None
    origin: str | None
    citation: str | None
    hidden: tuple[Hidden, ...]
    pending: bool  # it has yet to be read for facts
    status: Status | None = None  # "superseded" or "doubted", by a later version of its file


@dataclass(frozen=True, slots=True)
class Conversation:
    """A conversation, a document, or a message that stands alone."""

    name: str | None
    opening: Turn  # the start of its first message that was asked for
    messages: int
    withheld: int
    at: datetime  # of its latest message


@dataclass(frozen=True, slots=True)
class Conversations:
    total: int
    found: tuple[Conversation, ...]


@dataclass(frozen=True, slots=True)
class Transcript:
    total: int
    found: tuple[Turn, ...]


@dataclass(frozen=True, slots=True)
class Decided:
    """A decision that stands. `undo(id)` takes it back."""

    id: str
    about: str  # the id of a fact or an inference
    text: str
    action: Action
    code: Code
    actor: str
    at: datetime
