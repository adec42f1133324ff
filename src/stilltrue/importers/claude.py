"""Claude.ai: each conversation lists its `chat_messages`, abandoned retries included."""

import re
from typing import Any

from stilltrue.importers.conversation import Conversation, Skipped, Turn, active_branch, assemble
from stilltrue.importers.fields import as_dict, as_list, as_prose, as_text, as_time

_ROLES = {"human": "user", "assistant": "assistant"}
# Older replies carry their thinking inline.
_THINKING = re.compile(r"<antThinking>.*?(?:</antThinking>|\Z)", re.DOTALL | re.IGNORECASE)
_CONVERSATIONS_ZIP = re.compile(r"conversations(?:-\d+)?\.zip")


def recognises(record: dict[str, Any]) -> bool:
    messages = record.get("chat_messages")
    if not isinstance(messages, list):
        return False
    return "uuid" in record or any("sender" in as_dict(message) for message in messages)


def read(record: dict[str, Any]) -> Conversation | Skipped:
    return assemble(
        "claude",
        as_text(record.get("uuid")),
        _branch([as_dict(message) for message in record["chat_messages"]]),
        created=as_time(record.get("created_at")),
        updated=as_time(record.get("updated_at")),
        is_whole=True,
    )


def linked_zips(record: object) -> set[str]:
    """The conversation zips that a manifest names. Its layout is undocumented, so look anywhere."""
    names: set[str] = set()
    pending = [record]
    while pending:
        value = pending.pop()
        names.update(_CONVERSATIONS_ZIP.findall(as_text(value)))
        pending += [*as_dict(value).values(), *as_list(value)]
    return names


def _branch(messages: list[dict[str, Any]]) -> list[Turn]:
    # Keyed by position, because a uuid may be missing or repeated.
    turns = {str(n): _turn(message) for n, message in enumerate(messages)}
    keys = {turn.id: key for key, turn in turns.items() if turn.id}
    links = [as_text(message.get("parent_message_uuid")) for message in messages]
    if not any(link in keys for link in links):
        return list(turns.values())
    # A chat begun before links existed has none on its early messages.
    parents = {
        str(n): keys.get(links[n], "") if "parent_message_uuid" in message else str(n - 1)
        for n, message in enumerate(messages)
        if message
    }
    return active_branch(turns, parents)


def _turn(message: dict[str, Any]) -> Turn:
    role = _ROLES.get(as_text(message.get("sender")), "")
    text = _prose(message)
    return Turn(
        id=as_text(message.get("uuid")),
        role=role,
        text=_THINKING.sub("", text) if role == "assistant" else text,
        at=as_time(message.get("created_at")),
    )


def _prose(message: dict[str, Any]) -> str:
    if not (blocks := as_list(message.get("content"))):
        return as_text(message.get("text"))  # beside blocks, it can hold thinking and tool output
    return "\n\n".join(as_prose(blocks))
