"""Recall and record for a proxied chat. Whatever befalls the memory, the chat goes on."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from stilltrue import Memory, StilltrueError
from stilltrue.records import SITTING_GAP
from stilltrue.server.exchange import Exchange, read_reply
from stilltrue.text.wrappers import with_context

_log = logging.getLogger("stilltrue")
Result = TypeVar("Result")

FAILURE_HEADER = "X-Stilltrue-Failure"
# How long a chat waits for its memory before it goes on without.
RECALL_SECONDS, RECORD_SECONDS = 10, 2


class Recorder:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.failures: dict[str, str] = {}  # by user: why memory failed in their last chat
        self._writes: dict[str, asyncio.Task[None]] = {}  # by user: the last, which awaits the rest

    async def finish(self) -> None:
        await asyncio.gather(*self._writes.values())

    async def recall(
        self, memory: Memory, exchange: Exchange, messages: Sequence[dict[str, Any]]
    ) -> list[dict[str, Any]] | None:
        self.failures.pop(memory.user, None)
        await self.written(memory)
        try:
            recalling = self._attempt(
                memory, lambda: memory.context(exchange.query, self._budget, hurry=True)
            )
            context = await asyncio.wait_for(recalling, RECALL_SECONDS)
        except TimeoutError:
            self._fail(memory, f"Recall took more than {RECALL_SECONDS} s.")
            return None
        return with_context(messages, context) if context and context.sources else None

    def write(self, memory: Memory, write: Callable[[], object]) -> None:
        """In order, and to the end even if the client goes away."""
        before = self._writes.get(memory.user)

        async def in_turn() -> None:
            if before:
                await before
            await self._attempt(memory, write)
            if self._writes[memory.user] is asyncio.current_task():
                del self._writes[memory.user]

        self._writes[memory.user] = asyncio.create_task(in_turn())

    async def written(self, memory: Memory) -> None:
        if writing := self._writes.get(memory.user):
            await asyncio.wait([writing], timeout=RECORD_SECONDS)

    async def _attempt(self, memory: Memory, work: Callable[[], Result]) -> Result | None:
        try:
            return await asyncio.to_thread(work)
        except Exception as error:  # noqa: BLE001
            self._fail(
                memory, str(error) if isinstance(error, StilltrueError) else type(error).__name__
            )
            return None

    def _fail(self, memory: Memory, cause: str) -> None:
        self.failures[memory.user] = cause
        _log.error("A chat went on without its memory: %s", cause)

    def failure_header(self, memory: Memory) -> dict[str, str]:
        cause = self.failures.get(memory.user)
        return {FAILURE_HEADER: " ".join(ascii(cause)[1:-1].split())[:500]} if cause else {}


class Record:
    """What is kept of one exchange. Each part is kept once, however often that is asked for."""

    def __init__(self, recorder: Recorder, memory: Memory, exchange: Exchange | None) -> None:
        self._recorder, self._memory = recorder, memory
        self._unanswered = self._unkept = exchange

    def keep_turns(self) -> None:
        exchange, self._unkept = self._unkept, None
        if exchange and exchange.new_turns:
            self._recorder.write(self._memory, lambda: self._add_turns(exchange))

    async def keep_reply(self, body: bytes, streamed: bool) -> None:
        self.keep_turns()
        memory, exchange, self._unanswered = self._memory, self._unanswered, None
        if exchange and (text := read_reply(body, streamed)):
            id = f"{exchange.key}:{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"
            reply = {"role": "assistant", "content": text, "id": id, "parent": exchange.key}
            self._recorder.write(memory, lambda: memory.add(reply, exchange.conversation))
        if exchange:
            await self._recorder.written(memory)

    def _add_turns(self, exchange: Exchange) -> None:
        memory = self._memory
        [*_, stored] = memory.add(exchange.new_turns, exchange.conversation)
        # The same opening words on another day open another chat. They are no retry.
        if exchange.opens and (age := memory.now() - stored.learned_at) > SITTING_GAP:
            again = exchange.new_turns[0] | {"id": f"{exchange.key}:{age // SITTING_GAP}"}
            memory.add(again, exchange.conversation)
