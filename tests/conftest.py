import inspect
import os
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pickle import dumps

import pytest
from hypothesis import settings

from stilltrue import Memory
from stilltrue.models.pairs import PairClassifier
from stilltrue.models.writer import Writer
from stilltrue.store import open_database

pytest_plugins = ["serving", "llama", "postgres", "scripted"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")

PERSONAL_SETTINGS = ("USER", "SPACE", "EMBEDDER", "LLM", "PROXY", "TOKEN")
START = datetime(2026, 1, 5, 12, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


@dataclass
class Clock:
    days: float = 0

    def __call__(self):
        return day(self.days)


@pytest.fixture
def clock():
    return Clock()


def tell(memory, *messages, gap=30):
    """Say each message `gap` days after the one before, and consolidate."""
    episodes = [memory.add(text, at=day(gap * n))[0] for n, text in enumerate(messages)]
    memory.consolidate()
    return episodes


def fact_with(memory, word):
    [fact] = [fact for fact in memory.facts(None) if word.lower() in fact.text.lower()]
    return fact


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="Keep each test's store in PostgreSQL."
    )


def pytest_collection_modifyitems(config, items):
    """A test that names `own_store` looks at the SQLite file, and so is for SQLite alone."""
    on_postgres = config.getoption("postgres")
    unfit = [
        item
        for item in items
        if ("own_store" in inspect.signature(item.function).parameters and on_postgres)
        or ("postgres" in item.fixturenames and not on_postgres)
    ]
    items[:] = [item for item in items if item not in unfit]
    config.hook.pytest_deselected(items=unfit)


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch, request):
    monkeypatch.setenv("STILLTRUE_STORE", str(tmp_path / "memory.db"))
    monkeypatch.setenv("STILLTRUE_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    for name in list(os.environ):
        if name.startswith("STILLTRUE_") and name.split("_")[1] in PERSONAL_SETTINGS:
            monkeypatch.delenv(name)
    if request.config.getoption("postgres"):
        with request.getfixturevalue("postgres").database() as url:
            monkeypatch.setenv("STILLTRUE_STORE", url)
            yield None
    else:
        yield tmp_path / "memory.db"


@pytest.fixture(autouse=True, scope="session")
def same_question_same_answer():
    """Many tests say "I live in Leeds". Each loaded model works out each exact batch once."""

    def once(run):
        def remembered(model, *arguments, **options):
            known, key = vars(model).setdefault("answers", {}), dumps((arguments, options))
            if key not in known:
                known[key] = run(model, *arguments, **options)
            return deepcopy(known[key])

        return remembered

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "write", once(Writer.write))
        patch.setattr(PairClassifier, "classify", once(PairClassifier.classify))
        yield


@pytest.fixture
def memory():
    with Memory() as opened:
        yield opened


@pytest.fixture
def sql(memory):
    """Runs SQL on the store as another program would, past all of the product's own checks."""
    with closing(open_database(None)) as database:
        yield database.rows
