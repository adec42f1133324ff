"""Read a chat request, in any protocol, for who is speaking and what they have newly said."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress

from stilltrue.consolidate.chats import Exchange, Turn, fingerprint
from stilltrue.server.protocols import Json, Protocol, texts
from stilltrue.text.wrappers import is_clients_task, typed

_TEMPORARY = ("temporary:", "local:")  # how Open WebUI's ids for such chats begin
_LONGEST_ID = 200
# Claude Code's `user_id` names the session too. Since 2.1.78 it is JSON.
_CLAUDE_CODE = re.compile(r"user_(?P<device_id>\w+?)_account_[\w-]*?_session_(?P<session_id>.+)")


def read_request(
    protocol: Protocol, asked: Json, headers: Mapping[str, str]
) -> tuple[Exchange, int | None] | None:
    """With the place of the person's latest words. None for a client's own task."""
    messages = protocol.messages(asked)
    latest = next((m.get("content") for m in reversed(messages) if m.get("role") == "user"), "")
    if _id(headers.get("x-openwebui-task")) or is_clients_task(
        "\n".join(texts(latest)), protocol.system_prompts(asked)
    ):
        return None
    chat, previous = _chat(asked, headers), _id(asked.get("previous_response_id"))
    names = {str(m["name"]) for m in messages if m.get("role") == "user" and m.get("name")}
    # Tool steps are no part of a key, since clients resend them in other forms or not at all.
    key, reply, place = fingerprint(chat, previous), "", None
    turns: list[Turn] = []
    before: Turn | None = None
    answer, answered, timed = "", False, set[str]()
    for number, message in enumerate(messages):
        role, parts = message.get("role"), texts(message.get("content"))
        if role == "assistant":
            reply, answered = "\n".join(parts).strip() or reply, True
        timed.update(_timer_prompts(message))
        words = "\n".join(filter(None, map(typed, parts))) if role == "user" else ""
        if words and words not in timed:
            if answered and turns:
                before, answer, turns = turns[-1], reply, []
            key = fingerprint(key, reply, words)
            # A lone name is the owner's, whatever the client calls them.
            turns.append(Turn(key, words, message.get("name") if len(names) > 1 else None))
            reply, answered, place = "", False, number
    told = ("user", "system", "developer")
    is_step = place is None or any(m.get("role") not in told for m in messages[place + 1 :])
    return Exchange(chat, tuple(turns), before, answer, previous, is_step), place


def _timer_prompts(message: Json) -> Iterator[str]:
    """What a model gave Open WebUI's timer. It comes back later, in the user's role."""
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, list) else [{"function": message}]:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if call["function"]["name"] == "timer":
                yield typed(json.loads(call["function"]["arguments"])["prompt"])


def is_for_keeping(headers: Mapping[str, str]) -> bool:
    """A temporary chat is not. Nor is what Open WebUI sends with no browser behind it."""
    names = ("x-openwebui-chat-id", "x-stilltrue-conversation")
    is_temporary = any(headers.get(name, "").startswith(_TEMPORARY) for name in names)
    return not is_temporary and headers.get("x-openwebui-user-agent") != ""


def person_in_headers(headers: Mapping[str, str]) -> str | None:
    """Open WebUI's user. A signature is not checked, since the bearer token vouches for both."""
    if signed := headers.get("x-openwebui-user-jwt"):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return str(json.loads(urlsafe_b64decode(signed.split(".")[1] + "=="))["sub"])
        return fingerprint(signed)  # somebody, and not known to be the owner
    return _id(headers.get("x-openwebui-user-id"))


def person_in_body(asked: Json) -> str | None:
    user = asked.get("user")
    named = user.get("id") if isinstance(user, dict) else user
    found = (named, asked.get("safety_identifier"), _anthropic_user(asked).get("device_id"))
    return next((str(each) for each in found if str(each).strip() and each is not None), None)


def _anthropic_user(asked: Json) -> Json:
    metadata = asked.get("metadata")
    if not isinstance(metadata, dict) or (given := metadata.get("user_id")) is None:
        return {}
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        fields = json.loads(given)
        return {"device_id": fields["device_id"], "session_id": fields.get("session_id")}
    found = _CLAUDE_CODE.fullmatch(str(given)[:1000])
    return found.groupdict() if found else {"device_id": given}


def _chat(asked: Json, headers: Mapping[str, str]) -> str | None:
    kept = asked.get("conversation")
    named = (
        headers.get("x-stilltrue-conversation"),
        headers.get("x-openwebui-chat-id"),
        kept.get("id") if isinstance(kept, dict) else kept,
        _anthropic_user(asked).get("session_id"),
    )
    return next((id[:_LONGEST_ID] for id in map(_id, named) if id), None)


def _id(given: object) -> str | None:
    """A template that the client did not fill in counts as nothing."""
    return given.strip() or None if isinstance(given, str) and not given.startswith("{{") else None
