"""Plain text and Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from stilltrue.errors import InputError
from stilltrue.importers.files import File, check_size

MAX_TEXT = 16 * 2**20
MAX_LINES = 500_000
LONGEST_HEADING = 120
FENCES = ("```", "~~~")
BULLET = re.compile(r"^\s*+(?:[-*+•◦‣–—]|\d{1,3}[.)](?! \w+\.? \d{4}))(?:\s++|$)(?:\[[xX]\] )?")

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"(?:(={3,})|-{3,})\s*")


@dataclass(frozen=True, slots=True)
class Block:
    """A line or a paragraph."""

    text: str
    level: int = 0  # of a heading, from 1
    page: int | None = None


def read_lines(file: File, stream: IO[bytes]) -> list[str]:
    check_size(file.size, MAX_TEXT, file.name)
    try:
        lines = stream.read().decode().splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{file.name} is not UTF-8 text; save it as UTF-8") from None
    if len(lines) > MAX_LINES:
        raise InputError(f"{file.name} is longer than the limit of {MAX_LINES:,} lines")
    return lines


def blocks(lines: list[str]) -> Iterator[Block]:
    in_code = underlined = False
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        in_code ^= line.lstrip().startswith(FENCES)
        if underlined:
            underlined = False
        elif in_code or not line.strip():
            yield Block(line)
        elif heading := _HEADING.match(line):
            yield Block(heading[2], len(heading[1]))
        elif not before.strip() and len(line) < 100 and (rule := _UNDERLINE.fullmatch(after)):
            underlined = True
            yield Block(line, 1 if rule[1] else 2)
        else:
            yield Block(line)
