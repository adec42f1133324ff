"""The user's own words for a context, less whatever this request must not see."""

from collections.abc import Sequence

from stilltrue.policy.view import View
from stilltrue.recall.pending import Glance, Pending
from stilltrue.recall.request import RELEVANT, Rated, Ratings, Request
from stilltrue.recall.sentences import LONGEST, telling
from stilltrue.records import BUILT_IN, Bounds, Episode, Fact, Span
from stilltrue.text.names import name_terms
from stilltrue.text.plain import sentences
from stilltrue.text.secrets import shown
from stilltrue.text.terms import terms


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
                excluded = remark.about.topic in self._view.cache.excluded_topics
                if excluded or not self._request.may_see(remark.about, remark.said, remark.meaning):
                    spans.append(remark.span)
        return spans

    def words(self, episode: Episode, bounds: Bounds, but: Sequence[str] = ()) -> str:
        text = self._view.masked(episode, self.private_spans(episode, but))
        part = text[slice(*bounds)]
        return shown(part).strip() if any(map(str.isalnum, part)) else ""

    def around(self, each: Rated) -> tuple[str, list[Rated]]:
        """The whole sentences that state a fact, and all the facts that they hold."""
        fact, span = each.fact, self._stating(each.fact)
        if span is None or self._view.status(span.episode):
            return fact.text, [each]
        episode = self._view.store.episodes.by_id([span.episode])[span.episode]
        offset = max(span.start - LONGEST, 0)
        nearby = sentences(episode.text[offset : span.end + LONGEST])
        touched = [(a, b) for a, b in nearby if a + offset < span.end and span.start < b + offset]
        if touched and touched[-1][1] - touched[0][0] <= LONGEST:
            bounds = (touched[0][0] + offset, touched[-1][1] + offset)
            held = self.stated_in(episode.id, bounds)
            alike = all(one.fact.status == fact.status for one in held)
            if alike and (words := self.words(episode, bounds, [fact.id])):
                return words, [one for one in held if one is each or _is_named_in(one, words)]
        return fact.text, [each]

    def _stating(self, fact: Fact) -> Span | None:
        """All that it was written from, as "he" may be named a sentence before.

        None if it needs another turn, as "yes" does: then only the fact makes sense alone.
        """
        first = fact.evidence[0]
        stated = (event.span for event in self._view.cache.log[fact.id] if event.action == "stated")
        spans = [first, *filter(None, stated)]
        if fact.author != BUILT_IN or any(span.episode != first.episode for span in spans):
            return None
        return Span(first.episode, min(s.start for s in spans), max(s.end for s in spans))

    def excerpt(self, episode: Episode, longest: int = LONGEST) -> list[Bounds]:
        """The sentences that bear on the request, by their words or their facts."""
        stated = self.stated_in(episode.id) if len(episode.text) > longest else ()
        hints = [
            (span, each.relevance)
            for each in stated
            if each.allowed and each.relevance >= RELEVANT
            for span in _spans(each.fact, episode.id)
        ]
        return telling(self._view, self._request.query, episode, hints, longest)

    def spans(self, episode: Episode, spans: Sequence[Bounds]) -> str:
        """Likewise `words`, with a mark where a sentence is cut, or any between are left out."""
        text = self._view.masked(episode, self.private_spans(episode))
        kept = [(a, b) for a, b in spans if any(map(str.isalnum, text[a:b]))]
        if not kept:
            return ""
        opens, closes = (_is_within_sentence(text, at) for at in (kept[0][0], kept[-1][1]))
        parts = [shown(text[start:end]).strip() for start, end in kept]
        return "… " * opens + " … ".join(parts) + " …" * closes


def _is_named_in(each: Rated, words: str) -> bool:
    """Whether the words can stand for the fact, which may have taken a name from elsewhere."""
    return set(terms(words)).issuperset(name_terms(each.fact.text))


def _is_within_sentence(text: str, place: int) -> bool:
    start = max(place - 40, 0)
    return any(a < place - start < b for a, b in sentences(text[start : place + 40]))


def _spans(fact: Fact, episode: str, within: Bounds | None = None) -> list[Bounds]:
    spans = [(span.start, span.end) for span in fact.evidence if span.episode == episode]
    return [(a, b) for a, b in spans if within is None or (a < within[1] and within[0] < b)]
