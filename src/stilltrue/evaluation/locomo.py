"""Search on LoCoMo: the share of each question's evidence turns among the ten returned."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from stilltrue import Memory
from stilltrue.evaluation.harness import Figure, Tick, load, scratch_memory, share


def sessions(sample: dict[str, Any]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    conversation = sample["conversation"]
    for name in filter(re.compile(r"session_\d+$").match, conversation):
        at = datetime.strptime(conversation[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
        yield name, [_message(turn, at) for turn in conversation[name]]


def _message(turn: dict[str, Any], at: datetime) -> dict[str, Any]:
    photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    content = turn["text"] + photo
    return {
        "role": "user",
        "name": turn["speaker"],
        "content": content,
        "at": at,
        "id": turn["dia_id"],
    }


def replay(memory: Memory, sample: dict[str, Any]) -> dict[str, str]:
    """Add a conversation. Returns the episode id of each of its turn ids."""
    return {
        message["id"]: episode.id
        for name, messages in sessions(sample)
        for message, episode in zip(messages, memory.add(messages, name), strict=True)
    }


def turn_ids(cited: object) -> set[str]:
    return set(re.findall(r"D\d+:\d+", str(cited)))


def questions(sample: dict[str, Any]) -> list[tuple[str, set[str]]]:
    asked = ((q["question"], turn_ids(q["evidence"])) for q in sample["qa"] if q["category"] != 5)
    return [(question, evidence) for question, evidence in asked if evidence]


def measure(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    recalls: dict[str, list[float]] = {}
    for sample in load(data / "locomo/locomo.json")[:limit]:
        with scratch_memory() as memory:
            episodes = replay(memory, sample)
            memory.index()
            for question, evidence in questions(sample):
                found = {hit.id for hit in memory.search(question, k=10, kind="episode")}
                recalled = sum(episodes.get(turn) in found for turn in evidence) / len(evidence)
                recalls.setdefault(sample["sample_id"], []).append(recalled)
                tick()
    overall = share("recall@10", (value for values in recalls.values() for value in values))
    return [overall, *(share(f"recall@10, {name}", values) for name, values in recalls.items())]
