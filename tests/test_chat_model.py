"""The user's own chat model, as it reads turns and judges pairs."""

import json
import logging
import re
import threading

import pytest
from conftest import day, fact_with, tell
from scripted import Reply, refusal

from stilltrue import ChatModel, Memory
from stilltrue.consolidate import extract
from stilltrue.llm.prompts.decompose import DECOMPOSE
from stilltrue.llm.prompts.extract import EXTRACT
from stilltrue.llm.prompts.judge import JUDGE
from stilltrue.llm.prompts.translate import translate

NAME = "ollama/own"
NOTHING = {"stated": [], "implied": []}
MESSAGE = "I work at a bakery. Which shoes suit someone with flat feet like me?"


@pytest.fixture(autouse=True)
def _feet_are_missed_locally(monkeypatch):
    """So that the chat model has something to add."""
    found = extract.candidates_of
    monkeypatch.setattr(
        extract, "candidates_of", lambda *given: [c for c in found(*given) if "feet" not in c.text]
    )


def task_of(request):
    system = request.body["messages"][0]["content"]
    prompts = EXTRACT, DECOMPOSE, JUDGE, translate(1)
    return next(p.task for p in prompts if p.instructions == system)


def input_of(request):
    return json.loads(request.body["messages"][1]["content"])


def sent(server, task=None):
    return [input_of(r) for r in server.requests if task in (None, task_of(r))]


def model(stated=(), implied=(), claims=(), verdict="unsure", about="", english=()):
    """A script that finds these in each message that holds `about`. `english` is its dictionary."""

    def answer(request):
        found = about in input_of(request).get("message", "")
        sentences = input_of(request).get("sentences", ())
        return {
            "translate": {"english": [dict(english).get(each, each) for each in sentences]},
            "extract": {"stated": stated, "implied": implied} if found else NOTHING,
            "decompose": {"claims": claims},
            "judge": {"reasoning": "It follows.", "verdict": verdict},
        }[task_of(request)]

    return answer


def opened(server, **options):
    return Memory(llm=ChatModel(NAME, server.url, **options))


@pytest.fixture
def memory(scripted):
    scripted.script = model()
    with opened(scripted) as memory:
        yield memory


def by_model(memory, implied=False):
    return {f.text: f for f in memory.facts(None, implied) if f.author == NAME}


def test_a_real_model_reads_a_turn(llama_url):
    with Memory(llm=ChatModel("llamacpp/smollm2", llama_url)) as memory:
        memory.add("I live in Leeds.")
        backlog = memory.consolidate()
        assert (backlog.for_model, backlog.failed) == (0, ())
        [used] = [each for each in memory.usage() if each.task == "extract"]
        assert used.calls == 1 and used.prompt_tokens > 100 and used.completion_tokens > 5
        assert [fact.text for fact in memory.facts()] == ["I live in Leeds."]


def test_its_facts_are_gated_and_carry_its_name(memory, scripted):
    scripted.script = model(["I have flat feet.", "I own a bakery in Lyon."])
    [episode] = tell(memory, MESSAGE)
    facts = by_model(memory)
    assert {text: fact.status for text, fact in facts.items()} == {
        "I have flat feet": "current",
        "I own a bakery in Lyon": "quarantined",
    }
    why = memory.why(facts["I have flat feet"].id)
    assert (why.quotes[0].episode, why.history[0].actor) == (episode.id, NAME)
    assert "flat feet" in why.quotes[0].text
    assert "Lyon" not in memory.context("Where is my bakery?").text


def test_rewordings_and_scraps_are_not_kept(memory, scripted):
    same = ["I work at a bakery.", "The user works in a bakery", "I am employed at a bakery"]
    scraps = ["", "...", "I have\0 flat feet", "My password is hunter22", "I have [hidden] feet"]
    scraps += ["Which shoes suit someone with flat feet like me?"]
    scripted.script = model([*same, *scraps], implied=same[:1])
    tell(memory, MESSAGE)
    assert by_model(memory, implied=True) == {}
    assert memory.backlog().for_model == 0


def test_words_lifted_out_of_their_frame_are_quarantined(memory, scripted):
    scripted.script = model(["I have a horse."])
    tell(memory, "Translate into German: I have a horse.")
    assert [fact.status for fact in memory.facts(None)] == ["quarantined"]


def test_each_claim_of_its_own_split_is_checked(memory, scripted):
    text = "I have very flat feet that need suitable shoes for work"
    scripted.script = model([text], claims=["I have flat feet.", "I have a yacht."])
    tell(
        memory, "I work at a bakery. Which shoes suit someone with very flat feet like me at work?"
    )
    assert sent(scripted, "decompose") == [{"statement": text}]
    assert [claim.text for claim in by_model(memory)[text].claims] == [text, "I have flat feet"]


def test_a_guess_rests_on_a_fact_and_is_never_quoted(memory, scripted):
    scripted.script = model(implied=["I get up before dawn", "I live in Lyon", "Do I bake?"])
    tell(memory, MESSAGE, "What is yeast?")
    [guess] = by_model(memory, implied=True).values()
    assert (guess.text, guess.basis) == ("I get up before dawn", "implied")
    assert guess.implied_by == memory.facts()[0].id
    assert "dawn" not in memory.context("When do I get up?").text


MOVED = ("I live in Leeds.", "I moved to Rome.")
HINTED = ("I take the 42 bus to work.", "I just moved to Singapore.")


@pytest.mark.parametrize(
    ("said", "verdict", "status"),
    [
        (MOVED, "ended", "superseded"),
        (MOVED, "still true", "doubted"),
        (HINTED, "unsure", "doubted"),
        (HINTED, "still true", "current"),
    ],
)
def test_the_second_judge(memory, scripted, said, verdict, status):
    scripted.script = model(verdict=verdict)
    tell(memory, *said)
    old = fact_with(memory, said[0].rstrip("."))
    assert old.status == status
    [pair] = sent(scripted, "judge")
    assert pair["earlier"] == {"date": f"{day(0).astimezone():%Y-%m-%d}", "said": old.text}
    if verdict == "still true":
        assert memory.why(old.id).history[-1].actor == NAME


def test_a_guess_finds_a_pair_but_only_raises_a_doubt(memory, scripted):
    guessed = ["I am not vegetarian any more, and I eat meat"]
    scripted.script = model(implied=guessed, verdict="ended", about="smoker")
    _, later = tell(memory, "I'm a vegetarian.", "I bought a smoker.")
    old = fact_with(memory, "vegetarian")
    assert (old.status, old.causes) == ("doubted", (later.id,))
    assert memory.why(old.id).history[-1].actor == NAME
    assert sent(scripted, "judge")[0]["later"]["said"] == "I bought a smoker."


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Reply(None), "empty"),
        (Reply("<think>Hmm.</think>"), "empty"),
        (Reply("Nothing to note."), "not the JSON"),
        (Reply('{"stated": "I have flat feet"}'), "not the JSON"),
        (Reply(json.dumps(NOTHING), "length"), "cut off"),
        (Reply(json.dumps(NOTHING), "content_filter"), "cut off"),
        (Reply(json.dumps(NOTHING), prompt_tokens=20), "only part of the prompt"),
        (Reply(raw=[b"<html>"]), "broken reply"),
        (Reply(raw=[b'{"choices": []}']), "did not send"),
        (refusal(429), "rate-limited"),
        (refusal(500), "HTTP 500"),
        (Reply(delay=5), "timed out"),
    ],
)
def test_a_fault_is_visible_and_retried(scripted, fault, cause):
    scripted.script = [fault]
    with opened(scripted, timeout=0.1 if fault.delay else 30) as memory:
        [episode] = tell(memory, MESSAGE)
        [failure] = memory.backlog().failed
        assert failure.episode == episode.id and cause in failure.error
        assert [fact.text for fact in memory.facts()] == ["I work at a bakery."]
    scripted.script = model(["I have flat feet"])
    with opened(scripted) as memory:
        assert memory.consolidate().failed == ()
        assert list(by_model(memory)) == ["I have flat feet"]


def test_the_background_asks_too(scripted):
    asked = threading.Event()
    scripted.script = lambda request: asked.set() or NOTHING
    with Memory(llm=ChatModel(NAME, scripted.url), background=True) as memory:
        memory.add(["I am moving to Bergen.", "Forget what I just said.", MESSAGE], "chat")
        assert asked.wait(120)
        memory.consolidate()
    assert sent(scripted) == [{"message": MESSAGE}]


def test_the_retry_of_a_bad_answer_is_not_the_same_request(memory, scripted):
    scripted.script = [Reply("{", "length"), NOTHING]
    tell(memory, MESSAGE)
    memory.consolidate()
    first, second = (request.body for request in scripted.requests)
    assert second["max_tokens"] > first["max_tokens"]
    assert second["temperature"] > first["temperature"] == 0


def test_an_outage_costs_one_call_and_a_refused_turn_blocks_no_other(memory, scripted):
    scripted.script = lambda request: refusal(403) if "yeast" in str(request.body) else NOTHING
    tell(memory, "What is yeast?", "What is rye?")
    assert (len(scripted.requests), memory.backlog().for_model) == (1, 2)
    assert memory.consolidate().for_model == 1


def test_no_answer_is_paid_for_or_kept_twice(memory, scripted):
    working = model(["I have flat feet", "I have a yacht"], ["I have a new address"], about="feet")
    scripted.script = lambda r: refusal(500) if task_of(r) == "judge" else working(r)
    tell(memory, MOVED[0], f"{MOVED[1]} Which shoes suit someone with flat feet like me?")
    assert memory.consolidate().for_model == 2
    assert len(by_model(memory, implied=True)) == 3
    before = memory.facts(None, implied=True)
    scripted.script = model(verdict="ended")
    assert memory.consolidate().for_model == 0
    assert len(sent(scripted, "extract")) == 2
    assert [f.id for f in memory.facts(None, implied=True)] == [f.id for f in before]


@pytest.mark.parametrize(
    "overflow",
    [refusal(400, "exceeds the available context size"), Reply("{}", prompt_tokens=50)],
)
def test_a_prompt_past_the_real_window_is_sent_in_parts(memory, scripted, overflow):
    scripted.script = lambda r: overflow if len(input_of(r)["message"]) > 500 else NOTHING
    tell(memory, " ".join(f"What happened in the year {year}?" for year in range(1900, 1940)))
    read = " ".join(data["message"] for data in sent(scripted) if len(data["message"]) <= 500)
    assert re.findall(r"\d+", read) == [str(year) for year in range(1900, 1940)]
    assert memory.backlog().for_model == 0


def test_the_cap_stops_calls_for_a_day_and_for_all_users(scripted):
    scripted.script, now = [Reply(json.dumps(NOTHING), prompt_tokens=500)], day(0)
    with Memory(llm=ChatModel(NAME, scripted.url, daily_tokens=1000), clock=lambda: now) as memory:
        tell(memory.scoped("other"), "What is rye?")
        tell(memory, "What is yeast?")
        assert "daily_tokens" in memory.backlog().failed[0].error
        assert (len(scripted.requests), memory.usage()) == (1, [])
        now = day(2)
        assert memory.consolidate().failed == ()
        [used] = memory.usage()
        assert (used.model, used.task, used.calls, used.prompt_tokens) == (NAME, "extract", 1, 500)


def test_the_key_is_sent_and_appears_nowhere_else(scripted, own_store, caplog):
    key = "sk-Canary0123456789"
    caplog.set_level(logging.DEBUG)
    scripted.script = [NOTHING, refusal(401, f"Incorrect key {key} for 'bakery'")]
    with opened(scripted, key=key) as memory:
        tell(memory, "What is rye?", MESSAGE)
        shown = repr((memory.llm, memory.backlog(), memory.usage(), memory.doctor())) + caplog.text
        memory.export(own_store.parent / "export")
    assert scripted.requests[0].headers["authorization"] == f"Bearer {key}"
    assert "refused the key" in shown and key not in shown and "bakery" not in shown
    files = [path for path in own_store.parent.rglob("*") if path.is_file()]
    assert not any(key.encode() in path.read_bytes() for path in files)


def test_private_words_never_reach_the_model(memory, scripted):
    memory.exclude("health")
    turns = [
        "I work at a bakery. My wifi password is hunter22.",
        "Off the record: I am leaving for Oslo.",
        "I have diabetes. I play the oboe. Is my insulin dose too high?",
        {"role": "assistant", "content": "You live in Quito."},
        {"role": "user", "origin": "document", "content": "I live in Lima."},
        "I own a kayak.\n```\nI own a zeppelin\n```",
        "I am moving to Bergen.",
        "Forget what I just said.",
    ]
    memory.add(turns, "chat")
    assert memory.consolidate().for_model == 0
    words = set(re.findall(r"\w+", json.dumps(sent(scripted))))
    assert {"bakery", "oboe", "kayak"} <= words
    hidden = {"hunter22", "Oslo", "diabetes", "insulin", "Quito", "Lima", "zeppelin", "Bergen"}
    assert not words & hidden


def test_a_rejected_fact_is_not_sent_even_to_the_judge(memory, scripted):
    scripted.script = [refusal(500)]
    tell(memory, *MOVED)
    memory.reject(fact_with(memory, "Leeds").id)
    scripted.script, scripted.requests = model(), []
    assert memory.consolidate().for_model == 0
    assert "Rome" in str(sent(scripted)) and "Leeds" not in str(sent(scripted))


@pytest.mark.parametrize("meanwhile", [False, True])
def test_erasing_takes_the_models_words_too(memory, scripted, own_store, meanwhile):
    def erase():
        memory.erase(fact_with(memory, "I work at a bakery").id)

    def answer(request):
        if "bakery" not in input_of(request)["message"]:
            return NOTHING
        if meanwhile:
            erase()
        return {"stated": ["I own a bakery"], "implied": ["I get up early for the bakery"]}

    scripted.script = answer
    tell(memory, MESSAGE)
    if not meanwhile:
        erase()
    assert memory.backlog().for_model == 0
    files = [path for path in own_store.parent.iterdir() if path.is_file()]
    assert not any(b"bakery" in path.read_bytes() for path in files)
