"""Read a chat request for what the person has newly said, and a response for the reply."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from stilltrue.text.wrappers import TASK_TEMPLATE, typed

# Clients ask the same model to name, tag or sum up a chat. Those are not the person's words.
_HOUSEKEEPING = re.compile(
    r"<chat_history>|\btitle generator\b|\b(?:generate|create|write|provide|suggest|give|produce"
    r"|reply with|respond with|come up with|summari[sz]e)\b[^\n.]{0,120}"
    r"\b(?:title|tags|follow-up questions)\b[^\n.]{0,120}\b(?:conversation|chat|thread|dialog)"
    r"|\b(?:conversation|chat)\b[^\n.]{0,80}\b(?:into|with|as|generate|give it)"
    r" an? [^\n.]{0,40}\btitle\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Exchange:
    conversation: str
    query: str  # the person's latest words
    new_turns: tuple[dict[str, Any], ...]  # none in a tool step, whose turn was recorded before
    key: str  # stands for the history, up to those words
    opens: bool


def read_request(messages: Sequence[Mapping[str, Any]], chat_id: str | None) -> Exchange | None:
    """None if nobody is speaking. Ids are hashes of the history, so a retry gets the same ones."""
    spoken = [
        message for message in messages if message.get("role") in ("user", "assistant", "tool")
    ]
    last = max((n for n, message in enumerate(spoken) if message["role"] == "user"), default=None)
    if last is None or _is_housekeeping(messages, _text(spoken[last])):
        return None
    names = {str(m["name"]) for m in spoken if m["role"] == "user" and m.get("name")}
    history, opening = hashlib.sha256(), None
    turns: list[dict[str, Any]] = []
    for message in spoken[: last + 1]:
        words = typed(_text(message)) if message["role"] == "user" else _text(message).strip()
        history.update(json.dumps([message["role"], words]).encode())
        key = history.hexdigest()[:32]
        if message["role"] != "user":
            turns = []
        elif words:
            opening = opening or key
            # A lone name is the owner's, whatever the client calls them.
            name = message.get("name") if len(names) > 1 else None
            turns.append({"role": "user", "content": words, "id": key, "name": name})
    new = tuple(turns) if last == len(spoken) - 1 else ()
    return Exchange(chat_id or f"chat:{(opening or key)[:16]}", words, new, key, last == 0)


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (part.get("text") for part in content if isinstance(part, dict))
    return "\n".join(part for part in parts if isinstance(part, str))


def _is_housekeeping(messages: Sequence[Mapping[str, Any]], latest: str) -> bool:
    if latest.lstrip().startswith(
        TASK_TEMPLATE
    ):  # the template for documents wraps a real question
        return "</context>" not in latest or "<chat_history>" in latest.partition("<context>")[0]
    # A long system prompt may mention titles among much else.
    orders = [text for m in messages if m.get("role") == "system" and len(text := _text(m)) < 1500]
    return any(_HOUSEKEEPING.search(f"{t[:600]}\n{t[-600:]}") for t in (latest, *orders))


def read_reply(body: bytes, streamed: bool) -> str:
    """The words of the first choice. Empty for a tool call, or a stream that broke off."""
    pieces, finished = [], not streamed
    for payload in _events(body) if streamed else [body]:
        finished = finished or payload == b"[DONE]"
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            event = json.loads(payload)
            if event.get("error"):
                return ""
            for choice in event["choices"]:
                if not choice.get("index"):
                    finished = finished or bool(choice.get("finish_reason"))
                    pieces.append(_text(choice["delta" if streamed else "message"]))
    return "".join(pieces).rpartition("</think>")[2].strip() if finished else ""


def _events(body: bytes) -> Iterator[bytes]:
    return (line[5:].strip() for line in body.splitlines() if line.startswith(b"data:"))
