"""The derived layer's rows, and the user's decisions on them, which outlive it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from stilltrue.records import BUILT_IN, OWNER, new_id
from stilltrue.records.sleep import InferenceKind
from stilltrue.store.account import Account
from stilltrue.store.database import Row

WHOLE = "whole"  # the unit whose inputs are the whole log


class Entry(NamedTuple):
    id: str
    kind: InferenceKind
    facet: str
    draft: str  # the built-in wording
    sources: str  # ids, with spaces between
    at: int
    occasions: int
    confirmed_by: str | None
    speaker: str | None
    space: str | None
    unit: str = ""  # the piece of work that made it
    text: str = ""
    author: str = BUILT_IN


class Ruling(NamedTuple):
    """It holds ids and fixed phrases, and so never needs erasing."""

    id: str
    action: str  # confirmed, rejected or undone
    at: int
    decision: str
    kind: InferenceKind
    facet: str
    sources: str
    space: str | None


_SELECT = f"SELECT {', '.join(Entry._fields)} FROM inferences i WHERE owner = ?"
_SEEN = "AND (space IS NULL OR space = ?)"
_LOGS = ("episodes", "events", "withheld", "erasures", "verdicts", "fact_vectors", "revisions")


def _entries(rows: list[Row]) -> list[Entry]:
    return list(map(Entry._make, rows))


class Inferences:
    def __init__(self, account: Account) -> None:
        self._account = account

    def get(self, id: str) -> Entry | None:
        return next(iter(_entries(self._account.rows(f"{_SELECT} AND id = ?", id))), None)

    def of_kind(self, kind: str, space: str | None) -> list[Entry]:
        """Latest first."""
        sql = f"{_SELECT} AND kind = ? {_SEEN} ORDER BY at DESC, id"
        return _entries(self._account.rows(sql, kind, space))

    def latest(self, kind: str, count: int) -> list[Entry]:
        """In any space."""
        sql = f"{_SELECT} AND kind = ? ORDER BY at DESC, id LIMIT ?"
        return _entries(self._account.rows(sql, kind, count))

    def speaking(self, space: str | None, count: int) -> list[Entry]:
        """The confirmed abstractions and response patterns, best founded first."""
        sql = f"""{_SELECT} AND kind IN ('abstraction', 'response') AND confirmed_by IS NOT NULL
                  {_SEEN} ORDER BY confirmed_by DESC, occasions DESC, id LIMIT ?"""
        return _entries(self._account.rows(sql, space, count))

    def of_units(self, units: Iterable[str]) -> list[Entry]:
        return _entries(self._account.rows_among(f"{_SELECT} AND unit IN", units))

    def citing(self, sources: Iterable[str]) -> list[Entry]:
        sql = "SELECT id FROM inference_sources WHERE owner = ? AND source IN"
        ids = {id for (id,) in self._account.rows_among(sql, sources)}
        return sorted(_entries(self._account.rows_among(f"{_SELECT} AND id IN", ids)))

    def conducting(self, facts: Iterable[str]) -> list[Entry]:
        """Their confirmed edges."""
        return [each for each in self.citing(facts) if each.kind == "edge" and each.confirmed_by]

    def episode_ids(self) -> dict[int, str]:
        return dict(self._account.rows("SELECT seq, id FROM episodes WHERE owner = ?"))

    def unread(self) -> list[int]:
        """The episodes that await consolidation."""
        sql = "SELECT item FROM queue WHERE owner = ? AND task = 'consolidate' ORDER BY item"
        return [item for (item,) in self._account.rows(sql)]

    def log_ends(self) -> list[Row]:
        """These move whenever anything that the layer rests on does."""
        sql = "SELECT max(seq) FROM {} WHERE owner = ?"
        return [self._account.rows(sql.format(table))[0] for table in _LOGS]

    def inputs(self, unit: str | None = None) -> dict[str, str]:
        """A digest of what each unit, or just this one, was last made from."""
        sql = "SELECT unit, inputs FROM inference_units WHERE owner = ?"
        rows = self._account.rows(f"{sql} AND unit = ?", unit) if unit else self._account.rows(sql)
        return dict(rows)

    def mark(self, inputs: Mapping[str, str]) -> None:
        replacing = "ON CONFLICT (owner, unit) DO UPDATE SET inputs = excluded.inputs"
        self._account.insert("inference_units", ("unit", "inputs"), inputs.items(), replacing)

    def unmark(self, units: Iterable[str]) -> None:
        """They will be made again. Call it within a write, as also those below."""
        sql = "DELETE FROM inference_units WHERE owner = ? AND unit IN"
        self._account.rows_among(sql, [WHOLE, *units])

    def add(self, entries: Sequence[Entry]) -> None:
        self._account.insert("inferences", Entry._fields, entries)
        links = [(each.id, source) for each in entries for source in each.sources.split()]
        self._account.insert("inference_sources", ("id", "source"), links)

    def remove(self, ids: Iterable[str]) -> None:
        self._account.rows_among("DELETE FROM inferences WHERE owner = ? AND id IN", ids)

    def put(self, entry: Entry) -> None:
        self.remove([entry.id])
        self.add([entry])

    def erase(self, sources: Iterable[str]) -> None:
        resting = self.citing(sources)
        self.remove(each.id for each in resting)
        self.unmark(each.unit for each in resting)

    def clear(self) -> None:
        for table in ("inferences", "inference_units"):
            self._account.rows(f"DELETE FROM {table} WHERE owner = ?")

    def verdicts(self) -> list[Ruling]:
        """Those that stand, in the order they were made."""
        sql = f"SELECT {', '.join(Ruling._fields)} FROM verdicts WHERE owner = ? ORDER BY seq"
        found = list(map(Ruling._make, self._account.rows(sql)))
        undone = {each.decision for each in found if each.action == "undone"}
        return [each for each in found if each.decision not in undone]

    def decide(self, entry: Entry, action: str, at: int) -> None:
        about = entry.kind, entry.facet, entry.sources, entry.space
        verdict = Ruling(entry.id, action, at, new_id("d"), *about)
        self._account.insert("verdicts", Ruling._fields, [verdict])
        if action == "confirmed":
            self.put(entry._replace(confirmed_by=OWNER))
        else:
            self.remove([entry.id])
            self.unmark([entry.unit])
            row = entry.id, at, verdict.decision
            self._account.insert("tombstones", ("digest", "at", "decision"), [row])

    def undo(self, verdict: Ruling, at: int) -> None:
        undoing = verdict._replace(action="undone", at=at)
        self._account.insert("verdicts", Ruling._fields, [undoing])
        if entry := self.get(verdict.id):
            self.put(entry._replace(confirmed_by=None))
            self.unmark([entry.unit])
