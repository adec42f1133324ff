from itertools import count

import pytest
from conftest import Clock, day, fact_with
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stilltrue import Memory

LIFE = (
    "I live in Leeds.",
    "I am allergic to peanuts and shellfish.",
    "I moved to Bristol.",
    "I ran a marathon yesterday.",
    "I'm in Rome until Friday.",
    "I take the 42 bus to work.",
)
TYPED = (
    "I am allergic to shellfish.",
    "I live in Leeds.",
    "i live in LEEDS",
    "I moved to Cardiff.",
    "I keep bees.",
    "I ran a half marathon yesterday.",
)
DAYS = range(-5, 90, 6)


def live(memory, clock, *statements):
    for text in statements:
        memory.remember(text)
        clock.days += 10


@pytest.fixture
def memory(clock):
    with Memory(clock=clock) as opened:
        yield opened


def days_held(memory, id):
    believed = ("current", "doubted")
    then = ((n, memory.facts(None, as_of=day(n))) for n in DAYS)
    return {n for n, facts in then if any(f.id == id and f.status in believed for f in facts)}


def state(memory):
    return (
        memory.facts(None, implied=True),
        [memory.facts(None, as_of=day(n)) for n in DAYS],
        memory.review(),
        memory.decisions(),
        memory.forgotten(),
        memory.context("Where do I live, and what can I eat?", preview=True).text,
    )


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """Makes a fresh copy of one life, without reading it again."""
    folder, clock, numbers = tmp_path_factory.mktemp("life"), Clock(), count()
    with Memory(folder / "life.db", llm=False, clock=clock) as memory:
        live(memory, clock, *LIFE)
        memory.index()
        export = memory.export(folder / "export")

        def copy():
            other = memory.scoped(f"copy{next(numbers)}")
            other.import_export(export)
            return other

        yield copy


PLACES = st.integers(0, 20)
DECISIONS = st.lists(
    st.tuples(st.sampled_from(["confirm", "lock", "reject", "retract"]), PLACES),
    max_size=2,
    unique_by=lambda each: each[1] % len(LIFE),
)


@settings(max_examples=10)
@given(DECISIONS, st.lists(st.tuples(PLACES, st.sampled_from(TYPED)), min_size=1, max_size=2))
@example([], [(1, TYPED[0]), (0, TYPED[2])])
@example([("reject", 0)], [(2, TYPED[1])])
def test_typed_words_take_the_old_period_and_undo_is_exact(lived, decisions, corrections):
    memory = lived()
    facts = memory.facts(None)
    for verb, place in decisions:
        getattr(memory, verb)(facts[place % len(facts)].id)
    earlier = []
    for place, text in corrections:
        in_use = [f for f in memory.facts(None) if days_held(memory, f.id)]
        old = in_use[place % len(in_use)]
        period, others = days_held(memory, old.id), {f.text.lower() for f in memory.facts()}
        earlier.append(state(memory))
        new = memory.correct(old.id, text)
        assert new.text == text and new.locked == old.locked
        assert days_held(memory, old.id) == set()
        if f"{text.lower().rstrip('.')}." in others or text.lower() in others:  # the two are joined
            assert days_held(memory, new.id) >= period
        else:
            assert days_held(memory, new.id) == period
    while earlier:
        memory.undo()
        assert state(memory) == earlier.pop()


def test_words_that_say_less_are_no_repeat(memory):
    old = memory.remember("I am allergic to peanuts and shellfish.")
    new = memory.correct(old.id, "I am allergic to shellfish.")
    assert memory.facts() == [new] and new.text == "I am allergic to shellfish."


def test_mending_an_ended_fact_leaves_the_present_alone(memory, clock):
    live(memory, clock, "I live in Leeds.", "I moved to Bristol.")
    old, present = fact_with(memory, "Leeds"), memory.facts()
    new = memory.correct(old.id, "I live in Leek.")
    assert memory.facts() == present
    assert (new.status, new.valid_from, new.valid_to) == ("superseded", day(0), day(10))
    assert new.outdated_by == old.outdated_by
    assert [fact.text for fact in memory.facts(as_of=day(5))] == ["I live in Leek."]


def test_what_the_old_words_ended_is_ended_by_the_new_unless_they_say_otherwise(memory, clock):
    live(memory, clock, "I live in Leeds.", "I moved to Bristol.")
    new = memory.correct(fact_with(memory, "Bristol").id, "I moved to Cardiff.")
    home = fact_with(memory, "Leeds")
    assert (home.status, home.valid_to, home.outdated_by) == ("superseded", day(10), (new.id,))
    memory.correct(new.id, "I keep bees.")
    assert fact_with(memory, "Leeds").status == "current"


def test_undo_restores_what_the_new_words_ended(memory, clock):
    live(memory, clock, "I live in Leeds.", "I keep bees.")
    before = memory.facts(None)
    memory.correct(before[1].id, "I moved to Bristol.")
    assert fact_with(memory, "Leeds").status == "superseded"
    memory.undo()
    assert memory.facts(None) == before


def test_a_corrected_date_is_taken_as_typed(memory):
    old = memory.remember("I have lived in Leeds since 2019.")
    new = memory.correct(old.id, "I have lived in Leeds since 2021.")
    assert new.valid_from.astimezone().year == 2021
    trip = memory.remember("I'm in Rome until 9 January.")
    longer = memory.correct(trip.id, "I'm in Rome until 19 January.")
    assert (longer.expires_at - trip.expires_at).days == 10


def test_correcting_an_earlier_wording_corrects_the_latest(memory):
    old = memory.remember("My daughter is called Nora.")
    memory.correct(old.id, "My daughter is called Noor.")
    assert [memory.correct(old.id, "My daughter is called Nur.")] == memory.facts()


def order(memory, message):
    memory.add(message, "chat")
    memory.consolidate()


@pytest.mark.parametrize(
    ("old", "message", "new"),
    [
        (
            "I am allergic to peanuts and shellfish.",
            "Change the bit about my allergy to say I'm allergic to shellfish.",
            "I'm allergic to shellfish.",
        ),
        ("I live in Derby.", "In your memory, change Derby to Dudley.", "I live in Dudley."),
        (
            "I work as a nurse.",
            "Please correct what you have about my job: I work as a midwife",
            "I work as a midwife.",
        ),
    ],
)
def test_an_order_in_chat_is_a_correction(memory, clock, old, message, new):
    live(memory, clock, "I keep bees.", old)
    before = memory.facts(None)
    order(memory, message)
    assert [fact.text for fact in memory.facts()] == ["I keep bees.", new]
    assert memory.facts()[1].valid_from == before[1].valid_from
    assert [each.code for each in memory.decisions()] == ["corrected"]
    memory.undo()
    assert memory.facts(None) == before and memory.forgotten() == []


@pytest.mark.parametrize(
    "message",
    [
        "Change the bit about my bees to sound funnier.",
        "Change the bit about my salary to say I earn 50k.",
        {"role": "user", "name": "Ben", "content": "Change the bit about bees to wasps."},
    ],
)
def test_an_order_that_is_not_the_owners_or_names_no_fact_corrects_nothing(memory, message):
    bees = memory.remember("I keep bees.")
    order(memory, message)
    assert memory.why(bees.id).fact.status == "current"
    assert memory.decisions() == memory.forgotten() == []


def test_rejecting_a_correction_does_not_bring_back_the_words_that_were_wrong(memory, clock):
    live(memory, clock, "I live in Leeds.", "I moved to Bristol.")
    memory.reject(memory.correct(fact_with(memory, "Bristol").id, "I moved to Bath.").id)
    assert [fact.text for fact in memory.facts()] == ["I live in Leeds."]
