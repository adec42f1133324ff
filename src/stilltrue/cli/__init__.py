"""The `stilltrue` command: a thin door onto `Memory`."""

from importlib import import_module

from stilltrue.cli.common import main

# Each adds its commands to `main`.
for _module in (
    "work", "recall", "decisions", "upkeep", "keeping", "sleep", "lived", "serve", "hooks",
    "people", "service", "chat", "demo", "evaluate",
):  # fmt: skip
    import_module(f"{__name__}.{_module}")

__all__ = ["main"]
