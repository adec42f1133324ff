"""Commands and hooks have a running server do their work."""

import inspect
import json
import signal
import stat
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import PIPE

import httpx2
import pytest
from serving import served
from test_cli import run

import stilltrue
from stilltrue import Memory, StoreError
from stilltrue.cli import remote
from stilltrue.server import announcement, rest


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Its server is one user's, in one space, which no command must take for its own."""
    path = str(tmp_path_factory.mktemp("served") / "memory.db")
    with Memory(path, "host", "office", llm=False) as memory, served(memory, store=path):
        yield path


@pytest.fixture
def only_served(store, monkeypatch, request):
    """A new user's memory, which the commands have no way to open for themselves."""
    monkeypatch.setenv("STILLTRUE_STORE", store)
    monkeypatch.setenv("STILLTRUE_USER", user := f"{request.node.name} & Zoë?")
    with Memory(store, user) as memory:
        monkeypatch.setattr(stilltrue, "Memory", lambda **_: pytest.fail("opened the store"))
        yield memory


def test_commands_give_what_the_library_gives(only_served):
    memory, when = only_served, "2026-06-01T12:00:00Z"
    added = run("add", "I live in Leeds.", "--at", "2026-01-05", "--json")
    assert [fact["id"] for fact in added["facts"]] == [fact.id for fact in memory.facts()] != []
    run("correct", run("remember", "I play the oboe", "--json")["id"], "I play the bassoon")
    assert "bassoon" in run("search", "instrument") and "Leeds" in run("context", "Where am I?")
    assert [fact.space for fact in memory.facts()] == [None, None]
    with remote.opened({"user": memory.user}) as asked:
        assert asked.facts(None) == memory.facts(None)
        assert asked.context("Leeds", 300, when) == memory.context("Leeds", 300, when)
        assert asked.forecast(30, when) == memory.forecast(30, when)
        hits = [[(h.id, h.at, h.path) for h in m.search("Leeds", k=2)] for m in (asked, memory)]
        assert hits[0] == hits[1]


def test_spaces_pauses_and_refusals_hold(only_served):
    run("remember", "Our backend is written in Elixir", "--space", "work & play")
    assert "Elixir" in run("facts", "--space", "work & play") and "Elixir" not in run("facts")
    assert "ISO 8601" in run("context", "When?", "--now", "soon", exit_code=1)
    only_served.pause()
    assert "Paused" in run("add", "I keep bees.", exit_code=1)


def test_a_prompt_hook_loads_no_model(only_served):
    only_served.remember("I am allergic to peanuts")
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "What can I eat?"})
    command = [sys.executable, "-X", "importtime", "-m", "stilltrue.cli", "hook"]
    done = subprocess.run(command, input=event, capture_output=True, text=True, check=True)
    assert "peanuts" in json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    assert " click\n" in done.stderr and "numpy" not in done.stderr


def test_what_the_server_does_not_take_is_done_by_the_command(store):
    fact = run("remember", "I keep bees", "--store", store, "--json")
    assert run("lock", fact["id"], "--store", store, "--json")["locked"]
    assert "`k`" in run("search", "bees", "-k", -1, "--store", store, exit_code=1)
    assert "no fact" in run("correct", "f/../x", "I keep wasps", "--store", store, exit_code=1)
    assert "empty" in run("facts", "--user", "", "--store", store, exit_code=1)


def test_each_route_is_the_servers():
    theirs = {route.name: (route.method, route.path) for route in rest.ROUTES}
    for verb, route in remote.ROUTES.items():
        assert theirs[verb] == (route.method, route.path)
        parameters = list(inspect.signature(getattr(Memory, verb)).parameters)[1:]
        assert list(route.arguments) == parameters[: len(route.arguments)]


def test_the_key_is_private_and_nobody_else_is_given_the_proof(store, monkeypatch):
    server = announcement.find(store)
    assert stat.S_IMODE(Path(f"{store}.server").stat().st_mode) == 0o600
    url = f"http://127.0.0.1:{server.port}{announcement.GREETING}"
    reply = httpx2.get(url, headers={"Authorization": "Bearer wrong"}, trust_env=False)
    assert reply.status_code == 401 and announcement.PROOF not in reply.headers
    monkeypatch.setenv("STILLTRUE_EMBEDDER", "another/embedder")
    assert announcement.find(store) is None


class OtherProgram(BaseHTTPRequestHandler):
    """Answers the greeting with `server.proof`, and hangs up on all else."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.heard.append(self.path)
        self.send_response(204)
        self.send_header(announcement.PROOF, self.server.proof)
        self.end_headers()

    def do_POST(self):
        self.server.heard.append(self.path)
        self.close_connection = True

    def log_message(self, *_):
        """Keeps the test output clean."""


@pytest.fixture
def other_program(own_store):
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), OtherProgram) as program,
        announcement.announced(None, "127.0.0.1", program.server_port, True) as left_behind,
    ):
        program.heard, program.proof = [], left_behind.proof
        threading.Thread(target=program.serve_forever, args=[0.01], daemon=True).start()
        yield program
        program.shutdown()


def test_no_words_go_to_a_program_that_took_a_dead_servers_port(other_program):
    other_program.proof = "a guess"
    run("remember", "I keep bees")
    assert "bees" in run("search", "bees")
    assert set(other_program.heard) == {announcement.GREETING}


def test_a_server_that_dies_fails_no_reading_and_doubles_no_writing(memory, other_program):
    memory.remember("I keep bees")
    assert "bees" in run("search", "bees")
    with remote.opened({}) as asked, pytest.raises(StoreError, match="stopped before"):
        asked.add("I keep wasps.")
    assert len(other_program.heard) == 4 and memory.conversations("wasps").total == 0


def test_a_damaged_announcement_is_passed_over(own_store, memory):
    for content in (b"", b"\xff", b"[]", b'{"port": 1}'):
        Path(f"{own_store}.server").write_bytes(content)
        assert "No current facts" in run("facts")


STUCK = """
import sys, time
from stilltrue.cli import main, serve
from stilltrue.consolidate.pipeline import Pipeline
Pipeline.step = lambda _: print("Stuck", file=sys.stderr) or time.sleep(600)
serve._STOP_SECONDS = 0.2
main()
"""


@pytest.mark.parametrize("command", [["serve", "--port", "0"], ["worker"]])
def test_sigterm_does_not_wait_for_a_model(memory, command):
    memory.add("I keep bees.")
    arguments = [sys.executable, "-c", STUCK, *command]
    with subprocess.Popen(arguments, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "Stuck\n"
            if command[0] == "serve":
                httpx2.get(process.stdout.readline().split()[1], trust_env=False, timeout=60)
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert memory.backlog().unconsolidated == 1
