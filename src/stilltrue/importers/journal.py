"""A journal's own sentences, each with its day, and without the titles and marks around them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from stilltrue.importers.days import Calendar, after_date, is_month, looks_dated
from stilltrue.importers.files import File
from stilltrue.importers.text import BULLET, FENCES, LONGEST_HEADING, Block

_BELOW_ALL = 10  # the level of a title that is marked by bold type or by its place alone
_WRAPPED_FROM = 50  # a shorter line was ended by its writer, not by the margin
_BOLD = re.compile(r"(\*\*|__)(?=\S)([^*_]{1,300})\1")
_RULE = re.compile(r"[-*_= ]{3,}")
_FULL_STOP = re.compile(r"[.!?…。！？][\"'”’)*_]{0,3}$")
_FIRST_PERSON = re.compile(r"\b(?:i|im|we)\b", re.IGNORECASE)

Dates = dict[int, datetime | None]


@dataclass(slots=True)
class Paragraph:
    position: int  # of its first block
    text: str
    at: datetime | None
    heading: str
    is_title: bool = False  # one with nothing under it, which no citation would keep


def outline(blocks: list[Block]) -> list[Block]:
    """The same blocks, with front matter and rules blanked and unmarked titles made headings."""
    texts = [block.text.strip() for block in blocks]
    has_front = texts[:1] == ["---"] and "---" in texts[1:40] and ":" in texts[1]
    front = texts.index("---", 1) if has_front else -1
    first_day = next((n for n, text in enumerate(texts) if _is_dateline(text)), -1)
    outlined = []
    for n, (block, text) in enumerate(zip(blocks, texts, strict=True)):
        is_bold = _BOLD.fullmatch(text.rstrip(":")) and not _FULL_STOP.search(text)
        if block.level or _is_dateline(text):
            outlined.append(block)
        elif n <= front or _RULE.fullmatch(text):
            outlined.append(replace(block, text=""))
        elif is_month(text):
            outlined.append(replace(block, text=text.strip("*_:"), level=_BELOW_ALL - 1))
        elif is_bold or (n < first_day and _is_title(text)):
            outlined.append(replace(block, text=text.strip("*_:"), level=_BELOW_ALL))
        else:
            outlined.append(block)
    return outlined


def dates(file: File, blocks: list[Block], months: bool = True) -> Dates:
    """The day that holds from each heading on, by its position. The file's own is at -1.

    With `months`, a month alone stands for its first day.
    """
    headings = {n: each for n, each in enumerate(blocks) if each.level or _is_dateline(each.text)}
    calendar = Calendar(file.name, [each.text[:LONGEST_HEADING] for each in headings.values()])
    month_of = calendar.month_of if months else lambda _: None
    days = {-1: calendar.of_file(file.path) or month_of(file.path.stem)}
    above = [(-1, days[-1])]  # the dated headings that are still open, with their levels
    is_empty_day = False
    for n, block in enumerate(blocks):
        if n not in headings:
            is_empty_day &= not block.text.strip()
            continue
        heading = block.text[:LONGEST_HEADING] if block.level else _dateline(block.text)[0]
        at = calendar.of_heading(heading) or month_of(heading)
        is_day = bool(at) or looks_dated(heading)
        # A bare date line holds until the next date, whatever headings come between.
        while above[-1][0] >= block.level and (is_day or not is_empty_day):
            above.pop()
        if is_day:
            above.append((block.level, at))
        days[n], is_empty_day = above[-1][1], is_day
    return days


def paragraphs(blocks: list[Block], days: Dates) -> Iterator[Paragraph]:
    """Each item of a list, and each run of lines up to one that ends a sentence."""
    at, heading, in_code = days[-1], "", False
    lines: list[str] = []
    start = 0
    for n, block in enumerate([*blocks, Block("", level=1)]):
        text = block.text.strip()
        is_heading = bool(block.level) or n in days
        if lines and (is_heading or not (in_code or _goes_on(lines, text))):
            yield Paragraph(start, "".join(lines).strip(), at, heading)
            lines = []
        if is_heading:
            at, (heading, text) = days.get(n, at), _heading(blocks, n, block)
            if block.level and heading and _stands_alone(blocks, n):
                yield Paragraph(n, block.text.strip(), at, "", is_title=True)
        if in_code or text.startswith(FENCES):
            in_code ^= text.startswith(FENCES)
            text = f"\n{block.text.rstrip()}"
        elif text := _BOLD.sub(r"\2", BULLET.sub("", text, count=1)):
            is_wrapped = lines and len(lines[-1]) >= _WRAPPED_FROM
            is_marked = BULLET.match(block.text) or text.startswith(">")
            text = (" " if is_wrapped and not is_marked else "\n") + text
        if text:
            start = start if lines else n
            lines.append(text)


def _goes_on(lines: list[str], text: str) -> bool:
    # "Things to try:" says what the items under it are, so they stay with it.
    if lines[0].endswith(":") and (text or len(lines) == 1):
        return True
    return bool(text) and not BULLET.match(text) and not _FULL_STOP.search(lines[-1][-5:])


def _heading(blocks: list[Block], n: int, block: Block) -> tuple[str, str]:
    """The heading, and any words of the entry that share its line."""
    if block.level:
        return block.text.strip()[:LONGEST_HEADING], ""
    date, rest = _dateline(block.text)
    following = _next(blocks, n)
    if following and not _is_dateline(following.text) and _is_title(rest):
        return f"{date} {rest}"[:LONGEST_HEADING], ""
    return date.strip(" :–—-*_"), rest


def _stands_alone(blocks: list[Block], n: int) -> bool:
    following = _next(blocks, n)
    return following is None or 0 < following.level <= blocks[n].level


def _next(blocks: list[Block], n: int) -> Block | None:
    return next((blocks[m] for m in range(n + 1, len(blocks)) if blocks[m].text.strip()), None)


def _dateline(line: str) -> tuple[str, str]:
    """The date that opens a line, if any, and the rest of it."""
    line = BULLET.sub("", line, count=1).strip()
    end = after_date(line)
    return line[:end].strip(), line[end:]


def _is_dateline(line: str) -> bool:
    return bool(_dateline(line)[0])


def _is_title(text: str) -> bool:
    is_short = 0 < len(text.split(maxsplit=4)) <= 4 and not BULLET.match(text)
    return is_short and not _FULL_STOP.search(text) and not _FIRST_PERSON.search(text)
