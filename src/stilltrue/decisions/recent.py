"""The decisions that can still be taken back. Use it within a reading."""

from collections.abc import Iterator

from stilltrue.policy.view import View
from stilltrue.records.browsing import Decided
from stilltrue.store.account import time_of

_BY_SOMEONE = frozenset(
    {"decided", "corrected", "answered", "retracted", "agent_weighed", "agent_answered"}
)


def on_facts(view: View) -> Iterator[Decided]:
    """Latest first. Those of the user and of agents, and not the memory's own repairs."""
    for id, events in reversed(view.cache.decisions.items()):
        # To correct a locked fact is first to unlock it.
        main = next((e for e in events if e.code == "corrected"), events[0])
        wanted = main.code in _BY_SOMEONE and view.scope.sees(main.space)
        if wanted and (fact := view.listed(main.fact)):
            at = time_of(main.recorded_at)
            yield Decided(id, fact.id, fact.text, main.action, main.code, main.actor, at)
