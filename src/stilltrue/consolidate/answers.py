"""When the assistant asks whether something is still so, the user's next turn settles it."""

from dataclasses import replace

from stilltrue.consolidate.admission import Admission
from stilltrue.consolidate.draft import Draft, Words, draft_all
from stilltrue.models.local import Models
from stilltrue.records import (
    ANSWERED_WITHIN,
    Action,
    Claim,
    Clock,
    Episode,
    Event,
    Fact,
    Span,
    new_id,
)
from stilltrue.records.reasons import Code
from stilltrue.state.fact_cache import FactCache
from stilltrue.store import Store
from stilltrue.store.facts import EventRow
from stilltrue.store.matrix import best_rows
from stilltrue.text import checkins
from stilltrue.text.checkins import Asking, CheckInAnswer
from stilltrue.text.terms import terms

_SAME_QUESTION, _SAME_WORDS = 0.8, 0.45


class Answers:
    def __init__(
        self, store: Store, cache: FactCache, models: Models, clock: Clock, admission: Admission
    ) -> None:
        self._store, self._cache, self._models, self._clock = store, cache, models, clock
        self._admission = admission

    def settle(self, episode: Episode, drafts: list[Draft]) -> list[Draft]:
        """Record the answer that this turn gives, if any. Returns the drafts left to admit."""
        before = self._store.episodes.before(episode, 1)
        if (
            not before
            or before[0].role != "assistant"
            or episode.at - before[0].at > ANSWERED_WITHIN
        ):
            return drafts
        for asking in checkins.check_ins_in(before[0].text[-2000:]):
            if not (asked := self._fact_asked_about(asking, episode)):
                continue
            fact, step = asked
            if asking.plain and (answer := checkins.read_answer(episode.text)):
                return self._apply(fact, asking.text, answer, episode, drafts)
            if step and step.action != "asked":
                self._record(fact, "asked", episode, None, decision=step.decision)
        return drafts

    def _fact_asked_about(
        self, asking: Asking, episode: Episode
    ) -> tuple[Fact, EventRow | None] | None:
        embedder, cache = self._models.embedder, self._cache
        [vector] = embedder.embed([asking.text])
        with self._store.reading():
            cache.refresh()
            rows = set(best_rows(cache.meaning.dot(vector), 8).tolist())
            rows.update(row for term in asking.about for row in cache.rows_with(term)[-8:])
            found = [
                (fact, standing.check_in)
                for id in (cache.ids[row] for row in sorted(rows))
                if (fact := cache.fact(id, episode.space, episode.at))
                and (standing := cache.standing(id, episode.space))
                and fact.status in ("current", "doubted")
                and fact.confirmed_at < episode.at
                and not (fact.speaker or fact.locked)
            ]
        best, asked = 0.0, None
        for fact, step in found:
            known = set(terms(fact.text))
            shared = len(asking.about & known) / max(len(asking.about), 1)
            same_way = checkins.is_negative(fact.text) == checkins.is_negative(asking.text)
            if shared >= 0.5 and asking.needed <= known and (same_way or not asking.plain):
                wordings = embedder.embed([checkins.question_about(fact.text), fact.text])
                likeness = max((wordings @ vector).tolist())
                score = likeness + shared + bool(step) / 2
                # "Is it still raining in Leeds?" shares words with a fact, and asks something else.
                if likeness >= (_SAME_WORDS if shared == 1 else _SAME_QUESTION) and score > best:
                    best, asked = score, (fact, step)
        return asked

    def _apply(
        self,
        fact: Fact,
        question: str,
        answer: CheckInAnswer,
        episode: Episode,
        drafts: list[Draft],
    ) -> list[Draft]:
        span = Span(episode.id, 0, answer.end)
        rest = [draft for draft in drafts if _goes_beyond(draft, episode, answer)]
        if answer.still_true:
            self._record(fact, "confirmed", episode, span)
            return rest
        successor = None
        if answer.new_name:
            name = episode.text[slice(*answer.new_name)]
            renamed = checkins.with_new_name(fact.text, question, name)
            naming = (d for d in drafts if name.lower() in d.fact.text.lower())
            own = (d for d in naming if not _goes_beyond(d, episode, answer))
            draft = next((d for d in own if not d.fact.failing_claim), None)
            if renamed or not draft:
                text = renamed or episode.text[answer.new_name[0] : answer.end]
                words = Words(text, episode, (span,), (Claim(text, 1.0, True, "answer"),))
                [draft] = draft_all(self._models, [words], self._clock())
            successor = self._admission.admit(
                replace(draft, fact=replace(draft.fact, topic=fact.topic, kind=fact.kind))
            )
        self._record(fact, "superseded", episode, span, by=successor)
        return rest

    def _record(
        self,
        fact: Fact,
        action: Action,
        episode: Episode,
        span: Span | None,
        by: str | None = None,
        decision: str | None = None,
    ) -> None:
        code: Code = "answered" if span else "question_put"
        event = Event(fact.id, action, episode.at, self._clock(), code=code, span=span, by=by)
        decision = decision or new_id("d")
        self._store.facts.add_event(replace(event, space=episode.space, decision=decision))


def _goes_beyond(draft: Draft, episode: Episode, answer: CheckInAnswer) -> bool:
    """By words: a draft cites whole clauses, so one of the answer alone takes in its final stop."""
    end = max(span.end for span in draft.fact.evidence if span.episode == episode.id)
    return any(map(str.isalnum, episode.text[answer.end : end]))
