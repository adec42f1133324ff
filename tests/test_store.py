import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from conftest import day, fact_with, tell

from stilltrue import InputError, Memory, NotFoundError, StoreError
from stilltrue.consolidate.admission import Admission
from stilltrue.models.hub import EMBEDDER


def test_the_file_is_owner_only_and_in_wal_mode(memory, own_store):
    memory.add("hello")
    for file in own_store.parent.iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == 0o600, file
    with closing(sqlite3.connect(own_store)) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM events",
        "UPDATE events SET action = 'confirmed'",
        "DELETE FROM episodes",
        "UPDATE episodes SET text = 'forged'",
        "UPDATE episodes SET at = 0",
        "UPDATE facts SET text = 'forged'",
        "DELETE FROM facts",
    ],
)
def test_the_database_refuses_to_rewrite_history(memory, sql, statement):
    tell(memory, "I live in Leeds.")
    with pytest.raises(StoreError, match="append-only"):
        sql(statement)


def test_the_database_refuses_its_own_way_of_wiping_rows(memory, sql):
    tell(memory, "I live in Leeds.")
    on_postgres = "://" in memory.location
    with pytest.raises(StoreError, match="append-only"):
        sql("TRUNCATE events" if on_postgres else "REPLACE INTO events SELECT * FROM events")


def test_another_programs_database_is_left_alone(own_store):
    with closing(sqlite3.connect(own_store)) as db:
        db.execute("CREATE TABLE notes (text)")
    before = own_store.read_bytes()
    with pytest.raises(StoreError, match="another program"):
        Memory()
    assert own_store.read_bytes() == before


def test_a_store_from_a_newer_release_is_refused(own_store):
    Memory().close()
    with closing(sqlite3.connect(own_store)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer"):
        Memory()


def test_work_survives_a_crash():
    program = (
        "import os, stilltrue; stilltrue.Memory().add('I work as a welder in Gdansk.'); os._exit(1)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 1
    with Memory() as memory:
        assert memory.backlog().unconsolidated == 1
        assert memory.consolidate().unconsolidated == 0
        assert fact_with(memory, "welder").status == "current"


def test_failed_work_is_shown_blocks_nothing_and_is_tried_again(memory, monkeypatch):
    admit = Admission.admit

    def faulty(self, draft):
        if "welder" in draft.fact.text:
            raise RuntimeError(draft.fact.text)
        return admit(self, draft)

    monkeypatch.setattr(Admission, "admit", faulty)
    broken, _ = tell(memory, "I work as a welder.", "I have a dog called Pim.")
    [failure] = memory.backlog().failed
    assert (failure.episode, failure.error) == (broken.id, "RuntimeError")
    assert [fact.text for fact in memory.facts()] == ["I have a dog called Pim."]
    monkeypatch.setattr(Admission, "admit", admit)
    assert memory.consolidate().failed == ()
    assert len(memory.facts()) == 2


def test_a_repeated_id_adds_nothing(memory):
    message = {"role": "user", "content": "I play the oboe.", "id": "m1"}
    assert memory.add(message)[0].id == memory.add(message)[0].id
    assert memory.backlog().unconsolidated == 1


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"content": "hi"}, "role"),
        ({"role": "user"}, "content"),
        ({"role": "user", "content": 7}, "content"),
        ({"role": "user", "content": "hi", "at": "soon"}, "ISO 8601"),
        ({"role": "user", "content": "hi", "metadata": {"a": object()}}, "metadata"),
        ("x" * 1_000_001, "limit"),
        (None, "dict"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_one_bad_message_stores_none(memory, message, cause):
    with pytest.raises(InputError, match=f"Message 2: .*{cause}"):
        memory.add(["fine", message])
    assert memory.backlog().unindexed == 0


def test_messages_as_clients_send_them(memory):
    parts = [{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {}}]
    episodes = memory.add(
        [
            {"role": "user", "content": parts, "at": "2026-03-01T10:00:00+02:00"},
            {"role": "assistant", "content": None, "tool_calls": []},
            {"role": "user", "content": "cut \ud83d", "name": "Default"},
        ]
    )
    assert [episode.text for episode in episodes] == ["look", "", "cut \ufffd"]
    assert episodes[0].at == datetime(2026, 3, 1, 8, tzinfo=UTC)
    assert episodes[2].speaker is None
    assert memory.consolidate().failed == ()


def test_users_see_nothing_of_each_other(memory):
    [episode] = tell(memory, "I keep bees on the roof.")
    other = memory.scoped(user="ben")
    assert other.facts(None) == other.search("bees") == []
    assert "bees" not in other.context("bees").text
    for attempt in (other.why, other.reject, other.erase):
        with pytest.raises(NotFoundError):
            attempt(memory.facts()[0].id)
    with pytest.raises(NotFoundError):
        other.remember("I keep bees", [episode.id])


def test_changing_the_embedder_indexes_again(tmp_path):
    with Memory() as memory:
        tell(memory, "I drive a Skoda.")
    folder = shutil.copytree(EMBEDDER.fetch(), tmp_path / "embedder")
    with Memory(embedder=str(folder)) as memory:
        batches = []
        memory.index(batches.append)
        assert batches == [1]
        assert {hit.kind for k in ("fact", "episode") for hit in memory.search("car", kind=k)} == {
            "fact",
            "episode",
        }


def test_background_work_needs_no_call():
    with Memory(background=True) as memory:
        memory.scoped(user="ana").add("I teach chemistry.")
        for _ in range(1200):
            if not memory.scoped(user="ana").backlog().unconsolidated:
                break
            time.sleep(0.1)
        assert fact_with(memory.scoped(user="ana"), "chemistry")


def test_several_writers_make_each_fact_once():
    pets = ["dog called Pim", "parrot called Ito", "tortoise called Bo", "rabbit called Zed"]

    def work(pet):
        with Memory() as memory:
            memory.add(f"I have a {pet}.", at=day(0))
            memory.consolidate()
            memory.context("my pets")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, pets))
    with Memory() as memory:
        assert sorted(f.text for f in memory.facts(None)) == sorted(f"I have a {p}." for p in pets)
