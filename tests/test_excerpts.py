"""What a context quotes: sentences, exchanges, borrowed words, and the past by time."""

import re
from datetime import datetime

import pytest
from conftest import day
from hypothesis import given
from hypothesis import strategies as st

from stilltrue import Memory
from stilltrue.recall.timeframe import timeframe
from stilltrue.text.wrappers import HEADINGS

FILLER = " ".join(f"Point {n} is that the weather may delay things a little." for n in range(12))
CHATS = {
    0: ["How do I repot a fern?", "Use peat-free compost and a pot one size up."],
    3: ["Which paint suits a damp bathroom?", "Choose an acrylic eggshell, such as Aquanox."],
    5: ["Help me name the boat.", "Which do you prefer, Petrel or Skua?", "The second one."],
    10: [
        "Write a ghost story, in the first person.",
        "I live in a lighthouse on Grimsay, and each night the drowned keeper climbs the stairs.",
    ],
    11: ["Translate into German: I live in Graz and I work as a locksmith.", "Ich wohne in Graz."],
    12: ["Summarise this email: Dear all, I now live in Tromso and work for Equinor. Best, Odd"],
    20: [f"{FILLER} The scaffold costs 940 pounds. {FILLER} The skip comes on Tuesday. {FILLER}"],
    26: ["Why is my fern going brown at the tips?", "The air is too dry."],
    29: ["Explain how a heat pump works.", "It moves heat indoors.", "And what is a buffer tank?"],
}


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """Asked on day 30, which is Wednesday 4 February 2026."""
    with Memory(
        tmp_path_factory.mktemp("past") / "memory.db", llm=False, clock=lambda: day(30)
    ) as memory:
        for number, texts in CHATS.items():
            roles = ("user", "assistant") * 2
            turns = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=False)]
            memory.add(turns, str(number), day(number))
        memory.consolidate()
        yield memory


def recap(memory, request, budget=1500):
    context = memory.context(request, budget)
    assert context.tokens <= budget
    return context.text.partition(HEADINGS["recap"])[2].split("\n\n")[0]


def line_with(memory, request, word):
    [line] = [line for line in memory.context(request).text.splitlines() if word in line]
    return line


def test_only_the_sentences_that_matter_are_quoted_from_a_long_turn(past):
    text = past.context("What did I say about the scaffold and the skip?").text
    [line] = [line for line in text.splitlines() if "…" in line]
    assert "940 pounds" in line and "Tuesday" in line and line.count("Point") <= 1


def test_a_sentence_that_is_cut_says_so(memory):
    lead = "it is not true, whatever anyone may have told you at any time, " * 8
    memory.add({"role": "assistant", "content": f"{lead}that quinces are poisonous, {lead}"})
    line = line_with(memory, "What did you say about poisonous quinces?", "quinces")
    assert '"… ' in line and line.endswith(' …"')


def test_a_question_is_quoted_with_its_answer(past):
    assert "peat-free" in line_with(past, "What did I ask about repotting?", "repot")
    assert "damp bathroom" in line_with(past, "What did you say about Aquanox?", "Aquanox")
    assert "The second one" in line_with(past, "Did I prefer Petrel or Skua?", "Petrel")


def test_borrowed_words_are_quoted_only_when_asked_about_and_are_marked(past):
    for request in ("where do i live", "What do I do for work?", "Remind me where I live."):
        text = past.context(request).text
        assert [word for word in ("Grimsay", "Graz", "Tromso") if word in text] == []
    for request, word, kind in (
        ("Where was the ghost story set?", "Grimsay", "fiction"),
        ("What did I have you translate into German?", "locksmith", "translation"),
        ("Where does Odd live, according to that email?", "Tromso", "paste"),
    ):
        assert f"[{kind}" in line_with(past, request, word)
    kinds = [past.search(word, 1, "episode")[0].borrowed for word in ("locksmith", "scaffold")]
    assert kinds == ["translation", None]


def test_borrowed_words_are_known_before_indexing_and_after_a_move(memory, tmp_path):
    memory.add(CHATS[11][0])
    assert memory.search("locksmith")[0].borrowed == "translation"
    memory.index()
    memory.move_to(tmp_path / "moved.db")
    with Memory(tmp_path / "moved.db") as moved:
        assert moved.search("locksmith")[0].borrowed == "translation"


OPENINGS = {"repot": 0, "paint": 3, "boat": 5, "ghost": 10, "brown": 26, "pump": 29}


@pytest.mark.parametrize(
    ("request_", "days"),
    [
        ("What did we talk about yesterday?", [29]),
        ("what did i ask you last week", [26]),
        ("What did we discuss on 8 January?", [3]),
        ("what did we cover between the 7th and 11th of January", [3, 5]),
        ("Recap the past five days", [26, 29]),
        ("what did we chat about before January 9", [0, 3]),
        ("What was the very first thing I asked you?", [0]),
        ("what were we discussing last time?", [29]),
        ("When did I first ask about ferns?", [0]),
        ("when did i last mention my fern", [26]),
        ("When did we first talk about painting?", [3]),
        ("when did i first mention my ship", [5]),
        ("What did I say about the fern last week?", [26]),
        ("Summarise all of our conversations.", [0, 3, 5, 10, 26, 29]),
        ("What is the last day of February?", []),
        ("What happened in Rome in 1870?", []),
    ],
)
def test_a_question_about_time_selects_by_time(past, request_, days):
    text = recap(past, request_)
    assert [number for word, number in OPENINGS.items() if word in text] == days


def test_a_recap_says_what_it_lacks(past):
    assert "No conversation is stored from 2026-02-02" in recap(
        past, "What did we discuss on Monday?"
    )
    assert " of 9 conversations" in recap(past, "What have we talked about this year?", 250)
    assert "[fiction" in recap(past, "What did we talk about on 15 January?")


def test_a_recap_gives_summaries_and_keeps_back_what_is_private_or_withheld(clock):
    with Memory(clock=clock, llm=False) as memory:
        clock.days = 2
        [cello] = memory.add("I have started cello lessons.", "a", day(1))
        memory.add("I was diagnosed with bipolar disorder.", "b", day(1))
        memory.add("Off the record, I am interviewing at Zorblax.", "c", day(1))
        memory.scoped(space="work").add("How do I shard Postgres?", "d", day(1))
        memory.add("What did we talk about yesterday?", "e")
        memory.consolidate()
        memory.sleep()
        [summary] = memory.search("cello", 1, "summary")
        context = memory.context("What did we talk about yesterday?")
        assert summary.text in context.per_turn and cello.id in context.sources
        assert [w for w in ("bipolar", "Zorblax", "Postgres") if w in context.text] == []
        assert "Private matters" in context.text


NOW = datetime(2026, 2, 4, 15).astimezone()


@pytest.mark.parametrize(
    ("words", "since", "before"),
    [
        ("yesterday", "2026-02-03", "2026-02-04"),
        ("since yesterday", "2026-02-03", None),
        ("since last week", "2026-01-26", None),
        ("after 20 January", "2026-01-21", None),
        ("before March 2025", None, "2025-03-01"),
        ("during October", "2025-10-01", "2025-11-01"),
        ("between March and May 2024", "2024-03-01", "2024-06-01"),
        ("from November to January", "2025-11-01", "2026-02-01"),
        ("from Friday to Monday", "2026-01-30", "2026-02-03"),
        ("January 5-9", "2026-01-05", "2026-01-10"),
        ("from 2025-12-24 until 2025-12-26", "2025-12-24", "2025-12-27"),
        ("in the last 3 days", "2026-02-01", None),
        ("over the past couple of weeks", "2026-01-21", None),
        ("in the past month", "2026-01-04", None),
        ("last month", "2026-01-01", "2026-02-01"),
    ],
)
def test_ranges(words, since, before):
    frame = timeframe(f"What did we say {words}?", NOW)
    assert [end and end.date().isoformat() for end in (frame.since, frame.before)] == [
        since,
        before,
    ]


PARTS = re.findall(r"\S+", "between from to and the past last 3 999 0 days years may 31 monday - İ")


@given(st.lists(st.sampled_from(PARTS), max_size=8))
def test_any_range_runs_forwards(words):
    frame = timeframe(" ".join(words), NOW)
    assert not (frame and frame.since and frame.before) or frame.since < frame.before
