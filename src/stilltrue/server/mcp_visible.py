"""What an agent may see. `why` and `review` are for the owner, and show more than a context."""

from collections.abc import Iterable

from stilltrue.errors import NotFoundError
from stilltrue.memory import Memory
from stilltrue.records import Explanation, Fact, Quote
from stilltrue.text.secrets import shown


def fact(memory: Memory, id: str) -> Fact:
    """A fact that is out of use gets the same answer as one that never was."""
    view = memory._view()
    with view.reading(episodes=False):
        if found := view.fact(id):
            return found
    raise NotFoundError(f"There is no fact {id[:40]!r} in use.")


def why(memory: Memory, id: str) -> Explanation:
    found = memory.why(fact(memory, id).id)
    assert isinstance(found, Explanation)
    return found


def quotes(memory: Memory, quotes: Iterable[Quote]) -> list[Quote]:
    """Those that hold no word that the user rejected, excluded or has yet to review."""
    view, quotes = memory._view(), list(quotes)
    with view.reading(episodes=False):
        episodes = view.store.episodes.by_id(quote.episode for quote in quotes)
        texts = {id: shown(view.masked(episode)) for id, episode in episodes.items()}
    return [quote for quote in quotes if quote.text in texts.get(quote.episode, "")]


def check_ins(memory: Memory) -> list[Fact]:
    """The facts whose check-in is queued and unanswered."""
    view = memory._view()
    with view.reading(episodes=False):
        return [
            fact
            for fact in filter(None, map(view.fact, view.cache.questions))
            if fact.status == "current"
            and (standing := view.cache.standing(fact.id, memory.space))
            and standing.check_in
        ]
