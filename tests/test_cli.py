import asyncio
import json
import threading
import zipfile

import pytest
from click.testing import CliRunner

import stilltrue
from stilltrue.cli import main

VERBS = [name for name in dir(stilltrue.Memory) if not name.startswith("_")]


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture
def export(tmp_path):
    said = [("2025-01-05", "I live in Leeds."), ("2025-06-05", "I moved to Bristol.")]
    conversations = [
        {
            "uuid": date,
            "chat_messages": [
                {"uuid": "1", "sender": "human", "text": text, "created_at": f"{date}T10:00:00Z"}
            ],
        }
        for date, text in reversed(said)
    ]
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps(conversations))
    return tmp_path / "export.zip"


def test_import_then_context_and_why(export):
    assert "1 superseded" in run("import", export)
    assert run("import", export, "--json")["added"] == 0
    assert "Bristol" in run("context", "Since I live in Leeds, where can I swim?").splitlines()[1]
    [old] = run("facts", "--status", "superseded", "--json")
    why = run("why", old["id"])
    assert all(part in why for part in ('"I live in Leeds."', "passed", "superseded"))
    assert run("search", "home", "--as-of", "2025-03-01", "--json")[0]["text"] == "I live in Leeds."


def test_scope_options_go_before_or_after_the_verb(monkeypatch):
    run("--user", "ana", "add", "I play the oboe.")
    assert "oboe" in run("facts", "--user", "ana")
    assert "No current facts" in run("facts")
    monkeypatch.setenv("STILLTRUE_USER", "ana")
    assert "oboe" in run("facts")


def test_decisions_and_settings():
    id = run("remember", "I play the oboe", "--json")["id"]
    assert run("lock", id, "--json")["locked"]
    assert run("correct", id, "I play the bassoon", "--json")["locked"]
    run("exclude", "money")
    run("pause")
    assert "Paused" in run("add", "I sing.", exit_code=1)
    assert run("status", "--json")["excluded"] == ["money"]
    run("erase", "--all", exit_code=1)
    assert run("facts", "--json")
    run("erase", "--all", "--yes")
    assert run("facts", "--status", "all", "--json") == []


def test_errors_name_their_cause(tmp_path):
    assert "missing.zip" in run("import", tmp_path / "missing.zip", exit_code=1)
    assert "no fact" in run("why", "f_0", exit_code=1)
    assert "topics are" in run("exclude", "gossip", exit_code=1)


def test_stored_text_cannot_drive_the_terminal():
    run("add", "kayak \x1b]0;title\x07")
    assert "\x1b" not in run("search", "kayak") + run("context", "kayak")


def test_the_demo_leaves_the_users_store_alone(own_store):
    output = run("demo")
    assert all(word in output for word in ("superseded", "doubted", "quarantined", "Warning"))
    assert not own_store.exists()


def test_the_async_memory_has_every_verb_and_runs_them_off_the_loop():
    async def use():
        async with stilltrue.AsyncMemory(user="ana") as memory:
            assert all(hasattr(memory, name) for name in VERBS)
            await asyncio.gather(memory.add("I keep bees."), memory.scoped("ben").add("Hello."))
            threads = []
            await memory.consolidate(lambda _: threads.append(threading.current_thread()))
            assert threads and threading.current_thread() not in threads
            return memory.user, [fact.text for fact in await memory.facts()], await memory.users()

    assert asyncio.run(use()) == ("ana", ["I keep bees."], ["ana", "ben"])


def test_no_retry_lets_failed_work_wait_for_its_turn(memory):
    memory.add("I keep bees.")
    queue = memory._store.queue
    [item] = queue.first("consolidate", 1)
    queue.fail("consolidate", item, "ValueError")
    waited = CliRunner().invoke(main, ["consolidate", "--no-retry"])
    assert (waited.exit_code, len(memory.backlog().failed), memory.facts()) == (1, 1, [])
    run("consolidate")
    assert (memory.backlog().failed, len(memory.facts())) == ((), 1)
