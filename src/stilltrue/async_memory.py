"""`Memory` for asyncio. Each verb runs the one implementation on a worker thread."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from stilltrue.memory import Memory
from stilltrue.records import Grant

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _threaded(
    verb: Callable[Concatenate[Memory, Arguments], Result],
) -> Callable[Concatenate["AsyncMemory", Arguments], Coroutine[Any, Any, Result]]:
    async def run(
        self: "AsyncMemory", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await asyncio.to_thread(verb, self.sync, *args, **kwargs)

    functools.update_wrapper(run, verb)
    return run


class AsyncMemory:
    """Takes the arguments of `Memory`, or a `Memory` to wrap. Properties are read from it."""

    def __init__(self, store: Any = None, *args: Any, **options: Any) -> None:
        self.sync = store if isinstance(store, Memory) else Memory(store, *args, **options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    def __getattr__(self, name: str) -> Any:
        if isinstance(getattr(Memory, name, None), property):
            return getattr(self.sync, name)
        raise AttributeError(f"AsyncMemory has no attribute {name!r}")

    def scoped(self, user: str | None = None, space: str | Literal[False] | None = False) -> Self:
        return type(self)(self.sync.scoped(user, space))

    def restricted(self, grant: Grant | None = None, agent: str | None = None) -> Self:
        return type(self)(self.sync.restricted(grant, agent))

    async def for_person(self, id: str) -> Self:
        return type(self)(await asyncio.to_thread(self.sync.for_person, id))

    add = _threaded(Memory.add)
    audit = _threaded(Memory.audit)
    backlog = _threaded(Memory.backlog)
    backup = _threaded(Memory.backup)
    check_ins = _threaded(Memory.check_ins)
    chats = _threaded(Memory.chats)
    claim = _threaded(Memory.claim)
    close = _threaded(Memory.close)
    confirm = _threaded(Memory.confirm)
    consolidate = _threaded(Memory.consolidate)
    context = _threaded(Memory.context)
    conversation = _threaded(Memory.conversation)
    conversations = _threaded(Memory.conversations)
    correct = _threaded(Memory.correct)
    decisions = _threaded(Memory.decisions)
    doctor = _threaded(Memory.doctor)
    effects = _threaded(Memory.effects)
    erase = _threaded(Memory.erase)
    exclude = _threaded(Memory.exclude)
    export = _threaded(Memory.export)
    facts = _threaded(Memory.facts)
    forecast = _threaded(Memory.forecast)
    forgotten = _threaded(Memory.forgotten)
    grant = _threaded(Memory.grant)
    granted = _threaded(Memory.granted)
    grants = _threaded(Memory.grants)
    heal = _threaded(Memory.heal)
    import_export = _threaded(Memory.import_export)
    include = _threaded(Memory.include)
    index = _threaded(Memory.index)
    inferences = _threaded(Memory.inferences)
    links = _threaded(Memory.links)
    lived = _threaded(Memory.lived)
    lock = _threaded(Memory.lock)
    merge = _threaded(Memory.merge)
    move_to = _threaded(Memory.move_to)
    now = _threaded(Memory.now)
    pause = _threaded(Memory.pause)
    people = _threaded(Memory.people)
    preview_erase = _threaded(Memory.preview_erase)
    rebuild = _threaded(Memory.rebuild)
    reread = _threaded(Memory.reread)
    reindex = _threaded(Memory.reindex)
    reject = _threaded(Memory.reject)
    remember = _threaded(Memory.remember)
    report = _threaded(Memory.report)
    resume = _threaded(Memory.resume)
    retract = _threaded(Memory.retract)
    revert = _threaded(Memory.revert)
    review = _threaded(Memory.review)
    revoke = _threaded(Memory.revoke)
    search = _threaded(Memory.search)
    settle = _threaded(Memory.settle)
    sleep = _threaded(Memory.sleep)
    spaces = _threaded(Memory.spaces)
    transcript = _threaded(Memory.transcript)
    undo = _threaded(Memory.undo)
    unlock = _threaded(Memory.unlock)
    usage = _threaded(Memory.usage)
    users = _threaded(Memory.users)
    warm = _threaded(Memory.warm)
    why = _threaded(Memory.why)
