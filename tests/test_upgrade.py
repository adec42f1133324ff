"""What 0.1.0 wrote opens whole. `released/make.py` made the files, with every kind of decision."""

import gzip
import json
import os
import re
from pathlib import Path
from typing import get_args

import pytest
from conftest import fact_with
from released.make import START, TODAY, seen

from stilltrue import Memory, StoreError
from stilltrue.records import Action
from stilltrue.records.reasons import SENTENCES
from stilltrue.store import open_database
from stilltrue.store.schema import code_for

FILES = Path(__file__).with_name("released")


def unpacked(name):
    return gzip.decompress((FILES / name).read_bytes())


def load_into_postgres(url):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION vector")
        # Lines that start with a backslash are for psql, and settings differ between versions.
        connection.execute(re.sub(rb"(?m)^(?:\\|SET ).*", b"", unpacked("postgresql.gz")))


@pytest.fixture(params=["store", "export"])
def upgraded(request):
    """The memory, and what 0.1.0 showed of it."""
    store, made_on = os.environ["STILLTRUE_STORE"], "sqlite"
    if request.param == "store" and "://" in store:
        load_into_postgres(store)
        made_on = "postgresql"
    elif request.param == "store":
        Path(store).write_bytes(unpacked("sqlite.gz"))
    with Memory(llm=False, clock=lambda: TODAY) as memory:
        expected = json.loads(unpacked(f"{made_on}.json.gz"))
        if request.param == "export":
            memory.import_export(FILES / "export.zip")
        else:
            assert memory.granted(expected["token"]).spaces == ("work",)
            assert memory.scoped("ben").paused and fact_with(memory.scoped("ben"), "oboe")
        yield memory, expected["seen"]


def like(now, then):
    """`now`, less the fields that have been added since."""
    if isinstance(then, dict):
        return {name: like(now[name], then[name]) for name in then}
    if isinstance(then, list) and len(now) == len(then):
        return list(map(like, now, then))
    return now


def test_it_shows_what_it_showed_and_every_decision_still_holds(upgraded):
    memory, before = upgraded
    now = seen(memory)
    for each in (*before["facts in None"], *before["facts in work"]):
        if "42 bus" in each["fact"]["text"]:  # 0.1.0 ended it at a doubt, before it was replaced
            each["fact"]["valid_to"] = "2025-02-05 12:00:00+00:00"
    for facts in (before["facts in None"], before["facts in work"]):  # corrections now link back
        events = [event for each in facts for event in each["history"]]
        corrects = {e["by"]: e["fact"] for e in events if e["reason"] == SENTENCES["corrected"]}
        for event in (event for event in events if event["action"] == "stated"):
            event["by"] = corrects.get(event["fact"])
    assert like(now, before) == before
    history = [event for each in now["facts in None"] for event in each["history"]]
    assert {event["action"] for event in history} == set(get_args(Action)) - {"asked", "retired"}
    assert all(event["code"] == code_for(event["reason"]) for event in history)
    assert all(event["code"] or event["action"] == "stated" for event in history)

    memory.index()
    assert [check for check in memory.doctor() if not check.ok] == []
    hidden = "Stripe Zanzibar polkas debt stamps kayak oolong Zorblax"
    shown = str([memory.search(hidden, 50), memory.context(hidden)])
    assert [word for word in hidden.split() if word in shown] == []

    assert memory.undo(fact_with(memory, "Welsh").id).status == "current"
    assert "Breton" not in str(memory.facts(None))
    assert memory.undo(fact_with(memory, "oolong").id).status == "current"
    memory.add("I collect stamps.", at=START)
    memory.consolidate()
    assert fact_with(memory, "stamps").status == "rejected"
    memory.include("money")
    assert fact_with(memory, "debt").status == "current"

    database = open_database(None)
    with pytest.raises(StoreError, match="append-only"):
        database.rows("UPDATE events SET code = ''")
    database.close()


def test_each_reason_of_the_first_format_has_its_code():
    first = list(SENTENCES)[: list(SENTENCES).index("question_put") + 1]
    assert [code_for(SENTENCES[code]) for code in first] == first
    assert code_for("knock-on: it depends on home, which has changed") == "knock_on"
    assert code_for("held for review: pasted text, burst") == "suspected"
    assert code_for("the second judge's verdict: still true") == "llm_verdict"
