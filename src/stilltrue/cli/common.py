"""The command group, and the options and progress bar that commands share."""

import functools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

import stilltrue

if TYPE_CHECKING:
    from stilltrue import Memory

Command = Callable[..., None]
_SCOPE_HELP = {
    "store": "The SQLite file. Default: memory.db in your data folder.",
    "user": "Whose memory. Default: default.",
    "space": "A project or part of life, whose words stay in it.",
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except stilltrue.StilltrueError as error:
            raise click.ClickException(str(error)) from error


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


def with_memory(command: Command) -> Command:
    """Open the memory that the options name, before or after the verb, and pass it first."""

    @_scope_options
    @functools.wraps(command)
    def opened(**options: Any) -> None:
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
        with stilltrue.Memory(**scope) as memory:
            command(memory, **options)

    return opened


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


def finish_work(memory: "Memory") -> None:
    """Consolidate before the command exits, and fail if any of that work did."""
    waiting = memory.backlog()
    with progress("Reading", waiting.unindexed + waiting.unconsolidated) as advance:
        failed = memory.consolidate(advance).failed
    if failed:
        raise click.ClickException(
            f"Everything is stored, but reading {len(failed)} message(s) failed. "
            "`stilltrue status` lists them, and `stilltrue consolidate` tries again."
        )
