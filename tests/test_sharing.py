"""No turn holds up the others, and no writer holds up a search. The benchmarks time them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from conftest import fact_with

from stilltrue import Memory
from stilltrue.models.exchange import Exchange
from stilltrue.models.reader import parts_of
from stilltrue.text import secrets

NEWS, MORE = "I work as a nurse in Leeds.", "I am allergic to peanuts."


def pasted(lines):
    log = "".join(f"10:{n % 60:02} WARN we lost my connection, retry {n}\n" for n in range(lines))
    return f"{NEWS} Why does this fail?\n{log}{MORE}"


def steps(memory):
    return iter(memory._workspace.pipeline.step, False)


@pytest.mark.parametrize("lines", [1, 30, 300, 1000, 20_000])
def test_the_reading_of_a_message_is_bounded_and_takes_in_both_ends(lines):
    exchange = Exchange(pasted(lines))
    parts = parts_of(exchange)
    read = [exchange.words(exchange.passages[first:end]) for first, end in parts]
    assert parts == sorted(set(parts))
    assert NEWS in read[0] and MORE in read[-1]
    if len(exchange.turn) <= 16_000:
        assert " ".join(read).split() == exchange.turn.split()
    else:
        assert sum(map(len, read)) < 4200


def test_another_users_turn_is_read_between_two_parts_of_a_long_one(memory):
    ana, ben = memory.scoped("ana"), memory.scoped("ben")
    ana.add(pasted(60))
    for _ in range(2):
        assert memory._engine._read()
    ben.add("I play the oboe.")
    assert memory._engine._read()
    assert fact_with(ben, "oboe") and ana.backlog().unconsolidated == 1
    while memory._engine._read():
        pass
    assert fact_with(ana, "nurse") and fact_with(ana, "peanuts")
    assert ana.backlog().unconsolidated == 0


def test_a_long_turn_that_is_begun_again_doubles_nothing(memory):
    memory.add(pasted(50))
    next(filter(lambda _: memory.facts(), steps(memory)))
    with Memory() as restarted:
        list(steps(restarted))
    assert not list(steps(memory))
    history = memory.why(fact_with(memory, "nurse").id).history
    assert "confirmed" not in [event.action for event in history]


@pytest.mark.parametrize("how", ["erase", "ask"])
def test_a_long_turn_that_is_taken_back_halfway_leaves_no_fact(memory, how):
    [episode] = memory.add(pasted(50), "chat")
    next(filter(lambda _: memory.facts(), steps(memory)))
    if how == "erase":
        memory.erase(episode.id)
    else:
        memory.add("Please forget what I just said.", "chat")
    list(steps(memory))
    assert memory.facts() == [] and memory.backlog().unconsolidated == 0


@contextmanager
def held(lock):
    """By another thread, to the end of the block. Yields a way to run what must not wait for it."""
    holding, done = threading.Event(), threading.Event()

    def hold():
        with lock():
            holding.set()
            done.wait()

    with ThreadPoolExecutor(2) as pool:
        pool.submit(hold)
        try:
            assert holding.wait(60)
            yield lambda call: pool.submit(call).result(timeout=60)
        finally:
            done.set()


def test_one_users_reading_does_not_lock_out_anothers(memory):
    ana, ben = memory.scoped("ana"), memory.scoped("ben")
    ana.add(NEWS)
    ben.add("Hello!")
    with held(lambda: ana._store.working("read")) as unhindered:
        assert unhindered(ben.consolidate).unconsolidated == 0


@pytest.mark.parametrize("pending", ["a turn's vectors", "a fact's vectors"])
def test_a_search_neither_waits_for_a_writer_nor_does_its_closing(memory, pending):
    memory.remember("I keep bees")
    memory.add("My bicycle was stolen.")
    if pending == "a fact's vectors":
        with memory._store.writing():
            memory._store.vectors.discard()

    def search():
        with Memory() as other:
            other.context("bees")
            return {hit.text for hit in (*other.search("bicycle"), *memory.search("bees"))}

    with held(memory._store.writing) as unhindered:
        assert "My bicycle was stolen." in unhindered(search)
    assert memory.search("bees", kind="fact")


def test_uses_that_a_writer_kept_from_being_saved_are_saved_later(memory, sql):
    fact = memory.remember("I keep bees")
    memory.search("bees", kind="fact")
    with held(memory._store.writing) as unhindered:
        unhindered(memory._workspace.save_tallies)
    memory._workspace.save_tallies()
    assert sql("SELECT id, count FROM uses") == [(fact.id, 1)]


def test_a_long_text_is_searched_for_secrets_once(monkeypatch):
    text = f"{pasted(600)} My password is hunter2!x"
    found = secrets.secret_spans(text)
    assert found and not secrets.secret_spans(text.replace("password", "bicycles"))
    monkeypatch.setattr(secrets, "_spans", lambda _: pytest.fail("searched again"))
    assert secrets.secret_spans(text) == found
