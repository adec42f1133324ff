"""What a context needs to know of every fact, in columns, as seen from one space."""

from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.models.heads import sensitive_from, sensitivity
from stilltrue.models.labels import TOPICS
from stilltrue.records import CRITICAL, Fact
from stilltrue.state.fact_cache import FactCache
from stilltrue.state.replay import FactState
from stilltrue.store.facts import EventRow, FactRow
from stilltrue.store.matrix import Column

UNUSABLE, CURRENT, DOUBTED, SUPERSEDED, EXPIRED = range(5)
_JUDGED_AT_ONCE = 128
_STATUSES = {"current": CURRENT, "doubted": DOUBTED, "superseded": SUPERSEDED}
_TOPICS = {topic: number for number, topic in enumerate(TOPICS)}
_NEVER = np.iinfo(np.int64).max
_ROW = np.dtype(
    [
        ("status", "i1"),
        ("valid_from", "i8"),
        ("confirmed_at", "i8"),
        ("expires_at", "i8"),
        ("standing", "f4"),  # its claim to a place in the profile
        ("topic", "i1"),
        ("sensitive", "?"),
        ("critical", "?"),
        ("locked", "?"),
        ("instruction", "?"),
        ("owners", "?"),
        ("reported", "?"),
    ],
    align=True,
)
_UNUSABLE_ROW = (UNUSABLE,) * len(_ROW.names or ())


class FactTable:
    """Its rows are those of the cache's matrices."""

    def __init__(self, cache: FactCache, space: str | None) -> None:
        self._cache, self._space = cache, space
        self._ids: list[str] | None = None

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._table.values[column]

    def refresh(self) -> None:
        cache = self._cache
        if self._ids is not cache.ids:  # the cache has started again
            self._ids, self._changes_seen = cache.ids, len(cache.changed)
            self._table = Column(_ROW)
            self._sensitive = Column(np.bool_)
            self.check_ins: dict[int, EventRow] = {}
            self.labels: dict[str, tuple[Fact, datetime, str, str]] = {}  # as last in a context
            self._summarise()
        changed = {cache.row(id) for id in cache.changed[self._changes_seen :]}
        known, self._changes_seen = len(self._table), len(cache.changed)
        if not changed and known == len(cache.ids):
            return
        ids, self._ids = self._ids, None  # if this is cut short, the next one starts again
        self._judge_sensitivity()
        for row in changed:
            if row is not None and row < known:
                self._table.values[row] = self._read(row)
        self._table.extend([self._read(row) for row in range(known, len(cache.ids))])
        self._summarise()
        self._ids = ids

    def _judge_sensitivity(self) -> None:
        """From the vectors, so that facts stored by an earlier version are judged alike."""
        cache = self._cache
        for start in range(len(self._sensitive), len(cache.ids), _JUDGED_AT_ONCE):
            rows = slice(start, start + _JUDGED_AT_ONCE)
            scores = sensitivity(cache.earlier.vectors(rows), cache.later.vectors(rows))
            self._sensitive.extend(scores >= sensitive_from())

    def _summarise(self) -> None:
        usable = self["status"] != UNUSABLE
        order = np.argsort(self["confirmed_at"], kind="stable")
        self.place = np.zeros(len(usable), dtype=np.float32)  # from 0 for the earliest said to 1
        self.place[order] = (usable[order].cumsum() - 1) / max(usable.sum(), 1)

    def _read(self, row: int) -> tuple[Any, ...]:
        fact = self._cache.stored[self._cache.ids[row]]
        standing = self._cache.standing(fact.id, self._space)
        self.check_ins.pop(row, None)
        if standing is None or standing.barred_by:
            return _UNUSABLE_ROW
        if standing.check_in:
            self.check_ins[row] = standing.check_in
        return (
            _STATUSES[standing.status],
            standing.valid_from,
            standing.confirmed_at,
            standing.expires_at or _NEVER,
            _importance(fact, standing, float(self._cache.core.values[row])),
            _TOPICS[fact.topic],
            self._sensitive.values[row],
            fact.critical >= CRITICAL,
            standing.locked,
            fact.kind == "instruction",
            not fact.speaker,
            fact.basis == "reported",
        )

    def statuses(self, now: int) -> NDArray[np.int8]:
        status = self["status"].copy()
        status[((status == CURRENT) | (status == DOUBTED)) & (self["expires_at"] <= now)] = EXPIRED
        for topic in self._cache.excluded_topics:
            status[self["topic"] == _TOPICS[topic]] = UNUSABLE
        return status


def _importance(fact: FactRow, standing: FactState, core: float) -> float:
    repeats = min(len({event.episode for event in standing.evidence}) - 1, 3)
    return (core + 0.1 * repeats) * (1 if fact.kind in ("state", "instruction") else 0.5)
