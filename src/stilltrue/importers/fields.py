"""Loose JSON values as typed ones. No export has a schema, so a wrong type counts as absent."""

import re
from datetime import UTC, datetime
from typing import Any

from stilltrue.records.times import WHOLE_DAY
from stilltrue.text.wrappers import typed

# As seconds this is past the year 5000, so a larger number must be milliseconds.
_MILLISECONDS_FROM = 1e11
BAD_TIME = "has a time that is neither ISO 8601 nor Unix time"
_UNIX = re.compile(r"\d{9,13}(?:\.\d+)?")
_TEXT_BLOCKS = ("text", "Text", "input_text", "output_text")
# A program may have written the prompt: it can be searched, but is no evidence about the user.
SCRIPTED = {"origin": "tool"}


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_prose(content: object) -> list[str]:
    """The text of a `content` field, which is a string or a list of blocks."""
    parts: list[Any] = as_list(content) or [content]
    texts = (
        part.get("text") if as_dict(part).get("type") in _TEXT_BLOCKS else part for part in parts
    )
    return list(filter(None, map(as_text, texts)))


def is_bad_time(value: object) -> bool:
    """For files that people write, where a dropped time would pass old news off as today's."""
    return bool(value) and as_time(value) is None


def as_time(value: object) -> datetime | None:
    """A Unix or ISO 8601 time in UTC. Servers write these, so a naive one is UTC too."""
    try:
        if isinstance(value, str) and not _UNIX.fullmatch(value):
            at = datetime.fromisoformat(value.strip())
            naive = WHOLE_DAY if len(value.strip()) <= len("2026-03-01") else UTC
            at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=naive)
        elif isinstance(value, str | int | float) and (number := float(value)) > 1:
            at = datetime.fromtimestamp(
                number / 1000 if number > _MILLISECONDS_FROM else number, UTC
            )
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    return at if 1000 < at.year < 9000 else None


def prose(role: str, content: object) -> str:
    """The text of a message; of the user's, only what they typed."""
    texts = as_prose(content)
    return "\n\n".join(filter(None, map(typed, texts) if role == "user" else texts))
