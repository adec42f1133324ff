import pytest
from conftest import fact_with, tell
from hypothesis import given
from hypothesis import strategies as st

from stilltrue import InputError
from stilltrue.state.replay import replay
from stilltrue.store.facts import EventRow, FactRow


def test_correct(memory):
    old = memory.remember("My daughter is called Nora")
    new = memory.correct(old.id, "My daughter is called Noor")
    assert memory.facts() == [new]
    assert memory.why(old.id).fact.outdated_by == (new.id,)


def test_confirm_restores(memory):
    tell(memory, "I live in Leeds.", "I moved to Bristol.")
    assert memory.confirm(fact_with(memory, "Leeds").id).status == "current"


def test_rejecting_the_cause_restores(memory):
    tell(memory, "I live in Leeds.", "I moved to Bristol.")
    memory.reject(fact_with(memory, "Bristol").id)
    assert fact_with(memory, "Leeds").status == "current"


def test_a_lock_holds_until_unlocked(memory):
    home = memory.lock(memory.remember("I live in Leeds").id)
    memory.remember("I moved to Bristol")
    assert fact_with(memory, "Leeds").status == "current"
    memory.unlock(home.id)
    memory.remember("I moved to Cardiff")
    assert fact_with(memory, "Leeds").status == "superseded"


def test_why_shows_the_quote_the_score_and_the_history(memory):
    tell(memory, "Well, I live in Leeds. Any tips?", "I moved to Bristol.")
    why = memory.why(fact_with(memory, "Leeds").id)
    assert [quote.text for quote in why.quotes] == ["I live in Leeds."]
    assert [quote.text for quote in why.causes] == ["I moved to Bristol."]
    assert [event.action for event in why.history] == ["stated", "superseded"]
    assert why.fact.claims[0].score > 0.5


@pytest.mark.parametrize(
    "decide",
    [
        lambda memory, id: memory.settle(id, True),
        lambda memory, id: memory.settle(id, False),
        lambda memory, id: memory.correct(id, "I live in Cardiff"),
        lambda memory, id: memory.correct(id, "I keep bees"),
        lambda memory, id: memory.merge(id, fact_with(memory, "cello").id),
        lambda memory, id: memory.retract(id),
        lambda memory, id: memory.reject(id),
        lambda memory, id: memory.lock(id),
    ],
)
def test_undo_puts_everything_back(memory, decide):
    tell(memory, "I live in Leeds.", "I moved to Bristol.", "I play the cello.")
    before = memory.facts(None)
    decide(memory, fact_with(memory, "Bristol").id)
    assert memory.facts(None) != before
    memory.undo()
    assert memory.facts(None) == before
    with pytest.raises(InputError, match="no decision"):
        memory.undo()


def test_undo_goes_back_one_step_at_a_time(memory):
    home, cello = map(memory.remember, ("I live in Leeds", "I play the cello"))
    memory.lock(home.id)
    memory.unlock(home.id)
    memory.reject(cello.id)
    assert memory.undo(home.id).locked
    assert memory.undo() == cello
    assert memory.undo() == home


def test_undoing_a_correction_keeps_a_fact_that_was_known_before(memory):
    tell(memory, "I play the cello.", "I keep bees.")
    before = memory.facts()
    memory.correct(before[0].id, "I keep bees")
    memory.undo()
    assert memory.facts() == before


def test_merge_keeps_the_evidence_of_both(memory):
    episodes = tell(memory, "I play the cello.", "I'm a cellist in an orchestra.")
    first, second = memory.facts()
    kept = memory.merge(first.id, second.id)
    assert memory.facts() == [kept] and set(kept.sources) == {each.id for each in episodes}
    assert [each.fact.id for each in memory.forecast()] == [kept.id]
    for pair in ((first.id, second.id), (second.id, first.id), (second.id, second.id)):
        with pytest.raises(InputError, match="Name two facts"):
            memory.merge(*pair)


def test_a_retracted_fact_is_held_for_the_user_alone(memory):
    tell(memory, "I live in Leeds.", "I moved to Bristol.")
    move = memory.retract(fact_with(memory, "Bristol").id, actor="helper")
    assert [fact.text for fact in memory.facts()] == ["I live in Leeds."]
    assert "Bristol" not in memory.context("Where do I live?").text
    assert [question.id for question in memory.review(kind="held")] == [move.id]
    with pytest.raises(InputError, match="no open doubt"):
        memory.settle(move.id, True, actor="helper")
    memory.settle(move.id, True)
    assert [fact.text for fact in memory.facts()] == ["I moved to Bristol."]


@pytest.mark.parametrize(("answer", "status"), [(True, "current"), (False, "superseded")])
def test_an_agent_settles_a_doubt(memory, answer, status):
    tell(memory, "I take the 42 bus to work.", "I just moved to Singapore.")
    [doubt] = memory.review(kind="doubt")
    assert [quote.text for quote in doubt.quotes] == ["I just moved to Singapore."]
    assert memory.settle(doubt.id, answer, actor="helper").status == status
    assert memory.review(kind="doubt") == []
    assert memory.undo(doubt.id).status == "doubted"


@given(st.lists(st.sampled_from(["doubted", "superseded", "confirmed"]), max_size=8), st.data())
def test_the_order_of_learning_does_not_matter(actions, data):
    fact = FactRow(1, "f", "text", "state", "home", "user", "user", 0, 0, 0, *[None] * 9)
    events = [
        EventRow(n, "f", action, n, 99, "built-in", "", f"e{n}", 0, 1, f"f{n}", None, None, None)
        for n, action in enumerate(actions, 1)
    ]
    result = replay(fact, data.draw(st.permutations(events)), (), {})
    assert result == replay(fact, events, (), {})
    assert len(result.causes) <= 3
    assert (result.status == "current") == (not actions or actions[-1] == "confirmed")


def test_an_agent_cannot_end_the_users_word_on_its_own_report(memory):
    tell(memory, "I live in Leeds.")
    memory.report("I moved to Bristol", "I moved to Bristol last week", "claude")
    home = fact_with(memory, "Leeds")
    assert home.status == "doubted"
    with pytest.raises(InputError, match="Only a report"):
        memory.settle(home.id, False, "claude")
    assert memory.settle(home.id, False).status == "superseded"
