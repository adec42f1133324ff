"""Reading ChatGPT and Claude.ai exports."""

import runpy
from codecs import BOM_UTF8
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stilltrue.importers.conversation import Conversation
from stilltrue.importers.export import read_export

_fuzzer = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "fuzz_readers.py"))
FUZZER = SimpleNamespace(**_fuzzer)
dump, zipped = FUZZER.dump, FUZZER.zipped

Json = dict[str, Any]
Read = Callable[..., list[Any]]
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


def column(conversation: Conversation, name: str = "content") -> list[Any]:
    return [message[name] for message in conversation.messages]


def read_as(folder: Path, value: object, name: str = "export", **options: bool) -> list[Any]:
    (folder / name).write_bytes(dump(value))
    return list(read_export(folder / name, **options))


@pytest.fixture
def read(tmp_path: Path) -> Read:
    return partial(read_as, tmp_path)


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
    skipped, _ = read([gpt(is_do_not_remember=True), gpt()])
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
        "export, record 1: not a conversation",
        "chatgpt:g",
        "export, record 3: not a conversation",
        "export, record 4: no visible messages",
        "claude:c",
    ]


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
    path.write_bytes(dump([*records, gpt()]))
    results = list(read_export(path))
    assert len(results) == len(records) + 1
    for conversation in (each for each in results if isinstance(each, Conversation)):
        ids, times = column(conversation, "id"), column(conversation, "at")
        assert len(set(ids)) == len(ids) > 0
        assert column(conversation, "parent") == [None, *ids[:-1]]
        assert set(column(conversation, "role")) <= {"user", "assistant"}
        assert all(text.strip() for text in column(conversation))
        assert not any(times) or (times == sorted(times) and all(at.tzinfo is UTC for at in times))
