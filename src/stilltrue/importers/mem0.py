"""Mem0: the result of `get_all`, one memory a record."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from stilltrue.errors import InputError
from stilltrue.importers.conversation import Conversation, Result, Row, Skipped, collect
from stilltrue.importers.fields import BAD_TIME, as_text, as_time, is_bad_time
from stilltrue.importers.reported import fact, with_subject

_NOBODY = "memories"
_DEFAULT_TOP_K = 20


def recognises_row(record: dict[str, Any]) -> bool:
    return isinstance(record.get("memory"), str)


def read_rows(rows: Iterable[Row]) -> Iterator[Result]:
    turns, people = [], set()
    for place, row in rows:
        if not (text := as_text(row.get("memory")).strip()):
            yield Skipped(f"{place} has no memory text")
            continue
        if is_bad_time(stamp := row.get("updated_at") or row.get("created_at")):
            yield Skipped(f"{place} {BAD_TIME}")
            continue
        person = row.get("user_id")
        if isinstance(person, str | int) and person != "":
            people.add(str(person))
        is_agents = "assistant" in (row.get("role"), row.get("attributed_to")) or (
            row.get("agent_id") and person is None
        )
        statement = with_subject("The assistant" if is_agents else "User", text) or text
        last_day = as_time(row.get("expiration_date"))  # it holds through that day, in UTC
        expires_at = last_day and last_day + timedelta(days=1)
        turns.append(fact("mem0", statement, as_time(stamp), expires_at))
    _check_one(people)
    yield collect("mem0", people.pop() if people else _NOBODY, turns)
    if len(turns) == _DEFAULT_TOP_K:
        yield Skipped(
            f"any memories past the first {_DEFAULT_TOP_K}, where get_all stops by default; "
            "if there are more, save it again with a larger top_k"
        )


def check_same_person(result: Result, seen: set[str]) -> None:
    """Refuse a second person's dump in the same folder or zip."""
    if isinstance(result, Conversation) and result.id.startswith("mem0:"):
        people = {result.id.removeprefix("mem0:")} - {_NOBODY}
        _check_one(seen | people)
        seen |= people


def _check_one(people: set[str]) -> None:
    if len(people) > 1:
        names = ", ".join(repr(person[:40]) for person in sorted(people)[:10])
        raise InputError(
            f"the Mem0 memories belong to {len(people)} people (user_id {names}); save one "
            "get_all dump for each user_id, and import each on its own with --user"
        )
