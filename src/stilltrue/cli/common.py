"""The command group, and the options and progress bar that commands share."""

import atexit
import functools
import gc
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

import stilltrue
from stilltrue.cli import remote
from stilltrue.cli.show import inert

if TYPE_CHECKING:
    from stilltrue import Memory

Command = Callable[..., None]
_SCOPE_HELP = {
    "store": "A SQLite file or a postgresql:// URL. Default: memory.db in your data folder.",
    "user": "Whose memory. Default: default.",
    "space": "A project or part of life, whose words stay in it.",
}
_INTERRUPTED = (
    "\nStopped. What was stored is safe. An import goes on from there when it is run again, "
    "and `stilltrue consolidate` finishes the reading."
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except stilltrue.StilltrueError as error:
            raise click.ClickException(inert(str(error))) from error
        except KeyboardInterrupt:
            click.echo(_INTERRUPTED, err=True)
            ctx.exit(130)


def _scope_options(command: Command) -> Command:
    for name, help in reversed(_SCOPE_HELP.items()):
        command = click.option(f"--{name}", help=f"{help} Or set STILLTRUE_{name.upper()}.")(
            command
        )
    return command


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stilltrue")
@_scope_options
def main(**scope: str | None) -> None:
    """A local memory that verifies facts and notices when they stop being true."""
    # A sixth of a cold start went on collecting rows that are all in use, and on idle BLAS threads.
    gc.set_threshold(100_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or they are all gone through once more at the end
    # Windows gives a pipe or a file its ANSI code page, which cannot spell most of the world.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def with_scope(command: Command) -> Command:
    """Pass first the arguments for `Memory` that the options name, before or after the verb."""

    @_scope_options
    @functools.wraps(command)
    def scoped(**options: Any) -> None:
        outer = click.get_current_context().find_root().params
        scope: dict[str, Any] = {}
        for name in _SCOPE_HELP:
            given = (
                options.pop(name),
                outer[name],
                os.environ.get(f"STILLTRUE_{name.upper()}") or None,
            )
            if (value := next((each for each in given if each is not None), None)) is not None:
                scope[name] = value
        command(scope, **options)

    return scoped


def with_memory(command: Command, create: bool = False) -> Command:
    """Open that memory, and pass it first. A store that is named must be there."""

    @with_scope
    @functools.wraps(command)
    def opened(scope: dict[str, Any], **options: Any) -> None:
        with remote.opened(scope, create=create) as memory:
            command(memory, **options)

    return opened


def with_any_memory(command: Command) -> Command:
    """For a command that puts words in, and so may make a new store."""
    return with_memory(command, create=True)


def print_json(data: object) -> None:
    def encode(value: Any) -> object:
        return value.isoformat() if isinstance(value, datetime) else asdict(value)

    click.echo(json.dumps(data, default=encode, indent=2))


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar on the terminal's error stream. Yields the function that advances it."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.advance(task, done)


def finish_work(memory: "Memory", retry: bool = True) -> None:
    """Consolidate before the command exits, and fail if any of that work did."""
    waiting = memory.backlog()
    for_model = waiting.for_model + waiting.unconsolidated if memory.llm else 0
    total = waiting.unindexed + waiting.unconsolidated + for_model
    try:
        with progress("Reading", total) as advance:
            failed = memory.consolidate(advance, retry).failed
    except (stilltrue.ModelError, stilltrue.StoreError) as error:
        # Told only the cause, a user would add the same words again.
        raise type(error)(
            f"Everything is stored, but reading it failed. {error}\n"
            "`stilltrue consolidate` tries again."
        ) from error
    if failed:
        raise click.ClickException(
            f"Everything is stored, but reading {len(failed)} message(s) failed: "
            f"{inert(failed[0].error)}\n`stilltrue status` lists them, "
            "and `stilltrue consolidate` tries again."
        )
