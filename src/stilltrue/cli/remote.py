"""Have the store's running server do a command's work: it has the models and indexes loaded."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache, cached_property, partial
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, NamedTuple, Union, cast, get_args, get_origin, get_type_hints
from urllib.parse import quote, urlencode

import stilltrue
from stilltrue import Backlog, Context, Episode, Fact, Forecast, Hit
from stilltrue.config import ChatModel, chat_model
from stilltrue.server import announcement

if TYPE_CHECKING:
    from stilltrue import Memory


class _Route(NamedTuple):
    method: str
    path: str
    arguments: tuple[str, ...]  # those that may be given by position
    result: Any
    repeatable: bool = True


ROUTES = {
    "add": _Route("POST", "/messages", ("messages", "conversation", "at"), list[Episode], False),
    "remember": _Route("POST", "/facts", ("text", "sources"), Fact, False),
    "correct": _Route("POST", "/facts/{id}/correct", ("id", "text"), Fact, False),
    "search": _Route("POST", "/search", ("query", "k"), list[Hit]),
    "context": _Route("POST", "/context", ("query", "budget", "now"), Context),
    "effects": _Route("GET", "/messages/{id}/effects", ("id",), list[Fact]),
    "facts": _Route("GET", "/facts", ("status", "implied"), list[Fact]),
    "forecast": _Route("GET", "/forecast", ("days", "now", "turns"), list[Forecast]),
    "backlog": _Route("GET", "/backlog", (), Backlog),
}
_STATUS = _Route("GET", "/status", (), Any)
_CONSOLIDATE = _Route("POST", "/consolidate", (), Backlog)
_ERRORS = {409: stilltrue.InputError, 503: stilltrue.ModelError}
_GREETING_SECONDS, _PROGRESS_SECONDS = 2, 1


class _UnansweredError(Exception):
    """The server did nothing that this process may not do again."""


@contextmanager
def opened(
    scope: dict[str, Any], timeout: float | None = None, **options: Any
) -> Iterator["Memory"]:
    """The memory, through its server if one is running. `timeout` is for each answer of that."""
    named = scope.get("user", "default").strip()  # else the server would take its own user
    if named and (server := announcement.find(scope.get("store"))):
        with ExitStack() as closed:
            yield cast("Memory", _Remote(server, scope, timeout, options, closed))
    else:
        with stilltrue.Memory(**scope, **options) as memory:
            yield memory


class _Remote:
    """Stands in for `Memory`. What the server is not asked, or cannot answer, is done here."""

    def __init__(
        self,
        server: announcement.Announcement,
        scope: dict[str, Any],
        timeout: float | None,
        options: dict[str, Any],
        closed: ExitStack,
    ) -> None:
        self._server, self._scope, self._timeout = server, scope, timeout
        self._options, self._closed = options, closed
        self._is_gone = False
        self.user: str = scope.get("user", "default").strip()

    def __getattr__(self, name: str) -> Any:
        return partial(self._verb, name) if name in ROUTES else getattr(self._local, name)

    @cached_property
    def _local(self) -> "Memory":
        return self._closed.enter_context(stilltrue.Memory(**self._scope, **self._options))

    @property
    def llm(self) -> ChatModel | None:
        return chat_model(self._options.get("llm"))

    @property
    def paused(self) -> bool:
        with suppress(_UnansweredError):
            return bool(self._ask(_STATUS, {})["paused"])
        return self._local.paused

    def consolidate(
        self, progress: Callable[[int], None] | None = None, retry: bool = True
    ) -> Backlog:
        with suppress(_UnansweredError):
            model = self.llm and self.llm.model
            if self._server.reads and model in (None, self._ask(_STATUS, {})["chat_model"]):
                with self._reporting(progress):
                    return cast(Backlog, self._ask(_CONSOLIDATE, {"retry": retry}))
        return self._local.consolidate(progress, retry)

    @contextmanager
    def _reporting(self, progress: Callable[[int], None] | None) -> Iterator[None]:
        done = threading.Event()

        def waiting() -> int:
            left: Backlog = self._ask(ROUTES["backlog"], {})
            return left.unindexed + left.unconsolidated + left.for_model

        def watch() -> None:
            with suppress(_UnansweredError, stilltrue.StilltrueError):
                before = waiting()
                while progress and not done.wait(_PROGRESS_SECONDS):
                    progress(before - (before := waiting()))

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _verb(self, name: str, /, *given: Any, **named: Any) -> Any:
        route = ROUTES[name]
        if len(given) <= len(route.arguments):
            with suppress(_UnansweredError):
                return self._ask(route, dict(zip(route.arguments, given, strict=False)) | named)
        return getattr(self._local, name)(*given, **named)

    def _ask(self, route: _Route, arguments: dict[str, Any]) -> Any:
        try:
            url, body = self._request(route, arguments)
        except (TypeError, ValueError) as error:  # what JSON or a URL cannot carry
            raise _UnansweredError from error
        status, answer = self._send(route, url, body)
        if status == 200:
            return _decoded(route.result, json.loads(answer))
        if status in _ERRORS:
            raise _ERRORS[status](json.loads(answer)["error"]["message"])
        if status >= 500 and not route.repeatable:
            raise _broken_off()
        raise _UnansweredError  # this process names a wrong argument in the command's own terms

    def _request(self, route: _Route, arguments: dict[str, Any]) -> tuple[str, str | None]:
        path = route.path
        if "{id}" in path:
            path = path.format(id=quote(arguments.pop("id"), safe=""))
        query = {"user": self.user, "space": self._scope.get("space", "")}
        if route.method == "POST":
            return f"/api{path}?{urlencode(query)}", json.dumps(arguments)
        if arguments.get("status", "") is None:
            arguments["status"] = "all"
        query |= {name: value for name, value in arguments.items() if value is not None}
        return f"/api{path}?{urlencode(query)}", None

    def _send(self, route: _Route, url: str, body: str | None) -> tuple[int, bytes]:
        from http.client import HTTPConnection, HTTPException  # the other clients are slow to load

        server = self._server
        headers = {"Authorization": f"Bearer {server.key}", "Content-Type": "application/json"}
        with closing(HTTPConnection(server.host, server.port, _GREETING_SECONDS)) as connection:
            proof = None
            with suppress(OSError, HTTPException):
                if not self._is_gone:
                    connection.request("GET", announcement.GREETING, headers=headers)
                    with connection.getresponse() as greeting:
                        proof = greeting.getheader(announcement.PROOF)
            if proof != server.proof or connection.sock is None:
                self._is_gone = True
                raise _UnansweredError
            try:
                connection.sock.settimeout(self._timeout)
                connection.request(route.method, url, body, headers)
                reply = connection.getresponse()
                return reply.status, reply.read()
            except TimeoutError:
                raise stilltrue.StoreError(
                    f"The server gave no answer in {self._timeout} s."
                ) from None
            except (OSError, HTTPException) as error:
                raise _UnansweredError if route.repeatable else _broken_off() from error


def _broken_off() -> stilltrue.StoreError:
    return stilltrue.StoreError(
        "The server stopped before it answered. `stilltrue search` shows whether this was stored."
    )


_hints = cache(get_type_hints)


def _decoded(kind: Any, value: Any) -> Any:
    """A record from its JSON. Pydantic would take longer to load than the whole answer."""
    origin, parts = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if origin in (Union, UnionType):
        return _decoded(next(part for part in parts if part is not NoneType), value)
    if origin in (list, tuple):
        return origin(_decoded(parts[0], each) for each in value)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{f.name: _decoded(hints[f.name], value[f.name]) for f in fields(kind)})
    return datetime.fromisoformat(value) if kind is datetime else value
