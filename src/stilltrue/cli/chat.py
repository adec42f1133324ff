"""The terminal chat."""

import logging
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

import stilltrue
from stilltrue import Context, Episode, Fact
from stilltrue.cli import show
from stilltrue.cli.common import finish_work, main, with_scope
from stilltrue.cli.hooks import budget_option
from stilltrue.config import ChatModel, chat_model, config_path
from stilltrue.errors import TooLongError
from stilltrue.records import new_id

if TYPE_CHECKING:
    from stilltrue import Memory

Turn = dict[str, Any]

_SYSTEM = {"role": "system", "content": "You are a helpful assistant."}
_LONGEST_ANSWER = 2000  # tokens of the window that are kept free for it
_MOST_RECALLED, _LONGEST_NOTE = 5, 160


@main.command()
@click.option("--model", help='As provider/name, such as "ollama/llama3.2". Default: your own.')
@click.option("--url", help="Its address, such as http://127.0.0.1:11434/v1.")
@click.option("--window", type=int, help="The size of its window, in tokens.")
@budget_option
@with_scope
def chat(scope: dict[str, Any], model: str | None, budget: int, **given: Any) -> None:
    """Chat with your model, and see what is recalled, learned and outdated at each turn."""
    if (llm := chat_model(model)) is None:
        raise click.ClickException(
            "A chat needs a model. Pass --model ollama/llama3.2, set STILLTRUE_LLM to such a name, "
            f"or put `model` under [llm] in {config_path()}."
        )
    llm = replace(llm, **{name: value for name, value in given.items() if value is not None})
    # Failed work is summed up after each turn, so its log lines would only repeat that.
    logging.getLogger("stilltrue").addHandler(logging.NullHandler())
    with suppress(ImportError):
        import_module("readline")  # gives `input` editing and history
    with stilltrue.Memory(**scope, llm=llm) as memory:
        _note(f"{llm.model}. Ctrl-C stops a reply, and Ctrl-D leaves.")
        conversation = ChatSession(memory, llm, budget)
        while True:
            try:
                if text := input("\n> ").strip():
                    conversation.take_turn(text)
            except KeyboardInterrupt:
                click.echo()
            except EOFError:
                click.echo()
                return
            except (stilltrue.StilltrueError, click.ClickException) as error:
                _fault(error)


class ChatSession:
    def __init__(self, memory: "Memory", llm: ChatModel, budget: int) -> None:
        from stilltrue.llm.client import Chat

        self._memory, self._chat, self._id = memory, Chat(llm), new_id("chat")
        self._room = llm.tokens - min(llm.tokens // 4, _LONGEST_ANSWER)
        self._budget = min(budget, self._room // 3)
        self._history: list[Turn] = []

    def take_turn(self, text: str) -> None:
        memory = self._memory
        try:
            context = self._recall(text)  # first, or it would quote this very turn
        finally:
            said = self._keep("user", text)
        if reply := self._reply(context):
            self._keep("assistant", reply)
        _show_recalled(context)
        if memory.paused:
            _note("Paused: nothing was stored.")
            return
        try:
            finish_work(memory, retry=False)
        finally:  # the local models' facts stand, even where the chat model failed to add its own
            for fact in memory.effects(said.id):
                _show_effect(fact, said)

    def _keep(self, role: str, text: str) -> Episode:
        turn = {"role": role, "content": text}
        [episode] = self._memory.add(turn, self._id)
        self._history.append(turn | {"content": episode.text})
        return episode

    def _recall(self, text: str) -> Context:
        """As much as fits beside the message."""
        budget = self._budget
        while True:
            context = self._memory.context(text, budget)
            if not budget or self._fits(_prompt([{"role": "user", "content": text}], context)):
                return context
            budget //= 2

    def _fits(self, prompt: list[Turn]) -> bool:
        from stilltrue.llm.client import estimated_tokens

        return estimated_tokens(prompt) <= self._room

    def _latest_that_fit(self, context: Context) -> list[Turn]:
        history = self._history
        for start in (n for n, turn in enumerate(history) if turn["role"] == "user"):
            if self._fits(prompt := _prompt(history[start:], context)):
                del history[:start]
                return prompt
        history.pop()
        raise TooLongError("This message does not fit the model's window. See --window.")

    def _reply(self, context: Context) -> str:
        """Print it as it comes. Returns all that came, even if it was cut short."""
        pieces: list[str] = []
        try:
            for piece in self._chat.stream(self._latest_that_fit(context)):
                pieces.append(piece)
                printable = piece.encode(errors="replace").decode().replace("\r", "")
                click.echo(show.inert(printable), nl=False)
            click.echo()
        except KeyboardInterrupt:
            _note("\nStopped.")
        except stilltrue.ChatModelError as error:
            click.echo("\n" * bool(pieces), nl=False)
            _fault(error)
        return "".join(pieces).strip()


def _prompt(history: list[Turn], context: Context) -> list[Turn]:
    from stilltrue.text.wrappers import with_context

    # An unanswered turn joins the next, since some models insist that the roles alternate.
    turns = [
        {"role": role, "content": "\n\n".join(turn["content"] for turn in run)}
        for role, run in groupby(history, lambda turn: turn["role"])
    ]
    return with_context([_SYSTEM, *turns], context)


def _show_recalled(context: Context) -> None:
    """What this request brought up comes before what is always sent."""
    lines = f"{context.per_turn}\n{context.stable}".splitlines()
    recalled = [line.removeprefix("- ") for line in lines if line.startswith("- ")]
    for line in recalled[:_MOST_RECALLED]:
        label = "warning" if line in context.warnings else "recalled"
        _note(f"  {label:<11} {line[:_LONGEST_NOTE]}" + "…" * (len(line) > _LONGEST_NOTE))
    if len(recalled) > _MOST_RECALLED:
        _note(f"  {'recalled':<11} and {len(recalled) - _MOST_RECALLED} more")


def _show_effect(fact: Fact, said: Episode) -> None:
    if fact.status == "current":
        label = "learned" if fact.sources[0] == said.id else "confirmed"
    else:
        label = "outdated" if fact.status == "superseded" else fact.status
    _note(f"  {label:<11} {' '.join(fact.text.split())} ({fact.id})")


def _note(text: str) -> None:
    click.secho(show.inert(text), dim=True)


def _fault(error: object) -> None:
    click.secho(show.inert(str(error)), fg="red", err=True)
