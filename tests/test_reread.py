import pytest
from click.testing import CliRunner
from conftest import day, fact_with

from stilltrue import Claim, Span
from stilltrue.cli import main
from stilltrue.consolidate import intake
from stilltrue.consolidate.draft import Words, draft_all
from stilltrue.records import Episode, Message, new_id


def as_first_released(memory, at, text, *fragments):
    """Store a message with runs of its words as facts, as the first release did."""
    episode = Episode(new_id("e"), text, "user", day(at), day(at))
    intake.store_messages(memory._store, [Message(episode, None)])
    for words in fragments:
        span = Span(episode.id, text.index(words), text.index(words) + len(words))
        kept = Words(words, episode, (span,), (Claim(words, 0.9, True, "own words"),))
        memory._keep(None, *draft_all(memory._engine.models, [kept], day(at)))


@pytest.fixture
def old(memory):
    as_first_released(memory, 0, "dinner ideas, no cilantro i hate it", "i hate it")
    as_first_released(memory, 1, "how do i get old messages onto my new pixel 9")
    as_first_released(memory, 2, "i live in leeds", "i live in leeds")
    as_first_released(memory, 90, "i moved to bristol", "i moved to bristol")
    return memory


def state(memory):
    return [(fact.text, fact.status, fact.locked) for fact in memory.facts(None)]


def test_fragments_become_whole_facts_and_undo_brings_them_back(old):
    before = state(old)
    assert old.reread(preview=True) == old.reread() == 3
    old.consolidate()
    assert [fact.text for fact in old.facts()] == [
        "I hate cilantro.",
        "I have a new Pixel 9.",
        "I moved to Bristol.",
    ]
    assert fact_with(old, "Leeds").status == "superseded"
    assert old.reread(preview=True) == 0
    old.undo()
    assert state(old) == before


def test_an_undo_stops_the_reading(old):
    before = state(old)
    old.reread()
    old.undo()
    old.consolidate()
    assert state(old) == before


def test_decisions_and_erasures_hold(old):
    as_first_released(old, 3, "i play the oboe", "i play the oboe")
    old.lock(fact_with(old, "bristol").id)
    old.reject(fact_with(old, "oboe").id)
    old.erase(fact_with(old, "leeds").id)
    old.reread()
    old.consolidate()
    assert fact_with(old, "bristol").locked
    assert fact_with(old, "oboe").status == "rejected"
    assert not any("leeds" in fact.text.lower() for fact in old.facts(None))


def test_reading_twice_doubles_nothing(old):
    for _ in range(2):
        old.reread()
        old.consolidate()
    assert len(fact_with(old, "cilantro").evidence) == 1
    assert len(old.facts(None)) == 4


def test_status_names_the_command_until_it_is_run(old):
    def run(command):
        return CliRunner().invoke(main, [command], catch_exceptions=False).output

    assert "stilltrue reread" in run("status")
    assert "Replaced 3" in run("reread")
    assert "stilltrue reread" not in run("status")
