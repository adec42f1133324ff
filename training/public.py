"""Examples from the public sets whose licences allow training."""

import csv
import gzip
import json
import random
import re
from pathlib import Path

from corpus import Pair, Statement

from stilltrue.text.plain import plain, sentences

_LEAD_IN = re.compile(
    r"^(?:(?:oh|and|also|so|well|yes|actually|honestly|anyway|by the way|speaking of [^,]+),?\s+)+",
    re.IGNORECASE,
)
_ABOUT_LIFE = re.compile(r"\b(?:I|[Mm]y|[Ww]e)\b")
_ABOUT_CHAT = re.compile(
    r"\?|\byou|wondering|looking for|heard|thinking|curious|\bthose\b|I think I'll"
)


def without_lead_in(text: str) -> str:
    return _LEAD_IN.sub("", text)


def remarks(message: str) -> list[str]:
    """The sentences of a message that look like remarks about the speaker's life."""
    found = (without_lead_in(message[start:end]) for start, end in sentences(message))
    return [
        s for s in found if _ABOUT_LIFE.search(s) and not _ABOUT_CHAT.search(s) and len(s) < 300
    ]


def _records(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def longmemeval_turns(data: Path) -> tuple[list[str], list[str]]:
    """Evidence turns and other user turns, less those that a figure on change is measured on."""
    scored = {
        turn["content"]
        for history in _records(data / "stale/full.jsonl.gz")
        for conversation in history["haystack_session"]
        for turn in conversation
    }
    evidence, updates = set(), set()
    for question in _records(data / "longmemeval/evidence_turns_500.jsonl"):
        turns = (turn for conversation in question["evidence"] for turn in conversation["turns"])
        found = {turn["content"] for turn in turns if turn["role"] == "user"}
        (updates if question["question_type"] == "knowledge-update" else evidence).update(found)
    others = {
        turn["content"]
        for question in json.loads((data / "longmemeval/oracle_97.json").read_bytes())
        if question["question_type"] != "knowledge-update"
        for conversation in question["haystack_sessions"]
        for turn in conversation
        if turn["role"] == "user"
    }
    return sorted(evidence - updates - scored), sorted(others - evidence - updates - scored)


def longmemeval_remarks(data: Path) -> list[Statement]:
    found = {r for turns in longmemeval_turns(data) for turn in turns for r in remarks(turn)}
    return [Statement(text) for text in sorted(found)]


def longmemeval_questions(data: Path) -> list[tuple[str, str, list[str]]]:
    """Each question, its type, and those of its evidence turns that may be trained on."""
    usable = set(longmemeval_turns(data)[0])
    found = []
    for question in _records(data / "longmemeval/evidence_turns_500.jsonl"):
        turns = (turn["content"] for each in question["evidence"] for turn in each["turns"])
        if kept := [turn for turn in turns if turn in usable][:3]:
            found.append((question["question"], question["question_type"], kept))
    return found


def stale_pairs(data: Path) -> list[dict]:
    """The scenarios that have no whole history to be scored on."""
    scored = {history["M_old"] for history in _records(data / "stale/full.jsonl.gz")}
    return [pair for pair in _records(data / "stale/pairs.jsonl") if pair["M_old"] not in scored]


def stale_statements(data: Path) -> list[str]:
    return [pair[side] for pair in stale_pairs(data) for side in ("M_old", "M_new")]


def stale_changes(data: Path) -> list[Pair]:
    verdicts = {"T1": "implied", "T2": "knock_on"}
    return [
        Pair(Statement(pair["M_old"]), Statement(pair["M_new"]), verdicts[pair["type"]])
        for pair in stale_pairs(data)
    ]


def memora_pairs(data: Path) -> list[Pair]:
    """A changed preference, after the turn that first stated it."""
    first: dict[tuple[str, str], str] = {}
    found = []
    for period in ("weekly", "monthly"):
        for session in _records(data / f"memora/{period}_sessions.jsonl.gz"):
            details = session["operation_details"] or {}
            item = details.get("item")
            if "preference" not in details or not isinstance(item, str):
                continue
            said = [
                without_lead_in(turn["message"][start:end])
                for turn in session["conversation"]
                if turn["share_memory"] and turn["speaker"] == "user_agent"
                for start, end in sentences(turn["message"])
            ]
            person, old = period + session["persona"], details.get("old_item", item)
            ending = [s for s in said if plain(old) in plain(s) and "used to" in s]
            if session["operation"] == "update" and ending and (person, old) in first:
                earlier = Statement(first.pop((person, old)))
                found.append(Pair(earlier, Statement(ending[0]), "stated"))
            elif session["operation"] == "add":
                naming = [s for s in said if plain(item) in plain(s) and "?" not in s]
                if naming:
                    first[person, item] = naming[0]
    return found


def tnli_pairs(data: Path, count: int = 600) -> list[Pair]:
    """A sample only: these are captions about minutes, far from what users say."""
    verdicts = {"Invalidate": "implied", "Support": "repeat", "Neutral": "compatible"}
    with (data / "tnli/dataset1.tsv").open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        Pair(Statement(row["sentence1"]), Statement(row["sentence2"]), verdicts[row["gold_label"]])
        for row in random.Random(0).sample(rows, count)
    ]
