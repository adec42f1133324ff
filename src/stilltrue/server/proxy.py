"""A proxy that gives the upstream model a memory, in OpenAI's protocols and Anthropic's."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import httpx2
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from stilltrue import ChatModel, Memory, config
from stilltrue.server.exchange import is_for_keeping, person_in_body, read_request
from stilltrue.server.guard import identify
from stilltrue.server.protocols import PROTOCOLS, Json, Protocol, Reply, StreamReader, read_whole
from stilltrue.server.recorder import Record, Recorder

Result = TypeVar("Result")

_BROKE_OFF = "The upstream model broke off its reply."
_CLIENT_LEFT = 499
_ANTHROPIC_VERSION = "2023-06-01"
_FORWARDED = ("accept", "user-agent", "http-referer", "x-title", "openai-", "anthropic-")
_RELAYED = ("content-type", "retry-after", "x-request-id", "request-id", "x-should-retry",
            "x-ratelimit-", "anthropic-ratelimit-")  # fmt: skip
# Only a model's routes. Its key also opens an account's files and stored chats, and a token for
# one memory must not.
_UNTOUCHED = {
    "GET": "models models/{id:path} responses/{id} responses/{id}/input_items conversations/{id} "
    "conversations/{id}/items",
    "POST": "embeddings completions moderations rerank reranking audio/speech audio/transcriptions "
    "audio/translations images/generations images/edits images/variations messages/count_tokens "
    "responses/input_tokens responses/compact responses/{id}/cancel conversations "
    "conversations/{id}/items",
    "DELETE": "responses/{id} conversations/{id}",
}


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

    def credentials(self, path: str) -> dict[str, str]:
        if not self.key:
            return {}
        bearer, own = {"authorization": f"Bearer {self.key}"}, {"x-api-key": self.key}
        if self.url == config.PROVIDERS["anthropic"].url and path != "chat/completions":
            return own | {"anthropic-version": _ANTHROPIC_VERSION}
        return bearer | own if path.startswith("messages") else bearer


class _Stream(StreamingResponse):
    """When the client hangs up, so do we, and the upstream stops generating."""

    def __init__(
        self, reply: httpx2.Response, chunks: AsyncIterator[bytes], record: Record | None = None
    ) -> None:
        self._reply, self._record = reply, record
        super().__init__(chunks, reply.status_code, _relayed(reply) | {"x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await _unless_left(receive, self.stream_response(send))
        finally:
            if self._record:
                self._record.keep_turns()
            await self._reply.aclose()


class Proxy:
    def __init__(self, upstream: Upstream | None) -> None:
        self.upstream = upstream
        self.recorder = Recorder(upstream.budget if upstream else 0)

    def router(self) -> APIRouter:
        routes = APIRouter(prefix="/v1", include_in_schema=False)
        for protocol in PROTOCOLS:
            routes.add_api_route(f"/{protocol.path}", self._endpoint(protocol), methods=["POST"])
        for method, paths in _UNTOUCHED.items():
            for path in paths.split():
                routes.add_api_route(f"/{path}", self._endpoint(None), methods=[method])
        return routes

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        remote = self.upstream is not None and not config.is_loopback(self.upstream.url)
        timeout, limits = httpx2.Timeout(600, connect=10), httpx2.Limits(max_connections=None)
        self._client = httpx2.AsyncClient(timeout=timeout, limits=limits, trust_env=remote)
        async with self._client:
            yield
        await self.recorder.finish()

    def _endpoint(self, protocol: Protocol | None) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            body = await request.body()
            work = self._chat(request, body, protocol) if protocol else self._relay(request, body)
            return await _unless_left(request.receive, work) or Response(status_code=_CLIENT_LEFT)

        return endpoint

    async def _relay(self, request: Request, body: bytes) -> Response:
        reply = await self._send(request, body, request.headers.get("content-type"))
        if _is_stream(reply):
            return _Stream(reply, _events(reply))
        return Response(await _whole(reply), reply.status_code, _relayed(reply))

    async def _chat(self, request: Request, body: bytes, protocol: Protocol) -> Response:
        asked, mode = _parsed(body, protocol), request.headers.get("x-stilltrue-memory", "on")
        if mode not in ("on", "read", "off"):
            raise HTTPException(400, "X-Stilltrue-Memory must be on, read or off.")
        is_read = self.upstream is not None and mode != "off"
        await identify(request, person_in_body(asked) if is_read else None)
        memory: Memory = request.state.memory
        found = read_request(protocol, asked, request.headers) if is_read else None
        exchange, turn = found or (None, None)
        is_kept = mode == "on" and is_for_keeping(request.headers)
        record = Record(self.recorder, memory, exchange if is_kept else None)
        response: Response
        try:
            if exchange and (context := await self.recorder.recall(memory, exchange)):
                body = json.dumps(protocol.with_context(asked, turn, context)).encode()
            reply = await self._send(request, body, "application/json")
            if _is_stream(reply):
                response = _Stream(reply, _recorded(reply, protocol, record), record)
            else:
                content = await _whole(reply)
                said = read_whole(protocol, content) if reply.is_success else Reply()
                await record.keep_reply(said)
                response = Response(content, reply.status_code, _relayed(reply))
        except BaseException:
            record.keep_turns()
            raise
        response.headers.update(self.recorder.failure_header(memory))
        return response

    async def _send(self, request: Request, body: bytes, kind: str | None) -> httpx2.Response:
        if self.upstream is None:
            raise HTTPException(
                503, "No upstream model is set. Start the server with --upstream URL."
            )
        path = request.scope["path"].removeprefix("/v1/")
        if {".", ".."} & set(path.split("/")):
            raise HTTPException(404, "That is not a model's route.")
        named = self.upstream.credentials(path)
        named |= {k: v for k, v in request.headers.items() if k.startswith(_FORWARDED)}
        named |= {"accept-encoding": "identity"} | ({"content-type": kind} if kind else {})
        headers = [(k.encode(), v.encode("latin-1", "replace")) for k, v in named.items()]
        query = [
            (k, v) for k, v in request.query_params.multi_items() if k not in ("user", "space")
        ]
        url = httpx2.URL(f"{self.upstream.url}/{quote(path, '/:')}", params=tuple(query))
        sent = self._client.build_request(request.method, url, content=body, headers=headers)
        try:
            return await self._client.send(sent, stream=True)
        except httpx2.HTTPError as error:
            where = urlsplit(self.upstream.url).netloc
            raise HTTPException(
                502, f"The upstream model at {where} cannot be reached ({type(error).__name__})."
            ) from None


async def _unless_left(receive: Receive, work: Coroutine[Any, Any, Result]) -> Result | None:
    """Do the work, or cancel it when the client hangs up. The body must have been read."""

    async def leaving() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, left = asyncio.create_task(work), asyncio.create_task(leaving())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        left.cancel()
        await asyncio.wait([working, left])
    return None if working.cancelled() else working.result()


async def _recorded(
    reply: httpx2.Response, protocol: Protocol, record: Record
) -> AsyncIterator[bytes]:
    reader = StreamReader(protocol)
    async for chunk in _events(reply):
        reader.feed(chunk)
        if reader.reply.finished:  # a client may hang up on this chunk
            await record.keep_reply(reader.reply)
        yield chunk
        record.keep_turns()  # only now, so as not to delay the first token
    reader.feed(b"\n")
    await record.keep_reply(reader.reply)


async def _events(reply: httpx2.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in reply.aiter_bytes():
            yield chunk
    except httpx2.HTTPError:
        cause = {"type": "api_error", "message": _BROKE_OFF, "code": 502}
        error = cause | {"type": "error", "error": cause}  # an error in each of the protocols
        yield f"\n\nevent: error\ndata: {json.dumps(error)}\n\n".encode()


def _is_stream(reply: httpx2.Response) -> bool:
    return bool(reply.headers.get("content-type", "").startswith("text/event-stream"))


def _parsed(body: bytes, protocol: Protocol) -> Json:
    try:
        asked = json.loads(body)
    except (ValueError, RecursionError):
        raise HTTPException(400, "The body is not JSON, or is nested too deeply.") from None
    messages = protocol.messages(asked) if isinstance(asked, dict) else None
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        raise HTTPException(400, f"`{protocol.field}` must be a list of objects.")
    return dict(asked)


def _relayed(reply: httpx2.Response) -> dict[str, str]:
    return {name: value for name, value in reply.headers.items() if name.startswith(_RELAYED)}


async def _whole(reply: httpx2.Response) -> bytes:
    try:
        return await reply.aread()
    except httpx2.HTTPError:
        raise HTTPException(502, _BROKE_OFF) from None
    finally:
        await reply.aclose()
