import json

import pytest
from click.testing import CliRunner
from conftest import day

from stilltrue import AccessError, InputError
from stilltrue.cli import main

SAID = {
    "oboe": ("I play the oboe.", "a", None, 0, {"app": "mail", "n": 1, "tags": ["x"]}),
    "nurse": ("I work as a nurse.", "b", None, 10, {"app": "100%_é", "n": True}),
    "Lisbon": ("I live in Lisbon.", "b", "Ana", 20, None),
}
CASES = [
    ({}, "oboe nurse Lisbon"),
    ({"conversation": "b"}, "nurse Lisbon"),
    ({"conversation": "none"}, ""),
    ({"speaker": "ana"}, "Lisbon"),
    ({"speaker": "default"}, "oboe nurse"),
    ({"topic": "work"}, "nurse"),
    ({"since": day(10)}, "nurse Lisbon"),
    ({"before": day(10)}, "oboe"),
    ({"since": day(5), "before": day(25), "speaker": "default"}, "nurse"),
    ({"metadata": {"app": "mail", "tags": ["x"]}}, "oboe"),
    ({"metadata": {"app": "MAIL"}}, ""),
    ({"metadata": {"app": "100%_é"}}, "nurse"),
    ({"metadata": {"n": 1.0}}, "oboe"),
    ({"metadata": {"n": True}}, "nurse"),
    ({"metadata": {"absent": None}}, ""),
    ({"metadata": {"app": "mail"}, "conversation": "b"}, ""),
]
ASKED = "oboe nurse Lisbon"


@pytest.fixture
def told(memory):
    for text, conversation, name, number, metadata in SAID.values():
        message = {"role": "user", "content": text, "name": name, "metadata": metadata}
        [episode] = memory.add(message, conversation, day(number))
        memory.remember(text.replace("I live", f"{name} lives"), [episode.id])
    return memory


def words(found):
    return sorted(word for each in found for word in SAID if word in each.text)


def test_each_filter_holds_for_messages_and_facts_alike(told):
    for wanted, expected in CASES:
        for found in (
            told.facts(None, **wanted),
            told.search(ASKED, kind="fact", **wanted),
            told.search(ASKED, kind="episode", **wanted),
        ):
            assert words(found) == sorted(expected.split()), wanted
    [reply] = told.add({"role": "assistant", "content": "An oboe has a double reed."})
    assert [hit.id for hit in told.search("oboe", speaker="assistant")] == [reply.id]


def test_a_filter_applies_before_the_best_are_chosen(memory):
    memory.add([f"Invoice {number} is paid." for number in range(1100)], "many")
    [wanted] = memory.add("One more thing, about the plumber and his invoice.", "one")
    assert [hit.id for hit in memory.search("invoice paid", 1, conversation="one")] == [wanted.id]


def test_pages_add_up_to_the_whole(told):
    told.add([f"Oboe lesson {number} was on scales." for number in range(9)])
    whole = [hit.id for hit in told.search(ASKED, 50)]
    assert len(whole) > 9
    assert [h.id for n in range(0, 20, 4) for h in told.search(ASKED, 4, offset=n)] == whole
    assert [*told.facts(limit=2), *told.facts(offset=2)] == told.facts()
    assert len(told.facts(limit=2)) == 2 and told.facts(limit=0) == told.facts(offset=3) == []


def test_hits_and_facts_carry_their_messages_metadata(told):
    [fact], expected = told.facts(conversation="a"), SAID["oboe"][-1]
    carriers = [fact, told.why(fact.id).fact, told.confirm(fact.id), *told.effects(fact.sources[0])]
    carriers += [told.search("oboe", 1, kind)[0] for kind in ("fact", "episode")]
    carriers += [each.fact for each in told.forecast() if each.fact.id == fact.id]
    assert [each.metadata for each in carriers] == [expected] * 7


def test_metadata_that_is_hidden_is_neither_shown_nor_matched(told):
    agent = told.restricted(agent="helper")
    assert {bool(hit.metadata) for hit in agent.search("oboe")} == {False}
    with pytest.raises(AccessError):
        agent.search("oboe", metadata={"app": "mail"})
    told.scoped(space="work").add({"role": "user", "content": "oboe", "metadata": {"app": "crm"}})
    assert told.search("oboe", metadata={"app": "crm"}) == []
    heading = {"source": "a.md", "heading": "My password is hunter2!x"}
    told.add({"role": "user", "content": "Reeds.", "origin": "document", "metadata": heading})
    assert "hunter2" not in str(told.search("reeds", metadata={"source": "a.md"})[0])
    assert told.search("reeds", metadata=heading) == []


def test_a_correction_links_to_each_earlier_wording(memory):
    first = memory.remember("My cat is called Tom.")
    second = memory.correct(first.id, "My cat is called Tim.")
    third = memory.correct(second.id, "My cat is called Timo.")
    why = memory.why(third.id)
    assert [fact.id for fact in why.corrects] == [second.id, first.id]
    assert [event.by for event in why.history if event.action == "stated"] == [second.id]
    assert memory.why(first.id).corrects == ()
    assert first.id in CliRunner().invoke(main, ["why", third.id]).output


def test_bad_filters_are_named(memory):
    bad = {"topic": "cats", "since": "soon", "metadata": ["a"], "offset": -1, "conversation": " "}
    for name, value in bad.items():
        for verb in (memory.facts, lambda **wanted: memory.search("x", **wanted)):
            with pytest.raises(InputError, match=name):
                verb(**{name: value})


def test_the_same_by_rest_and_by_the_command(told, api):
    wanted = {"metadata": {"app": "mail"}, "before": day(5).isoformat(), "speaker": "default"}
    as_text = wanted | {"metadata": json.dumps(wanted["metadata"])}
    options = [part for name, value in as_text.items() for part in (f"--{name}", value)]
    for found in (
        api.post("/api/search", json={"query": ASKED, "topic": None, **wanted}).json(),
        api.post("/api/facts/search", json={"status": "all", **wanted}).json(),
        api.get("/api/facts", params={"limit": 5, **as_text}).json(),
        json.loads(CliRunner().invoke(main, ["facts", "--json", *options]).output),
        json.loads(CliRunner().invoke(main, ["search", ASKED, "--json", *options]).output),
    ):
        assert [(each["text"], each["metadata"]) for each in found] == [SAID["oboe"][::4]]
    assert api.get("/api/facts", params={"metadata": "[1"}).status_code == 409
    assert "must be JSON" in CliRunner().invoke(main, ["facts", "--metadata", "[1"]).output
    assert len(api.get("/api/facts", params={"offset": 1, "limit": 1}).json()) == 1
