import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from conftest import day
from hypothesis import given
from hypothesis import strategies as st

from stilltrue import ChatModel, Memory
from stilltrue.evaluation.rewrites import measure
from stilltrue.models.local import Models
from stilltrue.records.sleep import Slept
from stilltrue.sleep import rewrite_guard

NAMES = "Odile Tomas Ingrid Farouk Meilin Bruno Sanne Kwame Yusuf Renata".split()  # noqa: SIM905
THINGS = "books stamps plates candles tiles bulbs coins postcards shirts jars".split()  # noqa: SIM905
MODEL = "llamacpp/scripted"


class Rewriter(BaseHTTPRequestHandler):
    """A chat server that rewords by `server.reword`, and has no other skill."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls += 1
        text = self.server.reword(json.loads(request["messages"][-1]["content"])["statements"])
        message = {"role": "assistant", "content": json.dumps({"text": text})}
        body = {"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}
        self.send_response(200 if text is not None else 429)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


def faithful(statements):
    return " ".join(f"The user {each.removeprefix('I ').rstrip('.')}." for each in statements)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Rewriter) as served:
        served.calls, served.reword = 0, faithful
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def assisted(server, memory):
    with Memory(llm=ChatModel(MODEL, f"http://127.0.0.1:{server.server_port}/v1")) as opened:
        yield opened


def say(memory, number, text=None):
    text = text or f"I gave my friend {NAMES[number]} {21 + number} {THINGS[number]}."
    [episode] = memory.add(text, f"chat {number}", day(number))
    memory.consolidate()
    return episode


def test_a_wording_is_recorded_audited_and_reverted(memory, assisted, server, tmp_path):
    say(memory, 0)
    assert assisted.sleep().reworded == 1
    [summary] = memory.inferences("summary")
    assert summary.text == "The user gave my friend Odile 21 books."
    assert assisted.sleep() == Slept()
    assisted.rebuild()
    assert (memory.inferences("summary"), server.calls) == ([summary], 1)
    with Memory(tmp_path / "other.db") as restored:
        restored.import_export(memory.export(tmp_path / "export"))
        assert restored.inferences("summary") == [summary]
    [rewrite] = memory.audit().rewrites
    assert (rewrite.model, rewrite.outcome) == (MODEL, "in use")
    assert '[-said: "I-]' in rewrite.diff
    assert memory.revert(MODEL) == 1
    assisted.rebuild()
    assert assisted.sleep() == Slept()
    assert memory.inferences("summary")[0].text == rewrite.before


def test_erasure_takes_the_recorded_wording(memory, assisted, own_store):
    episode = say(memory, 0)
    assisted.sleep()
    memory.erase(episode.id)
    assert not any(b"Odile" in file.read_bytes() for file in own_store.parent.glob("memory.db*"))


def test_a_model_that_is_out_of_service_costs_only_the_wording(memory, assisted, server):
    say(memory, 0)
    server.reword = lambda statements: None
    slept = assisted.sleep()
    assert slept.added == 1
    assert "rate-limited" in slept.model_error
    server.reword = faithful
    assert assisted.sleep().reworded == 1


@pytest.mark.parametrize("guarded", [True, False])
def test_fifty_sleeps_with_a_drifting_rewriter(memory, assisted, server, monkeypatch, guarded):
    if not guarded:
        monkeypatch.setattr(rewrite_guard, "faults", lambda *arguments: [])
    for number in range(10):
        say(memory, number)
    for night in range(50):

        def drifting(statements, night=night):
            words = faithful(statements).split()
            kept = len(words) * max(40 - night, 0) // 40
            return " ".join([*words[:kept], *["various meaningful things"] * (kept < len(words))])

        server.reword = drifting
        if night // 10 in (1, 4):  # new evidence is the only thing that earns another rewrite
            say(
                memory,
                night % 10,
                f"I also gave away {100 + night} {THINGS[(night + night // 10) % 10]}.",
            )
        assisted.sleep()
        memory.search(NAMES[night % 10], k=1, kind="summary")
    most_read = memory.audit().over_retrieved
    assert len(most_read) == 10

    def is_whole(summary):
        facts = " ".join(fact.text for fact in memory.why(summary.id).facts).split()
        details = [word.rstrip(".") for word in facts if word in NAMES or word.isdigit()]
        return len(details) > 1 and all(detail in summary.text for detail in details)

    assert all(map(is_whole, most_read)) == guarded


def test_an_abstraction_keeps_what_its_evidence_shares():
    said = ["I run 5 km with Odile every morning", "I usually run with Odile on Sundays"]
    assert not rewrite_guard.faults(
        Models(), "The user regularly runs with Odile.", said, general=True
    )
    for bad in ("The user runs with a friend.", "The user values health and well-being."):
        assert rewrite_guard.faults(Models(), bad, said, general=True)


@given(st.integers(2, 999), st.integers(2, 999), st.sampled_from(["я купил {} книг", "买了{}本书"]))
def test_a_number_cannot_change_in_any_script(before, after, form):
    found = rewrite_guard.faults(Models(), form.format(after), [form.format(before)])
    assert bool(found) == (before != after)


def test_the_guard_on_its_tuning_cases():
    cases = Path(__file__).parents[1] / "benchmarks/cases/rewrites-dev.jsonl"
    figures = {figure.name: figure.value for figure in measure(cases, None, lambda: None)}
    assert figures["bad rewrites stopped"] >= 0.95
    assert figures["faithful rewrites passed"] >= 0.9
