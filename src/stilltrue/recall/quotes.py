"""The user's own words for a context, less whatever this request must not see."""

from collections.abc import Sequence

from stilltrue.policy.view import View
from stilltrue.recall.pending import Glance, Pending
from stilltrue.recall.request import Rated, Ratings, Request
from stilltrue.records import BUILT_IN, Bounds, Episode, Fact
from stilltrue.text.plain import sentences
from stilltrue.text.secrets import MASK, shown
from stilltrue.text.terms import terms

LONGEST = 420


class Quotes:
    def __init__(self, view: View, request: Request, ratings: Ratings, pending: Pending) -> None:
        self._view, self._request, self._ratings, self.pending = view, request, ratings, pending

    def _glance(self, episode: Episode) -> Glance | None:
        """What a turn asserts, if it still awaits consolidation."""
        if not episode.is_testimony or not self._view.store.queue.holds(episode.id):
            return None
        if self._request.hurried and not self.pending.has_read(episode):
            return Glance((), (0, len(episode.text)))
        return self.pending.glance([episode])[0]

    def stated_in(self, episode: str, bounds: Bounds | None = None) -> list[Rated]:
        found = (self._ratings.get(id) for id in self._view.cache.stated_in(episode))
        return [each for each in found if each and _spans(each.fact, episode, bounds)]

    def private_spans(self, episode: Episode, but: Sequence[str] = ()) -> list[Bounds]:
        """The parts that are sensitive and beside the point, or not yet cleared for use."""
        spans = [
            span
            for each in self.stated_in(episode.id)
            if not each.allowed and each.fact.id not in but
            for span in _spans(each.fact, episode.id)
        ]
        if glance := self._glance(episode):
            spans += [glance.unread] * (glance.unread[1] > glance.unread[0])
            for remark in glance.remarks:
                about, relevance = remark.about, float(remark.meaning @ self._request.query.vector)
                excluded = about.topic in self._view.cache.excluded_topics
                if excluded or not self._request.may_see(about, relevance):
                    spans.append(remark.span)
        return spans

    def words(self, episode: Episode, bounds: Bounds, but: Sequence[str] = ()) -> str:
        text = self._view.masked(episode, self.private_spans(episode, but))
        part = text[slice(*bounds)]
        return shown(part).strip() if any(map(str.isalnum, part)) else ""

    def around(self, each: Rated) -> tuple[str, list[Rated]]:
        """The whole sentence that states a fact, and all the facts that it holds."""
        fact, span = each.fact, each.fact.evidence[0]
        episode = self._view.store.episodes.by_id([span.episode])[span.episode]
        offset = max(span.start - LONGEST, 0)
        nearby = sentences(episode.text[offset : span.end + LONGEST])
        touched = [(a, b) for a, b in nearby if a + offset < span.end and span.start < b + offset]
        if (
            not self._view.status(episode.id)
            and touched
            and touched[-1][1] - touched[0][0] <= LONGEST
        ):
            bounds = (touched[0][0] + offset, touched[-1][1] + offset)
            held = self.stated_in(episode.id, bounds)
            # "Yes" or "she starts in May" needs the turn before, which the fact has supplied.
            whole = fact.author == BUILT_IN and self._rests_on_one_turn(fact)
            alike = whole and all(one.fact.status == fact.status for one in held)
            if alike and (words := self.words(episode, bounds, [fact.id])):
                return words, held
        return fact.text, [each]

    def _rests_on_one_turn(self, fact: Fact) -> bool:
        log = self._view.cache.log[fact.id]
        return len({event.episode for event in log if event.action == "stated"}) == 1

    def excerpt(self, episode: Episode) -> Bounds:
        """The run of sentences that shares most words with the request."""
        if len(episode.text) <= LONGEST:
            return 0, len(episode.text)
        text = self._view.masked(episode).replace(MASK, " ")
        pieces = [
            (start, min(start + LONGEST, end))
            for first, end in sentences(text)
            for start in range(first, end, LONGEST)
        ] or [(0, 0)]
        wanted = set(self._request.query.terms)
        shared = [len(wanted.intersection(terms(text[a:b]))) for a, b in pieces]
        best = shared.index(max(shared))
        start, end = pieces[best]
        for a, b in [*pieces[best + 1 : best + 4], *reversed(pieces[max(best - 3, 0) : best])]:
            if max(b, end) - min(a, start) <= LONGEST:
                start, end = min(a, start), max(b, end)
        return start, end


def _spans(fact: Fact, episode: str, within: Bounds | None = None) -> list[Bounds]:
    spans = [(span.start, span.end) for span in fact.evidence if span.episode == episode]
    return [(a, b) for a, b in spans if within is None or (a < within[1] and within[0] < b)]
