"""Commands that keep a store safe."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import stilltrue
from stilltrue import Check, InputError, StoreError
from stilltrue.cli import show
from stilltrue.cli.common import json_option, main, print_json, progress, with_memory, with_scope

if TYPE_CHECKING:
    from stilltrue import Memory


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
@with_memory
def export(memory: "Memory", folder: Path) -> None:
    """Write this user's whole memory to a new folder of plain text. `import` restores it."""
    click.echo(f"Exported to {memory.export(folder)}. Start with profile.md.")


@main.command()
@click.argument("file", type=click.Path(path_type=Path))
@with_memory
def backup(memory: "Memory", file: Path) -> None:
    """Copy the store, with all its users, to a new file. A server may be running."""
    click.echo(f"Backed up to {memory.backup(file)}. Use it with --store.")


@main.command()
@click.argument("target")
@with_memory
def move(memory: "Memory", target: str) -> None:
    """Copy every user to another store, such as a postgresql:// URL."""
    moved = memory.move_to(target)
    click.echo(f"Moved {len(moved):,} user(s). Point STILLTRUE_STORE at the new store.")
    click.echo(f"{memory.location} is unchanged. Delete it once you have checked the new one.")


@main.command()
@click.option("--repair", is_flag=True, help="First rebuild every user's indexes from the log.")
@json_option
@with_scope
def doctor(scope: dict[str, Any], repair: bool, as_json: bool) -> None:
    """Check the store, the models, the configuration and failed work."""
    try:
        with stilltrue.Memory(**scope, create=False) as memory:
            for user in memory.users() if repair else ():
                with progress("Indexing") as advance:
                    memory.scoped(user).reindex(advance)
            checks = memory.doctor()
    except InputError as error:
        checks = [Check("configuration", False, str(error), "Correct that setting.")]
    except StoreError as error:
        checks = [Check("store", False, str(error), "Mend that, or restore a backup or an export.")]
    if as_json:
        print_json(checks)
    for check in () if as_json else checks:
        mark = click.style("ok  ", fg="green") if check.ok else click.style("FAIL", fg="red")
        click.echo(f"{mark}  {check.name}: {show.inert(check.detail)}")
        if check.remedy:
            click.echo(f"      {check.remedy}")
    if not all(check.ok for check in checks):
        click.get_current_context().exit(1)
