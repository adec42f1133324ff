"""What every measurement needs: its data, a throwaway memory, and figures with intervals."""

import gzip
import json
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from stilltrue import InputError, Memory
from stilltrue.text.terms import terms

Tick = Callable[[], None]


@dataclass(frozen=True, slots=True)
class Figure:
    """A share, its 95% Wilson interval, and the number of cases behind it."""

    name: str
    value: float
    low: float
    high: float
    cases: int


def share(name: str, outcomes: Iterable[float]) -> Figure:
    values = list(outcomes)
    count, z = len(values), 1.96
    if not count:
        return Figure(name, 0.0, 0.0, 1.0, 0)
    mean = sum(values) / count
    centre = mean + z * z / (2 * count)
    spread = z * math.sqrt(mean * (1 - mean) / count + z * z / (4 * count * count))
    low, high = ((centre + sign * spread) / (1 + z * z / count) for sign in (-1, 1))
    return Figure(name, mean, max(low, 0), min(high, 1), count)


def mean(name: str, values: Iterable[float]) -> Figure:
    """With the least and the most in place of an interval."""
    found = list(values)
    average, name = sum(found) / max(len(found), 1), f"{name} (mean, least, most)"
    return Figure(name, average, min(found, default=0), max(found, default=0), len(found))


def holds(text: str, words: str, part: float) -> bool:
    """Whether a text has this part of the content words."""
    wanted = set(terms(words))
    return len(wanted.intersection(terms(text))) >= part * len(wanted)


def load(path: Path) -> Any:
    """A JSON file, or the records of a JSON Lines file. Either may be gzipped."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            if ".jsonl" in path.suffixes:
                return [json.loads(line) for line in file if line.strip()]
            return json.load(file)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


@contextmanager
def scratch_memory(**options: Any) -> Iterator[Memory]:
    """It never uses the configured chat model, which would be sent the data."""
    with (
        TemporaryDirectory() as folder,
        Memory(Path(folder) / "memory.db", llm=False, **options) as memory,
    ):
        yield memory
