"""Cutting text into passages, at places that an edit elsewhere does not move."""

import re
import zlib
from collections.abc import Iterator

from stilltrue.text.plain import sentences

LONGEST = 1_200
_SHORTEST = 300
_PARAGRAPH, _LINE, _WORD = map(re.compile, (r"\n\n", r"\n", r"\s"))


def chunks(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        window = text[start : start + LONGEST + 1]
        end = _cut(window) if len(window) > LONGEST else LONGEST
        if chunk := window[:end].strip():
            yield chunk
        start += end


def _cut(window: str) -> int:
    # Filling each chunk would shift every later cut after an insertion. A cut chosen by a hash of
    # the words before it is chosen again, wherever the chunk began.
    def rank(end: int) -> tuple[int, int]:
        return zlib.crc32(window[end - 40 : end].encode(errors="replace")), -end

    for ends in _bounds(window):
        if usable := [end for end in ends if _SHORTEST <= end <= LONGEST]:
            return min(usable, key=rank)
    return LONGEST


def _bounds(window: str) -> Iterator[list[int]]:
    """The places to cut, best kind first."""
    yield [match.start() for match in _PARAGRAPH.finditer(window)]
    yield [end for _, end in sentences(window.replace("\n", " "))[:-1]]
    yield [match.start() for match in _LINE.finditer(window)]
    yield [match.start() for match in _WORD.finditer(window)]
