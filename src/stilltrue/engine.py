"""What every scope of one `Memory` shares: the store, the models and the background thread."""

import os
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from platformdirs import user_data_path

from stilltrue.consolidate.background import Background
from stilltrue.consolidate.pipeline import Pipeline
from stilltrue.errors import InputError
from stilltrue.models.local import Models
from stilltrue.recall.catalog import Catalog
from stilltrue.recall.pending import Pending
from stilltrue.recall.view import View
from stilltrue.records import Clock, Scope, Stages
from stilltrue.store.ledger import Ledger
from stilltrue.store.queries import Store

_MOST_USERS_IN_MEMORY = 64


@dataclass(frozen=True, slots=True)
class Mirror:
    ledger: Ledger
    catalog: Catalog
    pipeline: Pipeline


class Engine:
    def __init__(
        self,
        store: str | os.PathLike[str] | None,
        embedder: str | None,
        clock: Clock | None,
        stages: Stages,
        background: bool,
    ) -> None:
        self.store = Store(_path(store))
        self.models = Models(embedder or os.environ.get("STILLTRUE_EMBEDDER") or None)
        self.pending = Pending(self.models)
        self.stages = stages
        self._clock = clock or datetime.now
        self._mirrors: dict[str, Mirror] = {}
        self._lock = threading.Lock()
        self._background = Background(self._work) if background else None

    def now(self) -> datetime:
        return self._clock().astimezone(UTC)

    def mirror(self, user: str) -> Mirror:
        with self._lock:
            if (mirror := self._mirrors.pop(user, None)) is None:
                ledger = Ledger(self.store, user)
                pipeline = Pipeline(self.store, ledger, self.models, self.now, self.stages)
                mirror = Mirror(ledger, Catalog(self.store, user), pipeline)
            self._mirrors[user] = mirror
            if len(self._mirrors) > _MOST_USERS_IN_MEMORY:
                del self._mirrors[next(iter(self._mirrors))]
        return mirror

    def view(self, scope: Scope, now: datetime | None = None) -> View:
        mirror = self.mirror(scope.user)
        now = now or self.now()
        return View(self.store, mirror.ledger, mirror.catalog, self.models, scope, now)

    def wake(self) -> None:
        if self._background:
            self._background.wake()

    def close(self) -> None:
        if self._background:
            self._background.stop()
        self.store.db.close()

    def _work(self) -> bool:
        pipelines = (self.mirror(user).pipeline for user in self.store.users_with_work())
        return sum(p.index_batch(64) or p.consolidate_batch() for p in pipelines) > 0


def _path(store: str | os.PathLike[str] | None) -> Path:
    if store is None:
        store = os.environ.get("STILLTRUE_STORE") or user_data_path("stilltrue") / "memory.db"
    if not isinstance(store, str | os.PathLike) or "://" in str(store) or store in ("", ":memory:"):
        # The value is left out: a database URL may hold a password.
        raise InputError("The store must be the path of a SQLite file.")
    return Path(store).expanduser().resolve()
