"""The one facade. Every door calls these verbs."""

import copy
import os
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal, Self, get_args

from stilltrue.consolidate import dictation, intake
from stilltrue.consolidate.pipeline import Pipeline
from stilltrue.engine import Engine
from stilltrue.errors import InputError, NotFoundError
from stilltrue.models.labels import TOPICS
from stilltrue.recall.context import Composer
from stilltrue.recall.explain import explain
from stilltrue.recall.request import read_request
from stilltrue.recall.search import search
from stilltrue.recall.view import View
from stilltrue.records import (
    OWNER,
    Action,
    Backlog,
    Clock,
    Context,
    Episode,
    Explanation,
    Fact,
    Hit,
    Imported,
    Message,
    Scope,
    Stages,
    Status,
)
from stilltrue.sources import messages as check
from stilltrue.sources.messages import Messages, Moment
from stilltrue.store import erasure

Progress = Callable[[int], None]
_INDEXED_ON_THE_WAY = 16


class Memory:
    """One user's memory in a SQLite file. A context manager, and safe to share between threads."""

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        user: str = "default",
        space: str | None = None,
        llm: None = None,
        *,
        background: bool = False,
        embedder: str | None = None,
        clock: Clock | None = None,
        stages: Stages | None = None,
    ) -> None:
        if llm is not None:
            raise InputError("This version cannot use a chat model. Leave `llm` out.")
        self._scope = _scope(user, space)
        self._engine = Engine(store, embedder, clock, stages or Stages(), background)
        self._store, self._owns_engine = self._engine.store, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store. Pending work stays queued. Closing a `scoped` memory does nothing."""
        if self._owns_engine:
            self._engine.close()

    def scoped(self, user: str | None = None, space: str | Literal[False] | None = False) -> Self:
        """The same store and models, for another user or space. `space=None` leaves all spaces."""
        other = copy.copy(self)
        user = self._scope.user if user is None else user
        other._scope = _scope(user, self._scope.space if space is False else space)
        other._owns_engine = False
        return other

    def add(
        self, messages: Messages, conversation: str | None = None, at: Moment | None = None
    ) -> list[Episode]:
        """Store messages, all or none. They are durable and found by word on return."""
        now, conversation = self._engine.now(), check.label(conversation, "`conversation`")
        parsed = check.parse(messages, self._scope, conversation, _when(at, "at") or now, now)
        if self._store.is_paused(self._scope.user):
            return [message.episode for message in parsed]
        episodes = intake.store_messages(self._store, self._scope.user, parsed)
        self._engine.wake()
        return episodes

    def import_export(
        self, path: str | os.PathLike[str], progress: Progress | None = None
    ) -> Imported:
        """Store the conversations of a ChatGPT or Claude.ai export. A repeat adds nothing."""
        self._refuse_if_paused()
        imported = intake.store_export(self._store, self._scope, path, self._engine.now(), progress)
        self._engine.wake()
        return imported

    def index(self, progress: Progress | None = None) -> None:
        """Finish pending vectors now. `progress` is called with the count of each batch."""
        _drain(self._pipeline.index_batch, progress)

    def consolidate(self, progress: Progress | None = None) -> Backlog:
        """Finish all pending work now, and try failed work again. Returns what is left."""
        self._store.retry_failed(self._scope.user)
        self.index(progress)
        _drain(self._pipeline.consolidate_batch, progress)
        self._pipeline.writer.record_expiries()
        return self.backlog()

    def backlog(self) -> Backlog:
        """The work that is pending, and the work that failed."""
        return self._store.backlog(self._scope.user)

    def search(
        self,
        query: str,
        k: int = 10,
        kind: Literal["episode", "fact"] | None = None,
        as_of: Moment | None = None,
        known_at: Moment | None = None,
    ) -> list[Hit]:
        """The best `k` episodes and facts: those true `as_of` a time, or learned by `known_at`."""
        if kind not in (None, "episode", "fact"):
            raise InputError(f'`kind` must be "episode", "fact" or None, not {kind!r}.')
        times = _when(as_of, "as_of"), _when(known_at, "known_at")
        if not check.count(k, "`k`") or not check.text(query, "The query").strip():
            return []
        view = self._view(None)
        asked = view.query(check.text(query, "The query"))
        with view.reading():
            return search(view, asked, k, kind, *times)

    def context(self, query: str, budget: int = 1500, now: Moment | None = None) -> Context:
        """What to tell a chat model before it answers `query`, in at most `budget` tokens."""
        text, budget = check.text(query, "The query"), check.count(budget, "`budget`")
        view = self._view(_when(now, "now"))
        request = read_request(view, view.query(text))
        engine = self._engine
        with view.reading():
            return Composer(view, request, engine.pending, engine.stages, budget).compose()

    def facts(self, status: Status | None = "current", implied: bool = False) -> list[Fact]:
        """The facts of one status, or of all, oldest first. `implied` adds the guesses."""
        if status is not None and status not in get_args(Status):
            raise InputError(f"`status` must be one of {', '.join(get_args(Status))}, or None.")
        view = self._engine.view(self._scope)
        with view.reading():
            found = [
                fact
                for fact in view.ledger.facts(self._scope.space, view.now)
                if status in (None, fact.status)
                and (implied or not fact.implied_by)
                and fact.topic not in view.ledger.excluded_topics
            ]
        return sorted(found, key=lambda fact: fact.said_at)

    def remember(self, text: str, sources: Iterable[str] = (), author: str = OWNER) -> Fact:
        """Keep a fact. It is quarantined unless the episodes in `sources`, if any, support it."""
        self._refuse_if_paused()
        text = " ".join(check.text(text, "A fact", dictation.LONGEST_FACT).split())
        models, user, now = self._engine.models, self._scope.user, self._engine.now()
        episode = None
        if cited := self._episodes([sources] if isinstance(sources, str) else sources):
            draft = dictation.cited_statement(models, text, cited, user, author, now)
        elif author == OWNER:
            episode, draft = dictation.own_statement(models, text, self._scope, now)
        else:
            raise InputError("A fact by anyone but the user must cite `sources`.")
        if draft.fact.topic in self._store.excluded_topics(user):
            raise InputError(f"This is about {draft.fact.topic}, a topic that is excluded.")
        with self._store.db.work_lock:
            self._pipeline.reindex_facts()
            if episode:
                self._store.add_episode(user, Message(episode, None), consolidate=False)
            id = self._pipeline.writer.admit(draft)
        if id is None:
            raise InputError("The user rejected this fact. Only they can say it anew.")
        return self._fact(id)

    def why(self, id: str) -> Explanation:
        """A fact with its quotes, gate scores, causes and history."""
        view = self._engine.view(self._scope)
        with view.reading():
            return explain(view, self._fact(id))

    def confirm(self, id: str) -> Fact:
        """Say that a fact is true now. This lifts a doubt, a replacement or a quarantine."""
        return self._decide(id, "confirmed")

    def correct(self, id: str, text: str) -> Fact:
        """Replace a fact with the user's own words. Returns the new fact."""
        old = self._fact(id)
        new = self.scoped(space=old.space).remember(text)
        if new.id == old.id:
            return self.confirm(id)
        if old.locked:
            self.unlock(old.id)
            self.lock(new.id)
        self._pipeline.writer.decide(old, "superseded", self._scope.space, by=new)
        return self._fact(new.id)

    def reject(self, id: str) -> Fact:
        """Say that a fact is wrong. It never comes back, unless the user says it anew."""
        return self._decide(id, "rejected")

    def lock(self, id: str) -> Fact:
        """Keep a fact current whatever is said later, and put it first in the context."""
        return self._decide(id, "locked")

    def unlock(self, id: str) -> Fact:
        """Let later statements outdate the fact again."""
        return self._decide(id, "unlocked")

    def erase(
        self, id: str | None = None, *, conversation: str | None = None, user: str | None = None
    ) -> None:
        """Destroy an episode, a fact, a conversation or a user, and all that came from it."""
        if sum(target is not None for target in (id, conversation, user)) != 1:
            raise InputError("Name one thing to erase: an id, a conversation or a user.")
        facts: list[str] = []
        with self._store.db.work_lock:
            if id is None:
                owner, space = self._scope.user if user is None else user, self._scope.space
                episodes, facts = erasure.episodes_of(self._store, owner, conversation, space), []
                if not episodes:
                    raise NotFoundError(f"Nothing is stored for {conversation or user!r}.")
            elif str(id).startswith("e_"):
                episodes, facts = [self._episodes([id], withheld=True)[0].id], []
            else:
                episodes, facts = [], [self._fact(id).id]
            erasure.erase(self._store, episodes, facts, self._engine.now())
        self._engine.wake()

    def pause(self) -> None:
        """Store nothing more for this user until `resume`. What is known can still be read."""
        self._store.switch(self._scope.user, True, "pause")

    def resume(self) -> None:
        """End a pause."""
        self._store.switch(self._scope.user, False, "pause")

    def exclude(self, topic: str) -> None:
        """Keep no new facts on a topic, and hide those that are known."""
        self._store.switch(self._scope.user, True, "exclude", _topic(topic))

    def include(self, topic: str) -> None:
        """End an exclusion. What was said during it stays hidden."""
        self._store.switch(self._scope.user, False, "exclude", _topic(topic))

    @property
    def user(self) -> str:
        """Whose memory this is."""
        return self._scope.user

    @property
    def paused(self) -> bool:
        """Whether this user's memory is paused."""
        return self._store.is_paused(self._scope.user)

    @property
    def excluded(self) -> list[str]:
        """The topics that this user has excluded."""
        return sorted(self._store.excluded_topics(self._scope.user))

    @property
    def _pipeline(self) -> Pipeline:
        return self._engine.mirror(self._scope.user).pipeline

    def _view(self, now: datetime | None) -> View:
        """The newest few turns get their vectors first, so that they are found by meaning too."""
        self._pipeline.index_batch(_INDEXED_ON_THE_WAY)
        return self._engine.view(self._scope, now)

    def _fact(self, id: str) -> Fact:
        view = self._engine.view(self._scope)
        with view.reading():
            fact = view.ledger.fact(check.text(id, "An id"), self._scope.space, view.now)
        if fact is None:
            raise NotFoundError(f"There is no fact {id!r}.")
        return fact

    def _episodes(self, ids: Iterable[str], withheld: bool = False) -> list[Episode]:
        ids = [check.text(id, "An id") for id in ids]
        view = self._engine.view(self._scope)
        with view.reading():
            found = self._store.episodes(self._scope.user, ids)
            for id in ids:
                hidden = id in view.ledger.withheld and not withheld
                if hidden or id not in found or not self._scope.sees(found[id].space):
                    raise NotFoundError(f"There is no episode {id!r}.")
        return list(found.values())

    def _decide(self, id: str, action: Action) -> Fact:
        fact = self._fact(id)
        if fact.implied_by and action != "rejected":
            raise InputError("This is only a guess. To make it a fact, say it with `remember`.")
        self._pipeline.writer.decide(fact, action, self._scope.space)
        return self._fact(id)

    def _refuse_if_paused(self) -> None:
        if self.paused:
            raise InputError("This memory is paused, so nothing was stored. Resume it first.")


def _scope(user: str, space: str | None) -> Scope:
    name = check.label(user, "`user`")
    if name is None:
        raise InputError("`user` must not be empty.")
    return Scope(name, check.label(space, "`space`"))


def _when(value: Moment | None, name: str) -> datetime | None:
    return None if value is None else check.moment(value, f"`{name}`")


def _topic(topic: str) -> str:
    if topic not in TOPICS:
        raise InputError(f"{topic!r} is not a topic. The topics are {', '.join(TOPICS)}.")
    return topic


def _drain(step: Callable[[], int], progress: Progress | None) -> None:
    while done := step():
        if progress:
            progress(done)
