"""How many stale fact-days check-ins remove, when half the changes are never mentioned."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from stilltrue import Fact, Memory
from stilltrue.evaluation.bootstrap import Array, Bootstrap
from stilltrue.evaluation.forecast_rows import DATA_SETS
from stilltrue.evaluation.harness import Figure, Tick, share
from stilltrue.evaluation.replay import Replay, replaying
from stilltrue.evaluation.timelines import Timeline

Policy = Callable[[Memory], str | None]  # which fact to ask about

CONVERSATIONS_A_QUESTION, RANDOM_RUNS = 5, 3
FORECAST, RANDOM, OLDEST = "by forecast", "at random", "oldest first"


@dataclass(frozen=True, slots=True)
class CheckInRun:
    stale_days: float
    found_stale: Sequence[bool]  # for each question


def measure(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    """`limit` counts users of a set."""
    lives = {each.name: each.load(data)[:limit] for each in DATA_SETS}
    return [figure for name in lives for figure in compare(name, lives[name], tick)]


def compare(name: str, lives: Sequence[Timeline], tick: Tick) -> Iterator[Figure]:
    unasked = np.array([run(life, lambda _: None, tick).stale_days for life in lives])
    policies: dict[str, list[Policy]] = {
        FORECAST: [by_forecast],
        RANDOM: [at_random(seed) for seed in range(RANDOM_RUNS)],
        OLDEST: [oldest_first],
    }
    users, removed = Bootstrap(np.arange(len(lives))), {}

    def ratio(label: str, above: Array, below: Array) -> Figure:
        values = users.of(lambda weights: weights @ above / (weights @ below or np.nan))
        return users.figure(f"{name}: {label}", values)

    for way, variants in policies.items():
        runs = [[run(life, policy, tick) for life in lives] for policy in variants]
        removed[way] = unasked - np.mean([[one.stale_days for one in each] for each in runs], 0)
        yield ratio(f"share of stale fact-days removed, {way}", removed[way], unasked)
        answers = (found for each in runs for one in each for found in one.found_stale)
        yield share(f"{name}: questions that found a stale fact, {way}", answers)
    for way in (RANDOM, OLDEST):
        yield ratio(f"removed {FORECAST}, over {way}", removed[FORECAST], removed[way])


def by_forecast(memory: Memory) -> str | None:
    return next((question.id for question in memory.review(1, "check-in")), None)


def oldest_first(memory: Memory) -> str | None:
    """By last confirmation, so that it does not ask the same thing twice running."""
    fact = min(_askable(memory), key=lambda fact: fact.confirmed_at, default=None)
    return fact.id if fact else None


def at_random(seed: int) -> Policy:
    chance = random.Random(seed)
    return lambda memory: chance.choice(facts).id if (facts := _askable(memory)) else None


def _askable(memory: Memory) -> list[Fact]:
    """The kinds that `review` asks about, so that no rival wastes a question on a past event."""
    return [fact for fact in memory.facts() if fact.kind in ("state", "plan")]


def hidden(life: Timeline) -> set[int]:
    """The places of the conversations that are never told: half of those that end something."""
    changes = [place for place, each in enumerate(life.conversations) if each.ends]
    return set(random.Random(life.user).sample(changes, len(changes) // 2))


def run(life: Timeline, policy: Policy, tick: Tick) -> CheckInRun:
    (start, last), endings, untold = life.bounds(), life.endings(), hidden(life)
    told = [each for place, each in enumerate(life.conversations) if place not in untold]
    nexts = [*(each.at for each in told[1:]), last]
    days, found = 0.0, []
    with replaying(start) as replay:
        for number, (conversation, until) in enumerate(zip(told, nexts, strict=True), 1):
            replay.tell(conversation)
            if number % CONVERSATIONS_A_QUESTION == 0 and (id := policy(replay.memory)):
                found.append(_end_of(id, replay, endings, last) <= replay.now)
                replay.memory.settle(id, still_true=not found[-1])
            for fact in replay.memory.facts():
                stale_from = max(_end_of(fact.id, replay, endings, last), replay.now)
                days += max((min(fact.expires_at or until, until) - stale_from) / timedelta(1), 0)
            tick()
    return CheckInRun(days, found)


def _end_of(id: str, replay: Replay, endings: Mapping[int, datetime], last: datetime) -> datetime:
    """A fact that the data set never ends, or does not list, is true to the last."""
    statement = replay.carried.get(id)
    return endings.get(statement.id, last) if statement else last
