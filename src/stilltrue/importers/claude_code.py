"""Claude Code: a transcript has one event a line, and most of type `user` are not the user."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from stilltrue.importers.conversation import Result, Row, Skipped, Turn, assemble, digest
from stilltrue.importers.fields import SCRIPTED, as_dict, as_list, as_text, as_time, prose

_NOT_SAID = (
    "isMeta",
    "isSidechain",
    "isCompactSummary",
    "isVisibleInTranscriptOnly",
    "isApiErrorMessage",
    "toolUseResult",
)


def recognises_row(record: dict[str, Any]) -> bool:
    return "sessionId" in record and "type" in record


def read_rows(rows: Iterable[Row]) -> Iterator[Result]:
    # Each line is its own message, in file order, so that no later line changes an earlier id.
    sessions: dict[str, list[Turn]] = defaultdict(list)
    session = ""
    for place, row in rows:
        if "role" in as_dict(row.get("message")) and row.get("type") not in ("user", "assistant"):
            yield Skipped(f"{place} is a message of an unknown type")
        session = as_text(row.get("sessionId")) or session
        if (turn := _turn(row)) and turn.text.strip():
            sessions[session].append(turn)
    for session, turns in sessions.items():
        yield assemble("claude-code", session, turns, shared_ids=True)
    if not sessions:
        yield Skipped("no visible messages", is_empty=True)


def _turn(row: dict[str, Any]) -> Turn | None:
    role, message = as_text(row.get("type")), as_dict(row.get("message"))
    attachment = as_dict(row.get("attachment"))
    # A prompt typed while Claude was working.
    if attachment.get("type") == "queued_command":
        if attachment.get("commandMode", "prompt") != "prompt" or not _is_said(attachment):
            return None
        role, message = "user", {"content": attachment.get("prompt")}
    blocks = map(as_dict, as_list(message.get("content")))
    if not _is_said(row) or message.get("model") == "<synthetic>":
        return None
    if any(block.get("type") == "tool_result" for block in blocks):
        return None
    text, at = prose(role, message.get("content")), as_time(row.get("timestamp"))
    is_scripted = role == "user" and _is_scripted(row)
    key = digest(as_text(row.get("uuid")) or at, role, text)
    return Turn(key, role, text, at, SCRIPTED if is_scripted else {})


def _is_scripted(row: dict[str, Any]) -> bool:
    entrypoint = as_text(row.get("entrypoint"))
    if entrypoint.startswith("sdk-") or row.get("turnOrigin") == "sdk":
        return True
    # Editors and the desktop app send typed prompts through the SDK too, but name themselves.
    return row.get("promptSource") == "sdk" and not entrypoint and row.get("turnOrigin") != "human"


def _is_said(event: dict[str, Any]) -> bool:
    return (
        not any(map(event.get, _NOT_SAID))
        and event.get("promptSource") != "system"
        and as_dict(event.get("origin")).get("kind", "human") == "human"
    )
