"""Loose JSON values as typed ones. No export has a schema, so a wrong type counts as absent."""

from datetime import UTC, datetime
from typing import Any

# As seconds this is past the year 5000, so a larger number must be milliseconds.
_MILLISECONDS_FROM = 1e11


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_time(value: object) -> datetime | None:
    """A Unix or ISO 8601 time in UTC. Servers write these, so a naive one is UTC too."""
    try:
        if isinstance(value, str):
            at = datetime.fromisoformat(value)
            return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
        if isinstance(value, int | float) and not isinstance(value, bool) and value > 0:
            seconds = value / 1000 if value > _MILLISECONDS_FROM else value
            return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return None
