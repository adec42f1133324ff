"""Dates and times as a phone or a browser shows them, in its owner's language."""

import re
import time
import unicodedata
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache

from stilltrue.text.dates import MONTHS

_AM, _PM = (
    r"a\.? ?m\b\.?|vorm\.|오전|上午|午前|凌晨|清晨|早上",
    r"p\.? ?m\b\.?|nachm\.|오후|下午|午後|中午|傍晚|晚上",
)
HALF_OF_DAY = rf"(?i:{_AM}|{_PM})"
_CLOCK = re.compile(
    rf"(?P<before>{HALF_OF_DAY})? ?(?<![\d.:])(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    rf"(?:[:.](?P<second>\d\d))? ?(?P<after>{HALF_OF_DAY})?"
    r"(?: ?(?P<zone>[^\W\d]{1,6})(?:(?P<hours>[-+−]\d\d?)(?::?(?P<minutes>\d\d))?)?)?$"
)
_LANGUAGES = (
    "en en_GB de fr es es_MX it pt nl sv da nb pl ru uk tr el ro hu ca id ms hi he bg sl sw fil"
)
# Hours ahead of UTC. Where zones share a name this is the commonest, and the computer's own wins.
_ZONES = {
    "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6,
    "CDT": -5, "EST": -5, "EDT": -4, "AST": -4, "ADT": -3, "BRT": -3, "ART": -3, "UTC": 0,
    "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "WAT": 1, "CEST": 2, "MESZ": 2,
    "EET": 2, "SAST": 2, "EEST": 3, "MSK": 3, "TRT": 3, "EAT": 3, "PKT": 5, "IST": 5.5, "WIB": 7,
    "ICT": 7, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5, "AEST": 10,
    "ACDT": 10.5, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip


def shown_time(stamp: str, day_first: bool = True) -> datetime | None:
    """Such as "Mar 1, 2025, 1:00:00 PM CET". With no zone that is known, it is local time."""
    stamp = unicodedata.normalize("NFKC", stamp[:81]).strip()
    if len(stamp) > 80 or not (clock := _CLOCK.search(stamp)):
        return None
    hour = int(clock["hour"])
    if half := clock["before"] or clock["after"]:
        hour = hour % 12 + 12 * bool(re.match(_PM, half, re.IGNORECASE))
    try:
        year, month, day = _day(stamp[: clock.start()], day_first)
        minute, second = int(clock["minute"]), int(clock["second"] or 0)
        at = datetime(year, month, day, hour, minute, second, tzinfo=_zone(clock))
        return at.astimezone(UTC) if 1970 < year < 2200 else None
    except (ValueError, OverflowError, OSError):
        return None


def _day(date: str, day_first: bool) -> tuple[int, int, int]:
    numbers = [int(digits) for digits in re.findall(r"\d+", date)]
    if len(numbers) == 2:
        words = (word.strip(".,") for word in date.lower().split())
        day, year = sorted(numbers)
        return year, next(filter(None, map(_month, words)), 0), day
    first, second, year = numbers
    if first > 31:
        return first, second, year
    year += 2000 * (year < 100)
    return (year, second, first) if day_first else (year, first, second)


def _month(word: str) -> int | None:
    english = (n for n, name in enumerate(MONTHS, 1) if word in (name, name[:3]))
    return next(english, None) or (_foreign_months().get(word) if word[:1].isalpha() else None)


@cache
def _foreign_months() -> dict[str, int]:
    from babel.dates import get_month_names

    return {
        name.lower().rstrip(".").removeprefix("de ").removeprefix("d’"): number
        for language in _LANGUAGES.split()
        for width in ("abbreviated", "wide")
        for number, name in get_month_names(width, locale=language).items()
    }


def _zone(clock: re.Match[str]) -> tzinfo | None:
    if hours := clock["hours"]:
        offset = timedelta(hours=int(hours[1:]), minutes=int(clock["minutes"] or 0))
        return timezone(offset if hours[0] == "+" else -offset)
    ours = dict(zip(time.tzname[::-1], (-time.altzone / 3600, -time.timezone / 3600), strict=True))
    ahead = (_ZONES | ours).get(clock["zone"])
    return None if ahead is None else timezone(timedelta(hours=ahead))
