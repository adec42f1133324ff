"""A route for each verb of `Memory`, with a schema taken from the verb's own signature."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_type_hints

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, create_model

from stilltrue import Backlog, Memory
from stilltrue.arguments import Messages, Moment, from_json
from stilltrue.lived.verbs import Lived
from stilltrue.models.labels import TOPICS
from stilltrue.policy.access import NEEDS, allows
from stilltrue.records import Status
from stilltrue.records.lived import TEMPERAMENTS
from stilltrue.server.guard import Calling
from stilltrue.server.problems import RESPONSES


@dataclass(frozen=True, slots=True)
class Route:
    verb: str
    method: str
    path: str
    of_lived: bool = False  # a verb of `memory.lived()`
    operation: str | None = None  # the name of a verb's second route

    @property
    def name(self) -> str:
        return f"lived_{self.verb}" if self.of_lived else self.operation or self.verb


# Words travel in bodies and never in URLs, which end up in logs.
ROUTES = [
    Route("add", "POST", "/messages"),
    Route("conversation", "GET", "/messages/{id}/conversation"),
    Route("transcript", "POST", "/messages/{id}/transcript"),
    Route("conversations", "POST", "/conversations"),
    Route("effects", "GET", "/messages/{id}/effects"),
    Route("search", "POST", "/search"),
    Route("context", "POST", "/context"),
    Route("facts", "GET", "/facts"),
    Route("facts", "POST", "/facts/search", operation="filter_facts"),
    Route("remember", "POST", "/facts"),
    Route("report", "POST", "/reports"),
    Route("why", "GET", "/facts/{id}"),
    *(
        Route(verb, "POST", f"/facts/{{id}}/{verb}")
        for verb in ("confirm", "correct", "reject", "lock", "unlock", "merge", "settle", "retract")
    ),
    Route("decisions", "GET", "/decisions"),
    Route("undo", "POST", "/undo"),
    Route("forgotten", "GET", "/forgotten"),
    Route("forecast", "GET", "/forecast"),
    Route("review", "GET", "/review"),
    Route("check_ins", "GET", "/check-ins"),
    Route("backlog", "GET", "/backlog"),
    Route("usage", "GET", "/usage"),
    Route("preview_erase", "POST", "/erase/preview"),
    *(
        Route(verb, "POST", f"/{verb}")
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
    *(Route(verb, "POST", f"/{verb}") for verb in ("sleep", "rebuild", "reread", "revert")),
    Route("spaces", "GET", "/spaces"),
    Route("people", "GET", "/people"),
    Route("claim", "POST", "/people"),
    Route("users", "GET", "/users"),
    Route("doctor", "GET", "/doctor"),
    Route("grants", "GET", "/tokens"),
    Route("grant", "POST", "/tokens"),
    Route("revoke", "DELETE", "/tokens/{id}"),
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
    new_people: list[str]  # the first few ids of which the user has not said whose they are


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
    int | None: _COUNT | None,
    Mapping[str, Any] | None: dict[str, Any] | None,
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
        need = NEEDS["lived" if route.of_lived else route.verb]
        nothing = result is type(None)
        routes.add_api_route(
            route.path,
            _endpoint(route, verb, None if nothing else TypeAdapter(result)),
            methods=[route.method],
            operation_id=route.name,
            summary=route.name,
            description=f"{inspect.getdoc(verb)}\n\n{need.value}",
            response_model=None if nothing else result,
            status_code=204 if nothing else 200,
        )
    return routes


def _status(memory: Calling, request: Request) -> MemoryStatus:
    """Whose memory this is, what is pending, and whether memory failed in their last chat."""
    proxy = request.app.state.proxy
    people = memory.people() if allows(memory.scope, "people") else []
    return MemoryStatus(
        user=memory.user,
        space=memory.space,
        paused=memory.paused,
        excluded=memory.excluded,
        backlog=memory.backlog() if allows(memory.scope, "backlog") else None,
        chat_model=memory.llm.model if memory.llm else None,
        upstream=proxy.upstream is not None,
        proxy_failure=proxy.recorder.failures.get(memory.user),
        new_people=[person.id for person in people if person.status == "new"][:20],
    )


def _endpoint(
    route: Route, verb: Callable[..., Any], result: TypeAdapter[Any] | None
) -> Callable[..., Response]:
    def endpoint(memory: Memory, body: BaseModel | None = None, **named: Any) -> Response:
        arguments = named | (body.model_dump(exclude_unset=True) if body else {})
        if arguments.get("status") == "all":
            arguments["status"] = None
        if isinstance(arguments.get("metadata"), str):
            arguments["metadata"] = from_json(arguments["metadata"], "`metadata`")
        returned = verb(memory.lived() if route.of_lived else memory, **arguments)
        if result is None:
            return Response(status_code=204)
        return Response(result.dump_json(returned), media_type="application/json")

    endpoint.__signature__ = inspect.Signature(_parameters(route, verb))  # type: ignore[attr-defined]
    return endpoint


def _parameters(route: Route, verb: Callable[..., Any]) -> list[inspect.Parameter]:
    def parameter(name: str, form: Any, default: Any = inspect.Parameter.empty) -> Any:
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=form
        )

    hints, found, fields = get_type_hints(verb), [parameter("memory", Calling)], {}
    for name, given in inspect.signature(verb).parameters.items():
        if name in ("self", "progress"):
            continue
        form = _FORMS.get(name) or _FORMS.get(hints[name], hints[name])
        if name == "topic" and given.default is None:
            form = form | None
        if name == "metadata" and route.method == "GET":
            form = Annotated[str, Field(description="A JSON object.")] | None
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
