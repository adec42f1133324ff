"""Reading saved memories, and the instruction files of coding agents."""

from pathlib import Path

import pytest
from test_sources import NOON, column, read_as

SAVED = ["User is allergic to peanuts.", "User lives in Leeds.", "User prefers short answers."]
COPIED = "Is allergic to peanuts.\n\nLives in Leeds.\n\nPrefers short answers.\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("notes.txt", COPIED.encode()),
        ("notes.txt", COPIED.replace(" ", "\xa0").encode()),
        ("memories.md", ("# About me\n" + "".join(f"- {each}\n" for each in SAVED)).encode()),
        ("memories.json", SAVED),
        ("ChatGPT memories.json", {"memories": [{"id": "1", "content": each} for each in SAVED]}),
    ],
)
def test_each_saved_memory_is_one_reported_fact(tmp_path: Path, name: str, value: object) -> None:
    [memories] = read_as(tmp_path, value, name)
    assert (column(memories), column(memories, "origin")) == (SAVED, ["reported"] * 3)


@pytest.mark.parametrize(
    "line", ["# Model Set Context\n1. [2025-03-01]. {}", "```\n[2025-03-01] - {}\n```"]
)
def test_a_memory_keeps_its_date(tmp_path: Path, line: str) -> None:
    [memories] = read_as(tmp_path, line.format(SAVED[0]).encode(), "memory.txt")
    assert (column(memories), column(memories, "at")) == (SAVED[:1], [NOON])


@pytest.mark.parametrize(
    ("name", "text", "own_writing"),
    [
        ("spec.md", "- User clicks Save.\n- User sees a list.\n- User picks a file.", False),
        ("diary.txt", "Had lunch.\nWas tired.\nDid the washing.", False),
        ("memories.txt", "I grew up by the sea.\nMy father fished.", True),
    ],
)
def test_other_lists_are_documents(tmp_path: Path, name: str, text: str, own_writing: bool) -> None:
    [document] = read_as(tmp_path, text.encode(), name, own_writing=own_writing)
    assert document.id == f"document:{name}"


@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md"])
def test_an_agents_instructions(tmp_path: Path, name: str) -> None:
    text = (
        "# Project\nThe API is written\nin **Go**.\n\n@README.md\n<!-- x -->\n```sh\nmake\n```\n"
        "Before a commit:\n- Run `make test`\n\nUse tabs.\n## Don't\n- Push to main\n"
    )
    rules, note = read_as(tmp_path, text.encode(), name)
    assert column(rules) == [
        "The API is written in Go.",
        "Before a commit: Run `make test`",
        "Use tabs.",
        "Don't: Push to main",
    ]
    assert column(rules, "metadata") == [{"by": name, "vouched": True}] * 4
    assert "1 code block" in note.reason


def test_lists_become_facts(memory, tmp_path: Path) -> None:
    (folder := tmp_path / "lists").mkdir()
    (folder / "saved.txt").write_text(COPIED)
    (folder / "CLAUDE.md").write_text("# Rules\n- Always use pnpm, never npm.\n")
    memory.import_export(folder / "saved.txt")
    memory.import_export(folder / "CLAUDE.md")
    memory.consolidate()
    facts = " ".join(fact.text for fact in memory.facts() if fact.basis == "reported")
    assert all(word in facts for word in ("peanuts", "Leeds", "short", "pnpm")), facts
    # An instruction that merely lay in a folder waits for the user.
    other = memory.scoped("other")
    other.import_export(folder)
    other.consolidate()
    assert [fact.status for fact in other.facts(None) if "pnpm" in fact.text] == ["quarantined"]
