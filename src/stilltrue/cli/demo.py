"""The real pipeline on a made-up history, in a store that is thrown away."""

import json
import os
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

import stilltrue
from stilltrue.cli import show
from stilltrue.cli.common import finish_work, main
from stilltrue.cli.serve import run_server

if TYPE_CHECKING:
    from stilltrue import Memory


def sample() -> dict[str, Any]:
    """A model-written history that no model was trained on. The page also gets its `more`."""
    history: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return history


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
    history = sample()
    for chat in sorted(history["short"] + history["more"], key=lambda chat: -chat["days_ago"]):
        _tell(memory, chat)
    finish_work(memory)
    _overreach(memory, history["unsaid"])
    memory.lock(memory.remember(f"My name is {history['name']}").id)
    memory.report(history["report"]["fact"], history["report"]["said"], "music tutor")
    memory.sleep()
    lived = memory.lived("brooding", seed=1)
    for moment in sorted(history["lived"], key=lambda moment: -moment["days_ago"]):
        lived.experience(moment["text"], at=_ago(moment["days_ago"]))
    for moment in history["lived"][1:] * 3:
        lived.recall(moment["text"], k=1)


def _narrate(memory: "Memory") -> None:
    history = sample()
    show.heading("What was said")
    for chat in history["short"]:
        _tell(memory, chat)
        for role, text in zip(cycle(("you", "bot")), chat["turns"]):
            if role == "you" or text.endswith("?"):
                click.echo(f"{_ago(chat['days_ago']):%Y-%m-%d}  {role}: {text}")
    finish_work(memory)
    show.heading("What the memory made of it")
    for fact in memory.facts(None):
        show.fact(fact)
    show.heading("An assistant tries to store something that nobody said")
    show.fact(_overreach(memory, history["unsaid"]))
    show.heading(f'The context for "{history["question"]}"')
    click.echo(memory.context(history["question"]).text)


def _tell(memory: "Memory", chat: dict[str, Any]) -> None:
    turns = zip(cycle(("user", "assistant")), chat["turns"])
    messages = [{"role": role, "content": text} for role, text in turns]
    memory.add(messages, f"chat {chat['days_ago']}", _ago(chat["days_ago"]))


def _overreach(memory: "Memory", unsaid: dict[str, str]) -> stilltrue.Fact:
    [said] = memory.search(unsaid["about"], k=1, kind="episode")
    return memory.remember(unsaid["claim"], [said.id], author="assistant")


def _ago(days: int) -> datetime:
    return datetime.now() - timedelta(days=days)
