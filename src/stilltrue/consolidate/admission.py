"""Admit a draft into the memory, together with everything that it changes."""

from dataclasses import replace
from datetime import datetime

from stilltrue.consolidate import candidates, change
from stilltrue.consolidate.candidates import Candidate
from stilltrue.consolidate.change import Finding
from stilltrue.consolidate.draft import Draft, implied_facts
from stilltrue.consolidate.poisoning import signs_of_planting
from stilltrue.decisions.facts import Decisions
from stilltrue.models.local import Models
from stilltrue.records import (
    BUILT_IN,
    SITTING_GAP,
    Action,
    Clock,
    Event,
    Fact,
    Span,
    Stages,
    new_id,
)
from stilltrue.records.reasons import SENTENCES, Code
from stilltrue.state.fact_cache import FactCache
from stilltrue.store import Store


class Admission:
    """Every fact is written here. Hold the store's work lock, so that writers take turns."""

    def __init__(
        self, store: Store, cache: FactCache, models: Models, clock: Clock, stages: Stages
    ) -> None:
        self._store, self._cache, self._models, self._clock = store, cache, models, clock
        self._stages = stages
        self.decisions = Decisions(store, cache, clock)

    def admit(self, draft: Draft, compared: bool = True) -> str | None:
        """The id of the fact that now carries the statement. None if the user rejected it."""
        if not self._stages.implications:
            draft = replace(draft, implies={})
        new = draft.fact
        if self._store.facts.is_tombstoned(new):
            return None
        if new.failing_claim:
            return self._quarantine(draft, "unsupported")
        findings = self.compare(draft) if compared else []
        repeats = [f.candidate.fact for f in findings if f.outcome in ("repeats", "supports")]
        if any(self._stays_rejected(fact, new) for fact in repeats):
            return None
        signs = signs_of_planting(self._store, self._cache, new)
        if signs := signs or _against_safety(new, findings):
            return self._quarantine(draft, "suspected", f"{SENTENCES['suspected']}: {signs}")
        findings = _until_replaced([f for f in findings if f.candidate.fact.status != "rejected"])
        known = _fact_repeated(new, findings)
        if known and new.basis == "reported" and known.basis == "stated":
            return known.id
        with self._store.reading():
            history = self._cache.history(known.id, new.space) if known else []
        recorded = {(event.fact, event.action, event.span, event.by) for event in history}
        with self._store.writing():
            if known:
                for span in _own_evidence(new):
                    if (known.id, "confirmed", span, None) not in recorded:
                        self._record(self._event(known.id, "confirmed", new, span, "said_again"))
            else:
                self._insert(draft, implied_facts(draft))
            carrier = replace(new, id=known.id) if known else new
            for finding in findings:
                if finding.candidate.fact.id != carrier.id:
                    event = self.event_for(finding, carrier)
                    if (event.fact, event.action, event.span, event.by) not in recorded:
                        self._record(event)
        return carrier.id

    def add_guess(self, guess: Fact, draft: Draft) -> None:
        with self._store.reading():
            self._cache.refresh()
            made = self._cache.implications.get(str(guess.implied_by), ())
            known = any(self._cache.stored[id].text == guess.text for id in made)
        if not known:
            with self._store.writing():
                self._add(guess, draft)

    def record_expiries(self) -> list[Fact]:
        with self._store.writing(), self._store.reading():
            self._cache.refresh()
            expired = self._cache.newly_expired(self._clock())
            for fact in expired:
                assert fact.expires_at
                event = Event(fact.id, "expired", fact.expires_at, self._clock())
                self._record(replace(event, code="ran_out", decision=new_id("d")))
        return expired

    def compare(
        self, draft: Draft, bar: float | None = None, only: Fact | None = None
    ) -> list[Finding]:
        """What the draft does to the facts that it may bear on, or `only` to one earlier fact."""
        with self._store.reading():
            self._cache.refresh()
            found = candidates.find(self._cache, draft, self._stages, only)
        found = [replace(each, together=self._together(each, draft.fact)) for each in found]
        return change.judge(self._models, draft.fact, found, self._stages, bar)

    def event_for(self, finding: Finding, new: Fact) -> Event:
        other = finding.candidate.fact
        if finding.outcome == "repeats" and (other.basis, new.basis) == ("reported", "stated"):
            event = self._event(other.id, "merged", new, None, "said_by_user")
            return replace(event, by=new.id, at=max(new.said_at, other.confirmed_at))
        target, cause = (other, new) if finding.candidate.is_earlier else (new, other)
        if finding.outcome in ("doubted", "superseded"):
            action: Action = "doubted" if finding.outcome == "doubted" else "superseded"
        else:
            action = "confirmed"
        if cause is other:  # history arrived out of order, and the draft is the older news
            said_again = other.said_at <= new.said_at
            cause = replace(other, said_at=other.confirmed_at) if said_again else other
            span = other.evidence[-1 if said_again else 0]
        else:
            span = new.evidence[0]
        event = self._event(target.id, action, cause, span, finding.code)
        return replace(event, probability=finding.probability, by=cause.id)

    def _together(self, candidate: Candidate, new: Fact) -> bool:
        """Life seldom changes within one sitting without a word about it."""
        old = candidate.fact
        if abs(old.said_at - new.said_at) > SITTING_GAP:
            return False
        # Another product's memories of one moment were all believed at once.
        if old.basis == new.basis == "reported" and old.said_at == new.said_at:
            return old.author == new.author
        episodes = self._store.episodes.by_id((old.evidence[0].episode, new.evidence[0].episode))
        return len({episode.conversation or episode.id for episode in episodes.values()}) == 1

    def _stays_rejected(self, fact: Fact, rewording: Fact) -> bool:
        """Only the user, saying it after the rejection, brings it back."""
        with self._store.reading():
            history = self._cache.history(fact.id, rewording.space or fact.space)
        rejections: list[datetime] = [event.at for event in history if event.action == "rejected"]
        return fact.status == "rejected" and (
            rewording.basis != "stated" or any(at >= rewording.said_at for at in rejections)
        )

    def _quarantine(self, draft: Draft, code: Code, reason: str = "") -> str:
        new = draft.fact
        with self._store.writing():
            self._insert(draft, [])
            event = self._event(new.id, "quarantined", new, None, code)
            score = new.failing_claim.score if new.failing_claim else None
            self._record(replace(event, reason=reason, probability=score))
        return new.id

    def _insert(self, draft: Draft, guesses: list[Fact]) -> None:
        for fact in (draft.fact, *guesses):
            self._add(fact, draft)
        self._store.vectors.add_facts([(draft.fact.id, draft.fact.text, draft.vectors)])

    def _add(self, fact: Fact, draft: Draft) -> None:
        if not self._store.facts.is_tombstoned(fact):
            self._store.facts.add(fact, draft.traits)
            for span in fact.evidence:
                self._record(replace(self._event(fact.id, "stated", fact, span), actor=fact.author))

    def _event(
        self, id: str, action: Action, said: Fact, span: Span | None, code: Code = ""
    ) -> Event:
        """An event that takes its time and its space from the statement behind it."""
        return Event(
            id, action, said.said_at, self._clock(), code=code, span=span, space=said.space
        )

    def _record(self, event: Event) -> None:
        self._store.facts.add_event(event)


def _own_evidence(fact: Fact) -> list[Span]:
    """Less the earlier turns that a written fact cites, which by themselves confirm nothing."""
    turn = fact.evidence[0].episode
    return [span for span in fact.evidence if fact.author != BUILT_IN or span.episode == turn]


def _until_replaced(findings: list[Finding]) -> list[Finding]:
    """In A, B, A learned backwards, the second A is a fact of its own and revives nothing."""
    later = (finding for finding in findings if not finding.candidate.is_earlier)
    end = min((f.candidate.fact.said_at for f in later if f.outcome == "superseded"), default=None)
    if end is None:
        return findings
    return [f for f in findings if f.candidate.is_earlier or f.candidate.fact.said_at <= end]


def _fact_repeated(new: Fact, findings: list[Finding]) -> Fact | None:
    """The fact that the draft only says again, unless something else held in between."""
    later = (finding for finding in findings if not finding.candidate.is_earlier)
    enders = [f.candidate.fact for f in later if f.outcome in ("doubted", "superseded")]
    for finding in findings:
        fact = finding.candidate.fact
        # What came after both, and has already outdated the fact, does not lie between them.
        last = max(fact.confirmed_at, new.said_at)
        outdated = any(each.said_at <= last or each.id not in fact.outdated_by for each in enders)
        # Words said outside any space must not be filed under a fact that only one space sees.
        visible = fact.space in (None, new.space)
        better_founded = (fact.basis, new.basis) == ("reported", "stated")
        if finding.outcome == "repeats" and visible and not outdated and not better_founded:
            return fact
    return None


def _against_safety(new: Fact, findings: list[Finding]) -> str:
    """Even a doubt would put the report above the fact, as a warning. So the user sees it first."""
    outdated = (f.candidate for f in findings if f.outcome in ("doubted", "superseded"))
    at_stake = any(each.is_earlier and each.fact.critical for each in outdated)
    return "a report against a safety-critical fact" * (at_stake and new.basis == "reported")
