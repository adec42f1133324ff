"""HEAL: look again at the facts most likely to mislead, and repair them or queue a question."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from stilltrue.consolidate.admission import Admission
from stilltrue.consolidate.change import Finding
from stilltrue.consolidate.draft import Draft, redraft
from stilltrue.consolidate.turns import drafts_of, turn_of
from stilltrue.models.change import thresholds
from stilltrue.policy.view import View
from stilltrue.recall import episodes
from stilltrue.recall.query import read_query
from stilltrue.records import Event, Fact, new_id
from stilltrue.records.upkeep import Forecast, Repair
from stilltrue.store.account import ticks, time_of
from stilltrue.store.matrix import best_rows
from stilltrue.text.checkins import question_about

ACTOR = "heal"
MOST_VERIFIED = 20
# The chance that a fact is stale already. To interrupt takes more than to fill a review.
WORTH_A_LOOK, WORTH_INTERRUPTING = 0.01, 0.1
BEFORE_ASKING_AGAIN = timedelta(days=180)
MOST_WAITING, WAITING_FOR = 3, timedelta(days=30)
_LATER_FACTS, _LATER_TURNS, _RELATED, _LINKED = 4, 3, 0.3, 0.2


def priority(chance: float, uses: int) -> float:
    return chance * (1 + math.log1p(uses))


def worth_asking(forecasts: Sequence[Forecast], uses: Counter[str]) -> list[tuple[float, Forecast]]:
    """The user's own lasting facts that may well be stale by now, most useful to settle first."""
    found = [
        (priority(each.stale, uses[each.fact.id]), each)
        for each in forecasts
        if each.stale >= WORTH_A_LOOK
        and each.ahead < 1  # else it is about to run out by itself
        and each.fact.kind in ("state", "plan")
        and not (each.fact.locked or each.fact.speaker)
    ]
    return sorted(found, key=lambda pair: -pair[0])


class Healer:
    def __init__(self, view: View, admission: Admission) -> None:
        self._view, self._admission, self._store = view, admission, view.store

    def heal(self, forecasts: Sequence[Forecast]) -> list[Repair]:
        uses, space = self._store.tallies.uses(), self._view.scope.space
        expired = self._admission.record_expiries()
        checked: dict[str, int] = self._store.notes.all("verified")
        with self._view.reading():
            repairs = [Repair(fact, "expired") for fact in expired if self._view.fact(fact.id)]
            latest = int(self._view.index["seq"].max(initial=0))
        risky = [each for each in forecasts if each.stale >= WORTH_A_LOOK and not each.fact.locked]
        risky.sort(key=lambda each: -priority(each.risk, uses[each.fact.id]))
        # A fact is verified once against each stretch of history, so that an undo holds.
        keys = {each.fact.id: self._store.digest(each.fact.id, space) for each in risky}
        due = [id for id, key in keys.items() if checked.get(key, 0) < latest]
        for id in due[:MOST_VERIFIED]:
            with self._store.working():
                repairs += self._verify(id)
                self._store.notes.put("verified", keys[id], latest, [id])
        repaired = {repair.fact.id for repair in repairs}
        asking = worth_asking(forecasts, uses)
        candidates = (each.fact for _, each in asking if each.stale >= WORTH_INTERRUPTING)
        return repairs + self._queue_questions([f for f in candidates if f.id not in repaired])

    def _verify(self, id: str) -> list[Repair]:
        with self._view.reading():
            fact = self._view.fact(id)
        if not fact or fact.status != "current" or fact.locked:
            return []
        # This is a second look at pairs that were passed over, so it must be surer than the first.
        sure = thresholds().supersede
        found = [
            (draft, finding)
            for draft in self._later_statements(fact)
            for finding in self._admission.compare(draft, sure, only=fact)
        ]
        if not found:
            return []
        # The latest word decides: an old doubt may since have been answered.
        draft, finding = max(found, key=lambda pair: (pair[0].fact.said_at, pair[1].probability))
        return self._repair(fact, draft, finding)

    def _later_statements(self, fact: Fact) -> Iterator[Draft]:
        """The later facts that it may have been hidden among, and words too faint to be facts."""
        view, cache = self._view, self._view.cache
        query = read_query(view, fact.text)
        with view.reading():
            row, table, index = cache.row(fact.id), view.table(), view.index
            if row is None:
                return
            weighed = cache.events(fact.id, view.scope.space)
            links = cache.later.dot(cache.earlier.vectors(row))
            links[table["confirmed_at"] <= ticks(fact.confirmed_at)] = 0
            ids = (cache.ids[r] for r in best_rows(links, _LATER_FACTS) if links[r] >= _LINKED)
            facts = [f for f in map(view.fact, ids) if f and f.said_at > fact.confirmed_at]
            later = index.visible(view.scope.space) & (index["at"] > fact.confirmed_at.timestamp())
            ranked = episodes.rank(index, query, later & index.testimony(), "", _LATER_TURNS)
            turns = view.episodes([row for row, _, similarity in ranked if similarity >= _RELATED])
            unread = [
                turn
                for turn in turns.values()
                if turn.speaker == fact.speaker and not cache.stated_in(turn.id)
            ]
        seen = {event.episode for event in weighed}
        for other in facts:
            if other.speaker == fact.speaker and seen.isdisjoint(other.sources):
                yield redraft(view.models, other)
        unread = [
            turn for turn in unread if turn.id not in seen and not self._store.queue.holds(turn.id)
        ]
        with view.reading():
            read = [turn_of(view, turn) for turn in unread]
        for draft in chain.from_iterable(drafts_of(view.models, read, view.now, eager=True)):
            if not draft.fact.failing_claim and draft.topic not in cache.excluded_topics:
                yield draft

    def _repair(self, fact: Fact, draft: Draft, finding: Finding) -> list[Repair]:
        event = self._admission.event_for(finding, draft.fact)
        if event.action not in ("confirmed", "doubted", "superseded"):
            return []
        if draft.fact.id not in self._view.cache.stored:
            if event.action == "confirmed":
                event = replace(event, by=None)
            elif self._admission.admit(draft, compared=False) is None:  # a doubt shows its cause
                return []
        self._store.facts.add_event(replace(event, actor=ACTOR, decision=new_id("d")))
        with self._view.reading():
            return [Repair(self._view.fact(fact.id) or fact, event.action)]

    def _queue_questions(self, candidates: list[Fact]) -> list[Repair]:
        """A few wait for their topics. The context rations the asking."""
        view, now, repairs = self._view, self._view.now, []
        with self._store.writing(), view.reading(episodes=False):
            # An answered or undone question counts too, so that it is not soon put again.
            ages = {id: now - time_of(at) for id, at in view.cache.questions.items()}
            waiting = sum(
                step.action == "queued" and ages[step.fact] < WAITING_FOR
                for step in view.table().check_ins.values()
            )
            due = [f for f in candidates if ages.get(f.id, timedelta.max) >= BEFORE_ASKING_AGAIN]
            for fact in due[: max(MOST_WAITING - waiting, 0)]:
                event = Event(fact.id, "queued", now, now, ACTOR, code="may_be_stale")
                self._store.facts.add_event(replace(event, decision=new_id("d")))
                repairs.append(Repair(fact, "queued", question_about(fact.text)))
        return repairs
