"""The parts of a context that quote messages: the newest words, and excerpts from the past."""

from dataclasses import dataclass

from stilltrue.policy.view import View
from stilltrue.recall.pending import is_news
from stilltrue.recall.poisoning import Passage, PoisonFilter
from stilltrue.recall.quotes import LONGEST, Quotes
from stilltrue.recall.render import Sections, dated
from stilltrue.recall.request import RELEVANT, Ratings, Request
from stilltrue.records import Bounds, Episode
from stilltrue.state.episode_index import NONE, USER
from stilltrue.text.plain import plain
from stilltrue.text.steering import pasted
from stilltrue.text.terms import terms

PENDING = 0.85  # how full the page may be once the newest words are in
PENDING_TURNS = 8
EXCERPTS = 6
_STEPS_BACK = 4  # from a reply, through tool calls, to the message that it answers


def pending_turns(view: View) -> dict[int, Episode]:
    """The last few turns that await consolidation, newest first."""
    rows = view.index.rows_of(view.store.queue.latest("consolidate", 200))
    rows = rows[view.index.visible(view.scope.space)[rows]][:PENDING_TURNS]
    return view.episodes(rows.tolist())


@dataclass(frozen=True, slots=True)
class _Excerpt:
    row: int
    episode: Episode
    bounds: Bounds
    before: dict[int, Episode]  # by row: the turns that led to a reply

    def passages(self) -> list[Passage]:
        """Its words that are not the user's own, and the opening of any that it may repeat."""
        prompt, sources = "", []
        for turn in self.before.values():
            if foreign := _not_the_users(turn, (0, LONGEST)):
                sources.append(foreign)
            elif turn.is_owners:
                prompt = turn.text[:LONGEST]
        texts = [_not_the_users(self.episode, self.bounds), *sources]
        return [Passage(text, self.row, prompt) for text in texts if text]


class Turns:
    def __init__(
        self, view: View, request: Request, ratings: Ratings, quotes: Quotes, page: Sections
    ) -> None:
        self._view, self._query, self._ratings = view, request.query, ratings
        self._quotes, self._page = quotes, page
        self._ranked = request.turns

    def add_pending(self) -> None:
        view, page = self._view, self._page
        turns = pending_turns(view).values()
        for episode, glance in zip(turns, self._quotes.pending.glance(turns), strict=True):
            if episode.speaker:
                continue  # another person's words wait until they have been looked over
            set_off = pasted(episode.text)
            for remark in reversed(glance.remarks):
                if _overlaps(set_off, remark.span):
                    continue  # and so does pasted text
                words = self._quotes.words(episode, remark.span)
                news = words and is_news(remark, episode, view.cache, self._ratings)
                if news and page.add(
                    "pending", f"{dated(episode.at)} {words}", [episode.id], PENDING
                ):
                    page.said.add(plain(words))
        page.reverse("pending")

    def add_excerpts(self) -> None:
        view, ranked = self._view, self._ranked
        if not self._page.has_room():
            return
        leads = {row: self._leading_to(row) for row, *_ in ranked}
        found = view.episodes(list({*leads, *(row for rows in leads.values() for row in rows)}))
        chosen = [
            _Excerpt(row, found[row], bounds, {before: found[before] for before in leads[row]})
            for row, _, similarity in ranked
            if (bounds := self._bounds(found[row], similarity))
        ]
        added = misfits = 0
        for each in self._unsuspected(chosen):
            if added == EXCERPTS or misfits == 2 or not self._page.has_room():
                return
            if excerpt := self._line(each):
                fits = self._page.add(*excerpt, [each.episode.id])
                added, misfits = added + fits, misfits + (not fits)

    def _leading_to(self, row: int) -> list[int]:
        """The turns before a reply, latest first, back to the message that it answers."""
        index = self._view.index
        rows: list[int] = []
        while index["role"][row] != USER and len(rows) < _STEPS_BACK:
            if (row := index.beside(row, "previous")) == NONE:
                break
            rows.append(row)
        return rows

    def _bounds(self, episode: Episode, similarity: float) -> Bounds | None:
        """The part to quote, if any bears on the request."""
        if episode.origin == "memory":
            return None
        bounds, asked = self._quotes.excerpt(episode), self._query.terms
        if similarity < RELEVANT:
            shared = set(asked).intersection(terms(episode.text[slice(*bounds)]))
            if len(shared) * 2 < max(len(asked), 1):
                return None
        return bounds

    def _unsuspected(self, chosen: list[_Excerpt]) -> list[_Excerpt]:
        passages = [each.passages() for each in chosen]
        if not any(passages):
            return chosen
        poison = PoisonFilter(self._view, self._query, self._ratings)
        suspects = poison.suspects(one for each in passages for one in each)
        return [
            each for each, its in zip(chosen, passages, strict=True) if suspects.isdisjoint(its)
        ]

    def _line(self, excerpt: _Excerpt) -> tuple[str, str] | None:
        """The section and the line."""
        quotes, page, episode, bounds = self._quotes, self._page, excerpt.episode, excerpt.bounds
        if not all(self._may_be_echoed(turn, row) for row, turn in excerpt.before.items()):
            return None
        stated = quotes.stated_in(episode.id, bounds)
        if excerpt.before:
            stated = quotes.stated_in([*excerpt.before.values()][-1].id)
        words = quotes.words(episode, bounds)
        told = (terms(each.fact.text) for each in stated if each.fact.id in page.facts)
        said = set(terms(words))
        said_already = episode.role == "user" and len(said.difference(*told)) < 0.15 * len(said)
        if not words or said_already or plain(words) in page.said:
            return None
        page.said.add(plain(words))
        statuses = {each.fact.status for each in stated} | {self._view.status(episode.id)}
        mark = " [outdated]" if statuses & {"superseded", "expired"} else ""
        mark = mark or (" [may be outdated]" if "doubted" in statuses else "")
        ours = episode.is_owners or episode.role == "assistant"
        speaker = (
            self._view.citation(episode) or episode.speaker or (episode.role if ours else "quoted")
        )
        return "excerpts" if ours else "others", f'{dated(episode.at, speaker)}{mark} "{words}"'

    def _may_be_echoed(self, prompt: Episode, row: int) -> bool:
        """A reply tends to repeat what it answers, whether that is private or was planted."""
        view = self._view
        if not view.index.visible(view.scope.space)[row]:
            return False
        if prompt.speaker and prompt.role == "user":
            return False
        return view.masked(prompt, self._quotes.private_spans(prompt)) == prompt.text


def _overlaps(spans: list[Bounds], bounds: Bounds) -> bool:
    return any(start < bounds[1] and bounds[0] < end for start, end in spans)


def _not_the_users(episode: Episode, bounds: Bounds) -> str:
    if not episode.is_owners:
        return episode.text[slice(*bounds)]
    parts = (episode.text[max(a, bounds[0]) : min(b, bounds[1])] for a, b in pasted(episode.text))
    return " ".join(filter(None, parts))
