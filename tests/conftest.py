from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import settings

from stilltrue import Memory

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")

START = datetime(2026, 1, 5, 12, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


def tell(memory, *messages, gap=30):
    """Say each message `gap` days after the one before, and consolidate."""
    episodes = [memory.add(text, at=day(gap * n))[0] for n, text in enumerate(messages)]
    memory.consolidate()
    return episodes


def fact_with(memory, word):
    [fact] = [fact for fact in memory.facts(None) if word.lower() in fact.text.lower()]
    return fact


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("STILLTRUE_STORE", str(tmp_path / "memory.db"))
    for name in ("USER", "SPACE", "EMBEDDER"):
        monkeypatch.delenv(f"STILLTRUE_{name}", raising=False)
    return tmp_path / "memory.db"


@pytest.fixture
def memory():
    with Memory() as opened:
        yield opened
