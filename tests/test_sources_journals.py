"""A journal gives the same words however it is laid out, and is stored once."""

import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_sources import NOON, column, read_as

from stilltrue.consolidate.intake import store_messages
from stilltrue.importers.conversation import digest
from stilltrue.records import Episode, Message
from stilltrue.store import erasure

SENTENCES = [
    "I am allergic to peanuts.",
    "I work at the bakery on Mill Road.",
    "My sister Ana lives in Porto.",
    "Ran 5 km before work!",
    "3 people came to dinner on 2 May.",
    "We adopted a beagle, and called her Mabel.",
]
TITLES = ["", "# Journal\n", "# My diary, 2025\n\n", "Journal\n=======\n\n", "JOURNAL\n\n",
          "**Journal**\n", "---\ntitle: Journal\ntags: [me]\n---\n# Journal\n"]  # fmt: skip
DATES = ["%Y-%m-%d", "%d %B %Y", "%A, %B %d, %Y", "%d.%m.%Y"]
DAYS = ["## {}\n", "## {}\n\n", "## {} - Quiet day\n", "## {}: Quiet day\n", "{}\n", "**{}**\n",
        "{} - Quiet day\n", "## {}\n## Quiet day\n", "\n{}\n----------\n", "- {}\n",
        "\n---\n\n{}\n"]  # fmt: skip
SUBHEADINGS = ["", "", "### Quiet day\n", "\n#### Evening\n\n", "**Morning**\n", "**Health:**\n"]
BULLETS = ["", "", "- ", "* ", "+ ", "• ", "1. ", "12) ", "  - ", "\t- ", "- [x] "]


def said(folder: Path, text: str) -> list[tuple]:
    [entries] = read_as(folder, text.encode(), "journal.md", own_writing=True)
    own = (each for each in entries.messages if each["origin"] == "journal")
    return [(each["content"], each["at"], each["id"]) for each in own]


@settings(max_examples=100)
@given(
    st.lists(st.lists(st.sampled_from(SENTENCES), min_size=1, unique=True), min_size=1, max_size=3),
    st.data(),
)
def test_no_layout_changes_what_is_handed_on(days: list[list[str]], data: st.DataObject) -> None:
    def any_of(options: list[str]) -> str:
        return data.draw(st.sampled_from(options))

    text, expected, form = any_of(TITLES), [], any_of(DAYS)
    for number, sentences in enumerate(days):
        at = NOON + timedelta(days=number)
        text += form.format(at.strftime(any_of(DATES)))
        for sentence in sentences:
            text += any_of(SUBHEADINGS) + any_of(BULLETS) + sentence + any_of(["\n", "\n\n"])
            expected.append((sentence, at, f"document:{digest('journal', at, *sentence.split())}"))
    with tempfile.TemporaryDirectory() as folder:
        assert said(Path(folder), text.replace("\n", any_of(["\n", "\r\n"]))) == expected


@pytest.mark.parametrize(
    "line",
    ["2025-03-01: {}", "- 2025-03-01 - {}", "**1 March 2025** — {}", "2025-03-01 09:30 {}"],
)
def test_words_may_share_the_line_of_their_date(tmp_path: Path, line: str) -> None:
    [(text, at, _)] = said(tmp_path, line.format("I ran."))
    assert (text, at) == ("I ran.", NOON)


def test_what_belongs_together_stays_together(tmp_path: Path) -> None:
    wrapped = "After a long and rather tiring search all over town I now work\nat the bakery."
    text = f"{wrapped}\n\nOne day:\n\n- I live in Spain.\n- I sail.\n\n```\nI am a.\n\nrobot\n```"
    assert [each[0] for each in said(tmp_path, text)] == [
        wrapped.replace("\n", " "),
        "One day:\nI live in Spain.\nI sail.",
        "```\nI am a.\n\nrobot\n```",
    ]


def test_a_heading_with_nothing_under_it_can_still_be_found(tmp_path: Path) -> None:
    [entries] = read_as(tmp_path, b"# Snow!\n# Rain\nI ran.", "a.md", own_writing=True)
    assert column(entries) == ["Snow!", "I ran."]
    assert column(entries, "origin") == ["document", "journal"]


def test_two_layouts_give_the_same_facts(memory, tmp_path: Path) -> None:
    layouts = {
        "plain": "2026-03-01\nI am allergic to peanuts.\n\nI work at the bakery on Mill Road.",
        "nested": "# Journal\n## 2026-03-01 - Quiet day\n### Health\n- I am allergic to peanuts.\n"
        "### Work\n- I work at the bakery on Mill Road.",
    }
    facts = {}
    for user, text in layouts.items():
        (path := tmp_path / "journal.md").write_text(text)
        theirs = memory.scoped(user)
        theirs.import_export(path, own_writing=True)
        theirs.consolidate()
        facts[user] = sorted(fact.text for fact in theirs.facts())
    assert facts["plain"] == facts["nested"]
    joined = " ".join(facts["nested"])
    assert "peanuts" in joined and "bakery" in joined and "Quiet" not in joined


@pytest.mark.parametrize("order", [(False, True), (True, False), (False, True, False, True)])
def test_a_file_is_in_use_once_however_it_is_imported(memory, sql, diary, order) -> None:
    for own_writing in order:
        memory.import_export(diary, own_writing=own_writing)
        found = memory.search("bees", kind="episode")
        assert sum("bees" in hit.text for hit in found) == 1
    assert listed(memory) == [("I keep bees.", "journal"), ("I row.", "journal")]
    assert sql("SELECT id FROM erasures") == []
    assert len(sql("SELECT id FROM episodes")) == 2 + (not order[0])


@pytest.fixture
def diary(tmp_path: Path) -> Path:
    (path := tmp_path / "a.md").write_text("# Journal\n## 2026-03-01\nI keep bees.\n\nI row.")
    return path


def listed(memory) -> list[tuple[str, str]]:
    [conversation] = memory.conversations().found
    return [(turn.text, turn.origin) for turn in memory.transcript(conversation.opening.id).found]


def holding(sql, word: str) -> list[str]:
    return [id for id, text in sql("SELECT id, text FROM episodes") if word in (text or "")]


def test_an_export_keeps_the_first_copy_aside(memory, diary, tmp_path: Path) -> None:
    for own_writing in (False, True):
        memory.import_export(diary, own_writing=own_writing)
    other = memory.scoped("other")
    other.import_export(memory.export(tmp_path / "export"))
    assert listed(other) == listed(memory)


@pytest.mark.parametrize("decision", ["erase", "erase the words", "withhold"])
def test_what_was_decided_of_the_first_copy_holds(memory, sql, diary, decision: str) -> None:
    memory.import_export(diary)
    [first] = holding(sql, "bees")
    start = sql("SELECT text FROM episodes")[0][0].index("I keep bees.")
    span = start, start + len("I keep bees.")
    if decision == "erase":
        memory.erase(first)
    elif decision == "withhold":
        memory._store.episodes.withhold(first, span)
    else:
        erasure.carry_out(memory._store, erasure.Plan(set(), set(), set(), {first: [span]}), NOON)
    imported = memory.import_export(diary, own_writing=True)
    assert imported.added == (decision != "erase") and "erased or hid" in imported.skipped[0]
    assert holding(sql, "bees") == [first] * (decision == "withhold")


@pytest.mark.parametrize("kind", ["episode", "fact"])
def test_erasing_an_entry_takes_its_first_copy(memory, sql, diary, kind: str) -> None:
    for own_writing in (False, True):
        memory.import_export(diary, own_writing=own_writing)
    _, entry = holding(sql, "bees")
    memory.erase(entry if kind == "episode" else memory.remember("I keep bees", [entry]).id)
    assert memory.import_export(diary, own_writing=True).added == 0
    assert holding(sql, "bees") == [] and len(holding(sql, "I row.")) == 1


def test_a_journal_that_was_stored_in_whole_sections_is_not_doubled(memory, tmp_path) -> None:
    section = "2025-03-01\nI keep bees."
    key = f"document:{digest('journal', NOON, *section.split())}"
    stored = Episode("e_1", section, "user", NOON, NOON, origin="journal")
    store_messages(memory._store, [Message(stored, key, id_is_global=True)], imported=True)
    (path := tmp_path / "a.md").write_text(f"## {section}\n## 2025-03-02\nI row.")
    imported = memory.import_export(path, own_writing=True)
    assert (imported.messages, imported.added) == (2, 1)
