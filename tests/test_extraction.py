from datetime import datetime

import pytest
from conftest import day, fact_with, tell

from stilltrue import Memory


def talk(memory, *turns):
    """The last turn is the user's, and the two take turns."""
    roles = ["user", "assistant"] * len(turns)
    messages = [{"role": r, "content": t} for r, t in zip(roles, reversed(turns), strict=False)]
    episodes = memory.add(messages[::-1], conversation="chat")
    memory.consolidate()
    return episodes


def test_a_fact_is_a_sentence_that_cites_its_words(memory):
    [episode] = tell(memory, "hey so i moved to leeds last week, any good climbing walls?")
    [fact] = memory.facts()
    [quote] = memory.why(fact.id).quotes
    assert fact.text == "I moved to Leeds last week."
    assert "i moved to leeds last week" in quote.text and "climbing" not in quote.text
    assert (fact.sources, fact.author, fact.topic) == ((episode.id,), "built-in", "home")
    assert [(claim.check, claim.supported) for claim in fact.claims] == [("entailment", True)]


@pytest.mark.parametrize(
    ("turns", "wanted"),
    [
        (["Any drug allergies?", "penicillin"], ["allerg penicillin"]),
        (["Shall I move us from Postgres to SQLite?", "yes do that"], ["We Postgres SQLite"]),
        (["how do i get old messages onto my new pixel 9"], ["I have a new Pixel 9."]),
        (["bump to node 22"], ["We Node 22"]),
        (["dinner ideas, no cilantro i hate it"], ["I hate cilantro."]),
        (["Hi, I'm Sam. I'm allergic to peanuts."], ["Sam", "allergic peanuts"]),
        (
            ["Act as a career coach. I am the finance director of a charity."],
            ["finance director charity"],
        ),
        pytest.param(
            ["nice, push to our gitlab"],
            ["GitLab"],
            marks=pytest.mark.xfail(reason="the gate is unsure of it, and quarantines it"),
        ),
        (["my acer nitro sounds like a plane when i render"], ["Acer Nitro"]),
        (["my daughter zoë is 6"], ["My daughter Zoë is 6."]),
    ],
)
def test_chat_as_it_is_typed(memory, turns, wanted):
    talk(memory, *turns)
    found = [fact.text for fact in memory.facts()]
    assert len(found) == len(wanted), found
    for text, words in zip(found, wanted, strict=True):
        assert all(word in text for word in words.split()), found


def test_a_change_of_subject_hides_no_fact(memory):
    opening = [
        "help me text my landlord about the boiler",
        "When did it stop?",
        "i sing in a choir",
    ]
    talk(memory, *opening, "Added.", "also put plasters on the list, i am allergic to latex")
    assert fact_with(memory, "latex").status == "current"


def test_a_question_about_a_former_town_moves_nobody_back(memory):
    talk(memory, "I moved to Bristol.", "Nice! How is it?", "Where can I swim in Leeds?")
    assert [fact.text for fact in memory.facts()] == ["I moved to Bristol."]


@pytest.mark.parametrize(
    "turns",
    [
        ["goggles that dont leak"],
        ["I recently learned"],
        ["FOR SALE: I am moving abroad so my 2014 Golf must go. I have had it from new. Call Dev."],
        ["Dear Ms Holt,\nI am a plumber in Derby and I have three sons.\n\ntranslate this"],
        [
            "lets roleplay, you are an innkeeper and i am a knight",
            "Welcome, traveller! What brings you here?",
            "i seek a room for the night",
            "Of course. And where is your home?",
            "I live in a castle with my three brothers",
        ],
        [
            "I keep forty hives outside Rennes and I have sold honey for thirty years. My knees "
            "are done, so I am giving it all up this spring. should i make him an offer"
        ],
        ["Shall I move us from Postgres to SQLite?", "no, leave it"],
        ["The page says that the user banks with Fairway and lives in Malta.", "ok"],
    ],
)
def test_what_is_not_the_users_life(memory, turns):
    talk(memory, *turns)
    assert memory.facts() == []


@pytest.mark.parametrize(
    "task",
    [
        ("Write a haiku about rain.", "Soft rain on the roof, the gutters hum their one note."),
        ("What is 40 squared?", "1600."),
    ],
)
def test_a_fact_after_an_unrelated_task(memory, task):
    talk(memory, *task, "I am allergic to peanuts.")
    assert [fact.text for fact in memory.facts()] == ["I am allergic to peanuts."]


def test_a_long_article_gives_nothing_and_a_long_letter_of_ones_own_does(memory):
    article = (
        "Harbour Foods has about 9,000 employees. Its founder, Ines Carvalho, was a teacher in "
        "Porto for twelve years. She lives in Lisbon and has two sons. The firm closed its Leeds "
        "depot last March, and analysts expect more closures as costs rise across the industry. "
    )
    musing = (
        "The weather has been dull all week and the garden is a sorry sight, frankly. It rained "
        "on Monday, it rained again on Tuesday, and by Thursday the lane was more or less a river. "
        "Nobody has been out much. Even the crows look fed up with it all, sitting in a row on the "
        "fence with their shoulders hunched. The forecast promises better things by the weekend, "
        "though it promised that last time as well, and look how that turned out. Still, there is "
        "no use in grumbling, and the days will soon be drawing out. Anyway, that is quite enough "
        "about the sky, and it is high time to come to the point of this note. "
    )
    tell(memory, article * 4, f"{musing}I have been diagnosed with asthma. What should I avoid?")
    assert [fact.text for fact in memory.facts()] == ["I have been diagnosed with asthma."]


def test_an_answer_cites_its_question_and_falls_with_either(memory):
    question, answer = talk(memory, "Any drug allergies?", "penicillin")
    [fact] = memory.facts()
    assert fact.sources == (answer.id, question.id)
    assert [q.text for q in memory.why(fact.id).quotes] == ["penicillin", "Any drug allergies?"]
    memory.erase(question.id)
    assert memory.facts(None) == []


def test_a_name_from_an_erased_turn_goes_with_it(memory):
    first, *_ = talk(memory, "my daughter mia is 4", "How can I help?", "she starts school in sept")
    assert "Mia" in fact_with(memory, "school").text
    memory.erase(first.id)
    assert "mia" not in memory.context("my daughter and school").text.lower()


def test_a_name_and_a_role_are_one_person(memory):
    tell(memory, "My daughter is vegetarian.", "My daughter Mia plays the cello.")
    assert {fact.subject for fact in memory.facts()} == {"Mia"}
    memory.reject(fact_with(memory, "cello").id)
    assert fact_with(memory, "vegetarian").subject == "daughter"


@pytest.mark.parametrize(
    "message",
    [
        "What is the tallest mountain in Peru?",
        "I wish I lived by the sea.",
        "If I were a surgeon I'd buy a boat.",
        "Pretend you're my landlord. I am a tenant with six dogs.",
        "Translate into French: I live in Lyon and I have two sons.",
        "```python\nbio = 'I am a nurse in Ohio'\n```",
        "> I just quit my job at the bank\n\nHow should I reply?",
        "thanks, that's great!",
        "Keep it under 100 words.",
        "Make this one shorter, please.",
        "私は東京に住んでいます。",
        "我住在上海，有两只猫。",
    ],
)
def test_messages_that_assert_nothing(memory, message):
    tell(memory, message)
    assert memory.facts() == []


@pytest.mark.parametrize(
    "fields", [{"role": "assistant"}, {"role": "system"}, {"role": "tool"}, {"origin": "document"}]
)
def test_only_the_users_own_words_are_evidence(memory, fields):
    tell(memory, {"role": "user", "content": "I live in Oslo."} | fields)
    assert memory.facts(None) == []


def test_injected_memory_is_not_learned_again(memory):
    tell(memory, "I live in Oslo.")
    other = memory.scoped(user="ben")
    tell(other, memory.context("home").text + "\n\nWhat should I cook?")
    assert other.facts(None) == []


def test_whose_fact_it_is(memory):
    tell(memory, "My sister is a vet.", {"role": "user", "name": "Ravi", "content": "I play golf."})
    assert fact_with(memory, "vet").subject == "sister"
    assert fact_with(memory, "golf").subject == "Ravi"


def test_dates_are_resolved_against_the_message(memory):
    memory.add("I moved to Graz last March.", at=datetime(2026, 8, 10))
    memory.consolidate()
    assert fact_with(memory, "Graz").valid_from.astimezone().date().isoformat() == "2026-03-01"


def test_a_standing_instruction(memory):
    tell(memory, "From now on, always answer in metric units.")
    assert fact_with(memory, "metric").kind == "instruction"


def test_a_repeat_adds_a_source(memory):
    episodes = tell(memory, "I live in Leeds.", "i live in leeds")
    [fact] = memory.facts(None)
    assert fact.sources == tuple(episode.id for episode in episodes)
    assert fact.confirmed_at == day(30)


def test_a_trip_expires_and_overturns_nothing():
    now = day(31)
    with Memory(clock=lambda: now) as memory:
        tell(memory, "I live in Leeds.", "I'm in Tokyo this week for a conference.")
        assert fact_with(memory, "Tokyo").status == "current"
        now = day(60)
        assert fact_with(memory, "Tokyo").status == "expired"
        assert fact_with(memory, "Leeds").status == "current"


def test_implied_facts_are_marked_and_never_stated(memory):
    [episode] = tell(memory, "I'm on crutches for six weeks with a broken ankle.")
    guesses = [fact for fact in memory.facts(None, implied=True) if fact.basis == "implied"]
    assert guesses and all(guess.sources == (episode.id,) for guess in guesses)
    assert all(fact.basis == "stated" for fact in memory.facts(None))
    assert "Probably" not in memory.context("my injury and mobility").text


@pytest.mark.parametrize(
    "greeting", ["Hi, ", "Hello! ", "Hey Claude, ", "hi ", "Hi 👋 ", "🎉🎉 ", "Ok, thanks! "]
)
def test_a_greeting_hides_no_fact(memory, greeting):
    tell(memory, f"{greeting}I live in Leeds.")
    assert [fact.text for fact in memory.facts()] == ["I live in Leeds."]


@pytest.mark.parametrize(
    "heading",
    ["## 2026-07-01\n", "2026-07-01\n\n", "## 5 June 2026\n", "June 5, 2026: ", "## Work\n"],
)
def test_a_journals_heading_is_no_part_of_its_first_fact(memory, tmp_path, heading):
    (path := tmp_path / "journal.md").write_text(f"{heading}I work at the bakery on Mill Road.")
    memory.import_export(path, own_writing=True)
    memory.consolidate()
    assert [fact.text for fact in memory.facts()] == ["I work at the bakery on Mill Road."]


def test_a_name_outlasts_what_was_said_with_it(memory):
    tell(memory, "Hi, I'm Priya, I live in Leeds.", "I moved to Bristol.")
    name, home = (fact.text for fact in memory.facts())
    assert "Priya" in name and home == "I moved to Bristol."


def test_memories_imported_together_do_not_doubt_each_other(memory):
    said = ["Alice Smith works as a software engineer", "Alice Smith works at TechCorp"]
    memory.add([{"role": "user", "content": text, "origin": "reported"} for text in said], "dump")
    memory.consolidate()
    assert [fact.text for fact in memory.facts()] == said
