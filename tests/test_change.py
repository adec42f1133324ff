import itertools

import pytest
from conftest import day, fact_with, tell


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I use a ThinkPad for work.", "I switched to a MacBook."),
        ("I live in Leeds.", "I moved to Bristol."),
        ("I moved to Bristol.", "I live in Leeds."),
        ("I work at Siemens.", "I quit my job at Siemens."),
        ("I drive a Honda Civic.", "I sold the Civic."),
        ("I weigh 82 kilos.", "I weigh 76 kilos."),
        ("I'm vegetarian.", "I'm not vegetarian any more."),
    ],
)
@pytest.mark.parametrize("gap", [0, 90])
def test_a_stated_change_supersedes(memory, earlier, later, gap):
    _, cause = tell(memory, earlier, later, gap=gap)
    old, new = memory.facts(None)
    assert (old.status, new.status) == ("superseded", "current")
    assert (old.causes, old.outdated_by) == ((cause.id,), (new.id,))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I have a cat called Miso.", "I got a dog called Rex."),
        ("I love sushi.", "I love tacos."),
        ("I'm leaving Barclays.", "I started my new job at Monzo."),
        ("I live in Leeds.", "I spent last weekend in Paris."),
        ("I live in Leeds.", "My brother moved to Bristol."),
        ("I live in Leeds.", {"role": "user", "name": "Ravi", "content": "I moved to Bristol."}),
    ],
)
def test_compatible_news_changes_nothing(memory, earlier, later):
    tell(memory, earlier, later)
    assert [fact.status for fact in memory.facts(None)] == ["current", "current"]


def test_details_told_in_one_message_do_not_doubt_each_other(memory):
    tell(memory, "I just moved into a flat in London. My nearest station is Highbury.")
    assert {fact.status for fact in memory.facts(None)} == {"current"}


def test_a_change_within_one_message(memory):
    tell(memory, "My flight is on Tuesday. Sorry, no, my flight is on Thursday.")
    assert [fact.text for fact in memory.facts(None) if fact.status != "superseded"] == [
        "My flight is on Thursday."
    ]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_back_again_in_any_order_of_arrival(memory, order):
    said = ["I live in Leeds.", "I live in Bristol.", "I live in Leeds."]
    for number in order:
        memory.add(said[number], at=day(100 * number))
        memory.consolidate()
    assert [fact.text for fact in memory.facts()] == ["I live in Leeds."]
    assert fact_with(memory, "Bristol").status == "superseded"


def test_an_old_export_does_not_overturn_newer_news(memory):
    for text, number in (("I moved to Bristol.", 300), ("I live in Leeds.", 0)):
        memory.add(text, at=day(number))
        memory.consolidate()
    assert fact_with(memory, "Bristol").status == "current"
    assert fact_with(memory, "Leeds").status == "superseded"


def test_an_implied_change_raises_a_doubt_that_a_confirmation_lifts(memory):
    _, cause = tell(
        memory,
        "I run five kilometres every morning.",
        "Six more weeks in this cast, and the crutches have rubbed my palms raw.",
    )
    run = fact_with(memory, "kilometres")
    assert (run.status, run.causes) == ("doubted", (cause.id,))
    assert "knock-on" in memory.why(run.id).history[-1].reason
    memory.add("I run five kilometres every morning.", at=day(200))
    memory.consolidate()
    assert fact_with(memory, "kilometres").status == "current"


def test_a_move_puts_local_ties_in_doubt_and_nothing_else(memory):
    tell(
        memory,
        "I take the 42 bus to work.",
        "I go to the gym at the end of my street.",
        "I play the cello.",
        "I just moved to Singapore.",
    )
    assert fact_with(memory, "bus").status == fact_with(memory, "gym").status == "doubted"
    assert fact_with(memory, "cello").status == "current"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("My physical health is good.", "My physical health is excellent now."),
        ("I work at Inspired Health Coaching.", "I am employed now."),
        ("I am unemployed.", "My monthly income is 0."),
        ("My salary is 52000.", "My salary is good."),
    ],
)
def test_words_that_lack_the_value_confirm_nothing(memory, earlier, later):
    tell(memory, earlier, later)
    old, _ = memory.facts(None)
    assert old.confirmed_at == old.said_at


@pytest.mark.parametrize(
    ("earlier", "later"),
    [("I work at Acme.", "I still work at Acme."), ("I love hiking.", "I really enjoy hiking.")],
)
def test_a_rewording_confirms(memory, earlier, later):
    tell(memory, earlier, later)
    assert memory.facts()[0].confirmed_at == day(30)


def test_a_new_value_for_the_same_thing_outdates_the_old(memory):
    tell(memory, "My physical health is good.", "My physical health is excellent now.")
    assert [fact.text for fact in memory.facts()] == ["My physical health is excellent now."]


def test_forgetting_needs_no_exact_wording(memory):
    tell(memory, "I live in Leeds, England.", "Forget that I live in Leeds.")
    assert fact_with(memory, "Leeds").status == "rejected"


def test_news_of_a_life_puts_no_instruction_in_doubt(memory):
    tell(memory, "Always use simple English with me.", "I finished my English course last week.")
    assert fact_with(memory, "simple").status == "current"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I don't drink.", "I drink about 3 cups of coffee a day."),
        ("We deploy to Heroku.", "Our staging is at staging.example.dev."),
        ("We deploy to Render.", "Our admin panel is at admin.acme.example."),
        ("I have a son called Tom.", "I have a son called Ben."),
        ("I live in Ghent.", "Back in 2012 I moved to Oslo."),
        ("I'm allergic to shellfish.", "I had the best ribeye last night."),
        ("I just moved to Bristol.", "I take the bus everywhere now."),
        ("My name is Ines.", "I work 70 hours a week now."),
        ("I ran a marathon in May.", "I can no longer run because of my knee."),
    ],
)
def test_what_only_looks_like_a_change_is_none(memory, earlier, later):
    tell(memory, earlier, later)
    assert memory.facts(None)[0].status == "current"


def test_a_district_told_with_its_town_does_not_replace_it(memory):
    tell(memory, "I live in Leeds. We rent a flat in Headingley.")
    assert fact_with(memory, "Leeds").status == "current"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I have read 12 of the Maigret novels.", "With 20 Maigrets read, I want a new detective."),
        ("I see my physio every two weeks.", "I see my physio every week."),
        ("I have been with my partner for three years.", "I am setting up a dating profile."),
        ("Airflow schedules our nightly jobs.", "Prefect runs our nightly jobs."),
    ],
)
def test_a_change_that_is_only_shown(memory, earlier, later):
    tell(memory, earlier, later)
    assert memory.facts(None)[0].status in ("doubted", "superseded")
