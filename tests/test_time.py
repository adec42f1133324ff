import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from conftest import day, fact_with

from stilltrue import InputError, Memory
from stilltrue.consolidate.draft import dates_of
from stilltrue.forecast.predict import stale_already
from stilltrue.importers.export import read_export
from stilltrue.records import Event, Fact
from stilltrue.records.times import day as shown
from stilltrue.state.replay import replay
from stilltrue.store.facts import EventRow, FactRow

WEDNESDAY = datetime(2026, 7, 8, 15, tzinfo=UTC)


@pytest.fixture
def zone(monkeypatch):
    def move_to(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    move_to("UTC0")
    yield move_to
    monkeypatch.undo()
    time.tzset()


def imported(memory, path, text, **options):
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return memory.import_export(path, **options)


def said(memory, word):
    return next(hit.at for hit in memory.search(word, kind="episode") if word in hit.text)


@pytest.mark.parametrize(
    ("text", "kind", "start", "end"),
    [
        ("I started my new job this week.", "state", "2026-07-06", None),
        ("I will work at Acme starting July 20.", "plan", "2026-07-08", None),
        ("I start at Acme on 20 July.", "plan", "2026-07-08", None),
        ("My course begins next Monday.", "plan", "2026-07-08", None),
        ("My rent goes up from August.", "plan", "2026-07-08", None),
        ("I work Monday through Friday.", "state", "2026-07-08", None),
        ("I am away from July 20 to July 25.", "plan", "2026-07-08", "2026-07-26"),
        ("My leave starts July 20 - July 25.", "plan", "2026-07-08", "2026-07-26"),
        ("My course starts on July 20 and ends on August 3.", "plan", "2026-07-08", "2026-08-04"),
        ("I have a dentist's appointment on Friday.", "plan", "2026-07-08", "2026-07-11"),
        ("I am in Rome until Friday.", "passing", "2026-07-08", "2026-07-11"),
    ],
)
def test_a_start_is_no_end(zone, text, kind, start, end):
    began, ends = dates_of(text, kind, "work", WEDNESDAY)
    assert (shown(began), ends and shown(ends)) == (start, end)


@pytest.mark.parametrize(
    ("text", "topic", "days"),
    [
        ("I'm so tired.", "health", 5),
        ("I'm so tired.", "outlook", 1),
        ("The build is red.", "project", 1),
        ("I'm swamped for this release.", "project", 1),
    ],
)
def test_what_passes_does_not_last(text, topic, days):
    assert dates_of(text, "passing", topic, WEDNESDAY)[1] == WEDNESDAY + timedelta(days=days)


@pytest.mark.parametrize(
    ("text", "lasts"),
    [
        ("I started my new job this week.", True),
        ("I joined Acme today.", True),
        ("I have a new job as of this month.", True),
        ("I'm on call this week.", False),
        ("I'm stressed this week.", False),
    ],
)
def test_the_week_in_which_a_state_began_is_not_its_length(text, lasts):
    fact = Fact("f", text, "state", "work", "user", "user", *[WEDNESDAY] * 4)
    stale = stale_already(fact, WEDNESDAY + timedelta(weeks=10))
    assert stale < 0.25 if lasts else stale > 0.75


def test_a_fact_ends_when_it_was_ended_and_not_at_a_doubt():
    def row(id, at):
        return FactRow(1, id, "", "state", "home", "user", "user", at, at, at, *[None] * 9)

    events = [
        EventRow(at, "f", action, at, at, "built-in", "", "e", 0, 1, by, 0.9, None, None)
        for at, action, by in ((10, "doubted", "hint"), (50, "superseded", "move"))
    ]
    state = replay(row("f", 0), events, (), {"hint": row("hint", 10), "move": row("move", 50)})
    assert state.valid_to == 50 and state.status_as_of(30) == "doubted"


def test_undated_words_are_not_todays_and_replace_nothing_dated(tmp_path, clock):
    with Memory(clock=clock) as memory:
        memory.remember("I live in Leeds.")
        clock.days = 100
        imported(memory, tmp_path / "a.md", "I moved to Bristol.", own_writing=True)
        memory.consolidate()
        assert fact_with(memory, "Leeds").status == "current"
        assert fact_with(memory, "Bristol").status in ("current", "doubted")
        context = memory.context("Did I move to Bristol?").text
        assert "(undated)" in context and shown(day(100)) not in context and "1970" not in context
        assert all(each.features["age_days"] <= 100 for each in memory.forecast())


def test_what_is_said_after_an_undated_import_replaces_it(tmp_path, memory):
    imported(memory, tmp_path / "a.md", "I live in Leeds.", own_writing=True)
    memory.consolidate()
    memory.remember("I moved to Bristol.")
    assert fact_with(memory, "Leeds").status == "superseded"


@pytest.mark.parametrize(
    ("name", "text", "date"),
    [
        ("diary.md", "## March 2019\n\nI live in Oslo.", "2019-03-01"),
        ("diary.txt", "March 2019\n\nI live in Oslo.", "2019-03-01"),
        ("diary.md", "# 2019\n\n## April\n\nI live in Oslo.", "2019-04-01"),
        ("diary.md", "# March 2019\n\n## 9 March\n\nI live in Oslo.", "2019-03-09"),
        ("2019-05.md", "I live in Oslo.", "2019-05-01"),
        ("diary.md", "## March\n\nI live in Oslo.", "undated"),
        ("diary.md", "## Plans for 2030\n\nI live in Oslo.", "undated"),
        ("memories.txt", "[2019-06] - User lives in Oslo", "2019-06-01"),
    ],
)
def test_a_month_alone_dates_its_words(tmp_path, name, text, date):
    (tmp_path / name).write_text(text)
    [record] = read_export(tmp_path / name, own_writing=True)
    at = record.messages[-1]["at"]
    assert (shown(at) if at else "undated") == date


@pytest.mark.parametrize("order", ["012345", "543210", "452301", "234501"])
def test_a_list_keeps_its_times_in_any_order(tmp_path, order):
    rows = [
        {"role": ("user", "assistant")[n % 2], "content": str(n), "at": day(n // 2 * 9).isoformat()}
        for n in map(int, order)
    ]
    (tmp_path / "chat.json").write_text(json.dumps(rows))
    [record] = read_export(tmp_path / "chat.json")
    found = [(each["content"], each["at"]) for each in record.messages]
    assert found == [(str(n), day(n // 2 * 9)) for n in range(6)]


def test_a_date_far_in_the_future_is_refused(memory, tmp_path):
    with pytest.raises(InputError, match=r"2206-03-01.*future"):
        memory.add("I live in Leeds.", at="2206-03-01T12:00Z")
    times = "2026-03-01T10:00", "2206-03-01T10:01", "2026-03-01T10:02"
    rows = [
        {"uuid": at, "sender": "human", "text": f"at {at}", "created_at": at + "Z"} for at in times
    ]
    done = imported(memory, tmp_path / "conversations.json", [{"uuid": "c", "chat_messages": rows}])
    assert done.added == 2 and "future" in done.skipped[0]


def test_a_clock_that_goes_back_does_not_reverse_the_order(clock):
    with Memory(clock=clock) as memory:
        home = memory.remember("I live in Leeds.")
        clock.days = 2
        memory.confirm(home.id)
    clock.days = -3
    with Memory(clock=clock) as memory:
        memory.remember("I moved to Bristol.")
        assert [fact.text for fact in memory.facts()] == ["I moved to Bristol."]
        first, second = (memory.add(text)[0] for text in ("one", "two"))
        assert day(2) < first.at < second.at


@pytest.mark.parametrize("home", ["<+14>-14", "NZDT-13", "UTC0", "PST8", "SST11"])
def test_a_calendar_day_stays_that_day_in_every_zone(memory, tmp_path, zone, home):
    zone(home)
    imported(memory, tmp_path / "diary.md", "## 2026-03-01\n\nI saw otters.", own_writing=True)
    imported(memory, tmp_path / "a.json", [{"role": "user", "content": "owls", "at": "2026-03-01"}])
    times = [said(memory, word) for word in ("otters", "owls")]
    assert {at.astimezone().date().isoformat() for at in times} == {"2026-03-01"}
    for elsewhere in ("<+14>-14", "SST11"):
        zone(elsewhere)
        assert set(map(shown, times)) == {"2026-03-01"}
        assert shown(dates_of("I ran yesterday.", "event", "exercise", times[0])[0]) == "2026-02-28"


def test_a_day_named_across_a_change_of_the_clocks(zone):
    zone("GMT0BST,M3.5.0/1,M10.5.0")
    assert shown(dates_of("I moved on 1 January.", "event", "home", WEDNESDAY)[0]) == "2026-01-01"


def test_an_event_keeps_its_day_and_is_never_asked_about(clock):
    with Memory(clock=clock) as memory:
        race = memory.remember("I ran a marathon yesterday.")
        assert race.kind == "event"
        clock.days = 900
        memory._store.facts.add_event(Event(race.id, "doubted", day(9), day(9), probability=0.9))
        assert memory.facts("doubted") and memory.review() == []
        confirmed = memory.confirm(race.id)
        assert (confirmed.valid_from, confirmed.confirmed_at) == (race.valid_from, day(0))
        assert f"({shown(day(0))}) I ran a marathon" in memory.context("My marathon?").text


def test_a_confirmation_does_not_move_the_date_that_words_count_from(clock):
    with Memory(clock=clock) as memory:
        fact = memory.remember("I have been vegetarian since last month.")
        clock.days = 70
        memory.confirm(fact.id)
        assert f"({shown(day(0))}, confirmed {shown(day(70))})" in memory.context("Dinner?").text
