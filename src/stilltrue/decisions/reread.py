"""Read stored messages again, in place of the fragments that a word-for-word reader kept."""

from collections.abc import Iterable
from dataclasses import replace

from stilltrue.decisions.decision import Decision
from stilltrue.records import BUILT_IN, OWNER, Clock
from stilltrue.state.fact_cache import FactCache
from stilltrue.store import Store
from stilltrue.store.account import ticks
from stilltrue.store.facts import EventRow
from stilltrue.store.queue import REREAD

_RULINGS = ("answered", "retracted", "agent_weighed", "agent_answered")


def fragments(cache: FactCache) -> list[str]:
    """Those that may be replaced. One that matters for safety stays, in case it is not found."""
    found = (row for row in cache.stored.values() if row.is_fragment)
    standings = (cache.standing(row.id, row.space) for row in found)
    decided = _decided(cache)
    return [
        each.fact.id
        for each in standings
        if each and each.fact.id not in decided and not each.record().critical
    ]


def reread(store: Store, cache: FactCache, clock: Clock) -> int:
    """Retire the fragments as one decision, and queue every turn, oldest first."""
    with store.working(), store.writing(), store.reading():
        cache.refresh()
        decision, ids = Decision(cache, clock, None, OWNER), fragments(cache)
        _retire(cache, decision, ids)
        for event in decision.events:
            store.facts.add_event(event)
        for page in store.episodes.pages():
            turns = (
                (seq, REREAD + ticks(episode.at))
                for seq, episode in page.items()
                if episode.is_testimony and episode.origin != "remember"
            )
            store.queue.add("consolidate", turns)
    return len(ids)


def take_back(store: Store, cache: FactCache, clock: Clock, began: EventRow) -> None:
    """Stop reading, and retire what was written from the messages that were there at the time."""
    store.queue.drop_rereading()
    stated = (
        event
        for events in cache.log.values()
        for event in events[:1]
        if event.seq > began.seq and event.actor == BUILT_IN and event.episode
    )
    written = {event.fact: str(event.episode) for event in stated}
    episodes, decided = store.episodes.by_id(set(written.values())), _decided(cache)
    decision = Decision(cache, clock, None, BUILT_IN)
    _retire(
        cache,
        decision,
        [
            id
            for id, episode in written.items()
            if id not in decided
            and not cache.stored[id].implied_by
            and episode in episodes
            and ticks(episodes[episode].learned_at) <= began.recorded_at
        ],
    )
    for event in decision.events:
        store.facts.add_event(replace(event, decision=None))


def _decided(cache: FactCache) -> set[str | None]:
    """The facts that someone has ruled on, or that such a ruling rests on."""
    return {
        id
        for events in cache.decisions.values()
        for event in events
        if event.code != "reread" and (event.actor == OWNER or event.code in _RULINGS)
        for id in (event.fact, event.by_fact)
    }


def _retire(cache: FactCache, decision: Decision, ids: Iterable[str]) -> None:
    retired = dict.fromkeys(ids)
    for id in retired:
        for each in (id, *cache.implications.get(id, ())):
            decision.record(each, "retired", "reread")
    challenges = {
        (event.fact, event.by_fact): None
        for events in cache.log.values()
        for event in events
        if event.by_fact in retired and event.action in ("doubted", "superseded")
    }
    for id, cause in challenges:
        if id not in retired:
            decision.record(id, "withdrawn", "reread", cause, space=cache.space_of(str(cause)))
