"""WhatsApp: "Export chat" writes each message as its time, its speaker and its words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise

from stilltrue.importers.conversation import Result, Skipped, Turn, assemble, digest
from stilltrue.importers.files import File
from stilltrue.importers.speakers import Owner
from stilltrue.importers.stamps import HALF_OF_DAY, shown_time

_STAMP = (
    rf"\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}\.?[,،]?\s(?:[^\W\d]{{1,5}}\.?\s)?{HALF_OF_DAY}?"
    rf"\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?(?i:[ap]\.?\s?m\.?|vorm\.|nachm\.))?"
)
# An iPhone's, then Android's, then an older iPhone's.
_OPENING = re.compile(rf"[\u200e\u200f]*(?:\[({_STAMP})\]|({_STAMP})(?: [-–]|:(?= )))\s?")
_SAID = re.compile(r'([^:"“]{1,100}):(?: |$|(?=\W))(.*)', re.DOTALL)
_MARKS = re.compile(r"[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# An iPhone puts this mark before whatever the app wrote itself, in any language.
_BY_THE_APP = "\u200e"
_NOT_WORDS = re.compile(
    r"^(?:<[^<>\n]{1,80}>|null|(?:This message was|You) deleted(?: this message)?\.?"
    r"|Missed (?:voice|video) call|\S{0,200}\.\w{2,4} \(\w+ \w+\)|.{1,200} \(file attached\)"
    r"|Messages and calls are end-to-end encrypted.*)$"
    r"|<This message was edited>$",
    re.MULTILINE,
)
_EXPORTED = re.compile(r"(?:_chat|WhatsApp Chat (?:with|-) .*)\.txt")
_LINES_TO_TELL = 200


@dataclass(slots=True)
class _Message:
    stamp: str
    lines: list[str]


def recognises(file: File, lines: list[str]) -> bool:
    """A diary or a log may have such times too, but its lines do not name a few people."""
    opening = list(islice(filter(str.strip, lines), _LINES_TO_TELL))
    messages = _messages(opening)
    names = [said[0] for each in messages if (said := _said(each))]
    if _EXPORTED.fullmatch(file.path.name):  # as a journal, a friend's words would be the user's
        return True
    if "whatsapp" in file.name.lower():
        return bool(names)
    if all(map(str.isupper, names)):  # a log's levels
        return False
    starts_so = bool(_messages(opening[:3]))
    return starts_so and len(set(names)) > 1 and 2 * len(names) >= len(messages)


def read(file: File, lines: list[str], owner: Owner) -> Iterator[Result]:
    messages = _messages(lines)
    times, doubt = _times([each.stamp for each in messages])
    spoken = [
        (each.stamp, at, *said)
        for each, at in zip(messages, times, strict=True)
        if (said := _said(each)) and said[1]
    ]
    if not spoken:
        reason = "no message has a time, a speaker and words as WhatsApp's do"
        yield Skipped(f"{file.name}: {reason}", is_empty=bool(messages))
        return
    names = {name for _, _, name, _ in spoken}
    me = owner.among(names, file.name, _beside_the_title(file, names))
    repeats: Counter[str] = Counter()
    turns = []
    for stamp, at, name, text in spoken:
        key = digest(*re.findall(r"\d+", stamp), name, text)
        repeats[key] += 1
        extra = {} if name == me else owner.other(name)
        turns.append(Turn(f"{key}-{repeats[key]}", "user", text, at, extra))
    yield assemble("whatsapp", turns[0].id, turns, shared_ids=True)
    if doubt:
        yield Skipped(f"{file.name}: {doubt}")


def _messages(lines: list[str]) -> list[_Message]:
    messages: list[_Message] = []
    for line in (each.replace("\xa0", " ").rstrip(" ") for each in lines):
        if opening := _OPENING.match(line):
            messages.append(_Message(opening[1] or opening[2], [line[opening.end() :]]))
        elif messages:
            messages[-1].lines.append(line)
    return messages


def _said(message: _Message) -> tuple[str, str] | None:
    """The speaker and their words. A notice has no speaker."""
    if not (said := _SAID.fullmatch(message.lines[0])):
        return None
    name = " ".join(_MARKS.sub("", said[1]).lstrip("~").split())
    lines = [said[2], *message.lines[1:]]
    text = "\n".join(line.partition(_BY_THE_APP)[0].rstrip() for line in lines)
    if text.strip():  # the mark may stand among typed words too, as in mixed scripts
        text = re.sub(r"\u200e<[^<>\n]*>|\u200e\w+ omitted", "", "\n".join(lines))
    return (name, _NOT_WORDS.sub("", _MARKS.sub("", text)).strip()) if name else None


def _beside_the_title(file: File, names: set[str]) -> str | None:
    """A chat between two is named after the other, as in "WhatsApp Chat with Bo"."""
    titles = [
        unicodedata.normalize("NFC", re.sub(r"(?: ?\(\d+\))?(?:\.txt|\.zip)?$", "", part))
        for part in file.path.parts[-2:]
        if "whatsapp" in part.lower()
    ]
    others = {
        name
        for name in names
        if any(title.endswith(f" {unicodedata.normalize('NFC', name)}") for title in titles)
    }
    return "".join(names - others) if len(others) == 1 and len(names) <= 2 else None


def _times(stamps: list[str]) -> tuple[list[datetime | None], str]:
    """The times, in the order of day and month that fits them all, and any doubt that is left."""
    day_first, month_first = ([shown_time(s, order) for s in stamps] for order in (True, False))
    if day_first == month_first or "." in stamps[0][:3]:
        best, doubt = day_first, ""
    elif _faults(day_first) != _faults(month_first):
        best, doubt = min(day_first, month_first, key=_faults), ""
    else:
        # Read wrongly, days pass like months. In a single day, AM and PM suggest America.
        is_american = stamps[0].endswith(("AM", "PM"))
        best = min((day_first, month_first)[:: -1 if is_american else 1], key=_span)
        order = "day" if best is day_first else "month"
        doubt = f"its dates could be read either way, and were read with the {order} first"
    if unread := best.count(None):
        doubt = f"{unread} time(s) were not understood, and took that of the message before"
    return best, doubt


def _faults(times: list[datetime | None]) -> tuple[int, int]:
    known = list(filter(None, times))
    steps_back = sum((a - b).days >= 1 for a, b in pairwise(known))
    return len(times) - len(known), steps_back


def _span(times: list[datetime | None]) -> int:
    known = list(filter(None, times))
    return (max(known) - min(known)).days if known else 0
