"""The MCP door: `build` makes the server, and `http_app` puts it on streamable HTTP."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from typing import NamedTuple

from mcp.server import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from starlette.types import ASGIApp

from stilltrue.server.mcp_tools import INSTRUCTIONS, MemoryFor, Tools

__all__ = ["HttpApp", "build", "http_app"]

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
# Every change is an appended event that the user can undo.
_WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


class HttpApp(NamedTuple):
    app: ASGIApp  # answers POST /mcp, with the whole path: give it a route, not a mount
    lifespan: Callable[[], AbstractAsyncContextManager[None]]  # enter it once, around all serving


def build(memory_for: MemoryFor) -> MCPServer[None]:
    """`memory_for` is given the request of each HTTP call, or None on stdio."""
    server: MCPServer[None] = MCPServer(
        "stilltrue",
        instructions=INSTRUCTIONS,
        version=version("stilltrue"),
        log_level=None,
        subscriptions=False,  # the tools never change, and an open stream would delay a shutdown
    )
    tools = Tools(memory_for)
    for tool, title, annotations in (
        (tools.recall_context, "Recall what bears on a request", _READS),
        (tools.search_history, "Search facts and past conversations", _READS),
        (tools.remember_fact, "Remember what the user said", _WRITES),
        (tools.remember_finding, "Remember what you found out", _WRITES),
        (tools.list_doubts, "List open doubts and check-ins", _READS),
        (tools.settle_doubt, "Settle a doubt or a check-in", _WRITES),
        (tools.explain_fact, "Explain a fact", _READS),
        (tools.retract_fact, "Retract a fact", _WRITES),
    ):
        server.add_tool(
            tool,
            title=title,
            description=inspect.getdoc(tool),
            annotations=annotations,
            structured_output=False,
        )
    return server


def http_app(server: MCPServer[None]) -> HttpApp:
    """Stateless, and unguarded: the caller must check the token, Host and Origin."""
    app = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return HttpApp(app, server.session_manager.run)
