"""Claude Code's hooks, given the events and transcripts that it writes."""

import json
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from conftest import fact_with
from test_cli import run
from test_sources_agents import event, lines

from stilltrue import InputError, Memory
from stilltrue.cli import hooks, main, paused
from stilltrue.cli.repository import in_repository


@pytest.fixture
def transcript(tmp_path, monkeypatch):
    monkeypatch.setattr(paused, "user_state_path", lambda name: tmp_path / "state")
    return tmp_path / "session.jsonl"


@pytest.fixture
def fire(transcript, monkeypatch):
    """Runs the hook in this process, and leaves the consolidating to the test."""
    monkeypatch.setattr(hooks, "_detach", lambda *arguments: None)

    def fired(name, *options, **fields):
        sent = {"hook_event_name": name, "transcript_path": str(transcript), **fields}
        result = CliRunner().invoke(main, ["hook", *options], json.dumps(sent))
        assert (result.exit_code, result.stderr) == (0, "")
        return (
            result.stdout and json.loads(result.stdout)["hookSpecificOutput"]["additionalContext"]
        )

    return fired


def append(transcript, *rows):
    with transcript.open("ab") as file:
        file.write(lines(*rows))


def test_the_printed_command_works_in_a_shell_from_any_folder(tmp_path, transcript, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store, user, space = "it's $HOME `x` 100%/m.db", "-a b", 'the "app"'
    settings = json.loads(run("hooks", "--store", store, "--user", user, "--space", space))["hooks"]
    assert set(settings) == {"UserPromptSubmit", "Stop", "PreCompact", "SessionEnd"}
    project = tmp_path / "project"
    project.mkdir()
    (project / "click.py").write_text("raise SystemExit(2)")

    def shell(name, **fields):
        sent = json.dumps({"hook_event_name": name, "transcript_path": str(transcript), **fields})
        command = settings[name][0]["hooks"][0]["command"]
        return subprocess.check_output(command, shell=True, input=sent, text=True, cwd=project)

    append(transcript, event("1", "I live in Leeds."), event("2", "Lovely.", "assistant"))
    assert shell("Stop") == ""
    with Memory(store, user, space) as memory:
        deadline = time.monotonic() + 120
        while memory.backlog().unconsolidated and time.monotonic() < deadline:
            time.sleep(0.1)
        assert [("Leeds" in fact.text, fact.space) for fact in memory.facts()] == [(True, space)]
    output = json.loads(shell("UserPromptSubmit", prompt="Where can I swim?"))["hookSpecificOutput"]
    assert output["hookEventName"] == "UserPromptSubmit" and "Leeds" in output["additionalContext"]


def test_on_windows_no_shell_reads_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr(hooks, "sys", SimpleNamespace(platform="win32"))
    store = tmp_path / "it's $HOME" / "m.db"
    [handler] = json.loads(run("hooks", "--store", store, "--space", ""))["hooks"]["Stop"]
    [hook] = handler["hooks"]
    assert hook["command"] == sys.executable
    assert {f"--store={store}", "hook", "--space="} <= set(hook["args"])


def test_a_hook_leaves_the_first_download_to_a_process_that_outlives_it(memory, monkeypatch):
    memory.add("I keep bees.")
    detached, downloads = [], []
    monkeypatch.setenv("STILLTRUE_EMBEDDER", "nobody/absent")
    monkeypatch.delenv("STILLTRUE_MODELS", raising=False)
    monkeypatch.setattr(hooks, "_detach", lambda scope, *words: detached.append(words))

    def download(name, *arguments, **options):
        downloads.append(name)
        raise OSError("No network.")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    sent = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "Bees?"})
    result = CliRunner().invoke(main, ["hook"], sent)
    assert (result.exit_code, downloads) == (1, []) and "background" in result.stderr
    CliRunner().invoke(main, *detached)
    assert downloads == ["nobody/absent"]


def test_a_repository_and_its_worktrees_have_one_space(tmp_path, monkeypatch):
    app, tree, who = tmp_path / "app", tmp_path / "tree", "-c user.name=a -c user.email=a@b.c"
    for words in (
        "init app",
        f"-C app {who} commit --allow-empty -ma",
        "-C app worktree add ../tree",
    ):
        subprocess.run(["git", *words.split()], cwd=tmp_path, check=True, capture_output=True)
    ours = {"space": f"repo:{app.resolve()}"}
    assert in_repository({}, str(app / "src")) == in_repository({}, str(tree)) == ours
    assert in_repository({}, str(tmp_path)) == in_repository({}) == {}
    assert in_repository({"space": ""}, str(app)) == {"space": ""}
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(app))
    assert in_repository({}, str(tmp_path)) == ours
    monkeypatch.setenv("HOME", str(app))
    assert in_repository({}) == {}


def test_a_projects_facts_stay_in_it_and_personal_ones_go_everywhere(
    memory, fire, transcript, tmp_path
):
    app, other = tmp_path / "app", tmp_path / "other"
    for folder in (app, other):
        (folder / ".git").mkdir(parents=True)
    append(transcript, event("1", "I am allergic to peanuts. Our backend is written in Elixir."))
    fire("Stop", cwd=str(app))
    memory.consolidate()
    prompt = "What is our backend written in, and may I eat peanuts?"
    here, there = (fire("UserPromptSubmit", prompt=prompt, cwd=str(f)) for f in (app, other))
    assert "Elixir" in here and "peanuts" in here
    assert "Elixir" not in there and "peanuts" in there
    allergy = fact_with(memory, "peanuts")
    assert "Elixir" not in str(memory.why(allergy.id))
    with pytest.raises(InputError, match="repository"):
        memory.grant(memory.spaces())
    memory.erase(allergy.id)
    assert "peanuts" not in fire("UserPromptSubmit", prompt=prompt, cwd=str(app))


def test_a_prompt_is_not_stored(memory, fire):
    assert fire("UserPromptSubmit", prompt="I keep bees.") == ""
    assert memory.search("bees") == []


def test_the_context_fits_claude_codes_limit(memory, fire):
    for thing in ("kayak", "cat", "street", "band", "sister", "employer"):
        memory.lock(memory.remember(f"My {thing} is called {thing[0] * 1800}").id)
    assert len(memory.context("kayak", 8000).text) > 10_000
    assert 0 < len(fire("UserPromptSubmit", "--budget=8000", prompt="kayak")) <= 10_000


def test_injected_context_is_never_learned_back(memory, fire, transcript):
    fact = memory.remember("I live in Leeds")
    context = fire("UserPromptSubmit", prompt="Where can I swim?")
    assert "Leeds" in context
    attachment = {"type": "hook_additional_context", "content": [context]}
    reminder = f"<system-reminder>\nUserPromptSubmit hook additional context: {context}"
    append(
        transcript,
        {"type": "attachment", "sessionId": "s", "uuid": "1", "attachment": attachment},
        event("2", f"{reminder}\n</system-reminder>\nWhere can I swim?"),
        event("3", f"<user-prompt-submit-hook>{context}</user-prompt-submit-hook>"),
        event("4", context, isMeta=True),
        event("5", f"I live in Leeds, you said.\n{context}", "assistant"),
        event("6", [{"type": "tool_result", "content": context}]),
        event("7", f"Why was this added?\n{context}"),
        event("8", "I keep bees."),
    )
    for name in ("Stop", "PreCompact", "SessionEnd"):
        fire(name)
    assert memory.backlog().unconsolidated == 3
    memory.consolidate()
    assert memory.facts(None) == [fact_with(memory, "bees"), fact_with(memory, "Leeds")]
    assert len(memory.why(fact.id).history) == 1


def test_what_was_said_in_a_pause_is_not_stored_afterwards(memory, fire, transcript):
    append(transcript, event("1", "I play the oboe."))
    fire("Stop")
    memory.pause()
    assert "oboe" in fire("UserPromptSubmit", prompt="I keep bees. Do I play the oboe?")
    append(transcript, event("2", "I keep bees."))
    fire("Stop")
    fire("UserPromptSubmit", prompt="I speak Welsh.")
    append(transcript, event("3", "I speak Welsh."))  # interrupted, so no Stop follows
    memory.resume()
    fire("UserPromptSubmit", prompt="I own a kayak.")
    append(transcript, event("4", "I own a kayak."))
    fire("Stop")
    fire("SessionEnd")
    stored = {hit.text for hit in memory.search("oboe bees Welsh kayak", kind="episode")}
    assert stored == {"I play the oboe.", "I own a kayak."}


def test_a_fork_does_not_store_what_was_said_in_a_pause(memory, fire, transcript):
    memory.pause()
    fire("UserPromptSubmit", prompt="I keep bees.")
    append(transcript, secret := event("1", "I keep bees."))
    memory.resume()
    fork = transcript.with_name("fork.jsonl")
    append(fork, secret | {"sessionId": "fork"}, event("2", "I own a kayak."))
    fire("Stop", transcript_path=str(fork))
    assert [hit.text for hit in memory.search("bees kayak", kind="episode")] == ["I own a kayak."]


def test_a_half_written_line_waits_for_the_next_event(memory, fire, transcript):
    whole = lines(event("1", "I play the oboe."), event("2", "I keep bees."))
    for content, stored in ((whole[:-9], 1), (whole, 2)):
        transcript.write_bytes(content)
        fire("Stop")
        assert memory.backlog().unconsolidated == stored


@pytest.mark.parametrize(
    "content",
    [
        None,
        b"",
        lines({"type": "file-history-snapshot", "snapshot": {}}),
        lines(event("1", "<command-name>/exit</command-name>")),
        lines(event("1", "I keep bees."))[:-9],
    ],
)
def test_a_transcript_with_no_turns_is_no_failure(memory, fire, transcript, content):
    if content is not None:
        transcript.write_bytes(content)
    assert fire("SessionEnd") == fire("Notification") == ""
    assert memory.backlog().unindexed == 0


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        ([], "not JSON"),
        ([], "[]"),
        ([], '{"hook_event_name": "Stop", "transcript_path": 7}'),
        ([], '{"hook_event_name": "UserPromptSubmit", "prompt": 7}'),
        (["--store", "."], '{"hook_event_name": "Stop"}'),
        (["--no-such-option"], "{}"),
        (["--budget=many"], "{}"),
    ],
)
def test_a_failure_is_one_line_and_never_blocks(transcript, options, sent):
    result = CliRunner().invoke(main, ["hook", *options], sent, catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert "stilltrue" in line
