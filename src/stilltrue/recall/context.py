"""Choose what a chat model is told, most needed first, within a budget that is only a ceiling."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from heapq import merge
from itertools import islice

import numpy as np

from stilltrue.policy.view import View
from stilltrue.recall.inferred import stands
from stilltrue.recall.lines import Lines, Staleness
from stilltrue.recall.pending import Pending
from stilltrue.recall.premise import outdated_premises
from stilltrue.recall.profile import add_essentials, add_profile
from stilltrue.recall.quotes import Quotes
from stilltrue.recall.recap import Recap
from stilltrue.recall.render import Sections
from stilltrue.recall.request import CARRIED, NEEDED, RELEVANT, Rated, Ratings, Request
from stilltrue.recall.turns import Turns
from stilltrue.records import Context, Event, Stages
from stilltrue.state.fact_table import CURRENT, EXPIRED
from stilltrue.store.account import time_of
from stilltrue.store.matrix import Mask
from stilltrue.text.checkins import question_about

BEFORE_EXCERPTS = 0.6  # how full the page may be before them, when they are what is asked for
MOST_NEEDED, MOST_TOKENS = 20, 305  # of facts and short turns
# What a need counts for, beside that of a current fact, whose line is shorter and surer.
_TURN_WEIGHT, _OUTDATED_WEIGHT = 0.6, 0.3
_NEWS_GAIN = 0.7  # the latest change in a life matters this much more than its words show
OFFERED_FOR, BETWEEN_QUESTIONS = timedelta(minutes=30), timedelta(days=3)
_MOST_MISFITS = 4
_HINTED, _MOST_HINTS = 0.12, 3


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
        self._view, self._request, self._stages = view, request, stages
        self._ratings = ratings = Ratings(view, request, stages)
        self._page = page = Sections(budget, view.models.embedder.count_tokens)
        quotes = Quotes(view, request, ratings, pending)
        self._lines = Lines(view, request, ratings, quotes, page, staleness)
        self._turns = Turns(view, request, ratings, quotes, page)
        self.offer: Event | None = None  # of the check-in that this context is first to offer

    @property
    def used(self) -> list[str]:
        """The facts that are shown because the request bears on them."""
        rated = filter(None, map(self._ratings.get, self._page.facts))
        return [each.fact.id for each in rated if each.need >= NEEDED]

    def compose(self) -> Context:
        view, request, ratings, page = self._view, self._request, self._ratings, self._page
        current = ratings.status == CURRENT
        add_essentials(ratings, self._lines)
        checks = self._stages.premise_check
        for each in outdated_premises(view, request, ratings) if checks else ():
            if self._lines.outdated("warnings", each):
                page.warned.append(each.fact.id)
        add_profile(ratings, self._lines, page)
        self._turns.add_pending()
        known = bool((current & ratings.allowed).any())
        if Recap(view, request, ratings, self._turns, page).add():
            return page.finish(known)
        if not request.is_impersonal:
            self._check_in(current)
            self._needed(current, BEFORE_EXCERPTS if request.recalls else 1.0)
        self._findings(current)
        add_insights(view, ratings, page)
        self._turns.add_excerpts()
        if not request.is_impersonal:
            self._hints(current | (ratings.status == EXPIRED))
        return page.finish(known)

    def _hints(self, unchallenged: Mask) -> None:
        """Later news that may bear on what is needed. As a guess, it gets only spare room."""
        ratings, page = self._ratings, self._page
        chance = ratings.carried * self._view.cache.news.values
        rated = ratings.best(unchallenged & ratings.allowed & (chance >= _HINTED), chance)
        for each in islice((e for e in rated if e.fact.id not in page.facts), _MOST_HINTS):
            self._add(each, 1.0)

    def _findings(self, current: Mask) -> None:
        """What an agent found out bears on requests that need nothing personal, too."""
        ratings = self._ratings
        near = (
            current & ratings.allowed & ratings.table["reported"] & (ratings.relevance >= RELEVANT)
        )
        for each in islice(ratings.best(near, ratings.relevance), MOST_NEEDED):
            if each.fact.is_finding and each.fact.id not in self._page.facts:
                self._lines.related(each)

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
        for each in ratings.best(waiting & current & ratings.allowed, ratings.need):
            if each.need >= 2 * NEEDED or each.relevance >= RELEVANT:
                step, line = ratings.table.check_ins[each.row], question_about(each.fact.text)
                fits = self._page.add("check-in", line, each.fact.sources)
                if fits and step.decision not in offered:
                    at = max(view.now, time_of(step.at))
                    offer = Event(step.fact, "offered", at, view.now, step.actor)
                    self.offer = replace(offer, decision=step.decision, code="topic_came_up")
                return

    def _needed(self, current: Mask, share: float) -> None:
        """Facts and short turns together, likeliest first."""
        ratings, page = self._ratings, self._page
        news = self._view.cache.news.values * ratings.table.place * self._stages.carry_change
        weights = np.where(current, 1, _OUTDATED_WEIGHT) * (1 + _NEWS_GAIN * news)
        score = ratings.need * weights
        share = min(share, (page.used + MOST_TOKENS) / max(page.budget, 1))
        rated = ratings.best(ratings.allowed & (score >= NEEDED), score)
        facts = ((float(score[each.row]), each) for each in rated if each.fact.id not in page.facts)
        turns = ((_TURN_WEIGHT * need, row) for need, row in ratings.needed_turns())
        ranked: Iterable[tuple[float, Rated | int]] = merge(facts, turns, key=lambda pair: -pair[0])
        misfits = 0
        for weight, each in islice(ranked, MOST_NEEDED):
            if weight < NEEDED or misfits > _MOST_MISFITS or not page.has_room(share):
                return
            misfits += not self._add(each, share)

    def _add(self, each: Rated | int, share: float) -> bool:
        if isinstance(each, int):
            return self._turns.add_said(each, share)
        if each.fact.id in self._page.facts:
            return True
        if each.fact.status == "current":
            return self._lines.related(
                each, share, in_full=each.carried >= CARRIED or self._lines.is_news(each)
            )
        section = "doubted" if each.fact.status == "doubted" else "ended"
        return self._lines.outdated(section, each, share)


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
    return bool(ratings.need[rows].max() >= NEEDED and ratings.allowed[rows].all())
