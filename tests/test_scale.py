"""The shortcuts that a large memory takes give what the plain way would."""

import random
import sys

import numpy as np
from conftest import day
from hypothesis import given
from hypothesis import strategies as st

from stilltrue import Memory
from stilltrue.recall import episodes
from stilltrue.state import passages
from stilltrue.state.episode_index import EpisodeIndex
from stilltrue.store.matrix import Matrix, best_rows, descending, quantised

THINGS = (
    "kayak",
    "violin",
    "passport",
    "mortgage",
    "sourdough",
    "telescope",
    "beehive",
    "marathon",
)
PLACES = ("Oslo", "Lyon", "Perth", "Quito", "Osaka", "Leeds", "Accra")
SHAPES = ("I left my {} in {}.", "Where can I get a {} in {}?", "The {} from {} arrived late.")


@given(st.integers(0, 9000), st.integers(1, 80), st.integers(2, 5000))
def test_the_best_rows_are_the_best(size, count, distinct):
    scores = np.random.default_rng(size).integers(distinct, size=size)
    ordered = sorted(scores, reverse=True)
    assert sorted(scores[best_rows(scores, count)], reverse=True) == ordered[:count]
    assert [scores[place] for place in descending(scores[:300])] == sorted(
        scores[:300], reverse=True
    )


def test_bytes_keep_cosines_and_a_scan_leaks_no_reference():
    vectors = np.random.default_rng(0).normal(size=(500, 384)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    matrix = Matrix()
    for part in np.array_split(vectors, 7):
        matrix.extend(quantised(part))
    before = sys.getrefcount(None)
    for _ in range(2000):
        scores = matrix.dot(vectors[0])
    assert sys.getrefcount(None) > before - 1000
    np.testing.assert_allclose(scores, vectors @ vectors[0], atol=0.005)


def test_turns_are_linked_alike_whether_read_singly_or_together(memory):
    dice, singly = random.Random(0), EpisodeIndex(memory._store)
    for _ in range(60):
        memory.add(["a", "b"][: dice.randint(1, 2)], dice.choice("xyz"), day(dice.randint(0, 1)))
        singly.refresh()
    together = EpisodeIndex(memory._store)
    together.refresh()
    for column in ("previous", "next", "sitting"):
        assert singly[column].tolist() == together[column].tolist()
    assert 3 < len(set(together["sitting"])) < len(together)


def test_a_shortlist_finds_what_scoring_everything_does(memory, monkeypatch):
    dice = random.Random(0)
    for number in range(300):
        said = [
            dice.choice(SHAPES).format(dice.choice(THINGS), dice.choice(PLACES)) for _ in range(5)
        ]
        memory.add([f"{text} Note {number}." for text in said], str(number), day(number))
    memory.index()
    asked = [
        f"What happened to the {thing} in {place}?"
        for thing, place in zip(THINGS, PLACES, strict=False)
    ]

    def found():
        return {(query, hit.id) for query in asked for hit in memory.search(query, kind="episode")}

    monkeypatch.setattr(passages, "SCANNED_IN_FULL", -1000)
    quickly = found()
    monkeypatch.setattr(episodes, "SCORED_IN_FULL", 10**9)
    assert len(quickly & found()) >= 0.95 * len(quickly) > 0


def test_another_process_is_seen_by_a_warm_index(memory):
    memory.add("I left my kayak in Oslo.")
    assert len(memory.search("kayak")) == 1
    with Memory() as other:
        [added] = other.add("The kayak needs a new paddle.")
        assert added.id in [hit.id for hit in memory.search("kayak")]
        other.erase(added.id)
    assert len(memory.search("kayak paddle")) == 1


def test_a_long_reply_is_found_by_meaning_far_from_its_start(memory):
    filler = "Here are some general thoughts on planning your week and keeping a tidy desk. " * 45
    replies = [
        f"{filler}{'Knead the dough, let the loaf rise, and bake it in a hot oven. ' * 9}",
        filler,
    ]
    wanted, _ = (memory.add({"role": "assistant", "content": r}, r[-9:])[0] for r in replies)
    assert memory.search("how do I make bread")[0].id == wanted.id
