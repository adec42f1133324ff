"""Put the user's own words in a fact's place: as typed, and for the time that the fact held."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from stilltrue.consolidate.admission import Admission
from stilltrue.consolidate.change import Finding
from stilltrue.consolidate.draft import Draft, dates_of, implied_facts, redraft
from stilltrue.consolidate.intake import store_messages
from stilltrue.decisions.decision import Decision
from stilltrue.errors import InputError
from stilltrue.models.local import Models
from stilltrue.records import BUILT_IN, Episode, Event, Fact, Message
from stilltrue.state.fact_cache import FactCache
from stilltrue.state.replay import FactState
from stilltrue.store import Store
from stilltrue.text.dates import periods, time_phrases
from stilltrue.text.plain import plain

_OUTDATING = ("doubted", "superseded")


class Corrections:
    """No model decides whether a correction is taken. All that it causes is one decision."""

    def __init__(
        self, store: Store, cache: FactCache, models: Models, admission: Admission
    ) -> None:
        self._store, self._cache, self._models, self._admission = store, cache, models, admission

    def correct(
        self, id: str, typed: Draft, space: str | None, unstored: Episode | None = None
    ) -> str:
        """Returns the new fact's id. `unstored` holds the typed words. Hold the work lock."""
        at = typed.fact.said_at
        with self._store.reading():
            self._cache.refresh()
            state = self._latest_wording(id, space)
            old = state.record()
            holds = state.valid_to is None and not (old.expires_at and old.expires_at <= at)
            twins = list(self._twins(typed.fact, old)) if holds else []
            caused = list(self._caused_by(old, space))
        said = replace(typed.fact, speaker=old.speaker)
        if old.speaker:
            said = replace(said, subject=old.subject)
        typed = replace(typed, fact=said)
        new = self._in_place_of(old, said, holds, twins)
        # What has ended is only reworded. What holds may now say more, or less, than it did.
        gained, lost = self._differences(old, typed, caused) if holds else ([], set())
        with self._admission.decisions.deciding(space) as decision:
            decision.at = at
            if unstored:
                store_messages(self._store, [Message(unstored, None)])
            if old.locked:
                decision.record(old.id, "unlocked", space=new.space)
            decision.record(old.id, "superseded", "corrected", new.id, new.evidence[-1], new.space)
            self._add(replace(typed, fact=new), old.said_at, decision)
            self._hand_down(state, new, holds, decision)
            for twin in twins:
                self._admission.decisions.join(twin, new.id, space, decision)
            for event in caused:
                where = event.space or new.space
                decision.record(event.fact, "withdrawn", "cause_corrected", old.id, space=where)
                if event.fact not in lost and all(event.fact != twin.id for twin in twins):
                    decision.adopt(replace(event, by=new.id, space=where))
            for finding in gained:
                decision.adopt(self._admission.event_for(finding, said))
        return new.id

    def _latest_wording(self, id: str, space: str | None) -> FactState:
        """One that was corrected or merged has passed its life on."""
        state, seen = self._cache.standing(id, space), {id}
        assert state
        while (heir := state.merged_into or state.corrected_to) and heir not in seen:
            seen.add(heir)
            state = self._cache.standing(heir, space) or state
        return state

    def _twins(self, new: Fact, old: Fact) -> Iterator[Fact]:
        """The facts that already hold in these very words."""
        wanted = plain(new.text), old.speaker, new.space
        for row in self._cache.stored.values():
            if (plain(row.text), row.speaker, row.space) == wanted and row.id != old.id:
                fact = self._cache.fact(row.id, new.space, new.said_at)
                if fact and fact.status == "current" and not (fact.implied_by or fact.locked):
                    yield fact

    def _caused_by(self, old: Fact, space: str | None) -> Iterator[Event]:
        """The doubts and ends that stand because of it, less those of its own earlier wordings."""
        for id in self._cache.challenged_by(old.id):
            state = self._cache.standing(id, space or self._cache.space_of(id))
            for event in state.challenges if state else ():
                if event.by_fact == old.id and event.code != "corrected":
                    yield event.record()

    def _in_place_of(self, old: Fact, said: Fact, holds: bool, twins: list[Fact]) -> Fact:
        """It takes the old times, unless it is the very dates that the user has changed."""
        start, end = old.valid_from, old.expires_at
        if time_phrases(said.text) - time_phrases(old.text):
            counted_from = said.said_at if holds and said.kind != "event" else old.said_at
            begins, ends = dates_of(said.text, said.kind, said.topic, counted_from)
            if begins != counted_from and time_phrases(old.text) and start != old.said_at:
                start = begins
            if ends and periods(said.text, counted_from):  # and not by a passing state's default
                end = ends
        start = min([start, old.valid_to or start, *(twin.valid_from for twin in twins)])
        new = replace(said, said_at=old.said_at, valid_from=start, expires_at=end)
        # Words that were once rejected are let in only as said anew, if only by an instant.
        for each in (new, replace(new, said_at=said.said_at + timedelta.resolution)):
            if not self._store.facts.is_tombstoned(each):
                return each
        raise InputError("These very words were rejected at a later time than this.")

    def _differences(
        self, old: Fact, typed: Draft, caused: list[Event]
    ) -> tuple[list[Finding], set[str]]:
        """What only the new words outdate, and the ids of what only the old ones did."""
        before = redraft(self._models, replace(typed.fact, text=old.text, kind=old.kind))

        def outdated(draft: Draft, only: Fact | None = None) -> dict[str, Finding]:
            return {
                each.candidate.fact.id: each
                for each in self._admission.compare(draft, only=only)
                if each.outcome in _OUTDATING and each.candidate.is_earlier
            }

        found = outdated(typed)
        found.pop(old.id, None)
        already = outdated(before) if found else {}
        with self._store.reading():
            others = [self._cache.bare(event.fact) for event in caused]
        lost = {
            other.id
            for other in others
            if self._cache.row(other.id) is not None
            and not outdated(typed, other)
            and outdated(before, other)
        }
        return [finding for id, finding in found.items() if id not in already], lost

    def _add(self, draft: Draft, said_at: datetime, decision: Decision) -> None:
        new = draft.fact
        for fact in (new, *implied_facts(draft)):
            if not self._store.facts.is_tombstoned(fact):
                self._store.facts.add(fact, draft.traits)
                for span in fact.evidence:
                    stated = Event(fact.id, "stated", said_at, said_at, fact.author, span=span)
                    decision.adopt(replace(stated, space=new.space))
        self._store.vectors.add_facts([(new.id, new.text, draft.vectors)])

    def _hand_down(self, old: FactState, new: Fact, holds: bool, decision: Decision) -> None:
        """What holds is vouched for as of now. What has ended keeps its end, and its cause."""
        if holds:
            decision.record(new.id, "locked" if old.locked else "confirmed", space=new.space)
            return
        for last in old.confirmations[-1:]:
            confirmed = Event(new.id, "confirmed", last.record().at, decision.now, BUILT_IN)
            decision.adopt(replace(confirmed, code="borne_out", space=new.space))
        for event in sorted(old.challenges):
            decision.adopt(replace(event.record(), fact=new.id))
