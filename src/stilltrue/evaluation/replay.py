"""Tell a timeline to a new memory on the timeline's own clock, and match statements to facts."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from stilltrue import Fact, Memory
from stilltrue.evaluation.harness import scratch_memory
from stilltrue.evaluation.timelines import Dialogue, Statement
from stilltrue.text.terms import terms


class Replay:
    memory: Memory

    def __init__(self, start: datetime) -> None:
        self.now = start
        self.carried: dict[str, Statement] = {}  # by fact id: the last statement that it carried

    def tell(self, conversation: Dialogue) -> None:
        self.now = conversation.at
        messages = [{"role": "user", "content": turn} for turn in conversation.turns]
        episodes = {episode.id for episode in self.memory.add(messages)}
        self.memory.consolidate()
        if statement := conversation.states:
            facts = [fact for fact in self.memory.facts(None) if episodes & set(fact.sources)]
            if fact := _carrier(statement, facts):
                self.carried[fact.id] = statement


def _carrier(statement: Statement, facts: list[Fact]) -> Fact | None:
    """The fact with most of the statement's words. Of equals the last, as in "not X but X now"."""
    wanted = set(terms(statement.words))
    shared = {fact.id: len(wanted.intersection(terms(fact.text))) for fact in facts}
    best = max(reversed(facts), key=lambda fact: shared[fact.id], default=None)
    return best if best and shared[best.id] else None


@contextmanager
def replaying(start: datetime) -> Iterator[Replay]:
    replay = Replay(start)
    with scratch_memory(clock=lambda: replay.now) as replay.memory:
        yield replay
