"""Start the server at login, with systemd or launchd."""

import json
import os
import plistlib
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from platformdirs import user_config_path

from stilltrue.cli.common import main, with_scope
from stilltrue.cli.launch import command_line
from stilltrue.cli.serve import port_option
from stilltrue.cli.show import inert

# A login has none of the shell's variables. Only these are carried over, so that no key is.
_PATHS = ("STILLTRUE_CONFIG", "STILLTRUE_MODELS", "STILLTRUE_CACHE", "HF_HOME", "HF_HUB_CACHE",
          "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")  # fmt: skip
_OTHERS = ("STILLTRUE_EMBEDDER", "STILLTRUE_THREADS")
_RESTART_SECONDS = 10
_BOOTOUT_SECONDS = 25  # launchd kills an agent 20 s after it has asked it to stop


class Systemd:
    name = "stilltrue.service"
    log = "journalctl --user -u stilltrue"

    @property
    def path(self) -> Path:
        return user_config_path() / "systemd" / "user" / self.name

    def text(self, command: list[str], variables: dict[str, str]) -> str:
        program, *arguments = command
        lines = [
            "[Unit]",
            "Description=stilltrue memory server",
            "",
            "[Service]",
            # The colon turns off the substitution of $ variables.
            "ExecStart=" + " ".join(map(_quoted, [f":{program}", *arguments])),
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
            "Restart=on-failure",
            f"RestartSec={_RESTART_SECONDS}",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self.name)
        _run("systemctl", "--user", "restart", self.name)

    def remove(self) -> None:
        try:
            _run("systemctl", "--user", "disable", "--now", self.name)
        finally:
            self.path.unlink()
        _run("systemctl", "--user", "daemon-reload")


class Launchd:
    name = "local.stilltrue"
    log = "~/Library/Logs/stilltrue.log"

    @property
    def path(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"

    def text(self, command: list[str], variables: dict[str, str]) -> str:
        agent = {
            "Label": self.name,
            "ProgramArguments": command,
            "EnvironmentVariables": variables,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": _RESTART_SECONDS,
            "StandardErrorPath": str(Path(self.log).expanduser()),
        }
        return plistlib.dumps(agent).decode()

    def start(self) -> None:
        self._stop()
        command = "launchctl", "bootstrap", f"gui/{os.getuid()}", str(self.path)
        # `bootout` returns before the old agent is gone, and until then this fails.
        for tries_left in range(_BOOTOUT_SECONDS, -1, -1):
            if _run(*command, check=not tries_left):
                return
            time.sleep(1)

    def remove(self) -> None:
        self._stop()
        self.path.unlink()

    def _stop(self) -> None:
        """It fails where the agent is not loaded, which is as good."""
        _run("launchctl", "bootout", f"gui/{os.getuid()}/{self.name}", check=False)


def _quoted(word: str) -> str:
    """systemd reads JSON's escapes, and expands % even within quotes."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")


def _run(*command: str, check: bool = True) -> bool:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if check and done.returncode:
        raise click.ClickException(inert(f"`{' '.join(command)}` failed: {done.stderr.strip()}"))
    return not done.returncode


@contextmanager
def _manager() -> Iterator[Systemd | Launchd]:
    managers: dict[str, Systemd | Launchd] = {"linux": Systemd(), "darwin": Launchd()}
    if sys.platform not in managers:
        raise click.ClickException(
            "This needs systemd or launchd. Have your system run `stilltrue serve` at login."
        )
    try:
        yield managers[sys.platform]
    except OSError as error:
        raise click.ClickException(inert(f"Cannot manage the service: {error}")) from None


def _definition(manager: Systemd | Launchd, scope: dict[str, Any], port: int) -> str:
    variables = {name: os.environ[name] for name in (*_PATHS, *_OTHERS) if os.environ.get(name)}
    for name, value in variables.items():
        if name in _PATHS or (name == "STILLTRUE_EMBEDDER" and Path(value).is_dir()):
            variables[name] = str(Path(value).expanduser().absolute())
    return manager.text(command_line(scope, "serve", "--port", str(port)), variables)


@main.group()
def service() -> None:
    """Run `stilltrue serve` at login."""


@service.command("print")
@port_option
@with_scope
def print_definition(scope: dict[str, Any], port: int) -> None:
    """Print the systemd unit or launchd agent that `install` would write."""
    with _manager() as manager:
        click.echo(_definition(manager, scope, port), nl=False)


@service.command()
@port_option
@with_scope
def install(scope: dict[str, Any], port: int) -> None:
    """Start the server now, and at each login. A repeat replaces it."""
    with _manager() as manager:
        text = _definition(manager, scope, port)
        manager.path.parent.mkdir(parents=True, exist_ok=True)
        manager.path.write_text(text, "utf-8")
        click.echo(f"Wrote {manager.path}.")
        manager.start()
        click.echo(f"Starting at http://127.0.0.1:{port}. Its log: {manager.log}")


@service.command()
def uninstall() -> None:
    """Stop the server and remove the service. The memory stays."""
    with _manager() as manager:
        if not manager.path.exists():
            click.echo("No service is installed.")
            return
        manager.remove()
        click.echo(f"Removed {manager.path}.")
