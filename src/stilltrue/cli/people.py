"""The command by which the user says which of a client's ids are theirs."""

from typing import TYPE_CHECKING

import click

from stilltrue.cli.common import json_option, main, print_json, with_memory
from stilltrue.cli.show import inert

if TYPE_CHECKING:
    from stilltrue import Memory


@main.command()
@click.option("--mine", metavar="ID", multiple=True, help="This is you: give it your memory.")
@click.option("--other", metavar="ID", multiple=True, help="This is someone else.")
@json_option
@with_memory
def people(memory: "Memory", mine: tuple[str, ...], other: tuple[str, ...], as_json: bool) -> None:
    """List the ids by which clients have told people apart, or say whose one is."""
    for id in (*mine, *other):
        memory.claim(id, id not in other)
    found = memory.people()
    if as_json:
        print_json(found)
        return
    for person in found:
        click.echo(inert(f"{person.status:<6} {person.id}"))
    if not found:
        click.echo("No client has named a person.")
    elif any(person.status == "new" for person in found):
        click.echo("A new id has a memory of its own. If it is you: stilltrue people --mine ID")
