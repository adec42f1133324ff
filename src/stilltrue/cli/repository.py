"""The space of the repository in which a coding agent works."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from stilltrue.records import REPOSITORY


def in_repository(scope: dict[str, Any], folder: str = "") -> dict[str, Any]:
    """Unless a space is named. The project's folder stays the same when the agent moves about."""
    start = os.environ.get("CLAUDE_PROJECT_DIR") or folder
    root = _root(Path(start).resolve()) if start and "space" not in scope else None
    return scope | {"space": f"{REPOSITORY}{root}"} if root else scope


def _root(folder: Path) -> Path | None:
    """A repository's worktrees share one. A home folder kept in git is no project."""
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    if root is None or root == Path.home().resolve():
        return None
    with suppress(OSError, ValueError):  # these files are a linked worktree's alone
        own = root / (root / ".git").read_text("utf-8").removeprefix("gitdir:").strip()
        common = (own / (own / "commondir").read_text("utf-8").strip()).resolve()
        return common.parent if common.name == ".git" else common
    return root
