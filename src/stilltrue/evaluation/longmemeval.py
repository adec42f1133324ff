"""Extraction and stated change, on the evidence turns of LongMemEval."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from stilltrue import Fact, Memory
from stilltrue.evaluation.harness import Figure, Tick, load, scratch_memory, share
from stilltrue.text.terms import terms

_QUESTIONS = "longmemeval/evidence_turns_500.jsonl"


def _conversations(question: dict[str, Any]) -> Iterator[tuple[datetime, list[str]]]:
    for conversation in question["evidence"]:
        at = datetime.strptime(re.sub(r" \(\w+\)", "", conversation["date"]), "%Y/%m/%d %H:%M")
        if turns := [turn["content"] for turn in conversation["turns"] if turn["role"] == "user"]:
            yield at, turns


def holds_detail(question: dict[str, Any], turn: str, facts: list[Fact]) -> bool:
    """The facts keep the answer's words, or where the turn lacks those, the question's."""
    said, kept = set(terms(turn)), {term for fact in facts for term in terms(fact.text)}
    answer = set(terms(str(question["answer"])))
    if answer and len(answer & said) * 2 > len(answer) and len(answer) < 12:
        return len(answer & kept) >= 0.8 * len(answer & said)
    asked = set(terms(question["question"])) & said
    return bool(facts) and len(asked & kept) * 2 >= len(asked)


def details_kept(shared: Memory, questions: list[dict[str, Any]]) -> Iterator[tuple[bool, str]]:
    for question in questions:
        for number, (at, turns) in enumerate(_conversations(question)):
            memory = shared.scoped(user=f"{question['question_id']}-{number}")
            episodes = memory.add(turns, at=at)
            memory.consolidate()
            facts = [fact for fact in memory.facts(None) if fact.status != "quarantined"]
            for episode in episodes:
                own = [fact for fact in facts if episode.id in fact.sources]
                yield holds_detail(question, episode.text, own), episode.text


def measure_extraction(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    outcomes = []
    with scratch_memory() as shared:
        for kept, _ in details_kept(shared, load(data / _QUESTIONS)[:limit]):
            outcomes.append(kept)
            tick()
    return [share("evidence turns whose detail is in a fact", outcomes)]


def older_value(memory: Memory, question: dict[str, Any]) -> Fact | None:
    """Replay a knowledge update. Returns the older turn's fact that is nearest the question."""
    older, *newer = sorted(_conversations(question))
    sources = {episode.id for episode in memory.add(older[1], at=older[0])}
    for at, turns in newer:
        memory.add(turns, at=at)
    memory.consolidate()
    asked = set(terms(question["question"]))
    facts = [fact for fact in memory.facts(None) if sources.intersection(fact.sources)]
    return max(facts, key=lambda fact: len(asked.intersection(terms(fact.text))), default=None)


def updates(data: Path) -> list[dict[str, Any]]:
    found = (q for q in load(data / _QUESTIONS) if q["question_type"] == "knowledge-update")
    return [question for question in found if len(list(_conversations(question))) == 2]


def measure_updates(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    outcomes = []
    with scratch_memory() as shared:
        for question in updates(data)[:limit]:
            fact = older_value(shared.scoped(user=question["question_id"]), question)
            outcomes.append(fact is not None and fact.status in ("superseded", "doubted"))
            tick()
    return [share("older values superseded or doubted", outcomes)]
