"""Reading WhatsApp, Telegram and SillyTavern, with each speaker apart."""

import json
import time
from datetime import timedelta
from pathlib import Path

import pytest
from test_cli import run
from test_sources import NOON, Json, T, column, dump, read_as, zipped

from stilltrue.errors import InputError
from stilltrue.importers import stream

THIRTEENTH = NOON + timedelta(days=12, hours=1)
ANDROID = """13/03/2025, 13:00 - Messages and calls are end-to-end encrypted. Learn more
13/03/2025, 13:00 - Bo changed the group name to "Plan: B"
13/03/2025, 13:00 - Bo: I am pregnant.
Due: September
13/03/2025, 13:01 - Ada: <Media omitted>
13/03/2025, 13:01 - Bo: This message was deleted
13/03/2025, 13:01 - Bo: IMG-20250313-WA0001.jpg (file attached)
13/03/2025, 13:02 - Ada: I live in Leeds. <This message was edited>
"""
IPHONE = """[13/03/2025, 13:00:00] Bo: \u200eMessages and calls are end-to-end encrypted.
[13/03/2025, 13:00:00] ~\u202fBo: I am pregnant.
Due: September
\u200e[13/03/2025, 13:01:00] Ada: \u200e<attached: 00000042-PHOTO.jpg>
\u200e[13/03/2025, 13:01:00] Ada: \u200eBild weggelassen
[13/03/2025, 13:02:00] Ada: I live in Leeds. \u200e<This message was edited>
"""
SPOKEN = [("Bo", "I am pregnant.\nDue: September"), (None, "I live in Leeds.")]


@pytest.fixture(autouse=True)
def in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def spoken(chat) -> list[tuple]:
    return [(each.get("name"), each["content"]) for each in chat.messages]


@pytest.mark.parametrize("text", [ANDROID, IPHONE, ANDROID.replace(" ", "\xa0")])
def test_whatsapp_keeps_each_speaker_and_no_notice(tmp_path: Path, text: str) -> None:
    [chat] = read_as(tmp_path, text.encode(), "chat.txt", me="ada")
    assert spoken(chat) == SPOKEN
    assert column(chat, "at") == [THIRTEENTH, THIRTEENTH + timedelta(minutes=2)]


@pytest.mark.parametrize(
    "opening",
    ["3/13/25, 1:00\u202fPM -", "13/3/25 1:00 p. m. -", "13.03.25, 13:00 -", "13-03-2025 13:00 -",
     "[13.3.2025 klo 13.00.00]", "[2025/03/13, 13:00:00]", "13.03.25 13.00.00:",
     "2025/3/13 下午1:00 -", "2025. 3. 13. 오후 1:00 -"],
)  # fmt: skip
def test_whatsapp_in_other_regions(tmp_path: Path, opening: str) -> None:
    [chat] = read_as(tmp_path, f"{opening} Bo: Hi\n{opening} Ada: Hi".encode(), me="Ada")
    assert (spoken(chat), column(chat, "at")) == ([("Bo", "Hi"), (None, "Hi")], [THIRTEENTH] * 2)


def test_whatsapp_says_when_its_dates_are_unclear(tmp_path: Path) -> None:
    text = b"3/1/25, 12:00 - Bo: Hi\n3/2/25, 12:00 - Ada: Hi"
    chat, note = read_as(tmp_path, text, me="Ada")
    assert column(chat, "at")[0] == NOON and "month first" in note.reason


def test_whatsapp_finds_the_owner_or_asks(tmp_path: Path) -> None:
    packed = zipped({"_chat.txt": IPHONE.encode(), "CV.txt": b"I am a pilot."})
    chat, note = read_as(tmp_path, packed, "WhatsApp Chat - Bo.zip", own_writing=True)
    assert spoken(chat) == SPOKEN and "left out" in note.reason
    assert spoken(read_as(tmp_path, ANDROID.encode(), "WhatsApp Chat with Bo.txt")[0]) == SPOKEN
    assert spoken(read_as(tmp_path, ANDROID.encode(), user="ada")[0]) == SPOKEN
    assert column(read_as(tmp_path, ANDROID.encode(), me="-")[0], "name") == ["Bo", "Ada"]
    for me in (None, "Adda"):
        with pytest.raises(InputError, match=r"'Ada', 'Bo'.*--me"):
            read_as(tmp_path, ANDROID.encode(), me=me, own_writing=True)


def test_a_namesake_is_not_the_user(tmp_path: Path) -> None:
    [chat] = read_as(tmp_path, ANDROID.encode(), me="Ada", user="bo")
    assert spoken(chat)[0][0] == "Bo (contact)"


def test_a_diary_with_times_is_no_chat(tmp_path: Path) -> None:
    text = b"13/03/2025 13:00 - I ran.\n14/03/2025 13:00 - I swam."
    assert column(read_as(tmp_path, text, own_writing=True)[0]) == ["I ran.", "I swam."]


def test_a_log_is_no_chat(tmp_path: Path) -> None:
    text = b"2025-03-13 13:00:00 - INFO: up\n2025-03-13 13:00:01 - ERROR: down"
    assert read_as(tmp_path, text, "a.txt")[0].id == "document:a.txt"


def test_a_chat_that_is_not_understood_is_no_journal(tmp_path: Path) -> None:
    with pytest.raises(InputError, match="no message has a time"):
        read_as(tmp_path, b"Thursday - Bo: I am pregnant.", "_chat.txt", own_writing=True)


def test_a_friends_news_is_not_the_users(memory, tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setattr("stilltrue.engine.give_way", lambda **_: None)  # it would slow later tests
    (path := tmp_path / "chat.txt").write_text(ANDROID)
    assert "2 new" in run("import", path, "--me", "Ada", "--no-wait")
    memory.consolidate()
    speakers = {
        word: {f.speaker for f in memory.facts(None) if word in f.text}
        for word in ("pregnant", "Leeds")
    }
    assert speakers == {"pregnant": {"Bo"}, "Leeds": {None}}
    path.write_text(f"{ANDROID}14/03/2025, 09:00 - Bo: Thanks\n")
    assert memory.import_export(path, me="Ada").added == 1


def sent(number: int, name: str, text: object, **fields: object) -> Json:
    sender = {"from": name, "from_id": f"user{len(name)}", "date_unixtime": str(int(T))}
    return {"id": number, "type": "message", **sender, "text": text, **fields}


def telegram(kind: str = "personal_chat", **fields: object) -> Json:
    messages = [
        sent(1, "Bo", "Call", type="service"),
        sent(2, "Bo", SPOKEN[0][1]),
        sent(3, "Ada", "", photo="photos/1.jpg"),
        sent(4, "Ada", ["I live in ", {"type": "bold", "text": "Leeds"}, "."]),
    ]
    return {"name": "Bo", "type": kind, "id": 2, "messages": messages} | fields


def test_telegram_alone_or_in_an_account(tmp_path: Path) -> None:
    [chat] = read_as(tmp_path, telegram())
    assert (spoken(chat), column(chat, "at")) == (SPOKEN, [NOON, NOON])
    assert read_as(tmp_path, json.dumps(telegram(), indent=1, sort_keys=True).encode()) == [chat]
    chats = [telegram("private_group"), telegram("public_channel"), telegram(id=777000)]
    account = {"about": "", "personal_information": {"user_id": 3}, "chats": {"list": chats}}
    group, *left_out = read_as(tmp_path, account)
    assert group == chat and len(left_out) == 2


def test_a_telegram_group_needs_the_owners_name(tmp_path: Path) -> None:
    with pytest.raises(InputError, match="--me"):
        read_as(tmp_path, telegram("private_supergroup"))
    assert spoken(read_as(tmp_path, telegram("private_supergroup"), me="Ada")[0]) == SPOKEN


def test_what_is_forwarded_or_quoted_is_not_ones_own(tmp_path: Path) -> None:
    messages = [
        sent(1, "Ada", "I am a pilot.", forwarded_from="Bo"),
        sent(2, "Ada", [{"type": "blockquote", "text": "I quit."}, "Wow"]),
    ]
    [chat] = read_as(tmp_path, telegram("saved_messages", messages=messages))
    assert (chat.messages[0]["origin"], column(chat)[1]) == ("forwarded", "> I quit.\nWow")


def test_a_long_telegram_chat_is_past_no_limit(tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setattr(stream, "MAX_BRACKETS", 20)
    [chat] = read_as(tmp_path, telegram(messages=[sent(n, "Bo", "Hi") for n in range(1, 51)]))
    assert len(chat.messages) == 50


def tavern(stamp: object = T * 1000) -> bytes:
    rows = [
        {"user_name": "unused", "character_name": "unused", "chat_metadata": {}},
        {"name": "Mira", "is_user": False, "send_date": stamp, "mes": "Hail", "swipes": ["x"]},
        {"name": "System", "is_user": False, "is_system": True, "mes": "x"},
        {"name": "Ada", "is_user": True, "send_date": stamp, "mes": "I live in a tower."},
    ]
    return b"\n".join(map(dump, rows))


@pytest.mark.parametrize(
    "stamp", [T * 1000, "March 1, 2025 12:00pm", "2025-3-1 @12h 0m 0s 68ms", "2025-03-01T12:00Z"]
)
def test_sillytavern(tmp_path: Path, stamp: object) -> None:
    [chat] = read_as(tmp_path, tavern(stamp))
    assert spoken(chat) == [("Mira", "Hail"), (None, "I live in a tower.")]
    assert (column(chat, "role"), column(chat, "at")) == (["assistant", "user"], [NOON, NOON])


def test_a_role_is_no_evidence_unless_the_user_says_so(memory, tmp_path: Path) -> None:
    (path := tmp_path / "Mira.jsonl").write_bytes(tavern())
    for own_writing, to_read in [(False, 0), (True, 1), (False, 1)]:
        memory.import_export(path, own_writing=own_writing)
        assert memory.backlog().unconsolidated == to_read
    assert [hit.text for hit in memory.search("tower")].count("I live in a tower.") == 1
