"""A document as passages that know their page, their heading and, in a journal, their day."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from stilltrue.errors import InputError
from stilltrue.importers import journal
from stilltrue.importers.chunks import chunks
from stilltrue.importers.conversation import (
    Conversation,
    Result,
    SameWords,
    Skipped,
    Turn,
    collect,
    digest,
)
from stilltrue.importers.days import looks_dated
from stilltrue.importers.files import File
from stilltrue.importers.text import LONGEST_HEADING, Block

# Passages by the position of the block that they start at.
_Placed = dict[int, list[Turn]]


@dataclass(slots=True)
class _Section:
    position: int
    heading: str
    page: int | None
    at: datetime | None
    lines: list[str] = field(default_factory=list)
    has_body: bool = False


def read(file: File, blocks: Iterable[Block], own_writing: bool) -> Iterator[Result]:
    blocks = list(blocks)
    if not any(block.text.strip() for block in blocks):
        raise InputError(f"{file.name} holds no text; a scan needs text recognition first")
    yield from (_as_journal if own_writing else _as_document)(file, blocks)


def _as_document(file: File, blocks: list[Block]) -> Iterator[Result]:
    passages = _passages(file, blocks, {}, "document")
    entries: _Placed = {}
    with suppress(InputError):  # its dates are unclear, so it was never stored as a journal
        outlined = journal.outline(blocks)
        entries = _entries(file, outlined, journal.dates(file, outlined))
    yield _collected(file, passages, same_words=_side_by_side(passages, entries))


def _as_journal(file: File, blocks: list[Block]) -> Iterator[Result]:
    outlined = journal.outline(blocks)
    days = journal.dates(file, outlined)
    entries = _entries(file, outlined, days)
    # Version 0.1 stored a journal in whole sections, and such a store must not get it twice.
    whole = _passages(file, blocks, journal.dates(file, blocks, months=False), "journal")
    as_document = _passages(file, blocks, {}, "document")
    yield _collected(
        file,
        entries,
        same_words=[(own, other) for other, own in _side_by_side(whole, entries)],
        replaces=[(own, other) for other, own in _side_by_side(as_document, entries)],
    )
    unread = [n for n, at in days.items() if n >= 0 and not at and looks_dated(blocks[n].text)]
    if unread:
        yield Skipped(
            f"{file.name}: the date of {len(unread)} heading(s) was not understood and was left "
            "out; write dates as 2026-03-01"
        )


def _collected(
    file: File, placed: _Placed, same_words: list[SameWords], replaces: Iterable[SameWords] = ()
) -> Result:
    result = collect("document", file.path.name, _flat(placed))
    if isinstance(result, Conversation):
        own = {each["id"] for each in result.messages}
        others = tuple((ids, tuple(id for id in old if id not in own)) for ids, old in replaces)
        return replace(result, same_words=tuple(same_words), replaces=others, place=file.place)
    return Skipped(f"{file.name}: {result.reason}")


def _side_by_side(sections: _Placed, entries: _Placed) -> list[SameWords]:
    """The ids of each section's passages, and those of the journal's paragraphs within it."""
    starts = list(sections)
    within: _Placed = defaultdict(list)
    for position, turns in entries.items():
        within[starts[bisect_right(starts, position) - 1]] += turns
    return [(_ids(sections[start]), _ids(turns)) for start, turns in within.items()]


def _flat(placed: _Placed) -> list[Turn]:
    return [turn for turns in placed.values() for turn in turns]


def _ids(turns: list[Turn]) -> tuple[str, ...]:
    return tuple(f"document:{turn.id}" for turn in turns)


def _entries(file: File, blocks: list[Block], days: journal.Dates) -> _Placed:
    entries: _Placed = {}
    for each in journal.paragraphs(blocks, days):
        page = blocks[each.position].page
        section = _Section(each.position, each.heading, page, each.at, [each.text])
        origin = "document" if each.is_title else "journal"
        entries[each.position] = list(_turns(section, file, origin))
    return entries


def _passages(file: File, blocks: list[Block], days: journal.Dates, origin: str) -> _Placed:
    return {each.position: list(_turns(each, file, origin)) for each in _sections(blocks, days)}


def _sections(blocks: list[Block], days: journal.Dates) -> Iterator[_Section]:
    section = _Section(0, "", blocks[0].page, days.get(-1))
    for n, block in enumerate(blocks):
        is_heading = bool(block.level) or n in days
        if is_heading or block.page != section.page:
            heading = block.text.strip()[:LONGEST_HEADING] if is_heading else section.heading
            # A heading with nothing under it opens the next section.
            start, lines = (n, []) if section.has_body else (section.position, section.lines)
            if section.has_body:
                yield section
            section = _Section(start, heading, block.page, days.get(n, section.at), lines)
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
