"""Why a fact is believed, or no longer is."""

from dataclasses import replace

from stilltrue.policy.view import View
from stilltrue.records import Explanation, Fact, Quote


def explain(view: View, fact: Fact) -> Explanation:
    rows = sorted(view.cache.events(fact.id, view.scope.space), key=lambda event: event.at)
    history, earlier = list(map(view.event, rows)), _earlier_wordings(view, fact)
    if earlier:  # the log has the link on the old fact's side alone
        link = earlier[0].id
        history = [replace(e, by=link) if e.action == "stated" else e for e in history]
    guesses = map(view.listed, view.cache.implications.get(fact.id, ()))
    fact, *earlier = view.with_metadata([fact, *earlier])
    return Explanation(
        fact=fact,
        quotes=view.quotes(fact.evidence, but=fact.id),
        causes=later_words(view, fact),
        history=tuple(history),
        implies=tuple(filter(None, guesses)),
        corrects=tuple(earlier),
    )


def _earlier_wordings(view: View, fact: Fact) -> list[Fact]:
    """What it corrects, what that corrected, and so on."""
    cache, corrected = view.cache, {}
    for id in cache.contested:
        standing = cache.standing(id, view.scope.space)
        for event in standing.challenges if standing else ():
            if event.code == "corrected":
                corrected[event.by_fact] = id
    found = [fact]
    while (old := corrected.pop(found[-1].id, None)) and (shown := view.listed(old)):
        found.append(shown)
    return found[1:]


def later_words(view: View, fact: Fact) -> tuple[Quote, ...]:
    standing = view.cache.standing(fact.id, view.scope.space)
    challenges = standing.challenges if standing else []
    return view.quotes(e.span for e in challenges if e.span and e.episode in fact.causes)
