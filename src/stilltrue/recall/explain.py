"""Why a fact is believed, or no longer is."""

from collections.abc import Iterable

from stilltrue.policy.view import View
from stilltrue.records import Explanation, Fact, Quote, Span
from stilltrue.text.secrets import shown, without_secrets


def explain(view: View, fact: Fact) -> Explanation:
    cache, space = view.cache, view.scope.space
    history = sorted(cache.events(fact.id, space), key=lambda event: event.at)
    guesses = (cache.fact(id, space, view.now) for id in cache.implications.get(fact.id, ()))
    return Explanation(
        fact=fact,
        quotes=quotes_of(view, fact.evidence),
        causes=later_words(view, fact),
        history=tuple(event.record() for event in history),
        implies=tuple(guess for guess in guesses if guess),
    )


def later_words(view: View, fact: Fact) -> tuple[Quote, ...]:
    standing = view.cache.standing(fact.id, view.scope.space)
    challenges = standing.challenges if standing else []
    return quotes_of(view, (e.span for e in challenges if e.span and e.episode in fact.causes))


def quotes_of(view: View, spans: Iterable[Span]) -> tuple[Quote, ...]:
    spans = list(dict.fromkeys(spans))
    episodes = view.store.episodes.by_id(span.episode for span in spans)
    return tuple(
        Quote(
            episode.id,
            shown(without_secrets(episode.text)[span.start : span.end]),
            episode.at,
            episode.citation,
        )
        for span in spans
        if (episode := episodes.get(span.episode)) and span.end > span.start
    )
