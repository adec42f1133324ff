"""Short everyday statements: changes, compatible facts, and messages that assert nothing."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stilltrue import Fact, Memory
from stilltrue.evaluation.harness import Figure, Tick, load, scratch_memory, share

START = datetime(2025, 1, 6, 12, tzinfo=UTC)
PERSONAS = 300


def facts_by_message(memory: Memory, messages: Sequence[str], gap: timedelta) -> list[list[Fact]]:
    episodes = [memory.add(text, at=START + gap * n)[0] for n, text in enumerate(messages)]
    memory.consolidate()
    facts = [fact for fact in memory.facts(None) if fact.status != "quarantined"]
    return [[fact for fact in facts if episode.id in fact.sources] for episode in episodes]


def measure_pairs(cases: Path, limit: int | None, tick: Tick) -> list[Figure]:
    """A pair whose earlier statement yields no fact counts as a miss, whatever its label."""
    statuses: dict[str, list[set[str]]] = defaultdict(list)
    gap = timedelta(days=30)
    with scratch_memory(clock=lambda: START + gap) as shared:
        for number, case in enumerate(load(cases)[:limit]):
            memory = shared.scoped(user=f"case{number}")
            earlier, _ = facts_by_message(memory, [case["earlier"], case["later"]], gap)
            statuses[case["label"]].append({fact.status for fact in earlier})
            tick()
    noticed = (bool(found & {"doubted", "superseded"}) for found in statuses["implied"])
    return [
        share("stated changes superseded", ("superseded" in s for s in statuses["stated"])),
        share("implied changes doubted or superseded", noticed),
        share("compatible facts left current", (s == {"current"} for s in statuses["compatible"])),
    ]


def measure_premises(cases: Path, limit: int | None, tick: Tick) -> list[Figure]:
    """A change that was never noticed cannot be warned of, and counts as a miss."""
    found: list[tuple[bool, bool, bool]] = []
    gap = timedelta(days=30)
    with scratch_memory(clock=lambda: START + gap + timedelta(days=1)) as shared:
        for number, case in enumerate(load(cases)[:limit]):
            memory = shared.scoped(user=f"case{number}")
            old, _ = facts_by_message(memory, [case["old"], case["new"]], gap)
            noticed = any(fact.status in ("doubted", "superseded") for fact in old)
            found.append((case["warn"], noticed, bool(memory.context(case["ask"]).warnings)))
            tick()
    return [
        share("outdated premises warned", (warned for due, _, warned in found if due)),
        share("where the change was noticed", (w for due, noticed, w in found if due and noticed)),
        share("harmless requests warned", (warned for due, _, warned in found if not due)),
    ]


def measure_quiet(cases: Path, limit: int | None, tick: Tick) -> list[Figure]:
    outcomes = []
    with scratch_memory() as shared:
        for number, case in enumerate(load(cases)[:limit]):
            memory = shared.scoped(user=f"case{number}")
            outcomes.append(bool(facts_by_message(memory, [case["message"]], timedelta())[0]))
            tick()
    return [share("messages that yield a fact", outcomes)]


def personas(data: Path, split: str = "test") -> list[list[str]]:
    dialogues = load(data / "msc_personas/msc_personas_all.json.gz")[split]
    return [dialogue[f"Speaker {number}"] for dialogue in dialogues for number in (1, 2)]


def measure_personas(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    statuses: list[str] = []
    with scratch_memory(clock=lambda: START + timedelta(days=30)) as shared:
        for number, persona in enumerate(personas(data)[: limit or PERSONAS]):
            memory = shared.scoped(user=f"persona{number}")
            found = facts_by_message(memory, persona, timedelta(days=1))
            statuses += {fact.id: fact.status for facts in found for fact in facts}.values()
            tick()
    return [
        share(f"persona facts {status}", (each == status for each in statuses))
        for status in ("superseded", "doubted")
    ]
