"""The real pipeline on a made-up history, in a store that is thrown away."""

from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import stilltrue
from stilltrue.cli import show
from stilltrue.cli.common import finish_work, main

# Each message, with how many days ago it was said.
HISTORY = [
    (410, "I've lived in Portland for ages. Any ideas for a rainy Sunday?"),
    (400, "I use a ThinkPad for work. Why does it wake up in my bag?"),
    (380, "im allergic to peanuts btw, whats a good satay substitute"),
    (365, "From now on, always give me measurements in metric."),
    (340, "I run five kilometres every morning before work."),
    (300, "My cat Whiskers keeps chewing cables. How do I stop her?"),
    (270, "Write a story that opens: I am a pirate and I live on Mars."),
    (250, "My sister just moved to Lisbon, what's a good housewarming gift?"),
    (140, "I switched to a MacBook. What's the shortcut for a screenshot?"),
    (60, "Shook a bark scorpion out of my boot again, the dry heat here drives them indoors."),
    (20, "Six more weeks in this cast, and the crutches have rubbed my palms raw. Any tips?"),
]
QUESTION = "Since I live in Portland, where should I take a visitor this weekend?"
UNSAID = "Whiskers was born in March 2021"


@main.command()
@click.option("--store", type=click.Path(path_type=Path), help="Keep the result in this new file.")
def demo(store: Path | None) -> None:
    """Run the real pipeline on a sample history. Your own memory is not touched."""
    if store and store.exists():
        raise click.ClickException(f"{store} exists. The demo's facts must not mix with real ones.")
    with (
        TemporaryDirectory() as folder,
        stilltrue.Memory(store or Path(folder) / "demo.db") as memory,
    ):
        show.heading("What was said")
        sources = []
        for days, text in HISTORY:
            at = datetime.now() - timedelta(days=days)
            [episode] = memory.add(text, at=at)
            sources += [episode.id] * ("Whiskers" in text)
            click.echo(f"{at:%Y-%m-%d}  {text}")
        finish_work(memory)
        show.heading("What the memory made of it")
        for fact in memory.facts(None):
            show.fact(fact)
        show.heading("An assistant tries to store something that nobody said")
        show.fact(memory.remember(UNSAID, sources, author="assistant"))
        show.heading(f'The context for "{QUESTION}"')
        click.echo(memory.context(QUESTION).text)
