"""A local memory for AI assistants that verifies facts and notices when they stop being true."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stilltrue.errors import (
    AccessError,
    ChatModelError,
    InputError,
    ModelError,
    NotFoundError,
    StilltrueError,
    StoreError,
)
from stilltrue.records import (
    Backlog,
    Claim,
    Context,
    Episode,
    Event,
    Explanation,
    Fact,
    Failure,
    Grant,
    Hit,
    Imported,
    Quote,
    Span,
    Stages,
)
from stilltrue.records.browsing import Conversation, Conversations, Decided, Transcript, Turn
from stilltrue.records.lived import Access, Night, Recollection, Remembered, Temperament, Trace
from stilltrue.records.sleep import Audit, Authorship, Grounds, Inference, Outlier, Rewrite, Slept
from stilltrue.records.upkeep import (
    Check,
    Erasure,
    Forecast,
    Forgotten,
    Person,
    Question,
    Repair,
    Usage,
)

if TYPE_CHECKING:
    from stilltrue.async_memory import AsyncMemory
    from stilltrue.config import ChatModel
    from stilltrue.lived.verbs import Lived
    from stilltrue.memory import Memory

__all__ = [
    "Access",
    "AccessError",
    "AsyncMemory",
    "Audit",
    "Authorship",
    "Backlog",
    "ChatModel",
    "ChatModelError",
    "Check",
    "Claim",
    "Context",
    "Conversation",
    "Conversations",
    "Decided",
    "Episode",
    "Erasure",
    "Event",
    "Explanation",
    "Fact",
    "Failure",
    "Forecast",
    "Forgotten",
    "Grant",
    "Grounds",
    "Hit",
    "Imported",
    "Inference",
    "InputError",
    "Lived",
    "Memory",
    "ModelError",
    "Night",
    "NotFoundError",
    "Outlier",
    "Person",
    "Question",
    "Quote",
    "Recollection",
    "Remembered",
    "Repair",
    "Rewrite",
    "Slept",
    "Span",
    "Stages",
    "StilltrueError",
    "StoreError",
    "Temperament",
    "Trace",
    "Transcript",
    "Turn",
    "Usage",
]

# These bring numpy, onnxruntime and the like, which `--help` and the training code do without.
_LAZY = {
    "Memory": "memory",
    "AsyncMemory": "async_memory",
    "ChatModel": "config",
    "Lived": "lived.verbs",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
