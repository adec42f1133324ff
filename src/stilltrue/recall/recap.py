"""Answer a request about the past by time: with its conversations, or a subject's mentions."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

import numpy as np

from stilltrue.models.wording import talk_terms
from stilltrue.policy.view import View
from stilltrue.recall import episodes
from stilltrue.recall.inferred import stands
from stilltrue.recall.query import read_query
from stilltrue.recall.render import Sections, dated, dateline
from stilltrue.recall.request import Ratings, Request
from stilltrue.recall.timeframe import Timeframe, timeframe
from stilltrue.recall.turns import Gist, Turns
from stilltrue.records import Episode
from stilltrue.state.fact_table import CURRENT, EXPIRED
from stilltrue.store.account import ticks
from stilltrue.store.matrix import Mask, Rows
from stilltrue.text.plain import plain
from stilltrue.text.terms import terms

MOST_TOKENS, _TOKENS_A_SITTING, _MOST_SITTINGS, _MOST_TURNS = 700, 60, 10, 24
_LIVE = timedelta(minutes=30)  # a conversation this recent may be the one that is asking
_MENTIONS, _CANDIDATES, _MOST_EVENTS = 3, 12, 6
_SAME_SUBJECT = 0.45  # similarity, for a mention that shares no word with the request
_NAMED_OTHERWISE, _NEARLY = 0.35, 0.75  # to the subject alone, and as a share of the best
_FULL = 0.9  # how full the page may be once events are in
_PRIVATE = "[Private matters are left out until asked about.]"


@dataclass(frozen=True, slots=True)
class _Part:
    place: int
    text: str
    sources: list[str]


class Recap:
    """Use it within `view.reading()`."""

    def __init__(
        self, view: View, request: Request, ratings: Ratings, turns: Turns, page: Sections
    ) -> None:
        self._view, self._request, self._ratings = view, request, ratings
        self._turns, self._page, self._asking = turns, page, request.query.asking

    def add(self) -> bool:
        """Returns whether that is the whole answer, as it is to a request with no subject."""
        view, query, asking = self._view, self._request.query, self._asking
        if not (asking.said or asking.broad):
            return False
        frame = timeframe(query.text, view.now.astimezone())
        subject = set(terms(frame.rest if frame else query.text)) - talk_terms()
        within = view.index.visible(view.scope.space, spoken=True)
        if frame:
            within = within & view.index.between(frame.since, frame.before)
        if asking.broad or not subject:
            if frame and not asking.said:
                self._add_events(frame)
            self._add_sittings(within, frame)
            if not subject:
                self._turns.keep_to([])
            return not subject
        if asking.first or asking.last:
            self._add_mention(within, subject)
        elif frame:
            ranked = episodes.rank(view.index, query, within, view.scope.user, _CANDIDATES)
            holding = self._holding(within, subject)
            fitting = [row for row, _, near in ranked if holding[row] or near >= _SAME_SUBJECT]
            if sum(self._turns.add_turn("recap", row) for row in fitting[:_MENTIONS]):
                self._turns.keep_to(ranked)
        return False

    # One subject

    def _holding(self, within: Mask, subject: set[str]) -> Mask:
        """The turns that hold most of its words, if that is at least half of them."""
        counts = np.zeros(len(within), np.int8)
        for term in subject.intersection(self._request.query.terms):
            counts[self._view.index.holders(term)] += 1
        counts *= within
        holding: Mask = counts >= max(int(counts.max(initial=0)), len(subject) / 2)
        return holding

    def _add_mention(self, within: Mask, subject: set[str]) -> None:
        index, first = self._view.index, self._asking.first
        found = self._holding(within, subject)
        if not found.any():
            found[self._alike(within, subject)] = True
        # A reply repeats its question, and is quoted with it.
        rows = self._in_order(
            found & index.testimony() if (found & index.testimony()).any() else found
        )
        note = "earliest mention" if first else "latest mention"
        for row in self._less_the_request(
            rows[:_CANDIDATES] if first else rows[::-1][:_CANDIDATES]
        ):
            if self._turns.add_turn("recap", row, note):
                return

    def _alike(self, within: Mask, subject: set[str]) -> list[int]:
        """The turns that say it in other words. "First" and "mention" would only mislead."""
        view, words = self._view, self._request.query.text.split()
        named = " ".join(word for word in words if word == "my" or subject & set(terms(word)))
        ranked = episodes.rank(
            view.index, read_query(view, named), within, view.scope.user, _CANDIDATES
        )
        bar = max(_NAMED_OTHERWISE, _NEARLY * max((near for *_, near in ranked), default=0))
        return [row for row, _, near in ranked if near >= bar]

    def _in_order(self, wanted: Mask) -> Rows:
        rows = np.flatnonzero(wanted)
        return rows[np.argsort(self._view.index["at"][rows], kind="stable")]

    def _less_the_request(self, rows: Rows) -> dict[int, Episode]:
        """A client may store a request before it asks for the context."""
        asked = plain(self._request.query.text)
        found = self._view.episodes(rows.tolist()).items()
        return {row: each for row, each in found if plain(each.text[:1000]) != asked}

    # Whole conversations

    def _add_events(self, frame: Timeframe) -> None:
        """What happened then may have been told later."""
        ratings, page = self._ratings, self._page
        held = (ratings.status == CURRENT) | (ratings.status == EXPIRED)
        began, wanted = (
            ratings.table["valid_from"],
            held & ratings.table["owners"] & ~ratings.table["sensitive"],
        )
        for limit, side in ((frame.since, np.greater_equal), (frame.before, np.less)):
            wanted &= side(began, ticks(limit)) if limit else True
        wanted &= began < ratings.table["confirmed_at"]  # else its own conversation tells it
        for each in islice(ratings.best(wanted), _MOST_EVENTS):
            fact = each.fact
            if fact.id not in page.facts and page.add(
                "recap", f"{dateline(fact)} {fact.text}", fact.sources, _FULL
            ):
                page.facts.add(fact.id)

    def _add_sittings(self, within: Mask, frame: Timeframe | None) -> None:
        index, page = self._view.index, self._page
        own = within & index.testimony() & (index["speaker"] == 0)
        latest = np.flatnonzero(own)[-1:]
        own[latest] = bool(self._less_the_request(latest))
        if not own.any():
            if frame and not within.any():
                page.add("recap", f"No conversation is stored {_in_words(frame)}.", ())
            return
        room = min(page.budget - page.used, MOST_TOKENS)
        rows = np.flatnonzero(own)
        sittings = index["sitting"][rows]
        chosen, total = self._chosen(rows, sittings, frame, room)
        for place, sitting in enumerate(chosen):
            used, left = page.used, len(chosen) - place
            turns = rows[sittings == sitting]
            self._add_sitting(sitting, turns, room // left, _MOST_TURNS // len(chosen))
            room -= page.used - used
        if len(chosen) < total:
            page.add("recap", f"These are {len(chosen)} of {total} conversations.", ())

    def _chosen(
        self, rows: Rows, sittings: Rows, frame: Timeframe | None, room: int
    ) -> tuple[list[int], int]:
        """The sittings to tell of, oldest first, and how many were asked for."""
        at, asking = self._view.index["at"], self._asking
        if asking.first:
            return [int(sittings[at[rows].argmin()])], 1
        ends = np.full(len(at), -np.inf)
        np.maximum.at(ends, sittings, at[rows])
        ordered = np.flatnonzero(ends > -np.inf)
        ordered = ordered[np.argsort(ends[ordered], kind="stable")]
        if asking.last:
            live = ends[ordered[-1]] > (self._view.now - _LIVE).timestamp()
            return ordered[-1 - int(live) :].tolist(), 1
        count = min(max(room // _TOKENS_A_SITTING, 1), _MOST_SITTINGS, len(ordered))
        spread = np.linspace(len(ordered) - 1, 0, count).round().astype(np.intp)[::-1]
        return (ordered[spread] if frame else ordered[-count:]).tolist(), len(ordered)

    def _add_sitting(self, sitting: int, rows: Rows, room: int, most: int) -> None:
        """Its summary, if sleep has made one, and as many of the user's turns as fit."""
        page, lengths = self._page, self._view.index["length"][rows]
        # How it opened and ended, and then the turns that say most.
        ends = [len(rows) - 1, 0] if self._asking.last else [0]
        order = list(dict.fromkeys([*ends, *np.argsort(-lengths, kind="stable")[:most].tolist()]))
        found = self._view.episodes([sitting, *rows[order[:most]].tolist()])
        size = min(max(room * 3 // min(len(rows), most), 100), 240)  # characters of each turn
        gists = {n: self._turns.gist(int(rows[n]), found[int(rows[n])], size) for n in order[:most]}
        parts, room = [], room - _TOKENS_A_SITTING // 3
        summary = self._summary(
            found[sitting], {found[int(rows[n])].id: g for n, g in gists.items()}
        )
        if summary and (cost := page.count_tokens(summary.text)) <= room:
            parts, room = [summary], room - cost
        for place, gist in gists.items():
            id = found[int(rows[place])].id
            if gist.text and not any(id in part.sources for part in parts):
                cost = page.count_tokens(gist.text)
                if cost <= room or not parts:
                    parts, room = [*parts, _Part(place, gist.text, [id])], room - cost
        texts = [part.text for part in sorted(parts, key=lambda part: part.place)]
        texts += [_PRIVATE] * any(gist.is_private for gist in gists.values())
        sources = [id for part in parts for id in part.sources]
        if texts:
            page.add("recap", " ".join([dated(found[int(rows[0])].at, "user"), *texts]), sources)

    def _summary(self, first: Episode, gists: dict[str, Gist]) -> _Part | None:
        """It has no room for marks, and so is used only where none is needed."""
        view, store = self._view, self._view.store
        for entry in store.inferences.of_units([store.digest("sitting", first.id)]):
            if entry.kind != "summary" or not stands(view, entry):
                continue
            ids = entry.sources.split()
            said = [id for id in ids if id.startswith("e_")]
            rated = [self._ratings.get(id) for id in ids if id not in said]
            if all(id in gists and gists[id].is_plain for id in said) and all(
                each and not (each.sensitive or each.fact.speaker) for each in rated
            ):
                sources = (id for each in rated if each for id in each.fact.sources)
                return _Part(-1, entry.text, [*said, *sources])
        return None


def _in_words(frame: Timeframe) -> str:
    since = frame.since and frame.since.date().isoformat()
    last = frame.before and (frame.before - timedelta.resolution).date().isoformat()
    if since == last:
        return f"from {since}"
    return " ".join(f"{word} {date}" for word, date in (("from", since), ("up to", last)) if date)
