"""Why a fact is believed, or no longer is."""

from collections.abc import Iterable

from stilltrue.language.secrets import shown, without_secrets
from stilltrue.recall.view import View
from stilltrue.records import Explanation, Fact, Quote, Span


def explain(view: View, fact: Fact) -> Explanation:
    ledger, space = view.ledger, view.scope.space
    history = sorted(ledger.history(fact.id, space), key=lambda event: event.at)
    challenges = (
        event.span
        for event in history
        if event.action in ("doubted", "superseded") and event.span
        if event.span.episode in fact.causes
    )
    guesses = (ledger.fact(id, space, view.now) for id in ledger.implications.get(fact.id, ()))
    return Explanation(
        fact=fact,
        quotes=_quotes(view, fact.evidence),
        causes=_quotes(view, challenges),
        history=tuple(history),
        implies=tuple(guess for guess in guesses if guess),
    )


def _quotes(view: View, spans: Iterable[Span]) -> tuple[Quote, ...]:
    spans = list(dict.fromkeys(spans))
    episodes = view.store.episodes(view.scope.user, (span.episode for span in spans))
    return tuple(
        Quote(episode.id, shown(without_secrets(episode.text)[span.start : span.end]), episode.at)
        for span in spans
        if (episode := episodes.get(span.episode)) and span.end > span.start
    )
