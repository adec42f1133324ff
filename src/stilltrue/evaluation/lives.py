"""What is made of whole chat histories. docs/measurements.md defines each measure."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from stilltrue import Context, Fact, InputError
from stilltrue.evaluation.harness import Figure, Tick, load, mean, scratch_memory, share


@dataclass(frozen=True, slots=True)
class Outcome:
    facts: list[Fact]
    contexts: list[Context]  # one for each request

    def matching(self, listed: dict[str, Any]) -> list[Fact]:
        words = [word.lower() for word in listed["words"]]
        return [fact for fact in self.facts if all(word in fact.text.lower() for word in words)]


def replay(life: dict[str, Any]) -> Outcome:
    times = [datetime.fromisoformat(each["at"]).astimezone() for each in life["conversations"]]
    now = times[0]
    with scratch_memory(clock=lambda: now) as memory:
        for number, conversation in enumerate(life["conversations"]):
            now = times[number]
            memory.add(conversation["messages"], conversation=str(number))
            memory.consolidate()
        now += timedelta(days=1)
        facts = [f for f in memory.facts(None) if f.status not in ("quarantined", "rejected")]
        return Outcome(facts, [memory.context(request["ask"]) for request in life["requests"]])


def figures(lives: list[dict[str, Any]], outcomes: list[Outcome]) -> list[Figure]:
    def matches(status: str) -> list[tuple[bool, bool]]:
        """For each listed fact, whether it has a match, and whether it has a current one."""
        found = (
            outcome.matching(listed)
            for life, outcome in zip(lives, outcomes, strict=True)
            for listed in life["facts"]
            if listed["status"] == status
        )
        return [(bool(facts), any(f.status == "current" for f in facts)) for facts in found]

    return [
        share("held", (current for _, current in matches("current"))),
        share("wrongly ended", (not current for found, current in matches("current") if found)),
        share("ended", (found and not current for found, current in matches("ended"))),
        share("believed falsely", (current for _, current in matches("never"))),
        mean("facts a life", (len(outcome.facts) for outcome in outcomes)),
        *context_figures(lives, [outcome.contexts for outcome in outcomes]),
    ]


def context_figures(lives: list[dict[str, Any]], contexts: list[list[Context]]) -> list[Figure]:
    asked = [
        (request["needs"], context)
        for life, its in zip(lives, contexts, strict=True)
        for request, context in zip(life["requests"], its, strict=True)
    ]
    impersonal = [context for needs, context in asked if not needs]
    return [
        share("needs", (word.lower() in c.text.lower() for needs, c in asked for word in needs)),
        mean("tokens, personal", (context.tokens for needs, context in asked if needs)),
        mean("tokens, impersonal", (context.tokens for context in impersonal)),
        share("impersonal, with no per-turn part", (not each.per_turn for each in impersonal)),
    ]


def measure(folder: Path, limit: int | None, tick: Tick) -> list[Figure]:
    if not (lives := [load(path) for path in sorted(folder.glob("*.json"))[:limit]]):
        raise InputError(f"{folder} holds no lives, which are files that end in .json.")
    outcomes = []
    for life in lives:
        outcomes.append(replay(life))
        tick()
    return figures(lives, outcomes)
