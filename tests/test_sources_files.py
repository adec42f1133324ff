"""Folders, zips, damage and limits."""

import io
import json
import os
import subprocess
import sys
import traceback
import tracemalloc
import zipfile
import zlib
from codecs import BOM_UTF8
from functools import partial
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from test_sources import FUZZER, Read, claude, column, dump, gpt, node, read_as, zipped

from stilltrue.errors import InputError
from stilltrue.importers import files, stream
from stilltrue.importers.conversation import Conversation, Skipped
from stilltrue.importers.export import read_export


@pytest.fixture
def read(tmp_path: Path) -> Read:
    return partial(read_as, tmp_path)


def patched_zip(offset: int, byte: int) -> bytes:
    """A zip with one byte of its directory entry changed."""
    data = bytearray(zipped({"conversations.json": [gpt()]}))
    data[data.index(b"PK\x01\x02") + offset] ^= byte
    return bytes(data)


def test_a_deeply_nested_record_is_just_a_bad_one(read: Read) -> None:
    results = read(b"[" * 5001 + b"]" * 5000 + b"," + dump(gpt()) + b"]")
    assert [type(each) for each in results] == [Skipped, Conversation]


def test_zip_and_its_unpacked_folder_agree(read: Read, tmp_path: Path) -> None:
    data = zipped(
        {
            "data/conversations-001.json": [gpt("2")],
            "data/conversations-000.json": [gpt("1")],
            "data/user.json": {"email": "someone@example.com"},
            "data/chat.html": b"<html>",
            "data/file-abc-upload.json": [gpt("someone else's")],
            "data/._conversations-000.json": b"\0\5",
            "__MACOSX/data/conversations-000.json": b"\0\5",
            "more/Conversations_1.zip": zipped({"conversations.json": [claude()]}),
        }
    )
    zipfile.ZipFile(io.BytesIO(data)).extractall(tmp_path / "folder")
    assert [each.id for each in read(data)] == ["chatgpt:1", "chatgpt:2", "claude:c"]
    assert list(read_export(tmp_path / "folder")) == read(data)


def test_a_broken_side_file_is_reported_and_passed(read: Read) -> None:
    conversation, skipped = read(zipped({"conversations.json": [gpt()], "other.json": b""}))
    assert (skipped.reason, conversation.id) == ("export/other.json is empty", "chatgpt:g")


REFUSED: dict[str, tuple[object, str]] = {
    "empty": (b"", "is empty"),
    "blank": (BOM_UTF8 + b" \n", "is empty"),
    "truncated": (dump([gpt()])[:-9], "truncated"),
    "html": (b"<html>I keep bees.", "web page, and not Gemini"),
    "png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(40), "is a picture"),
    "jpeg": (b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(40), "is a picture"),
    "svg": (b'<?xml version="1.0"?>\n<svg><text>bees</text></svg>', "is a picture"),
    "rtf": (rb"{\rtf1\ansi I keep bees.}", "is an RTF document; save it as"),
    "doc": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "older.*Office file"),
    "mp3": (b"ID3\x03\0\0" + bytes(40), "is a sound recording"),
    "latin-1": ("bees in Zürich".encode("latin-1"), "not UTF-8"),
    "only skips": ([gpt(is_do_not_remember=True)], "nothing to import.*do not remember"),
    "cut pdf": (FUZZER.pdf(FUZZER.shown("bees"))[:200], "damaged"),
    "scan": (FUZZER.pdf(b""), "text recognition"),
    "bad word": (zipped({"word/document.xml": b"<bees"}), "damaged Word"),
    "utf-16": ("[]".encode("utf-16"), "UTF-16"),
    "no records": ([], "nothing to import"),
    "another product": ([{"chat": {"history": {}}}], "not in a known format"),
    "another mapping": ([{"mapping": {"1": {"message": {"fragments": []}}}}], "known format"),
    "manifest": ({"files": [{"url": "x/conversations-002.zip?k=bees"}]}, "conversations-002.zip"),
    "manifest by name": (zipped({"manifest-1.json": {}}), "download conversations-000.zip"),
    "empty zip": (zipped({}), "nothing to import"),
    "cut zip": (zipped({"conversations.json": [gpt()]})[:-30], "damaged"),
    "bad checksum": (patched_zip(16, 1), "damaged"),
    "encrypted": (patched_zip(8, 1), "encrypted"),
    "unknown compression": (patched_zip(10, 1), "unsupported"),
    "bad inner zip": (zipped({"inner.zip": b"nonsense"}), "inner.zip: the zip is damaged"),
    "nested twice": (
        zipped({"a.zip": zipped({"b.zip": zipped({"c.json": gpt()})})}),
        "nest past the limit",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_unusable_input_is_refused_before_anything_is_yielded(tmp_path: Path, case: str) -> None:
    value, cause = REFUSED[case]
    (tmp_path / "export").write_bytes(dump(value))
    with pytest.raises(InputError, match=cause) as caught:
        next(read_export(tmp_path / "export"))
    assert "bees" not in "".join(traceback.format_exception(caught.value))


def test_unusable_paths(tmp_path: Path) -> None:
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        next(read_export(tmp_path / "absent"))
    with pytest.raises(InputError, match="nothing to import"):
        next(read_export(tmp_path))
    with pytest.raises(InputError, match="not a regular file"):
        next(read_export(Path(os.devnull)))


@pytest.mark.parametrize("nested", [False, True])
def test_expansion_is_limited(read: Read, monkeypatch: pytest.MonkeyPatch, nested: bool) -> None:
    monkeypatch.setattr(files, "ALWAYS_ALLOWED", 2**20)
    data = zipped({f"conversations-{n}.json": dump([gpt()]) + b" " * 600_000 for n in range(2)})
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read(zipped({"inner.zip": data}) if nested else data)


def test_memory_does_not_grow_with_the_export(tmp_path: Path) -> None:
    path = tmp_path / "conversations.json"
    path.write_bytes(dump({"conversations": [gpt(text="word " * 4000)] * 300}))
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_export(path)) == 300
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_damage_is_raised_after_all_that_can_be_read(tmp_path: Path) -> None:
    cut = dump([gpt("1"), gpt("2")])[:-9]
    data = zipped({"conversations-0.json": cut, "conversations-1.json": [gpt("3")]})
    (tmp_path / "export").write_bytes(data)
    results = read_export(tmp_path / "export")
    assert [next(results).id, next(results).id] == ["chatgpt:1", "chatgpt:3"]
    with pytest.raises(InputError, match=r"conversations-0\.json is truncated"):
        next(results)


def test_one_bad_value_costs_one_record(read: Read) -> None:
    odd = [gpt("1", "half \ude00", n=10**30), gpt("2", "BAD"), gpt("3", "é"), gpt("4")]
    data = dump(odd).replace(b'"BAD"', b"oops").replace(b"\\u00e9", b"\xe9")
    assert [type(each) for each in read(data)] == [Conversation, Skipped, Skipped, Conversation]


SESSION = "0a1b2c3d-0000-4000-8000-000000000000"
SIDE_FILES = {
    "chatgpt": {
        "x/conversations.json": [gpt()],
        "x/user.json": {},
        "x/user-1/thesis.md": b"bees",
        "x/uploads.zip": zipped({"a.txt": b"bees"}),
    },
    "privacy portal": {
        "x/User Online Activity/Conversations_1-chatgpt-0001.zip": zipped({"a.json": [gpt()]}),
        "x/User Online Activity/Files_1.zip": zipped({"a.txt": b"bees"}),
        "x/Financial/invoice.txt": b"bees",
    },
    "gemini": {
        "Takeout/Meine Aktivitäten/Gemini-Apps/MeineAktivitäten.json": [FUZZER.ACTIVITY],
        "Takeout/Meine Aktivitäten/Gemini-Apps/upload.txt": b"bees",
        "Takeout/Meine Aktivitäten/Gemini-Apps/upload.json": [FUZZER.SAID],
    },
    "claude code": {
        f"p/{SESSION}.jsonl": FUZZER.RECORDS["claude-code"][0],
        f"p/{SESSION}/tool-results/1.txt": b"bees",
        "p/memory/MEMORY.md": b"bees",
    },
}


@pytest.mark.parametrize("product", SIDE_FILES)
def test_side_files_are_not_the_users_writing(read: Read, product: str) -> None:
    results = read(zipped(SIDE_FILES[product] | {"file-notes.md": b"I ran."}), own_writing=True)
    kept = [each for each in results if isinstance(each, Conversation)]
    assert len(kept) == 2
    assert [each.id for each in kept if "origin" in each.messages[0]] == ["document:file-notes.md"]
    assert any("left out" in each.reason for each in results if isinstance(each, Skipped))


VALUES = st.recursive(
    st.none() | st.integers() | st.text('"\\[]{},: \né', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('"\\}'), inner, max_size=3),
    max_leaves=8,
)


@given(values=st.lists(VALUES, max_size=4), block=st.integers(1, 9), wrap=st.booleans())
def test_records_agree_with_json_wherever_a_block_ends(values, block, wrap) -> None:
    whole = {"a": values, "results": values} if wrap else values
    data = json.dumps(whole, indent=block % 2 or None, ensure_ascii=False).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "_BLOCK", block)
        assert [value for _, value in stream.records(io.BytesIO(data), "a")] == values


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_record_past_the_limit_is_skipped(read: Read, monkeypatch, name: str) -> None:
    monkeypatch.setattr(stream, "MAX_RECORD", 1000)
    records = [gpt("1", "x" * 5000), gpt("2")]
    skipped, kept = read(b"\n".join(map(dump, records)) if "l" in name else records, name)
    assert ("limit" in skipped.reason, kept.id) == (True, "chatgpt:2")


def test_a_message_past_the_limit_is_skipped(read: Read) -> None:
    mapping = {"q": node(None, "user", "x" * 1_000_001), "a": node("q", "assistant", "Long.")}
    skipped, kept = read(gpt(mapping=mapping))
    assert "1,000,000 characters" in skipped.reason
    assert (column(kept), column(kept, "parent")) == (["Long."], [None])


def flate_pdf(size: int, pages: int) -> bytes:
    return FUZZER.pdf(*[zlib.compress(b" " * size)] * pages, options=b"/Filter/FlateDecode")


MIB = 2**20
PAST_A_LIMIT = {
    "record.json": lambda: b'[{"a":"' + b"x" * 65 * MIB + b'"}]',
    "line.jsonl": lambda: b'{"a":"' + b"x" * 65 * MIB + b'"}',
    "values.jsonl": lambda: b'{"a":[' + b"{}," * 3 * MIB + b"{}]}",
    "brackets.json": lambda: b'[{"a":' + b"[" * MIB,
    "depth.json": lambda: b'[{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}]",
    "expansion.zip": lambda: patched_zip(27, 0x7F),
    "expansion.jsonl.zst": lambda: zstandard.compress(b" " * MIB) * 300,
    "nesting.zip": lambda: zipped({"a.zip": zipped({"b.zip": zipped({"c.md": b"x"})})}),
    "folders.zip": lambda: zipped({"a/" * 30_000 + "a.md": b"x"}),
    "size.md": lambda: b"x" * 17 * MIB,
    "lines.md": lambda: b"\nx" * MIB,
    "size.pdf": lambda: b"%PDF-" + bytes(101 * MIB),
    "pages.pdf": lambda: FUZZER.pdf(*[b""] * 5001),
    "stream.pdf": lambda: flate_pdf(9 * MIB, 1),
    "shared.pdf": lambda: flate_pdf(7 * MIB, 100),
    "size.docx": lambda: zipped({"word/document.xml": b" " * 33 * MIB}),
    "tags.docx": lambda: zipped({"word/document.xml": b"<a/>" * 2 * MIB}),
}
CAPPED = """
import resource, sys
from pathlib import Path
from stilltrue.errors import InputError
from stilltrue.importers.export import read_export
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20,) * 2)
for name in sys.argv[1:]:
    try:
        next(read_export(Path(name)))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_input_past_each_limit_is_refused_under_a_memory_cap(tmp_path: Path) -> None:
    for name, build in PAST_A_LIMIT.items():
        (tmp_path / name).write_bytes(build())
    paths = [tmp_path / name for name in PAST_A_LIMIT]
    run = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    for path in paths:
        path.unlink()
    assert run.stderr == ""
    assert [" limit of " in line for line in run.stdout.splitlines()] == [True] * len(paths)


def test_mutated_input_gives_only_clear_errors(tmp_path: Path) -> None:
    outcomes = {FUZZER.run_case(seed, tmp_path) for seed in range(1500)}
    kinds = [*FUZZER.RECORDS, *FUZZER.TEXTS, "telegram", "text", "pdf", "word"]
    assert outcomes == {(kind, end) for kind in kinds for end in ("read", "refused")}
