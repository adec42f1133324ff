"""Errors over HTTP. All have the shape of OpenAI's, so that its clients show the message."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from stilltrue import AccessError, InputError, NotFoundError, StilltrueError

_MEANINGS = {
    400: "The request cannot be read.",
    401: "The token is missing or wrong.",
    403: "The token does not reach this, or the Host or Origin is foreign.",
    404: "This user has nothing by that id in this space.",
    409: "The memory refuses this, and says why.",
    413: "The body is too large.",
    422: "The request does not match the schema.",
    503: "The store or a model cannot be used.",
}


class Cause(BaseModel):
    message: str
    code: int


class Problem(BaseModel):
    error: Cause


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning} for status, meaning in _MEANINGS.items()
}


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    printable = message.encode(errors="replace").decode()
    return JSONResponse({"error": {"message": printable, "code": status}}, status, headers)


def status_of(error: StilltrueError) -> int:
    statuses = {AccessError: 403, NotFoundError: 404, InputError: 409}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 503)


def handle(app: FastAPI) -> None:
    @app.exception_handler(StilltrueError)
    async def ours(request: Request, error: StilltrueError) -> JSONResponse:
        return problem(status_of(error), str(error))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> JSONResponse:
        headers = dict(error.headers or {})
        if error.status_code == 405 and (methods := app.openapi()["paths"].get(request.url.path)):
            headers["Allow"] = ", ".join(methods).upper()  # Starlette names only one route's
        return problem(error.status_code, error.detail, headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        causes = (f"{'.'.join(map(str, e['loc']))[:80]}: {e['msg']}" for e in error.errors()[:5])
        return problem(422, "; ".join(causes))
