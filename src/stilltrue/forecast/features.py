"""The one place where features are computed, for live use and for measurement alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stilltrue.forecast.lifetimes import COLUMNS, Lifetime
from stilltrue.forecast.pace import Column, Exposure, Outlook, outlook
from stilltrue.forecast.rates import DAY
from stilltrue.forecast.waves import Waves, waves
from stilltrue.records import DEPENDS_ON, OWNER

# An assumption: how much a change in what a fact rests on multiplies its hazard.
KNOCK_ON = 3.0
_CHURN_WINDOW = 30 * DAY
_TOLD_WITHIN = 0.15  # news of a change comes in this last part of the fact's life

FEATURES = (
    "prior_risk", "prior_ahead", "log_pace", "wave_due", "age_days", "quiet_days", "quiet_turns",
    "tenure_days", "confirmations", "temporary", "hedged", "gate_score", "dictated", "churn",
    "dependency_changed",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Table:
    """One entry for each lifetime."""

    current: NDArray[np.bool_]
    runs_out: NDArray[np.bool_]  # by its own date, within the horizon
    outlook: Outlook
    features: dict[str, Column]


def table(lifetimes: Sequence[Lifetime], turns: Column, now: float, end: float) -> Table:
    """`turns` are those up to `now`, and `end` is the end of the horizon."""
    rows = np.frombuffer(b"".join([lifetime.row for lifetime in lifetimes]), COLUMNS)
    said, confirmed, expires = rows["said"], rows["confirmed"], rows["expires"]
    churn, shaken = _changes_nearby(lifetimes, rows, now)
    heard = waves(said.min(), rows["ended"][(rows["changed"] > 0) & (rows["asked"] == 0)])
    clock_now, clock_end = heard.clock(np.array([now, end]))
    exposure = _exposure(lifetimes, rows, heard, KNOCK_ON**shaken, turns, (clock_now, clock_end))
    runs_out, learned = expires <= end, outlook(exposure)
    learned.ahead[runs_out] = 1
    features = {
        "prior_risk": np.where(runs_out, 1, -np.expm1(-_hazard(rows, confirmed, end))),
        "prior_ahead": np.where(runs_out, 1, -np.expm1(-_hazard(rows, now, end))),
        "log_pace": learned.log_pace,
        "wave_due": np.full(len(rows), (clock_end - clock_now + DAY) / (end - now + DAY)),
        "age_days": (now - said) / DAY,
        "quiet_days": (now - confirmed) / DAY,
        "quiet_turns": len(turns) - np.searchsorted(turns, confirmed, "right").astype(float),
        "tenure_days": (now - rows["began"]) / DAY,
        "confirmations": rows["confirmations"],
        "temporary": rows["temporary"],
        "hedged": rows["hedged"],
        "gate_score": rows["gate_score"],
        "dictated": rows["dictated"],
        "churn": churn,
        "dependency_changed": shaken,
    }
    return Table(np.isinf(rows["ended"]) & (expires > now), runs_out, learned, features)


def _hazard(rows: NDArray[np.void], start: Column | float, stop: Column | float) -> Column:
    origin = rows["began"] - rows["scale"]
    hazard: Column = rows["shape"] * np.log((stop - origin) / (start - origin))
    return hazard


def _exposure(
    lifetimes: Sequence[Lifetime],
    rows: NDArray[np.void],
    heard: Waves,
    boost: Column,
    turns: Column,
    clocked: tuple[float, float],
) -> Exposure:
    """`clocked` is now and the end of the horizon, on the clock of the user's waves."""
    said, confirmed, ended, asked = (
        rows["said"],
        rows["confirmed"],
        rows["ended"],
        rows["asked"] > 0,
    )
    # A change can be heard of only while the user is talking.
    watched = np.where(np.isfinite(ended), ended, turns[-1] if len(turns) else -np.inf)
    watched = np.maximum(np.minimum(watched, rows["expires"]), confirmed)
    told = np.maximum(confirmed, watched - _TOLD_WITHIN * (watched - said))
    held, start = _hazard(rows, said, confirmed), heard.clock(confirmed)
    moments = heard.clock(np.where(asked, confirmed, told)), heard.clock(watched), *clocked
    return Exposure(
        _codes([lifetime.curve.rate.name for lifetime in lifetimes])[0],
        rows["changed"] * (ended < rows["expires"]),
        asked,
        held,
        *(held + boost * _hazard(rows, confirmed, confirmed + at - start) for at in moments),
    )


def _codes(names: Sequence[str]) -> tuple[NDArray[np.intp], dict[str, int]]:
    codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
    return np.array([codes[name] for name in names]), codes


def _changes_nearby(
    lifetimes: Sequence[Lifetime], rows: NDArray[np.void], now: float
) -> tuple[Column, Column]:
    """Recent changes on each fact's topic, and whether what it rests on changed after it."""
    topic, codes = _codes([lifetime.fact.topic for lifetime in lifetimes])
    churn = np.bincount(topic, rows["changed"] * (rows["ended"] > now - _CHURN_WINDOW))
    replaced: dict[tuple[str, str], float] = defaultdict(lambda: -np.inf)
    for index in np.flatnonzero(rows["changed"] == 1).tolist():
        key = lifetimes[index].fact.subject, lifetimes[index].fact.topic
        replaced[key] = max(replaced[key], rows["ended"][index])
    shaken = np.zeros(len(lifetimes))
    resting = np.isin(topic, [codes[name] for name in DEPENDS_ON if name in codes])
    for index in np.flatnonzero(resting & np.isinf(rows["ended"])).tolist():
        fact = lifetimes[index].fact
        # "My boss is Priya" is about the boss, but rests on the job of whoever said it.
        last = max(replaced[fact.speaker or OWNER, name] for name in DEPENDS_ON[fact.topic])
        shaken[index] = last > rows["confirmed"][index]
    return churn[topic].astype(float), shaken
