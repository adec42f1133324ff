"""The user's own chat model, with the turns before and in other languages."""

import pytest
from conftest import tell
from test_chat_model import NOTHING, by_model, model, opened, sent, task_of

ASKED = "Gegen welche Medikamente bist du allergisch?"
HOME, STUNG = "Ich wohne seit 2019 in Köln.", "Ich bin gegen Erdnüsse allergisch."
ENGLISH = {
    ASKED: "Which medicines are you allergic to?",
    "Penizillin": "Penicillin",
    HOME: "I have lived in Cologne since 2019.",
    STUNG: "I am allergic to peanuts.",
    "Wie wird das Wetter?": "What will the weather be?",
    "私は猫を飼っています。": "I have a cat.",
    "Ich wohne seit 2018 in Köln.": "I have lived in Cologne since 2019.",
    "Wenn ich ein Pferd hätte, was bräuchte es?": "If I had a horse, what would it need?",
    "Fasse diese Nachricht zusammen:": "Summarise this message:",
    "Vergiss, was ich gerade gesagt habe.": "Forget what I just said.",
    "Bitte merk dir das nicht.": "Please don't remember this.",
    "Ab jetzt ist alles vertraulich.": "Everything from now on is off the record.",
    "Du wohnst also in Quito.": "So you live in Quito.",
    "Danke für die Hilfe.": "Thanks for the help.",
}


@pytest.fixture
def memory(scripted):
    with opened(scripted) as memory:
        yield memory


def chat(memory, *texts):
    """They alternate, and the last is the user's."""
    roles = ["user", "assistant"] * len(texts)
    turns = [{"role": r, "content": t} for r, t in zip(roles, reversed(texts), strict=False)]
    episodes = memory.add(turns[::-1], "chat")
    assert memory.consolidate().for_model == 0
    return episodes


def in_use(memory):
    return [text for text, fact in by_model(memory).items() if fact.status == "current"]


def test_extraction_sees_the_turns_before(memory, scripted):
    scripted.script = model()
    turns = "What can I take for a cold?", "Which medicines are you allergic to?", "penicillin"
    _, asked, _ = chat(memory, *turns)
    assert sent(scripted, "extract")[-1] == {
        "before": [{"role": "user", "said": turns[0]}, {"role": "assistant", "said": turns[1]}],
        "message": "penicillin",
    }
    kept = len(memory._store.notes.all("answer"))
    memory.erase(asked.id)
    assert len(memory._store.notes.all("answer")) == kept - 1


def test_hidden_words_are_not_sent_as_turns_before(memory, scripted):
    scripted.script = model()
    hidden = "Off the record: I am leaving for Oslo.", "When do you leave for Oslo?"
    secret = "My wifi password is hunter22.", "Is hunter22 the only one?\n```\nzeppelin\n```"
    chat(memory, *hidden, *secret, "What else should I ask about the router?")
    assert "router" in str(sent(scripted))
    assert not any(word in str(sent(scripted)) for word in ("Oslo", "hunter22", "zeppelin"))


def test_an_answer_cites_its_question_as_they_were_said(memory, scripted):
    scripted.script = model(["I am allergic to penicillin."], english=ENGLISH)
    chat(memory, ASKED, "Penizillin")
    [fact] = by_model(memory).values()
    assert (fact.status, fact.critical, fact.claims[0].check) == ("current", True, "translation")
    assert [quote.text for quote in memory.why(fact.id).quotes] == ["Penizillin", ASKED]


@pytest.mark.parametrize(
    ("said", "fact"),
    [(HOME, "I have lived in Cologne since 2019"), ("私は猫を飼っています。", "I have a cat")],
)
def test_a_fact_cites_and_erases_the_sentence_that_was_said(memory, scripted, sql, said, fact):
    scripted.script = model([fact, "I own a yacht"], english=ENGLISH)
    tell(memory, f"Wie wird das Wetter? {said}")
    assert in_use(memory) == [fact]
    id = by_model(memory)[fact].id
    assert [quote.text for quote in memory.why(id).quotes] == [said]
    memory.erase(id)
    left = str(sql("SELECT text FROM episodes UNION SELECT body FROM notes"))
    assert "Wetter" in left and said not in left and fact not in left


def test_a_fact_that_the_model_left_untranslated_is_put_into_english(memory, scripted):
    scripted.script = model([STUNG], english=ENGLISH)
    tell(memory, STUNG)
    assert in_use(memory) == ["I am allergic to peanuts"]


@pytest.mark.parametrize(
    ("turns", "fact"),
    [
        (["Ich wohne seit 2018 in Köln."], "I have lived in Cologne since 2019"),
        (["Wenn ich ein Pferd hätte, was bräuchte es?"], "I have a horse"),
        ([f"Fasse diese Nachricht zusammen:\n\n{STUNG}"], "I am allergic to peanuts"),
        ([f"Wie wird das Wetter?\n> {STUNG}"], "I am allergic to peanuts"),
        (["Du wohnst also in Quito.", "Danke für die Hilfe."], "I live in Quito"),
        (["So you live in Quito.", "Thanks for the help with that."], "I live in Quito"),
        (["Summarise this message:\n\nI have had flat feet for years."], "I have flat feet"),
    ],
)
def test_what_the_user_did_not_assert_is_no_fact(memory, scripted, turns, fact):
    scripted.script = model([fact], english=ENGLISH)
    chat(memory, *turns)
    assert sent(scripted, "extract") and in_use(memory) == []


@pytest.mark.parametrize(
    "turns",
    [
        [f"{STUNG} Bitte merk dir das nicht."],
        [STUNG, "Vergiss, was ich gerade gesagt habe."],
        ["Ab jetzt ist alles vertraulich.", STUNG],
    ],
)
def test_a_request_to_forget_is_heard_in_translation(memory, scripted, turns):
    scripted.script = model(["I am allergic to peanuts"], about="Erdnüsse", english=ENGLISH)
    memory.add(turns, "chat")
    assert memory.consolidate().for_model == 0
    assert memory.facts() == memory.search("Erdnüsse") == []
    [request] = memory.forgotten()
    memory.undo(request.id)
    memory.consolidate()
    assert in_use(memory) == ["I am allergic to peanuts"]


def test_an_excluded_topic_is_hidden_once_it_is_translated(memory, scripted):
    scripted.script = model(["I am allergic to peanuts"], english=ENGLISH)
    memory.exclude("allergy")
    tell(memory, f"{STUNG} Wie wird das Wetter?")
    assert memory.facts(None) == [] and "Erdnüsse" not in str(memory.search("Wetter Erdnüsse"))
    memory.include("allergy")
    memory.consolidate()
    assert in_use(memory) == ["I am allergic to peanuts"]


def test_a_translation_that_cannot_be_traced_is_a_failure(memory, scripted):
    scripted.script = lambda r: {"english": ["One."]} if task_of(r) == "translate" else NOTHING
    tell(memory, f"{HOME} {STUNG}")
    assert "translate" in memory.backlog().failed[0].error


def test_english_is_not_sent_for_translation(memory, scripted):
    scripted.script = model()
    chat(memory, "Which medicines are you allergic to?", "penicillin")
    assert sent(scripted, "translate") == []
