"""Recall and record for a proxied chat. Whatever befalls the memory, the chat goes on."""

import asyncio
import logging
from collections.abc import Callable
from typing import TypeVar

from stilltrue import Context, Memory, StilltrueError
from stilltrue.consolidate.chats import Exchange, Seen
from stilltrue.server.protocols import Reply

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

    async def recall(self, memory: Memory, exchange: Exchange) -> Context | None:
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
        return context if context and context.sources else None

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
        self._turn: Seen | None = None

    def keep_turns(self) -> None:
        exchange, self._unkept = self._unkept, None
        if exchange:
            self._recorder.write(self._memory, lambda: self._add_turns(exchange))

    async def keep_reply(self, reply: Reply) -> None:
        self.keep_turns()
        exchange, self._unanswered = self._unanswered, None
        if exchange:
            if reply.finished and not reply.failed:
                self._recorder.write(self._memory, lambda: self._add_reply(exchange, reply))
            await self._recorder.written(self._memory)

    def _add_turns(self, exchange: Exchange) -> None:
        self._turn = self._memory.chats().add_turns(exchange)

    def _add_reply(self, exchange: Exchange, reply: Reply) -> None:
        if self._turn:  # else storing it failed, and that is reported
            self._memory.chats().add_reply(exchange, self._turn, reply.text, reply.id)
