"""What only a shared database does. `pytest --postgres` also runs all the other tests on it."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import day, fact_with, tell

from stilltrue import InputError, Memory, StoreError


def test_a_sqlite_store_moves_whole(postgres, memory, tmp_path):
    with Memory(tmp_path / "old.db") as old:
        tell(old, "I live in Leeds.", "I moved to Bristol.", "I play the oboe.")
        old.reject(fact_with(old, "oboe").id)
        old.scoped("ben").add("I keep bees.")
        token = old.scoped("ben").grant()
        for _ in range(2):
            assert old.move_to(os.environ["STILLTRUE_STORE"]) == ["ben", "default"]
        assert memory.backlog().unindexed == 0
        assert memory.facts(None) == old.facts(None)
        assert memory.context("Where do I live?") == old.context("Where do I live?")
    assert memory.granted(token).user == "ben"
    assert memory.scoped("ben").backlog().unconsolidated == 1
    memory.add("I play the oboe.", at=day(0))
    memory.consolidate()
    assert fact_with(memory, "oboe").status == "rejected"


def test_a_move_overwrites_nobody(postgres, memory, tmp_path):
    memory.add("I keep bees.")
    with Memory(tmp_path / "old.db") as old, pytest.raises(InputError, match="another memory"):
        old.add("I keep wasps.")
        old.move_to(os.environ["STILLTRUE_STORE"])


def test_it_outlives_a_restart_of_the_database(postgres, memory):
    memory.add("I keep bees.")
    postgres.crash()
    try:
        with pytest.raises(StoreError, match="Cannot use the store"):
            memory.add("I keep wasps.")
    finally:
        postgres.start()
    assert [hit.text for hit in memory.search("keep")] == ["I keep bees."]


def test_a_pooler_serves_in_session_mode_and_is_refused_in_transaction_mode(postgres, memory):
    url = os.environ["STILLTRUE_STORE"]
    with postgres.pooler(url, "session") as pooled, Memory(pooled) as through:
        through.add("I keep bees.")
    assert [hit.text for hit in memory.search("bees")] == ["I keep bees."]
    refused = pytest.raises(StoreError, match="transaction mode")
    with postgres.pooler(url, "transaction") as pooled, refused:
        Memory(pooled)


def test_a_worker_that_loses_its_claim_cannot_write(postgres, memory, sql):
    store = memory._store
    with pytest.raises(StoreError), store.working():
        sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'")
        store.settings.switch(True, "pause")
    assert not memory.paused


def test_a_reader_misses_nothing_while_others_write(postgres, memory):
    def write(number):
        with Memory() as other:
            for turn in range(10):
                other.add(f"Note {number} of round {turn}.")
                memory.search("note", k=1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert len(memory.search("note", k=100, kind="episode")) == 40


def test_an_error_never_shows_the_password(postgres):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError) as raised:
            Memory(f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/memory")
    assert "hunter2" not in f"{raised.value} {raised.value.__cause__}"


def test_a_plain_role_with_a_ready_schema_and_pgvector_elsewhere(postgres):
    import psycopg

    with postgres.database() as url:
        with psycopg.connect(url, autocommit=True) as admin:
            admin.execute(
                """CREATE ROLE plain LOGIN; CREATE SCHEMA stilltrue AUTHORIZATION plain;
                CREATE SCHEMA "Add-ons"; GRANT USAGE ON SCHEMA "Add-ons" TO plain;
                CREATE EXTENSION vector SCHEMA "Add-ons" """
            )
        with Memory(url.replace("postgres@", "plain@")) as memory:
            memory.add("I keep bees.")
            memory.index()
            assert [hit.text for hit in memory.search("honey insects")] == ["I keep bees."]


def test_many_threads_share_few_connections(postgres, memory):
    from stilltrue.store.postgres import MOST_CONNECTIONS

    sql = memory._store.db.rows

    def work(_):
        with memory._store.working(), memory._store.reading():
            sql("SELECT pg_sleep(0.01)")
        return memory.facts()

    with ThreadPoolExecutor(3 * MOST_CONNECTIONS) as threads:
        assert list(threads.map(work, range(60))) == [[]] * 60
    [(opened,)] = sql(
        """SELECT count(*) FROM pg_stat_activity
           WHERE datname = current_database() AND backend_type = 'client backend'"""
    )
    assert 1 < opened <= MOST_CONNECTIONS
