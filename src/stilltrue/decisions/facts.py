"""What a person or an agent decides about a fact. Each decision is one step of `undo`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from stilltrue.decisions import reread
from stilltrue.decisions.decision import Decision
from stilltrue.errors import InputError
from stilltrue.policy import access
from stilltrue.records import (
    BARRED,
    OWNER,
    Action,
    Clock,
    Episode,
    Event,
    Fact,
)
from stilltrue.records.reasons import Code
from stilltrue.state.fact_cache import FactCache
from stilltrue.state.replay import FactState
from stilltrue.store import Store
from stilltrue.store.account import time_of
from stilltrue.store.facts import EventRow


class Decisions:
    def __init__(self, store: Store, cache: FactCache, clock: Clock) -> None:
        self._store, self._cache, self._clock = store, cache, clock

    def decide(self, fact: Fact, action: Action, space: str | None) -> None:
        with self.deciding(space) as decision:
            if action == "rejected":
                self._reject(fact, decision, None)
                return
            decision.record(fact.id, action)
            if action in ("confirmed", "locked"):
                self._renew_challenges_by(fact, decision, space)

    def reject_as_asked(self, facts: Iterable[Fact], request: Episode) -> None:
        """Words said in a space change nothing outside it, whoever was allowed to post them."""
        with self.deciding(request.space) as decision:
            # What the user says after asking is said anew, however late the request is read.
            decision.id, decision.at = request.id, request.at
            for fact in facts:
                self._reject(fact, decision, request.space, "asked_to_forget")

    def undo_request(self, request: str, space: str | None) -> None:
        with self.deciding(space) as undoing:
            undoing.id = request
            for fact in dict.fromkeys(e.fact for e in self._cache.decisions.get(request, ())):
                undoing.record(fact, "undone")
            self._store.requests.undo(request)

    def settle(self, fact: Fact, still_true: bool, space: str | None, actor: str) -> None:
        if not still_true:
            access.check_ending(fact, "superseded", actor)
        if actor != OWNER:
            self._settle_as_agent(fact, still_true, space, actor)
        elif still_true:
            self.decide(fact, "confirmed", space)
        else:
            self.decide(fact, "rejected" if fact.status in BARRED else "superseded", space)

    def _settle_as_agent(self, fact: Fact, still_true: bool, space: str | None, actor: str) -> None:
        """It weighs the later words behind a doubt, or passes on the answer to a check-in."""
        with self.deciding(space, actor) as decision:
            standing = self._cache.standing(fact.id, space)
            if standing and fact.status == "doubted":
                action: Action = "withdrawn" if still_true else "superseded"
                doubts = standing.challenges if still_true else self._well_founded(fact, standing)
                for doubt in doubts:
                    cause = doubt.by_fact, None if still_true else doubt.span, doubt.space
                    decision.record(fact.id, action, "agent_weighed", *cause)
            elif standing and standing.check_in and fact.status == "current":
                action = "confirmed" if still_true else "superseded"
                decision.record(fact.id, action, "agent_answered")
            else:
                raise InputError(f"This fact is {fact.status}, with no open doubt or check-in.")

    def _well_founded(self, fact: Fact, standing: FactState) -> list[EventRow]:
        """The likeliest doubt that may end the fact. A report cannot end the user's own word."""
        for doubt in standing.challenges:
            cause = self._cache.stored.get(doubt.by_fact or "")
            if fact.basis == "reported" or not cause or cause.basis != "reported":
                return [doubt]
        raise InputError(
            "Only a report says otherwise, so the user's own word stays in doubt, and is shown "
            "beside the report, until they settle it with `stilltrue review`."
        )

    def retract(self, fact: Fact, space: str | None, actor: str) -> None:
        access.check_ending(fact, "quarantined", actor)
        if fact.status not in BARRED:
            with self.deciding(space, actor) as decision:
                self._retract(fact.id, decision)

    def merge(self, fact: Fact, into: Fact, space: str | None) -> None:
        barred = {fact.status, into.status} & BARRED
        if fact.id == into.id or barred or fact.merged_into or into.merged_into:
            raise InputError("Name two facts, of which neither is quarantined, rejected or merged.")
        if (fact.space, fact.speaker) != (into.space, into.speaker):
            raise InputError("Only facts of one speaker, in one space, can be merged.")
        with self.deciding(space) as decision:
            self.join(fact, into.id, space, decision)

    def join(self, fact: Fact, into: str, space: str | None, decision: Decision) -> None:
        decision.record(fact.id, "merged", by=into)
        for said in self._cache.history(fact.id, space):
            if said.span in fact.evidence and (
                said.action == "stated" or said.code == "said_again"
            ):
                again = Event(into, "confirmed", said.at, decision.now, span=said.span)
                decision.adopt(replace(again, space=said.space, code="said_again"))

    def undo(self, id: str | None, space: str | None) -> str:
        """Take back the last decision on a fact, or the user's last on any. Returns its id."""
        with self.deciding(space) as undoing:
            events = self._last_decision(id, space)
            if events[0].action == "expired":  # its date has passed for good: only the user can say
                undoing.record(events[0].fact, "confirmed")
            if events[0].code == "answered" and events[0].by_fact:  # as in "no, Globex now"
                self._retract(events[0].by_fact, undoing)
            if events[0].code == "reread":
                reread.take_back(self._store, self._cache, self._clock, events[0])
            undoing.id = str(events[0].decision)
            for fact in dict.fromkeys(event.fact for event in events):
                undoing.record(fact, "undone")
            if events[0].code == "asked_to_forget":
                self._store.requests.undo(undoing.id)
            typed = (str(event.episode) for event in events if event.code == "corrected")
            for episode in self._store.episodes.by_id(typed).values():
                if episode.origin == "remember":  # an order in chat stays, as a part of that chat
                    self._store.episodes.withhold(episode.id)
        return events[0].fact

    def _last_decision(self, id: str | None, space: str | None) -> list[EventRow]:
        for events in reversed(self._cache.decisions.values()):
            first = events[0]
            wanted = (
                first.actor == OWNER
                if id is None
                else any(
                    id in (event.fact, event.decision)
                    or (event.by_fact == id and event.code == "corrected")
                    for event in events
                )
            )
            seen = first.code == "reread" or self._cache.standing(first.fact, space)
            if wanted and first.space in (None, space) and seen:
                return events
        raise InputError("There is no decision or repair to undo.")

    def _retract(self, id: str, decision: Decision) -> None:
        decision.record(id, "quarantined", "retracted")
        self._withdraw_challenges_by(id, decision, "cause_retracted")

    def _reject(
        self, fact: Fact, decision: Decision, only_in: str | None, code: Code = "decided"
    ) -> None:
        decision.record(fact.id, "rejected", code, space=only_in)
        self._withdraw_challenges_by(fact.id, decision, "cause_rejected", only_in)
        barred, at = (
            replace(fact, space=only_in or fact.space),
            max(decision.at, fact.confirmed_at),
        )
        self._store.facts.add_tombstone(barred, at, decision.id)

    def _withdraw_challenges_by(
        self, cause: str, decision: Decision, code: Code, only_in: str | None = None
    ) -> None:
        space = only_in or self._cache.space_of(cause)
        for other in self._cache.challenged_by(cause):
            standing = self._cache.standing(other, space)
            # Words that the user corrected were wrong, whatever becomes of the correction.
            if not standing or standing.corrected_to != cause:
                decision.record(other, "withdrawn", code, cause, space=space)

    def _renew_challenges_by(self, cause: Fact, decision: Decision, space: str | None) -> None:
        """A fact that comes back outdates again what it did, unless that was confirmed since."""
        if cause.status not in BARRED:
            return
        for other in self._cache.challenged_by(cause.id):
            standing = self._cache.standing(other, space)
            made = [
                event
                for event in self._cache.history(other, space)
                if event.by == cause.id and event.action in ("doubted", "superseded")
            ]
            if standing and made and time_of(standing.confirmed_at) <= (last := made[-1]).at:
                decision.record(other, last.action, last.code, cause.id, last.span, last.space)

    @contextmanager
    def deciding(self, space: str | None, actor: str = OWNER) -> Iterator[Decision]:
        with self._store.writing(), self._store.reading():
            self._cache.refresh()
            decision = Decision(self._cache, self._clock, space, actor)
            yield decision
            for event in decision.events:
                self._store.facts.add_event(event)
