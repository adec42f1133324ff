"""Telegram Desktop: `result.json` holds one chat, or all of an account's under `chats.list`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import IO, Any

from stilltrue.errors import InputError
from stilltrue.importers.conversation import Result, Skipped, Turn, assemble, digest
from stilltrue.importers.fields import as_dict, as_list, as_text, as_time
from stilltrue.importers.files import File
from stilltrue.importers.speakers import Owner
from stilltrue.importers.stamps import shown_time
from stilltrue.importers.stream import END, nested_fields

_OPENS = re.compile(rb'\s*\{\s*"(?:about|name|type|id|chats|messages|personal_information)"')
_ACCOUNT = re.compile(rb'"personal_information"\s*:\s*\{')
_MESSAGES = re.compile(rb'"messages"\s*:\s*\[')
_SENT = re.compile(rb'"(?:date_unixtime|from_id)"\s*:')
_NOT_PEOPLE = ("public_channel", "private_channel", "verification_codes", "replies")
_LOGIN_CODES = "777000"  # the chat in which Telegram itself writes
_QUOTED = {"blockquote": "\n> ", "pre": "\n> "}


@dataclass(frozen=True, slots=True)
class _Sent:
    sender: str
    name: str
    turn: Turn
    edited_at: datetime | None


def recognises(head: bytes) -> bool:
    has_chat = _MESSAGES.search(head) and _SENT.search(head)
    return bool(_OPENS.match(head) and (has_chat or _ACCOUNT.search(head)))


def read(file: File, stream: IO[bytes], owner: Owner) -> Iterator[Result]:
    """A message at a time, because a chat of many years is past the limits on one record."""
    chat: dict[str, Any] = {}
    sent: list[_Sent] = []
    account, number, unreadable = "", 0, 0
    for key, value in nested_fields(stream, file.name, ("chats", "left_chats", "list"), "messages"):
        if key == "personal_information":
            account = _sender(as_dict(value).get("user_id"))
        elif key == "messages":
            unreadable += not isinstance(value, dict)
            sent += filter(None, [_sent(as_dict(value))])
        elif key != END:
            chat[key] = value
        else:
            if sent:
                number += 1
                yield _chat(chat, sent, account, owner, f"{file.name}, chat {number}")
            chat, sent = {}, []
    if unreadable:
        yield Skipped(f"{file.name}: {unreadable} message(s) are not valid JSON objects")


def _chat(chat: dict[str, Any], sent: list[_Sent], me: str, owner: Owner, place: str) -> Result:
    kind, peer = chat.get("type"), _sender(chat.get("id"))
    if kind in _NOT_PEOPLE or peer == _LOGIN_CODES:
        return Skipped(f"{place} is a channel, or Telegram's own notices")
    senders = {each.sender for each in sent}
    if me and me in senders:
        mine = {me}
    elif kind == "saved_messages":
        mine = senders
    elif kind in ("personal_chat", "bot_chat") and peer and len(senders - {peer}) <= 1:
        mine = senders - {peer}  # such a chat's id is the other's
    else:
        try:
            name = owner.among({each.name for each in sent}, place, "" if me else None)
        except InputError as error:
            return Skipped(str(error))
        if len(mine := {each.sender for each in sent if each.name == name}) > 1:
            return Skipped(f"{place} has two speakers with your name; export the whole account")
    turns = [
        each.turn
        if each.sender in mine
        else replace(each.turn, role="assistant")
        if kind == "bot_chat"
        else replace(each.turn, extra=each.turn.extra | owner.other(each.name))
        for each in sent
    ]
    times = (at for each in sent for at in (each.edited_at, each.turn.at) if at)
    edited_at = max(times, default=None) if any(each.edited_at for each in sent) else None
    return assemble("telegram", peer, turns, edited_at=edited_at)


def _sent(message: dict[str, Any]) -> _Sent | None:
    parts = as_list(message.get("text")) or [message.get("text")]
    if message.get("type") == "service" or not (text := "".join(map(_part, parts))).strip():
        return None
    local = as_text(message.get("date")).replace("T", " ")
    at = as_time(message.get("date_unixtime")) or shown_time(local)
    is_borrowed = "forwarded_from" in message or "via_bot" in message
    key = digest(message.get("id") or (at, text))
    turn = Turn(key, "user", text, at, {"origin": "forwarded"} if is_borrowed else {})
    name = as_text(message.get("from")).strip() or "Deleted account"
    edited = as_text(message.get("edited")).replace("T", " ")
    edited_at = as_time(message.get("edited_unixtime")) or shown_time(edited)
    return _Sent(_sender(message.get("from_id")) or name, name, turn, edited_at)


def _part(part: object) -> str:
    text = as_text(part) or as_text(as_dict(part).get("text"))
    if mark := _QUOTED.get(as_text(as_dict(part).get("type"))):
        return "".join(mark + line for line in text.splitlines()) + "\n"
    return text


def _sender(value: object) -> str:
    return str(value).removeprefix("user") if isinstance(value, str | int) else ""
