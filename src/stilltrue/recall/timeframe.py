"""Read a request for the stretch of the past that it asks about."""

import re
from dataclasses import dataclass
from datetime import datetime

from stilltrue.text.dates import MONTH, Period, length_of, periods

# `periods` takes a bare month or year only after certain words, so each of these reads as "in".
_LINK = re.compile(r"\b(?:between|from|since|after|before|until|till|through|to|and|during) $")
_LINKS = re.compile(rf"{_LINK.pattern[:-2]}(?= (?!yesterday))")
_DAYS_OF_MONTH = re.compile(
    rf"\b(\d\d?)(?:st|nd|rd|th)? ?(?:and|to|-|–) ?(?:the )?(\d\d?)(?:st|nd|rd|th)? (?:of )?{MONTH}"
)
_MONTH_OF_DAYS = re.compile(rf"\b{MONTH} (\d\d?)(?:st|nd|rd|th)? ?(?:and|to|-|–) ?(\d\d?)\b")
_PAST = re.compile(
    r"\b(?:(?:the|these) (?:past|last)|past|last(?= \w+ \w+s\b)) "
    r"(?:(?P<count>(?:a )?(?:few|couple(?: of)?)|\w+) )??(?P<unit>hour|day|week|month|year)s?\b"
)


@dataclass(frozen=True, slots=True)
class Timeframe:
    """Either end may be open."""

    since: datetime | None
    before: datetime | None
    rest: str  # the request, less the words that give it


def timeframe(request: str, now: datetime) -> Timeframe | None:
    """`now` is local."""
    text = _DAYS_OF_MONTH.sub(r"\1 \3 to \2 \3", request.lower())
    text = _MONTH_OF_DAYS.sub(r"\1 \2 to \1 \3", text)
    if (past := _PAST.search(text)) and (start := _ago(past, now)):
        return Timeframe(start, None, text[: past.start()] + text[past.end() :])
    found = periods(_LINKS.sub(lambda link: "in".rjust(len(link[0])), text), now)
    if not found:
        return None
    first, last = found[0], found[-1]
    rest = text[: first.span[0]] + text[last.span[1] :]
    if len(found) > 1:
        return Timeframe(*_range(text, first, last, now), rest)
    link = _LINK.search(re.sub(r"(?:the|last) $", "", text[: first.span[0]]))
    ends = {
        "since": (first.start, None),
        "after": (first.end, None),
        "before": (None, first.start),
        "until": (None, first.end),
        "till": (None, first.end),
    }
    since, before = ends.get(link[0].strip() if link else "", (first.start, first.end))
    return Timeframe(since, before, rest)


def _ago(past: re.Match[str], now: datetime) -> datetime | None:
    """Where "the past three weeks" begin."""
    count = re.sub("^(?=few|couple)", "a ", past["count"] or "1")
    if not (length := length_of(f"{count} {past['unit']}")):
        return None
    start = now - length
    return (
        start
        if past["unit"] == "hour"
        else start.replace(hour=0, minute=0, second=0, microsecond=0)
    )


def _range(text: str, first: Period, last: Period, now: datetime) -> tuple[datetime, datetime]:
    """In "March to May 2025" or "Monday to Thursday", the first is the one before the second."""
    words = text[slice(*first.span)]
    if first.start > last.start or (last.start.year < now.year and not re.search(r"\d{4}", words)):
        named = periods(f"in {words}", last.start)
        relative = re.search(r"\b(?:ago|back|last|this|day|today|yesterday)\b", words)
        first = named[0] if named and not relative else first
    return min(first.start, last.start), max(first.end, last.end)
