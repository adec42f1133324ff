"""Check the messages that a program passes, and turn them into episodes."""

import json
import os
import reprlib
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

from stilltrue.errors import InputError
from stilltrue.records import ROLES, Episode, Message, Scope, new_id
from stilltrue.records.times import FURTHEST_AHEAD

Messages = str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]]
Moment = datetime | date | str | float

MOST_CHARACTERS = 1_000_000
LONGEST_LABEL = 1_000
MOST_AT_ONCE, MOST_CHARACTERS_AT_ONCE = 100_000, 50_000_000
_MOST_PARTS, _DEEPEST, _MOST_VALUES = 10_000, 32, 100_000
_AS_GOOD_AS_ALL = 10**12
_LARGEST_NUMBER = 1 << 128


def brief(value: object) -> str:
    """A bad argument as an error may show it, however large or deep it is."""
    try:
        return repr(value[:40]) if isinstance(value, str) else reprlib.repr(value)[:40]
    except ValueError:  # Python declines to spell thousands of digits
        return "a huge number"


def listed(values: object, what: str, most: int = MOST_AT_ONCE) -> list[Any]:
    """One text or dict, or any number of things up to the limit."""
    if isinstance(values, str | Mapping):
        return [values]
    if isinstance(values, bytes) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be text, a dict or a list, not {type(values).__name__}.")
    if len(taken := list(islice(values, most + 1))) > most:
        raise InputError(f"{what}: the limit is {most:,} at once.")
    return taken


def moment(
    value: Moment, what: str = "The time", years: tuple[int, int] = (1000, 9000)
) -> datetime:
    """A datetime, a date, ISO 8601 text or Unix seconds, in UTC. A naive one is local time."""
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            value = datetime.fromtimestamp(value, UTC)
        text = value.isoformat() if isinstance(value, date) else value
        parsed = value if isinstance(value, datetime) else datetime.fromisoformat(text)  # type: ignore[arg-type]
        if not years[0] <= parsed.year <= years[1]:  # leaves room for "ten years ago"
            raise ValueError
        return parsed.astimezone(UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        raise InputError(
            f"{what} must be a date or time in ISO 8601, such as 2026-03-01T09:30, "
            f"not {brief(value)}."
        ) from None


def text(value: object, what: str, longest: int = MOST_CHARACTERS) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, not {type(value).__name__}.")
    if len(value) > longest:
        raise InputError(f"{what} has {len(value):,} characters. The limit is {longest:,}.")
    # Half an emoji, left where a client cut a string, is not UTF-8, and PostgreSQL refuses a NUL.
    whole = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return whole.replace("\0", "\ufffd")


def label(value: object, what: str) -> str | None:
    """An optional name or id."""
    if isinstance(value, int) and abs(value) < _LARGEST_NUMBER:
        return str(value)
    return None if value is None else text(value, what, LONGEST_LABEL).strip() or None


def path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not str(value) or "\0" in str(value):
        raise InputError(f"A path must be text or a Path, not {brief(value)}.")
    text(str(value), "A path", 4096)
    return Path(os.path.expanduser(value))  # noqa: PTH111 - Path's own raises on an unknown user


def count(value: object, what: str) -> int:
    if not isinstance(value, int) or value < 0:
        raise InputError(f"{what} must be a whole number, zero or more, not {brief(value)}.")
    return min(value, _AS_GOOD_AS_ALL)


def parse(
    messages: Messages, scope: Scope, conversation: str | None, at: datetime, now: datetime
) -> list[Message]:
    """One for each message, or an error that names the first bad one."""
    parsed, size = [], 0
    for number, message in enumerate(listed(messages, "Messages"), 1):
        fields = {"role": "user", "content": message} if isinstance(message, str) else message
        try:
            parsed.append(_message(fields, scope, conversation, at, now))
        except InputError as error:
            raise InputError(f"Message {number}: {error}") from None
        episode = parsed[-1].episode
        size += len(episode.text) + (len(json.dumps(episode.metadata)) if episode.metadata else 0)
        if size > MOST_CHARACTERS_AT_ONCE:
            raise InputError(f"The limit is {MOST_CHARACTERS_AT_ONCE:,} characters at once.")
    return parsed


def _message(
    fields: Mapping[str, Any], scope: Scope, conversation: str | None, at: datetime, now: datetime
) -> Message:
    if not isinstance(fields, Mapping):
        raise InputError(f"It must be text or a dict, not {type(fields).__name__}.")
    role = fields.get("role")
    if role not in ROLES:
        raise InputError(f"`role` must be one of {', '.join(ROLES)}, not {brief(role)}.")
    if fields.get("content") is None and role == "user":
        raise InputError("`content` is missing.")
    name = label(fields.get("name"), "`name`")
    episode = Episode(
        id=new_id("e"),
        text=text(_content(fields.get("content")), "`content`"),
        role=str(role),
        at=at if fields.get("at") is None else moment(fields["at"], "`at`"),
        learned_at=now,
        speaker=None if name and name.casefold() == scope.user.casefold() else name,
        conversation=conversation,
        space=scope.space,
        parent=label(fields.get("parent"), "`parent`"),
        origin=label(fields.get("origin"), "`origin`"),
        metadata=metadata(fields.get("metadata")),
    )
    if episode.at > now + FURTHEST_AHEAD:
        raise InputError(f"Its time, {episode.at:%Y-%m-%d}, is over three years in the future.")
    return Message(episode, label(fields.get("id"), "`id`"))


def _content(content: object) -> object:
    """The text parts of a message. A tool call has none, and images are not kept."""
    if not isinstance(content, list | tuple):
        return "" if content is None else content
    parts = listed(content, "Parts of `content`", _MOST_PARTS)
    texts = [part.get("text") if isinstance(part, Mapping) else part for part in parts]
    if sum(len(each) for each in texts if isinstance(each, str)) > MOST_CHARACTERS:
        raise InputError(f"`content` is past the limit of {MOST_CHARACTERS:,} characters.")
    return "\n".join(text(each, "A part of `content`") for each in texts if each is not None)


def from_json(given: str, what: str) -> Any:
    """For a door that takes only text."""
    checked = text(given, what)
    try:
        return json.loads(checked)
    except (ValueError, RecursionError):
        raise InputError(f"""{what} must be JSON, such as {{"app": "notes"}}.""") from None


def metadata(given: Any) -> dict[str, Any]:
    if given is None:
        return {}
    _refuse_if_vast(given)
    try:
        encoded = json.dumps({**given})
    except (TypeError, ValueError) as error:
        raise InputError(f"`metadata` must be a dict that JSON can hold: {error}") from None
    # Python writes NaN and Infinity, which no other reader of JSON accepts.
    copied: dict[str, Any] = json.loads(text(encoded, "`metadata`"), parse_constant=lambda _: None)
    return copied


def _refuse_if_vast(metadata: object) -> None:
    """Before it is written out: a small structure that repeats its parts can spell gigabytes."""
    level, values, characters = [metadata], 0, 0
    for _ in range(_DEEPEST + 1):
        inner = (
            value
            for each in level
            if isinstance(each, Mapping | list | tuple)
            for value in (chain(each, each.values()) if isinstance(each, Mapping) else each)
        )
        if not (level := list(islice(inner, _MOST_VALUES + 1))):
            return
        values += len(level)
        characters += sum(len(each) for each in level if isinstance(each, str))
        characters += sum(each.bit_length() // 4 for each in level if isinstance(each, int))
        if values > _MOST_VALUES or characters > MOST_CHARACTERS:
            break
    raise InputError(
        f"`metadata` is past the limit of {_DEEPEST} levels, {_MOST_VALUES:,} keys and values, "
        f"or {MOST_CHARACTERS:,} characters."
    )
