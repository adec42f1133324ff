"""SillyTavern: a chat is a header line, then one message a line. `mes` is the chosen swipe."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from stilltrue.arguments import LONGEST_LABEL
from stilltrue.importers.conversation import Conversation, Result, Row, Turn, assemble, digest
from stilltrue.importers.fields import as_dict, as_text, as_time
from stilltrue.importers.stamps import shown_time

# The user may be playing a part: their turns can be searched, but are no evidence about them.
_ROLE_PLAY = "role-play"
_IN_UNITS = re.compile(r"\s?@(\d+)h ?(\d+)m ?(\d+)s.*")  # 2024-6-5 @14h 56m 50s 682ms


def recognises_row(record: dict[str, Any]) -> bool:
    is_header = "chat_metadata" in record or {"user_name", "character_name"} <= record.keys()
    return is_header or {"mes", "is_user"} <= record.keys()


def read_rows(rows: Iterable[Row]) -> Iterator[Result]:
    turns = []
    repeats: Counter[str] = Counter()
    for _, row in rows:
        text = as_text(row.get("mes")) or as_text(as_dict(row.get("mes")).get("message"))
        if row.get("is_system") or not text.strip():
            continue
        role, name = "user" if row.get("is_user") else "assistant", as_text(row.get("name"))
        extra = {"origin": _ROLE_PLAY} if role == "user" else {"name": name[:LONGEST_LABEL] or None}
        # From the words, so that a branch or a checkpoint repeats the ids of its history.
        key = digest(row.get("send_date"), name, text.strip())
        repeats[key] += 1
        turns.append(Turn(f"{key}-{repeats[key]}", role, text, _time(row.get("send_date")), extra))
    first = next((turn.id for turn in turns if turn.role == "user"), "")  # greetings are shared
    yield assemble("sillytavern", first, turns, shared_ids=True)


def by_choice(result: Result, as_themselves: bool) -> Result:
    """The chat with the user's turns as their own words, if they say so, and stored just once."""
    if not isinstance(result, Conversation) or not result.id.startswith("sillytavern:"):
        return result
    own = {each["id"]: f"{each['id']}-own" for each in result.messages if each["role"] == "user"}
    if not as_themselves:
        return replace(result, same_words=tuple(((old,), (new,)) for old, new in own.items()))
    messages = tuple(each | {"origin": None} for each in result.renamed(own).messages)
    replaces = tuple(((new,), (old,)) for old, new in own.items())
    return Conversation(result.id, messages, replaces=replaces)


def _time(stamp: object) -> datetime | None:
    def clock(units: re.Match[str]) -> str:
        return " " + ":".join(each.zfill(2) for each in units.groups())

    return as_time(stamp) or shown_time(_IN_UNITS.sub(clock, as_text(stamp)[:80]))
