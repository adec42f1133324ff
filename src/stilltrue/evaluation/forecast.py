"""Replay generated timelines, compare forecasters on them, and write the report.

Data: the flagged user turns of each preference, goal and to-do session of Memora's 10 monthly
personas, less the lists of what was read or visited, which are easy negatives; and ten dated career
and health fields of 20 HaluMem personas, each in a fixed sentence far plainer than a real message.

Rows: at each checkpoint (daily, or each 180 days), each current fact that carries a statement of
the set. "Forward" rows are true then; "all current" rows add the changes that the memory missed.
Each timeline is cut at its middle, and a training row has its whole horizon before the cut.

Calibration error is over ten equal bins, of which one is used if it holds 1% of the rows. Intervals
are from 1,000 paired resamples of users. The fitted models get no search over settings, and would
replace the shipped one only by beating it on Memora without Memora's rates.

Memora's items end nearly at random. HaluMem dates each change to the day on which it is told, so
`stale` is too high during its long silences.
"""

import csv
from collections.abc import Sequence
from pathlib import Path

from stilltrue import InputError, StilltrueError
from stilltrue.evaluation import forecast_report as report
from stilltrue.evaluation import forecast_scores as scores
from stilltrue.evaluation.forecast_rows import (
    DATA_SETS,
    DataSet,
    Row,
    collect,
    columns,
    dead_features,
)
from stilltrue.evaluation.harness import Figure, Tick
from stilltrue.forecast.features import FEATURES

# A replay is all chat, so nothing in it is dictated through `remember`.
_NEVER_REPLAYED = {"dictated"}


def measure(data: Path, limit: int | None, tick: Tick, out: Path) -> list[Figure]:
    """Write report.md, its pictures and features.csv to `out`. `limit` counts users of a set."""
    lives = {data_set: data_set.load(data)[:limit] for data_set in DATA_SETS}
    if min(map(len, lives.values())) < 2:
        raise InputError("Comparing forecasts takes at least two users of each data set.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}") from error
    tables = {
        data_set: [row for timeline in timelines for row in collect(timeline, data_set, tick)]
        for data_set, timelines in lives.items()
    }
    return write(tables, out, whole=limit is None)


def write(tables: dict[DataSet, list[Row]], out: Path, whole: bool) -> list[Figure]:
    everything = [{"data_set": each.name} | row for each, rows in tables.items() for row in rows]
    with (out / "features.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(everything[0]))
        writer.writeheader()
        writer.writerows(everything)
    # A few users may well lack a rare feature.
    if whole and (dead := set(dead_features(everything)) - _NEVER_REPLAYED):
        raise StilltrueError(f"These features are constant or missing: {', '.join(sorted(dead))}.")
    parts = [_part(data_set, rows, out) for data_set, rows in tables.items()]
    text = "\n".join([report.OPENING, *(text for text, _ in parts)])
    (out / "report.md").write_text(text, encoding="utf-8")
    return [figure for _, figures in parts for figure in figures]


def _part(data_set: DataSet, table: Sequence[Row], out: Path) -> tuple[str, list[Figure]]:
    rows, dead = columns(table), dead_features(table)
    features = [name for name in FEATURES if name not in dead]
    forward = scores.compare(f"{data_set.name}, forward", rows, features, forward=True)
    current = scores.compare(f"{data_set.name}, all current", rows, features, forward=False)
    opening = (
        f"## {data_set.name}: generated timelines, {data_set.days} days ahead\n\n"
        f"Constant here, and left out of the fitted models: {', '.join(dead) or 'no feature'}.\n"
    )
    figures = [
        *(score.auroc for score in forward.scores.values()),
        forward.scores[scores.SHIPPED].over_prior,
        forward.scores[scores.AHEAD].calibration_error,
        current.scores[scores.SHIPPED].auroc,
        current.scores[scores.SHIPPED].calibration_error,
        current.miss_rate,
        current.flagged,
    ]
    sections = report.thresholds(rows), report.section(forward, out), report.section(current, out)
    return "\n".join([opening, *sections]), figures
