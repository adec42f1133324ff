"""The `stilltrue` command: a thin door onto `Memory`."""

from stilltrue.cli import decisions, demo, evaluate, recall, work
from stilltrue.cli.common import main

__all__ = ["decisions", "demo", "evaluate", "main", "recall", "work"]
