"""Plain text and Markdown."""

import re
from collections.abc import Iterator
from typing import IO

from stilltrue.errors import InputError
from stilltrue.importers.documents import Block
from stilltrue.importers.files import File, check_size

MAX_TEXT = 16 * 2**20
MAX_LINES = 500_000

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"(?:(={3,})|-{3,})\s*")


def blocks(file: File, stream: IO[bytes]) -> Iterator[Block]:
    check_size(file.size, MAX_TEXT, file.name)
    try:
        lines = stream.read().decode().splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{file.name} is not UTF-8 text; save it as UTF-8") from None
    if len(lines) > MAX_LINES:
        raise InputError(f"{file.name} is longer than the limit of {MAX_LINES:,} lines")
    return _blocks(lines)


def _blocks(lines: list[str]) -> Iterator[Block]:
    in_code = underlined = False
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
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
