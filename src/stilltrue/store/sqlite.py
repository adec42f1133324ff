"""What is particular to SQLite: the file, its locks, its migrations and its word index."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from stilltrue.errors import StoreError
from stilltrue.store.schema import MIGRATIONS

APPLICATION_ID = int.from_bytes(b"stlt")
Row = tuple[Any, ...]


class Database:
    """One connection, which threads take in turn."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = threading.RLock()
        # Held while facts are derived, so that two processes never do the same work.
        self.work_lock = FileLock(f"{path}.lock", mode=0o600)
        with self._translated():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():  # closing any descriptor would drop this process's file locks
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._connection = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with self.lock, self._translated():
            return self._connection.execute(sql, values).fetchall()

    def each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.lock, self._translated():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        """All or nothing, and one consistent view. An inner one joins the outer."""
        with self.lock, self._translated():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            with self._connection:
                yield

    def version(self) -> tuple[int, int]:
        """Differs after any write, by this connection or another."""
        return self.rows("PRAGMA data_version")[0][0], self._connection.total_changes

    def index_terms(self, seq: int, terms: list[str]) -> None:
        self.rows("REPLACE INTO episode_terms (rowid, terms) VALUES (?, ?)", seq, " ".join(terms))

    def match_term(self, term: str) -> list[Row]:
        """The `seq` and BM25 score of each episode that holds the term."""
        sql = "SELECT rowid, -rank FROM episode_terms WHERE episode_terms MATCH ?"
        return self.rows(sql, '"{}"'.format(term.replace('"', '""')))

    def scrub(self) -> None:
        """Drop the copies of erased words that linger in the word index and the log."""
        self.rows("INSERT INTO episode_terms (episode_terms) VALUES ('optimize')")
        if self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StoreError(
                f"Erased, but another program is still reading {self.path}, so its log may hold "
                "the words until that program closes."
            )

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    def _prepare(self) -> None:
        for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
            self.rows(f"PRAGMA {pragma}")
        if self._applied() == len(MIGRATIONS):
            return
        with self._translated(), self.work_lock:  # switching to WAL does not wait for a busy file
            self.path.chmod(0o600)
            self.rows("PRAGMA journal_mode = WAL")
            with self.transaction():
                for _, statements in MIGRATIONS[self._applied() :]:
                    for statement in statements:
                        self.rows(statement)
                self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
                self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _applied(self) -> int:
        with self.transaction(writing=False):
            ours = self.rows("PRAGMA application_id")[0][0] == APPLICATION_ID
            if not ours and self.rows("SELECT 1 FROM sqlite_master LIMIT 1"):
                raise StoreError(f"{self.path} is another program's database, not a store.")
            applied: int = self.rows("PRAGMA user_version")[0][0]
        if applied > len(MIGRATIONS):
            raise StoreError(f"{self.path} was written by a newer stilltrue. Upgrade to open it.")
        return applied

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"Cannot use the store {self.path}: {error}") from error
