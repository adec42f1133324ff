"""Commands that read the memory."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, get_args

import click

from stilltrue.arguments import from_json
from stilltrue.cli import show
from stilltrue.cli.common import json_option, main, print_json, with_memory
from stilltrue.records import Status

if TYPE_CHECKING:
    from stilltrue import Memory


def _metadata(_: click.Context, __: click.Parameter, given: str | None) -> Any:
    return None if given is None else from_json(given, "--metadata")


def _filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--offset", default=0, help="How many results to pass over."),
        click.option("--metadata", callback=_metadata, help="Only with these values, in JSON."),
        click.option("--before", help="Only what was said before this time, in ISO 8601."),
        click.option("--since", help="Only what was said from this time on, in ISO 8601."),
        click.option("--topic", help="Only on this topic."),
        click.option("--speaker", help="Only what this person, or `assistant`, said."),
        click.option("--conversation", help="Only from this conversation."),
    ):
        command = option(command)
    return command


@main.command()
@click.argument("query")
@click.option("--budget", default=1500, help="The most tokens to use. Default: 1500.")
@click.option("--now", help="The time of the request, in ISO 8601.")
@json_option
@with_memory
def context(memory: "Memory", query: str, budget: int, now: str | None, as_json: bool) -> None:
    """Print what an assistant should know before it answers QUERY."""
    found = memory.context(query, budget, now)
    if as_json:
        print_json(found)
    else:
        click.echo(show.inert(found.text))


@main.command()
@click.argument("query")
@click.option("-k", "--k", default=10, help="How many results. Default: 10.")
@click.option(
    "--kind", type=click.Choice(["episode", "fact", "summary"]), help="Default: the first two."
)
@click.option("--spread", is_flag=True, help="Also follow confirmed links from the best results.")
@click.option("--as-of", help="What was true at this time, in ISO 8601.")
@click.option("--known-at", help="What had been learned by this time, in ISO 8601.")
@_filter_options
@json_option
@with_memory
def search(memory: "Memory", as_json: bool, **options: Any) -> None:
    """Search messages and facts."""
    hits = memory.search(**options)
    if as_json:
        print_json(hits)
        return
    for hit in hits:
        show.hit(hit)
    if not hits:
        click.echo("Nothing found.")


@main.command()
@click.option(
    "--status",
    type=click.Choice([*get_args(Status), "all"]),
    default="current",
    help="Default: current.",
)
@click.option("--implied", is_flag=True, help="Add the guesses at what statements imply.")
@_filter_options
@click.option("--limit", type=int, help="The most facts to list.")
@json_option
@with_memory
def facts(memory: "Memory", status: Any, as_json: bool, **options: Any) -> None:
    """List facts, oldest first."""
    found = memory.facts(None if status == "all" else status, **options)
    if as_json:
        print_json(found)
        return
    for fact in found:
        show.fact(fact)
    if not found:
        click.echo("No facts." if status == "all" else f"No {status} facts.")


@main.command()
@click.argument("id")
@click.option("--query", help="Show the links by which this search reaches the fact.")
@json_option
@with_memory
def why(memory: "Memory", id: str, query: str | None, as_json: bool) -> None:
    """Show a fact's quote, gate score and history, or what an inference rests on."""
    (print_json if as_json else show.explanation)(memory.why(id, query))
