"""The terminal chat."""

import json
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner
from conftest import tell
from scripted import Reply, refusal
from test_cli import run

from stilltrue.cli import main
from stilltrue.cli.launch import STILLTRUE
from stilltrue.llm.client import estimated_tokens


@pytest.fixture(autouse=True)
def only_the_chat_asks_the_model(monkeypatch):
    monkeypatch.setenv("STILLTRUE_LLM_DAILY_TOKENS", "0")


def chat(url, *said, options=()):
    arguments = ["chat", "--model", "llamacpp/test", "--url", url, *options]
    result = CliRunner().invoke(main, arguments, "\n".join(said) + "\n", color=True)
    assert result.exit_code == 0, result.exception
    return result.output


def prompts(server):
    return [request.body["messages"] for request in server.requests]


def chunk(text):
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}}]})}\n\n".encode()


def test_a_turn_with_a_real_model(memory, llama_url):
    output = chat(llama_url, "I keep bees. Say hello.")
    [said] = memory.facts()[0].sources
    _, reply = memory.conversation(said)
    assert reply.role == "assistant" and reply.text in output


def test_it_shows_what_was_recalled_learned_and_outdated(memory, scripted):
    tell(memory, "I live in Leeds.", "I play the oboe.")
    scripted.script = ["I own a yacht."]
    output = " ".join(
        chat(scripted.url, "I moved to Bristol.", "Where can I swim in Leeds?").split()
    )
    assert "learned I moved to Bristol" in output and "outdated I live in Leeds" in output
    assert "recalled" in output
    system, first, _, last = prompts(scripted)[1]
    assert system["role"] == "system" and "oboe" in system["content"]
    assert first["content"] == "I moved to Bristol."
    assert "I live in Leeds" in last["content"] and last["content"].endswith("swim in Leeds?")
    assert {fact.text for fact in memory.facts()} == {"I play the oboe.", "I moved to Bristol."}


def test_every_prompt_fits_the_window(memory, scripted):
    tell(memory, "I play the oboe.")
    scripted.script = ["Blah. " * 100]
    questions = [f"What is {n} squared?" for n in range(6)]
    output = chat(scripted.url, *questions, "why " * 700, "And?", options=["--window", "1024"])
    assert output.count("does not fit") == 1
    assert len(prompts(scripted)) == 7
    for prompt in prompts(scripted):
        assert estimated_tokens(prompt) <= 768 and "oboe" in prompt[0]["content"]
        assert prompt[1]["role"] == "user"
    assert "5 squared" in prompts(scripted)[-1][-3]["content"]


def test_the_model_cannot_drive_the_terminal(scripted):
    scripted.script = [Reply(raw=[chunk("a\x1b"), chunk("]0;title\x07\x9b2J\r\x08\ud83dz")])]
    reply = chat(scripted.url, "Hello?").partition("> ")[2].splitlines()[0]
    assert "title" in reply and reply.isprintable()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (refusal(500), "HTTP 500"),
        (Reply(""), "said nothing"),
        (Reply(raw=[b"data: {broken\n\n"]), "broken reply"),
        (Reply(raw=[b": hello\n\n"], headers={"Content-Length": "999"}), "llamacpp/test at"),
    ],
)
def test_a_failure_keeps_the_turn_and_the_chat(memory, scripted, fault, cause):
    scripted.script = [fault, "Back again."]
    output = chat(scripted.url, "I keep bees.", "Hello?")
    assert cause in output and "Back again." in output
    assert [fact.text for fact in memory.facts()] == ["I keep bees."]
    _, asked = prompts(scripted)[1]
    assert asked["content"].endswith("I keep bees.\n\nHello?")


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot send Ctrl-C to one process")
def test_ctrl_c_stops_a_reply_and_ctrl_d_leaves(memory, scripted):
    def endless():
        yield chunk("Once upon a time\n")
        scripted.closing.wait()

    scripted.script = [Reply(raw=endless()), "Second reply."]
    command = [*STILLTRUE, "chat", "--model", "llamacpp/test", "--url", scripted.url]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # it may be ignored
    ) as process:
        print("Tell me a story.", file=process.stdin, flush=True)
        assert any("Once upon a time" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate("Another?\n", timeout=60)
    assert process.returncode == 0 and "Second reply." in output
    assert prompts(scripted)[1][-2]["content"] == "Once upon a time"


def test_a_pause_is_honoured(memory, scripted):
    memory.pause()
    assert "Paused" in chat(scripted.url, "I keep bees.")
    assert memory.search("bees") == []


def test_with_no_model_it_says_how_to_set_one():
    assert "STILLTRUE_LLM" in run("chat", exit_code=1)
