"""Reading Gemini, Open WebUI, message lists, Mem0 and the MCP memory file."""

import json
from codecs import BOM_UTF8
from pathlib import Path

import pytest
from test_sources import FUZZER, NOON, Json, column, dump, read_as, zipped

from stilltrue.errors import InputError
from stilltrue.importers.conversation import Skipped

CHAT = [{"role": "user", "content": "Живу в 京都 🐝"}, {"role": "assistant", "content": "Nice."}]


@pytest.mark.parametrize("kind", FUZZER.RECORDS)
def test_how_a_file_was_saved_changes_nothing(tmp_path: Path, kind: str) -> None:
    records = FUZZER.RECORDS[kind]
    expected = read_as(tmp_path, records)
    for data in (json.dumps(records, indent=2).encode(), b"\n".join(map(dump, records))):
        for end in (b"\n", b"\r\n", b"\r"):
            assert read_as(tmp_path, BOM_UTF8 + data.replace(b"\n", end) + end) == expected


def prompt(title: str, time: str, html: str = "", **fields: object) -> Json:
    answer = {"safeHtmlItem": [{"html": html}], "time": f"2025-03-01T{time}Z"}
    return {"header": "Gemini Apps", "title": title, **answer, **fields}


def test_gemini_groups_by_link_or_pause(tmp_path: Path) -> None:
    link = "https://gemini.google.com/app/ab12"
    rows = [
        prompt("Prompted Linked", "12:05", titleUrl=link),
        prompt("Sorulan istem: Later", "15:00"),
        prompt("Gave feedback: Good", "12:11"),
        prompt("Prompted\xa0Second", "12:10"),
        prompt("Prompted First", "12:00", "<p>Tea &amp; <b>café</b>.</p><style>x</style><li>Milk"),
    ]
    skipped, *chats = read_as(tmp_path, rows)
    assert "record 3" in skipped.reason
    expected = [["First", "Tea & café.\nMilk", "Second"], ["Later"], ["Linked"]]
    assert sorted(map(column, chats)) == expected


def test_open_webui_follows_the_open_branch(tmp_path: Path) -> None:
    reply = {"role": "assistant", "parentId": "q"}
    messages = {
        "q": {"role": "user", "content": "Hi", "timestamp": NOON.timestamp()},
        "kept": reply | {"content": '<details type="reasoning">x</details>Hello'},
        "retry": reply | {"content": "x"},
    }
    chat = {"history": {"currentId": "kept", "messages": messages}, "messages": CHAT}
    for record in (chat, [{"id": "w", "chat": chat}]):
        [conversation] = read_as(tmp_path, record)
        assert column(conversation) == ["Hi", "Hello"]
        assert column(conversation, "at") == [NOON, NOON]


def test_every_shape_of_message_list_agrees(tmp_path: Path) -> None:
    noise = [{"role": "system", "content": "x"}, {"role": "tool", "content": "x"}]
    [expected] = read_as(tmp_path, noise + CHAT)
    assert column(expected) == [each["content"] for each in CHAT]
    assert read_as(tmp_path, {"messages": CHAT}) == [expected]
    assert read_as(tmp_path, dump(CHAT) + b"\n" + dump({"messages": CHAT})) == [expected] * 2
    assert read_as(tmp_path, CHAT * 2)[0].messages[:2] == expected.messages


def test_a_role_by_another_name_is_read_and_an_unknown_one_is_reported(tmp_path: Path) -> None:
    [expected] = read_as(tmp_path, CHAT)
    assert read_as(tmp_path, [CHAT[0] | {"role": "Human"}, CHAT[1] | {"role": "ai"}]) == [expected]
    odd = [*CHAT, {"role": "usre", "content": "I row."}]
    for data in (b"\n".join(map(dump, odd)), [{"messages": CHAT}, {"messages": odd}]):
        results = read_as(tmp_path, data)
        [skipped] = [each for each in results if isinstance(each, Skipped)]
        assert expected in results
        assert "role that is none of user" in skipped.reason


def test_mem0_memories_are_reported(tmp_path: Path) -> None:
    rows = [{"memory": text, "user_id": "ada"} for text in ("Likes tea", "Name is Ada", "Bo rows")]
    skipped, memories = read_as(tmp_path, {"count": 4, "results": [*rows, {"memory": None}]})
    assert isinstance(skipped, Skipped)
    assert column(memories) == ["User likes tea", "User's name is Ada", "Bo rows"]
    assert column(memories, "origin") == ["reported"] * 3
    assert column(memories, "metadata") == [{"by": "mem0"}] * 3


def test_mem0_does_not_mix_people(tmp_path: Path) -> None:
    ada, bo = ({"memory": "Likes tea", "user_id": name} for name in ("ada", "bo"))
    with pytest.raises(InputError, match=r"'ada', 'bo'.*--user"):
        read_as(tmp_path, [ada, bo])
    first, second = read_as(tmp_path, zipped({"a.json": [ada], "b.json": [bo]}))
    assert (first.id, "'ada', 'bo'" in second.reason) == ("mem0:ada", True)


def test_mcp_memory_survives_joined_and_broken_lines(tmp_path: Path) -> None:
    entity, relation = map(dump, FUZZER.RECORDS["mcp-memory"])
    graph, skipped = read_as(tmp_path, b'{"type":"ent\n' + entity + relation + b"\n" + entity)
    assert column(graph) == ["Ada K has a dog", "Ada K works at Acme"]
    assert column(graph, "metadata") == [{"by": "mcp-memory"}] * 2
    assert "line 1" in skipped.reason


@pytest.mark.parametrize("row", [CHAT[0], {"memory": "Likes tea"}])
def test_a_time_is_read_or_named_as_the_fault(tmp_path: Path, row: Json) -> None:
    for stamp in ("2025-03-01 13:00+01:00", "1740830400", 1740830400000):
        assert column(read_as(tmp_path, [row | {"created_at": stamp}])[0], "at") == [NOON]
    with pytest.raises(InputError, match="record 1 has a time that is neither ISO 8601"):
        read_as(tmp_path, [row | {"created_at": "03/01/2025"}])
