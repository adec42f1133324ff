"""The application: REST, the chat proxy, MCP and the web page, behind one guard."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route
from starlette.types import ASGIApp

from stilltrue import Memory
from stilltrue.server import files, mcp, page, problems, rest
from stilltrue.server.guard import Guard
from stilltrue.server.proxy import Proxy, Upstream

__all__ = ["Upstream", "build"]


def build(
    memory: Memory,
    token: str,
    upstream: Upstream | None = None,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
) -> ASGIApp:
    """`token` reaches every user. `hosts` and `origins` are allowed beside the machine's own."""
    proxy = Proxy(upstream)
    tools = mcp.http_app(mcp.build(lambda request: request.state.memory if request else memory))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with proxy.running(), tools.lifespan():
            yield

    app = FastAPI(
        title="stilltrue",
        version=version("stilltrue"),
        lifespan=lifespan,
        docs_url=None,  # those pages load their scripts from the network
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.proxy = proxy
    problems.handle(app)
    for router in (rest.router(), files.router, proxy.router(), page.router()):
        app.include_router(router)
    app.routes.append(Route("/mcp", tools.app, methods=["POST"]))
    guarded = Guard(app, memory, token, hosts, origins)
    if not origins:
        return guarded
    return CORSMiddleware(guarded, origins, allow_methods=["*"], allow_headers=["*"])
