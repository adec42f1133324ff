"""Connections and transactions, and the few things that each kind of database does its own way."""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from stilltrue.errors import StoreError
from stilltrue.store.matrix import Codes

Row = tuple[Any, ...]
BRIEF_SECONDS = 0.25
_CONNECTION_SECONDS = 60


class _Held(threading.local):
    connection: Any = None
    mode: str | None = None  # "reading" or "writing", within a transaction
    impatient = False
    snapshot: object = None


class Database(ABC):
    """Each thread borrows its own connection, so that a reader never waits for a writer."""

    name: str  # for messages: it holds no password
    errors: tuple[type[Exception], ...]
    refusals: tuple[type[Exception], ...]  # those of them that blame the rows, not the store
    searches_vectors: bool

    def __init__(self, most_connections: int | None = None) -> None:
        self._room = threading.Semaphore(most_connections or sys.maxsize)
        self._idle: list[Any] = []
        self._held = _Held()
        self._closed = False

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with self._borrowed() as connection:
            cursor = connection.execute(self._spelled(sql), values)
            return cursor.fetchall() if cursor.description else []

    def each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._borrowed() as connection:
            connection.cursor().executemany(self._spelled(sql), rows)

    @property
    def is_writing(self) -> bool:
        return self._held.mode == "writing"

    @property
    def snapshot(self) -> object:
        """Stands for this thread's reading transaction, in which no row can change. Or None."""
        return self._held.snapshot

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        """All or nothing, and one consistent view. An inner one joins the outer."""
        if self._held.mode:
            assert self.is_writing or not writing
            yield
            return
        with self._borrowed() as connection, self._begun(connection, writing):
            self._held.mode = "writing" if writing else "reading"
            self._held.snapshot = None if writing else object()
            try:
                yield
            finally:
                self._held.mode = self._held.snapshot = None

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """For a write that a reader can do without: it fails if it has to wait for another."""
        before, self._held.impatient = self._held.impatient, True
        try:
            yield
        finally:
            self._held.impatient = before

    def connected(self) -> AbstractContextManager[object]:
        """Take it before a lock: its holder must not wait for a connection that a waiter has."""
        return self._borrowed()

    def hazards(self) -> list[str]:
        """What about the store's place may yet damage it."""
        return []

    def caution(self) -> str:
        """A lesser risk, worth knowing of."""
        return ""

    def close(self) -> None:
        self._closed = True
        self._drop_idle()

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _borrowed(self) -> Iterator[Any]:
        held = self._held
        outermost = held.connection is None
        if outermost and not self._room.acquire(timeout=_CONNECTION_SECONDS):
            raise StoreError(f"Every connection to {self.name} has been busy for a minute.")
        try:
            if outermost:
                held.connection = self._usable_connection()
            yield held.connection
        except self.errors as error:
            raise StoreError(f"Cannot use the store {self.name}: {self._cause(error)}") from error
        finally:
            if outermost and held.connection is not None:
                self._idle.append(held.connection)
                held.connection = None
                if self._closed:
                    self._drop_idle()
            if outermost:
                self._room.release()

    def _usable_connection(self) -> Any:
        if self._closed:
            raise StoreError(f"The store {self.name} is closed.")
        with suppress(IndexError):
            while not self._is_alive(connection := self._idle.pop()):
                connection.close()
            return connection
        return self._connect()

    def _is_alive(self, connection: Any) -> bool:
        return True

    def _spelled(self, sql: str) -> str:
        return sql

    def _cause(self, error: Exception) -> str:
        return str(error)

    def _missing(self) -> StoreError:
        return StoreError(
            f"There is no store at {self.name}. Check its name. A new one is made by a command "
            "that puts words in, such as `add`, `import` or `serve`."
        )

    def _refuse_if_newer(self, applied: int, known: int) -> None:
        if applied > known:
            raise StoreError(f"{self.name} was written by a newer stilltrue. Upgrade to open it.")

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _begun(self, connection: Any, writing: bool) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def exclusive(self, job: str, owner: int, wait: bool = True) -> AbstractContextManager[bool]:
        """Keep other threads and processes from one user's job. Yields whether it is ours."""

    @abstractmethod
    def index_terms(self, owner: int, episodes: Sequence[tuple[int, list[str]]]) -> None:
        """Set the terms of each episode, by its `seq`."""

    @abstractmethod
    def holders(self, owner: int, term: str, after: int) -> str:
        """The `seq` of each later episode with the term, with commas: far quicker than rows."""

    @abstractmethod
    def pack(self, codes: Codes) -> Any:
        """A passage's vector, as its column takes it."""

    @abstractmethod
    def unpack(self, stored: Sequence[Any]) -> Codes: ...

    @abstractmethod
    def reset_terms(self, owner: int) -> None:
        """Empty one user's word index."""

    @abstractmethod
    def with_terms(self, owner: int) -> set[int]:
        """The `seq` of each episode that the word index has an entry for."""

    @abstractmethod
    def rebuild_own_indexes(self) -> None:
        """Make again the indexes that the database itself keeps."""

    @abstractmethod
    def scrub(self, patient: bool) -> None:
        """Drop erased words from indexes, free space and logs. If `patient`, wait for readers."""

    @abstractmethod
    def damage(self) -> list[str]:
        """What the database's own checks find."""

    @abstractmethod
    def backup(self, target: Path) -> None: ...
