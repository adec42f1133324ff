"""Looking through everything that was said and decided."""

import pytest
from conftest import day, fact_with

from stilltrue import InputError, Memory, NotFoundError


def openings(memory, *args, **options):
    return [each.opening.text for each in memory.conversations(*args, **options).found]


def test_pages_hold_each_conversation_once_and_no_other_space_or_user(memory):
    assert memory.conversations().total == 0
    work = memory.scoped(space="work")
    memory.add(["Bees swarm.", "Wasps sting."], "insects", day(3))
    memory.add(["Alone.", "Apart."], at=day(2))
    [ours, _] = work.add(["Ship it.", "Test it."], at=day(1))
    memory.scoped(user="ben").add("Bees dance.")
    assert openings(memory) == ["Apart.", "Alone.", "Bees swarm."]
    paged = [text for offset in (0, 2, 4, 6) for text in openings(work, offset=offset, limit=2)]
    assert paged == ["Test it.", "Ship it.", *openings(memory)]
    assert [openings(memory, words) for words in ("wasp", "insects", "bees sting", "the")] == [
        ["Wasps sting."],
        ["Bees swarm."],
        [],
        [],
    ]
    assert [turn.text for turn in work.transcript(ours.id).found] == ["Ship it."]
    with pytest.raises(NotFoundError):
        memory.transcript(ours.id)
    with pytest.raises(InputError, match="offset"):
        memory.conversations(offset=-1)


def test_hidden_words_are_neither_shown_nor_found_and_the_reason_is_given(memory):
    said = ["Off the record, I am leaving Acme.", {"role": "assistant", "content": "Leaving Acme?"}]
    [first, _] = memory.add(said, "job")
    [secret] = memory.add("My password is hunter2secret!")
    [excluded] = memory.add("I am allergic to peanuts.")
    memory.exclude("allergy")
    turns = [
        turn for each in (first, secret, excluded) for turn in memory.transcript(each.id).found
    ]
    assert [turn.hidden for turn in turns] == [
        ("withheld",),
        ("withheld",),
        ("secret",),
        ("topic",),
    ]
    listed = memory.conversations()
    assert [each.withheld for each in listed.found] == [0, 0, 2]
    for word, episode in (("Acme", first), ("hunter2secret", secret), ("peanuts", excluded)):
        assert word not in repr((listed, turns))
        assert memory.conversations(word).total == memory.transcript(episode.id, word).total == 0


def test_each_decision_is_undone_by_its_own_id(memory):
    fact = memory.remember("I keep bees on the roof.")
    memory.lock(fact.id)
    memory.confirm(fact.id)
    memory.scoped(space="work").reject(memory.scoped(space="work").remember("I lead a team.").id)
    confirmed, locked = memory.decisions()
    assert (confirmed.action, locked.action, locked.about) == ("confirmed", "locked", fact.id)
    assert not memory.undo(locked.id).locked
    assert memory.decisions() == [confirmed]
    for id in (locked.id, memory.scoped(space="work").decisions()[0].id):
        with pytest.raises(InputError, match="no decision"):
            memory.undo(id)


def test_the_links_of_a_rejected_thread_go_with_it_and_come_back_with_it(clock):
    def links():
        return [each.status for each in memory.inferences("edge") if each.facet == "narrative"]

    with Memory(clock=clock) as memory:
        for text in ("I finished my novel Saltmarsh.", "I printed Saltmarsh for my writing group."):
            memory.remember(text)
            clock.days += 30
        memory.sleep()
        assert links() == ["proposed"]
        memory.reject(memory.inferences("thread")[0].id)
        assert links() == []
        memory.remember("I sent Saltmarsh to three literary agents.")
        memory.sleep()
        assert links() == [] and fact_with(memory, "agents").status == "current"
        memory.undo(memory.decisions()[0].id)
        assert links() == ["confirmed", "confirmed"]


def test_including_a_topic_reads_what_was_said_meanwhile_on_that_topic_alone(memory):
    for topic in ("allergy", "pets"):
        memory.exclude(topic)
    memory.add("I live in Leeds. I am allergic to peanuts.", "one")
    memory.add("I have a cat called Miso.", "two")
    memory.consolidate()
    assert memory.forgotten() == []
    memory.include("allergy")
    memory.exclude("allergy")  # before it was read again
    memory.consolidate()
    assert [fact.topic for fact in memory.facts(None)] == ["home"]
    memory.include("allergy")
    memory.consolidate()
    assert sorted(fact.topic for fact in memory.facts(None)) == ["allergy", "home"]
    assert "peanuts" in memory.search("peanuts", kind="episode")[0].text
    assert "Miso" not in repr(memory.search("Miso"))
