import json
import time
from datetime import timedelta

import pytest
from click.testing import CliRunner
from conftest import day, fact_with, tell
from hypothesis import given
from hypothesis import strategies as st

from stilltrue import Memory
from stilltrue.cli import main
from stilltrue.consolidate.admission import Admission
from stilltrue.forecast import heal
from stilltrue.text import checkins

ASK = "ask this once"


@pytest.fixture
def memory(clock):
    with Memory(clock=clock) as opened:
        yield opened


@pytest.fixture
def overlooked(memory, clock, monkeypatch):
    """Say things a year apart while the first look for changes finds nothing."""

    def say(*messages):
        with monkeypatch.context() as patch:
            patch.setattr(Admission, "compare", lambda *_: [])
            tell(memory, *messages, gap=365)
        clock.days = 365 * len(messages)

    return say


def done(repairs):
    return [(repair.action, repair.fact.text) for repair in repairs]


def reply(memory, question, answer):
    memory.add([{"role": "assistant", "content": question}, {"role": "user", "content": answer}])
    memory.consolidate()


@pytest.mark.parametrize(
    ("earlier", "later", "action", "status"),
    [
        ("I work at Acme.", "I quit my job at Acme.", "superseded", "superseded"),
        ("I work at Acme.", "I still work at Acme as an engineer.", "confirmed", "current"),
        (
            "I run five kilometres every morning.",
            "Six more weeks in this cast, and the crutches have rubbed my palms raw.",
            "doubted",
            "doubted",
        ),
    ],
)
def test_a_repair_is_audited_and_its_undo_holds(memory, overlooked, earlier, later, action, status):
    overlooked(earlier, later)
    before = memory.facts(None)[0]
    assert (action, before.text) in done(memory.heal())
    why = memory.why(before.id)
    assert why.fact.status == status and why.fact != before
    [repair] = [event for event in why.history if event.action == action]
    assert repair.actor == "heal" and repair.reason and repair.span
    assert memory.undo(before.id) == before
    tell(memory, "I have a cat.")
    memory.heal()
    assert memory.why(before.id).fact == before


def test_the_latest_word_decides(memory, overlooked):
    overlooked("I live in Leeds.", "I live in Bristol.", "I still live in Leeds.")
    memory.heal()
    assert memory.facts(None)[0].status == "current"
    assert fact_with(memory, "Bristol").status == "superseded"


def test_risk_times_use_sets_the_order(memory, overlooked, monkeypatch):
    overlooked(
        "I live in Leeds.", "I drive a Honda Civic.", "I moved to Bristol.", "I sold the Civic."
    )
    monkeypatch.setattr(heal, "MOST_VERIFIED", 1)
    risks = [each.fact.text for each in memory.forecast(30)]
    assert risks.index("I drive a Honda Civic.") < risks.index("I live in Leeds.")
    for _ in range(20):
        memory.search("I live in Leeds", k=1, kind="fact")
    assert done(memory.heal())[0] == ("superseded", "I live in Leeds.")
    assert fact_with(memory, "Honda").status == "current"
    assert done(memory.heal())[0] == ("superseded", "I drive a Honda Civic.")


def test_an_expiry_is_recorded_once_and_can_be_undone(memory, clock):
    away = memory.remember("I'm staying in Rome until March")
    clock.days = 200
    assert done(memory.heal()) == [("expired", away.text)]
    assert memory.heal() == []
    assert memory.undo(away.id).status == "current"
    assert memory.heal() == [] and memory.why(away.id).fact.status == "current"


def test_a_forecast_alone_only_queues_a_question_and_shows_the_age(memory, clock):
    tell(memory, "I'm renting in Leeds.", "I was born in York.", gap=0)
    assert "last confirmed" not in memory.context("Where do I live?").text
    clock.days = 3700
    assert memory.forecast()[0].risk > 0.7
    [repair] = memory.heal()
    assert (repair.action, repair.question) == ("queued", "Are you still renting in Leeds?")
    assert len(memory.facts()) == 2
    aged = [line for line in memory.context("Hi").text.splitlines() if "last confirmed" in line]
    assert len(aged) == 1 and "10 years ago) I" in aged[0] and "renting" in aged[0]


def test_a_locked_fact_is_left_alone(memory, overlooked):
    overlooked("I work at Acme.", "I quit my job at Acme.")
    job = memory.lock(memory.facts()[0].id)
    assert job.id not in {repair.fact.id for repair in memory.heal()}
    assert job.id not in {question.id for question in memory.review()}
    reply(memory, "Still at Acme?", "No.")
    assert memory.why(job.id).fact == job


def test_a_check_in_waits_for_its_topic_and_never_nags(memory, clock):
    tell(memory, "I work at Acme.", "I'm renting in Leeds.", gap=0)
    clock.days = 1000
    assert [repair.action for repair in memory.heal()] == ["queued", "queued"]
    work, home = "Help me ask for a raise at Acme", "Is my rent in Leeds too high?"
    assert ASK not in memory.context("What is a prime number?").text
    assert memory.context(work).text.count("Do you still work at Acme?") == 1
    clock.days += 1
    assert ASK not in memory.context(work).text + memory.context(home).text
    clock.days += 3
    assert "Are you still renting in Leeds?" in memory.context(home).text
    clock.days += 100
    assert memory.heal() == []
    assert ASK not in memory.context(work).text + memory.context(home).text


def test_a_question_that_was_put_and_ignored_is_not_offered_again(memory, clock):
    tell(memory, "I work at Acme.")
    clock.days = 1000
    memory.heal()
    assert ASK in memory.context("My job at Acme").text
    reply(memory, "Do you still work at Acme?", "Just fix the formula, please.")
    assert ASK not in memory.context("My job at Acme").text


def test_few_questions_wait_at_once_and_one_undone_stays_so(memory, clock):
    said = ["I work at Acme.", "I'm renting in Leeds.", "I have an iPhone.", "I'm dating Sam."]
    tell(memory, *said, gap=0)
    clock.days = 1000
    first, *_ = queued = memory.heal()
    assert len(queued) == heal.MOST_WAITING and memory.heal() == []
    memory.undo(first.fact.id)
    [last] = memory.heal()
    assert last.fact.id not in {repair.fact.id for repair in queued}
    assert first.question not in memory.context(first.fact.text).text


@pytest.mark.parametrize(
    ("question", "answer", "current", "confirmed"),
    [
        ("Still at Acme?", "yes", ["I work at Acme."], True),
        ("Still at Acme?", "no, Globex now", ["I work at Globex."], False),
        ("One thing first: are you still with Acme?", "Sadly not.", [], False),
        ("Still at Acme? And shall I book the room?", "yes", ["I work at Acme."], False),
        ("Do you still want me to email Acme?", "no", ["I work at Acme."], False),
        ("Does Maria still work at Acme?", "no", ["I work at Acme."], False),
        ("Is Acme still hiring?", "no", ["I work at Acme."], False),
        ("Aren't you still at Acme?", "no", ["I work at Acme."], False),
        ("Still at Acme?", "Yeah right.", ["I work at Acme."], False),
    ],
)
def test_an_answer_settles_only_its_question(memory, clock, question, answer, current, confirmed):
    tell(memory, "I work at Acme.")
    clock.days = 1000
    memory.heal()
    reply(memory, question, answer)
    assert [fact.text for fact in memory.facts()] == current
    assert (fact_with(memory, "Acme").confirmed_at == clock()) == confirmed


def test_reading_a_bare_no_again_ends_nothing(memory, clock):
    tell(memory, "I work at Acme.")
    clock.days = 1000
    reply(memory, "Is Acme still hiring?", "no")
    before = memory.facts(None)
    memory.reread()
    memory.consolidate()
    memory.heal()
    assert memory.facts(None) == memory.facts() == before


def test_a_plain_yes_tells_what_was_not_known(memory):
    reply(memory, "Are you still living in Leeds?", "Yes.")
    assert fact_with(memory, "Leeds").status == "current"


@pytest.mark.parametrize("said", ["I don't eat fish", "Acme is my client", "My dad lives in Hull"])
def test_a_no_to_its_own_question_ends_the_fact_until_undone(memory, clock, said):
    fact = memory.remember(said)
    clock.days = 1000
    reply(memory, checkins.question_about(said), "No.")
    assert memory.facts() == []
    assert memory.undo(fact.id) == fact


@pytest.mark.parametrize("answer", ["Yes.", "Yeah!"])
def test_undoing_a_yes_takes_back_the_confirmation(memory, clock, answer):
    job = memory.remember("I work at Acme")
    clock.days = 1000
    reply(memory, "Still at Acme?", answer)
    assert [event.action for event in memory.why(job.id).history] == ["stated", "confirmed"]
    assert [memory.undo(job.id)] == memory.facts() == [job]


def test_an_answer_is_cited_once_for_its_new_value(memory, clock):
    memory.remember("I work at Acme")
    clock.days = 1000
    reply(memory, "Still at Acme?", "No, Globex now. My sister plays the oboe.")
    job, oboe = memory.facts()
    assert [quote.text for quote in memory.why(job.id).quotes] == ["No, Globex now"]
    assert oboe.text == "My sister plays the oboe."


def test_a_new_value_that_fits_no_old_wording_is_still_a_whole_fact(memory, clock):
    memory.remember("I have worked at Acme since 2019")
    clock.days = 1000
    reply(memory, "Do you still work at Acme?", "No, Globex now.")
    assert [fact.text for fact in memory.facts()] == ["I work at Globex now."]


def test_undoing_an_answer_takes_back_its_new_value(memory, clock):
    job = memory.remember("I work at Acme")
    clock.days = 1000
    reply(memory, "Still at Acme?", "No, Globex now.")
    assert [memory.undo(job.id)] == memory.facts() == [job]


def test_a_no_does_not_end_a_fact_that_also_says_no(memory, clock):
    fact = memory.remember("I don't eat fish")
    clock.days = 1000
    reply(memory, "Do you still eat fish?", "No.")
    assert memory.facts() == [fact]


@pytest.mark.parametrize(
    ("statement", "question"),
    [
        ("I need to renew my passport soon", "Do you still need to renew your passport?"),
        ("I've been learning Welsh for a year", "Are you still learning Welsh?"),
        ("I walk 7,500 steps a day", "Do you still walk 7,500 steps a day?"),
        ("My aunt runs a guesthouse", "Does your aunt still run a guesthouse?"),
        ("I just finished it", 'You once said "I just finished it". Is that still true?'),
    ],
)
def test_questions_read_naturally(statement, question):
    assert checkins.question_about(statement) == question


@given(st.sampled_from(["", "No, ", "yes ", "Still ", "I am "]), st.text(max_size=60))
def test_any_words_can_be_read(opening, rest):
    text = opening + rest
    assert checkins.question_about(text).endswith("?")
    assert all(asking.needed <= asking.about for asking in checkins.check_ins_in(f"{text}?"))
    answer = checkins.read_answer(text)
    assert answer is None or 0 < answer.end <= len(text)


def test_it_heals_in_the_background_once_the_user_is_quiet(memory, overlooked, clock):
    overlooked("I work at Acme.", "I quit my job at Acme.")
    clock.days += timedelta(minutes=10) / timedelta(1)
    job = memory.facts()[0]
    with Memory(clock=clock, background=True) as door:
        door.facts()
        for _ in range(600):
            if memory.why(job.id).fact.status == "superseded":
                break
            door._engine.wake("upkeep")
            time.sleep(0.05)
    assert memory.why(job.id).history[-1].actor == "heal"


def test_review_gives_the_ten_most_useful_first(memory, clock):
    things = "kayak tent piano drone telescope canoe banjo greenhouse treadmill loom kiln sauna"
    for thing in things.split():
        memory.remember(f"I own a {thing}")
    clock.days = 1500
    for _ in range(20):
        memory.search("kiln", k=1, kind="fact")
    questions = memory.review()
    assert len(questions) == 10 and questions[0].question == "Do you still own a kiln?"
    assert sorted(questions, key=lambda each: -each.priority) == questions


def test_the_terminal_review(memory):
    for said in ("I work at Acme", "I'm renting in Leeds", "I have an iPhone", "I'm dating Sam"):
        memory.add(said, at=day(-3000))
    memory.consolidate()

    def run(*arguments, typed=None):
        result = CliRunner().invoke(main, arguments, typed)
        assert result.exit_code == 0, result.output
        return result.output

    ids = [question["id"] for question in json.loads(run("review", "--json"))]
    assert "queued" in run("heal") and "%" in run("forecast")
    assert "Settled 3." in run("review", typed="n\nu\ny\nn\nc\nI play the oboe\ns\n")
    with Memory() as today:
        statuses = [today.why(id).fact.status for id in ids]
        assert statuses == ["current", "superseded", "superseded", "current"]
        assert fact_with(today, "oboe").status == "current"
        assert [question.id for question in today.review()] == ids[3:]
