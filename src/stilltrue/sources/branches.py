"""Edits and retries make a conversation a tree. Only the branch the user kept is read."""

from collections.abc import Mapping
from datetime import UTC, datetime

from stilltrue.sources.conversation import Turn


def active_branch(
    turns: Mapping[str, Turn], parents: Mapping[str, str], leaf: str = ""
) -> list[Turn]:
    """The turns from the root to `leaf`, or to the newest leaf if that one is unknown."""
    if leaf not in turns:
        leaf = _newest_leaf(turns, parents)
    branch: dict[str, Turn] = {}
    while leaf in turns and leaf not in branch:  # a damaged record may link in a circle
        branch[leaf] = turns[leaf]
        if leaf not in parents:
            break
        leaf = parents[leaf]
    return list(reversed(branch.values()))


def oldest_first(turns: Mapping[str, Turn]) -> list[str]:
    """The keys by time. A turn with no time stays behind the one listed before it."""
    times: dict[str, datetime] = {}
    at = datetime.min.replace(tzinfo=UTC)
    for key, turn in turns.items():
        at = times[key] = turn.at or at
    return sorted(times, key=times.__getitem__)


def _newest_leaf(turns: Mapping[str, Turn], parents: Mapping[str, str]) -> str:
    keys = oldest_first(turns)
    inner = set(parents.values())
    # A stray node that links to nothing is no branch, and a circle has no leaf.
    leaves = [key for key in keys if key in parents and key not in inner]
    return (leaves or keys)[-1]
