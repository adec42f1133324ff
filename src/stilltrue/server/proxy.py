"""An OpenAI-compatible proxy that gives the upstream model a memory."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx2
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from stilltrue import ChatModel, Memory, config
from stilltrue.server.exchange import Exchange, read_request
from stilltrue.server.recorder import Record, Recorder

_LONGEST_REPLY = 64 << 20  # in the bytes of its events
_BROKE_OFF = "The upstream model broke off its reply."
_FORWARDED = ("accept", "user-agent", "http-referer", "x-title", "openai-", "anthropic-")
_RELAYED = ("content-type", "retry-after", "x-request-id", "x-ratelimit-", "x-should-retry")


@dataclass(frozen=True, slots=True)
class Upstream:
    url: str
    key: str | None = field(default=None, repr=False)
    budget: int = 1000

    @classmethod
    def configured(
        cls, url: str | None, budget: int | None, llm: ChatModel | None
    ) -> "Upstream | None":
        """By default, the server of the user's own model. A key goes only to its own address."""
        found = config.settings("proxy")
        if not (url := url or found.get("upstream") or (llm.base_url if llm else None)):
            return None
        url = config.checked_url(url)
        variables = [p.key_variable for p in config.PROVIDERS.values() if p.url == url]
        keys = (
            os.environ.get("STILLTRUE_PROXY_KEY"),
            llm.secret if llm and llm.base_url == url else None,
            *(os.environ.get(variable) for variable in variables if variable),
        )
        budget = found.get("budget", 1000) if budget is None else budget
        return cls(url, next((key.strip() for key in keys if key), None), budget)


class _Relay(StreamingResponse):
    """When the client hangs up, so do we, and the upstream stops generating."""

    def __init__(self, reply: httpx2.Response, record: Record, headers: dict[str, str]) -> None:
        self._reply, self._record = reply, record
        super().__init__(self._chunks(), reply.status_code, headers | {"x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._record.keep_turns()
            await self._reply.aclose()

    async def _chunks(self) -> AsyncIterator[bytes]:
        seen = bytearray()
        try:
            async for chunk in self._reply.aiter_bytes():
                seen += chunk if len(seen) < _LONGEST_REPLY else b""
                if seen[-20:].rstrip().endswith(b"[DONE]"):  # a client may hang up on this
                    await self._record.keep_reply(bytes(seen), streamed=True)
                yield chunk
                self._record.keep_turns()  # only now, so as not to delay the first token
        except httpx2.HTTPError:
            error = {"message": _BROKE_OFF, "code": 502}
            yield f"\n\ndata: {json.dumps({'error': error})}\n\n".encode()
        await self._record.keep_reply(bytes(seen), streamed=True)


class Proxy:
    def __init__(self, upstream: Upstream | None) -> None:
        self.upstream = upstream
        self.recorder = Recorder(upstream.budget if upstream else 0)

    def router(self) -> APIRouter:
        routes = APIRouter(prefix="/v1", include_in_schema=False)
        routes.add_api_route("/chat/completions", self.complete, methods=["POST"])
        routes.add_api_route("/models", self.models)
        return routes

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        remote = self.upstream is not None and not config.is_loopback(self.upstream.url)
        timeout, limits = httpx2.Timeout(600, connect=10), httpx2.Limits(max_connections=None)
        self._client = httpx2.AsyncClient(timeout=timeout, limits=limits, trust_env=remote)
        async with self._client:
            yield
        await self.recorder.finish()

    async def models(self, request: Request) -> Response:
        reply = await self._send(request, "models", None)
        return Response(await _whole(reply), reply.status_code, _relayed(reply))

    async def complete(self, request: Request) -> Response:
        memory: Memory = request.state.memory
        body = await request.body()
        asked, mode = _parsed(body), request.headers.get("x-stilltrue-memory", "on")
        if mode not in ("on", "read", "off"):
            raise HTTPException(400, "X-Stilltrue-Memory must be on, read or off.")
        exchange = _exchange(request, asked) if self.upstream and mode != "off" else None
        recorder = self.recorder
        if exchange and (messages := await recorder.recall(memory, exchange, asked["messages"])):
            body = json.dumps(asked | {"messages": messages}).encode()
        record = Record(recorder, memory, exchange if mode == "on" else None)
        try:
            reply = await self._send(request, "chat/completions", body)
            if reply.headers.get("content-type", "").startswith("text/event-stream"):
                headers = _relayed(reply) | recorder.failure_header(memory)
                return _Relay(reply, record, headers)
            content = await _whole(reply)
        except BaseException:
            record.keep_turns()
            raise
        await record.keep_reply(content if reply.is_success else b"", streamed=False)
        headers = _relayed(reply) | recorder.failure_header(memory)
        return Response(content, reply.status_code, headers)

    async def _send(self, request: Request, path: str, body: bytes | None) -> httpx2.Response:
        if self.upstream is None:
            raise HTTPException(
                503, "No upstream model is set. Start the server with --upstream URL."
            )
        headers = [(k, v) for k, v in request.headers.raw if k.decode().startswith(_FORWARDED)]
        headers += [(b"content-type", b"application/json"), (b"accept-encoding", b"identity")]
        if self.upstream.key:
            headers.append((b"authorization", f"Bearer {self.upstream.key}".encode()))
        url = f"{self.upstream.url}/{path}"
        sent = self._client.build_request(request.method, url, content=body, headers=headers)
        try:
            return await self._client.send(sent, stream=True)
        except httpx2.HTTPError as error:
            where = urlsplit(url).netloc
            raise HTTPException(
                502, f"The upstream model at {where} cannot be reached ({type(error).__name__})."
            ) from None


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        asked = json.loads(body)
    except (ValueError, RecursionError):
        raise HTTPException(400, "The body is not JSON, or is nested too deeply.") from None
    messages = asked.get("messages") if isinstance(asked, dict) else None
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        raise HTTPException(400, "`messages` must be a list of objects.")
    return dict(asked)


def _exchange(request: Request, asked: dict[str, Any]) -> Exchange | None:
    if _header(request, "x-openwebui-task"):
        return None
    chat = _header(request, "x-stilltrue-conversation") or _header(request, "x-openwebui-chat-id")
    return read_request(asked["messages"], chat)


def _header(request: Request, name: str) -> str | None:
    """A template that the client did not fill in counts as nothing."""
    given = request.headers.get(name)
    return given[:200] if given and not given.startswith("{{") else None


def _relayed(reply: httpx2.Response) -> dict[str, str]:
    return {name: value for name, value in reply.headers.items() if name.startswith(_RELAYED)}


async def _whole(reply: httpx2.Response) -> bytes:
    try:
        return await reply.aread()
    except httpx2.HTTPError:
        raise HTTPException(502, _BROKE_OFF) from None
    finally:
        await reply.aclose()
