"""A local memory for AI assistants that verifies facts and notices when they stop being true."""

from typing import TYPE_CHECKING, Any

from stilltrue.errors import InputError, ModelError, NotFoundError, StilltrueError, StoreError
from stilltrue.records import (
    Backlog,
    Claim,
    Context,
    Episode,
    Event,
    Explanation,
    Fact,
    Failure,
    Hit,
    Imported,
    Quote,
    Span,
    Stages,
)

if TYPE_CHECKING:
    from stilltrue.memory import Memory

__all__ = [
    "Backlog",
    "Claim",
    "Context",
    "Episode",
    "Event",
    "Explanation",
    "Fact",
    "Failure",
    "Hit",
    "Imported",
    "InputError",
    "Memory",
    "ModelError",
    "NotFoundError",
    "Quote",
    "Span",
    "Stages",
    "StilltrueError",
    "StoreError",
]


def __getattr__(name: str) -> Any:
    # Memory brings numpy and onnxruntime, which `--help` and the training code do without.
    if name == "Memory":
        from stilltrue.memory import Memory

        return Memory
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
