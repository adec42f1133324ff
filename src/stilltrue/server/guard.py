"""What every request must pass: its Host, its Origin, its token and its size."""

import hmac
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Query
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stilltrue import Memory, StilltrueError
from stilltrue.arguments import LONGEST_LABEL
from stilltrue.server.exchange import person_in_headers
from stilltrue.server.problems import problem, status_of

LARGEST_BODY, LARGEST_UPLOAD = 32 << 20, 4 << 30
UPLOAD_PATH = "/api/import"
# The page's own files hold no data, and a browser must have them before it can send a token.
_PUBLIC_FOLDER = "/static/"
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]


class Guard:
    def __init__(
        self, app: ASGIApp, memory: Memory, token: str, hosts: Sequence[str], origins: Sequence[str]
    ) -> None:
        self._app, self._memory, self._token = app, memory, token.encode()
        self._hosts = {host.lower() for host in (*_LOOPBACK, *hosts)}
        self._origins = set(origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, path = Request(scope), scope["path"]
        limit = LARGEST_UPLOAD if path == UPLOAD_PATH else LARGEST_BODY
        try:
            self._check_source(request)
            if not (
                request.method in ("GET", "HEAD")
                and (path == "/" or path.startswith(_PUBLIC_FOLDER))
            ):
                request.state.memory, request.state.is_named = await self._caller(request), False
                await identify(request, person_in_headers(request.headers))
            _check_size(int(request.headers.get("content-length", 0)), limit)
        except HTTPException as error:
            return await problem(error.status_code, error.detail, error.headers)(
                scope, receive, send
            )
        except StilltrueError as error:
            return await problem(status_of(error), str(error))(scope, receive, send)
        await self._app(scope, _limited(receive, limit), _private(send))

    def _check_source(self, request: Request) -> None:
        """A web page can reach loopback, under its own name too if it rebinds that."""
        host = request.headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdecimal() else host) not in self._hosts:
            raise HTTPException(403, "This Host is not allowed. Name it with --allow-host.")
        origin = request.headers.get("origin")
        if origin not in (None, f"http://{host}", f"https://{host}", *self._origins):
            raise HTTPException(403, "This Origin is not allowed. Name it with --allow-origin.")

    async def _caller(self, request: Request) -> Memory:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        token = token or request.headers.get("x-api-key", "")  # as Anthropic's clients send it
        user, space = (_named(request, name) for name in ("user", "space"))
        if hmac.compare_digest(token.encode(), self._token):
            return self._memory.scoped(user or None, False if space is None else space)
        grant = await run_in_threadpool(self._memory.granted, token) if token else None
        if grant is None:
            message = "Send a token as `Authorization: Bearer ...`. `stilltrue token` prints it."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if space is None and grant.spaces:
            space = grant.spaces[0]
        return self._memory.scoped(user or grant.user, space).restricted(grant)


async def identify(request: Request, person: str | None) -> None:
    """Several people may share a client and its token. The first word on who is asking counts."""
    if person and not request.state.is_named and not _named(request, "user"):
        request.state.memory = await run_in_threadpool(request.state.memory.for_person, person)
        request.state.is_named = True


def _named(request: Request, name: str) -> str | None:
    header = request.headers.get(f"x-stilltrue-{name}")
    return request.query_params.get(name, header and unquote(header))


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body may have {limit >> 20:,} MiB.")


def _limited(receive: Receive, limit: int) -> Receive:
    """A body sent in chunks has no length to check beforehand."""
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        _check_size(received, limit)
        return message

    return counted


def _private(send: Send) -> Send:
    async def with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = [*message.get("headers", ()), *_HEADERS]
            if all(name != b"cache-control" for name, _ in headers):
                headers.append((b"cache-control", b"no-store"))
            message = {**message, "headers": headers}
        await send(message)

    return with_headers


_bearer = HTTPBearer(auto_error=False)
_USER = Query(description="Whose memory. Default: the token's.", max_length=LONGEST_LABEL)
_SPACE = Query(description="Which of their spaces. Empty for none.", max_length=LONGEST_LABEL)


async def _caller(
    request: Request,
    user: Annotated[str, _USER] = "",
    space: Annotated[str, _SPACE] = "",
    token: Annotated[object, Depends(_bearer)] = None,
) -> Memory:
    """The guard has read these three already. They stand here for the OpenAPI description."""
    memory: Memory = request.state.memory
    return memory


Calling = Annotated[Memory, Depends(_caller)]
