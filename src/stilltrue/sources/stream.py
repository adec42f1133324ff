"""The records of a JSON file, one in memory at a time."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO, Any

import ijson

from stilltrue.errors import InputError
from stilltrue.sources.files import File, reading

_Events = Iterator[tuple[str, Any]]
_DEPTH = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def records(file: File) -> Iterator[object]:
    """The items of an array or of an object's `conversations`; failing those, the one value."""
    with reading(file.name), file.open() as stream:
        _skip_to_json(stream, file.name)
        try:
            yield from _records(ijson.basic_parse(stream, use_float=True))
        except (ijson.JSONError, UnicodeDecodeError) as error:
            # Not chained: the parser's message quotes the user's text.
            raise InputError(f"{file.name} {_fault(error)}") from None


def _skip_to_json(stream: IO[bytes], name: str) -> None:
    head = stream.read(1024)
    if len(head) < 1024 and not head.removeprefix(BOM_UTF8).strip():
        raise InputError(f"{name} is empty")
    stream.seek(len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0)


def _fault(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "holds text that is not valid Unicode"
    summary = str(error).partition("\n")[0]
    if summary.endswith(("premature EOF", "Incomplete JSON content")):
        return "is truncated; download it again"
    if summary.endswith(("trailing garbage", "Additional data found")):
        return "is not a single JSON value, so not a ChatGPT or Claude.ai export"
    if summary.endswith("overflow"):
        return "holds a number too large to read"
    return "is not valid UTF-8 JSON"


def _records(events: _Events) -> Iterator[object]:
    # Runs to the end of the events, so that trailing garbage and a zip's checksum are noticed.
    for event, value in events:
        if event == "start_array":
            yield from _items(events)
        elif event == "start_map":
            yield from _object(events)
        else:
            yield value


def _items(events: _Events) -> Iterator[object]:
    for event, value in events:
        if event == "end_array":
            return
        yield _value(event, value, events)


def _object(events: _Events) -> Iterator[object]:
    fields: dict[str, object] = {}
    is_wrapper = False
    for marker, key in events:
        if marker == "end_map":
            break
        event, value = next(events)
        if key == "conversations" and event == "start_array":
            is_wrapper = True
            yield from _items(events)
        else:
            fields[key] = _value(event, value, events)
    if not is_wrapper:
        yield fields


def _value(event: str, value: object, events: _Events) -> object:
    """The value that opens with `event`, built without recursion however deep it is."""
    builder = ijson.ObjectBuilder()
    builder.event(event, value)
    depth = _DEPTH.get(event, 0)
    while depth:
        event, value = next(events)
        builder.event(event, value)
        depth += _DEPTH.get(event, 0)
    return builder.value
