"""A route for each verb of `Memory`, with a schema taken from the verb's own signature."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_type_hints

from fastapi import APIRouter, Body, HTTPException, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, create_model

from stilltrue import Backlog, Explanation, Memory
from stilltrue.arguments import Messages, Moment
from stilltrue.lived.verbs import Lived
from stilltrue.models.labels import TOPICS
from stilltrue.records import Status
from stilltrue.records.lived import TEMPERAMENTS
from stilltrue.server.guard import Caller, Calling, TokenScope, require
from stilltrue.server.problems import RESPONSES


@dataclass(frozen=True, slots=True)
class Route:
    verb: str
    method: str
    path: str
    reach: TokenScope = TokenScope.SPACE
    of_lived: bool = False  # a verb of `memory.lived()`

    @property
    def name(self) -> str:
        return f"lived_{self.verb}" if self.of_lived else self.verb


# Words travel in bodies and never in URLs, which end up in logs.
ROUTES = [
    Route("add", "POST", "/messages"),
    Route("conversation", "GET", "/messages/{id}/conversation"),
    Route("effects", "GET", "/messages/{id}/effects"),
    Route("search", "POST", "/search"),
    Route("context", "POST", "/context"),
    Route("facts", "GET", "/facts"),
    Route("remember", "POST", "/facts"),
    Route("report", "POST", "/reports"),
    Route("why", "GET", "/facts/{id}"),
    *(
        Route(verb, "POST", f"/facts/{{id}}/{verb}")
        for verb in ("confirm", "correct", "reject", "lock", "unlock", "merge", "settle", "retract")
    ),
    Route("undo", "POST", "/undo", TokenScope.USER),
    Route("forecast", "GET", "/forecast"),
    Route("review", "GET", "/review"),
    Route("backlog", "GET", "/backlog", TokenScope.USER),
    Route("usage", "GET", "/usage", TokenScope.USER),
    Route("preview_erase", "POST", "/erase/preview", TokenScope.USER),
    *(
        Route(verb, "POST", f"/{verb}", TokenScope.USER)
        for verb in (
            "erase",
            "heal",
            "index",
            "consolidate",
            "reindex",
            "pause",
            "resume",
            "exclude",
            "include",
        )
    ),
    *(Route(verb, "GET", f"/lived/{verb}", of_lived=True) for verb in ("traces", "audit")),
    *(
        Route(verb, "POST", f"/lived/{verb}", of_lived=True)
        for verb in ("experience", "recall", "context", "sleep", "configure")
    ),
    Route("inferences", "GET", "/inferences"),
    Route("links", "GET", "/facts/{id}/links"),
    Route("audit", "GET", "/audit"),
    *(Route(verb, "POST", f"/{verb}", TokenScope.USER) for verb in ("sleep", "rebuild", "revert")),
    Route("spaces", "GET", "/spaces", TokenScope.USER),
    Route("users", "GET", "/users", TokenScope.STORE),
    Route("doctor", "GET", "/doctor", TokenScope.STORE),
    Route("grants", "GET", "/tokens", TokenScope.STORE),
    Route("grant", "POST", "/tokens", TokenScope.STORE),
    Route("revoke", "DELETE", "/tokens/{id}", TokenScope.STORE),
]


class ChatMessage(BaseModel):
    """An OpenAI-style message. Other fields are ignored."""

    model_config = ConfigDict(strict=True)

    role: Literal["user", "assistant", "system", "developer", "tool", "function"]
    content: str | list[dict[str, Any]] | None = None
    name: str | None = None
    at: str | float | None = None
    id: str | None = None
    parent: str | None = None
    origin: str | None = None
    metadata: dict[str, Any] | None = None


class MemoryStatus(BaseModel):
    user: str
    space: str | None
    paused: bool
    excluded: list[str]
    backlog: Backlog | None
    chat_model: str | None
    upstream: bool
    proxy_failure: str | None


_TIME = Annotated[str, Field(description="ISO 8601, such as 2026-03-01T09:30.")]
# To JSON, 10.0 is a whole number.
_WHOLE = BeforeValidator(lambda n: int(n) if isinstance(n, float) and n.is_integer() else n)
_COUNT = Annotated[int, Field(ge=0), _WHOLE]
# The form over HTTP of the arguments that Python takes in several, by type or by name.
_FORMS: dict[Any, Any] = {
    Messages: str | ChatMessage | list[str | ChatMessage],
    Moment | None: _TIME | None,
    Iterable[str]: list[str],
    Status | None: Status | Literal["all"],
    int: _COUNT,
    "topic": Literal[TOPICS],
    "temperament": Literal[tuple(TEMPERAMENTS)] | None,
    "seed": _COUNT | None,
}


def router() -> APIRouter:
    routes = APIRouter(prefix="/api", responses=RESPONSES)
    routes.add_api_route("/status", _status, operation_id="status")
    for route in ROUTES:
        verb = getattr(Lived if route.of_lived else Memory, route.verb)
        result = get_type_hints(verb)["return"]
        nothing = result is type(None)
        routes.add_api_route(
            route.path,
            _endpoint(route, verb, None if nothing else TypeAdapter(result)),
            methods=[route.method],
            operation_id=route.name,
            summary=route.name,
            description=f"{inspect.getdoc(verb)}\n\n{route.reach.value}",
            response_model=None if nothing else result,
            status_code=204 if nothing else 200,
        )
    return routes


def _status(caller: Calling, request: Request) -> MemoryStatus:
    """Whose memory this is, what is pending, and whether memory failed in their last chat."""
    memory, proxy = caller.memory, request.app.state.proxy
    return MemoryStatus(
        user=memory.user,
        space=memory.space,
        paused=memory.paused,
        excluded=memory.excluded,
        backlog=None if caller.is_confined else memory.backlog(),
        chat_model=memory.llm.model if memory.llm else None,
        upstream=proxy.upstream is not None,
        proxy_failure=proxy.recorder.failures.get(memory.user),
    )


def _endpoint(
    route: Route, verb: Callable[..., Any], result: TypeAdapter[Any] | None
) -> Callable[..., Response]:
    def endpoint(caller: Caller, body: BaseModel | None = None, **named: Any) -> Response:
        arguments = named | (body.model_dump(exclude_unset=True) if body else {})
        _authorise(caller, route, arguments)
        if arguments.get("status") == "all":
            arguments["status"] = None
        returned = verb(caller.memory.lived() if route.of_lived else caller.memory, **arguments)
        if result is None:
            return Response(status_code=204)
        return Response(result.dump_json(returned), media_type="application/json")

    endpoint.__signature__ = inspect.Signature(_parameters(route, verb))  # type: ignore[attr-defined]
    return endpoint


def _authorise(caller: Caller, route: Route, arguments: dict[str, Any]) -> None:
    require(caller, route.reach)
    if caller.grant and arguments.get("user") not in (None, caller.grant.user):
        raise HTTPException(403, "This token does not reach that user.")
    if caller.is_confined and route.method != "GET":
        # What is in no space is seen from all of them, so changing it would reach the others.
        memory = caller.memory
        changed = [memory.why(arguments[key]) for key in ("id", "into") if key in arguments]
        cited = [e for id in arguments.get("sources", ()) for e in memory.conversation(id, 0)]
        spaces = [(w.fact if isinstance(w, Explanation) else w.inference).space for w in changed]
        if None in spaces + [episode.space for episode in cited]:
            raise HTTPException(403, "This token may read what is in no space, but not change it.")


def _parameters(route: Route, verb: Callable[..., Any]) -> list[inspect.Parameter]:
    def parameter(name: str, form: Any, default: Any = inspect.Parameter.empty) -> Any:
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=form
        )

    hints, found, fields = get_type_hints(verb), [parameter("caller", Calling)], {}
    for name, given in inspect.signature(verb).parameters.items():
        if name in ("self", "progress"):
            continue
        form = _FORMS.get(name) or _FORMS.get(hints[name], hints[name])
        if f"{{{name}}}" in route.path:
            found.append(parameter(name, str))
        elif route.method == "GET":
            found.append(parameter(name, Annotated[form, Query()], given.default))
        else:
            fields[name] = (form, ... if given.default is given.empty else given.default)
    if fields:
        config = ConfigDict(strict=True, extra="forbid")
        model: Any = create_model(f"{route.name}_arguments", __config__=config, **fields)  # type: ignore[call-overload]
        needed = any(default is ... for _, default in fields.values())
        found.append(parameter("body", Annotated[model, Body()], *([] if needed else [None])))
    return found
