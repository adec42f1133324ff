"""OpenAI-style messages: records with a list of `messages`, or one message a record."""

from collections.abc import Iterable, Iterator
from typing import Any

from stilltrue.arguments import LONGEST_LABEL
from stilltrue.importers.conversation import Result, Row, Skipped, Turn, assemble, in_order_of_time
from stilltrue.importers.fields import (
    BAD_TIME,
    as_dict,
    as_list,
    as_text,
    as_time,
    is_bad_time,
    prose,
)
from stilltrue.records import ROLES

_OTHER_NAMES = {"human": "user", "ai": "assistant", "model": "assistant", "bot": "assistant"}
_BAD_ROLE = f"has a role that is none of {', '.join(ROLES)}"


def recognises(record: dict[str, Any]) -> bool:
    return any(recognises_row(as_dict(message)) for message in as_list(record.get("messages")))


def read(record: dict[str, Any]) -> Result:
    key = as_text(record.get("conversation_id")) or as_text(record.get("id"))
    messages = [as_dict(message) for message in record["messages"]]
    if any(is_bad_time(_stamp(each)) for each in (record, *messages)):
        return Skipped(BAD_TIME)
    if any(each.get("content") and _role(each) not in ROLES for each in messages):
        return Skipped(f"a message {_BAD_ROLE}")
    turns = in_order_of_time(list(map(_turn, messages)))
    return assemble("messages", key, turns, created=as_time(_stamp(record)))


def recognises_row(record: dict[str, Any]) -> bool:
    return isinstance(record.get("role"), str) and "content" in record


def read_rows(rows: Iterable[Row]) -> Iterator[Result]:
    turns = []
    for place, row in rows:
        if not as_text(row.get("role")):
            yield Skipped(f"{place} has no role")
        elif _role(row) not in ROLES:
            yield Skipped(f"{place} {_BAD_ROLE}")
        elif is_bad_time(_stamp(row)):
            yield Skipped(f"{place} {BAD_TIME}")
        else:
            turns.append(_turn(row))
    yield assemble("messages", "", in_order_of_time(turns))


def _role(message: dict[str, Any]) -> str:
    role = as_text(message.get("role")).strip().lower()
    return _OTHER_NAMES.get(role, role)


def _turn(message: dict[str, Any]) -> Turn:
    role = _role(message)
    labels = {key: as_text(message.get(key))[:LONGEST_LABEL] for key in ("name", "origin")}
    extra = {key: label for key, label in labels.items() if label}
    # Ids in such lists are often mere positions, so one is derived from the words instead.
    return Turn("", role, prose(role, message.get("content")), as_time(_stamp(message)), extra)


def _stamp(record: dict[str, Any]) -> object:
    return record.get("at") or record.get("timestamp") or record.get("created_at")
