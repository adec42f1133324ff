"""Commands by which the user decides what is believed and what is kept."""

from typing import TYPE_CHECKING

import click

from stilltrue import Forgotten
from stilltrue.cli import show
from stilltrue.cli.common import (
    finish_work,
    json_option,
    main,
    print_json,
    with_any_memory,
    with_memory,
)

if TYPE_CHECKING:
    from stilltrue import Memory

_DECISIONS = {
    "confirm": "Say that a fact or an inference is true now.",
    "reject": "Say that a fact or an inference is wrong. Only you can bring it back.",
    "lock": "Keep a fact current whatever is said later, and put it first.",
    "unlock": "Let later statements outdate a fact again.",
    "retract": "Take a fact out of use, and hold it for review.",
}


def _add_decision(verb: str) -> None:
    @main.command(verb, help=_DECISIONS[verb])
    @click.argument("id")
    @json_option
    @with_memory
    def decide(memory: "Memory", id: str, as_json: bool) -> None:
        (print_json if as_json else show.fact)(getattr(memory, verb)(id))


for _verb in _DECISIONS:
    _add_decision(_verb)


@main.command()
@click.argument("text")
@click.option("--source", "sources", multiple=True, help="An episode that says so. Repeatable.")
@json_option
@with_any_memory
def remember(memory: "Memory", text: str, sources: tuple[str, ...], as_json: bool) -> None:
    """Keep a fact: your own statement, or one checked against its sources."""
    (print_json if as_json else show.fact)(memory.remember(text, sources))


@main.command()
@click.argument("id")
@click.argument("text")
@json_option
@with_memory
def correct(memory: "Memory", id: str, text: str, as_json: bool) -> None:
    """Replace a fact with your own words."""
    (print_json if as_json else show.fact)(memory.correct(id, text))


@main.command()
@click.argument("id")
@click.argument("into")
@json_option
@with_memory
def merge(memory: "Memory", id: str, into: str, as_json: bool) -> None:
    """Say that two facts are one. INTO stays, with the evidence of both."""
    (print_json if as_json else show.fact)(memory.merge(id, into))


@main.command()
@click.argument("id")
@click.argument("answer", type=bool, metavar="yes|no")
@json_option
@with_memory
def settle(memory: "Memory", id: str, answer: bool, as_json: bool) -> None:
    """Say whether a doubted, held or aging fact is true now."""
    (print_json if as_json else show.fact)(memory.settle(id, answer))


@main.command()
@click.argument("id", required=False)
@json_option
@with_memory
def undo(memory: "Memory", id: str | None, as_json: bool) -> None:
    """Take back a request to forget, the last change to a fact, or your last decision."""
    undone = memory.undo(id)
    if as_json:
        print_json(undone)
    elif isinstance(undone, Forgotten):
        click.echo(f"Brought back: {show.amount_hidden(undone)}.")
    else:
        show.fact(undone)
    if isinstance(undone, Forgotten):
        finish_work(memory)


@main.command()
@click.option("--words", is_flag=True, help="Show the hidden words too.")
@json_option
@with_memory
def forgotten(memory: "Memory", words: bool, as_json: bool) -> None:
    """List your requests to forget, and what each hides. `undo ID` brings it back."""
    requests = memory.forgotten(words)
    if as_json:
        print_json(requests)
        return
    for request in requests:
        show.forgotten(request, words)
    if not requests:
        click.echo("Nothing is hidden by a request to forget.")


@main.command()
@click.argument("id", required=False)
@click.option("--conversation", help="Erase this conversation.")
@click.option("--all", "everything", is_flag=True, help="Erase all that this user has stored.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@with_memory
def erase(
    memory: "Memory", id: str | None, conversation: str | None, everything: bool, yes: bool
) -> None:
    """Destroy a fact, a message, a conversation or a user's whole memory."""
    target = {"conversation": conversation, "user": memory.user if everything else None}
    show.erasure(memory.preview_erase(id, **target))
    if not yes:
        click.confirm("Erasing cannot be undone. Go on?", abort=True)
    memory.erase(id, **target)
    click.echo("Erased.")
    finish_work(memory)


@main.command()
@with_memory
def pause(memory: "Memory") -> None:
    """Store nothing more until `resume`."""
    memory.pause()
    click.echo("Paused: nothing new is stored.")


@main.command()
@with_memory
def resume(memory: "Memory") -> None:
    """End a pause."""
    memory.resume()
    click.echo("Resumed.")


@main.command()
@click.argument("topic")
@with_memory
def exclude(memory: "Memory", topic: str) -> None:
    """Keep no facts on a topic, such as health or money."""
    memory.exclude(topic)
    click.echo(f"Excluded: {', '.join(memory.excluded)}.")


@main.command()
@click.argument("topic")
@with_memory
def include(memory: "Memory", topic: str) -> None:
    """End a topic's exclusion, and read what was said on it meanwhile."""
    memory.include(topic)
    finish_work(memory)
    click.echo(f"Excluded: {', '.join(memory.excluded) or 'nothing'}.")
