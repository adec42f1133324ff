"""What differs between the three chat protocols. A request stays a dict, so none of it is lost."""

import json
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from stilltrue import Context
from stilltrue.text import wrappers

Json = dict[str, Any]
_LONGEST_EVENT = 64 << 20
_TEXT_PARTS = (None, "text", "input_text", "output_text")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def texts(content: object) -> list[str]:
    """Less images, files, thoughts and tool results."""
    if not isinstance(content, list):
        return [content] if isinstance(content, str) else []
    parts = (p for p in content if isinstance(p, dict) and p.get("type") in _TEXT_PARTS)
    return [part["text"] for part in parts if isinstance(part.get("text"), str)]


@dataclass(slots=True)
class Reply:
    """What the model has said so far."""

    pieces: list[str] = field(default_factory=list)
    id: str | None = None  # by which a later request may continue it
    finished: bool = False
    failed: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces).rpartition("</think>")[2].strip()


class Protocol(ABC):
    path: str
    field = "messages"  # holds the history
    system_field: str | None = None

    def messages(self, asked: Json) -> Any:
        """A list of objects, if the request is well formed."""
        return asked.get(self.field)

    def system_prompts(self, asked: Json) -> list[str]:
        roles = ("system", "developer")
        within = [m.get("content") for m in self.messages(asked) if m.get("role") in roles]
        apart = asked.get(self.system_field) if self.system_field else None
        return [text for content in (apart, *within) for text in texts(content)]

    def with_context(self, asked: Json, turn: int | None, context: Context) -> Json:
        """`turn` is the place of the person's latest words, if the request holds any."""
        messages = list(self.messages(asked))
        if turn is not None:
            content = self._with_per_turn(messages[turn].get("content"), context)
            messages[turn] = messages[turn] | {"content": content}
        edited = asked | {self.field: messages} if messages else asked
        return self._with_stable(edited, context) if context.stable else edited

    def _with_per_turn(self, content: Any, context: Context) -> Any:
        return wrappers.with_per_turn(content, context)

    @abstractmethod
    def _with_stable(self, asked: Json, context: Context) -> Json: ...

    @abstractmethod
    def read_whole(self, body: Json, reply: Reply) -> None: ...

    @abstractmethod
    def read_event(self, event: Json, reply: Reply) -> None: ...


class ChatCompletions(Protocol):
    path = "chat/completions"

    def _with_stable(self, asked: Json, context: Context) -> Json:
        return asked | {"messages": wrappers.with_system_message(asked["messages"], context)}

    def read_whole(self, body: Json, reply: Reply) -> None:
        reply.pieces = ["\n".join(texts(body["choices"][0]["message"].get("content")))]

    def read_event(self, event: Json, reply: Reply) -> None:
        for choice in event["choices"]:
            if not choice.get("index"):
                reply.finished = bool(choice.get("finish_reason"))
                reply.pieces += texts(choice["delta"].get("content"))


class Responses(Protocol):
    path, field, system_field = "responses", "input", "instructions"

    def messages(self, asked: Json) -> Any:
        given = asked.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else given or []

    def _with_per_turn(self, content: Any, context: Context) -> Any:
        return wrappers.with_per_turn(content, context, "input_text")

    def _with_stable(self, asked: Json, context: Context) -> Json:
        messages = self.messages(asked)
        if asked.get("instructions") or not wrappers.has_system_message(messages):
            instructions = wrappers.with_stable(asked.get("instructions"), context)
            return asked | {"instructions": instructions}
        content = wrappers.with_stable(messages[0].get("content"), context, "input_text")
        return asked | {"input": [messages[0] | {"content": content}, *messages[1:]]}

    def read_whole(self, body: Json, reply: Reply) -> None:
        reply.id = str(body["id"])
        said = (item["content"] for item in body["output"] if item.get("type") == "message")
        # Some servers leave the words out of a stream's last event.
        if text := "\n".join(text for content in said for text in texts(content)):
            reply.pieces = [text]

    def read_event(self, event: Json, reply: Reply) -> None:
        if event["type"] == "response.output_text.delta":
            reply.pieces += texts(event["delta"])
        elif event["type"] in ("response.completed", "response.incomplete"):
            reply.finished = True
            self.read_whole(event["response"], reply)


class Messages(Protocol):
    path, system_field = "messages", "system"

    def _with_per_turn(self, content: Any, context: Context) -> Any:
        """Tool results must come first in their message."""
        edited = wrappers.with_per_turn(content, context)
        if not isinstance(edited, list):
            return edited
        return sorted(edited, key=lambda p: not isinstance(p, dict) or "tool_use_id" not in p)

    def _with_stable(self, asked: Json, context: Context) -> Json:
        return asked | {"system": wrappers.with_stable(asked.get("system"), context)}

    def read_whole(self, body: Json, reply: Reply) -> None:
        reply.pieces = texts(body["content"])

    def read_event(self, event: Json, reply: Reply) -> None:
        reply.finished = event["type"] == "message_stop"
        if event["type"] == "content_block_delta" and event["delta"]["type"] == "text_delta":
            reply.pieces += texts(event["delta"]["text"])


PROTOCOLS = (ChatCompletions(), Responses(), Messages())


def read_whole(protocol: Protocol, body: bytes) -> Reply:
    reply = Reply(finished=True)
    with suppress(*_MALFORMED):
        protocol.read_whole(json.loads(body), reply)
    return reply


class StreamReader:
    """Reads a copy of server-sent events, in chunks that may end anywhere."""

    def __init__(self, protocol: Protocol) -> None:
        self._protocol, self._line = protocol, bytearray()
        self.reply = Reply()

    def feed(self, chunk: bytes) -> None:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            self._read(bytes(self._line) + piece)
            self._line.clear()
        if len(self._line) < _LONGEST_EVENT:
            self._line += rest

    def _read(self, line: bytes) -> None:
        reply = self.reply
        if reply.finished or not line.startswith(b"data:"):
            return
        if (payload := line.removeprefix(b"data:").strip()) == b"[DONE]":
            reply.finished = True
            return
        with suppress(*_MALFORMED):
            event = json.loads(payload)
            if event.get("error") or event.get("type") in ("error", "response.failed"):
                reply.failed = True
            else:
                self._protocol.read_event(event, reply)
