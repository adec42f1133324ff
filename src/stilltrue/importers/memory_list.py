"""Lists of memories: ChatGPT's or Claude's saved ones as copied, and agents' instruction files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from stilltrue.importers.conversation import Result, Skipped, Turn, collect
from stilltrue.importers.days import Calendar
from stilltrue.importers.fields import as_dict, as_text, as_time
from stilltrue.importers.files import File, check_size
from stilltrue.importers.reported import fact, with_subject
from stilltrue.importers.text import BULLET, FENCES

MAX_INSTRUCTIONS = 2**20

_FOR_AGENTS = re.compile(r"(?:claude|agents|gemini)(?:\.local|\.override)?\.md", re.IGNORECASE)
_NAMED = re.compile(
    r"(?:(?:my|chatgpt|claude|gemini|saved)[-_ ]?)*memor(?:y|ies)(?:[-_ ]?export)?[-_ ()\d]*",
    re.IGNORECASE,
)
_TITLE = re.compile(r"[# ]*(?:model set context|saved memories):?", re.IGNORECASE)
# "[2025-05-02]. The user likes tea" is ChatGPT's own form, and "[2025-05-02] - ..." Claude's.
_DATED = re.compile(r"\[([^\[\]]{1,40})\](?:\.|:| ?[-–—])? +")
_USER = re.compile(r"(?:the )?user(?:['’]s)? ", re.IGNORECASE)
_DIARY = re.compile(r"(?:i|we|my|was|had|did|moved|started)\b", re.IGNORECASE)
_FORBIDS = re.compile(r"\W*(?:don['’]?ts?|do not|never|avoid)\b|.*\b(?:not to|to avoid)\b", re.I)
_LINES_TO_TELL = 200


def is_named_so(file: File) -> bool:
    return bool(_NAMED.fullmatch(file.path.stem))


def recognises(file: File, lines: list[str], own_writing: bool) -> bool:
    if _FOR_AGENTS.fullmatch(file.path.name):
        return True
    opening = lines[:_LINES_TO_TELL]
    if any(_TITLE.fullmatch(line.strip()) for line in opening[:5]):
        return True
    items = [text for _, text in _items(opening)]
    if is_named_so(file):  # unless it is a memoir
        is_memoir = 2 * sum(bool(_DIARY.match(text)) for text in items) > len(items)
        return not (own_writing and is_memoir) and all(len(text) < 1000 for text in items)
    about = sum(map(_is_about_the_user, items))
    return not own_writing and about >= 3 and about >= 0.6 * len(items)


def read(file: File, lines: list[str]) -> Iterator[Result]:
    if _FOR_AGENTS.fullmatch(file.path.name):
        yield from _instructions(file, lines)
        return
    items = list(_items(lines))
    calendar = Calendar(file.name, [date for date, _ in items])
    dated = ((text, calendar.of_heading(date) or calendar.month_of(date)) for date, text in items)
    yield _collected(file, [_memory(text, at) for text, at in dated])


def read_records(file: File, records: Iterable[object]) -> Result:
    """The same list as JSON: strings, or objects with `content`."""
    turns = []
    for record in records:
        fields = as_dict(record)
        if text := (as_text(record) or as_text(fields.get("content"))).strip():
            at = as_time(fields.get("updated_at") or fields.get("created_at"))
            turns.append(_memory(text, at))
    return _collected(file, turns)


def _memory(text: str, at: datetime | None) -> Turn:
    return fact("saved memories", with_subject("User", text) or text, at)


def _collected(file: File, turns: list[Turn]) -> Result:
    # The owner chose this very file. One found in a folder may have come with someone's project.
    if file.essential:
        for turn in turns:
            turn.extra["metadata"]["vouched"] = True
    result = collect("memories", file.path.name, turns)
    if isinstance(result, Skipped):
        return Skipped(f"{file.name}: {result.reason}")
    return replace(result, place=file.place)


def _items(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each memory, after its date if it has one. The list is often copied inside a code block."""
    for line in lines:
        text = " ".join(BULLET.sub("", line, count=1).split())
        is_heading = text.startswith(("#", *FENCES)) or text.endswith((":", "**"))
        if not is_heading and not _TITLE.fullmatch(text) and any(map(str.isalpha, text)):
            dated = _DATED.match(text)
            yield (dated[1], text[dated.end() :]) if dated else ("", text)


def _is_about_the_user(text: str) -> bool:
    """ "User likes tea" or "Likes tea", but not a specification's "User clicks Save"."""
    return bool(with_subject("", _USER.sub("", text, count=1))) and not _DIARY.match(text)


def _instructions(file: File, lines: list[str]) -> Iterator[Result]:
    from markdown_it import MarkdownIt

    check_size(file.size, MAX_INSTRUCTIONS, file.name)
    tokens = MarkdownIt("commonmark").enable("table").parse("\n".join(lines))
    turns, heading = [], ""
    leads: dict[int, str] = {}  # by depth, the line that introduces what lies deeper
    for before, token in pairwise(tokens):
        if before.type == "heading_open":
            heading, leads = _plain(token).rstrip(":"), {}
        elif before.type == "paragraph_open" and (text := _plain(token)):
            leads = {depth: lead for depth, lead in leads.items() if depth < token.level}
            if text.endswith(":"):
                leads[token.level] = text[-200:]
            elif not re.fullmatch(r"@\S+", text):  # an import of another file
                # Under "Don't", an item alone would say the opposite.
                above = [f"{heading[:200]}:"] if _FORBIDS.match(heading[:200]) else []
                turns.append(fact(file.path.name, " ".join([*above, *leads.values(), text])))
    yield _collected(file, turns)
    if left := sum(token.type in ("fence", "code_block", "table_open") for token in tokens):
        yield Skipped(f"{file.name}: {left} code block(s) or table(s), which are no statements")


def _plain(inline: Any) -> str:
    forms = {"text": "{}", "code_inline": "`{}`", "softbreak": " ", "hardbreak": " "}
    forms["html_inline"] = "{}"  # such as <name> in a command
    pieces = (forms.get(each.type, "").format(each.content) for each in inline.children or ())
    return " ".join("".join(pieces).split())
