import json
import sqlite3
from itertools import count

import pytest
from click.testing import CliRunner
from conftest import day, fact_with, tell
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stilltrue import InputError, Memory, NotFoundError
from stilltrue.cli import main
from stilltrue.records.sleep import Slept
from stilltrue.text.wrappers import HEADINGS

RUNS = (
    "I go running along the canal every morning.",
    "I usually go running with my neighbour Odile before work.",
    "I go running in the hills on Sundays, about 12 km.",
)
CAUSE = "my office moved to croydon so i bought a folding bike"
ASKED = "Plan my running for next week"
INFERRED = HEADINGS["inferred"]


def everything(memory):
    return memory.inferences(limit=10_000)


def habit(memory):
    [found] = memory.inferences("abstraction")
    return found


def correct(memory, number, words, **fields):
    turns = [{"role": "assistant", "content": "Here it is."}, {"role": "user", "content": words}]
    added = memory.add([turns[0], turns[1] | fields], f"chat {number}", day(number))
    memory.consolidate()
    return added[1]


@pytest.fixture
def runner(memory):
    tell(memory, *RUNS, CAUSE, gap=3)
    memory.sleep()
    return memory


@pytest.fixture
def unsure(memory):
    tell(memory, *RUNS[:2], gap=3)
    memory.sleep()
    return memory


def test_a_hypothesis_stays_out_of_the_context_until_the_user_confirms_it(unsure):
    proposed = habit(unsure)
    assert (proposed.facet, proposed.status) == ("habit", "proposed")
    assert INFERRED not in unsure.context(ASKED).text
    assert [question.id for question in unsure.review(kind="proposal")] == [proposed.id]
    with pytest.raises(InputError, match="Only the user"):
        unsure.settle(proposed.id, True, actor="agent")
    assert unsure.settle(proposed.id, True).confirmed_by == "user"
    unsure.rebuild()
    assert f"{INFERRED}\n- {proposed.text}" in unsure.context(ASKED).per_turn
    assert unsure.undo().status == "proposed"
    assert INFERRED not in unsure.context(ASKED).text


def test_three_sittings_confirm_and_one_does_not(runner):
    assert habit(runner).confirmed_by == "evidence"
    assert INFERRED in runner.context(ASKED).text
    assert INFERRED not in runner.context("How do I sort a list in Python?").text
    assert runner.why(habit(runner).id).quotes[0].text in RUNS[0]
    hasty = runner.scoped(user="hasty")
    tell(hasty, *RUNS, gap=0)
    hasty.sleep()
    assert not hasty.inferences("abstraction")


def test_a_second_sleep_adds_nothing_and_a_rebuild_or_restore_changes_nothing(runner, tmp_path):
    runner.reject(runner.inferences("edge")[0].id)
    runner.sleep()
    before = everything(runner), runner.context(ASKED, now=day(9))
    with Memory() as reopened:
        assert reopened.sleep() == Slept()
        reopened.rebuild()
        assert (everything(reopened), reopened.context(ASKED, now=day(9))) == before
    with Memory(tmp_path / "other.db") as restored:
        restored.import_export(runner.export(tmp_path / "export"))
        assert (everything(restored), restored.context(ASKED, now=day(9))) == before


@pytest.mark.parametrize("kind", ["abstraction", "edge"])
def test_the_database_refuses_a_rejected_inference(runner, own_store, kind):
    id = runner.inferences(kind)[0].id
    with sqlite3.connect(own_store) as db:
        row = db.execute("SELECT * FROM inferences WHERE id = ?", [id]).fetchone()
    assert runner.reject(id).status == "rejected"
    with pytest.raises(sqlite3.IntegrityError, match="rejected"), db:
        db.execute(f"INSERT INTO inferences VALUES ({','.join('?' * len(row))})", row)
    with pytest.raises(sqlite3.IntegrityError, match="append-only"), db:
        db.execute("DELETE FROM verdicts")
    db.close()
    runner.rebuild()
    assert [each.id for each in runner.inferences(status="rejected")] == [id]
    assert runner.undo(id).status in ("proposed", "confirmed")


def test_a_rejected_abstraction_does_not_return_under_another_id(runner):
    rejected = runner.reject(habit(runner).id)
    runner.add("I go running in the park every evening.", at=day(-20))
    runner.consolidate()
    runner.sleep()
    assert runner.inferences("abstraction") == [rejected]


@pytest.mark.parametrize("how", ["correct", "reject", "exclude", "erase"])
def test_what_loses_its_basis_is_withdrawn_without_a_sleep(runner, own_store, how):
    fact = fact_with(runner, "Odile")
    if how == "correct":
        runner.correct(fact.id, "I swim alone before work.")
        assert habit(runner).status == "withdrawn"
    else:
        getattr(runner, how)(fact.topic if how == "exclude" else fact.id)
        assert "Odile" not in repr((everything(runner), runner.audit()))
    assert INFERRED not in runner.context(ASKED).text
    assert "Odile" not in repr(runner.search("running with Odile", kind="summary"))
    if how == "erase":
        assert not any(b"Odile" in f.read_bytes() for f in own_store.parent.glob("memory.db*"))


def test_spaces_and_other_speakers_are_kept_apart(memory):
    work = memory.scoped(space="work")
    tell(work, *RUNS, gap=3)
    other = memory.scoped(user="other")
    tell(other, *({"role": "user", "name": "Sam", "content": text} for text in RUNS), gap=3)
    memory.sleep(), other.sleep()
    assert not everything(memory)
    assert not memory.search("running", kind="summary")
    with pytest.raises(NotFoundError):
        memory.why(habit(work).id)
    assert not other.inferences("abstraction")
    assert all(each.text.startswith("Sam said") for each in other.inferences("summary"))


def test_summaries_are_searchable_and_hold_no_secret_or_withheld_word(memory):
    memory.add("My password is hunter2xyz9\nHow do I prune an old apple tree?", "garden", day(0))
    memory.add("Can you explain how lattice cryptography works?", "maths", day(1))
    memory.add("Don't remember this: I am interviewing at Zenith Labs.", "job", day(2))
    memory.consolidate()
    memory.sleep()
    [hit] = memory.search("pruning fruit trees", k=1, kind="summary")
    assert hit.text == 'The user asked: "How do I prune an old apple tree?".'
    assert not any(word in repr(everything(memory)) for word in ("hunter2", "Zenith"))
    assert "summary" not in {hit.kind for hit in memory.search("apple tree")}


def test_only_the_owners_repeated_corrections_become_a_response_pattern(memory):
    for number in range(3):
        correct(memory, 10 + number, "No more emojis.", name="Sam")
        correct(memory, 20 + number, "Stop using bullet points.", origin="document")
        correct(memory, 30 + number, "My commute is too long.")
    said = ("That's way too long.", "Shorter please.", "No, make it more concise")
    turns = [correct(memory, number, words) for number, words in enumerate(said)]
    memory.sleep()
    [pattern] = memory.inferences("response")
    assert pattern.sources == tuple(turn.id for turn in turns)
    assert "asked for shorter answers" in memory.context("What is a monad?").text
    memory.erase(turns[0].id)
    assert "shorter answers" not in memory.context("What is a monad?").text


def test_only_a_confirmed_edge_conducts(memory):
    tell(memory, CAUSE)
    memory.sleep()
    bike = fact_with(memory, "bike")
    [edge] = [each for each in memory.links(bike.id) if each.facet == "causal"]
    assert edge.status == "proposed"
    assert not memory.why(bike.id, "Croydon").path
    memory.confirm(edge.id)
    assert memory.why(bike.id, "Croydon").path == (edge.text,)
    hits = memory.search("Croydon", kind="fact", spread=True)
    assert hits[1].path == (hits[0].id, edge.id, bike.id)
    assert not any(hit.path for hit in memory.search("Croydon"))


def test_activation_follows_a_name_that_two_facts_share(memory):
    first, second = map(memory.remember, ["My sister is called Odile.", "I lent Odile a tent."])
    hits = memory.search("sister", kind="fact", spread=True)
    assert [hit.path for hit in hits] == [(), (first.id, second.id)]


SAYINGS = (*RUNS, "I live in Leeds.", "I moved to Lisbon last week.", "Lisbon has great coffee.")
STEPS = st.tuples(
    st.sampled_from(["say", "say", "say", "confirm", "reject", "undo", "erase", "deny"]),
    st.integers(0, 5),
)
users = count()


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=4, max_size=9))
def test_sleeping_after_each_step_agrees_with_a_rebuild(memory, steps):
    memory, rejected = memory.scoped(user=f"user{next(users)}"), set()
    for number, (step, choice) in enumerate([("say", 0), ("say", 1), *steps]):
        facts = memory.facts()
        live = [each for each in everything(memory) if each.status != "rejected"]
        if step == "say":
            memory.add(SAYINGS[choice], at=day(number * 7 % 11))
        elif step in ("erase", "deny") and facts:
            (memory.erase if step == "erase" else memory.reject)(facts[choice % len(facts)].id)
        elif step == "undo" and (shown := memory.inferences(status="rejected")):
            rejected.discard(memory.undo(shown[0].id).id)
        elif step in ("confirm", "reject") and live:
            decided = getattr(memory, step)(live[choice % len(live)].id)
            rejected |= {decided.id} if step == "reject" else set()
        memory.consolidate()
        memory.sleep()
    before = everything(memory)
    assert memory.sleep() == Slept()
    memory.rebuild()
    assert everything(memory) == before
    assert all(each.status == "rejected" for each in before if each.id in rejected)


def test_sleep_is_not_use_and_the_audit_finds_what_is(runner):
    runner.rebuild()
    assert not runner.audit().over_retrieved
    [hit] = runner.search("Odile", k=1, kind="fact")
    audit = runner.audit()
    assert [each.id for each in audit.over_retrieved] == [hit.id]
    assert sum(author.facts for author in audit.authors) == len(runner.facts())


def test_bad_input_is_named(runner):
    for call in (
        lambda: runner.inferences(kind="dream"),
        lambda: runner.inferences(status="true"),
        lambda: runner.lock(habit(runner).id),
        lambda: runner.undo(habit(runner).id),
    ):
        with pytest.raises(InputError):
            call()
    for verb in (runner.why, runner.confirm, runner.links, runner.revert):
        with pytest.raises(NotFoundError):
            verb("i_0")


def test_the_commands(unsure):
    def run(*arguments, **options):
        result = CliRunner().invoke(main, arguments, **options)
        assert result.exit_code == 0, result.output
        return result.output

    id = habit(unsure).id
    assert "0 added" in run("sleep")
    assert json.loads(run("rebuild", "--json"))["added"] == len(everything(unsure))
    assert id in run("inferences", "--kind", "abstraction")
    assert id in run("links", fact_with(unsure, "Odile").id)
    assert "2 separate sittings" in run("why", id)
    assert "summary" in run("search", "canal", "--kind", "summary")
    assert "rejected" in run("reject", id)
    assert "proposed" in run("undo")
    assert "built-in" in run("audit")
