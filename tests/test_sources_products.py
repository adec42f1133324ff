"""Reading Gemini, Open WebUI, message lists, Mem0 and the MCP memory file."""

import json
from codecs import BOM_UTF8
from pathlib import Path
from uuid import uuid4

import pytest
from test_sources import FUZZER, NOON, Json, T, column, dump, gpt, node, read_as, zipped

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


@pytest.mark.parametrize("label", ["送信したメッセージ: ", "Has dicho: ", "Said ", "Du sa: "])
def test_gemini_in_other_languages(tmp_path: Path, label: str) -> None:
    details = [{"url": "https://gemini.google.com/app/ab12"}]
    rows = [
        prompt(f"{label}Later: yes", "18:00", "B", details=details),
        prompt("Gav feedback: Bra", "12:01"),
        prompt(f"{label}First", "12:00", "A", details=details),
    ]
    _, chat = read_as(tmp_path, rows)
    assert (chat.id, column(chat)) == ("gemini:ab12", ["First", "A", "Later: yes", "B"])


def page(stamp: str) -> bytes:
    card = (
        '<div class="outer-cell mdl-cell"><div class="mdl-grid"><div class="header-cell">'
        '<p class="mdl-typography--title">{}<br></p></div><div class="content-cell">{}</div>'
        '<div class="content-cell mdl-typography--caption"><b>Details:</b><br>'
        '<a href="https://gemini.google.com/app/ab12">x</a></div></div></div>'
    )
    said = 'Prompted\xa0Tea &amp; café<br>at 5<br>Attached 1 file.<br>-  <a href="a.png">a.png</a>'
    cards = (
        card.format("Gemini Apps", f"{said}<br>{stamp}<br><p>Yes.</p>\n<p><b>Milk</b></p><br>"),
        card.format("Search", f"Searched for tea<br>{stamp}<br>"),
    )
    return f"<html><head><style>p {{}}</style></head><body>{''.join(cards)}</body></html>".encode()


@pytest.mark.parametrize(
    "stamp",
    ["Mar 1, 2025, 7:00:00\u202fAM EST", "1 Mar 2025, 15:00:00 GMT+3", "01.03.2025, 13:00:00 MEZ",
     "1 mars 2025, 13:00:00 UTC+1", "1 de mar. de 2025, 09:00:00 BRT", "2025/03/01 21:00:00 JST",
     "2025. 3. 1. 오후 9:00:00 KST", "1 мар. 2025\u202fг., 15:00:00 MSK",
     "2025年3月1日 下午8:00:00 GMT+8", "Mar 1, 2025, 5:30:00 PM GMT+05:30"],
)  # fmt: skip
def test_geminis_page_agrees_with_its_json(tmp_path: Path, stamp: str) -> None:
    folder = "Takeout/My Activity/Gemini Apps"
    skipped, chat = read_as(tmp_path, zipped({f"{folder}/MyActivity.html": page(stamp)}))
    assert (column(chat), column(chat, "at")) == (["Tea & café\nat 5", "Yes.\nMilk"], [NOON] * 2)
    assert (chat.id, "entry 2" in skipped.reason) == ("gemini:ab12", True)
    [same] = read_as(tmp_path, [prompt("Prompted Tea & café\nat 5", "12:00:00.250", "Yes.")])
    assert column(same, "id") == column(chat, "id")


def test_a_chatgpt_branch_repeats_nothing(memory, tmp_path: Path) -> None:
    shared = node(None, "user", "I keep bees.", id=str(uuid4()), create_time=T)
    later = node("q", "user", "I row.", id=str(uuid4()), create_time=T + 9)
    chats = [gpt("b", mapping={"q": shared, "r": later}), gpt("a", mapping={"q": shared})]
    (path := tmp_path / "conversations.json").write_bytes(dump(chats))
    imported = memory.import_export(path)
    assert (imported.messages, imported.added) == (3, 2)
    # A store that has it by its id within the conversation does not get it again.
    [chat] = read_as(tmp_path, chats[1:])
    assert chat.same_words == (
        (tuple(column(chat, "id")), (f"chatgpt:a:{shared['message']['id']}",)),
    )


def test_part_of_a_mem0_dump_is_reported(tmp_path: Path) -> None:
    rows = [{"memory": f"Has {n} hens"} for n in range(20)]
    for dumped in ({"count": 9, "results": rows[:2]}, {"results": rows[:2], "next": "?page=2"}):
        assert "one page, of 2 records" in read_as(tmp_path, dumped)[-1].reason
    assert "top_k" in read_as(tmp_path, {"results": rows})[-1].reason
    assert len(read_as(tmp_path, {"count": 2, "next": None, "results": rows[:2]})) == 1


def test_a_mem0_memory_keeps_its_expiry(memory, tmp_path: Path) -> None:
    row = {"memory": "Has a gym membership", "created_at": T, "expiration_date": "2025-03-31"}
    (path := tmp_path / "mem0.json").write_bytes(dump([row]))
    memory.import_export(path)
    memory.consolidate()
    [fact] = memory.facts(None)
    assert (fact.status, fact.expires_at) == ("expired", NOON.replace(month=4, hour=0))
