"""Handing the records of a JSON file to the format that knows them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import IO, Any, Protocol

from stilltrue.errors import InputError
from stilltrue.importers import (
    chatgpt,
    claude,
    claude_code,
    codex,
    gemini,
    layout,
    mcp_memory,
    mem0,
    memory_list,
    message_list,
    openwebui,
    sillytavern,
    takeout_page,
)
from stilltrue.importers.conversation import Result, Row, Skipped
from stilltrue.importers.fields import as_dict
from stilltrue.importers.files import File
from stilltrue.importers.stream import records

_RECORDS_TO_TELL = 1_000


class Chats(Protocol):
    """A format in which each record is a conversation."""

    def recognises(self, record: dict[str, Any]) -> bool: ...

    def read(self, record: dict[str, Any]) -> Result: ...


class Log(Protocol):
    """A format in which each record is a turn or a fact."""

    def recognises_row(self, record: dict[str, Any]) -> bool: ...

    def read_rows(self, rows: Iterable[Row]) -> Iterator[Result]: ...


CHATS: tuple[Chats, ...] = (chatgpt, claude, openwebui, message_list)
LOGS: tuple[Log, ...] = (claude_code, codex, gemini, mem0, mcp_memory, sillytavern, message_list)


def read(file: File, stream: IO[bytes]) -> Iterator[Result]:
    found = records(stream, file.name)
    # Beside Takeout's activity file lie the user's attachments, which may be JSON too.
    in_takeout = layout.in_takeout(file.path)
    opening: list[tuple[str, object]] = []
    for place, value in islice(found, _RECORDS_TO_TELL):
        opening.append((place, value))
        record = _record(value)
        if not in_takeout and _chats(record):
            yield from _read_chats(file, chain(opening, found))
            return
        logs = (gemini,) if in_takeout else LOGS
        if log := next((log for log in logs if log.recognises_row(record)), None):
            yield from _read_log(file, log, chain(opening, found))
            return
        if memory_list.is_named_so(file) and (isinstance(value, str) or "content" in record):
            yield memory_list.read_records(file, (each for _, each in chain(opening, found)))
            return
        if len(opening) > 1 and not isinstance(value, Skipped):
            opening[-1] = place, {}  # only its place is needed, and it may be large
    if opening:
        raise InputError(_why_unknown(file, opening))


def read_page(file: File, stream: IO[bytes]) -> Iterator[Result]:
    """The only web page that is read is Gemini's activity."""
    found = takeout_page.rows(file, stream)
    opening = list(islice(found, _RECORDS_TO_TELL))
    if not any(gemini.recognises_row(record) for _, record in opening):
        raise InputError(
            f"{file.name} is a web page, and not Gemini's activity. For Telegram, export again "
            "with JSON as the format; for ChatGPT, import the zip or conversations.json"
        )
    yield from _read_log(file, gemini, chain(opening, found))


def _record(value: object) -> dict[str, Any]:
    return {"messages": value} if isinstance(value, list) else as_dict(value)


def _chats(record: dict[str, Any]) -> Chats | None:
    return next((reader for reader in CHATS if reader.recognises(record)), None)


def _read_chats(file: File, found: Iterable[tuple[str, object]]) -> Iterator[Result]:
    for place, value in found:
        if reader := _chats(record := _record(value)):
            result = reader.read(record)
        else:
            result = value if isinstance(value, Skipped) else Skipped("not a conversation")
        yield _placed(file, result, place)


def _read_log(file: File, log: Log, found: Iterable[tuple[str, object]]) -> Iterator[Result]:
    unreadable: list[Result] = []

    def rows() -> Iterator[Row]:
        for place, value in found:
            if isinstance(value, dict):
                yield place, value
            else:
                fault = value if isinstance(value, Skipped) else Skipped("not an object")
                unreadable.append(_placed(file, fault, place))

    for result in log.read_rows(rows()):
        yield _placed(file, result)
    yield from unreadable


def _placed(file: File, result: Result, place: str = "") -> Result:
    if isinstance(result, Skipped):
        return replace(result, reason=f"{file.name}{', ' if place else ''}{place}: {result.reason}")
    return result


def _why_unknown(file: File, opening: list[tuple[str, object]]) -> str:
    place, first = opening[0]
    if isinstance(first, Skipped):
        return f"{file.name}, {place}: {first.reason}"
    zips = claude.linked_zips(first)
    if zips or file.path.match("manifest-*.json"):
        return (
            f"{file.name} is only the manifest of a Claude.ai export; download "
            f"{', '.join(sorted(zips)) or 'conversations-000.zip'} from its links and import that"
        )
    return f"{file.name} is not in a known format"
