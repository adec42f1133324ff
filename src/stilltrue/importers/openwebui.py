"""Open WebUI: each chat has a `history` of messages that link to their parents."""

import re
from typing import Any

from stilltrue.importers.conversation import Result, Turn, active_branch, assemble
from stilltrue.importers.fields import as_dict, as_list, as_prose, as_text, as_time

_NOT_PROSE = re.compile(
    r'<details type=".*?(?:</details>|\Z)'  # reasoning, tool calls and code runs
    r"|<think>.*?(?:</think>|\Z)"
    r"|(?<=\]\()data:[^)]*+",  # inline images
    re.DOTALL,
)


def recognises(record: dict[str, Any]) -> bool:
    return isinstance(as_dict(_chat(record).get("history")).get("messages"), dict)


def read(record: dict[str, Any]) -> Result:
    chat = _chat(record)
    messages = {key: as_dict(value) for key, value in chat["history"]["messages"].items()}
    turns = {key: _turn(key, message) for key, message in messages.items()}
    parents = {key: as_text(each.get("parentId")) for key, each in messages.items()}
    leaf = as_text(chat["history"].get("currentId"))
    return assemble(
        "openwebui",
        as_text(record.get("id")),
        active_branch(turns, parents, leaf) if turns else [],
        created=as_time(record.get("created_at")),
        updated=as_time(chat.get("timestamp")),
        is_whole=True,
        edited_at=as_time(record.get("updated_at")),
    )


def _chat(record: dict[str, Any]) -> dict[str, Any]:
    return as_dict(record.get("chat")) or record


def _turn(key: str, message: dict[str, Any]) -> Turn:
    role, texts = as_text(message.get("role")), as_prose(message.get("content"))
    if role == "assistant":
        outputs = [as_dict(item) for item in as_list(message.get("output"))]
        replies = [item.get("content") for item in outputs if item.get("type") == "message"]
        texts = texts or [text for reply in replies for text in as_prose(reply)]
        texts = [_NOT_PROSE.sub("", text) for text in texts]
    return Turn(key, role, "\n\n".join(texts), as_time(message.get("timestamp")))
