"""What a context tells of BEAM's long working chats. docs/measurements.md defines the measures."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from stilltrue import Memory
from stilltrue.evaluation.harness import Figure, Tick, holds, load, scratch_memory, share

BUDGET, TOLD = 1000, 0.8
ABILITIES = (
    "information_extraction", "knowledge_update", "instruction_following", "preference_following",
)  # fmt: skip
_MARKER = re.compile(r"\s*->->.*")
_BETWEEN_EXCHANGES = timedelta(minutes=10)


def exchanges(chat: dict[str, Any]) -> Iterator[tuple[datetime, list[dict[str, Any]]]]:
    at = datetime(2024, 1, 1).astimezone()
    for batch in chat["chat"]:
        for messages in batch["turns"]:
            at += _BETWEEN_EXCHANGES
            if anchor := messages[0].get("time_anchor"):
                at = datetime.strptime(anchor, "%B-%d-%Y").replace(hour=9).astimezone()
            yield at, messages


def replay(memory: Memory, chat: dict[str, Any]) -> dict[int, str]:
    """Returns the episode id of each of the chat's turn ids."""
    episodes: dict[int, str] = {}
    for number, (at, turns) in enumerate(exchanges(chat)):
        messages = [{"role": t["role"], "content": _MARKER.sub("", t["content"])} for t in turns]
        added = memory.add(messages, conversation=str(number), at=at)
        episodes |= {int(turn["id"]): each.id for turn, each in zip(turns, added, strict=True)}
    memory.consolidate()
    return episodes


def asked_at(chat: dict[str, Any]) -> datetime:
    return max(at for at, _ in exchanges(chat)) + timedelta(days=1)


def wanted(question: dict[str, Any]) -> str:
    tested = question.get("instruction_being_tested") or question.get("preference_being_tested")
    return tested or " ".join(line.partition(": ")[2] for line in question["rubric"])


def outcomes(
    memory: Memory, chat: dict[str, Any], episodes: dict[int, str]
) -> Iterator[tuple[str, bool]]:
    for ability in ABILITIES:
        for question in chat["probing_questions"][ability]:
            context = memory.context(question["question"], BUDGET)
            told = holds(context.text, wanted(question), TOLD)
            yield from (("told", told), (f"told, {ability.replace('_', ' ')}", told))
    facts = memory.facts(None)
    for question in chat["probing_questions"]["knowledge_update"]:
        old, new = (
            {episodes.get(int(turn)) for turn in question["source_chat_ids"][side]}
            for side in ("original_info", "updated_info")
        )
        yield "updated", any(old & set(f.sources) and new & set(f.causes) for f in facts)


def measure(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    found: dict[str, list[bool]] = defaultdict(list)
    for chat in load(data / "beam/100k.jsonl.gz")[:limit]:
        end = asked_at(chat)
        with scratch_memory(clock=lambda now=end: now) as memory:
            for name, outcome in outcomes(memory, chat, replay(memory, chat)):
                found[name].append(outcome)
        tick()
    return [share(name, values) for name, values in found.items()]
