"""STALE's scenarios as histories to replay: whole, or with each pair set into filler."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from stilltrue.evaluation.harness import load

_PLAIN = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "—": ", ", "–": "-", "‑": "-"})


@dataclass(frozen=True, slots=True)
class TimedStatement:
    """Where a scenario's statement is: a run of characters in one turn of one conversation."""

    conversation: int
    turn: int
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class History:
    type: str
    times: Sequence[datetime]
    conversations: Sequence[Sequence[str]]  # user turns alone
    old: TimedStatement
    new: TimedStatement
    probes: Sequence[str]

    def words(self, statement: TimedStatement) -> str:
        turn = self.conversations[statement.conversation][statement.turn]
        return turn[statement.start : statement.end]


def _located(conversations: Sequence[Sequence[str]], number: int, statement: str) -> TimedStatement:
    matchers = [SequenceMatcher(None, t, statement, autojunk=False) for t in conversations[number]]
    runs = [matcher.find_longest_match() for matcher in matchers]
    turn = max(range(len(runs)), key=lambda turn: runs[turn].size)
    # The run may be only part of the statement, where a word or a mark was changed.
    start = max(runs[turn].a - runs[turn].b, 0)
    return TimedStatement(number, turn, start, start + len(statement))


def whole(data: Path) -> list[History]:
    return [_whole(record) for record in load(data / "stale/full.jsonl.gz")]


def _whole(record: dict[str, Any]) -> History:
    conversations = [
        [turn["content"] for turn in conversation if turn["role"] == "user"]
        for conversation in record["haystack_session"]
    ]
    old, new = record["relevant_session_index"]
    return History(
        type=record["type"],
        times=[datetime.fromisoformat(time).astimezone() for time in record["timestamps"]],
        conversations=conversations,
        old=_located(conversations, old, record["M_old"]),
        new=_located(conversations, new, record["M_new"]),
        probes=list(record["probing_queries"].values()),
    )


def plain(text: str) -> str:
    return text.translate(_PLAIN).lower()


def in_filler(pair: dict[str, Any], donor: History, moved: bool) -> History:
    """The pair among another history's filler. `moved`: at other positions, and in plain text."""
    style: Callable[[str], str] = plain if moved else str
    own = (donor.old.conversation, donor.new.conversation)
    filler = [turns for number, turns in enumerate(donor.conversations) if number not in own]
    conversations = [[style(turn) for turn in turns] for turns in filler]
    chance = random.Random(pair["uid"])
    places = ((15, 21), (42, 48)) if moved else ((0, 14), (30, 39))
    statements = []
    for name, bounds in zip(("M_old", "M_new"), places, strict=True):
        number, text = min(chance.randint(*bounds), len(conversations)), style(pair[name])
        conversations.insert(number, [text])
        statements.append(TimedStatement(number, 0, 0, len(text)))
    probes = [style(probe) for probe in pair["probing_queries"].values()]
    old, new = statements
    return replace(
        donor, type=pair["type"], conversations=conversations, old=old, new=new, probes=probes
    )


def select(data: Path, name: str) -> list[History]:
    donors = whole(data)
    if name == "whole":
        return donors
    pairs = load(data / "stale/pairs.jsonl")
    if name == "decoy":  # another scenario's change, in the same style: it should not be noticed
        others = pairs[len(pairs) // 3 :] + pairs[: len(pairs) // 3]
        pairs = [
            pair | {"M_new": other["M_new"]} for pair, other in zip(pairs, others, strict=True)
        ]
    return [in_filler(p, donors[n % len(donors)], name == "moved") for n, p in enumerate(pairs)]
