"""The times that say less than an instant: a calendar day, and no date at all."""

from datetime import UTC, datetime, time, timedelta, timezone

# Words with no date are filed before all that have one, and so can overturn none of them.
UNDATED = datetime(1970, 1, 2, tzinfo=UTC)
DATED_FROM = UNDATED + timedelta(days=1)
FURTHEST_AHEAD = timedelta(days=3 * 366)
# The zone of a time of which only the day is known, until `on_its_day` gives it an instant.
WHOLE_DAY = timezone(timedelta(0), "whole day")
# Noon in UTC is already tomorrow east of UTC+12, so a day that is read there gets the second.
_NOON, _MORNING = time(12), time(9, 59, 59, 999_999)


def undated(now: datetime) -> datetime:
    """A microsecond later for each second, so that a later import is the later word."""
    return UNDATED + timedelta(microseconds=max(int(now.timestamp()), 0))


def is_dated(moment: datetime) -> bool:
    return not UNDATED <= moment < DATED_FROM


def on_its_day(moment: datetime) -> datetime:
    """The instant that stands for a whole day, and that `local` shows as it in every zone."""
    if moment.tzinfo is not WHOLE_DAY:
        return moment
    noon = datetime.combine(moment.date(), _NOON, UTC)
    same = noon.astimezone().date() == moment.date()
    return noon if same else datetime.combine(moment.date(), _MORNING, UTC)


def local(moment: datetime) -> datetime:
    """On this computer's calendar."""
    universal = moment.astimezone(UTC)
    if universal.time() in (_NOON, _MORNING):
        return datetime.combine(universal.date(), _NOON).astimezone()
    return moment.astimezone()


def day(moment: datetime) -> str:
    return local(moment).date().isoformat() if is_dated(moment) else "undated"
