"""The real pipeline on a made-up history, in a store that is thrown away."""

import os
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

import stilltrue
from stilltrue.cli import show
from stilltrue.cli.common import finish_work, main
from stilltrue.cli.serve import run_server

if TYPE_CHECKING:
    from stilltrue import Memory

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

# The page has room for more of the same life. Each message has its reply.
EARLIER_AND_LATER = [
    (1800, "I live in Chicago. How do I keep my pipes from freezing?", "Let a tap drip overnight."),
    (1500, "I drive a Honda Civic. How often does it need an oil change?", "About once a year."),
    (1400, "I live in Denver now. What should I see first?", "Start with Red Rocks."),
    (1300, "I'm a junior designer at Fernwood. How do I run a critique?", "Ask for the goal."),
    (980, "I'm vegetarian. What can I cook in twenty minutes?", "Try a chickpea curry."),
    (860, "I was promoted to senior designer at Fernwood. What changes?", "More meetings."),
    (700, "I'm learning Spanish. When do I use ser and estar?", "Estar is for passing states."),
    (420, "I drive a Nissan Leaf now. Should I charge it to full?", "Only before a long trip."),
    (310, "I finished the first draft of my novel Saltmarsh! What now?", "Let it rest a month."),
    (230, "Being honest with my friends is important to me. How do I say no?", "Say it early."),
    (150, "I printed Saltmarsh for my writing group yesterday. Any advice?", "Just take notes."),
    (180, "I left Fernwood and now work as a design lead at Halcyon. Any advice?", "Listen first."),
    (110, "Honest feedback from my friends matters a lot to me. How do I ask?", "Be specific."),
    (45, "I sent Saltmarsh to three literary agents. How long do they take?", "Often two months."),
    (9, "I'm still vegetarian. What's a good source of iron?", "Lentils, with something sour."),
]
LIVED = [
    (100, "The bus was a few minutes late."),
    (90, "Mara mocked my design in front of the whole team on Friday, and I felt humiliated."),
    (60, "Jonas surprised me with a picnic by the river at sunset, and I was so happy."),
    (30, "I lost my grandmother's ring at the lake on Tuesday, and I cried all night."),
]


@main.command()
@click.option("--store", type=click.Path(path_type=Path), help="Keep the result in this new file.")
@click.option("--open", "browse", is_flag=True, help="Show a longer history on the web page.")
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="Default: a free one.")
def demo(store: Path | None, browse: bool, port: int) -> None:
    """Run the real pipeline on a sample history. Your own memory is not touched."""
    if store and store.exists():
        raise click.ClickException(f"{store} exists. The demo's facts must not mix with real ones.")
    with TemporaryDirectory() as folder:
        path = store or Path(folder) / "demo.db"
        with stilltrue.Memory(path, llm=False) as memory:
            if not browse:
                return _narrate(memory)
            click.echo("Reading the sample history...")
            fill(memory)
        # Else the page would chat, about a made-up person, with the user's own upstream.
        os.environ["STILLTRUE_CONFIG"] = str(Path(folder) / "config.toml")
        os.environ.pop("STILLTRUE_PROXY_UPSTREAM", None)
        with stilltrue.Memory(path, llm=False, background=True) as memory:
            run_server(memory, str(path), port, browse=True)


def fill(memory: "Memory") -> None:
    """Give each of the page's views something to show."""
    for days, text, reply in sorted([*EARLIER_AND_LATER, *((*said, "") for said in HISTORY)])[::-1]:
        turns = [{"role": "user", "content": text}, {"role": "assistant", "content": reply}]
        memory.add(turns if reply else text, f"chat {days}", _ago(days))
    finish_work(memory)
    _overreach(memory)
    memory.lock(memory.remember("My name is Robin").id)
    memory.report("The user prefers window seats", "I prefer window seats.", "travel agent")
    memory.sleep()
    lived = memory.lived("brooding", seed=1)
    for days, text in LIVED:
        lived.experience(text, at=_ago(days))
    for _, text in LIVED[1:] * 3:
        lived.recall(text, k=1)


def _narrate(memory: "Memory") -> None:
    show.heading("What was said")
    for days, text in HISTORY:
        memory.add(text, at=_ago(days))
        click.echo(f"{_ago(days):%Y-%m-%d}  {text}")
    finish_work(memory)
    show.heading("What the memory made of it")
    for fact in memory.facts(None):
        show.fact(fact)
    show.heading("An assistant tries to store something that nobody said")
    show.fact(_overreach(memory))
    show.heading(f'The context for "{QUESTION}"')
    click.echo(memory.context(QUESTION).text)


def _overreach(memory: "Memory") -> stilltrue.Fact:
    [said] = memory.search("Whiskers", k=1, kind="episode")
    return memory.remember(UNSAID, [said.id], author="assistant")


def _ago(days: int) -> datetime:
    return datetime.now() - timedelta(days=days)
