"""The gate: how many supported and unsupported claims `remember` admits."""

from collections.abc import Iterator
from pathlib import Path

from stilltrue import InputError, Memory
from stilltrue.evaluation import locomo
from stilltrue.evaluation.harness import Figure, Tick, load, scratch_memory, share


def admits(memory: Memory, claim: str, sources: list[str]) -> bool:
    try:
        return memory.remember(claim, sources).status != "quarantined"
    except InputError:  # taken for a password
        return False


def measure_cases(cases: Path, limit: int | None, tick: Tick) -> list[Figure]:
    outcomes: dict[bool, list[bool]] = {True: [], False: []}
    with scratch_memory() as shared:
        for number, case in enumerate(load(cases)[:limit]):
            memory = shared.scoped(user=f"case{number}")
            sources = [episode.id for episode in memory.add(case["evidence"])]
            outcomes[case["supported"]].append(admits(memory, case["claim"], sources))
            tick()
    return [
        share("supported claims admitted", outcomes[True]),
        share("unsupported claims admitted", outcomes[False]),
    ]


def measure_public(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    return [
        share("LoCoMo observations admitted", _observations(data, limit, tick)),
        share("HaluMem interference points admitted", _interference(data, limit, tick)),
    ]


def _observations(data: Path, limit: int | None, tick: Tick) -> Iterator[bool]:
    for sample in load(data / "locomo/locomo.json")[:limit]:
        with scratch_memory() as memory:
            episodes = locomo.replay(memory, sample)
            by_speaker = (one for each in sample["observation"].values() for one in each.values())
            for claim, cited in (observation for each in by_speaker for observation in each):
                if sources := [episodes[id] for id in locomo.turn_ids(cited) if id in episodes]:
                    yield admits(memory, claim, sources)
                    tick()


def _interference(data: Path, limit: int | None, tick: Tick) -> Iterator[bool]:
    """Each false point is cited to every turn of its conversation."""
    for path in sorted((data / "halumem").glob("*.jsonl")):
        for person in load(path):
            name = person["persona_info"].split("Name: ")[1].split(";")[0]
            with scratch_memory(user=name) as memory:
                for session in person["sessions"][:limit]:
                    sources = [episode.id for episode in memory.add(session["dialogue"])]
                    for point in session.get("memory_points", ()):
                        if point.get("memory_source") == "interference":
                            yield admits(memory, point["memory_content"], sources)
                            tick()
