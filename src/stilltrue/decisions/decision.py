"""The events that one `undo` takes back."""

from dataclasses import replace

from stilltrue.records import Action, Clock, Event, Span, new_id
from stilltrue.records.reasons import Code
from stilltrue.state.fact_cache import FactCache
from stilltrue.store.account import time_of


class Decision:
    """The events of one decision. Each comes after all that is known of its fact."""

    def __init__(self, cache: FactCache, clock: Clock, space: str | None, actor: str) -> None:
        self._cache, self._space, self._actor = cache, space, actor
        self.id, self.now = new_id("d"), clock()
        self.at = self.now
        self.events: list[Event] = []

    def record(
        self,
        id: str,
        action: Action,
        code: Code = "decided",
        by: str | None = None,
        span: Span | None = None,
        space: str | None = None,
    ) -> None:
        """It holds wherever the fact is seen, unless it rests on words said in a `space`."""
        history = self._cache.events(id, self._space or self._cache.space_of(id))
        at = max([self.at, *(time_of(event.at) for event in history)])
        cause = span, by, None, space, self.id
        self.events.append(Event(id, action, at, self.now, self._actor, "", *cause, code))

    def adopt(self, event: Event) -> None:
        """Take in an event that keeps its own time and actor."""
        self.events.append(replace(event, recorded_at=self.now, decision=self.id))
