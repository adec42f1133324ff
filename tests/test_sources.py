"""Reading ChatGPT and Claude.ai exports."""

import io
import json
import os
import traceback
import tracemalloc
import zipfile
from codecs import BOM_UTF8
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stilltrue import sources
from stilltrue.errors import InputError
from stilltrue.sources import Conversation, Skipped, files, read_export

Json = dict[str, Any]
Read = Callable[[object], list[Any]]
NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
T = NOON.timestamp()


def node(parent: str | None, role: str, *parts: object, **fields: object) -> Json:
    content = {"content_type": "text", "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **fields}}


def gpt(key: str = "g", text: str = "I keep bees.", **fields: object) -> Json:
    return {"id": key, "create_time": T, "mapping": {"q": node(None, "user", text)}, **fields}


def said(key: str, sender: str, text: str, parent: str = "", **fields: object) -> Json:
    link = {"parent_message_uuid": parent} if parent else {}
    return {"uuid": key, "sender": sender, "text": text, **link, **fields}


def claude(*messages: Json, **fields: object) -> Json:
    return {"uuid": "c", "chat_messages": messages or [said("q", "human", "I row.")], **fields}


def dump(value: object) -> bytes:
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def zipped(entries: Json) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in entries.items():
            archive.writestr(name, dump(value))
    return buffer.getvalue()


def patched_zip(offset: int, byte: int) -> bytes:
    """A zip with one byte of its directory entry changed."""
    data = bytearray(zipped({"conversations.json": [gpt()]}))
    data[data.index(b"PK\x01\x02") + offset] ^= byte
    return bytes(data)


def column(conversation: Conversation, name: str = "content") -> list[Any]:
    return [message[name] for message in conversation.messages]


@pytest.fixture
def read(tmp_path: Path) -> Read:
    def write_and_read(value: object) -> list[Any]:
        (tmp_path / "export").write_bytes(dump(value))
        return list(read_export(tmp_path / "export"))

    return write_and_read


def test_public_names() -> None:
    assert sources.__all__ == ["Conversation", "Skipped", "read_export"]


@pytest.mark.parametrize("mark", [b"", BOM_UTF8])
@pytest.mark.parametrize("shape", [[gpt()], gpt(), {"v": [1], "conversations": [gpt()], "n": 1}])
def test_every_top_level_shape(read: Read, shape: object, mark: bytes) -> None:
    message = {
        "role": "user",
        "content": "I keep bees.",
        "id": "chatgpt:g:q",
        "at": NOON,
        "parent": None,
    }
    expected = [Conversation("chatgpt:g", (message,))]
    assert read(mark + dump(shape)) == expected
    assert read(zipped({"renamed.json": mark + dump(shape)})) == expected


@pytest.mark.parametrize(("leaf", "reply"), [("old", "First"), (None, "Retry"), ("gone", "Retry")])
def test_chatgpt_follows_the_active_branch(read: Read, leaf: str | None, reply: str) -> None:
    mapping = {
        "new": node("q", "assistant", "Retry", create_time=T + 9),
        "old": node("q", "assistant", "First", create_time=T + 1),
        "q": node(None, "user", "Hello"),
    }
    assert column(read(gpt(mapping=mapping, current_node=leaf))[0]) == ["Hello", reply]


def test_chatgpt_uses_children_when_parents_are_missing(read: Read) -> None:
    mapping = {
        "a": node(None, "assistant", "Hi", create_time=T - 5),
        "q": node(None, "user", "Hello", create_time=T) | {"children": ["a"]},
    }
    assert column(read(gpt(mapping=mapping))[0]) == ["Hello", "Hi"]


def test_chatgpt_without_links_goes_by_time(read: Read) -> None:
    mapping = {
        "a": node(None, "assistant", "Hi", create_time=T + 5),
        "q": node(None, "user", "Hello", create_time=T),
    }
    assert column(read(gpt(mapping=mapping))[0]) == ["Hello", "Hi"]


@pytest.mark.parametrize(
    "unseen",
    [
        node("q", "system", "x"),
        node("q", "tool", "x"),
        node("q", "user", " \n"),
        node("q", "user", "x", metadata={"is_visually_hidden_from_conversation": True}),
        node("q", "user", "x", metadata={"is_user_system_message": True}),
        node("q", "assistant", "x", recipient="bio"),
        node("q", "assistant", "x", channel="analysis"),
        node("q", "assistant", content={"content_type": "thoughts", "parts": ["x"]}),
        node("q", "user", {"content_type": "image_asset_pointer", "text": "x"}),
        {"parent": "q", "message": None},
    ],
)
def test_chatgpt_links_past_what_is_not_conversation(read: Read, unseen: Json) -> None:
    mapping = {"q": node(None, "user", "Hello"), "x": unseen, "a": node("x", "assistant", "Hi")}
    [conversation] = read(gpt(mapping=mapping))
    assert column(conversation) == ["Hello", "Hi"]
    assert column(conversation, "parent") == [None, "chatgpt:g:q"]


def test_chatgpt_voice(read: Read) -> None:
    parts = [{"content_type": "audio_transcription", "text": "I moved."}, {"asset_pointer": "x"}]
    voice = node(None, "user", content={"content_type": "multimodal_text", "parts": parts})
    assert column(read(gpt(mapping={"q": voice}))[0]) == ["I moved."]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Mild. \ue200cite\ue202turn0search1\ue201 Dry.", "Mild. Dry."),
        ("\ue203Mild.\ue204【4:0†notes.pdf】", "Mild."),
        ('See \ue200entity\ue202["city","Ghent",0]\ue201.', "See Ghent."),
        ("【重要】 stays", "【重要】 stays"),
    ],
)
def test_chatgpt_placeholders(read: Read, text: str, plain: str) -> None:
    assert column(read(gpt(mapping={"a": node(None, "assistant", text)}))[0]) == [plain]


def test_do_not_remember_is_honoured(read: Read) -> None:
    [skipped] = read([gpt(is_do_not_remember=True)])
    assert "is_do_not_remember" in skipped.reason


def test_claude_follows_the_newest_leaf(read: Read) -> None:
    record = claude(
        said("q", "human", "Hello"),
        said("a", "assistant", "Hi"),
        said("new", "human", "Edited", "a", created_at="2025-03-01T12:05:00Z"),
        said("old", "human", "Typo", "a", created_at="2025-03-01T12:01:00Z"),
    )
    [conversation] = read(record)
    assert column(conversation) == ["Hello", "Hi", "Edited"]
    assert column(conversation, "role") == ["user", "assistant", "user"]


def test_claude_edit_of_the_first_message_starts_over(read: Read) -> None:
    first = [said("q", "human", "Typo", "root"), said("a", "assistant", "What?", "q")]
    assert column(read(claude(*first, said("e", "human", "Edited", "root")))[0]) == ["Edited"]


def test_claude_keeps_only_prose(read: Read) -> None:
    thinking = {"type": "thinking", "text": "x"}
    record = claude(
        said("1", "human", "Hello", content=[], attachments=[{"extracted_content": "x"}]),
        said("2", "assistant", "x", content=[thinking]),
        said("3", "assistant", "x", content=[thinking, {"type": "text", "text": "Hi"}]),
        said("4", "assistant", "<antThinking>x</antThinking>Bye"),
    )
    assert column(read(record)[0]) == ["Hello", "Hi", "Bye"]


def test_parent_cycles_end(read: Read) -> None:
    mapping = {"q": node("a", "user", "Hello"), "a": node("q", "assistant", "Hi")}
    circle = claude(said("q", "human", "Hello", "a"), said("a", "assistant", "Hi", "q"))
    assert [column(each) for each in read([gpt(mapping=mapping), circle])] == [["Hello", "Hi"]] * 2


@pytest.mark.parametrize(
    ("created", "stamps", "seconds"),
    [
        (T, [None, T + 9, T + 2, None], [0, 9, 9, 9]),
        (None, [None, T + 3], [3, 3]),
        (T, [True, 1e300, "soon", (T + 4) * 1000], [0, 0, 0, 4]),
        (None, ["2025-03-01T14:00:00+02:00", "2025-03-01T12:00:01"], [0, 1]),
        (None, [None], [None]),
    ],
)
def test_times(
    read: Read, created: object, stamps: list[object], seconds: list[int | None]
) -> None:
    mapping = {
        str(n): node(str(n - 1), "user", "Hi", create_time=at) for n, at in enumerate(stamps)
    }
    [conversation] = read(gpt(mapping=mapping, create_time=created))
    assert column(conversation, "at") == [
        None if s is None else NOON + timedelta(seconds=s) for s in seconds
    ]


def test_derived_ids_survive_a_later_export(read: Read) -> None:
    yes = said("", "human", "Yes")
    [early] = read(claude(yes, yes, uuid=None, name="Draft"))
    [_, late] = read([gpt(), claude(yes, yes, yes, uuid=None, name="Renamed")])
    assert early.id == late.id
    assert column(early, "id") == column(late, "id")[:2]
    assert len(set(column(late, "id"))) == 3


def test_bad_records_are_skipped_by_position(read: Read) -> None:
    results = read([{"title": "secret"}, gpt(), "secret", gpt(text=" "), claude()])
    assert [each.id if isinstance(each, Conversation) else each.reason for each in results] == [
        "export, record 1: not a ChatGPT or Claude.ai conversation",
        "chatgpt:g",
        "export, record 3: not a ChatGPT or Claude.ai conversation",
        "export, record 4: no visible messages",
        "claude:c",
    ]


def test_a_deeply_nested_record_is_just_a_bad_one(read: Read) -> None:
    results = read(b"[" * 5001 + b"]" * 5000 + b"," + dump(gpt()) + b"]")
    assert [type(each) for each in results] == [Skipped, Conversation]


def test_zip_and_its_unpacked_folder_agree(read: Read, tmp_path: Path) -> None:
    data = zipped(
        {
            "data/conversations-001.json": [gpt("2")],
            "data/conversations-000.json": [gpt("1")],
            "data/user.json": {"email": "someone@example.com"},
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
    skipped, conversation = read(zipped({"conversations.json": [gpt()], "user.json": b""}))
    assert (skipped.reason, conversation.id) == ("export/user.json is empty", "chatgpt:g")


REFUSED: dict[str, tuple[object, str]] = {
    "empty": (b"", "is empty"),
    "blank": (BOM_UTF8 + b" \n", "is empty"),
    "truncated": (dump([gpt(), gpt()])[:-9], "truncated"),
    "html": (b"<p>I keep bees.</p>", "not valid UTF-8 JSON"),
    "trailing text": (dump([gpt()]) + b" I keep bees.", "not a single JSON"),
    "utf-16": ("[]".encode("utf-16"), "not valid UTF-8 JSON"),
    "half a character": ([gpt(text="\ude00")], "not valid Unicode"),
    "huge number": ([gpt(n=10**30)], "too large"),
    "no records": ([], "no ChatGPT or Claude.ai conversations"),
    "another product": ([{"chat": {"history": {}}}], "not in a known format"),
    "another mapping": ([{"mapping": {"1": {"message": {"fragments": []}}}}], "known format"),
    "manifest": ({"files": [{"url": "x/conversations-002.zip?k=bees"}]}, "conversations-002.zip"),
    "manifest by name": (zipped({"manifest-1.json": {}}), "download conversations-000.zip"),
    "empty zip": (zipped({}), "no ChatGPT"),
    "cut zip": (zipped({"conversations.json": [gpt()]})[:-30], "damaged"),
    "bad checksum": (patched_zip(16, 1), "damaged"),
    "encrypted": (patched_zip(8, 1), "encrypted"),
    "unknown compression": (patched_zip(10, 1), "unsupported"),
    "cut shard": (
        zipped({"conversations-0.json": [gpt()], "conversations-1.json": b"[{"}),
        "truncated",
    ),
    "bad inner zip": (zipped({"inner.zip": b"nonsense"}), "inner.zip: the zip is damaged"),
    "nested twice": (zipped({"a.zip": zipped({"b.zip": zipped({"c.json": gpt()})})}), "no ChatGPT"),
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
    with pytest.raises(InputError, match="no ChatGPT"):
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
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


KEYS = st.sampled_from("abcd")
JUNK: st.SearchStrategy[Any] = st.sampled_from([None, True, 7, "", [], [{}], {}])
TIMES = st.floats(-1e13, 1e15) | JUNK
TEXTS = st.text(max_size=4) | JUNK
NODES = st.builds(
    node, KEYS | JUNK, st.sampled_from(["user", "assistant", "tool"]) | JUNK, TEXTS,
    id=KEYS | JUNK, create_time=TIMES,
)  # fmt: skip
SAID = st.builds(said, KEYS | JUNK, st.just("human") | JUNK, TEXTS, KEYS | JUNK, created_at=TIMES)
RECORDS = st.builds(
    gpt, mapping=st.dictionaries(KEYS, NODES | JUNK), current_node=KEYS | JUNK, create_time=TIMES
) | st.builds(claude, chat_messages=st.lists(SAID | JUNK, max_size=5), created_at=TIMES)


@seed(1)
@settings(max_examples=100, deadline=None, database=None)
@given(records=st.lists(RECORDS, min_size=1, max_size=4))
def test_any_record_is_skipped_or_a_well_formed_chain(
    tmp_path_factory: pytest.TempPathFactory, records: list[Json]
) -> None:
    path = tmp_path_factory.getbasetemp() / "generated.json"
    path.write_bytes(dump(records))
    results = list(read_export(path))
    assert len(results) == len(records)
    for conversation in (each for each in results if isinstance(each, Conversation)):
        ids, times = column(conversation, "id"), column(conversation, "at")
        assert len(set(ids)) == len(ids) > 0
        assert column(conversation, "parent") == [None, *ids[:-1]]
        assert set(column(conversation, "role")) <= {"user", "assistant"}
        assert all(text.strip() for text in column(conversation))
        assert not any(times) or (times == sorted(times) and all(at.tzinfo is UTC for at in times))
