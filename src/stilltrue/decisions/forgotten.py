"""List what requests to forget have hidden, so that the user can see it and undo it."""

from collections import defaultdict

from stilltrue.policy.view import View
from stilltrue.records import Episode, Quote
from stilltrue.records.upkeep import Forgotten
from stilltrue.store.requests import Withheld


def listed(view: View, words: bool, request: str | None = None) -> list[Forgotten]:
    """Within `view.reading()`. Latest first."""
    by_request: dict[str, list[Withheld]] = defaultdict(list)
    rows = view.store.requests.in_force(request)
    episodes = view.store.episodes.by_id({row.episode for row in rows})
    for row in rows:
        if view.scope.sees(episodes[row.episode].space):
            by_request[row.request].append(row)
    found = [_entry(view, its, episodes, words) for its in reversed(by_request.values())]
    return sorted(found, key=lambda each: each.at, reverse=True)


def _entry(
    view: View, rows: list[Withheld], episodes: dict[str, Episode], words: bool
) -> Forgotten:
    id, cache = rows[0].request, view.cache
    asked = episodes.get(id) or episodes[rows[0].episode]  # the request may have been erased
    facts = [event.fact for event in cache.decisions.get(id, ()) if event.action == "rejected"]
    facts += [
        fact
        for row in rows
        for fact in cache.stated_in(row.episode)
        if not cache.stored[fact].implied_by and not cache.standing(fact, view.scope.space)
    ]
    spans = [(episodes[row.episode], row.start, row.end) for row in rows]
    quotes = (
        Quote(episode.id, view.withheld_words(episode, start, end, words), episode.at)
        for episode, start, end in spans
    )
    return Forgotten(
        id, rows[0].asks, asked.at, asked.conversation, tuple(quotes), tuple(dict.fromkeys(facts))
    )
