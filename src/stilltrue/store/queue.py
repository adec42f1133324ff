"""Work that is still to do. It is queued in the transaction that makes it necessary."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from stilltrue.records import Backlog, Failure
from stilltrue.store.account import TICKS_A_SECOND, Account
from stilltrue.store.database import Database

Task = Literal["index", "index fact", "consolidate", "ask model", "scrub", "find secrets"]

# Work is done in order of `place`, which is a time. Imports come after all live work, and count
# backwards from these marks: newest first, and the user's turns before anyone else's.
LIVE, IMPORTED, BULK = 1 << 60, 1 << 61, 1 << 62
REREAD = IMPORTED + LIVE // 2  # counts forwards, after the user's imported turns
_REREADING = REREAD - LIVE // 4, REREAD + LIVE // 4
_LONGEST_WAIT = 3600


def users_with_work(db: Database, tasks: Sequence[Task], live: bool = False) -> list[str]:
    marks = ", ".join("?" * len(tasks))
    sql = f"""SELECT name FROM users u WHERE EXISTS (SELECT 1 FROM queue q
              WHERE q.owner = u.seq AND task IN ({marks}) AND place < ? AND retry_at <= ?)"""
    return [name for (name,) in db.rows(sql, *tasks, LIVE if live else BULK + LIVE, _now())]


def is_rereading(place: int) -> bool:
    return _REREADING[0] <= place <= _REREADING[1]


def _now() -> int:
    return int(time.time() * TICKS_A_SECOND)


class Queue:
    def __init__(self, account: Account) -> None:
        self._account = account

    def add(self, task: Task, places: Iterable[tuple[int, int]]) -> None:
        rows = [(task, item, place) for item, place in places]
        self._account.insert("queue", ("task", "item", "place"), rows, "ON CONFLICT DO NOTHING")

    def first(self, task: Task, limit: int) -> dict[int, int]:
        """The next items and their places, less those that are waiting to be tried again."""
        sql = """SELECT item, place FROM queue WHERE owner = ? AND task = ? AND retry_at <= ?
                 ORDER BY place, item LIMIT ?"""
        return dict(self._account.rows(sql, task, _now(), limit))

    def latest(self, task: Task, limit: int) -> list[int]:
        """The newest items that did not come from an import, failed or not."""
        sql = """SELECT item FROM queue WHERE owner = ? AND task = ? AND place < ?
                 ORDER BY place DESC, item DESC LIMIT ?"""
        return [item for (item,) in self._account.rows(sql, task, LIVE, limit)]

    def waiting(self, task: Task, items: Iterable[int]) -> set[int]:
        sql = "SELECT item FROM queue WHERE owner = ? AND task = ? AND item IN"
        return {item for (item,) in self._account.rows_among(sql, items, task)}

    def holds(self, episode: str) -> bool:
        """Whether the episode awaits consolidation."""
        sql = """SELECT 1 FROM episodes e JOIN queue q ON q.owner = e.owner AND q.item = e.seq
                 WHERE e.owner = ? AND e.id = ? AND q.task = 'consolidate'"""
        return bool(self._account.rows(sql, episode))

    def finish(self, task: Task, items: Iterable[int]) -> None:
        with self._account.writing():
            sql = "DELETE FROM queue WHERE owner = ? AND task = ? AND item IN"
            self._account.rows_among(sql, items, task)

    def drop_rereading(self) -> None:
        sql = "DELETE FROM queue WHERE owner = ? AND task = ? AND place BETWEEN ? AND ?"
        self._account.rows(sql, "consolidate", *_REREADING)

    def fail(self, task: Task, item: int, error: str, at_least: float = 0) -> None:
        """Each failure waits longer for its next attempt, and `at_least` so many seconds."""
        where = "WHERE owner = ? AND task = ? AND item = ?"
        with self._account.writing():
            for (attempts,) in self._account.rows(
                f"SELECT attempts FROM queue {where}", task, item
            ):
                wait = max(min(60 * 2**attempts, _LONGEST_WAIT), at_least)
                retry_at = _now() + int(wait * TICKS_A_SECOND)
                self._account.db.rows(
                    f"UPDATE queue SET attempts = attempts + 1, error = ?, retry_at = ? {where}",
                    *(error, retry_at, self._account.owner, task, item),
                )

    def retry_now(self) -> None:
        with self._account.writing():
            self._account.rows("UPDATE queue SET retry_at = 0 WHERE owner = ? AND retry_at > 0")

    def backlog(self) -> Backlog:
        sql = "SELECT task, count(*) FROM queue WHERE owner = ? GROUP BY task"
        counts: dict[str, int] = dict(self._account.rows(sql))
        sql = """SELECT e.id, q.attempts, q.error FROM queue q JOIN episodes e ON e.seq = q.item
                 WHERE q.owner = ? AND q.error IS NOT NULL ORDER BY q.item"""
        return Backlog(
            unindexed=counts.get("index", 0) + counts.get("index fact", 0),
            unconsolidated=counts.get("consolidate", 0),
            failed=tuple(Failure(*row) for row in self._account.rows(sql)),
            for_model=counts.get("ask model", 0),
        )
