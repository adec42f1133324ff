"""What is most worth the user's attention: doubts, likely stale facts, and those held back."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from heapq import nlargest

from stilltrue.forecast.heal import priority, worth_asking
from stilltrue.policy.view import View
from stilltrue.recall.explain import later_words
from stilltrue.records import Fact
from stilltrue.records.reasons import HELD
from stilltrue.records.upkeep import Forecast, Question
from stilltrue.text.checkins import question_about

_HELD, _UNSUPPORTED = 0.4, 0.05  # in place of a chance of being stale
_MOST_UNSUPPORTED = 3
Ranked = tuple[float, Callable[[float], Question]]


def questions(
    view: View, forecasts: Sequence[Forecast], kinds: Collection[str], limit: int
) -> list[Question]:
    """Use it within `view.reading()`."""
    best = nlargest(limit, _ranked(view, forecasts, kinds), key=lambda pair: pair[0])
    return [worded(round(rank, 3)) for rank, worded in best]


def _ranked(view: View, forecasts: Sequence[Forecast], kinds: Collection[str]) -> Iterator[Ranked]:
    uses = view.store.tallies.uses()
    for rank, forecast in worth_asking(forecasts, uses) if "check-in" in kinds else ():
        yield rank, partial(_check_in, view, forecast)
    unsupported = []
    for fact in view.facts():
        if fact.status not in ("doubted", "quarantined"):
            continue
        standing = view.cache.standing(fact.id, view.scope.space)
        assert standing
        if standing.barred_by and not standing.corrected_to and "held" in kinds:
            reason = standing.barred_by.reason
            if standing.barred_by.code in HELD:
                yield _HELD, partial(_held, view, fact, reason)
            else:
                unsupported.append((_UNSUPPORTED, partial(_held, view, fact, reason)))
        elif not standing.barred_by and "doubt" in kinds and fact.kind != "event":
            doubt = standing.challenges[0]
            rank = priority(doubt.probability or 0.5, uses[fact.id])
            yield rank, partial(_doubt, view, fact, view.event(doubt).reason)
    # A weak chat model invents many facts, and the gate is nearly always right about them.
    yield from unsupported[-_MOST_UNSUPPORTED:] if len(kinds) > 1 else unsupported


def _check_in(view: View, forecast: Forecast, rank: float) -> Question:
    fact, reason = forecast.fact, "; ".join(forecast.reasons)
    about = fact.id, fact.text, question_about(fact.text), reason, fact.confirmed_at
    return Question("check-in", *about, view.quotes(fact.evidence[-2:]), rank)


def _doubt(view: View, fact: Fact, reason: str, rank: float) -> Question:
    question = (
        f"Is this still true of {fact.speaker}?" if fact.speaker else question_about(fact.text)
    )
    about = fact.id, fact.text, question, reason, fact.confirmed_at
    return Question("doubt", *about, later_words(view, fact), rank)


def _held(view: View, fact: Fact, reason: str, rank: float) -> Question:
    question = f"This came from {fact.speaker or fact.author}. Is it true?"
    about = fact.id, fact.text, question, reason, fact.confirmed_at
    return Question("held", *about, view.quotes(fact.evidence, but=fact.id), rank)


def check_ins(view: View) -> list[Fact]:
    """The facts whose check-in is queued and unanswered."""
    return [
        fact
        for fact in filter(None, map(view.fact, view.cache.questions))
        if fact.status == "current"
        and (standing := view.cache.standing(fact.id, view.scope.space))
        and standing.check_in
    ]
