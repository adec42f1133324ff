"""What every format is read into, and the rules for ids and times that they share."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class Conversation:
    """Messages in the order they were said, each with `role`, `content`, `id`, `at`, `parent`."""

    id: str
    messages: tuple[dict[str, Any], ...]


@dataclass(frozen=True, slots=True)
class Skipped:
    """A record that was left out. The reason says where it is, never what it holds."""

    reason: str


@dataclass(frozen=True, slots=True)
class Turn:
    """A message as its format gives it. Hidden ones have no text but still link the others."""

    id: str
    role: str
    text: str
    at: datetime | None


def assemble(
    product: str,
    key: str,
    turns: Sequence[Turn],
    *,
    created: datetime | None,
    updated: datetime | None,
) -> Conversation | Skipped:
    """The conversation that the visible ones among `turns` make."""
    visible = [turn for turn in turns if turn.role in ("user", "assistant") and turn.text.strip()]
    if not visible:
        return Skipped("no visible messages")
    # Derived from the opening alone, because a later export may be longer or retitled.
    first = visible[0]
    conversation = f"{product}:{key or _digest(created, first.id, first.at, first.text)}"
    start = created or next((turn.at for turn in turns if turn.at), updated)
    return Conversation(conversation, _messages(conversation, visible, start))


def _messages(
    conversation: str, turns: Sequence[Turn], start: datetime | None
) -> tuple[dict[str, Any], ...]:
    messages: dict[str, dict[str, Any]] = {}
    parent: str | None = None
    at: datetime | None = None
    for turn in turns:
        # Replies are sometimes stamped before their prompts.
        at = max(filter(None, (at, turn.at)), default=start)
        # An export's own ids need not be unique beyond their conversation.
        key = f"{conversation}:{turn.id}"
        if not turn.id or key in messages:
            key = f"{conversation}:{_digest(parent, turn.role, turn.text)}"
        content = turn.text.strip()
        messages[key] = {
            "role": turn.role,
            "content": content,
            "id": key,
            "at": at,
            "parent": parent,
        }
        parent = key
    return tuple(messages.values())


def _digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:32]
