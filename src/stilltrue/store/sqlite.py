"""What is particular to SQLite: the file, its locks and its word index."""

import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from stilltrue.errors import StoreError
from stilltrue.store.database import BRIEF_SECONDS, Database
from stilltrue.store.matrix import Codes
from stilltrue.store.schema import MIGRATIONS, Dialect

APPLICATION_ID = int.from_bytes(b"stil")
# A row of the word index is numbered by owner, then episode, so each user's are one range.
_OWNER_SHIFT = 40
# How long to wait for another program.
_WRITER_SECONDS, READER_SECONDS = 120, 30
_LANES = 16  # users share this many lock files for each job
_MOUNTS = Path("/proc/self/mounts")
_NETWORKED = re.compile(r"nfs\d?|cifs|smb\w*|9p|afs|ceph|fuse\.(?:sshfs|rclone|glusterfs)|UNC")
_WAL_RESET_MENDED = 3, 51, 3
_REMEDIES = {
    "SQLITE_FULL": "Free some space and try again. What was stored before is safe.",
    "SQLITE_IOERR": "The disk may be full or failing. What was stored before is safe.",
    "SQLITE_BUSY": f"Another program has kept it locked for {_WRITER_SECONDS} seconds. Try again.",
    "SQLITE_READONLY": "The file and its folder must be writable.",
    "SQLITE_CANTOPEN": "The file and its folder must be writable.",
    "SQLITE_CORRUPT": "It is damaged. Keep a copy, and run `stilltrue doctor`.",
    "SQLITE_NOTADB": "It is damaged, or is not a store. It was left as it is.",
}


def _refuse(name: str, table: str, operation: str, condition: str, message: str) -> list[str]:
    return [
        f"""CREATE TRIGGER {name} BEFORE {operation} ON {table} WHEN {condition}
            BEGIN SELECT RAISE(ABORT, '{message}'); END"""
    ]


def _refuse_replacing(table: str, message: str) -> list[str]:
    exists = f"EXISTS (SELECT 1 FROM {table} WHERE seq = NEW.seq)"
    return _refuse(f"{table}_no_replace", table, "INSERT", exists, message)


_DIALECT = Dialect(
    seq="INTEGER PRIMARY KEY",
    blob="BLOB",
    vector="BLOB",
    clustered="WITHOUT ROWID",
    refuse=_refuse,
    refuse_wiping=_refuse_replacing,
    drop_refusal="DROP TRIGGER {}",
    word_index=[
        """CREATE VIRTUAL TABLE episode_terms
           USING fts5 (terms, tokenize = 'ascii', detail = none, columnsize = 0)"""
    ],
)


def _file_system(path: Path) -> str:
    """Its kind, where Linux or a Windows share's path tells."""
    if path.drive.startswith("\\\\"):
        return "UNC"
    lines = _MOUNTS.read_text(errors="replace").splitlines() if _MOUNTS.exists() else []
    kinds = {place.replace("\\040", " "): kind for _, place, kind, *_ in map(str.split, lines)}
    return next((kinds[str(each)] for each in (path, *path.parents) if str(each) in kinds), "")


class SQLite(Database):
    errors = (sqlite3.Error, OSError)
    refusals = (sqlite3.IntegrityError,)
    searches_vectors = False

    def __init__(self, path: Path, create: bool) -> None:
        super().__init__()
        self.path, self.name = path, str(path)
        self._locks: dict[str, Any] = {}
        self._one_writer = threading.Lock()  # SQLite's own waiting sleeps in long steps
        try:
            self._find_file(create)
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            uri=True,
            timeout=_WRITER_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _begun(self, connection: Any, writing: bool) -> Iterator[None]:
        with ExitStack() as held:
            if writing:
                if not self._one_writer.acquire(
                    timeout=BRIEF_SECONDS if self._held.impatient else -1
                ):
                    raise StoreError(f"{self.name} is being written.")
                held.callback(self._one_writer.release)
                if self._held.impatient:
                    held.enter_context(self._waiting_briefly())
            with connection:
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield

    @contextmanager
    def _waiting_briefly(self) -> Iterator[None]:
        with self._borrowed():
            self.rows(f"PRAGMA busy_timeout = {BRIEF_SECONDS * 1000:.0f}")
            try:
                yield
            finally:
                self.rows(f"PRAGMA busy_timeout = {_WRITER_SECONDS * 1000}")

    def _cause(self, error: Exception) -> str:
        if str(error).startswith("Could not decode"):  # the rest of it quotes the row
            return f"some text is not UTF-8. {_REMEDIES['SQLITE_CORRUPT']}"
        if isinstance(error, OSError):
            return f"{error.strerror}. The file and its folder must be writable, with space free."
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        return f"{error}. {_REMEDIES.get(code, '')}".strip()

    @contextmanager
    def exclusive(self, job: str, owner: int, wait: bool = True) -> Iterator[bool]:
        from filelock import FileLock, Timeout  # it brings asyncio, which a reader does without

        name = f"{self.path}.{job}{max(owner - 1, 0) % _LANES or ''}.lock"
        lock = self._locks.setdefault(name, FileLock(name, mode=0o600))
        with ExitStack() as held:
            try:
                held.enter_context(lock.acquire(blocking=wait, poll_interval=0.01))
            except Timeout:
                pass
            except OSError as error:
                raise StoreError(
                    f"Cannot use the store {self.name}: {self._cause(error)}"
                ) from error
            yield lock.is_locked

    def index_terms(self, owner: int, episodes: Sequence[tuple[int, list[str]]]) -> None:
        rows = [(owner << _OWNER_SHIFT | seq, " ".join(terms)) for seq, terms in episodes]
        self.each("REPLACE INTO episode_terms (rowid, terms) VALUES (?, ?)", rows)

    def holders(self, owner: int, term: str, after: int) -> str:
        first, end = owner << _OWNER_SHIFT, (owner + 1) << _OWNER_SHIFT
        [(found,)] = self.rows(
            """SELECT group_concat(rowid - ?) FROM episode_terms
               WHERE episode_terms MATCH ? AND rowid > ? AND rowid < ?""",
            *(first, '"{}"'.format(term.replace('"', '""')), first + after, end),
        )
        return found or ""

    def reset_terms(self, owner: int) -> None:
        sql = "DELETE FROM episode_terms WHERE rowid >= ? AND rowid < ?"
        self.rows(sql, owner << _OWNER_SHIFT, (owner + 1) << _OWNER_SHIFT)

    def with_terms(self, owner: int) -> set[int]:
        first, end = owner << _OWNER_SHIFT, (owner + 1) << _OWNER_SHIFT
        sql = "SELECT rowid FROM episode_terms WHERE rowid >= ? AND rowid < ?"
        return {rowid - first for (rowid,) in self.rows(sql, first, end)}

    def rebuild_own_indexes(self) -> None:
        with self.transaction():
            self.rows("REINDEX")
            try:
                self.rows("SELECT 1 FROM episode_terms LIMIT 1")
            except StoreError:
                # FTS5 will not even rebuild without its record of segments. This one lists none.
                self.rows("REPLACE INTO episode_terms_data VALUES (10, zeroblob(7))")
            self.rows("INSERT INTO episode_terms (episode_terms) VALUES ('rebuild')")

    def pack(self, codes: Codes) -> bytes:
        return codes.tobytes()

    def unpack(self, stored: Sequence[Any]) -> Codes:
        return np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1)

    def scrub(self, patient: bool) -> None:
        if not patient:  # while a reader holds on, each attempt would only lengthen the log
            self._empty_log(BRIEF_SECONDS)
        with self.transaction():
            self.rows("INSERT INTO episode_terms (episode_terms) VALUES ('optimize')")
        # `secure_delete` misses the copies that rows leave behind when they move between pages.
        with self._one_writer:
            self.rows("VACUUM")
        self._empty_log(READER_SECONDS)

    def _empty_log(self, seconds: float) -> None:
        """In short tries, since each keeps writers out, and none waits for another's checkpoint."""
        end = time.monotonic() + seconds
        with self._waiting_briefly():
            while self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() > end:
                    raise StoreError(f"Another program is still reading {self.path}.")
                time.sleep(0.02)

    def hazards(self) -> list[str]:
        """Its log needs shared memory, which two machines do not have."""
        kind = _file_system(self.path)
        return [f"it is on a network file system ({kind})"] * bool(_NETWORKED.fullmatch(kind))

    def caution(self) -> str:
        if sqlite3.sqlite_version_info >= _WAL_RESET_MENDED:
            return ""
        return f"SQLite {sqlite3.sqlite_version} may have a rare fault of its log: keep backups"

    def damage(self) -> list[str]:
        found = [line for (line,) in self.rows("PRAGMA integrity_check(5)") if line != "ok"]
        found += [
            f"a row of {row[0]} lacks its parent" for row in self.rows("PRAGMA foreign_key_check")
        ]
        self.rows("INSERT INTO episode_terms (episode_terms) VALUES ('integrity-check')")
        return found

    def backup(self, target: Path) -> None:
        with self._borrowed() as connection:
            try:
                with closing(sqlite3.connect(target)) as copy:
                    connection.backup(copy)
            except sqlite3.Error as error:  # the fault may be with either file
                raise StoreError(f"No backup was made: {self._cause(error)}") from error

    def _find_file(self, create: bool) -> None:
        """A new store never has 0 bytes, even after a crash, so a file that has was cut short."""
        try:
            if not self.path.exists():
                if not create:
                    raise self._missing()
                self._make_file()
            empty = self.path.is_file() and not self.path.stat().st_size
        except self.errors as error:
            raise StoreError(f"Cannot use the store {self.name}: {self._cause(error)}") from error
        if empty:
            raise StoreError(
                f"{self.name} has 0 bytes, so it is damaged. It was left as it is. Restore a "
                "backup or, to start again with nothing, delete the file."
            )

    def _make_file(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.exclusive("work", 0):
            if self.path.exists():
                return
            new = Path(f"{self.path}.new")
            # The log of a store that was deleted would be played into this one.
            for stale in (new, Path(f"{self.path}-wal"), Path(f"{self.path}-shm")):
                stale.unlink(missing_ok=True)
            new.touch(0o600)
            with closing(sqlite3.connect(new)) as connection:
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            new.rename(self.path)

    def _prepare(self) -> None:
        if self._applied() == len(MIGRATIONS):
            return
        with self._borrowed(), self.exclusive("work", 0):  # a switch to WAL does not wait its turn
            self.path.chmod(0o600)
            self.rows("PRAGMA journal_mode = WAL")
            with self.transaction():
                for _, migration in MIGRATIONS[self._applied() :]:
                    for statement in migration(_DIALECT):
                        self.rows(statement)
                self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
                self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _applied(self) -> int:
        with self.transaction(writing=False):
            ours = self.rows("PRAGMA application_id")[0][0] == APPLICATION_ID
            if not ours and self.rows("SELECT 1 FROM sqlite_master LIMIT 1"):
                raise StoreError(f"{self.path} is another program's database, not a store.")
            applied: int = self.rows("PRAGMA user_version")[0][0]
        self._refuse_if_newer(applied, len(MIGRATIONS))
        return applied
