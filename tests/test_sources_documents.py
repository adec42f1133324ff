"""Reading documents and journals."""

import io
from codecs import BOM_UTF8
from pathlib import Path

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_sources import FUZZER, NOON, column, read_as, zipped

from stilltrue.errors import InputError
from stilltrue.importers.chunks import LONGEST, chunks


def journal(folder: Path, text: str, name: str = "journal.md") -> list:
    return read_as(folder, text.encode(), name, own_writing=True)


def test_a_document_cites_its_headings(tmp_path: Path) -> None:
    text = b"Intro.\n\n# Bees\n## 2025-03-01\nThey hum.\n```\n# code\n```\n\nWasps\n=====\nNo."
    [document] = read_as(tmp_path, text, "a.md")
    assert column(document, "metadata") == [
        {"source": "a.md"},
        {"source": "a.md", "heading": "2025-03-01"},
        {"source": "a.md", "heading": "Wasps"},
    ]
    assert {(each["origin"], each["at"]) for each in document.messages} == {("document", None)}
    for end in (b"\r\n", b"\r"):
        assert read_as(tmp_path, BOM_UTF8 + text.replace(b"\n", end), "a.md") == [document]


@pytest.mark.parametrize("mark", ["", "## "])
@pytest.mark.parametrize(
    "date",
    [
        "2025-03-01",
        "2025/3/1 09:30",
        "20250301",
        "1.3.2025",
        "1 March 2025",
        "Saturday, March 1st, 2025",
        "**01-Mar-2025**",
        "2025年3月1日",
        "date: 2025-03-01",
    ],
)
def test_date_spellings(tmp_path: Path, mark: str, date: str) -> None:
    [entries] = journal(tmp_path, f"{mark}{date}\n\nI ran.")
    assert (column(entries, "at"), column(entries, "origin")) == ([NOON], ["journal"])


def test_a_date_holds_for_the_headings_under_it(tmp_path: Path) -> None:
    [entries] = journal(tmp_path, "# 2025\n## March 1\nRan.\n### Later\nAte.\n## Ideas\nFly.")
    assert column(entries, "at") == [NOON, NOON, None]


def test_a_date_in_a_sentence_opens_no_entry(tmp_path: Path) -> None:
    text = "Ran.\n3 May 2024 was wet.\nMay 3 - dentist\n"
    [entries] = journal(tmp_path, text, "2025-03-01.txt")
    assert column(entries, "at") == [NOON] * 3


@pytest.mark.parametrize("name", ["2025-03-01.md", "2025/03/01.md", "2025/March 1.md"])
def test_a_file_name_dates_an_entry(tmp_path: Path, name: str) -> None:
    [entry] = read_as(tmp_path, zipped({name: b"# Sunny\nI ran."}), own_writing=True)
    assert column(entry, "at") == [NOON]


def test_an_unclear_date_is_not_guessed(tmp_path: Path) -> None:
    with pytest.raises(InputError, match="01/03/2025 could have the day or the month first"):
        journal(tmp_path, "# 01/03/2025\nRan.")
    assert column(journal(tmp_path, "# 01/03/2025\nRan.\n# 13/03/2025\nAte.")[0], "at")[0] == NOON
    entries, note = journal(tmp_path, "2025-03-01\nRan.\n\n3. März 2025\nAte.")
    assert (column(entries, "at"), "not understood" in note.reason) == ([NOON, None], True)


def test_the_same_words_on_two_days_are_two_entries(tmp_path: Path) -> None:
    ids = [column(journal(tmp_path, "Ran.", f"2025-03-0{day}.md")[0], "id") for day in (1, 2, 1)]
    assert ids[0] == ids[2] != ids[1]


@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_an_edit_changes_only_nearby_chunks(tmp_path: Path, gap: str) -> None:
    sentences = [f"On walk {n} I counted {n * 37 % 101} herons by the weir." for n in range(1000)]
    [before] = read_as(tmp_path, gap.join(sentences).encode())
    sentences.insert(30, "A fox crossed the path. " * 5)
    [after] = read_as(tmp_path, gap.join(sentences).encode())
    assert len(before.messages) > 40
    assert 1 <= len(set(column(after, "id")) - set(column(before, "id"))) <= 3
    assert all(text.endswith(".") for text in column(after))


@given(st.lists(st.sampled_from(["Go on. ", "word " * 90, "\n\n", "\n", "京都。" * 99, "x" * 700])))
def test_chunks_lose_nothing(pieces: list[str]) -> None:
    parts = list(chunks("".join(pieces)))
    assert all(0 < len(part) <= LONGEST for part in parts)
    assert "".join("".join(parts).split()) == "".join("".join(pieces).split())


def test_a_pdf_cites_its_pages(tmp_path: Path) -> None:
    [document] = read_as(tmp_path, FUZZER.pdf(FUZZER.shown("Bees."), b"", FUZZER.shown("Wasps.")))
    assert column(document) == ["Bees.", "Wasps."]
    assert [each["page"] for each in column(document, "metadata")] == [1, 3]


def test_word(tmp_path: Path) -> None:
    source, data = docx.Document(), io.BytesIO()
    source.add_heading("1 March 2025")
    source.add_paragraph("I swam in Køge.")
    source.add_table(1, 1).cell(0, 0).text = "Cold."
    source.save(data)
    [entry] = read_as(tmp_path, zipped({"a.docx": data.getvalue()}), own_writing=True)
    assert column(entry) == ["I swam in Køge.", "Cold."]
    assert column(entry, "metadata") == [{"source": "a.docx", "heading": "1 March 2025"}] * 2
    assert column(entry, "at") == [NOON] * 2
