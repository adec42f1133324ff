import json
import sqlite3
from contextlib import closing

import pytest
from conftest import fact_with, tell
from scripted import refusal
from test_cli import run

from stilltrue import ChatModel, Memory
from stilltrue.consolidate.admission import Admission
from stilltrue.doctor import examine


def failing(memory):
    return {check.name: check for check in memory.doctor() if not check.ok}


def found(memory):
    return memory.facts(None), memory.search("Skoda"), memory.search("what car do I have?")


def test_a_healthy_store_passes_at_every_stage(memory):
    assert failing(memory) == {}
    odd = [{"role": "assistant", "content": text} for text in ("", " ", "?!", "long " * 200)]
    episodes = memory.add(["I drive a Skoda.", "I play the oboe.", "...", *odd])
    memory.lived().experience("I was terrified when my sister nearly drowned.")
    assert failing(memory) == {}
    memory.consolidate()
    assert failing(memory) == {}
    memory.erase(episodes[0].id)
    memory.erase(fact_with(memory, "oboe").id)
    assert failing(memory) == {}
    assert "FAIL" not in run("doctor")


@pytest.mark.parametrize("index", ["episode_terms", "outlines", "passages", "fact_vectors"])
def test_a_lost_index_is_found_and_rebuilt_for_every_user(memory, sql, index):
    people = memory, memory.scoped("ben")
    for each in people:
        tell(each, "I drive a Skoda.", "I play the oboe.")
    before = [found(each) for each in people]
    sql(f"DELETE FROM {index}")
    assert "--repair" in failing(memory)["indexes"].remedy
    assert "FAIL  indexes" in run("doctor", exit_code=1)
    assert all(check["ok"] for check in run("doctor", "--repair", "--json"))
    assert [found(each) for each in people] == before


@pytest.mark.parametrize("which", ["id > 10", "id = 10"])
def test_a_scrambled_word_index_is_rebuilt(own_store, which):
    with Memory() as memory:
        tell(memory, "I drive a Skoda.")
        before = found(memory)
    with closing(sqlite3.connect(own_store)) as db, db:
        db.execute(f"UPDATE episode_terms_data SET block = x'ffffffffffffffffff' WHERE {which}")
    assert "FAIL  store" in run("doctor", exit_code=1)
    run("doctor", "--repair")
    with Memory() as memory:
        assert found(memory) == before


def test_an_index_of_the_database_that_disagrees_with_its_table_is_rebuilt(own_store):
    with Memory() as memory:
        memory.add("I drive a Skoda.", "vexmoor")
    with closing(sqlite3.connect(own_store)) as db:
        sql = "SELECT rootpage FROM sqlite_master WHERE name = 'episodes_by_conversation'"
        [(page,)], [(size,)] = db.execute(sql), db.execute("PRAGMA page_size")
    held = bytearray(own_store.read_bytes())
    held[held.index(b"vexmoor", (page - 1) * size)] = ord("w")
    own_store.write_bytes(held)
    assert "episodes_by_conversation" in run("doctor", exit_code=1)
    run("doctor", "--repair")
    assert "Erased" in run("erase", "--conversation", "vexmoor", "--yes")


def test_failed_work_is_named_until_it_is_done(memory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Admission, "admit", lambda *_: 1 / 0)
        tell(memory, "I drive a Skoda.")
    work = failing(memory)["work"]
    assert ("ZeroDivisionError" in work.detail, "consolidate" in work.remedy) == (True, True)
    run("consolidate")
    assert failing(memory) == {}


def test_a_chat_model_is_tried(scripted):
    with Memory(llm=ChatModel("llamacpp/scripted", scripted.url)) as memory:
        assert failing(memory) == {}
        scripted.script = [refusal(401)]
        assert list(failing(memory)) == ["chat model"]


def test_a_missing_model_is_named(tmp_path):
    with Memory(embedder=str(tmp_path)) as memory:
        assert "lacks config.json" in failing(memory)["models"].detail


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("[llm", "config.toml"),
        ("[llm]\nmodel = 'gpt'", "provider/name"),
        ("[proxy]\nbudget = 'much'", "budget"),
        ("[proxy]\nupstream = 'here'", "URL"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, setting, cause):
    Memory().close()
    (tmp_path / "config.toml").write_text(setting)
    [check] = [each for each in run("doctor", "--json", exit_code=1) if not each["ok"]]
    assert check["name"] == "configuration"
    assert cause in json.dumps(check)


@pytest.mark.parametrize(("kind", "ok"), [("nfs4", False), ("cifs", False), ("ext4", True)])
def test_a_store_on_a_network_file_system_is_named(memory, own_store, monkeypatch, kind, ok):
    mounts = own_store.with_name("mounts")
    mounts.write_text(f"server:/ / nfs rw 0 0\nshare {own_store.parent} {kind} rw 0 0\n")
    monkeypatch.setattr("stilltrue.store.sqlite._MOUNTS", mounts)
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 51, 2))
    place = next(check for check in examine(memory._engine, memory._store) if check.name == "place")
    assert (place.ok, kind in place.detail, "backups" in place.detail) == (ok, not ok, True)
