"""The day that a journal's heading or file name gives."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import PurePath

from stilltrue.errors import InputError
from stilltrue.records.times import WHOLE_DAY
from stilltrue.text.dates import MONTH, MONTHS

_YEAR = r"(?<!\d)(?P<year>(?:19|20)\d\d)"
_MONTH = rf"\b{MONTH}\.?"
_DAY = r"(?<!\d)(?P<day>\d\d?)(?:st|nd|rd|th)?\b\.?"
_THEN_YEAR = rf"(?:,?[ -]{_YEAR})?"
_YEAR_LAST = re.compile(r"(?<![\d.])(\d\d?)([-/.])(\d\d?)\2((?:19|20)?\d\d)(?!\d)")
_FORMS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_YEAR}[-/._ 年년] ?(?P<month>\d\d?)[-/._ 月월] ?(?P<day>\d\d?)(?!\d)[日일]?",
        rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)(?!\d)",
        rf"{_DAY}[ -](?:of )?{_MONTH}{_THEN_YEAR}",
        rf"{_MONTH}[ -]{_DAY}{_THEN_YEAR}",
    )
]
_MONTH_FORMS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_MONTH},?[ -]{_YEAR}",
        rf"{_YEAR}[-/. 年](?P<month>0?[1-9]|1[0-2])月?",
        rf"(?P<month>0?[1-9]|1[0-2])[-/]{_YEAR}",
        rf"{_YEAR}[ -]{_MONTH}",
        _MONTH,
    )
]
_ANY_YEAR = re.compile(rf"{_YEAR}(?!\d)")
_FOREIGN = re.compile(r"(?<!\d)\d\d?\.? (?:de )?[^\W\d]{3,12}\.?,? (?:de )?(?:19|20)\d\d\b")
_BEFORE = re.compile(
    r"[\s*_\[]*(?:date: *[\"']?)?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?", re.IGNORECASE
)
_END = re.compile(r"[\s*_\]:]*$")
_AFTER = re.compile(r"[\s*_\]\"'.]*(?:$|[:–—(-]|,? ?(?:T|at )?\d\d?:\d\d|,? ?[A-Z][a-z]+day$)")
_TRAILING = re.compile(
    r"(?:[\s*_\]\"'.,:–—-]|\(?(?:mon|tues|wednes|thurs|fri|satur|sun)day(?:\)|(?! ?\w))"
    r"|\(\w{3}\)|(?:T|at )?\d\d?:\d\d[\d:.+Z]*(?: ?[ap]m\b)?)*",
    re.IGNORECASE,
)


def after_date(line: str) -> int:
    """Where the words start in a line that is a date, alone or before a colon, a dash or a time.

    0 for any other line.
    """
    if not any(map(str.isdigit, line[:80])):
        return 0
    start = before.end() if (before := _BEFORE.match(line[:80])) else 0
    rest = line[start:80]
    for match in filter(None, (form.match(rest) for form in (*_FORMS, _YEAR_LAST, _FOREIGN))):
        # Without a year, "May 3 - dentist" is more likely a note than a new day.
        if (_AFTER if _ANY_YEAR.search(match[0]) else _END).match(rest, match.end()):
            trailing = _TRAILING.match(rest, match.end())
            return start + (trailing or match).end()
    return 0


def looks_dated(heading: str) -> bool:
    return any(form.search(heading[:120]) for form in (*_FORMS, _YEAR_LAST, _FOREIGN))


def is_month(line: str) -> bool:
    """Whether the line is a month with its year, and no more."""
    matches = (form.fullmatch(line.strip("*_[]:. ")) for form in _MONTH_FORMS)
    return any(match and "year" in match.groupdict() for match in matches)


def _numbered(month: str) -> str:
    numbers = (str(n) for n, name in enumerate(MONTHS, 1) if name[:3] == month[:3].lower())
    return next(numbers, month)


class Calendar:
    """Reads one file's dates in order: each may lend its year, or its order of day and month."""

    def __init__(self, name: str, headings: list[str]) -> None:
        self._name, self._year = name, ""
        numeric = [match for text in (name, *headings) if (match := _YEAR_LAST.search(text))]
        self._day_first = any(int(match[1]) > 12 or match[2] == "." for match in numeric)
        self._month_first = any(int(match[3]) > 12 for match in numeric)

    def of_file(self, path: PurePath) -> datetime | None:
        # Folders count where they spell the date with the name, as in 2026/03/01.md.
        for part in path.parent.parts:
            self._year = part if _ANY_YEAR.fullmatch(part) else self._year
        spelled = _FORMS[0].fullmatch("/".join([*path.parent.parts[-2:], path.stem]))
        return self.of_heading(spelled[0] if spelled else path.stem.replace("_", " "))

    def of_heading(self, text: str) -> datetime | None:
        if year := _ANY_YEAR.search(text):
            self._year = year[0]
        if parts := self._parts(text):
            with suppress(ValueError):  # February 30, or no year anywhere
                return datetime(int(parts[0]), int(parts[1]), int(parts[2]), 12, tzinfo=WHOLE_DAY)
        return None

    def month_of(self, text: str) -> datetime | None:
        """The first day of the month that is all that a heading or a name says."""
        text = text.strip("*_[]:. ").replace("_", " ")
        for match in filter(None, (form.fullmatch(text) for form in _MONTH_FORMS)):
            parts = match.groupdict()
            self._year = parts.get("year") or self._year
            with suppress(ValueError):  # no year anywhere
                month = int(_numbered(parts["month"]))
                return datetime(int(self._year), month, 1, 12, tzinfo=WHOLE_DAY)
        return None

    def _parts(self, text: str) -> tuple[str, str, str] | None:
        if match := next(filter(None, (form.search(text) for form in _FORMS)), None):
            return match["year"] or self._year, _numbered(match["month"]), match["day"]
        if not (match := _YEAR_LAST.search(text)):
            return None
        first, _, second, year = match.groups()
        if self._day_first == self._month_first and int(first) != int(second):
            raise InputError(
                f"{self._name}: {match[0]} could have the day or the month first; "
                "write dates as 2026-03-01"
            )
        if len(year) == 2:
            year = str(datetime.strptime(year, "%y").year)
        return (year, second, first) if self._day_first else (year, first, second)
