"""Why a fact is believed, or no longer is."""

from stilltrue.policy.view import View
from stilltrue.records import Explanation, Fact, Quote


def explain(view: View, fact: Fact) -> Explanation:
    history = sorted(view.cache.events(fact.id, view.scope.space), key=lambda event: event.at)
    guesses = map(view.listed, view.cache.implications.get(fact.id, ()))
    return Explanation(
        fact=fact,
        quotes=view.quotes(fact.evidence, but=fact.id),
        causes=later_words(view, fact),
        history=tuple(map(view.event, history)),
        implies=tuple(filter(None, guesses)),
    )


def later_words(view: View, fact: Fact) -> tuple[Quote, ...]:
    standing = view.cache.standing(fact.id, view.scope.space)
    challenges = standing.challenges if standing else []
    return view.quotes(e.span for e in challenges if e.span and e.episode in fact.causes)
