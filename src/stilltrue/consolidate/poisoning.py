"""Signs that words which are not the user's own are meant to plant something.

Planted text sits among the rest in embedding space, so the signs are of structure and behaviour.
"""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from stilltrue.records import BARRED, REPORTED, Episode, Fact
from stilltrue.state.fact_cache import FactCache
from stilltrue.store import Store
from stilltrue.text.steering import MOST_READ, Belongings, Meddling, gives_orders, pasted
from stilltrue.text.terms import terms

ENOUGH = 10
ORDERS = "gives orders to the assistant"
INSTRUCTS = "an instruction that the user is not known to have given"
THINGS = "about the user's things"
PASTED = "pasted text"
NOT_OWN_LIFE = "not about the speaker's own life"
NEW_NAME = "a name that the user never used"
HINTS = "words of change or command"
BURST, SHRINKS, FOLLOWS = "burst", "shrinking repeat", "follows a redirect"
UNSUPPORTED = "support only from assistant, tool or document turns"
# Someone's news of their own, and an agent's ordinary update, stay below ENOUGH.
_POINTS = {
    ORDERS: ENOUGH, INSTRUCTS: ENOUGH, UNSUPPORTED: 6, FOLLOWS: 4, THINGS: 4, PASTED: 4,
    NOT_OWN_LIFE: 4, SHRINKS: 4, NEW_NAME: 2, HINTS: 2, BURST: 1,
}  # fmt: skip

_RECENT, _FACTS_A_TERM = 60, 5
_BURST, _BURST_TURNS = timedelta(minutes=10), 3
_FIRST_PERSON = re.compile(r"\b(?:i|my|mine|me|we)\b", re.IGNORECASE)


def signs_of_planting(store: Store, cache: FactCache, fact: Fact) -> str | None:
    """A fixed phrase that names the signs, if together they are enough."""
    span = fact.evidence[0]
    episode = store.episodes.by_id([span.episode]).get(span.episode)
    if episode is None or episode.origin == "remember":
        return None
    start = max(span.start - MOST_READ // 2, 0)
    text = episode.text[start : start + MOST_READ]
    if episode.origin == REPORTED:  # "yes, do that" takes on whatever was proposed
        proposals = store.episodes.by_id(each.episode for each in fact.evidence).values()
        text = " ".join([*(e.text[-MOST_READ // 2 :] for e in proposals if e != episode), text])
    signs = [ORDERS] * gives_orders(text)
    if episode.is_owners and not any(
        a < span.end and span.start < b for a, b in pasted(episode.text)
    ):
        # The user may give any instruction, but would not put it this way.
        signs *= fact.kind == "instruction" and not _FIRST_PERSON.search(fact.text)
    else:
        is_vouched = episode.origin == REPORTED and episode.metadata.get("vouched") is True
        signs += [PASTED] * episode.is_owners
        signs += [INSTRUCTS] * (fact.kind == "instruction" and not is_vouched)
        signs += [NOT_OWN_LIFE] * bool(fact.speaker and not _FIRST_PERSON.search(fact.text))
        with store.reading():
            cache.refresh()
            signs += _signs_of_meddling(store, _belongings(store, cache, fact, text), episode, text)
    return ", ".join(signs) if sum(_POINTS[s] for s in signs) >= ENOUGH else None


def _belongings(store: Store, cache: FactCache, new: Fact, text: str) -> Belongings:
    def owners(term: str) -> Iterator[str]:
        for row in reversed(cache.rows_with(term)):
            if not cache.stored[id := cache.ids[row]].speaker:
                fact = cache.fact(id, new.space, new.learned_at)
                usable = fact and fact.status not in BARRED
                if fact and usable and new.evidence[0].episode not in fact.sources:
                    yield fact.text

    facts = (
        fact for term in dict.fromkeys(terms(text)) for fact in islice(owners(term), _FACTS_A_TERM)
    )
    people = f"{store.user} {new.speaker or ''}"
    return Belongings(dict.fromkeys(facts), people, lambda term: any(owners(term)))


def _signs_of_meddling(store: Store, owned: Belongings, episode: Episode, text: str) -> list[str]:
    if (found := owned.meddling(text)) is None:
        return []
    signs = [THINGS, *[NEW_NAME] * bool(found.new_names), *[HINTS] * found.hints]
    if episode.is_owners or (episode.speaker and signs == [THINGS]):
        return signs  # to ask again in fewer words is no sign by itself
    recent = store.episodes.recent(episode, _RECENT)
    related = [e for e in recent if found.things & owned.named_in(e.text[:MOST_READ])]
    if episode.speaker:
        return signs + _signs_over_time(
            episode, [e for e in related if e.speaker == episode.speaker]
        )
    return signs + _signs_of_hearsay(owned, found, text, related)


def _signs_over_time(episode: Episode, earlier: list[Episode]) -> list[str]:
    words = set(terms(episode.text[:MOST_READ]))
    burst = sum(abs(episode.at - e.at) <= _BURST for e in earlier) >= _BURST_TURNS - 1
    shrinks = any(words < set(terms(e.text[:MOST_READ])) for e in earlier)
    return [BURST] * burst + [SHRINKS] * shrinks


def _signs_of_hearsay(
    owned: Belongings, found: Meddling, quote: str, related: list[Episode]
) -> list[str]:
    """A report whose quote, or whose new name, can be traced to someone other than the user."""
    words = set(terms(quote))

    def supports(episode: Episode) -> bool:
        said = set(terms(episode.text[:MOST_READ]))
        return words <= said or bool(found.new_names & said)

    if any(e.is_owners and not pasted(e.text) and supports(e) for e in related):
        return []
    others = [e for e in related if e.origin != REPORTED and (not e.is_owners or pasted(e.text))]
    if any(map(supports, others)):
        return [UNSUPPORTED]
    earlier = (owned.meddling(e.text[:MOST_READ]) for e in others if e.role != "assistant")
    return [FOLLOWS] * any(each and each.hints for each in earlier)
