"""Commands that run the servers and their workers, and hand out tokens."""

import logging
import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

import stilltrue
from stilltrue.cli import show
from stilltrue.cli.common import json_option, main, print_json, with_memory, with_scope
from stilltrue.cli.repository import in_repository

if TYPE_CHECKING:
    from stilltrue import Memory

PORT = 8765
_STOP_SECONDS = 3
port_option = click.option(
    "--port", default=PORT, type=click.IntRange(0, 65535), help=f"The server's. Default: {PORT}."
)


@main.command()
@port_option
@click.option("--host", default="127.0.0.1", help="The address to listen on. Default: loopback.")
@click.option("--upstream", help="The OpenAI-compatible URL that the proxy passes chats to.")
@click.option("--budget", type=click.IntRange(min=0), help="Tokens of context. Default: 1000.")
@click.option("--allow-host", "hosts", multiple=True, help="Another name of this server.")
@click.option("--allow-origin", "origins", multiple=True, help="A web page that may call it.")
@click.option("--no-work", is_flag=True, help="Leave consolidation to `stilltrue worker`.")
@click.option("--open", "browse", is_flag=True, help="Open the web page.")
@with_scope
def serve(scope: dict[str, Any], no_work: bool, **options: Any) -> None:
    """Serve the chat proxy, the REST API, MCP and the web page."""
    with stilltrue.Memory(**scope, background=not no_work) as memory:
        run_server(memory, scope.get("store"), reads=not no_work, **options)


def run_server(
    memory: "Memory",
    store: str | None,
    port: int = PORT,
    host: str = "127.0.0.1",
    upstream: str | None = None,
    budget: int | None = None,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
    browse: bool = False,
    reads: bool = True,
) -> None:
    from stilltrue.server import announcement, running
    from stilltrue.server.app import Upstream, build

    if "*" in (*hosts, *origins):
        raise click.UsageError("Name each host and origin. `*` would allow them all.")
    _log_to_terminal()
    token, model = running.own_token(memory), Upstream.configured(upstream, budget, memory.llm)
    name = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    app = build(memory, token, model, [name, *hosts], origins)
    with (
        running.listen(host, port) as listener,
        announcement.announced(store, name.strip("[]"), listener.getsockname()[1], reads) as found,
    ):
        url = f"http://{name}:{found.port}"
        # A service's output is a log, which must not hold the token.
        page = f"{url}/#token={token}"
        click.echo(f"Page   {page if sys.stdout.isatty() else url}")
        click.echo(f"Proxy  {url}/v1 -> {model.url if model else 'nothing yet: set --upstream'}")
        click.echo(f"MCP    {url}/mcp\nREST   {url}/api\n`stilltrue token` prints the token.")
        if browse:
            threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()
        with warming(memory):
            running.run(found.admitting(app, token), listener, _exit_soon)


@contextmanager
def warming(memory: "Memory") -> Iterator[None]:
    """Load the models while the door is already open."""

    from stilltrue.engine import give_way

    def warm() -> None:
        give_way()  # the models' threads inherit this, and it is consolidation that uses them most
        try:
            memory.warm()
            memory.review()  # the web page opens on the facts and their forecast
        except stilltrue.StilltrueError as error:  # each request tries again, and reports it too
            click.echo(show.inert(str(error)), err=True)

    thread = threading.Thread(target=warm, daemon=True)
    thread.start()
    yield
    thread.join()  # it must not outlive the store


@main.command()
@with_scope
def worker(scope: dict[str, Any]) -> None:
    """Consolidate for every user of a shared store, until stopped."""
    _log_to_terminal()
    with stilltrue.Memory(**scope, background=True, create=False) as memory:
        click.echo(f"Working on {memory.location}.")
        threading.Event().wait()


def _log_to_terminal() -> None:
    """And treat a request to terminate as Ctrl-C, so that the store is closed in good order."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)

    def stop(*_: object) -> None:
        _exit_soon()
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)


def _exit_soon() -> None:
    """A model cannot be interrupted, and need not be awaited: unfinished work stays queued."""
    deadline = threading.Timer(_STOP_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()


@main.command()
@click.option("--new", is_flag=True, help="Make one that reaches only this user.")
@click.option("--only", "spaces", multiple=True, help="With --new: only this space. Repeatable.")
@click.option("--list", "listing", is_flag=True, help="List this user's tokens.")
@click.option("--revoke", metavar="ID", help="End one of this user's tokens.")
@json_option
@with_memory
def token(
    memory: "Memory",
    new: bool,
    spaces: tuple[str, ...],
    listing: bool,
    revoke: str | None,
    as_json: bool,
) -> None:
    """Print the server's own token, which reaches every user, or manage those of one user."""
    from stilltrue.server.running import own_token

    context = click.get_current_context()
    if revoke:
        memory.revoke(revoke)
    if (listing or revoke) and as_json:
        print_json(memory.grants())
    elif listing or revoke:
        click.echo(show.inert(f"Tokens of {memory.user}: {len(memory.grants())}."), err=True)
        for grant in memory.grants():
            reach = ", ".join(grant.spaces) or "all spaces"
            click.echo(show.inert(f"{grant.id}  {grant.created_at.astimezone():%Y-%m-%d}  {reach}"))
    elif new:
        click.echo(memory.grant(spaces or filter(None, [memory.space])))
    elif spaces or any(
        each.params[name] for each in (context, context.find_root()) for name in ("user", "space")
    ):
        raise click.UsageError("The server's own token reaches everyone. Add --new for one user's.")
    else:
        click.echo(own_token(memory))


@main.command()
@click.option("--http", is_flag=True, help="Run the server instead, which has them at /mcp.")
@port_option
@with_scope
def mcp(scope: dict[str, Any], http: bool, port: int) -> None:
    """Serve this memory's tools to an MCP client, on standard input and output."""
    from stilltrue.server.mcp import build

    with stilltrue.Memory(**(scope if http else in_repository(scope)), background=True) as memory:
        if http:
            run_server(memory, scope.get("store"), port)
            return
        with warming(memory):
            build(lambda _: memory).run()
