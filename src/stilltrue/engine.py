"""What every scope of one `Memory` shares: the database, the models and the background threads."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING

from stilltrue.config import ChatModel
from stilltrue.consolidate.pipeline import Pipeline
from stilltrue.errors import StilltrueError, StoreError
from stilltrue.forecast.predict import Forecaster
from stilltrue.models.local import Models
from stilltrue.policy.view import Mirrors, View
from stilltrue.recall.pending import Pending
from stilltrue.recall.turns import PENDING_TURNS
from stilltrue.records import Clock, Scope, Stages
from stilltrue.store import Location, Store, erasure, open_database
from stilltrue.store.queue import users_with_work

if TYPE_CHECKING:  # these bring the client library, which most runs do without
    from stilltrue.consolidate.llm_pass import LLMPass
    from stilltrue.llm.client import Chat
    from stilltrue.llm.metered import MeteredLLM

_MOST_USERS_IN_MEMORY = 256
_POLL_SECONDS, _UPKEEP_SECONDS = 2, 60
# Small batches, so that a new turn or a decision never waits long behind an import.
_INDEXED_AT_ONCE = 64


class Workspace:
    """Everything that this process holds for one user."""

    def __init__(self, engine: "Engine", user: str) -> None:
        self._engine = engine
        self.store = Store(engine.db, user)
        self.mirrors = Mirrors(self.store)
        view = partial(self.view, Scope(user))
        self.pipeline = Pipeline(view, engine.now, engine.stages, engine.chat_model is not None)
        self.forecasters: dict[str | None, Forecaster] = {}

    def view(self, scope: Scope, now: datetime | None = None) -> View:
        return View(self.store, self.mirrors, self._engine.models, scope, now or self._engine.now())

    @cached_property
    def llm(self) -> "MeteredLLM | None":
        if (chat := self._engine.chat) is None:
            return None
        from stilltrue.llm.metered import MeteredLLM

        return MeteredLLM(self.store, chat, self._engine.now)

    @cached_property
    def llm_pass(self) -> "LLMPass | None":
        if self.llm is None:
            return None
        from stilltrue.consolidate.llm_pass import LLMPass

        return LLMPass(self.view(Scope(self.store.user)), self._engine.now, self.pipeline, self.llm)

    def save_tallies(self) -> None:
        # Losing a count must not fail the reading that made it, nor hold it up.
        with suppress(StoreError), self.store.db.impatient():
            self.store.tallies.save()


class Engine:
    def __init__(
        self,
        store: Location | None,
        models: Models,
        chat_model: ChatModel | None,
        clock: Clock | None,
        stages: Stages,
        create: bool,
    ) -> None:
        self.db = open_database(store, create)
        # It must not keep the store shut, and `doctor` reports it.
        with suppress(StoreError), self.db.impatient():
            erasure.finish(self.db, patient=False)
        self.models, self.chat_model, self.stages = models, chat_model, stages
        self.pending = Pending(models)
        self._clock = clock or datetime.now
        self._workspaces: dict[str, Workspace] = {}
        self._lock = threading.Lock()
        self._threads: dict[str, Background] = {}
        self._read_at: dict[str, float] = {}  # by user

    def now(self) -> datetime:
        return self._clock().astimezone(UTC)

    @cached_property
    def chat(self) -> "Chat | None":
        if self.chat_model is None:
            return None
        from stilltrue.llm.client import Chat

        return Chat(self.chat_model)

    def workspace(self, user: str) -> Workspace:
        made = self._workspaces.get(user) or Workspace(self, user)
        with self._lock:
            workspace = self._workspaces[user] = self._workspaces.pop(user, made)
            full = len(self._workspaces) > _MOST_USERS_IN_MEMORY
            dropped = self._workspaces.pop(next(iter(self._workspaces))) if full else None
        if dropped:
            dropped.save_tallies()
        return workspace

    def start(self, upkeep: Callable[[str], None]) -> None:
        """Work in the background. `upkeep` is called now and then for each user who is about."""

        def tend() -> bool:
            for user in list(self._workspaces):
                self.workspace(user).save_tallies()
                upkeep(user)
            self.models.rest()
            return False

        self._threads = {
            "index": Background("index", self._index, _POLL_SECONDS, yields=False),
            "read": Background("read", self._read, _POLL_SECONDS, yields=True),
            "model": Background("model", self._ask_model, _UPKEEP_SECONDS, yields=True),
            "upkeep": Background("upkeep", tend, _UPKEEP_SECONDS, yields=True),
        }

    def wake(self, *threads: str) -> None:
        for name in threads or ("index", "read"):
            if name in self._threads:
                self._threads[name].wake()

    def close(self) -> None:
        for name, thread in self._threads.items():
            asks = self.chat_model and name in ("model", "upkeep")
            thread.stop(timeout=1 if asks else None)  # an answer may be minutes away
        for workspace in list(self._workspaces.values()):
            workspace.save_tallies()
        self.db.close()

    def _index(self) -> bool:
        """Live turns only. They are also glanced at now, so that no context need stop to."""
        for user in users_with_work(self.db, ["index"], live=True):
            workspace = self.workspace(user)
            workspace.pipeline.indexer.index_latest(_INDEXED_AT_ONCE)
            latest = workspace.store.queue.latest("consolidate", PENDING_TURNS)
            self.pending.glance(workspace.store.episodes.by_seq(latest).values())
        return False

    def _read(self) -> bool:
        """One short step, for the user who has waited longest."""
        users = users_with_work(self.db, ["index", "index fact", "consolidate"])
        self._read_at = {user: self._read_at.get(user, 0) for user in users}
        for user in sorted(users, key=self._read_at.__getitem__):
            self._read_at[user] = time.monotonic()
            pipeline = self.workspace(user).pipeline
            if pipeline.indexer.index_batch(_INDEXED_AT_ONCE) + pipeline.step():
                self.wake("model")
                return True
        return False

    def _ask_model(self) -> bool:
        users = users_with_work(self.db, ["ask model"]) if self.chat_model else []
        passes = (self.workspace(user).llm_pass for user in users)
        return sum(each.step(wait=False) for each in passes if each) > 0


_log = logging.getLogger("stilltrue")
_NICENESS = 10


def give_way(whole_process: bool = False) -> None:
    """Lower the priority of this thread, and of those it starts. Only Linux can do so for one."""
    if sys.platform == "linux" or (whole_process and hasattr(os, "nice")):
        with suppress(OSError):
            os.nice(max(_NICENESS - os.nice(0), 0))


class Background:
    def __init__(self, name: str, step: Callable[[], bool], poll: float, yields: bool) -> None:
        """`step` does a little work, and says whether it found any.

        Other processes add work too and cannot wake this thread, so it looks every `poll` seconds.
        """
        self._step, self._poll, self._yields = step, poll, yields
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=f"stilltrue {name}", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self, timeout: float | None = None) -> None:
        """Returns after the batch in hand. The rest stays in the queue."""
        self._stopping = True
        self.wake()
        self._thread.join(timeout)

    def _run(self) -> None:
        if self._yields:
            give_way()
        last_fault = None
        while not self._stopping:
            self._wake.clear()
            try:
                if self._step():
                    continue
                last_fault = None
            except Exception as error:  # noqa: BLE001 - the thread must outlive any one fault
                # Another library's message may quote what it was given.
                fault = str(error) if isinstance(error, StilltrueError) else type(error).__name__
                if fault != last_fault and not self._stopping:
                    _log.error("Background work stopped, and will be tried again: %s", fault)
                last_fault = fault
            if not self._stopping:
                self._wake.wait(self._poll)
