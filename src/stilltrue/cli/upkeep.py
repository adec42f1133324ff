"""Commands that look ahead, repair, and ask the user."""

from typing import TYPE_CHECKING

import click

from stilltrue import InputError, Question
from stilltrue.cli import show
from stilltrue.cli.common import finish_work, json_option, main, print_json, with_memory

if TYPE_CHECKING:
    from stilltrue import Memory

_CHOICES = "[y]es, [n]o, [c]orrect, [s]kip, [u]ndo, [q]uit"


@main.command()
@click.option("--days", default=90.0, help="How far ahead. Default: 90.")
@click.option("--turns", type=int, help="Look this many of your turns ahead instead.")
@click.option("--now", help="The time to look from, in ISO 8601.")
@click.option("--limit", default=20, type=click.IntRange(min=1), help="How many. Default: 20.")
@json_option
@with_memory
def forecast(
    memory: "Memory", days: float, turns: int | None, now: str | None, limit: int, as_json: bool
) -> None:
    """List the facts that are likeliest to stop being true, and why."""
    found = memory.forecast(days, now, turns)[:limit]
    if as_json:
        print_json(found)
        return
    for each in found:
        click.echo(show.inert(f"{each.fact.id}  {each.risk:4.0%}  {each.fact.text}"))
        click.secho(show.inert(f"{'':24}{'; '.join(each.reasons)}"), dim=True)
    if not found:
        click.echo("No current facts.")


@main.command()
@json_option
@with_memory
def heal(memory: "Memory", as_json: bool) -> None:
    """Verify the riskiest facts against later words, and queue check-ins."""
    finish_work(memory)
    repairs = memory.heal()
    if as_json:
        print_json(repairs)
        return
    for repair in repairs:
        click.echo(
            show.inert(
                f"{repair.fact.id}  {repair.action:<11} {repair.question or repair.fact.text}"
            )
        )
    click.echo("`stilltrue undo ID` takes one back." if repairs else "Nothing needs repair.")


@main.command()
@click.option("--limit", default=10, help="How many questions. Default: 10.")
@json_option
@with_memory
def review(memory: "Memory", limit: int, as_json: bool) -> None:
    """Settle the doubts and aging facts that matter most."""
    waiting = memory.review(limit)
    if as_json:
        print_json(waiting)
        return
    settled: list[Question] = []
    while waiting:
        click.echo()
        show.question(question := waiting.pop(0))
        prompt = f"{show.inert(question.question)} {_CHOICES}"
        keys = click.Choice(list("yncsuq"), case_sensitive=False)
        match click.prompt(prompt, "s", type=keys, show_choices=False):
            case "q":
                break
            case "u":
                waiting[:0] = [*settled[-1:], question]
                if settled:
                    memory.undo(settled.pop().id)
            case "y" | "n" | "c" as key:
                try:
                    _settle(memory, question, key)
                    settled.append(question)
                except InputError as error:
                    click.echo(show.inert(str(error)))
                    waiting.insert(0, question)
    click.echo(f"Settled {len(settled)}." if settled or waiting else "Nothing more to review.")


def _settle(memory: "Memory", question: Question, key: str) -> None:
    if key == "c":
        memory.correct(question.id, click.prompt("What should it say?"))
    else:
        memory.settle(question.id, key == "y")
