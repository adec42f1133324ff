"""The one facade. Every door calls these verbs."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from heapq import merge
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from stilltrue import archive, doctor
from stilltrue import arguments as check
from stilltrue.arguments import Messages, Moment
from stilltrue.config import ChatModel, chat_model
from stilltrue.consolidate import intake, submitted
from stilltrue.consolidate.chats import Chats
from stilltrue.consolidate.draft import Draft
from stilltrue.decisions import erasure, forgotten, reread
from stilltrue.decisions.facts import Decisions
from stilltrue.decisions.recent import on_facts
from stilltrue.engine import Engine, Workspace
from stilltrue.errors import InputError, NotFoundError
from stilltrue.forecast import review
from stilltrue.forecast.heal import Healer
from stilltrue.forecast.predict import Forecaster, stale_already
from stilltrue.models.labels import TOPICS
from stilltrue.models.local import Models
from stilltrue.policy import access, people
from stilltrue.policy.spaces import is_repository
from stilltrue.policy.view import View
from stilltrue.recall import browse
from stilltrue.recall.context import Composer
from stilltrue.recall.explain import explain
from stilltrue.recall.filters import Filter, facts_passing
from stilltrue.recall.inferred import inference
from stilltrue.recall.query import read_query
from stilltrue.recall.request import read_request
from stilltrue.recall.search import activation_path, search
from stilltrue.records import (
    OWNER,
    Action,
    Backlog,
    Clock,
    Context,
    Episode,
    Explanation,
    Fact,
    Grant,
    Hit,
    Imported,
    Message,
    Scope,
    Stages,
    Status,
)
from stilltrue.records.browsing import Conversations, Decided, Transcript
from stilltrue.records.lived import Night, Temperament
from stilltrue.records.sleep import (
    PREFIX,
    Audit,
    Grounds,
    Inference,
    InferenceKind,
    InferenceStatus,
    Slept,
)
from stilltrue.records.upkeep import (
    Check,
    Erasure,
    Forecast,
    Forgotten,
    Person,
    Question,
    QuestionKind,
    Repair,
    Usage,
)
from stilltrue.store import Location, Store, open_database, tables, tokens
from stilltrue.store.account import users
from stilltrue.text.secrets import blank

if TYPE_CHECKING:  # it is off unless asked for, and so is not imported until then
    from stilltrue.lived.verbs import Lived
_QUIET_SECONDS, _UPKEEP_SECONDS = 300, 3600
Progress = Callable[[int], None]
LONGEST_EVIDENCE = 20_000
_INDEXED_ON_THE_WAY = 16
_HEALING_HORIZON = 30
# The modules of `sleep` are imported where they are used, so that a cold `context` does without.
_SLEPT = "slept"


@access.guarded
class Memory:
    """One user's memory. A context manager, and safe to share between threads."""

    def __init__(
        self,
        store: Location | None = None,
        user: str = "default",
        space: str | None = None,
        llm: ChatModel | str | Literal[False] | None = None,
        *,
        background: bool = False,
        embedder: str | None = None,
        clock: Clock | None = None,
        stages: Stages | None = None,
        create: bool = True,
    ) -> None:
        """Open a store: a SQLite path or a `postgresql://` URL, by default the command's.

        - `llm` is a chat model's name or a `ChatModel`. None is as configured, and False is none.
        - `background` indexes, consolidates, heals and sleeps on threads.
        - `embedder` names another embedding model.
        - `clock` is a function that returns the present as a `datetime`.
        - `stages` turns parts of noticing change off, to measure them.
        - With `create=False`, a named store that is missing is a `StoreError`.
        """
        self._scope = _checked_scope(user, space)
        models = Models(embedder or os.environ.get("STILLTRUE_EMBEDDER") or None)
        self._engine = Engine(store, models, chat_model(llm), clock, stages or Stages(), create)
        self._owns_engine = True
        if background:
            self._engine.start(lambda user: self.scoped(user, None)._upkeep())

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
        own = self._scope
        named = _checked_scope(
            own.user if user is None else user, own.space if space is False else space
        )
        return self._with(replace(own, user=named.user, space=named.space))

    def restricted(self, grant: Grant | None = None, agent: str | None = None) -> Self:
        """This memory as a token's holder or an agent may use it. Neither can be taken off."""
        own, name = self._scope, None if agent is None else access.agent_name(agent)
        return self._with(replace(own, grant=own.grant or grant, agent=own.agent or name))

    def for_person(self, id: str) -> Self:
        """The memory of someone whom a client tells apart: their own, unless the id is claimed."""
        scope = people.scope_of(self._store, self._scope, _person(id))
        _checked_scope(scope.user, scope.space)
        return self._with(scope)

    @property
    def scope(self) -> Scope:
        """This memory's user and space, and the token or agent that it is restricted to."""
        return self._scope

    @property
    def user(self) -> str:
        """Whose memory this is."""
        return self._scope.user

    @property
    def space(self) -> str | None:
        """The space in use, or None."""
        return self._scope.space

    @property
    def location(self) -> str:
        """The store's path, or its URL without any password."""
        return self._engine.db.name

    @property
    def llm(self) -> ChatModel | None:
        """The user's own chat model, if there is one."""
        return self._engine.chat_model

    @property
    def paused(self) -> bool:
        """Whether this user's memory is paused."""
        return self._store.settings.paused

    def now(self) -> datetime:
        """The present, by this memory's clock."""
        return self._engine.now()

    def users(self) -> list[str]:
        """Everyone who has something in this store."""
        return users(self._engine.db)

    def people(self) -> list[Person]:
        """The ids by which this user's clients have told people apart."""
        return people.listed(self._store)

    def claim(self, id: str, mine: bool = True) -> None:
        """Say that one of `people` is this user, or is not. It holds for what is said from now."""
        if not isinstance(mine, bool):
            raise InputError("`mine` must be True or False.")
        people.claim(self._store, _person(id), mine)

    def spaces(self) -> list[str]:
        """The spaces in which this user has said something."""
        return self._store.episodes.spaces()

    def add(
        self, messages: Messages, conversation: str | None = None, at: Moment | None = None
    ) -> list[Episode]:
        """Store messages, all or none. They are durable and found by word on return.

        While the memory is paused, the episodes are returned but not stored.
        """
        now, conversation = self._arrival(), check.label(conversation, "`conversation`")
        parsed = check.parse(messages, self._scope, conversation, when(at, "at") or now, now)
        if self.paused:
            return [message.episode for message in parsed]
        episodes = intake.store_messages(self._store, parsed, self._workspace.pipeline.forgetting)
        self._engine.wake()
        return episodes

    def chats(self) -> Chats:
        """For a proxy: stores what is new in each request of a client that resends its history."""
        return Chats(self._store, self.space, self._engine.now, self.add)

    def import_export(
        self,
        path: Location,
        progress: Progress | None = None,
        own_writing: bool = False,
        me: str | None = None,
    ) -> Imported:
        """Store an export, a document or a folder of them. A repeat adds nothing.

        `own_writing` takes documents as the user's words. `me` is their name in a messenger's chat.
        """
        self._refuse_if_paused()
        source, store = check.path(path), self._store
        with archive.found_at(source) as ours:
            if ours is None:
                now = self._arrival()
                imported = intake.store_export(
                    store,
                    self._workspace.pipeline.forgetting,
                    self._scope,
                    source,
                    own_writing,
                    now,
                    progress,
                    check.label(me, "`me`"),
                )
            elif self.space:
                raise InputError("An export restores every space. Import it with no space named.")
            else:
                imported = archive.restore(store, ours, progress)
                self.index()
        self._engine.wake()
        return imported

    def index(self, progress: Progress | None = None) -> None:
        """Finish pending vectors now. `progress` is called with the count of each batch."""
        while done := self._workspace.pipeline.indexer.index_batch():
            if progress:
                progress(done)

    def consolidate(self, progress: Progress | None = None, retry: bool = True) -> Backlog:
        """Finish all pending work now, and `retry` failed work at once. Returns what is left."""
        workspace = self._workspace
        pipeline = workspace.pipeline
        workspace.save_tallies()
        if retry:
            workspace.store.queue.retry_now()
        while done := pipeline.index_and_read():
            if progress:
                progress(done)
        pipeline.admission.record_expiries()
        while workspace.llm_pass and (done := workspace.llm_pass.step()):
            if progress:
                progress(done)
        return self.backlog()

    def reread(self, preview: bool = False) -> int:
        """Queue all messages to be read again. Returns how many fragments they replace.

        Those are 0.1.0's word-for-word facts. A `preview` only counts, and `undo` takes it back.
        """
        view = self._view()
        if preview:
            with view.reading(episodes=False):
                return len(reread.fragments(view.cache))
        self.consolidate()  # else an undo would take the pending turns' facts for reread ones
        replaced = reread.reread(view.store, view.cache, self._engine.now)
        self._engine.wake()
        return replaced

    def backlog(self) -> Backlog:
        """The work that is pending, and the work that failed."""
        return self._store.queue.backlog()

    def usage(self) -> list[Usage]:
        """The calls and tokens that this user's memory has asked of chat models."""
        return self._store.tallies.usage()

    def remember(self, text: str, sources: Iterable[str] = (), author: str = OWNER) -> Fact:
        """Keep a fact. It is quarantined unless the episodes in `sources`, if any, support it.

        An assistant's turn counts only if the other source is the user's answer to it.
        """
        self._refuse_if_paused()
        text, models, now = _statement(text), self._engine.models, self._arrival()
        author = access.actor(self._scope, author)
        if cited := self._citable(check.listed(sources, "`sources`", 1000)):
            asked = submitted.proposal_among(self._store, cited)
            draft = submitted.cited_statement(models, text, cited, self.user, author, now, asked)
            if draft.fact.failing_claim:  # then the words are not the sources', but were said here
                draft = replace(draft, fact=replace(draft.fact, space=self.space))
            return self._keep([], draft)
        if author != OWNER:
            raise InputError("A fact by anyone but the user must cite `sources`.")
        said, draft = submitted.own_statement(models, text, self._scope, now)
        return self._keep([said], draft)

    def report(
        self, text: str, evidence: str | None, author: str = "agent", proposal: str | None = None
    ) -> Fact:
        """Keep an agent's report, gated against the user's quoted words and what they agreed to.

        With None for `evidence`, it is the agent's own finding about the work, and is marked so.
        """
        self._refuse_if_paused()
        models, text = self._engine.models, _statement(text)
        by = self._scope, self._scope.agent or access.agent_name(author), self._arrival()
        if proposal is not None:
            proposal = check.text(proposal, "`proposal`", LONGEST_EVIDENCE).strip()
        if evidence is None and not proposal:
            return self._keep(*submitted.finding(models, text, *by))
        if evidence is None or not check.text(evidence, "`evidence`", LONGEST_EVIDENCE).strip():
            raise InputError("A report needs `evidence`: the user's own words, quoted exactly.")
        request = models.requests.read(evidence)
        if request and request.asks not in ("on", "instead", "change"):
            raise InputError("The user asked for this not to be remembered, so it was not.")
        return self._keep(*submitted.reported_statement(models, text, evidence, proposal, *by))

    def search(
        self,
        query: str,
        k: int = 10,
        kind: Literal["episode", "fact", "summary"] | None = None,
        as_of: Moment | None = None,
        known_at: Moment | None = None,
        spread: bool = False,
        *,
        conversation: str | None = None,
        speaker: str | None = None,
        topic: str | None = None,
        since: Moment | None = None,
        before: Moment | None = None,
        metadata: Mapping[str, Any] | None = None,
        offset: int = 0,
    ) -> list[Hit]:
        """The best `k` episodes and facts: those true `as_of` a time, or learned by `known_at`.

        `kind` is "episode", "fact", None for both, or "summary". `spread` follows sleep's links.
        """
        if kind not in (None, "episode", "fact", "summary"):
            raise InputError('`kind` must be "episode", "fact", "summary" or None.')
        times, text = (
            (when(as_of, "as_of"), when(known_at, "known_at")),
            check.text(query, "The query"),
        )
        wanted = _filter(conversation, speaker, topic, since, before, metadata)
        page = _page(offset, check.count(k, "`k`"))
        if not k or not text.strip():
            return []
        view = self._searchable_view(None)
        with view.reading():
            hits = search(view, read_query(view, text), page.stop, kind, *times, spread, wanted)[
                page
            ]
        view.store.tallies.count_uses(hit.id for hit in hits if hit.kind != "episode")
        return hits

    def context(
        self,
        query: str,
        budget: int = 1500,
        now: Moment | None = None,
        hurry: bool = False,
        preview: bool = False,
    ) -> Context:
        """What to tell a chat model before it answers `query`, in at most `budget` tokens.

        A `preview` does not count as a use of any fact, and uses up no check-in. `hurry` passes
        over older turns that await consolidation, which must otherwise be read to be quoted.
        """
        text, budget = check.text(query, "The query"), check.count(budget, "`budget`")
        view, engine = self._searchable_view(now), self._engine
        with view.reading():
            request = read_request(view, read_query(view, text), hurry)
            composer = Composer(view, request, engine.pending, engine.stages, budget, stale_already)
            context = composer.compose()
            if preview:
                return context
            view.store.tallies.count_uses(composer.used)
            if composer.offer:
                view.store.tallies.note_offer(composer.offer)
        return context

    def facts(
        self,
        status: Status | None = "current",
        implied: bool = False,
        as_of: Moment | None = None,
        *,
        conversation: str | None = None,
        speaker: str | None = None,
        topic: str | None = None,
        since: Moment | None = None,
        before: Moment | None = None,
        metadata: Mapping[str, Any] | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[Fact]:
        """The facts of one status, now or `as_of` a time, oldest first. `implied` adds guesses.

        A `status` of None gives them all.
        """
        if status is not None and status not in get_args(Status):
            raise InputError(f"`status` must be one of {', '.join(get_args(Status))}, or None.")
        then, view = when(as_of, "as_of"), self._view()
        wanted = _filter(conversation, speaker, topic, since, before, metadata)
        with view.reading(episodes=bool(wanted)):
            facts = list(filter(facts_passing(view, wanted), view.facts(implied)))
            if then:
                facts = [replace(f, status=s) for f in facts if (s := view.status_as_of(f, then))]
            facts = sorted(
                (f for f in facts if status in (None, f.status)), key=lambda f: f.said_at
            )
            return view.with_metadata(facts[_page(offset, len(facts) if limit is None else limit)])

    def why(self, id: str, query: str | None = None) -> Explanation | Grounds:
        """A fact or an inference with its evidence. A `query` adds the activation path."""
        view = self._view()
        if is_inference(id) and not self._scope.agent:
            from stilltrue.sleep.listing import grounds

            with view.reading(episodes=False):
                return grounds(view, id)
        asked = None if query is None else read_query(view, check.text(query, "The query"))
        with view.reading(episodes=asked is not None):
            found = explain(view, view.named(id))
            return replace(found, path=activation_path(view, asked, id)) if asked else found

    def effects(self, id: str) -> list[Fact]:
        """The facts that an episode states, confirms or outdates."""
        with self._reading() as view:
            view.named_episodes([id], withheld=True)
            touched = [] if id in view.cache.withheld else view.cache.touched_by(id)
            return view.with_metadata(
                f for f in map(view.listed, touched) if f and not f.implied_by
            )

    def conversation(self, id: str, around: int = 3) -> list[Episode]:
        """An episode with the turns before and after it. What is hidden is masked, in place."""
        view, around = self._view(), check.count(around, "`around`")
        with view.reading():
            view.named_episodes([id])
            rows = view.index.around(view.store.episodes.seqs([id])[id], around, self.space)
            return list(map(view.shown, view.episodes(rows).values()))

    def conversations(self, query: str = "", offset: int = 0, limit: int = 50) -> Conversations:
        """Conversations and documents, last stored first, with `query` in a turn or a name."""
        view, query = self._view(), check.text(query, "The query")
        with view.reading():
            return browse.conversations(view, query, _page(offset, limit))

    def transcript(self, id: str, query: str = "", offset: int = 0, limit: int = 50) -> Transcript:
        """The whole conversation or document of an episode, or its turns that hold `query`."""
        view, query = self._view(), check.text(query, "The query")
        with view.reading():
            return browse.transcript(view, id, query, _page(offset, limit))

    def warm(self) -> None:
        """Load the models and this user's indexes now, so that the first request need not."""
        self._engine.models.warm()
        view = self._view()
        with view.reading():
            view.table()

    def confirm(self, id: str) -> Fact | Inference:
        """Say that a fact or an inference is true now. This lifts any doubt or quarantine."""
        if is_inference(id):
            return self._decide_inference(id, True)
        return self._decide(id, "confirmed")

    def correct(self, id: str, text: str) -> Fact:
        """Reword a fact as typed, for all the time that it held. Returns the new fact."""
        self._stated(id)
        self._refuse_if_paused()
        pipeline, parts = self._workspace.pipeline, (self._scope, self._arrival())
        episode, draft = submitted.own_statement(self._engine.models, _statement(text), *parts)
        self._refuse_if_excluded(draft)
        with self._store.working():
            self._stated(id)  # not erased meanwhile
            pipeline.indexer.index_facts()
            new = pipeline.corrections.correct(id, draft, self.space, episode)
        self._engine.wake()
        return self._changed(new)

    def reject(self, id: str) -> Fact | Inference:
        """Say that a fact or an inference is wrong. Only the user can bring it back."""
        if is_inference(id):
            return self._decide_inference(id, False)
        self._decisions.decide(self._changeable(id), "rejected", self.space)
        return self._changed(id)

    def lock(self, id: str) -> Fact:
        """Keep a fact current whatever is said later, and put it first in the context."""
        return self._decide(id, "locked")

    def unlock(self, id: str) -> Fact:
        """Let later statements outdate the fact again."""
        return self._decide(id, "unlocked")

    def merge(self, id: str, into: str) -> Fact:
        """Say that two facts are one. Returns the one that stays, with the evidence of both."""
        self._decisions.merge(self._stated(id), self._stated(into), self.space)
        return self._changed(into)

    def settle(self, id: str, still_true: bool, actor: str = OWNER) -> Fact | Inference:
        """Answer a question of `review`. An agent may settle only a doubt or a check-in."""
        if not isinstance(still_true, bool):
            raise InputError("`still_true` must be True or False.")
        actor = access.actor(self._scope, actor)
        if is_inference(id):
            if actor != OWNER:
                raise InputError("Only the user can settle a proposal.")
            return self._decide_inference(id, still_true)
        self._decisions.settle(self._stated(id), still_true, self.space, actor)
        return self._changed(id)

    def retract(self, id: str, actor: str = OWNER) -> Fact:
        """Take a fact out of use, and hold it for review. `undo` or `confirm` brings it back."""
        self._decisions.retract(self._stated(id), self.space, access.actor(self._scope, actor))
        return self._changed(id)

    def decisions(self, limit: int = 20) -> list[Decided]:
        """What the user and their agents have decided, latest first. `undo` takes each id."""
        from stilltrue.sleep.decisions import on_inferences

        with self._reading() as view:
            both = merge(on_facts(view), on_inferences(view), key=lambda d: d.at, reverse=True)
            return list(islice(both, check.count(limit, "`limit`")))

    def forgotten(self, words: bool = False) -> list[Forgotten]:
        """Each request to forget and what it hides, latest first. `words` shows what was said."""
        view = self._view()
        with view.reading(episodes=False):
            return forgotten.listed(view, words)

    def undo(self, id: str | None = None) -> Fact | Inference | Forgotten:
        """Take back a request to forget, or a decision: by its id, its fact's, or else the last."""
        if id is not None and check.text(id, "An id").startswith("e_"):
            return self._undo_request(id)
        if inference := self._undo_inference(id):
            return inference
        if id is not None and not is_decision(id):
            self._changed(id)
        return self._changed(self._decisions.undo(id, self.space))

    def preview_erase(
        self, id: str | None = None, *, conversation: str | None = None, user: str | None = None
    ) -> Erasure:
        """What `erase` would destroy."""
        return erasure.preview(self.scoped(user)._view(), id, conversation, user)

    def erase(
        self, id: str | None = None, *, conversation: str | None = None, user: str | None = None
    ) -> None:
        """Destroy an episode, a fact, a conversation or a user, and all that came from it."""
        erasure.erase(self.scoped(user)._view(), id, conversation, user)
        self._engine.wake()

    def pause(self) -> None:
        """Store nothing more for this user until `resume`. What is known can still be read."""
        self._store.settings.switch(True, "pause")

    def resume(self) -> None:
        """End a pause."""
        self._store.settings.switch(False, "pause")

    def exclude(self, topic: str) -> None:
        """Keep no new facts on a topic, and hide those that are known."""
        self._store.settings.switch(True, "exclude", _topic(topic))

    def include(self, topic: str) -> None:
        """End an exclusion. What was said during it comes back, and awaits consolidation."""
        store, topic = self._store, _topic(topic)
        with store.working(), store.writing():
            store.settings.switch(False, "exclude", topic)
            store.requests.include(topic)
        self._engine.wake()

    @property
    def excluded(self) -> list[str]:
        """The topics that this user has excluded."""
        return sorted(self._store.settings.values("exclude"))

    def forecast(
        self, days: float = 90, now: Moment | None = None, turns: int | None = None
    ) -> list[Forecast]:
        """The current facts, by their chance of being untrue in `days` days or `turns` turns."""
        found = self._forecast(days, now, turns)
        with self._reading() as view:
            facts = view.with_metadata(each.fact for each in found)
        return [replace(each, fact=fact) for each, fact in zip(found, facts, strict=True)]

    def check_ins(self) -> list[Fact]:
        """The facts that `heal` has queued a question on, and that await an answer."""
        with self._reading() as view:
            return view.with_metadata(review.check_ins(view))

    def heal(self) -> list[Repair]:
        """Verify the riskiest facts against later words, and queue check-ins for the rest."""
        pipeline = self._workspace.pipeline
        self._workspace.save_tallies()
        pipeline.indexer.index_latest(64)
        return Healer(self._view(), pipeline.admission).heal(self._forecast(_HEALING_HORIZON))

    def review(self, limit: int = 10, kind: QuestionKind | None = None) -> list[Question]:
        """What is most useful for the user to `settle`, most useful first."""
        kinds = get_args(QuestionKind)
        if kind not in (None, *kinds):
            raise InputError(f"`kind` must be one of {', '.join(kinds)}, or None.")
        forecasts = self._forecast(_HEALING_HORIZON) if kind in (None, "check-in") else []
        with self._reading() as view:
            limit = check.count(limit, "`limit`")
            found = review.questions(view, forecasts, [kind] if kind else kinds, limit)
            if kind in (None, "proposal") and len(found) < limit and not self._scope.agent:
                from stilltrue.sleep.listing import proposals

                found += islice(proposals(view, limit), limit - len(found))
            return found

    def sleep(self) -> Slept:
        """Derive links, summaries and abstractions from what has been read, in every space."""
        workspace = self._workspace
        with workspace.store.working("sleep"):
            workspace.pipeline.admission.record_expiries()
            for space in (None, *self.spaces()):
                self.scoped(space=space)._sleep_lived()
            slept = self._derive()
            if workspace.llm is None:
                return slept
            from stilltrue.sleep.refine import refine

            return refine(self._view(), workspace.llm, slept)

    def rebuild(self) -> Slept:
        """Drop all that sleep derived, and derive it again. It calls no chat model."""
        store = self._store
        with store.working("sleep"):
            with store.writing():
                store.inferences.clear()
            return self._derive()

    def inferences(
        self,
        kind: InferenceKind | None = None,
        status: InferenceStatus | None = None,
        limit: int = 100,
    ) -> list[Inference]:
        """What sleep has derived: abstractions first and edges last, each kind latest first."""
        from stilltrue.sleep.listing import listed

        for name, value, choices in (
            ("kind", kind, get_args(InferenceKind)),
            ("status", status, get_args(InferenceStatus)),
        ):
            if value not in (None, *choices):
                raise InputError(f"`{name}` must be one of {', '.join(choices)}, or None.")
        with self._reading() as view:
            return list(islice(listed(view, kind, status), check.count(limit, "`limit`")))

    def links(self, id: str) -> list[Inference]:
        """The edges of a fact or of an episode's facts, and all else that rests on them."""
        with self._reading() as view:
            if check.text(id, "An id").startswith("e_"):
                ids = [view.named_episodes([id])[0].id, *view.cache.stated_in(id)]
            else:
                ids = [view.named(id).id]
            found = (inference(view, entry) for entry in view.store.inferences.citing(ids))
            return sorted(filter(None, found), key=lambda each: (each.kind, each.at))

    def audit(self, outliers: bool = True) -> Audit:
        """Who wrote what, what models changed, and the `outliers`: most generic or retrieved."""
        from stilltrue.sleep.audit import audit

        with self._reading() as view:
            return audit(view, outliers)

    def revert(self, model: str) -> int:
        """Take back everything that one model reworded. Returns how many texts changed."""
        from stilltrue.sleep.wording import revert

        with self._store.working("sleep"):
            changed = revert(self._store, check.text(model, "A model"), self.space)
        if changed is None:
            raise NotFoundError(f"{model[:80]!r} has reworded nothing. `audit` names the models.")
        return changed

    def lived(
        self, temperament: Temperament | str | None = None, seed: int | None = None
    ) -> "Lived":
        """This space's deliberately imperfect memory. A temperament or seed is remembered."""
        from stilltrue.lived.verbs import Lived

        lived = Lived(self._view(), self._engine.now, lambda: self._workspace.llm)
        lived.configure(temperament, seed)
        return lived

    def export(self, folder: Location) -> Path:
        """Write all of this user's memory, in every space, to a new folder."""
        self._workspace.save_tallies()
        archive.write(self._view(), target := check.path(folder))
        return target

    def backup(self, path: Location) -> Path:
        """Copy the whole SQLite store, with all its users, to a new file. Others may be writing."""
        target = check.path(path)
        with archive.new_path(target) as copy:
            self._engine.db.backup(copy)
        return target

    def move_to(self, store: Location) -> list[str]:
        """Copy every user to another store, such as PostgreSQL. Returns their names."""
        source, names = self._engine.db, users(self._engine.db, everyone=True)
        with closing(open_database(store)) as target:
            if target.name == source.name:
                raise InputError("That is this same store.")
            pairs = [(Store(source, name), Store(target, name)) for name in names]
            for old, new in pairs:
                if not tables.is_empty(new) and not tables.is_copy(old, new):
                    raise InputError(
                        f"{target.name} has another memory for {new.user!r}. Nothing was moved."
                    )
            for old, new in pairs:
                if tables.is_empty(new):  # else an earlier run was cut short after this user
                    tables.copy(old, new)
            tokens.copy(source, target)
        return names

    def doctor(self) -> list[Check]:
        """Check the store, its indexes, the models and this user's failed work."""
        return list(doctor.examine(self._engine, self._store))

    def reindex(self, progress: Progress | None = None) -> None:
        """Rebuild each of this user's indexes from the log."""
        with self._store.working():
            self._engine.db.rebuild_own_indexes()
            tables.rebuild_indexes(self._store)
        self.index(progress)

    def grant(self, spaces: Iterable[str] = ()) -> str:
        """A new server token for this user, in all of their spaces or only in these."""
        named = [check.label(each, "A space") for each in check.listed(spaces, "`spaces`", 1000)]
        access.check_grantable(named)
        if any(map(is_repository, named)):
            raise InputError("Personal facts leave a repository's space, so it confines no token.")
        return tokens.issue(
            self._engine.db, self.user, list(filter(None, named)), self._engine.now()
        )

    def grants(self) -> list[Grant]:
        """This user's tokens. The tokens themselves are not kept."""
        return tokens.listed(self._engine.db, self.user)

    def revoke(self, id: str) -> None:
        """End one of this user's tokens."""
        if not tokens.revoke(self._engine.db, self.user, check.text(id, "An id")):
            raise NotFoundError(f"This user has no token {id[:12]!r}.")

    def granted(self, token: str) -> Grant | None:
        """What a token reaches, whoever's it is."""
        return tokens.find(self._engine.db, token) if isinstance(token, str) else None

    def _upkeep(self) -> None:
        """Heal and sleep, at most once an hour, when the user has been quiet and all is read."""
        store, now = self._store, self._engine.now().timestamp()
        with store.working("upkeep", wait=False) as ours:
            lately = now - (store.notes.get("upkeep", "last") or 0) < _UPKEEP_SECONDS
            if not ours or lately or self.paused or store.queue.first("consolidate", 1):
                return
            if not _QUIET_SECONDS <= now - store.episodes.last_learned() < now:
                return
            store.notes.put("upkeep", "last", now)
            for space in (None, *self.spaces()):
                self.scoped(space=space).heal()
            self.sleep()

    @property
    def _workspace(self) -> Workspace:
        return self._engine.workspace(self._scope.user)

    @property
    def _store(self) -> Store:
        return self._workspace.store

    def _view(self, now: Moment | None = None) -> View:
        return self._workspace.view(self._scope, when(now, "now"))

    def _arrival(self) -> datetime:
        return intake.arrival(self._store, self._engine.now())

    def _with(self, scope: Scope) -> Self:
        other = copy.copy(self)
        other._scope, other._owns_engine = access.check_reach(scope), False
        return other

    @contextmanager
    def _reading(self) -> Iterator[View]:
        view = self._view()
        with view.reading(episodes=False):
            yield view

    def _changeable(self, id: str) -> Fact:
        with self._reading() as view:
            fact = view.named(id)
        access.check_change(self._scope, fact.space)
        return fact

    def _changed(self, id: str) -> Fact:
        with self._reading() as view:
            return view.with_metadata([view.affected(id) or view.named(id)])[0]

    def _citable(self, ids: Iterable[str]) -> list[Episode]:
        with self._reading() as view:
            cited, withheld = view.named_episodes(ids), view.cache.withheld_spans
            for episode in cited:
                access.check_change(self._scope, episode.space)
            return [replace(e, text=blank(e.text, withheld.get(e.id, []))) for e in cited]

    def _refuse_if_paused(self) -> None:
        if self.paused:
            raise InputError("This memory is paused, so nothing was stored. Resume it first.")

    def _refuse_if_excluded(self, draft: Draft) -> None:
        if draft.topic in self._store.settings.values("exclude"):
            raise InputError(f"This is about {draft.topic}, a topic that is excluded.")

    def _keep(self, episodes: list[Episode], draft: Draft) -> Fact:
        store, pipeline = self._store, self._workspace.pipeline
        self._refuse_if_excluded(draft)
        with store.working():
            pipeline.indexer.index_facts()
            if episodes:
                intake.store_messages(store, [Message(episode, None) for episode in episodes])
            else:
                self._citable(span.episode for span in draft.fact.evidence)  # not erased meanwhile
            if (id := pipeline.admission.admit(draft)) is None:
                for episode in episodes:
                    store.episodes.withhold(episode.id)
                raise InputError("The user rejected this fact. Only they can say it anew.")
        self._engine.wake()
        return self._changed(id)

    def _searchable_view(self, now: Moment | None) -> View:
        """The newest few turns get vectors in memory, so that they are found by meaning too."""
        view = self._view(now)
        self._workspace.pipeline.indexer.prepare(view, _INDEXED_ON_THE_WAY)
        return view

    @property
    def _decisions(self) -> Decisions:
        return self._workspace.pipeline.admission.decisions

    def _stated(self, id: str) -> Fact:
        if is_inference(id):
            raise InputError("This is an inference, which can only be confirmed or rejected.")
        if (fact := self._changeable(id)).implied_by:
            raise InputError("This is only a guess. To make it a fact, say it with `remember`.")
        return fact

    def _decide(self, id: str, action: Action) -> Fact:
        self._decisions.decide(self._stated(id), action, self.space)
        return self._changed(id)

    def _forecast(
        self, days: float, now: Moment | None = None, turns: int | None = None
    ) -> list[Forecast]:
        forecaster = self._workspace.forecasters.setdefault(self.space, Forecaster())
        return forecaster.of_view(self._view(now), days, turns)

    def _derive(self) -> Slept:
        from stilltrue.sleep.derive import derive

        store = self._store
        with store.working():
            self._workspace.pipeline.indexer.index_facts()
        if not store.settings.values(_SLEPT):
            store.settings.switch(True, _SLEPT)
        return derive(self._view())

    def _catch_up_inferences(self) -> None:
        """If this memory has a layer, bring it into line with the log."""
        if self._store.settings.values(_SLEPT):
            with self._store.working("sleep"):
                self._derive()

    def _inference(self, id: str) -> Inference:
        from stilltrue.sleep.listing import find

        with self._reading() as view:
            return find(view, id)[1]

    def _decide_inference(self, id: str, accepted: bool) -> Inference:
        from stilltrue.sleep.decisions import decide

        access.check_change(self._scope, self._inference(id).space)
        decide(self._view(), id, accepted)
        return self._inference(id)

    def _undo_request(self, id: str) -> Forgotten:
        view = self._view()
        with view.store.working():
            with view.reading(episodes=False):
                found = forgotten.listed(view, False, id)
            if not found:
                raise NotFoundError(f"There is no request to forget {id[:40]!r}.")
            self._decisions.undo_request(id, self.space)
        self._engine.wake()
        return found[0]

    def _undo_inference(self, id: str | None) -> Inference | None:
        """None where the decision to take back is one on a fact."""
        from stilltrue.sleep import decisions

        if id is not None and not (is_inference(id) or is_decision(id)):
            return None
        if (verdict := decisions.last(self._view(), id)) is None:
            if id is None or is_decision(id):
                return None
            raise InputError("There is no decision to undo.")
        before = self._inference(verdict.id)
        decisions.undo(self._view(), verdict)
        self._catch_up_inferences()
        if self._store.inferences.get(verdict.id):
            return self._inference(verdict.id)
        return replace(before, status="withdrawn", confirmed_by=None)

    def _sleep_lived(self) -> Night | None:
        """Sleep the lived memory, if this user has one in this space."""
        from stilltrue.lived.mind import Profile

        return self.lived().sleep() if Profile.load(self._store, self.space) else None


def when(value: Moment | None, name: str) -> datetime | None:
    return None if value is None else check.moment(value, f"`{name}`")


def _person(id: str) -> str:
    if (given := check.label(id, "A person's id")) is None:
        raise InputError("A person's id must not be empty.")
    return given


def _statement(text: str) -> str:
    return " ".join(check.text(text, "A fact", submitted.LONGEST_FACT).split())


def _topic(topic: str) -> str:
    if not isinstance(topic, str) or topic not in TOPICS:
        raise InputError(
            f"{check.brief(topic)} is not a topic. The topics are {', '.join(TOPICS)}."
        )
    return topic


def is_inference(id: str) -> bool:
    return check.text(id, "An id").startswith(PREFIX)


def is_decision(id: str) -> bool:
    return check.text(id, "An id").startswith("d_")


def _filter(
    conversation: str | None,
    speaker: str | None,
    topic: str | None,
    since: Moment | None,
    before: Moment | None,
    metadata: Mapping[str, Any] | None,
) -> Filter:
    return Filter(
        _name(conversation, "`conversation`"),
        _name(speaker, "`speaker`"),
        None if topic is None else _topic(topic),
        when(since, "since"),
        when(before, "before"),
        check.metadata(metadata) or None,
    )


def _name(value: str | None, what: str) -> str | None:
    """An empty one must not pass for no filter, and so give everything."""
    if (name := check.label(value, what)) is None and value is not None:
        raise InputError(f"{what} must not be empty.")
    return name


def _page(offset: int, limit: int) -> slice:
    return slice(start := check.count(offset, "`offset`"), start + check.count(limit, "`limit`"))


def _checked_scope(user: str, space: str | None) -> Scope:
    name = check.label(user, "`user`")
    if name is None:
        raise InputError("`user` must not be empty.")
    return Scope(name, check.label(space, "`space`"))
