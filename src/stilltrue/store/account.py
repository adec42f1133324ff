"""One user's row: their key, and the counters by which other processes see their writes."""

import hmac
import json
import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, overload

from stilltrue.store.database import Database, Row

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
TICKS_A_SECOND = 1_000_000
_MOST_MARKS, _NOBODY = 500, 0
_PAGE = 2000  # rows of a long read: one page's memory serves the next, and fresh memory is slow


@overload
def ticks(moment: datetime) -> int: ...
@overload
def ticks(moment: datetime | None) -> int | None: ...
def ticks(moment: datetime | None) -> int | None:
    return None if moment is None else (moment - _EPOCH) // _TICK


@overload
def time_of(count: int) -> datetime: ...
@overload
def time_of(count: int | None) -> datetime | None: ...
def time_of(count: int | None) -> datetime | None:
    return None if count is None else _EPOCH + count * _TICK


def users(db: Database, everyone: bool = False) -> list[str]:
    """Those who have words stored. `everyone` adds those with only settings or erasures."""
    sql = """SELECT name FROM users u WHERE ? OR EXISTS
             (SELECT 1 FROM episodes e WHERE e.owner = u.seq AND e.text IS NOT NULL)
             ORDER BY name"""
    return [name for (name,) in db.rows(sql, everyone)]


class State(NamedTuple):
    revision: int
    generation: int
    models: str | None


_UNWRITTEN = State(0, -1, None)


class Account:
    def __init__(self, db: Database, user: str) -> None:
        self.db, self.user = db, user
        self._mirrors_lock = threading.RLock()
        self._owner = _NOBODY
        self.key = secrets.token_hex(32)  # unless the user has one
        self._find()

    @property
    def owner(self) -> int:
        """A user has no row until something is written, so that reading leaves no trace."""
        return self._owner or self._find()

    def _find(self) -> int:
        for seq, key in self.db.rows("SELECT seq, key FROM users WHERE name = ?", self.user):
            self.key, self._owner = key, seq
        return self._owner

    def _register(self) -> int:
        if not self.owner:
            with self.db.transaction():
                sql = "INSERT INTO users (name, key) VALUES (?, ?) ON CONFLICT DO NOTHING"
                self.db.rows(sql, self.user, self.key)
        return self.owner

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent picture of the store and its mirrors. Nothing may be written within."""
        with self.db.connected(), self._mirrors_lock, self.db.transaction(writing=False):
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All or nothing. One user's writers take turns, so their rows commit in `seq` order."""
        joined = self.db.is_writing
        self._register()
        with self.db.transaction():
            if not joined:
                sql = "UPDATE users SET revision = revision + 1 WHERE seq = ? RETURNING key"
                [(self.key,)] = self.db.rows(sql, self.owner)
            yield

    def working(self, job: str = "work", wait: bool = True) -> AbstractContextManager[bool]:
        """Held while facts are derived, so that two processes never do the same work."""
        return self.db.exclusive(job, self._register(), wait)

    def state(self) -> State:
        sql = "SELECT key, revision, generation, models FROM users WHERE seq = ?"
        if not (found := self.db.rows(sql, self.owner)):
            return _UNWRITTEN
        [(self.key, *state)] = found
        return State(*state)

    def begin_generation(self) -> None:
        """Rows were removed, so whatever was read must be read again."""
        self.db.rows("UPDATE users SET generation = generation + 1 WHERE seq = ?", self.owner)

    def digest(self, *parts: str | None) -> str:
        return hmac.digest(self.key.encode(), json.dumps(parts).encode(), "sha256")[:16].hex()

    def rows(self, sql: str, *values: Any) -> list[Row]:
        """Run SQL whose first mark stands for the owner."""
        return self.db.rows(sql, self.owner, *values)

    def pages(self, sql: str, after: int) -> Iterator[list[Row]]:
        """Likewise, for SQL that orders by its first column and takes those past `after`."""
        while rows := self.rows(f"{sql} LIMIT {_PAGE}", after):
            yield rows
            after = rows[-1][0]

    def rows_among(self, sql: str, among: Iterable[Any], *values: Any) -> list[Row]:
        """Likewise, for SQL that ends in `IN` and is followed by the list `among`."""
        listed, found = list(among), []
        for start in range(0, len(listed), _MOST_MARKS):
            part = listed[start : start + _MOST_MARKS]
            found += self.rows(f"{sql} ({','.join('?' * len(part))})", *values, *part)
        return found

    def insert(
        self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], then: str = ""
    ) -> None:
        sql = f"INSERT INTO {table} (owner, {', '.join(columns)}) VALUES (?{', ?' * len(columns)})"
        with self.writing():
            self.db.each(f"{sql} {then}", [(self.owner, *row) for row in rows])


class Mirror(ABC):
    """Part of a user's store, kept in memory. Use it within `reading()`, after `refresh()`."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._state: State | None = None
        self._snapshot: object = None  # the one in which it was last refreshed
        self._reset()

    @property
    def state(self) -> State | None:
        """Another object after each refresh that found anything changed."""
        return self._state

    def refresh(self, state: State | None = None) -> None:
        """Read only what is new. Within a write, call it before the first change."""
        db = self._account.db
        if db.snapshot and db.snapshot is self._snapshot:
            return
        with self._account.reading():
            known, state = self._state, state or self._account.state()
            if state != known:
                self._state = self._snapshot = None  # if cut short, the next one starts again
                if known is None or known.generation != state.generation:
                    self._reset()
                self._catch_up()
                self._state = state._replace(revision=-1) if db.is_writing else state
            self._snapshot = db.snapshot

    @abstractmethod
    def _reset(self) -> None: ...

    @abstractmethod
    def _catch_up(self) -> None: ...
