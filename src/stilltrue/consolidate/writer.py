"""Write a draft into the memory, together with everything that it changes."""

from dataclasses import replace
from datetime import datetime

from stilltrue.consolidate import candidates, change
from stilltrue.consolidate.candidates import Candidate
from stilltrue.consolidate.change import Finding
from stilltrue.consolidate.draft import Draft, implied_facts
from stilltrue.models.local import Models
from stilltrue.records import BUILT_IN, OWNER, SITTING_GAP, Action, Clock, Event, Fact, Span, Stages
from stilltrue.store.history import REPEATED
from stilltrue.store.ledger import Ledger
from stilltrue.store.queries import Store, StoredFact


class Writer:
    """Every fact is written here. Hold the store's work lock, so that writers take turns."""

    def __init__(
        self, store: Store, ledger: Ledger, models: Models, clock: Clock, stages: Stages
    ) -> None:
        self._store, self._ledger, self._models, self._clock = store, ledger, models, clock
        self._user, self._stages = ledger.user, stages

    def admit(self, draft: Draft) -> str | None:
        """The id of the fact that now carries the statement. None if the user rejected it."""
        if not self._stages.implications:
            draft = replace(draft, implies={})
        new = draft.fact
        if self._store.is_tombstoned(self._user, new):
            return None
        findings = [] if new.failing_claim else self._compare(draft)
        repeats = [f.candidate.fact for f in findings if f.outcome == "repeats"]
        if any(self._was_rejected_since(fact, new.said_at) for fact in repeats):
            return None
        findings = _until_replaced([f for f in findings if f.candidate.fact.status != "rejected"])
        known = _fact_repeated(new, findings)
        with self._store.db.transaction():
            if known:
                for span in new.evidence:
                    self._record(known.id, "confirmed", new, span, REPEATED)
            else:
                self._insert(draft)
            carrier = replace(new, id=known.id) if known else new
            for finding in findings:
                if finding.candidate.fact.id != carrier.id:
                    self._apply(finding, carrier)
        return carrier.id

    def forget(self, draft: Draft) -> None:
        """ "Forget that I live in Leeds" rejects the facts that say the same."""
        for finding in self._compare(draft):
            same = finding.outcome in ("repeats", "supports") and finding.candidate.similarity > 0.7
            if same and finding.candidate.is_earlier:
                self.decide(finding.candidate.fact, "rejected", draft.fact.space)

    def decide(self, fact: Fact, action: Action, space: str | None, by: Fact | None = None) -> None:
        """Record the owner's own decision, which comes after all that is known of the fact."""
        with self._store.db.transaction():
            self._ledger.refresh()
            reason = "corrected by the user" if by else "the user's decision"
            self._record_last(fact.id, action, reason, space, by)
            if action == "rejected":
                self._store.add_tombstone(self._user, fact, max(self._clock(), fact.confirmed_at))
                for other in self._ledger.challenged_by(fact.id):
                    self._record_last(other, "withdrawn", "its cause was rejected", space, fact)

    def record_expiries(self) -> None:
        with self._store.db.transaction():
            self._ledger.refresh()
            for fact in self._ledger.newly_expired(self._clock()):
                assert fact.expires_at
                event = Event(fact.id, "expired", fact.expires_at, self._clock())
                self._store.add_event(self._user, replace(event, reason="its time ran out"))

    def _compare(self, draft: Draft) -> list[Finding]:
        with self._store.db.lock:
            self._ledger.refresh()
            found = candidates.find(self._ledger, draft, self._stages)
        found = [replace(each, together=self._together(each, draft.fact)) for each in found]
        return change.judge(self._models, draft.fact, found, self._stages)

    def _together(self, candidate: Candidate, new: Fact) -> float:
        old = candidate.fact
        if abs(old.said_at - new.said_at) > SITTING_GAP:
            return 0
        ids = old.evidence[0].episode, new.evidence[0].episode
        episodes = self._store.episodes(self._user, ids).values()
        if len(episodes) == 1:
            return 1
        if len({episode.conversation or episode.id for episode in episodes}) == 1:
            return max(candidate.fullness, 0.3)
        # A history replayed with no conversation ids shows its sittings by their times alone.
        return candidate.fullness * (old.said_at == new.said_at)

    def _was_rejected_since(self, fact: Fact, moment: datetime) -> bool:
        with self._store.db.lock:
            history = self._ledger.history(fact.id, fact.space)
        return fact.status == "rejected" and any(
            event.action == "rejected" and event.at >= moment for event in history
        )

    def _insert(self, draft: Draft) -> None:
        new = draft.fact
        guesses = [] if new.failing_claim else implied_facts(draft)
        for fact in (new, *guesses):
            if not self._store.is_tombstoned(self._user, fact):
                self._store.add_fact(self._user, StoredFact(fact, draft.traits))
                for span in fact.evidence:
                    self._record(fact.id, "stated", new, span, actor=fact.author)
        self._store.add_vectors(self._user, "fact", new.id, draft.vectors.packed())
        if new.failing_claim:
            reason = "a claim does not follow from the sources"
            self._record(new.id, "quarantined", new, None, reason, new.failing_claim.score)

    def _apply(self, finding: Finding, new: Fact) -> None:
        other = finding.candidate.fact
        target, cause = (other, new) if finding.candidate.is_earlier else (new, other)
        if finding.outcome in ("doubted", "superseded"):
            action: Action = "doubted" if finding.outcome == "doubted" else "superseded"
            reason = finding.reason
        else:
            action, reason = "confirmed", "a later statement bears it out"
        if cause is other:  # history arrived out of order, and the draft is the older news
            said_again = other.said_at <= new.said_at
            cause = replace(other, said_at=other.confirmed_at) if said_again else other
            span = other.evidence[-1 if said_again else 0]
        else:
            span = new.evidence[0]
        self._record(target.id, action, cause, span, reason, finding.probability, by=cause.id)

    def _record(
        self,
        id: str,
        action: Action,
        said: Fact,
        span: Span | None,
        reason: str = "",
        probability: float | None = None,
        actor: str = BUILT_IN,
        by: str | None = None,
    ) -> None:
        """An event that takes its time and its space from the statement behind it."""
        times = said.said_at, self._clock()
        event = Event(id, action, *times, actor, reason, span, by, probability, said.space)
        self._store.add_event(self._user, event)

    def _record_last(
        self, id: str, action: Action, reason: str, space: str | None, by: Fact | None
    ) -> None:
        now = self._clock()
        history = self._ledger.history(id, space or self._ledger.space_of(id))
        at = max([now, *(event.at for event in history)])
        # A decision on a fact holds wherever the fact is seen; a correction's words stay put.
        span, space = (by.evidence[0], by.space) if by and action == "superseded" else (None, None)
        event = Event(id, action, at, now, OWNER, reason, span, by.id if by else None, None, space)
        self._store.add_event(self._user, event)


def _until_replaced(findings: list[Finding]) -> list[Finding]:
    """In A, B, A learned backwards, the second A is a fact of its own and revives nothing."""
    later = (finding for finding in findings if not finding.candidate.is_earlier)
    end = min((f.candidate.fact.said_at for f in later if f.outcome == "superseded"), default=None)
    if end is None:
        return findings
    return [f for f in findings if f.candidate.is_earlier or f.candidate.fact.said_at <= end]


def _fact_repeated(new: Fact, findings: list[Finding]) -> Fact | None:
    """The fact that the draft only says again, unless something else held in between."""
    outdated = any(
        not f.candidate.is_earlier and f.outcome in ("doubted", "superseded") for f in findings
    )
    for finding in findings:
        fact = finding.candidate.fact
        # Words said outside any space must not be filed under a fact that only one space sees.
        visible = fact.space in (None, new.space)
        if finding.outcome == "repeats" and visible and not outdated:
            return fact
    return None
