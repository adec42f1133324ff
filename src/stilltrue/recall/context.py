"""Choose what a chat model is told, most needed first, until the budget is spent."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from stilltrue.policy.view import View
from stilltrue.recall.inferred import stands
from stilltrue.recall.pending import Pending
from stilltrue.recall.premise import outdated_premises
from stilltrue.recall.quotes import Quotes
from stilltrue.recall.recap import Recap
from stilltrue.recall.render import STABLE, Sections, age, attribution, dated, dateline, fate
from stilltrue.recall.request import CARRIED, RELEVANT, Rated, Ratings, Request
from stilltrue.recall.turns import Turns
from stilltrue.records import Context, Event, Fact, Stages
from stilltrue.state.fact_table import CURRENT, DOUBTED, EXPIRED, SUPERSEDED
from stilltrue.store.account import time_of
from stilltrue.store.matrix import Mask
from stilltrue.text.checkins import question_about
from stilltrue.text.plain import plain

# How full the page may be once each part is in.
INSTRUCTIONS, WHOLE_STATE, PART_OF_STATE, RELATED = 0.6, 0.55, 0.25, 0.8
WHOLE_SENTENCES = 6
RISKY = 0.25  # the chance of being stale at which a fact shows its age
OFFERED_FOR, BETWEEN_QUESTIONS = timedelta(minutes=30), timedelta(days=3)
_MOST_MISFITS = 8

Staleness = Callable[[Fact, datetime], float]


class Composer:
    """Makes one context. Use it within `view.reading()`."""

    def __init__(
        self,
        view: View,
        request: Request,
        pending: Pending,
        stages: Stages,
        budget: int,
        staleness: Staleness,
    ) -> None:
        self._view, self._request, self._stages, self._staleness = view, request, stages, staleness
        self._ratings = Ratings(view, request, stages)
        self._quotes = Quotes(view, request, self._ratings, pending)
        self._page = Sections(budget, view.models.embedder.count_tokens)
        self._hour = view.now.replace(minute=0, second=0, microsecond=0)
        self.offer: Event | None = None  # of the check-in that this context is first to offer

    @property
    def used(self) -> list[str]:
        """The facts that are shown because the request bears on them."""
        rated = filter(None, map(self._ratings.get, self._page.facts))
        return [each.fact.id for each in rated if each.relevance >= RELEVANT]

    def compose(self) -> Context:
        ratings, table = self._ratings, self._ratings.table
        current = ratings.status == CURRENT
        self._essentials(current)
        if self._stages.premise_check:
            for each in outdated_premises(self._view, self._request, ratings):
                if self._outdated("warnings", each):
                    self._page.warned.append(each.fact.id)
        everyday = current & table["owners"] & ~table["sensitive"]
        self._fill("instructions", ratings.best(everyday & table["instruction"]), INSTRUCTIONS)
        self._state(everyday)
        turns = Turns(self._view, self._request, self._ratings, self._quotes, self._page)
        turns.add_pending()
        if Recap(self._view, self._request, ratings, turns, self._page).add():
            return self._page.finish(anything_known=bool((current & ratings.allowed).any()))
        self._check_in(current)
        self._related(current)
        add_insights(self._view, ratings, self._page)
        turns.add_excerpts()
        for section, wanted in (("related", current), ("ended", ratings.status == SUPERSEDED)):
            self._fill(section, ratings.best(wanted & ratings.allowed, ratings.score), 1.0)
        return self._page.finish(anything_known=bool((current & ratings.allowed).any()))

    def _essentials(self, current: Mask) -> None:
        ratings, table = self._ratings, self._ratings.table
        critical = table["critical"] & table["owners"] & (current | (ratings.status == DOUBTED))
        rank = table["critical"] - 2.0 * table["reported"]  # no report stands above the user's word
        for each in ratings.best(critical | (table["locked"] & current), rank):
            if each.fact.status == "doubted":
                self._outdated("essential", each)
            elif each.critical or not each.sensitive:
                self._line("essential", each)
            elif each.allowed:
                self._line("related", each)

    def _state(self, wanted: Mask) -> None:
        """All of the current state where it fits, else its most important part."""
        page, ratings = self._page, self._ratings
        fits = page.might_hold(int(wanted.sum()), WHOLE_STATE) and page.would_hold(
            (
                self._worded(each.fact, each.fact.text)
                for each in ratings.best(wanted)
                if each.fact.id not in page.facts
            ),
            WHOLE_STATE,
        )
        share = WHOLE_STATE if fits else PART_OF_STATE
        self._fill("current", ratings.best(wanted, ratings.importance), share)

    def _check_in(self, current: Mask) -> None:
        """At most one question, when its topic comes up, and in one sitting only."""
        view, ratings, saved = self._view, self._ratings, self._view.cache.last_offer
        offers = [*([saved.record()] if saved else []), *view.store.tallies.offers]
        last = max(offers, key=lambda offer: offer.recorded_at, default=None)
        since = view.now - last.recorded_at if last else timedelta.max
        offered = {offer.decision for offer in offers}
        waiting = np.zeros_like(current)
        for row, step in ratings.table.check_ins.items():
            fresh = step.action == "queued" and step.decision not in offered
            still = last and step.decision == last.decision and step.action != "asked"
            waiting[row] = since >= BETWEEN_QUESTIONS if fresh else still and since < OFFERED_FOR
        for each in ratings.best(waiting & current & ratings.allowed, ratings.relevance):
            if each.relevance >= RELEVANT or self._request.about.topics[each.fact.topic] >= 0.5:
                step, line = ratings.table.check_ins[each.row], question_about(each.fact.text)
                fits = self._page.add("check-in", line, each.fact.sources)
                if fits and step.decision not in offered:
                    at = max(view.now, time_of(step.at))
                    offer = Event(step.fact, "offered", at, view.now, step.actor)
                    self.offer = replace(offer, decision=step.decision, code="topic_came_up")
                return

    def _related(self, current: Mask) -> None:
        ratings, whole = self._ratings, WHOLE_SENTENCES
        bar = np.where(current | (ratings.status == EXPIRED), CARRIED, 2 * CARRIED)
        wanted = ratings.allowed & ((ratings.relevance >= RELEVANT) | (ratings.carried >= bar))
        misfits = 0
        for each in ratings.best(wanted, ratings.score):
            if not self._page.has_room(RELATED) or misfits > _MOST_MISFITS:
                return
            if each.fact.id in self._page.facts:
                continue
            if each.fact.status == "current":
                in_full = whole > 0 and each.carried >= CARRIED
                whole -= in_full
                misfits += not self._line("related", each, RELATED, in_full)
            else:
                section = "doubted" if each.fact.status == "doubted" else "ended"
                misfits += not self._outdated(section, each, RELATED)

    def _fill(self, section: str, rated: Iterable[Rated], share: float) -> None:
        misfits = 0
        for each in rated:
            if misfits > _MOST_MISFITS or (section not in STABLE and not self._page.has_room()):
                return
            if each.fact.id not in self._page.facts:
                if each.fact.status == "current":
                    misfits += not self._line(section, each, share)
                else:
                    misfits += not self._outdated(section, each, share)

    def _worded(self, fact: Fact, words: str) -> str:
        hour, labels = self._hour, self._ratings.table.labels
        labelled, then, label = labels.get(fact.id) or (None, None, "")
        if labelled is not fact or then != hour:
            risky = not fact.locked and self._staleness(fact, hour) >= RISKY
            label = dateline(fact, age(fact, hour) if risky else None)
            labels[fact.id] = fact, hour, label
        return f"{label} {words}"

    def _line(self, section: str, each: Rated, share: float = 1.0, in_full: bool = False) -> bool:
        fact, page = each.fact, self._page
        words, held = self._quotes.around(each) if in_full else (fact.text, [each])
        if section == "related" and plain(words) in page.said:
            return True
        section = "others" if (fact.speaker or fact.is_finding) and not fact.locked else section
        if added := page.add(section, self._worded(fact, words), fact.sources, share):
            page.facts.update(one.fact.id for one in held)
            page.said.add(plain(words))
        return added

    def _outdated(self, section: str, each: Rated, share: float = 1.0) -> bool:
        """A fact that is not current is never stated alone: the later words go with it."""
        fact, page = each.fact, self._page
        successors = self._successors(fact)
        if each.relevance < RELEVANT and section != "warnings":
            successors = [later for later in successors if later.allowed]
            if fact.status == "doubted" and not successors and not each.critical:
                return False
        # Where the whole sentences do not fit, the likeliest cause alone may.
        for kept, in_full in ((successors, True), (successors[:1], False)):
            quotes = [self._quotes.around(one)[0] if in_full else one.fact.text for one in kept]
            facts = [one.fact for one in kept]
            later = [
                f'{dated(f.said_at, attribution(f))} "{q}"'
                for f, q in zip(facts, quotes, strict=True)
            ]
            line = f'{dateline(fact)} "{fact.text}" {fate(fact, later)}'
            if page.add(section, line, [*fact.sources, *(f.sources[0] for f in facts)], share):
                page.facts.add(fact.id)
                page.said.update(plain(text) for text in (*quotes, *(f.text for f in facts)))
                return True
        return False

    def _successors(self, fact: Fact) -> list[Rated]:
        """What outdated the fact, and what has since replaced that in turn."""
        found = list(filter(None, map(self._ratings.get, fact.outdated_by)))
        found = list({later.fact.sources[0]: later for later in reversed(found)}.values())[::-1]
        if not found:
            return []
        seen, latest = {fact.id}, found[0]
        while latest.fact.status == "superseded" and latest.fact.id not in seen:
            seen.add(latest.fact.id)
            latest = next(filter(None, map(self._ratings.get, latest.fact.outdated_by)), latest)
        if latest not in found:
            found = [found[0], latest]
        return sorted(found, key=lambda later: later.fact.status == "superseded")


MOST_OF_A_KIND, _CONSIDERED = 3, 40
FULL = 0.9  # how full the page may be once they are in


def add_insights(view: View, ratings: Ratings, page: Sections) -> None:
    """Response patterns always apply. An abstraction needs a request that bears on it."""
    room = {"response": MOST_OF_A_KIND, "abstraction": MOST_OF_A_KIND}
    for entry in view.store.inferences.speaking(view.scope.space, _CONSIDERED):
        ids = entry.sources.split()
        if not room[entry.kind] or (entry.kind == "abstraction" and not _bears(view, ratings, ids)):
            continue
        if stands(view, entry):
            facts = filter(None, map(view.fact, ids))
            sources = [id for fact in facts for id in fact.sources] or ids
            room[entry.kind] -= page.add("inferred", entry.text, sources, FULL)


def _bears(view: View, ratings: Ratings, facts: list[str]) -> bool:
    """A sensitive fact that this request may not see keeps out whatever rests on it."""
    rows = [row for id in facts if (row := view.cache.row(id)) is not None]
    if len(rows) < len(facts):
        return False
    return bool(ratings.relevance[rows].max() >= RELEVANT and ratings.allowed[rows].all())
