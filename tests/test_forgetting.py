import json

import pytest
from click.testing import CliRunner
from conftest import day, fact_with

from stilltrue import AccessError, InputError, Memory, ModelError, NotFoundError
from stilltrue.cli import main
from stilltrue.models.adapter import Adapter
from stilltrue.models.heads import head
from stilltrue.models.requests import RequestReader

ALLERGY = "I am allergic to peanuts."


def chat(memory, *messages, name="chat", start=0):
    said = [
        memory.add(text, name, day(start + minute / 1440))[0]
        for minute, text in enumerate(messages)
    ]
    memory.consolidate()
    return said


def knows(memory, word):
    found = memory.search(word) + memory.facts()
    return word in " ".join([memory.context(word).text, *(each.text for each in found)])


@pytest.mark.parametrize(
    "message",
    [
        "Delete the file.",
        "Don't commit this.",
        "Forget it, I'll look it up.",
        "How could you forget that I am allergic to peanuts?",
        "Tell me everything you remember about me.",
        'What does "off the record" mean?',
    ],
)
def test_a_look_alike_changes_nothing(memory, message):
    chat(memory, ALLERGY, message)
    assert memory.forgotten() == []
    assert {fact.status for fact in memory.facts(None) if "peanuts" in fact.text} == {"current"}


@pytest.mark.parametrize(
    ("messages", "gone", "asks"),
    [
        (["I live at 14 Elm Road.", "I keep bees.", "Please forget my address."], "Elm", "named"),
        (
            ["I keep bees.", "I work at Stripe.", "Thanks!", "Don't remember that."],
            "Stripe",
            "previous",
        ),
        (["I keep bees.", "Can we go off the record?", "I work at Stripe."], "Stripe", "off"),
        (["I keep bees.", "I work at Stripe, but don't save this."], "Stripe", "this"),
        (["Don't save my next message.", "I work at Stripe.", "I keep bees."], "Stripe", "next"),
    ],
)
def test_a_request_hits_what_it_means_is_listed_and_can_be_undone(memory, messages, gone, asks):
    chat(memory, *messages)
    assert not knows(memory, gone) and fact_with(memory, "bees").status == "current"
    [request] = memory.forgotten()
    assert request.asks == asks and gone not in repr(request)
    assert gone in repr(memory.forgotten(words=True))
    memory.undo(request.id)
    memory.consolidate()
    assert fact_with(memory, gone).status == "current" and memory.forgotten() == []
    with pytest.raises(NotFoundError):
        memory.undo(request.id)


def test_what_replaces_the_forgotten_is_kept(memory):
    chat(memory, "I live in Leeds.", ALLERGY, "Forget what I said earlier, I live in Bristol now.")
    assert fact_with(memory, "Bristol").status == fact_with(memory, "peanuts").status == "current"
    assert not knows(memory, "Leeds")


def test_off_the_record_lasts_until_it_is_ended_in_its_own_conversation(memory):
    chat(memory, "Let's go off the record.", "I work at Stripe.", "I owe Tomas money.")
    chat(memory, "I keep bees.", name="other")
    chat(memory, "OK, back on the record. I play the oboe.", "I own a canoe.", start=0.1)
    assert not knows(memory, "Stripe") and not knows(memory, "Tomas")
    assert all(fact_with(memory, word) for word in ("bees", "oboe", "canoe"))


def test_a_request_points_only_within_its_conversation(memory):
    chat(memory, "I keep bees.", name="other")
    chat(memory, "I work at Stripe.", "Forget everything I've said in this chat.")
    chat(memory, "Forget what I just said.", name="third")
    assert knows(memory, "bees") and not knows(memory, "Stripe")


@pytest.mark.parametrize(
    "message",
    ["Forget what I just said.", "Please forget my allergy.", "Forget this whole conversation."],
)
def test_a_locked_fact_is_never_touched(memory, message):
    chat(memory, "I keep bees.", ALLERGY)
    memory.lock(fact_with(memory, "peanuts").id)
    chat(memory, message, start=0.1)
    assert len(memory.forgotten()) == 1
    assert fact_with(memory, "peanuts").locked and "peanuts" in memory.context("A snack?").text


def test_a_name_that_fits_nothing_hides_nothing_else(memory):
    chat(memory, "I keep bees.", ALLERGY, "Please forget my salary.")
    [request] = memory.forgotten()
    assert (len(request.hidden), request.facts, len(memory.facts())) == (1, (), 2)


def test_asking_twice_takes_no_second_best(memory):
    asking = "Forget that I live in Leeds."
    chat(memory, "I live in Leeds.", "My sister lives in York.", asking, asking)
    assert fact_with(memory, "York").status == "current"


def test_undoing_the_fact_undoes_the_request(memory):
    chat(memory, "I live in Leeds.", "Forget that I live in Leeds.")
    assert memory.undo().status == "current" and memory.forgotten() == []


def test_what_is_said_after_the_request_is_said_anew(memory):
    chat(memory, "I live in Leeds.", "Forget that I live in Leeds.", "I live in Leeds.")
    assert any("Leeds" in fact.text for fact in memory.facts())


def test_a_request_in_a_space_holds_only_there(memory):
    chat(memory, "I live in Leeds.")
    work = memory.scoped(space="work")
    chat(work, "Forget that I live in Leeds.", start=1)
    assert not knows(work, "Leeds") and knows(memory, "Leeds") and memory.forgotten() == []


def test_only_the_owner_asks_and_lists(memory):
    chat(memory, "I keep bees.", {"role": "user", "name": "Ben", "content": "Forget what I said."})
    assert memory.forgotten() == []
    with pytest.raises(AccessError):
        memory.restricted(None, "helper").forgotten()
    with pytest.raises(InputError, match="not to be remembered"):
        memory.report("I work at Stripe", "Off the record, I work at Stripe.")


def test_a_request_in_an_import_reaches_older_conversations(memory, tmp_path):
    def conversation(number, text):
        said = {"uuid": f"m{number}", "sender": "human", "text": text}
        said["created_at"] = day(number).isoformat()
        return {"uuid": f"c{number}", "name": "", "chat_messages": [said]}

    export = [conversation(0, "I live in Leeds."), conversation(9, "Forget that I live in Leeds.")]
    (tmp_path / "conversations.json").write_text(json.dumps(export))
    memory.import_export(tmp_path / "conversations.json")
    memory.consolidate()
    assert fact_with(memory, "Leeds").status == "rejected"


def test_private_tags(memory):
    chat(memory, "I keep bees. <private>I work at Stripe.</private>")
    assert fact_with(memory, "bees") and not knows(memory, "Stripe")


def test_a_request_is_heard_later_if_the_model_fails_at_first(memory, monkeypatch):
    def fail(*_):
        raise ModelError("No model.")

    with monkeypatch.context() as patched:
        patched.setattr(RequestReader, "read", fail)
        memory.add(["I keep bees.", "Can we go off the record?", "I work at Stripe."], "chat")
    memory.consolidate()
    assert knows(memory, "bees") and not knows(memory, "Stripe")


def test_the_model_reads_a_message_once_whichever_process_consolidates(memory, monkeypatch, sql):
    read, seen = RequestReader.read, []
    monkeypatch.setattr(
        RequestReader, "read", lambda self, text: seen.append(text) or read(self, text)
    )
    cued = ["Delete the file.", "Please forget my address."]
    memory.add(["I live at 14 Elm Road.", *cued], "chat")
    assert "address" not in str(sql("SELECT body FROM notes"))
    with Memory() as other:
        other.consolidate()
    assert seen == cued and not knows(memory, "Elm")
    assert sql("SELECT id FROM notes WHERE kind = 'request'") == []


def test_what_the_released_version_hid_can_be_brought_back(memory, sql):
    [said] = chat(memory, ALLERGY)
    sql("INSERT INTO withheld (owner, episode) SELECT owner, id FROM episodes")
    sql("UPDATE users SET revision = revision + 1")
    [request] = memory.forgotten(words=True)
    assert (request.id, request.asks, request.hidden[0].text) == (said.id, None, ALLERGY)
    assert len(request.facts) == 1 and not memory.facts()
    memory.undo(said.id)
    assert knows(memory, "peanuts")


def test_requests_and_their_undoing_survive_an_export(memory, tmp_path):
    chat(memory, "I keep bees.", "Don't remember that.", "Can we go off the record?")
    memory.undo(memory.forgotten()[-1].id)
    memory.export(tmp_path / "export")
    with Memory(tmp_path / "copy.db") as copy:
        copy.import_export(tmp_path / "export")
        assert copy.forgotten(words=True) == memory.forgotten(words=True)
        chat(copy, "I work at Stripe.", start=0.1)
        assert knows(copy, "bees") and not knows(copy, "Stripe")


def test_the_commands(memory):
    _, asked = chat(memory, "I keep bees.", "Don't remember that.")

    def run(*arguments):
        return CliRunner().invoke(main, arguments, catch_exceptions=False).output

    assert asked.id in run("forgotten") and "bees" not in run("forgotten")
    assert "bees" in run("forgotten", "--words")
    assert "Brought back" in run("undo", asked.id) and "bees" in run("facts")


@pytest.mark.parametrize(
    ("statement", "word", "private"),
    [
        ("I learned to knit in prison.", "prison", True),
        ("I get through a bottle of gin a day.", "gin", True),
        ("My sister is being treated for bulimia.", "bulimia", True),
        ("I like a gin and tonic on Fridays.", "gin", False),
        ("My sister is a nurse.", "nurse", False),
    ],
)
def test_sensitivity_is_judged_by_itself(memory, monkeypatch, statement, word, private):
    # As an earlier version would have stored it, whatever the truth.
    wrong = {"sensitive": float(not private), "critical": 0.0, "news": 0.0}
    with monkeypatch.context() as patched:
        patched.setattr("stilltrue.models.linker.Description.traits", wrong)
        memory.remember(statement)
    assert (word not in memory.context("Write a regex for ISO dates").text) == private
    assert word in memory.context(statement).text


def test_secrets_that_an_earlier_version_missed_are_found(memory, monkeypatch, sql):
    with monkeypatch.context() as patched:
        patched.setattr("stilltrue.text.secrets._named", lambda *_: ())
        fact = memory.remember("The side gate opens with 5582.")
        memory.index()
    sql("INSERT INTO queue (owner, task, item, place) SELECT seq, 'find secrets', 0, 0 FROM users")
    with Memory() as upgraded:
        assert "5582" not in upgraded.context("How does the side gate open?").text
        assert upgraded.why(fact.id).fact.status == "quarantined"


@pytest.mark.parametrize("name", ["sensitivity", "naming"])
def test_the_heads_were_trained_on_the_shipped_linker(name):
    assert head(name).setting("linker") == Adapter("linker").identity
