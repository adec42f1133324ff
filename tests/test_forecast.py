import gzip
import json
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from click.testing import CliRunner
from conftest import day, fact_with, tell
from hypothesis import given
from hypothesis import strategies as st

from stilltrue import Event, Fact, InputError, Memory
from stilltrue.cli import evaluate, main
from stilltrue.evaluation import checkins, forecast_rows, timelines
from stilltrue.evaluation.forecast_rows import DataSet, dead_features
from stilltrue.forecast import rates
from stilltrue.forecast.features import FEATURES
from stilltrue.forecast.predict import Forecaster, share_above, stale_already
from stilltrue.forecast.waves import waves
from stilltrue.models.labels import KINDS, TOPICS
from stilltrue.state.replay import replay
from stilltrue.store.account import ticks
from stilltrue.store.facts import EventRow, row_of


def fact(text="I like it", topic="taste", said=0, kind="state", id=None, **more):
    at = day(said)
    return Fact(id or text, text, kind, topic, "user", "built-in", at, at, at, at, **more)


def ended(fact, number, action="superseded"):
    return replace(fact, status=action), Event(fact.id, action, day(number), day(number))


def replayed(fact, events, until):
    rows = [
        EventRow(0, e.fact, e.action, ticks(e.at), 0, e.actor, "", *[None] * 7)
        for e in events
        if e.fact == fact.id
    ]
    return replay(row_of(fact, defaultdict(float)), rows, (), {}, ticks(until))


def forecast(facts, now, events=(), last_turn=0, forecaster=None, **horizon):
    turns = np.array([day(n).timestamp() for n in range(last_turn + 1)])
    states = {f.id: replayed(f, events, day(now)) for f in facts if f.said_at <= day(now)}
    then = [state.record() for state in states.values()]
    found = (forecaster or Forecaster()).forecast(then, states.get, turns, day(now), **horizon)
    return {each.fact.id: each for each in found}


def test_a_cold_outranks_a_tenancy_which_outranks_a_birthplace():
    with Memory(clock=lambda: day(0)) as memory:
        tell(memory, "I was born in Leeds.", "I'm renting in Leeds.", "I have a cold.", gap=0)
        cold, renting, born = memory.forecast()
    assert "cold" in cold.fact.text and "renting" in renting.fact.text
    assert cold.risk > 0.9 and 0.05 < renting.risk < 0.2 and born.risk < 0.005
    assert cold.flagged and not born.flagged
    assert renting.reasons == ("renters move every year or two",)


def test_wording_and_tenure_move_the_risk():
    said = [
        "I'm working at Acme until next month",
        "I just started working at Acme",
        "I work at Acme for now",
        "I work at Acme",
        "I've worked at Acme for twenty years",
    ]
    with Memory(clock=lambda: day(0)) as memory:
        risks = []
        for number, text in enumerate(said):
            person = memory.scoped(user=str(number))
            person.remember(text)
            risks.append(person.forecast()[0].risk)
    assert risks == sorted(set(risks), reverse=True)


def test_no_feature_is_constant_or_missing_in_live_use():
    with Memory(clock=lambda: day(125)) as memory:
        tell(
            memory,
            "I work at Acme.",
            "My boss is called Priya.",
            "I'm vegetarian for now.",
            "I think I'm allergic to walnuts.",
        )
        memory.confirm(fact_with(memory, "vegetarian").id)
        memory.settle(fact_with(memory, "Acme").id, False)
        memory.remember("I work at Acme Labs")
        memory.remember("I have a cat")
        tables = [each.features for each in memory.forecast()]
        tell(memory, "I live in Leeds.", "I moved to Bristol.")
        tables += [each.features for each in memory.forecast()]
    assert all(tuple(table) == FEATURES for table in tables)
    assert dead_features(tables) == []
    assert dead_features([{**table, "churn": 0} for table in tables]) == ["churn"]
    assert dead_features([*tables, {**tables[0], "hedged": np.nan}]) == ["hedged"]


def test_every_topic_has_a_rate():
    assert set(rates.BY_TOPIC) == set(TOPICS)


def test_a_new_job_follows_the_published_curve():
    job = fact("I just joined Acme", "work")
    assert [stale_already(job, day(365.25 * years)) for years in (0, 1, 2, 5)] == pytest.approx(
        [0, 0.415, 0.571, 0.740], abs=0.01
    )


def test_an_old_fact_is_riskier_until_it_is_confirmed():
    old, new = (fact("I rent", "housing", said, id=str(said)) for said in (0, 1800))
    before = forecast([old, new], 1800)
    assert list(before) == ["0", "1800"] and before["0"].stale > 0.5
    assert "it has not been confirmed for over a year" in before["0"].reasons
    event = Event("0", "confirmed", day(1800), day(1800))
    after = forecast([replace(old, confirmed_at=day(1800)), new], 1800, [event])
    assert list(after) == ["1800", "0"] and after["0"].stale == pytest.approx(0, abs=1e-5)


def test_silence_counts_only_while_the_user_is_talking():
    flat = [fact("I rent", "housing")]
    assert forecast(flat, 700, last_turn=700)["I rent"].stale < forecast(flat, 700)["I rent"].stale


def test_it_learns_a_users_pace_but_not_from_one_change():
    def risk_after(changes):
        over = [ended(fact(id=str(n), said=n), n + 5) for n in range(changes)]
        facts = [fact(said=20), *(each for each, _ in over)]
        return forecast(facts, 20, [event for _, event in over], 20, days=7)["I like it"]

    assert risk_after(0).risk < 0.01 and risk_after(1).risk < 0.2
    assert risk_after(12).risk == pytest.approx(1 - np.exp(-7 / 5), abs=0.1)
    assert any("faster than usual" in reason for reason in risk_after(12).reasons)


def test_it_learns_when_the_next_wave_of_changes_is_due():
    over = [ended(fact(id=str(n), said=100 * n), 100 * n + 100) for n in range(8)]
    facts, events = [fact(said=800), *(each for each, _ in over)], [event for _, event in over]
    calm, due = (forecast(facts, now, events, 800, days=20)["I like it"] for now in (820, 890))
    assert due.ahead > 5 * calm.ahead
    assert "this user's changes come in waves, and one is due" in due.reasons


@given(st.lists(st.integers(0, 9000), max_size=40))
def test_the_clock_of_waves_runs_forward_and_keeps_up(changes):
    moments = np.linspace(0, 90_000, 500) * rates.DAY
    clocked = waves(0, np.array(changes) * rates.DAY).clock(moments)
    assert (np.diff(clocked) >= 0).all()
    assert clocked[-1] == pytest.approx(
        moments[-1], abs=2 * max(changes, default=0) * rates.DAY + 1
    )


def test_one_restless_sort_leaves_the_rest_of_a_life_alone():
    over = [
        ended(fact("I aim to walk more", "exercise", 7 * n, id=str(n)), 7 * n + 7) for n in range(9)
    ]
    facts = [fact("I live in Leeds", "home"), *(each for each, _ in over)]
    assert forecast(facts, 63, [event for _, event in over], 63)["I live in Leeds"].risk < 0.1


def test_an_ending_found_by_asking_shows_that_changes_go_unheard():
    def stale(actor):
        over = [ended(fact(id=str(n), said=n), n + 20) for n in range(8)]
        events = [replace(event, actor=actor) for _, event in over]
        return forecast([fact(), *(each for each, _ in over)], 30, events, 30)["I like it"].stale

    assert stale("user") > stale("built-in")


def test_what_is_over_is_no_task():
    task, over = "I need to call Bob", "I no longer need to call Bob"
    found = forecast([fact(task, "social"), fact(over, "social")], 0)
    assert found[task].risk > 0.5 and found[over].risk < 0.05


def test_a_move_raises_the_risk_of_what_rests_on_it():
    home, event = ended(fact("I live in Leeds", "home"), 100)
    gyms = [fact("My gym is near", "local", said, id=str(said)) for said in (99, 101)]
    found = forecast([home, *gyms], 101, [event], 101)
    assert found["99"].ahead > 2 * found["101"].ahead
    assert "something it depends on has changed" in found["99"].reasons


def test_what_came_later_is_ignored_whatever_was_cached():
    first, second = fact(id="first"), fact(id="second", said=60)
    over, event = ended(first, 60)
    forecaster = Forecaster()
    for now, expected in [(30, forecast([first], 30, last_turn=30)), (90, None)] * 2:
        found = forecast([over, second], now, [event], 90, forecaster)
        assert found == expected if expected else list(found) == ["second"]


def test_turns_are_converted_by_the_users_pace():
    by_turns = forecast([fact()], 99, last_turn=99, turns_ahead=100)["I like it"]
    by_days = forecast([fact()], 99, last_turn=99, days=99)["I like it"]
    assert by_turns.risk == pytest.approx(by_days.risk)


@pytest.mark.parametrize(
    "horizon", [{"days": -1}, {"days": np.nan}, {"days": 1e9}, {"days": "7"}, {"turns_ahead": 0.5}]
)
def test_a_bad_horizon_is_refused(horizon):
    with pytest.raises(InputError, match=r"`(days|turns)` must be"):
        forecast([], 0, **horizon)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(TOPICS),
            st.sampled_from(KINDS),
            st.integers(0, 9000),
            st.none() | st.integers(0, 9000),
        ),
        max_size=30,
    ),
    st.integers(0, 9000),
    st.integers(0, 400),
)
def test_risks_are_ordered_chances_that_grow_with_the_horizon(lives, now, days):
    facts, events = [], []
    for number, (topic, kind, said, lasts) in enumerate(lives):
        facts.append(fact("It is so", topic, said, kind, str(number)))
        if lasts is not None:
            facts[-1], event = ended(facts[-1], said + lasts)
            events.append(event)
    near, far = (forecast(facts, now, events, 200, days=span) for span in (days, 2 * days))
    risks = [each.risk for each in near.values()]
    assert risks == sorted(risks, reverse=True)
    for id, each in near.items():
        assert 0 <= each.stale <= each.risk + 1e-9 <= far[id].risk + 1e-6 <= 1 + 1e-6
        assert each.fact.status == "current" and np.isfinite(list(each.features.values())).all()


def test_equal_risks_have_equal_shares():
    assert share_above(np.array([0.1, 0.6, 0.1, 0.2])) == pytest.approx([0.8, 0, 0.8, 0.6])


def session(number, operation, text, **details):
    return {
        "persona": "ann",
        "session_type": "preference",
        "operation": operation,
        "operation_details": {"subcategory": "genres"} | details,
        "date": day(number).date().isoformat(),
        "conversation": [
            {"speaker": "user_agent", "message": "Hello!", "share_memory": False},
            {"speaker": "user_agent", "message": text, "share_memory": True},
        ],
    }


def test_a_replay_labels_the_facts_that_the_memory_built(tmp_path):
    sessions = [
        session(0, "add", "I love jazz.", item="jazz"),
        session(0, "add", "I read Emma.", item="Emma", subcategory="already_read_list"),
        session(2, "update", "I've gone off jazz. I love folk.", item="folk", old_item="jazz"),
        session(5, "delete", "I no longer like folk.", item="folk"),
    ]
    (tmp_path / "memora").mkdir()
    lines = "\n".join(map(json.dumps, sessions)).encode()
    (tmp_path / "memora/monthly_sessions.jsonl.gz").write_bytes(gzip.compress(lines))
    [life] = timelines.memora(tmp_path)
    jazz, folk, end = life.conversations
    assert (folk.ends, end.ends, end.states) == (jazz.states, folk.states, None)
    assert life.endings()[jazz.states.id] - jazz.at == timedelta(2)
    rows = forecast_rows.collect(life, DataSet("test", timelines.memora, 1, 1), lambda: None)
    assert [(row["statement"], row["ends"], row["split"]) for row in rows] == [
        (0, False, "train"),
        (0, True, "train"),
        (1, False, "test"),
        (1, False, "test"),
        (1, True, "test"),
    ]


def test_a_check_in_removes_the_days_that_a_hidden_change_leaves_stale(monkeypatch):
    job = timelines.Statement(0, "work", "Acme")
    said = [(0, "I work at Acme.", job, None), (100, "I quit Acme.", None, job)]
    said += [(number, "Hello!", None, None) for number in (200, 300, 400, 500, 599)]
    life = timelines.Timeline("ann", [timelines.Dialogue(day(n), [t], *s) for n, t, *s in said])
    monkeypatch.setattr(checkins, "hidden", lambda _: {1})
    assert checkins.run(life, lambda _: None, lambda: None) == checkins.CheckInRun(499.5, [])
    assert checkins.run(life, checkins.by_forecast, lambda: None) == checkins.CheckInRun(
        400, [True]
    )


def test_the_report_says_how_to_install_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate, "find_spec", lambda _: None)
    result = CliRunner().invoke(main, ["eval", "forecast", str(tmp_path)])
    assert result.exit_code == 1 and ".[eval]" in result.output


def test_the_report_finds_the_feature_that_matters(tmp_path):
    from stilltrue.evaluation import forecast as evaluation

    chance = np.random.default_rng(0)
    rows = []
    for number in range(400):
        row = dict(zip(FEATURES, chance.random(len(FEATURES)), strict=True))
        risk = row["hedged"]
        rows.append(
            row
            | {"user": number % 3, "statement": number, "split": ("train", "test")[number % 2]}
            | {"true_now": True, "ends": chance.random() < risk, "flagged": risk > 0.4}
            | {"risk": risk, "ahead": risk, "share_above": 1 - risk}
        )
    data_set = forecast_rows.DATA_SETS[0]
    figures = {f.name: f.value for f in evaluation.write({data_set: rows}, tmp_path, whole=True)}
    assert figures["Memora, forward: AUROC, logistic regression (fitted)"] > 0.7
    assert figures["Memora, forward: AUROC, prior-only"] < 0.6
    assert "generated timelines" in (tmp_path / "report.md").read_text()
    assert len((tmp_path / "features.csv").read_text().splitlines()) == 401
    assert len(list(tmp_path.glob("*.png"))) == 2
    with pytest.raises(evaluation.StilltrueError, match="constant or missing: churn"):
        evaluation.write({data_set: [row | {"churn": 0} for row in rows]}, tmp_path, whole=True)
