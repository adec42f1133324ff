"""Stores of a given size for the speed benchmark, filled from Memora's conversations.

Up to 100,000 episodes, the text and its vectors are real. Past that, each episode is a copy of
one with a few words of another added, and its vector is a blend of the two. There is a fact for
every ten of the first 100,000 episodes. Facts are written without the judge, which would take
hours, and a seeded 15% are then outdated by a later fact on their topic.
"""

import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import numpy as np

from stilltrue import Claim, Episode, Event, Memory, Span
from stilltrue.consolidate.draft import Words, draft_all
from stilltrue.consolidate.intake import store_messages
from stilltrue.engine import Workspace
from stilltrue.evaluation.harness import load
from stilltrue.models.local import Models
from stilltrue.records import Message, new_id
from stilltrue.text.plain import sentences

MOST_REAL = 100_000
_YEARS = timedelta(days=3 * 365)
_BATCH = 2000


def conversations(data: Path) -> Iterator[list[dict[str, str]]]:
    for name in ("monthly", "weekly"):
        for session in load(data / f"memora/{name}_sessions.jsonl.gz"):
            yield [
                {
                    "role": "user" if "user" in turn["speaker"] else "assistant",
                    "content": turn["message"],
                }
                for turn in session["conversation"]
            ]


def queries(data: Path, count: int, seed: int = 0) -> list[str]:
    """LongMemEval's questions."""
    questions = [
        record["question"] for record in load(data / "longmemeval/evidence_turns_500.jsonl")
    ]
    return random.Random(seed).sample(questions, count)


def filled(folder: Path, data: Path, size: int) -> Path:
    """Made once, and kept in `folder`."""
    path, partial = folder / f"{size}.db", folder / "partial.db"
    if not path.exists():
        for leftover in folder.glob("partial.db*"):
            leftover.unlink()
        if size > MOST_REAL:
            with Memory(filled(folder, data, MOST_REAL), llm=False) as real:
                real.backup(partial)
        with Memory(partial, llm=False) as memory:
            if size > MOST_REAL:
                _add_blends(memory._workspace, size - MOST_REAL)
            else:
                episodes = list(islice(_episodes(data, size), size))
                for start in range(0, size, _BATCH):
                    _store(memory._workspace, episodes[start : start + _BATCH])
                memory.index()
                _add_facts(memory._workspace, episodes, size // 10)
        partial.rename(path)
    return path


def _episodes(data: Path, size: int) -> Iterator[Episode]:
    start, count = datetime.now(UTC) - _YEARS, 0
    for number, turns in enumerate(conversations(data)):
        at = start + _YEARS * (count / size)
        for place, turn in enumerate(turns):
            said = at + timedelta(seconds=place)
            yield Episode(
                new_id("e"), turn["content"], turn["role"], said, said, None, f"chat {number}"
            )
        count += len(turns)


def _store(workspace: Workspace, episodes: list[Episode]) -> None:
    store_messages(workspace.store, [Message(each, None) for each in episodes])


def _add_facts(workspace: Workspace, episodes: list[Episode], count: int) -> None:
    said: dict[str, Words] = {}
    for episode in episodes:
        for start, end in sentences(episode.text) if episode.role == "user" else ():
            text = episode.text[start:end].rstrip(".!")
            if {"I", "I'm", "I've", "my", "My"} & set(text.split()) and not text.endswith("?"):
                claims = (Claim(text, 1.0, True, "own words"),)
                said[text] = Words(
                    text, episode, (Span(episode.id, start, start + len(text)),), claims
                )
    dice = random.Random(0)
    chosen = sorted(dice.sample(list(said.values()), count), key=lambda words: words.episode.at)
    latest = {}
    for start in range(0, count, _BATCH):
        drafts = draft_all(Models(), chosen[start : start + _BATCH], datetime.now(UTC))
        with workspace.store.writing():
            for draft in drafts:
                new, old = draft.fact, latest.get(draft.topic)
                workspace.pipeline.admission._insert(draft, [])
                if old and dice.random() < 0.15:
                    action = dice.choice(["doubted", "superseded"])
                    event = Event(old, action, new.said_at, new.learned_at, span=new.evidence[0])
                    workspace.store.facts.add_event(replace(event, by=new.id, probability=0.8))
                latest[draft.topic] = new.id


def _add_blends(workspace: Workspace, count: int) -> None:
    store, dice = workspace.store, np.random.default_rng(0)
    real = {seq: episode for page in store.episodes.pages() for seq, episode in page.items()}
    vectors = {}
    for _, seqs, codes in store.vectors.passages(0):
        vectors.update(
            zip(seqs.tolist(), codes / np.linalg.norm(codes, axis=1)[:, None], strict=True)
        )
    seqs = list(real)
    for start in range(0, count, _BATCH):
        places = range(start, min(start + _BATCH, count))
        pairs = [(seqs[place % len(seqs)], seqs[dice.integers(len(seqs))]) for place in places]
        copies = [
            replace(
                real[own],
                id=new_id("e"),
                text=f"{' '.join(real[other].text.split()[-4:])} {real[own].text}",
                conversation=f"{real[own].conversation} copy {place // len(seqs)}",
            )
            for place, (own, other) in zip(places, pairs, strict=True)
        ]
        _store(workspace, copies)
        stored = store.episodes.seqs(copy.id for copy in copies)
        blends = ((vectors[own] + 0.4 * vectors[other])[None] for own, other in pairs)
        store.vectors.add_passages(dict(zip((stored[c.id] for c in copies), blends, strict=True)))
