"""Carry out what a message asks to have forgotten."""

from collections.abc import Iterable
from dataclasses import replace

from stilltrue.consolidate.admission import Admission
from stilltrue.consolidate.draft import Words, draft_all
from stilltrue.models.local import Models
from stilltrue.records import Clock, Episode, Span
from stilltrue.state.fact_cache import FactCache
from stilltrue.store import Store
from stilltrue.text.forgetting import facts_to_forget


class Forgetting:
    def __init__(
        self, store: Store, cache: FactCache, models: Models, clock: Clock, admission: Admission
    ) -> None:
        self._store, self._cache, self._models, self._clock = store, cache, models, clock
        self._admission = admission

    def readable(self, episodes: Iterable[Episode]) -> list[Episode]:
        """Each with spaces in place of the words that no fact may come from."""
        with self._store.reading():
            self._cache.refresh()
            withheld = set(self._cache.withheld)
        return [replace(e, text=" " * len(e.text)) if e.id in withheld else e for e in episodes]

    def settle(self, episode: Episode) -> bool:
        """Act on any request in it, and say if it is withheld. Hold the store's work lock."""
        named = [
            Words(episode.text[start:end], episode, (Span(episode.id, start, end),), ())
            for start, end in (facts_to_forget(episode.text) if episode.is_owners else ())
        ]
        for draft in draft_all(self._models, named, self._clock()):
            self._admission.forget(draft)
        with self._store.reading():
            self._cache.refresh()
            return episode.id in self._cache.withheld
