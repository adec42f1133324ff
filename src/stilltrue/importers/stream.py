"""The records of a JSON or JSON Lines file, one in memory at a time.

The end of each record is found first and `json` then parses it alone, so that a record can be
measured before it is built, and a bad one costs no other.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import IO

from stilltrue.errors import InputError
from stilltrue.importers.conversation import Skipped

MAX_RECORD = 64 * 2**20
# A value costs up to 25 times its text once built, so size alone does not bound memory.
MAX_VALUES = 2_000_000
MAX_BRACKETS = 500_000
END = "}"

_BLOCK = 2**18
_WRAPPERS = ("conversations", "results", "memories")
_STRING = rb'"(?:[^"\\]++|\\.)*+'
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|%b")*+' % _STRING, re.DOTALL)
_TO_SEPARATOR = re.compile(rb'(?:[^"\[\]{},:]++|%b")*+' % _STRING, re.DOTALL)
_OPEN_STRING = re.compile(_STRING, re.DOTALL)
_SPACE = re.compile(rb"\s*")
_TEXT_SPACE = re.compile(r"\s*")
# Within one JSON value a comma would stand between these.
_NEXT_LINE = re.compile(rb"[}\]][ \t]*+[\r\n]\s*+[{\[]")
_DECODER = json.JSONDecoder(strict=False)


def records(stream: IO[bytes], name: str) -> Iterator[tuple[str, object]]:
    """Each record with its place in the file. One that cannot be parsed is a Skipped."""
    start = stream.tell()
    head = stream.read(_BLOCK).lstrip()
    stream.seek(start)
    is_indented = head.partition(b"\n")[0].strip() in (b"{", b"[")
    if not is_indented and (".jsonl" in name.lower()[-10:] or _NEXT_LINE.search(head)):
        yield from _lines(stream)
    else:
        for position, record in enumerate(_Scanner(stream, name).records(), 1):
            yield f"record {position}", record


def nested_fields(
    stream: IO[bytes], name: str, containers: Collection[str], listing: str
) -> Iterator[tuple[str, object]]:
    """The keys and values of an object, and of those within its `containers`, each up to an END.

    The array named `listing` comes an item at a time.
    """
    return _Scanner(stream, name).fields(containers, listing)


def _lines(stream: IO[bytes]) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(iter(lambda: stream.readline(MAX_RECORD + 1), b""), 1):
        for record in _parse(line):
            yield f"line {number}", record
        while len(line) > MAX_RECORD and not line.endswith(b"\n"):
            line = stream.readline(MAX_RECORD + 1)


def _parse(data: bytes) -> Iterator[object]:
    """The values in `data`. A writer that omits its final newline joins two on one line."""
    if len(data) > MAX_RECORD:
        yield _too_large()
    elif len(data) > MAX_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        yield Skipped(f"holds more than the limit of {MAX_VALUES:,} values")
    else:
        try:
            text, at = data.decode("utf-8-sig").strip(), 0
            while at < len(text):
                value, at = _DECODER.raw_decode(text, at)
                at = space.end() if (space := _TEXT_SPACE.match(text, at)) else at
                yield value
        except UnicodeDecodeError:
            yield Skipped("not UTF-8; save the file as UTF-8")
        except ValueError:
            yield Skipped("incomplete or not valid JSON")
        except RecursionError:
            yield Skipped("nested past the limit of the JSON parser")


def _too_large() -> Skipped:
    return Skipped(f"larger than the limit of {MAX_RECORD // 2**20} MiB for one record")


class _Scanner:
    """Finds the items of an array, or of the array that an object wraps; else the one object."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self._buffer, self._at = b"", 0
        self._size = self._brackets = 0  # of the record being read

    def records(self) -> Iterator[object]:
        while self._peek():
            self._size = self._brackets = 0
            yield from self._items() if self._take(b"[{") == b"[" else self._object()

    def _items(self) -> Iterator[object]:
        for _ in self._members(b"]"):
            self._size = self._brackets = 0
            yield self._value()

    def _object(self) -> Iterator[object]:
        fields: dict[str, object] = {}
        fault, is_wrapper, listed = None, False, 0
        for _ in self._members(b"}"):
            key = self._value()
            self._take(b":")
            self._count()
            if key in _WRAPPERS and self._peek() == b"[":
                is_wrapper = True
                self._take(b"[")
                for item in self._items():
                    listed += 1
                    yield item
            elif isinstance(value := self._value(), Skipped):
                fault = value
            elif isinstance(key, str):
                fields[key] = value
        if not is_wrapper:
            yield fault or fields
        elif fields.get("next") or (isinstance(n := fields.get("count"), int) and n > listed):
            yield Skipped(f"this is one page, of {listed:,} records; import the other pages too")

    def fields(
        self, containers: Collection[str], listing: str, depth: int = 0
    ) -> Iterator[tuple[str, object]]:
        self._take(b"{")
        for _ in self._members(b"}"):
            self._size = self._brackets = 0
            key = str(self._value())
            self._take(b":")
            is_inner = key in containers and depth < len(containers)
            if key == listing and self._peek() == b"[":
                self._take(b"[")
                yield from ((key, item) for item in self._items())
            elif is_inner and self._peek() == b"[":
                self._take(b"[")
                for _ in self._members(b"]"):
                    yield from self.fields(containers, listing, depth + 1)
            elif is_inner and self._peek() == b"{":
                yield from self.fields(containers, listing, depth + 1)
            else:
                yield key, self._value()
        yield END, None

    def _members(self, closer: bytes) -> Iterator[None]:
        """Stops before each member of the array or object that was just opened."""
        while self._peek() != closer:
            yield
            if self._peek() != closer:
                self._take(b",")
        self._take(closer)

    def _value(self) -> object:
        self._peek()
        pieces: list[bytes] = []
        start, depth = self._at, 0
        pattern = _TO_BRACKET if self._buffer[start : start + 1] in (b"[", b"{") else _TO_SEPARATOR
        while True:
            mark = self._skip(pattern)
            if mark in (b"", b'"'):
                start = self._refill(pieces, start)
            elif pattern is _TO_SEPARATOR:
                break
            else:
                self._at += 1
                self._count()
                depth += 1 if mark in b"[{" else -1
                if not depth:
                    break
        self._keep(pieces, start)
        if self._size > MAX_RECORD:
            return _too_large()
        return next(_parse(b"".join(pieces)), Skipped("empty"))

    def _refill(self, pieces: list[bytes], start: int) -> int:
        """Read on, and return where the new bytes start. An open string is reopened there."""
        quote = self._buffer[self._at : self._at + 1]
        self._skip(_OPEN_STRING)
        self._keep(pieces, start)
        if not (block := self._stream.read(_BLOCK)):
            raise self._truncated()
        self._buffer, self._at = quote + self._buffer[self._at :] + block, 0
        return len(quote)

    def _keep(self, pieces: list[bytes], start: int) -> None:
        self._size += self._at - start
        if self._size <= MAX_RECORD:
            pieces.append(self._buffer[start : self._at])

    def _count(self) -> None:
        self._brackets += 1
        if self._brackets > MAX_BRACKETS:
            raise InputError(
                f"{self._name}: a record is past the limit of {MAX_BRACKETS:,} brackets"
            )

    def _skip(self, pattern: re.Pattern[bytes]) -> bytes:
        """Move past `pattern`, and return the byte after it."""
        if match := pattern.match(self._buffer, self._at):
            self._at = match.end()
        return self._buffer[self._at : self._at + 1]

    def _peek(self) -> bytes:
        while not (mark := self._skip(_SPACE)):
            self._buffer, self._at = self._stream.read(_BLOCK), 0
            if not self._buffer:
                break
        return mark

    def _take(self, expected: bytes) -> bytes:
        if not (mark := self._peek()):
            raise self._truncated()
        if mark not in expected:
            raise InputError(f"{self._name} is not valid JSON")
        self._at += 1
        return mark

    def _truncated(self) -> InputError:
        return InputError(f"{self._name} is truncated; download it again")
