"""The chance that each current fact is no longer true by the end of a horizon, and why."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from stilltrue.errors import InputError
from stilltrue.forecast import features
from stilltrue.forecast.lifetimes import Lifetime, as_dated, lifetime
from stilltrue.forecast.pace import Column
from stilltrue.forecast.rates import DAY
from stilltrue.forecast.wording import read
from stilltrue.policy.view import View
from stilltrue.records import Fact
from stilltrue.records.upkeep import Forecast
from stilltrue.state.replay import FactState

StateOf = Callable[[str], FactState | None]

MISS_RATE = 0.5  # to miss only a fifth of the changes, it would have to flag nearly every fact
# The conformal threshold on `share_above`, which `stilltrue eval forecast` derives. It is a share
# and not a risk, so that it carries no simulator's rate of change.
FLAGGED_SHARE = 0.71
_LEAST_FLAGGED = 0.01
_LONGEST_DAYS = 36_525
_MOST_TURNS = 10**9
_PACE_TURNS, _USUAL_TURNS_A_DAY = 200, 10

_SIGNS = (
    "it runs out within this time",
    "something it depends on has changed",
    "such facts have changed faster than usual for this user",
    "such facts have lasted longer than usual for this user",
    "this user's changes come in waves, and one is due",
    "it has not been confirmed for over a year",
    "it has not been confirmed for months",
    "it was confirmed lately",
)


class Forecaster:
    """Keep one for each user: it remembers what it has read of each fact."""

    def __init__(self) -> None:
        self._lifetimes: dict[str, Lifetime] = {}

    def of_view(self, view: View, days: float, turns_ahead: int | None) -> list[Forecast]:
        space, now, cache, index = view.scope.space, view.now, view.cache, view.index
        with view.reading():
            then = (cache.fact_then(id, space, now) for id in cache.stored if view.fact(id))
            own = index.visible(space) & index.testimony() & (index["speaker"] == 0)
            state_of = partial(cache.standing, space=space, until=now)
            turns = np.sort(index["at"][own])
            return self.forecast([*filter(None, then)], state_of, turns, now, days, turns_ahead)

    def forecast(
        self,
        facts: Sequence[Fact],
        state_of: StateOf,
        turns: NDArray[np.float64],
        now: datetime,
        days: float = 90,
        turns_ahead: int | None = None,
    ) -> list[Forecast]:
        """Those that are current, riskiest first. Pass each fact as it looked at `now`."""
        moment = now.timestamp()
        turns = turns[: np.searchsorted(turns, moment, "right")]
        end = moment + _horizon(days, turns_ahead, turns, moment) * DAY
        lifetimes = self._read(facts, state_of)
        return (
            _ranked(lifetimes, features.table(lifetimes, turns, moment, end)) if lifetimes else []
        )

    def _read(self, facts: Sequence[Fact], state_of: StateOf) -> list[Lifetime]:
        kept = {}  # a new dict, so that erased facts do not linger
        for fact in facts:
            known = self._lifetimes.get(fact.id)
            if known and (known.fact is fact or known.fact == fact):
                kept[fact.id] = known
            elif (state := state_of(fact.id)) and not (state.barred_by or state.corrected_to):
                kept[fact.id] = lifetime(fact, state)
        self._lifetimes = kept
        return list(kept.values())


def stale_already(fact: Fact, now: datetime) -> float:
    """The chance that a fact has ended since it was last confirmed, by the base rates alone."""
    if fact.expires_at and fact.expires_at <= now:
        return 1.0
    fact = as_dated(fact)
    curve = read(fact)
    held = curve.scale + fact.confirmed_at.timestamp() - curve.began
    quiet = max((now - fact.confirmed_at).total_seconds(), 0)
    return -math.expm1(-curve.shape * math.log1p(quiet / held))


def share_above(risks: Column) -> Column:
    """For each fact, the share of all the expected changes that falls on riskier facts."""
    ordered = np.sort(risks)
    below = np.cumsum(ordered)[np.searchsorted(ordered, risks, "right") - 1]
    shares: Column = 1 - below / max(ordered.sum(), 1e-12)
    return shares


def _horizon(days: float, turns_ahead: int | None, turns: Column, now: float) -> float:
    """In days."""
    if turns_ahead is None:
        if not isinstance(days, int | float) or not 0 <= days <= _LONGEST_DAYS:
            raise InputError(f"`days` must be a number from 0 to {_LONGEST_DAYS}.")
        return days
    if not isinstance(turns_ahead, int) or not 0 <= turns_ahead <= _MOST_TURNS:
        raise InputError(f"`turns` must be a whole number from 0 to {_MOST_TURNS}.")
    recent = turns[-_PACE_TURNS:]
    a_day = len(recent) / max((now - recent[0]) / DAY, 1) if len(recent) else _USUAL_TURNS_A_DAY
    return float(min(turns_ahead / a_day, _LONGEST_DAYS))


def _ranked(lifetimes: Sequence[Lifetime], table: features.Table) -> list[Forecast]:
    stale, ahead = table.outlook.stale, table.outlook.ahead
    risk = 1 - (1 - stale) * (1 - ahead)
    # Among facts that are all sure to run out, the likeliest to have ended already comes first.
    order = np.lexsort((-stale, -risk))
    order = order[table.current[order]]
    flagged = (share_above(risk[order]) <= FLAGGED_SHARE) & (risk[order] >= _LEAST_FLAGGED)
    values = np.column_stack(list(table.features.values()))[order]
    columns = (risk[order], _signs(table)[order], flagged, values, stale[order], ahead[order])
    return [
        Forecast(
            lifetimes[index].fact,
            chance,
            lifetimes[index].curve.reasons + _phrases(signs),
            flag,
            dict(zip(table.features, row, strict=True)),
            *parts,
        )
        for index, chance, signs, flag, row, *parts in zip(
            order.tolist(), *(column.tolist() for column in columns), strict=True
        )
    ]


def _signs(table: features.Table) -> NDArray[np.int64]:
    """For each fact, one bit for each of `_SIGNS`."""
    quiet, pace = table.features["quiet_days"], table.features["log_pace"]
    aging = table.outlook.stale >= 0.05
    shown = (
        table.runs_out,
        table.features["dependency_changed"] > 0,
        pace > math.log(2),
        pace < -math.log(3),
        (table.features["wave_due"] > 2) & (table.outlook.ahead >= 0.05),
        aging & (quiet > 365),
        aging & (quiet > 60) & (quiet <= 365),
        (table.features["confirmations"] > 0) & (quiet <= 30),
    )
    bits: NDArray[np.int64] = np.column_stack(shown) @ (1 << np.arange(len(_SIGNS)))
    return bits


@lru_cache
def _phrases(bits: int) -> tuple[str, ...]:
    return tuple(phrase for bit, phrase in enumerate(_SIGNS) if bits >> bit & 1)
