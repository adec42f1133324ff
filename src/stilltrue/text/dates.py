"""Find the dates that English text names, relative to when it was said."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from dateutil.relativedelta import relativedelta

MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
CALENDAR = frozenset(MONTHS + WEEKDAYS)
_COUNTS = {"a couple of": 2, "a couple": 2, "a few": 3, "several": 4, "an": 1, "a": 1} | {
    word: number
    for number, word in enumerate(
        re.findall(r"\w+", "one two three four five six seven eight nine ten eleven twelve"), 1
    )
} | {"fifteen": 15, "twenty": 20, "thirty": 30}  # fmt: skip
_DAYS = {"yesterday": -1, "last night": -1, "tomorrow": 1, "the day before yesterday": -2}

MONTH = "(?P<month>" + "|".join(f"{m[:3]}(?:{m[3:]})?" for m in MONTHS) + r"|sept)\b"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_AMOUNT = (
    rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?:more )?(?P<unit>hour|day|week|month|year)s?"
)
_WHICH = "(?P<which>last|this past|this coming|this|next)"
_DATELINE = re.compile(
    rf"^[# ]{{0,8}}(?:(?:{'|'.join(WEEKDAYS)}),? )?"
    rf"(?:\d{{1,4}}[-./年]\d\d?[-./月]\d{{1,4}}日?|\d{{8}}"
    rf"|(?=[a-z ]{{0,10}}\d)(?:\d\d?(?:st|nd|rd|th)? (?:of )?)?{MONTH}"
    rf"(?: \d\d?(?:st|nd|rd|th)?\b)?(?:,? \d{{4}})?)"
    r" ?(?::|[-–—] |\r?$)",
    re.IGNORECASE | re.MULTILINE,
)
_UNTIL = re.compile(r"\b(?:until|till|til|through|thru)(?: the end of)? $")
_STARTS = "start(?:s|ing)?|begin(?:s|ning)?|commenc(?:es?|ing)"
_BEGINNING = re.compile(
    r"\b(?:(?:since|from|as of|effective) (?:the )?"
    rf"|(?:{_STARTS})\b(?:(?! and | but |\bend)[^,;.])*)$"
)
_RANGE = re.compile(r" ?(?:to|-|–) ?(?:the )?")
_WEEKLY = re.compile(rf"(?:{'|'.join(WEEKDAYS)})s? (?:through|thru|till?|until) $")
_HAPPENED = re.compile(
    r"(?<!['’]m )(?<!\bam )(?<!\bis )(?<!\bare )(?<!\bso )(?<!feel )"
    r"\b(?:\w+[^\We]ed|got|bought|sold|quit|left|began|became|went|took)\b"
    rf"|\b(?:{_STARTS}|as of|since)\b",
    re.IGNORECASE,
)
_LENGTH = re.compile(rf"\b{_AMOUNT}\b")
_LOOK_BACK = 60  # characters


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    end: datetime
    span: tuple[int, int]
    role: str  # "on", "since" or "until"


_Interval = tuple[datetime, datetime]
_Parts = dict[str, Any]


def _length(unit: str, count: int = 1) -> relativedelta:
    amount: dict[str, Any] = {f"{unit}s": count}
    return relativedelta(**amount)


def _whole(unit: str, moment: datetime) -> _Interval:
    if unit == "hour":
        return moment, moment + _length(unit)
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    start = {
        "day": day,
        "week": day - _length("day", day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return start, start + _length(unit)


def _nearest(options: list[_Interval], now: datetime, which: str | None, ahead: bool) -> _Interval:
    if which in ("last", "this past"):
        return max(option for option in options if option[1] <= now)
    if which == "next":
        return min(option for option in options if option[0] > now)
    if ahead or which == "this coming":
        return min(option for option in options if option[1] > now)
    if which == "this":
        return min(options, key=lambda option: abs(option[0] - now))
    return max(option for option in options if option[0] <= now)


def _calendar(parts: _Parts, now: datetime, ahead: bool) -> _Interval:
    name = parts.get("month") or "1"
    month = int(name) if name.isdigit() else [m[:3] for m in MONTHS].index(name[:3]) + 1
    unit = "day" if parts.get("day") else "month" if parts.get("month") else "year"

    def in_year(year: int) -> _Interval:
        return _whole(unit, now.replace(year=year, month=month, day=int(parts.get("day") or 1)))

    if parts.get("year"):
        return in_year(int(parts["year"]))
    return _nearest([in_year(now.year + n) for n in (-1, 0, 1)], now, parts.get("which"), ahead)


def _weekday(parts: _Parts, now: datetime, ahead: bool) -> _Interval:
    weekend = parts["weekday"] == "weekend"
    offset = 5 if weekend else WEEKDAYS.index(parts["weekday"])
    starts = [_whole("week", now)[0] + _length("day", offset + 7 * n) for n in (-2, -1, 0, 1)]
    options = [(start, start + _length("day", 2 if weekend else 1)) for start in starts]
    return _nearest(options, now, parts.get("which"), ahead)


def _amount(parts: _Parts) -> relativedelta:
    return _length(parts["unit"], _COUNTS.get(parts["count"]) or int(parts["count"]))


def _ago(parts: _Parts, now: datetime, ahead: bool) -> _Interval:
    return _whole(parts["unit"], now - _amount(parts))


def _hence(parts: _Parts, now: datetime, ahead: bool) -> _Interval:
    return _whole(parts["unit"], now + _amount(parts))


def _lasting(parts: _Parts, now: datetime, ahead: bool) -> _Interval:
    return now, now + _amount(parts)


def _adjacent(parts: _Parts, now: datetime, ahead: bool) -> _Interval:
    step = {"last": -1, "this past": -1, "this": 0}.get(parts["which"], 1)
    return _whole(parts["unit"], now + _length(parts["unit"], step))


def _named_day(parts: _Parts, now: datetime, ahead: bool) -> _Interval:
    return _whole("day", now + _length("day", _DAYS.get(parts["name"], 0)))


_AFTER_PREPOSITION = "(?:(?<=in )|(?<=of )|(?<=since )|(?<=until )|(?<=till )|(?<=from )|(?<=by ))"
_FORMS: list[tuple[re.Pattern[str], Callable[[_Parts, datetime, bool], _Interval]]] = [
    (re.compile(rf"\b{pattern}\b"), resolve)
    for pattern, resolve in [
        (rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)", _calendar),
        (rf"{_DAY} (?:of )?{MONTH}(?:,? ?{_YEAR})?", _calendar),
        (rf"{MONTH} (?:the )?{_DAY}\b(?:,? ?{_YEAR})?", _calendar),
        (rf"{MONTH},? (?:of )?{_YEAR}", _calendar),
        (rf"(?:{_WHICH} |{_AFTER_PREPOSITION}|(?:early|mid|late)[ -]){MONTH}", _calendar),
        (rf"{_AFTER_PREPOSITION}{_YEAR}", _calendar),
        (rf"{_AMOUNT} (?:ago|back)", _ago),
        (rf"in {_AMOUNT}(?P<future>)", _hence),
        (rf"(?P<until>)for (?:the next|another) {_AMOUNT}", _lasting),
        (rf"(?<!the )(?:{_WHICH}) (?P<unit>week|month|year)", _adjacent),
        (rf"(?:{_WHICH} )?(?P<weekday>{'|'.join(WEEKDAYS)})", _weekday),
        (rf"{_WHICH} (?P<weekday>weekend)", _weekday),
        (
            rf"(?P<name>{'|'.join(_DAYS)}|today|tonight|this (?:morning|afternoon|evening))",
            _named_day,
        ),
    ]
]


def periods(text: str, now: datetime, ahead: bool = False) -> list[Period]:
    """The periods that the text names, in order. `ahead`: a bare "in June" is still to come."""
    text = text.lower()
    found = sorted(_find(text, now, ahead), key=lambda period: period.span)
    for place, (first, second) in enumerate(pairwise(found), 1):
        if second.role == "since" and _RANGE.fullmatch(text, first.span[1], second.span[0]):
            found[place] = replace(second, role="on")  # the end of a range starts nothing
    return found


def length_of(words: str) -> relativedelta | None:
    """Of "three weeks" or "a few days"."""
    match = _LENGTH.fullmatch(words)
    return _amount(match.groupdict()) if match else None


def time_phrases(text: str) -> set[str]:
    """Its words for dates and lengths of time, whatever they come to."""
    patterns = (_LENGTH, *(pattern for pattern, _ in _FORMS))
    return {match[0] for pattern in patterns for match in pattern.finditer(text.lower())}


def tells_of_a_start(text: str) -> bool:
    """Whether a date in it is when something happened or began, and not how long it lasts."""
    return bool(_HAPPENED.search(text))


def _find(text: str, now: datetime, ahead: bool) -> Iterator[Period]:
    taken: set[int] = set()
    for pattern, resolve in _FORMS:
        for match in pattern.finditer(text):
            parts = match.groupdict()
            before = text[max(match.start() - _LOOK_BACK, 0) : match.start()]
            weekly = "weekday" in parts and _WEEKLY.search(before)  # "Monday through Friday"
            until = "until" in parts or bool(_UNTIL.search(before) and not weekly)
            recurring = before.endswith(("every ", "each ", "other "))
            if match.start() in taken or recurring or ("future" in parts and not ahead):
                continue
            taken.update(range(*match.span()))
            try:
                start, end = resolve(parts, now, ahead or until)
            except (ValueError, OverflowError):  # "February 30" names no day
                continue
            role = "until" if until else "since" if _BEGINNING.search(before) else "on"
            yield Period(start, end, match.span(), role)


def without_datelines(text: str) -> str:
    """A date that heads a journal's entry says when it was written, and is no part of it."""
    return _DATELINE.sub(lambda match: " " * len(match[0]), text)


def held_since(text: str, now: datetime) -> datetime | None:
    """When "I've lived here for six years" began."""
    match = re.search(
        rf"\bfor (?:the (?:past|last) |about |over |almost )?{_AMOUNT}\b", text.lower()
    )
    if match and re.search(r"\b(?:have|has|been)\b|['’]ve\b", text.lower()):
        return now - _amount(match.groupdict())
    return None


def spelled_out(text: str, now: datetime) -> str:
    """The text with each relative date followed by the calendar date that it means."""
    for period in reversed(periods(text, now)):
        start, end = period.span
        if not re.search(r"\d{4}", text[start:end]):
            days = (period.end - period.start).days
            date = f"{MONTHS[period.start.month - 1]} " * (days < 32) + str(period.start.year)
            text = f"{text[:end]} ({f'{period.start.day} ' * (days < 2)}{date}){text[end:]}"
    return text
