"""The user's chat model weighs the pairs that the local judge flagged, or nearly did."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from stilltrue.consolidate import change
from stilltrue.consolidate.admission import Admission
from stilltrue.consolidate.draft import Draft
from stilltrue.llm.metered import MeteredLLM
from stilltrue.llm.prompts.judge import JUDGE
from stilltrue.policy.view import View
from stilltrue.records import BUILT_IN, Action, Clock, Episode, Event, Fact
from stilltrue.records.times import day

FLAGGED = 0.15  # the local chance of change at which a pair is worth a second opinion
AGREED = 0.5  # and at which both judges together may supersede
MOST_PAIRS = 6
_NO_CHALLENGE: Action = "withdrawn"


class LLMJudge:
    def __init__(self, view: View, clock: Clock, admission: Admission, llm: MeteredLLM) -> None:
        self._view, self._store, self._cache, self._clock = view, view.store, view.cache, clock
        self._admission, self._llm = admission, llm

    def review(self, episode: Episode, drafts: Sequence[Draft]) -> None:
        """`drafts` are the episode's facts, and guesses that carry the id of their basis."""
        challenges = {(event.fact, event.by): event for event in self._near_misses(drafts)}
        with self._store.reading():
            self._cache.refresh()
            made = self._made(episode, {draft.fact.id for draft in drafts})
            challenges |= {(event.fact, event.by): event for event in made}
        likeliest = sorted(challenges.values(), key=lambda event: -(event.probability or 0))
        # Each is read just before its call, as the user may reject or erase while a model thinks.
        pairs = ((*pair, event) for event in likeliest if (pair := self._pair(event)))
        for old, new, challenge in islice(pairs, MOST_PAIRS):
            self._weigh(old, new, challenge)

    def _near_misses(self, drafts: Sequence[Draft]) -> Iterator[Event]:
        for draft in drafts:
            for finding in self._admission.compare(draft, FLAGGED):
                if finding.outcome in ("doubted", "superseded") and finding.candidate.is_earlier:
                    yield replace(
                        self._admission.event_for(finding, draft.fact), action=_NO_CHALLENGE
                    )

    def _made(self, episode: Episode, stated: set[str]) -> Iterator[Event]:
        for id in self._cache.touched_by(episode.id):
            standing = self._cache.standing(id, episode.space or self._cache.space_of(id))
            for challenge in standing.challenges if standing else ():
                if id in stated or challenge.episode == episode.id:
                    yield challenge.record()

    def _pair(self, challenge: Event) -> tuple[Fact, Fact] | None:
        with self._view.reading(episodes=False):
            view = self._view.within(challenge.space or self._cache.space_of(challenge.fact))
            old, new = view.fact(challenge.fact), view.fact(str(challenge.by))
        # A pair comes up at both of its turns, and one verdict must not count twice.
        settled = challenge.actor != BUILT_IN or challenge.probability is None
        return (old, new) if old and new and not old.locked and not settled else None

    def _weigh(self, old: Fact, new: Fact, challenge: Event) -> None:
        data = {
            "earlier": {"date": day(old.said_at), "said": old.text},
            "later": {"date": day(new.said_at), "said": new.text},
        }
        verdict = self._llm.ask(JUDGE, data, [old.id, new.id]).verdict
        # A pair that only a guess brought up was never a challenge, so it stops at a doubt.
        sure = challenge.action != _NO_CHALLENGE and (challenge.probability or 0) >= AGREED
        agreed = sure and change.may_supersede(old, new)
        # Where the two judges differ, the fact is in doubt.
        outcomes: dict[str, Action] = {
            "ended": "superseded" if agreed else "doubted",
            "unsure": _NO_CHALLENGE if challenge.action == _NO_CHALLENGE else "doubted",
            "still true": "doubted" if challenge.action == "superseded" else _NO_CHALLENGE,
        }
        if (outcome := outcomes[verdict]) == challenge.action:
            return
        reason = f"the second judge's verdict: {verdict}"
        said = replace(
            challenge,
            actor=self._llm.name,
            reason=reason,
            code="llm_verdict",
            recorded_at=self._clock(),
        )
        with self._store.working(), self._store.writing():
            if challenge.action != _NO_CHALLENGE:
                self._store.facts.add_event(replace(said, action="withdrawn"))
            if outcome != _NO_CHALLENGE:
                self._store.facts.add_event(replace(said, action=outcome))
