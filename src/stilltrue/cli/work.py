"""Commands that put words in, and work on them."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stilltrue.cli import show
from stilltrue.cli.common import finish_work, json_option, main, print_json, progress, with_memory

if TYPE_CHECKING:
    from stilltrue import Memory


@main.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@json_option
@with_memory
def import_export(memory: "Memory", path: Path, as_json: bool) -> None:
    """Import a ChatGPT or Claude.ai export: a zip, a folder or a JSON file."""
    with progress("Storing") as advance:
        imported = memory.import_export(path, advance)
    if not as_json:
        click.echo(
            f"Stored {imported.added:,} new of {imported.messages:,} messages, "
            f"from {imported.conversations:,} conversation(s)."
        )
        for reason in imported.skipped:
            click.echo(f"Skipped {show.inert(reason)}", err=True)
    finish_work(memory)
    if as_json:
        print_json(imported)
    else:
        click.echo(f"Facts: {show.tally(memory.facts(None))}.")


@main.command()
@click.argument("text")
@click.option("--role", default="user", help="Who said it: user (the default) or assistant.")
@click.option("--name", help="The speaker, if not the user.")
@click.option("--conversation", help="The id of its conversation.")
@click.option("--at", help="When it was said, in ISO 8601. Default: now.")
@json_option
@with_memory
def add(
    memory: "Memory",
    text: str,
    role: str,
    name: str | None,
    conversation: str | None,
    at: str | None,
    as_json: bool,
) -> None:
    """Store one message, and show the facts that it states or outdates."""
    if memory.paused:
        raise click.ClickException("Paused, so nothing was stored. Run `stilltrue resume` first.")
    [episode] = memory.add({"role": role, "content": text, "name": name}, conversation, at)
    finish_work(memory)
    touched = [fact for fact in memory.facts(None) if episode.id in fact.sources + fact.causes]
    if as_json:
        print_json({"episode": episode, "facts": touched})
        return
    click.echo(f"Stored as {episode.id}." + ("" if touched else " It yields no fact."))
    for fact in touched:
        show.fact(fact)


@main.command()
@with_memory
def index(memory: "Memory") -> None:
    """Finish the pending vectors."""
    with progress("Indexing", memory.backlog().unindexed) as advance:
        memory.index(advance)
    click.echo("Everything is indexed.")


@main.command()
@with_memory
def consolidate(memory: "Memory") -> None:
    """Finish all pending work, and try failed work again."""
    finish_work(memory)
    click.echo(f"Facts: {show.tally(memory.facts(None))}.")


@main.command()
@json_option
@with_memory
def status(memory: "Memory", as_json: bool) -> None:
    """Show what is known, pending, failed, paused and excluded."""
    backlog = memory.backlog()
    if as_json:
        print_json(asdict(backlog) | {"paused": memory.paused, "excluded": memory.excluded})
        return
    click.echo(f"Facts: {show.tally(memory.facts(None))}.")
    click.echo(f"Waiting: {backlog.unindexed:,} to index, {backlog.unconsolidated:,} to read.")
    for failure in backlog.failed:
        click.echo(f"Failed: {failure.episode}, {failure.attempts} time(s), {failure.error}.")
    if memory.paused:
        click.echo("Paused: nothing new is stored.")
    if memory.excluded:
        click.echo(f"Excluded: {', '.join(memory.excluded)}.")
