"""Claude Code's hooks: context goes in at the prompt, and turns are captured afterwards."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

import stilltrue
from stilltrue.cli import remote
from stilltrue.cli.common import main, print_json, with_scope
from stilltrue.cli.launch import STILLTRUE, command_line
from stilltrue.cli.paused import PausedLines, line_hash
from stilltrue.cli.repository import in_repository
from stilltrue.cli.show import inert
from stilltrue.errors import NothingSaidError

if TYPE_CHECKING:
    from stilltrue import Memory

_PROMPT, _CAPTURES = "UserPromptSubmit", ("Stop", "PreCompact", "SessionEnd")
_TIMEOUT_SECONDS, _SERVER_SECONDS = 30, 10
_MOST_CHARACTERS = 10_000  # Claude Code shows the model only a preview of more
_DOWNLOADING = (
    "No memory for this prompt: the models are being downloaded in the background. "
    "If this lasts, `stilltrue doctor` says why."
)

budget_option = click.option(
    "--budget",
    default=1500,
    type=click.IntRange(0),
    help="The most tokens of context for each prompt. Default: 1500.",
)


@main.command()
@budget_option
@with_scope
def hooks(scope: dict[str, Any], budget: int) -> None:
    """Print the hooks for Claude Code's settings.json."""
    words = command_line(scope, "hook", f"--budget={budget}")
    if scope.get("space") == "":
        words.append("--space=")
    # Windows may run a command in either of two shells. Claude Code reads `args` since 2.1.139.
    direct = {"command": words[0], "args": words[1:]}
    command = direct if sys.platform == "win32" else {"command": shlex.join(words)}
    handlers = [{"hooks": [{"type": "command", **command, "timeout": _TIMEOUT_SECONDS}]}]
    print_json({"hooks": dict.fromkeys((_PROMPT, *_CAPTURES), handlers)})


class _NeverBlocking(click.Command):
    """Exit code 2, which click gives to a wrong option, would make Claude Code drop the prompt."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise _one_line(error.format_message()) from None


def _one_line(fault: object) -> click.ClickException:
    return click.ClickException(inert(" ".join(f"stilltrue: {fault}".split())))


@main.command(cls=_NeverBlocking)
@click.option("--prepare", is_flag=True, help="Only download and prepare the models.")
@budget_option
@with_scope
def hook(scope: dict[str, Any], prepare: bool, budget: int) -> None:
    """Handle one Claude Code event, given as JSON on standard input."""
    from stilltrue.models.hub import NotDownloadedError, without_downloads

    try:
        if prepare:
            with stilltrue.Memory(**scope, llm=False) as memory:
                return memory.warm()
        name, prompt, transcript, folder = _read_event()
        if name not in (_PROMPT, *_CAPTURES):
            return
        scope = in_repository(scope, folder)
        with without_downloads(), remote.opened(scope, _SERVER_SECONDS, llm=False) as memory:
            paused_lines = PausedLines(scope.get("store", ""), memory.user)
            if is_paused := memory.paused:
                paused_lines.mark(transcript)
            else:
                paused_lines.close()
            if name == _PROMPT:
                _print_context(memory, prompt, budget)
            elif not is_paused and _capture(memory, transcript, paused_lines.hashes()):
                _detach(scope, "consolidate", "--no-retry")
    except NotDownloadedError:
        _detach(scope, "hook", "--prepare")
        raise _one_line(_DOWNLOADING) from None
    except (stilltrue.StilltrueError, OSError) as error:
        raise _one_line(error) from None


def _read_event() -> tuple[str, str, Path, str]:
    try:
        event = json.loads(sys.stdin.buffer.read())
        name, transcript = event["hook_event_name"], Path(event.get("transcript_path") or "")
        return name, event.get("prompt", ""), transcript.expanduser(), str(event.get("cwd") or "")
    except (ValueError, LookupError, TypeError, RuntimeError):
        raise stilltrue.InputError("Standard input is not a Claude Code hook event.") from None


def _print_context(memory: "Memory", prompt: str, budget: int) -> None:
    context = memory.context(prompt, budget)
    # Claude Code counts as JavaScript does, in UTF-16 units.
    while (length := len(context.text.encode("utf-16-le")) // 2) > _MOST_CHARACTERS:
        budget = min(budget, context.tokens) * _MOST_CHARACTERS * 9 // (length * 10)
        context = memory.context(prompt, budget)
    if context.sources:
        output = {"hookEventName": _PROMPT, "additionalContext": context.text}
        print_json({"hookSpecificOutput": output})


def _capture(memory: "Memory", transcript: Path, passed_over: set[str]) -> bool:
    """Whether anything was new. A session with no turns yet is not a failure."""
    if not transcript.is_file():
        return False
    with ExitStack() as cleanup:
        if passed_over:
            whole = cleanup.enter_context(transcript.open("rb"))
            transcript = Path(cleanup.enter_context(TemporaryDirectory()), transcript.name)
            with transcript.open("wb") as rest:
                rest.writelines(line for line in whole if line_hash(line) not in passed_over)
        lines = cleanup.enter_context(transcript.open("rb"))
        # The last line may be half written.
        if not any(b'"sessionId"' in line and line.endswith(b"\n") for line in lines):
            return False
        try:
            return memory.import_export(transcript).added > 0
        except NothingSaidError:
            return False


def _detach(scope: dict[str, Any], *arguments: str) -> None:
    """Not an async hook, which Claude Code kills when `claude -p` ends."""
    named = {f"STILLTRUE_{name.upper()}": value for name, value in scope.items()}
    subprocess.Popen(
        [*STILLTRUE, *arguments],
        env=os.environ | named,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),  # the same, on Windows
    )
