"""Follow chats whose client resends the history: which turns are new, and in which conversation.

What has been seen is noted under keyed hashes, with no words, so a note outlives an erasure and
keeps the erased turn from being stored again.
"""

import hashlib
import json
import secrets
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Any

from stilltrue.records import SITTING_GAP, Clock, Episode
from stilltrue.store import Store

_NOTES = "chat"
# For this long, the same opening words with nothing said in between ask for another reply.
_REGENERATION = timedelta(minutes=10)
# A reply this long marks its chat by itself, even if the client has cut the history before it.
_DISTINCTIVE = 100


def fingerprint(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Turn:
    key: str  # stands for the history, up to these words
    words: str
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Exchange:
    """The end of a request's history."""

    chat: str | None  # the client's own id for the conversation
    turns: tuple[Turn, ...]  # the person's latest, with no reply between them
    before: Turn | None  # the turn before those
    answer: str  # and the reply to it
    previous: str | None  # the id of that reply, where the upstream keeps the history
    is_step: bool  # the model is already at work on these turns, as after a tool call

    @property
    def query(self) -> str:
        return self.turns[-1].words if self.turns else ""


@dataclass(frozen=True, slots=True)
class Seen:
    """The note on one turn."""

    key: str
    thread: str  # its conversation, unless the client names one
    after: str | None = None  # the thread of the turn that it followed
    opens: bool = False
    paused: bool = False
    answered: bool = False
    sent: int = 1
    said: int = 1  # how many of those times were no retry
    at: float = 0
    episode: str | None = None

    @property
    def id(self) -> str:
        return f"{self.key}:{self.said}"


class Chats:
    def __init__(
        self, store: Store, space: str | None, clock: Clock, add: Callable[..., list[Episode]]
    ) -> None:
        self._store, self._space, self._clock, self._add = store, space, clock, add

    def add_turns(self, exchange: Exchange) -> Seen:
        """Store those that are new. Returns the last, which a reply will answer."""
        last = self._followed(exchange)
        opens = last is None and not (exchange.chat and exchange.before)
        for turn in exchange.turns:
            is_asked = turn is exchange.turns[-1] and not exchange.is_step
            known = self._get("turn", turn.key)
            if known and not (is_asked and self._is_said_anew(known, last, exchange)):
                last = replace(known, sent=known.sent + is_asked)
            else:
                last = self._add_turn(turn, replace(self._place(turn, last), opens=opens), exchange)
            self._put(last, "turn", turn.key)
        if last is None and exchange.chat:  # a tool step, where the upstream keeps the history
            last = self._get("end", exchange.chat)
        return last or Seen("", _new_thread())

    def add_reply(self, exchange: Exchange, turn: Seen, text: str, id: str | None) -> None:
        """`id` is the upstream's, by which a later request may continue the reply."""
        if text and not turn.paused:
            own_id = f"{turn.id}:{fingerprint(text)}"
            reply = {"role": "assistant", "content": text, "id": own_id, "parent": turn.id}
            self._add(reply, exchange.chat or turn.thread)
        turn = replace(turn, answered=True)
        with self._store.writing():
            if id:
                self._put(turn, "response", id)
            if exchange.turns:
                self._put(turn, "turn", turn.key)
                self._put(turn, "reply", _reply_key(exchange.turns[-1], text))

    def _followed(self, exchange: Exchange) -> Seen | None:
        if before := exchange.before:
            replied = self._get("reply", _reply_key(before, exchange.answer))
            return replied or self._get("turn", before.key)
        return self._get("response", exchange.previous) if exchange.previous else None

    def _is_said_anew(self, known: Seen, last: Seen | None, exchange: Exchange) -> bool:
        """The same history is a retry, unless it is that of a chat which began since."""
        age = timedelta(seconds=self._clock().timestamp() - known.at)
        if known.paused:
            return known.opens and not exchange.chat and age > SITTING_GAP
        if not known.opens:
            return last is not None and not exchange.chat and last.thread != known.after
        if not known.answered:
            return age > SITTING_GAP
        return age > _REGENERATION or known.episode != self._store.episodes.last_said()

    def _place(self, turn: Turn, last: Seen | None) -> Seen:
        if last is None:
            return Seen(turn.key, _new_thread())
        end = self._get("end", last.thread)
        # A branch is an edit, unless two chats may have run alike up to there.
        is_another = end and end.key != last.key and (last.opens or last.sent > 1)
        return Seen(turn.key, _new_thread() if is_another else last.thread, last.thread)

    def _add_turn(self, turn: Turn, seen: Seen, exchange: Exchange) -> Seen:
        if known := self._get("turn", turn.key):
            seen = replace(seen, sent=known.sent + 1, said=known.said + 1)
        seen = replace(seen, paused=self._store.settings.paused, at=self._clock().timestamp())
        conversation = exchange.chat or seen.thread
        if not seen.paused:
            message = {"role": "user", "content": turn.words, "id": seen.id, "name": turn.name}
            seen = replace(seen, episode=self._add(message, conversation)[0].id)
        self._put(seen, "end", conversation)
        return seen

    def _get(self, *name: str) -> Seen | None:
        note: Any = self._store.notes.get(_NOTES, self._store.digest(self._space, *name))
        return Seen(**note) if note else None

    def _put(self, seen: Seen, *name: str) -> None:
        self._store.notes.put(_NOTES, self._store.digest(self._space, *name), asdict(seen))


def _new_thread() -> str:
    return f"chat:{secrets.token_hex(8)}"


def _reply_key(turn: Turn, reply: str) -> str:
    reply = reply.strip()
    return fingerprint(turn.words if len(reply) >= _DISTINCTIVE else turn.key, reply)
