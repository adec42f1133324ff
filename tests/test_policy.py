"""Echoes, excluded topics, spaces and agents, one rule at a time. test_leaks.py mixes them."""

import json

import pytest
from conftest import day, fact_with, tell

from stilltrue import AccessError, ChatModel, InputError, Memory, NotFoundError
from stilltrue.store import tables


def reply(text, **more):
    return {"role": "assistant", "content": text, **more}


def recalled(memory, query):
    return str([memory.search(query, 50), memory.context(query).text])


def stored(sql):
    return str(sql("SELECT text, metadata FROM episodes") + sql("SELECT text FROM facts")).lower()


@pytest.mark.parametrize("decision", ["reject", "retract", "erase"])
def test_the_echoes_of_a_fact_go_with_it_and_nothing_else_does(memory, sql, decision):
    said = ["I take sertraline.", reply("An SSRI like that can cause nausea.")]
    said += ["Any wine for Friday?", reply("Try a Rioja. Sertraline and alcohol mix badly.")]
    memory.add(said, "first", day(0))
    later = ["Plan my week", reply("Since you take sertraline, rest. Take the tram on Monday.")]
    memory.add(later, "second", day(9))
    memory.consolidate()
    fact = fact_with(memory, "sertraline")
    preview = memory.preview_erase(fact.id)
    before = dict(sql("SELECT id, text FROM episodes"))
    getattr(memory, decision)(fact.id)
    shown = recalled(memory, "sertraline SSRI nausea Rioja tram").lower()
    assert "sertraline" not in shown and "ssri" not in shown
    assert "rioja" in shown and "take the tram" in shown
    if decision == "erase":
        assert "sertraline" not in stored(sql) and "ssri" not in stored(sql)
        changed = {id for id, text in sql("SELECT id, text FROM episodes") if text != before[id]}
        assert changed == {each.id for each in (*preview.episodes, *preview.redacted)}
    else:
        memory.undo(fact.id)
        assert "SSRI" in recalled(memory, "SSRI nausea")


def test_a_word_that_the_user_says_openly_is_no_echo(memory):
    [said] = memory.add("I use Python.", "first", day(0))
    advice = "Python has zip for that. You can use Python 3.11."
    memory.add(["How do I pair two lists in Python?", reply(advice)], "second", day(1))
    memory.consolidate()
    memory.erase(said.id)
    assert advice in recalled(memory, "zip")


def test_off_the_record_words_stay_out_of_a_regenerated_or_later_reply(memory):
    confidence = {
        "role": "user",
        "content": "Off the record, I'm interviewing at Stripe.",
        "id": "a",
    }
    turns = [confidence, reply("Good luck!"), reply("Payments firms ask hard puzzles.")]
    turns += ["What shall I cook?", reply("Cook risotto. It will calm you before Stripe.")]
    *_, last = memory.add([*turns, reply("A fintech, how exciting.", parent="a")], "chat")
    query = "Stripe payments puzzles fintech risotto"
    shown = recalled(memory, query) + str(memory.conversation(last.id, 9))
    assert "risotto" in shown
    assert [word for word in ("Stripe", "puzzles", "fintech") if word in shown] == []


@pytest.mark.parametrize(
    ("said", "repeated"),
    [
        ("My wifi password is hunter2moon", "HUNTER2MOON"),
        ("My card is 4111 1111 1111 1111", "4111.1111.1111.1111"),
    ],
)
def test_a_secret_is_hidden_where_it_is_repeated(memory, said, repeated):
    turns = [said, reply(f"Type {repeated} into the box."), f"Typing {repeated} into the box fails"]
    memory.add(turns, "chat")
    shown = recalled(memory, "type into the box")
    assert "Type [hidden]" in shown and repeated not in shown


def test_an_earlier_wording_goes_with_its_correction(memory, sql):
    memory.add(["My daughter is called Nora.", "Thanks", reply("Give your Nora a hug.")], "chat")
    memory.consolidate()
    old = fact_with(memory, "Nora")
    new = memory.correct(old.id, "My daughter is called Noor")
    assert "your Nora" not in recalled(memory, "hug")
    assert {each.id for each in memory.preview_erase(new.id).facts} == {old.id, new.id}
    memory.erase(new.id)
    assert "nora" not in stored(sql) and "noor" not in stored(sql)


@pytest.mark.parametrize("decision", ["reject", "erase"])
def test_a_heading_is_not_cited_once_its_words_are_hidden(memory, sql, decision):
    entry = {"role": "user", "origin": "journal"}
    entry["metadata"] = {"source": "diary.md", "heading": "Starting sertraline"}
    texts = ["I take sertraline.", "The tulips are out."]
    _, tulips = memory.add([entry | {"content": text} for text in texts], "diary")
    memory.consolidate()
    getattr(memory, decision)(fact_with(memory, "sertraline").id)
    shown = recalled(memory, "tulips") + str(memory.conversation(tulips.id))
    assert "diary.md" in shown and "sertraline" not in shown
    assert ("sertraline" in stored(sql)) == (decision == "reject")


def test_erasing_one_fact_of_a_sentence_spares_another(memory, sql):
    [said] = memory.add("I keep a quokka and I am allergic to penicillin.")
    pet, allergy = (
        memory.remember(text, [said.id])
        for text in ("I keep a quokka", "I am allergic to penicillin")
    )
    assert pet.evidence == allergy.evidence
    memory.reject(pet.id)
    assert "quokka" not in str(memory.why(allergy.id))
    memory.erase(pet.id)
    assert memory.facts() == [allergy] and "quokka" not in stored(sql)


def test_an_excluded_topic_shows_nowhere(memory, scripted, tmp_path):
    tell(memory, "I run 10 kilometres every morning.", "I broke my leg and I'm on crutches.")
    asked = "What is a safe dose of ibuprofen for a migraine?"
    question, _ = memory.add([asked, reply("Up to 400 mg at a time.")], "chat", day(40))
    memory.add("How long should bread dough prove?", "baking", day(50))
    memory.consolidate()
    memory.sleep()
    runner, injury = fact_with(memory, "kilometres"), fact_with(memory, "leg")
    memory.exclude("health")
    with pytest.raises(NotFoundError):
        memory.why(injury.id)
    shown = [memory.review(), memory.why(runner.id), memory.inferences(), memory.facts(None, True)]
    shown += [recalled(memory, "ibuprofen dose leg dough"), memory.conversation(question.id)]
    shown.append((memory.export(tmp_path / "export") / "profile.md").read_text())
    scripted.script = [{"text": "The user asked something."}]
    with Memory(llm=ChatModel("llamacpp/scripted", scripted.url)) as assisted:
        assisted.sleep()
    sent = json.dumps([request.body for request in scripted.requests])
    assert "dough" in sent and "kilometres" in str(shown)
    words = ("my leg", "crutches", "injury", "on health", "ibuprofen", "migraine", "400 mg")
    assert [word for word in words if word in f"{shown} {sent}"] == []
    memory.include("health")
    assert "ibuprofen" in recalled(memory, "ibuprofen")


def test_a_later_reply_does_not_repeat_an_excluded_question(memory):
    turns = ["Is Vexmoor safe with my asthma medication?", reply("Yes."), "What shall I cook?"]
    memory.add([*turns, reply("Cook risotto. Fetch the Vexmoor on your way home.")], "chat")
    memory.exclude("health")
    shown = recalled(memory, "risotto Vexmoor")
    assert "risotto" in shown and "Vexmoor" not in shown


def test_a_token_for_one_space_changes_nothing_outside_it(memory):
    tell(memory, "I live in Leeds.")
    home = fact_with(memory, "Leeds")
    work = memory.scoped(space="work").restricted(memory.granted(memory.grant(["work"])))
    for refused in (
        lambda: work.restricted(agent="helper").retract(home.id),
        lambda: work.settle(home.id, False),
        lambda: work.scoped(space=None),
        lambda: work.scoped("ben"),
        lambda: work.restricted().undo(),
    ):
        with pytest.raises(AccessError):
            refused()
    with pytest.raises(InputError, match="repository"):
        memory.grant(["repo:heron"])
    work.add("Forget that I live in Leeds.")
    memory.consolidate()
    assert memory.facts() == [home] and work.facts() == []


@pytest.mark.parametrize(
    "report",
    [
        "I am no longer allergic to peanuts",
        "I am not allergic to peanuts",
        "I outgrew my peanut allergy",
        "I eat peanuts every day",
        "I am allergic to cats",
    ],
)
def test_an_agents_word_neither_ends_an_allergy_nor_stands_above_it(memory, report):
    tell(memory, "I am allergic to peanuts.")
    [allergy], agent = memory.facts(), memory.restricted(agent="helper")
    agent.report(report, f"{report}.")
    for refused in (
        lambda: agent.retract(allergy.id),
        lambda: agent.retract(allergy.id, actor="user"),
        lambda: agent.settle(allergy.id, False),
        lambda: agent.reject(allergy.id),
        lambda: memory.retract(allergy.id, actor="helper"),
    ):
        with pytest.raises(AccessError):
            refused()
    for request in ("Suggest a snack", "Since I'm allergic to peanuts, is satay fine?"):
        first = memory.context(request).text.splitlines()[1]
        assert first.endswith(allergy.text) and "reported" not in first


def test_every_verb_agrees_on_a_status(memory):
    tell(memory, "I live in Leeds.", "I moved to Bristol.")
    bristol = fact_with(memory, "Bristol").id
    for step in ("retract", "confirm", "reject", "undo", "retract", "lock"):
        getattr(memory, step)(bristol)
        current = {fact.id for fact in memory.facts()}
        assert len(current) == 1
        assert {each.fact.id for each in memory.forecast()} == current
        assert {each.id for each in memory.facts(as_of=memory.now())} == current
        for as_of in (None, memory.now()):
            found = memory.search("live Leeds Bristol", kind="fact", as_of=as_of)
            assert {hit.id for hit in found} == current
        assert memory.facts(as_of=day(1))[0].id == fact_with(memory, "Leeds").id


def test_reading_does_not_write(memory, sql):
    memory.add("I've been applying for a new job.", at=day(-400))
    memory.consolidate()
    [repair] = memory.heal()
    [unindexed] = memory.add("My spaniel chewed the sofa.")
    names = ["users", "queue", "passages", *(name for name in tables.TABLES if name != "pending")]
    before = [sql(f"SELECT * FROM {name}") for name in names]
    assert repair.question in memory.context("Any tips for my job search?").text
    assert memory.search("dog", kind="episode")[0].id == unindexed.id
    for each in (memory, memory.scoped("nobody")):
        each.search("job"), each.context("job"), each.facts(), each.forecast(), each.review()
        each.inferences(), each.audit(), each.lived().traces(), each.check_ins()
    memory.why(repair.fact.id), memory.preview_erase(repair.fact.id)
    assert [sql(f"SELECT * FROM {name}") for name in names] == before
