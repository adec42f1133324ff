"""Commands that put words in, and work on them."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stilltrue.cli import show
from stilltrue.cli.common import (
    finish_work,
    json_option,
    main,
    print_json,
    progress,
    with_any_memory,
    with_memory,
)

if TYPE_CHECKING:
    from stilltrue import Memory


@main.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--own-writing", is_flag=True, help="The documents are yours, and about you.")
@click.option("--me", metavar="NAME", help="Your name in a WhatsApp or Telegram chat.")
@click.option("--no-wait", is_flag=True, help="Only store it, and leave the reading to a server.")
@json_option
@with_any_memory
def import_export(
    memory: "Memory", path: Path, own_writing: bool, me: str | None, no_wait: bool, as_json: bool
) -> None:
    """Import an export, a transcript, a document, or a folder or zip of them."""
    from stilltrue.engine import give_way

    give_way(whole_process=True)
    with progress("Storing") as advance:
        imported = memory.import_export(path, advance, own_writing, me)
    if not as_json:
        click.echo(
            f"Stored {imported.added:,} new of {imported.messages:,} messages, "
            f"from {imported.conversations:,} conversation(s)."
        )
        for reason in imported.skipped:
            click.echo(f"Skipped {show.inert(reason)}", err=True)
    if not no_wait:
        finish_work(memory)
    if as_json:
        print_json(imported)
    elif not no_wait:
        click.echo(f"Facts: {show.tally(memory.facts(None))}.")


@main.command()
@click.argument("text")
@click.option("--role", default="user", help="Who said it: user (the default) or assistant.")
@click.option("--name", help="The speaker, if not the user.")
@click.option("--conversation", help="The id of its conversation.")
@click.option("--at", help="When it was said, in ISO 8601. Default: now.")
@json_option
@with_any_memory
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
    touched = memory.effects(episode.id)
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
@click.option("--no-retry", is_flag=True, help="Let failed work wait for its next turn.")
@with_memory
def consolidate(memory: "Memory", no_retry: bool) -> None:
    """Finish all pending work, and try failed work again."""
    finish_work(memory, retry=not no_retry)
    click.echo(f"Facts: {show.tally(memory.facts(None))}.")


@main.command()
@with_memory
def reread(memory: "Memory") -> None:
    """Read all messages again, and replace word-for-word fragments with whole facts."""
    replaced = memory.reread()
    finish_work(memory)
    click.echo(f"Facts: {show.tally(memory.facts(None))}.")
    if replaced:
        click.echo(f"Replaced {replaced:,} fragment(s). `stilltrue undo` brings them back.")


@main.command()
@json_option
@with_memory
def status(memory: "Memory", as_json: bool) -> None:
    """Show what is known, pending, failed, paused and excluded."""
    backlog, usage = memory.backlog(), memory.usage()
    fragments = memory.reread(preview=True)
    if as_json:
        settings = {"paused": memory.paused, "excluded": memory.excluded}
        print_json(asdict(backlog) | settings | {"usage": usage, "fragments": fragments})
        return
    click.echo(f"Facts: {show.tally(memory.facts(None))}.")
    click.echo(f"Waiting: {backlog.unindexed:,} to index, {backlog.unconsolidated:,} to read.")
    if fragments:
        click.echo(f"Fragments of messages: {fragments:,}. `stilltrue reread` writes whole facts.")
    if memory.llm or backlog.for_model:
        click.echo(f"Waiting for the chat model: {backlog.for_model:,}.")
    for used in usage:
        tokens = f"{used.prompt_tokens:,} tokens in, {used.completion_tokens:,} out"
        click.echo(
            show.inert(f"Used: {used.model}, {used.task}, {used.calls:,} call(s), {tokens}.")
        )
    for failure in backlog.failed:
        error = show.inert(failure.error)
        click.echo(f"Failed: {failure.episode}, {failure.attempts} time(s): {error}")
    if new := sum(person.status == "new" for person in memory.people()):
        click.echo(f"New people, each with their own memory: {new:,}. See `stilltrue people`.")
    if memory.paused:
        click.echo("Paused: nothing new is stored.")
    if memory.excluded:
        click.echo(f"Excluded: {', '.join(memory.excluded)}.")
