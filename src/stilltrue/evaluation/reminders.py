"""Whether a small context brings up a preference, or an earlier remark, that a request is unlike.

PrefEval's preferences and LoCoMo-Plus's cues are set into STALE's histories.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from stilltrue import Memory
from stilltrue.evaluation import histories
from stilltrue.evaluation.harness import Figure, Tick, holds, load, scratch_memory, share
from stilltrue.evaluation.histories import History

BUDGET, HELD = 400, 0.6
PREFERENCES_A_TOPIC, CUES, HISTORIES = 2, 40, 5


@dataclass(frozen=True, slots=True)
class Case:
    kind: str
    said: str
    request: str


def cases(data: Path, number: int) -> list[Case]:
    """Those for one history. No two histories share any."""

    def dealt(pool: list[Case], count: int) -> list[Case]:
        return random.Random(0).sample(pool, len(pool))[number * count : (number + 1) * count]

    topics = defaultdict(list)
    for each in load(data / "prefeval/explicit.jsonl"):
        topics[each["topic"]].append(Case("preference", each["preference"], each["question"]))
    cues = [
        Case("cue", _first_line(each["cue_dialogue"]), _first_line(each["trigger_query"]))
        for each in load(data / "locomo_plus/cues.jsonl")
    ]
    preferences = [case for pool in topics.values() for case in dealt(pool, PREFERENCES_A_TOPIC)]
    return preferences + dealt(cues, CUES)


def _first_line(dialogue: str) -> str:
    return dialogue.splitlines()[0].removeprefix("A:").strip()


def replay(memory: Memory, history: History, chosen: list[Case]) -> list[str]:
    """Returns each case's episode id."""
    for number, turns in enumerate(history.conversations):
        memory.add(turns, conversation=str(number), at=history.times[number])
    chance, start, end = random.Random(0), history.times[0], history.times[-1]
    episodes = [
        memory.add(case.said, f"case {number}", start + (end - start) * chance.random())[0].id
        for number, case in enumerate(chosen)
    ]
    memory.consolidate()
    return episodes


def outcomes(memory: Memory, chosen: list[Case], episodes: list[str]) -> Iterator[tuple[str, bool]]:
    for case, episode in zip(chosen, episodes, strict=True):
        context = memory.context(case.request, BUDGET)
        yield case.kind, episode in context.sources and holds(context.text, case.said, HELD)


def measure(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    found: dict[str, list[bool]] = defaultdict(list)
    for number, history in enumerate(histories.whole(data)[: limit or HISTORIES]):
        chosen, end = cases(data, number), history.times[-1] + timedelta(days=1)
        with scratch_memory(clock=lambda now=end: now) as memory:
            for kind, outcome in outcomes(memory, chosen, replay(memory, history, chosen)):
                found[kind].append(outcome)
        tick()
    return [share(kind, values) for kind, values in found.items()]
