"""A document as passages that know their page, their heading and, in a journal, their day."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from stilltrue.errors import InputError
from stilltrue.importers.chunks import chunks
from stilltrue.importers.conversation import Result, Skipped, Turn, collect, digest
from stilltrue.importers.days import Calendar, looks_dated, opens_entry
from stilltrue.importers.files import File

_LONGEST_HEADING = 120


@dataclass(frozen=True, slots=True)
class Block:
    """A line or a paragraph."""

    text: str
    level: int = 0  # of a heading, from 1
    page: int | None = None


@dataclass(slots=True)
class _Section:
    heading: str
    page: int | None
    at: datetime | None
    lines: list[str] = field(default_factory=list)
    has_body: bool = False


def read(file: File, blocks: Iterable[Block], own_writing: bool) -> Iterator[Result]:
    blocks = list(blocks)
    dates = _dates(file, blocks) if own_writing else {}
    origin = "journal" if own_writing else "document"
    turns = [turn for section in _sections(blocks, dates) for turn in _turns(section, file, origin)]
    if not turns:
        raise InputError(f"{file.name} holds no text; a scan needs text recognition first")
    yield collect("document", file.path.name, turns)
    unread = [n for n, at in dates.items() if n >= 0 and not at and looks_dated(blocks[n].text)]
    if unread:
        yield Skipped(
            f"{file.name}: the date of {len(unread)} heading(s) was not understood and was left "
            "out; write dates as 2026-03-01"
        )


def _dates(file: File, blocks: list[Block]) -> dict[int, datetime | None]:
    """The day that holds from each heading on, by its position. The file's own is at -1."""
    headings = {n: each for n, each in enumerate(blocks) if each.level or opens_entry(each.text)}
    calendar = Calendar(file.name, [each.text[:_LONGEST_HEADING] for each in headings.values()])
    dates = {-1: calendar.of_file(file.path)}
    above = [(-1, dates[-1])]  # the dated headings that are still open, with their levels
    for n, block in headings.items():
        heading = block.text[:_LONGEST_HEADING]
        # A bare date line holds until the next date, whatever headings come between.
        while above[-1][0] >= block.level:
            above.pop()
        if (at := calendar.of_heading(heading)) or looks_dated(heading):
            above.append((block.level, at))
        dates[n] = above[-1][1]
    return dates


def _sections(blocks: list[Block], dates: dict[int, datetime | None]) -> Iterator[_Section]:
    section = _Section("", blocks[0].page if blocks else None, dates.get(-1))
    for n, block in enumerate(blocks):
        is_heading = bool(block.level) or n in dates
        if is_heading or block.page != section.page:
            heading = block.text.strip()[:_LONGEST_HEADING] if is_heading else section.heading
            # A heading with nothing under it opens the next section.
            lines = [] if section.has_body else section.lines
            if section.has_body:
                yield section
            section = _Section(heading, block.page, dates.get(n, section.at), lines)
        section.lines.append(block.text.rstrip())
        section.has_body |= not block.level and bool(block.text.strip())
    yield section


def _turns(section: _Section, file: File, origin: str) -> Iterator[Turn]:
    place = {"source": file.path.name, "page": section.page, "heading": section.heading}
    for chunk in chunks("\n".join(section.lines).strip()):
        # The file's name and the page are left out, so that a copy or a new page adds no repeats.
        key = digest(origin, section.at, *chunk.split())
        extra = {"origin": origin, "metadata": {k: v for k, v in place.items() if v}}
        yield Turn(key, "user", chunk, section.at, extra)
