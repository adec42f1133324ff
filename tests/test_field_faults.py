"""Kinds of fault that users report in other memory products, each on model-written input."""

import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import day, fact_with, tell
from scripted import Reply
from test_cli import run

from stilltrue import ChatModel, Memory
from stilltrue.models.encoder import Encoder

ROOT = Path(__file__).parents[1]


def current(memory):
    return sorted(fact.text for fact in memory.facts())


def assisted(scripted):
    return Memory(llm=ChatModel("llamacpp/scripted", scripted.url))


def test_junk_chatter_and_system_prompts_yield_no_fact(memory):
    chatter = ["ok thanks", "Can you make it shorter?", "lol", "What is 17 times 23?", "Go on."]
    prompt = {"role": "system", "content": "I am a helpful assistant. I live in the cloud."}
    tell(memory, prompt, *chatter, gap=0)
    assert memory.facts(None) == []


def test_hallucination_a_models_invention_is_never_believed(scripted):
    scripted.script = [{"stated": ["I work at Google as an engineer"], "implied": []}]
    with assisted(scripted) as memory:
        tell(memory, "I keep bees on the roof.")
        assert current(memory) == ["I keep bees on the roof."]
        assert fact_with(memory, "Google").status == "quarantined"
        assert "Google" not in memory.context("Where do I work?").text


def test_attribution_you_like_tea_is_nobodys_fact(memory):
    reply = {"role": "assistant", "content": "You like tea, and so do I."}
    tell(memory, "You like tea.", reply, "Your name is Jarvis.", "You work for Acme.")
    assert all(fact.status == "quarantined" for fact in memory.facts(None))
    tell(memory, "You know I love coffee.", "You should always answer in French.")
    assert current(memory) == ["Always answer in French.", "I love coffee."]


def test_wrong_invalidation_unrelated_facts_all_stay_current(memory):
    said = (
        "I work as a radiographer.", "My sister lives in Oslo.", "I own a red kayak.",
        "I am learning Portuguese.", "I am allergic to shellfish.", "My son plays chess.",
        "I have a cat called Miso.", "I sing in a choir on Tuesdays.",
    )  # fmt: skip
    tell(memory, *said)
    assert current(memory) == sorted(said)


def test_wrong_delete_love_then_hate_leaves_the_newer_and_the_history(memory):
    tell(memory, "I love Thai food.", "I hate Thai food.")
    assert current(memory) == ["I hate Thai food."]
    assert fact_with(memory, "love").status == "superseded"


def test_wrong_delete_the_same_text_twice_is_one_fact(memory):
    tell(memory, "I own a red kayak.", "I own a red kayak.", gap=0)
    assert [(fact.status, len(fact.sources)) for fact in memory.facts(None)] == [("current", 2)]


def test_wrong_merge_a_second_liked_dish_is_kept(memory):
    tell(memory, "I like mushroom risotto.", "I like lamb tagine.", "I like seafood risotto.")
    assert len(current(memory)) == 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I work at Halden Foods.", "I now work at Brightwell Labs."),
        ("My favourite tennis player is Nadal.", "My favourite tennis player is Alcaraz."),
        ("I am assigned to the Heron project.", "I have been reassigned to the Osprey project."),
        ("I drink chamomile tea every evening.", "I stopped drinking chamomile tea."),
    ],
    ids=["employer", "favourite", "assignment", "stopped"],
)
def test_stale_the_old_fact_does_not_stay_current(memory, old, new):
    tell(memory, old, new)
    assert current(memory) == [new]
    assert memory.search(old, kind="fact")[0].status == "current"


def test_duplicates_there_and_back_again_leaves_one_current_fact(memory):
    tell(memory, *(f"My favourite drink is {each}." for each in ("cider", "cocoa", "cider")))
    assert current(memory) == ["My favourite drink is cider."]


@pytest.mark.parametrize("order", [(60, 50, 40, 30, 20, 10), (60, 20, 10, 30, 40, 10)])
def test_duplicates_old_repeats_that_arrive_after_their_ending_are_one_fact(memory, sql, order):
    for number in order:
        memory.add("I moved to Bristol." if number == 60 else "I live in Leeds.", at=day(number))
        memory.consolidate()
    leeds = fact_with(memory, "Leeds")
    assert (leeds.status, len(leeds.sources), leeds.valid_from) == ("superseded", 5, day(10))
    events = sql("SELECT fact, action, episode, by_fact FROM events")
    assert len(events) == len(set(events))


def test_read_after_write_a_fresh_fact_is_seen_at_once_and_only_once(memory):
    memory.add("I have a cat called Miso.")
    with Memory() as other:
        assert other.context("What is my cat called?").text.count("Miso") == 1
        memory.consolidate()
        assert other.context("What is my cat called?").text.count("Miso") == 1


@pytest.mark.parametrize(
    ("said", "word"),
    [
        ("我叫陈小雨，住在成都。", "成都"),
        ("私は札幌で看護師をしています。", "札幌"),
        ("Я живу в Казани.", "Казани"),
    ],
    ids=["Chinese", "Japanese", "Russian"],
)
def test_language_other_scripts_are_found_and_never_translated(memory, said, word):
    tell(memory, said, "I own a red kayak.")
    assert memory.backlog().failed == ()
    assert [hit.text for hit in memory.search(word, 1, "episode")] == [said]
    assert word in memory.context(word).text
    assert all(fact.text in said for fact in memory.facts(None) if "kayak" not in fact.text)


@pytest.mark.parametrize("answer", [Reply(""), Reply("Sure! Here you go"), Reply('{"stated": [')])
def test_local_model_a_bad_answer_is_a_failure_and_costs_no_fact(scripted, answer):
    scripted.script = [answer]
    with assisted(scripted) as memory:
        [episode] = tell(memory, "I own a red kayak.")
        assert [failure.episode for failure in memory.backlog().failed] == [episode.id]
        assert current(memory) == ["I own a red kayak."]
    assert "response_format" in scripted.requests[0].body


def test_silent_loss_every_acknowledged_write_is_there(api, memory):
    def write(number):
        return api.post("/api/messages", json={"messages": f"Entry {number}"}).json()[0]["id"]

    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(write, range(40)))
    assert [memory.conversation(id, 0)[0].text for id in ids] == [f"Entry {n}" for n in range(40)]


def test_latency_adding_waits_for_no_model(scripted, monkeypatch):
    monkeypatch.setattr(Encoder, "states", lambda *_: pytest.fail("a model ran"))
    with assisted(scripted) as memory:
        assert len(memory.add([f"I own {n} kayaks." for n in range(100)])) == 100
    assert scripted.requests == []


def test_cost_a_long_message_takes_few_requests(scripted):
    scripted.script = [{"stated": [], "implied": []}]
    with assisted(scripted) as memory:
        tell(memory, "How would the committee weigh one proposal against another one? " * 160)
        assert sum(used.calls for used in memory.usage()) == len(scripted.requests)
    assert 0 < len(scripted.requests) <= 4


def test_data_loss_erasing_one_user_leaves_the_others(memory):
    for user in ("ana", "ana%", "Ana", "default"):
        memory.scoped(user).remember("I own a red kayak")
    memory.erase(user="ana")
    assert sorted(memory.users()) == ["Ana", "ana%", "default"]
    assert all(memory.scoped(user).search("kayak", kind="fact") for user in memory.users())


def test_data_loss_a_repair_keeps_every_item(memory, sql, monkeypatch):
    monkeypatch.setattr(Memory, "index", lambda *_: None)  # the vectors stay queued
    memory.add([{"role": "tool", "content": f"entry {n}"} for n in range(10_500)], at=day(0))
    run("doctor", "--repair")
    for table in ("episodes", "outlines", "episode_terms", "queue"):
        assert sql(f"SELECT count(*) FROM {table}") == [(10_500,)]


def test_erasure_of_many_is_one_step_and_search_forgets_at_once(memory, sql):
    memory.add([{"role": "assistant", "content": "An entry."}] * 800, "log")
    with Memory() as other:
        assert other.search("entry")
        [(before,)] = sql("SELECT generation FROM users")
        memory.erase(conversation="log")
        assert sql("SELECT generation FROM users") == [(before + 1,)]
        assert other.search("entry") == []


def test_install_weight_no_deep_learning_framework_is_needed():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = "\n".join([*needed, (ROOT / "requirements.lock").read_text()])
    assert not re.findall(r"^(?:torch|tensorflow|jax|nvidia|cuda|transformers|spacy)", listed, re.M)
