"""Forecasts taken at checkpoints of a replay, each with what the data set says happened next."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.evaluation import timelines
from stilltrue.evaluation.harness import Tick
from stilltrue.evaluation.replay import replaying
from stilltrue.evaluation.timelines import Statement, Timeline
from stilltrue.forecast.features import FEATURES
from stilltrue.forecast.predict import share_above
from stilltrue.records.upkeep import Forecast

Row = dict[str, Any]
Rows = dict[str, NDArray[Any]]  # by column


@dataclass(frozen=True, slots=True)
class DataSet:
    name: str
    load: Callable[[Path], list[Timeline]]
    step: int  # days between checkpoints
    days: int


DATA_SETS = (
    DataSet("Memora", timelines.memora, step=1, days=7),
    DataSet("HaluMem", timelines.halumem, step=180, days=180),
)


def collect(timeline: Timeline, data_set: DataSet, tick: Tick) -> Iterator[Row]:
    start, last = timeline.bounds()
    step, horizon = timedelta(data_set.step), timedelta(data_set.days)
    checkpoint = start + step
    with replaying(start) as replay:
        for conversation in timeline.conversations:
            while checkpoint <= min(conversation.at, last - horizon):
                replay.now = checkpoint
                forecasts = replay.memory.forecast(data_set.days)
                yield from labelled(forecasts, replay.carried, timeline, checkpoint, horizon)
                checkpoint += step
            if checkpoint > last - horizon:
                return
            replay.tell(conversation)
            tick()


def labelled(
    forecasts: Sequence[Forecast],
    carried: Mapping[str, Statement],
    timeline: Timeline,
    at: datetime,
    horizon: timedelta,
) -> Iterator[Row]:
    start, last = timeline.bounds()
    cut, endings = start + (last - start) / 2, timeline.endings()
    shares = share_above(np.array([forecast.risk for forecast in forecasts]))
    for forecast, share in zip(forecasts, shares, strict=True):
        if statement := carried.get(forecast.fact.id):
            ending = endings.get(statement.id)
            yield {
                "user": timeline.user,
                "statement": statement.id,
                "category": statement.category,
                "topic": forecast.fact.topic,
                "checkpoint": at.date().isoformat(),
                "split": "test" if at >= cut else "train" if at + horizon <= cut else "gap",
                "true_now": ending is None or ending >= at,
                "ends": ending is not None and ending < at + horizon,
                "risk": forecast.risk,
                "ahead": forecast.ahead,
                "flagged": forecast.flagged,
                "share_above": float(share),
                **forecast.features,
            }


def columns(rows: Sequence[Row]) -> Rows:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def where(rows: Rows, keep: NDArray[Any]) -> Rows:
    return {name: column[keep] for name, column in rows.items()}


def dead_features(tables: Iterable[Mapping[str, Any]]) -> list[str]:
    """The features that are missing from a row, not finite in one, or the same in all."""
    values = np.array([[table.get(name, np.nan) for name in FEATURES] for table in tables])
    alive = np.isfinite(values).all(axis=0) & (np.ptp(values, axis=0) > 0)
    return [name for name, lives in zip(FEATURES, alive, strict=True) if not lives]
