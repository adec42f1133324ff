"""What every format is read into, and the rules for ids and times that they share."""

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from stilltrue.records.times import FURTHEST_AHEAD

_LONGEST_KEY = 200
_LONGEST_SLIP = timedelta(days=1)  # of a clock, as when it changes zone


SameWords = tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Place:
    """Where a document lies, by which a later version of it is known."""

    path: str
    modified: float


@dataclass(frozen=True, slots=True)
class Conversation:
    """Messages in the order they were said, each with `role`, `content`, `id`, `at`, `parent`.

    Words that are not simply the owner's also have `origin`, `name` or `metadata`.
    """

    id: str
    messages: tuple[dict[str, Any], ...]
    # Ids of messages, beside the ids that the same words get when read another way. If a store
    # has all of the latter, it does not need the former.
    same_words: tuple[SameWords, ...] = ()
    replaces: tuple[SameWords, ...] = ()  # likewise, but the latter were not the user's own words
    # What tells a later version of it. Of a document: where it lies. Of a chat: whether any message
    # that it lacks was edited away, and when it last changed, if an edit keeps a message's id.
    place: Place | None = field(default=None, compare=False)
    is_whole: bool = field(default=False, compare=False)
    edited_at: datetime | None = field(default=None, compare=False)

    def renamed(self, ids: Mapping[str, str]) -> "Conversation":
        """With new ids for some messages. A store that has one by its old id keeps that."""
        messages = tuple(
            each | {key: ids.get(each[key], each[key]) for key in ("id", "parent")}
            for each in self.messages
        )
        same = tuple(((new,), (old,)) for old, new in ids.items() if new != old)
        return replace(self, messages=messages, same_words=same)


@dataclass(frozen=True, slots=True)
class Skipped:
    """A record that was left out. The reason says where it is, never what it holds."""

    reason: str
    is_empty: bool = False  # nothing was said in it, so nothing is lost


Result = Conversation | Skipped
Row = tuple[str, dict[str, Any]]  # a record and its place in the file


@dataclass(frozen=True, slots=True)
class Turn:
    """A message as its format gives it. Hidden ones have no text but still link the others."""

    id: str
    role: str
    text: str
    at: datetime | None
    extra: dict[str, Any] = field(default_factory=dict)


def assemble(
    product: str,
    key: str,
    turns: Sequence[Turn],
    *,
    created: datetime | None = None,
    updated: datetime | None = None,
    shared_ids: bool = False,
    is_whole: bool = False,
    edited_at: datetime | None = None,
) -> Result:
    """The conversation that the visible ones among `turns` make.

    `shared_ids`: an id means the same message in any conversation, as when a fork replays one.
    """
    visible = [turn for turn in turns if turn.role in ("user", "assistant") and turn.text.strip()]
    if not visible:
        return Skipped("no visible messages", is_empty=True)
    # Derived from the opening alone, because a later export may be longer or retitled.
    first = visible[0]
    conversation = f"{product}:{_short(key) or digest(created, first.id, first.at, first.text)}"
    start = created or next((turn.at for turn in turns if turn.at), updated)
    if shared_ids:
        visible = list({turn.id: turn for turn in visible}.values())
    messages = _messages(product if shared_ids else conversation, visible, start)
    return Conversation(
        conversation, messages, is_whole=is_whole and bool(key), edited_at=edited_at
    )


def _messages(
    scope: str, turns: Sequence[Turn], start: datetime | None
) -> tuple[dict[str, Any], ...]:
    messages: dict[str, dict[str, Any]] = {}
    parent: str | None = None
    latest: datetime | None = None
    credible = datetime.now(UTC) + FURTHEST_AHEAD
    for turn in turns:
        # Replies are sometimes stamped before their prompts.
        at = max(filter(None, (latest, turn.at)), default=start)
        latest = at if at and at <= credible else latest  # one wrong year must not take the rest
        # An export's own ids need not be unique beyond their conversation.
        key = f"{scope}:{_short(turn.id)}"
        if not turn.id or key in messages:
            key = f"{scope}:{digest(parent, turn.role, turn.text)}"
        messages[key] = _message(turn, key, at, parent)
        parent = key
    return tuple(messages.values())


def collect(product: str, key: str, turns: Sequence[Turn]) -> Result:
    """Facts or passages, which stand alone: each keeps its own time, and none answers another."""
    if not turns:
        return Skipped("no text")
    unique = {turn.id: turn for turn in turns}.values()
    messages = (_message(turn, f"{product}:{turn.id}", turn.at, None) for turn in unique)
    return Conversation(f"{product}:{_short(key)}", tuple(messages))


def _message(turn: Turn, key: str, at: datetime | None, parent: str | None) -> dict[str, Any]:
    content = turn.text.strip()
    fields = {"role": turn.role, "content": content, "id": key, "at": at, "parent": parent}
    return fields | turn.extra


def _short(key: str) -> str:
    return key if len(key) <= _LONGEST_KEY and key.isprintable() else digest(key)


def digest(*parts: object) -> str:
    joined = unicodedata.normalize("NFC", "\0".join(map(str, parts)))
    return hashlib.sha256(joined.encode(errors="surrogatepass")).hexdigest()[:32]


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


def in_order_of_time(turns: list[Turn]) -> list[Turn]:
    """A plain list may be sorted newest first, or not at all. A clock set back leaves it as is."""
    prompts = [turn.at for turn in turns if turn.at and turn.role == "user"]
    steps = [later - earlier for earlier, later in pairwise(prompts) if later != earlier]
    newest_first = bool(steps) and max(steps) < timedelta(0)
    if newest_first and turns[0].role == "assistant":  # a message at a time, replies and all
        turns = turns[::-1]
    elif not newest_first and min(steps, default=_LONGEST_SLIP) > -_LONGEST_SLIP:
        return turns
    numbered = {str(place): turn for place, turn in enumerate(turns)}
    return [numbered[key] for key in oldest_first(numbered)]


def _newest_leaf(turns: Mapping[str, Turn], parents: Mapping[str, str]) -> str:
    keys = oldest_first(turns)
    inner = set(parents.values())
    # A stray node that links to nothing is no branch, and a circle has no leaf.
    leaves = [key for key in keys if key in parents and key not in inner]
    return (leaves or keys)[-1]
