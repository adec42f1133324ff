"""Which sentences of a long message bear on a request. Use it within `view.reading()`."""

import math
import re
from collections.abc import Sequence

import numpy as np

from stilltrue.policy.view import View
from stilltrue.recall.query import Query
from stilltrue.records import Bounds, Episode
from stilltrue.text.plain import sentences
from stilltrue.text.secrets import MASK
from stilltrue.text.terms import terms

LONGEST = 420  # characters of one excerpt
_PASSAGE, _MOST_EMBEDDED = 700, 22_000  # about how many characters one vector covers, and all do
_REPEATED, _WORTHWHILE = 0.3, 0.2  # of a word that is already quoted, and of the best's score
_MOST_CONSIDERED = 8
_LEANS_BACK = re.compile(r"\W*(?:it|its|he|she|they|his|her|their|th(?:at|is|ese|ose))\b", re.I)


def telling(
    view: View,
    query: Query,
    episode: Episode,
    hints: Sequence[tuple[Bounds, float]] = (),
    longest: int = LONGEST,
) -> list[Bounds]:
    """In order. A hint is the words of a fact, and how far the request bears on that."""
    if len(episode.text) <= longest:
        return [(0, len(episode.text))]
    text = view.masked(episode).replace(MASK, " ")
    pieces = [piece for span in sentences(text) for piece in _cut(text, span, longest)]
    if not pieces:
        return []
    rarity = _rarity(view, query)
    shared = [rarity.keys() & terms(text[a:b]) for a, b in pieces]
    hinted = [max((h for (c, d), h in hints if c < b and a < d), default=0) for a, b in pieces]
    quoted: set[str] = set()

    def score(place: int) -> float:
        words = sum(rarity[t] * (_REPEATED if t in quoted else 1) for t in shared[place])
        return words + hinted[place]

    bearing = (place for place in range(len(pieces)) if shared[place] or hinted[place])
    if not (likely := sorted(bearing, key=score, reverse=True)[:_MOST_CONSIDERED]):
        return _nearest(view, query, episode, pieces, longest)
    bar = _WORTHWHILE * score(likely[0])
    chosen: set[int] = set()

    def take(place: int) -> bool:
        size = sum(pieces[n][1] - pieces[n][0] for n in {*chosen, place} if n in range(len(pieces)))
        if fits := 0 <= place < len(pieces) and size <= longest:
            chosen.add(place)
            quoted.update(shared[place])
        return fits

    best = likely[0]
    while likely and score(place := max(likely, key=score)) >= bar:
        likely.remove(place)
        if take(place):
            if _LEANS_BACK.match(text, pieces[place][0]):
                take(place - 1)
            # What a sentence announces, or goes on to say of its subject, shares no word with it.
            following = text[slice(*pieces[place + 1])] if place + 1 < len(pieces) else ""
            if place == best or _LEANS_BACK.match(following):
                take(place + 1)
    if episode.role != "user":  # a reply's answer runs on, as a list or a recipe does
        while take(best := best + 1):
            pass
    return _joined(pieces, sorted(chosen))


def _cut(text: str, span: Bounds, longest: int) -> list[Bounds]:
    """A sentence that never ends, in parts that break at a comma, or else between words."""
    (start, end), parts = span, []
    size = longest if end - start <= longest else longest // 2
    while end - start > size:
        gaps = (text.rfind(gap, start + size // 3, start + size) for gap in (", ", " "))
        parts.append((start, start := next((at + 1 for at in gaps if at > 0), start + size)))
    return [*parts, (start, end)]


def _rarity(view: View, query: Query) -> dict[str, float]:
    """Each word's share of the request."""
    size = len(view.index)
    found = {term: math.log(2 + size / (1 + len(view.index.holders(term)))) for term in query.terms}
    total = sum(found.values())
    return {term: weight / total for term, weight in found.items()}


def _nearest(
    view: View, query: Query, episode: Episode, pieces: list[Bounds], longest: int
) -> list[Bounds]:
    """With no word in common, the passage whose vector matched, or else the opening."""
    start = 0.0
    if episode.role == "user" and len(vectors := view.store.vectors.of_episode(episode.id)) > 1:
        size = min(len(episode.text), _MOST_EMBEDDED) / len(vectors)
        start, longest = (
            size * int(np.argmax(vectors @ query.vector)),
            longest * _PASSAGE // LONGEST,
        )
    first = next((piece for piece in pieces if piece[1] > start), pieces[-1])
    return [(first[0], max(b for _, b in pieces if b <= first[0] + longest))]


def _joined(pieces: list[Bounds], places: list[int]) -> list[Bounds]:
    runs: list[Bounds] = []
    for place in places:
        start, end = pieces[place]
        runs.append((runs.pop()[0] if place - 1 in places else start, end))
    return runs
