"""Codex: a rollout logs each turn as an event, and again with injected text as a response item."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from stilltrue.importers.conversation import Result, Row, Skipped, Turn, assemble, digest
from stilltrue.importers.fields import SCRIPTED, as_dict, as_text, as_time, prose

_ROLES = {
    "user_message": "user",
    "agent_message": "assistant",
    "UserMessage": "user",
    "AgentMessage": "assistant",
}


def recognises_row(record: dict[str, Any]) -> bool:
    kinds = ("session_meta", "response_item", "event_msg")
    return record.get("type") in kinds and "payload" in record


def read_rows(rows: Iterable[Row]) -> Iterator[Result]:
    session: dict[str, Any] = {}
    events: list[Turn] = []
    items: list[Turn] = []
    rolled_back = False
    for _, row in rows:
        payload, at = as_dict(row.get("payload")), as_time(row.get("timestamp"))
        if row.get("type") == "session_meta":
            session = session or payload  # a fork replays its parent's after its own
        elif payload.get("type") == "thread_rolled_back":
            rolled_back = True
            prompts = [n for n, turn in enumerate(events) if turn.role == "user"]
            _roll_back(events, prompts, payload.get("num_turns"))
            # Injected items have the user's role and no typed words, and open no turn.
            prompts = [n for n, turn in enumerate(items) if turn.role == "user" and turn.text]
            _roll_back(items, prompts, payload.get("num_turns"))
        elif row.get("type") == "event_msg":
            event = (
                as_dict(payload.get("item")) if payload.get("type") == "item_completed" else payload
            )
            if role := _ROLES.get(as_text(event.get("type"))):
                events.append(
                    Turn("", role, prose(role, event.get("message") or event.get("content")), at)
                )
        elif row.get("type") == "response_item" and (role := as_text(payload.get("role"))):
            items.append(Turn("", role, prose(role, payload.get("content")), at))
    if "subagent" in as_dict(session.get("source")):
        yield Skipped("a sub-agent's session")
    else:
        turns = list(_identified(events or items, session))
        yield assemble(
            "codex", as_text(session.get("id")), turns, shared_ids=True, is_whole=rolled_back
        )


def _roll_back(turns: list[Turn], prompts: list[int], count: object) -> None:
    if prompts and isinstance(count, int) and count > 0:
        del turns[prompts[-min(count, len(prompts))] :]


def _identified(turns: list[Turn], session: dict[str, Any]) -> Iterator[Turn]:
    """Ids from the words, so that an event, its response item and a fork's replay agree."""
    root = as_text(session.get("forked_from_id")) or as_text(session.get("id"))
    repeats: Counter[str] = Counter()
    for turn in turns:
        key = digest(root, turn.role, turn.text.strip())
        repeats[key] += 1
        is_scripted = turn.role == "user" and session.get("source") in ("exec", "mcp")
        yield replace(turn, id=f"{key}-{repeats[key]}", extra=SCRIPTED if is_scripted else {})
