"""Check a memory's store, models, configuration and work, and say how to mend each."""

from collections import deque
from collections.abc import Callable, Iterator

from stilltrue import config
from stilltrue.engine import Engine
from stilltrue.errors import StilltrueError
from stilltrue.records.upkeep import Check
from stilltrue.store import Store, erasure, tables

_REPAIR = "Run `stilltrue doctor --repair`, which rebuilds every index from the log."
_DAMAGED = (
    f"Copy the file first. {_REPAIR} If the damage stays, go back to a backup or an export, "
    "or see docs/safekeeping.md on saving what can be read."
)
_MISPLACED = "Move the store to a local disk, or share it through PostgreSQL (docs/postgresql.md)."
_LINGERING = (
    "Close other programs that read the store, see that the disk has room, and run this again."
)
_MODELS = "Connect once so that they can be downloaded, or set STILLTRUE_MODELS to their folder."
_CHAT = "Start the model's server, and check the model, url and key (docs/chat-model.md)."
_FAILED = "`stilltrue status` gives each cause. `stilltrue consolidate` tries them again."


def examine(engine: Engine, store: Store) -> Iterator[Check]:
    checks: list[tuple[str, Callable[[], tuple[bool, str]], str]] = [
        ("store", lambda: _integrity(store), _DAMAGED),
        ("place", lambda: _place(store), _MISPLACED),
        ("indexes", lambda: _indexes(store), _REPAIR),
        ("erasure", lambda: _erasure(store), _LINGERING),
        ("configuration", _configuration, "Correct that setting."),
        ("models", lambda: _models(engine), _MODELS),
        ("chat model", lambda: _chat_model(engine), _CHAT),
        ("work", lambda: _work(store), _FAILED),
    ]
    for name, check, remedy in checks:
        try:
            ok, detail = check()
        except StilltrueError as error:
            ok, detail = False, str(error)
        yield Check(name, ok, detail, "" if ok else remedy)


def _integrity(store: Store) -> tuple[bool, str]:
    damage = store.db.damage()
    for table in () if damage else tables.TABLES:
        deque(tables.read(store, table), maxlen=0)  # the database's checks do not look within text
    return not damage, f"{store.db.name}: {'; '.join(damage[:3]) or 'intact'}"


def _place(store: Store) -> tuple[bool, str]:
    hazards = store.db.hazards()
    return not hazards, "; ".join(filter(None, [*hazards, store.db.caution()])) or "no known risk"


def _indexes(store: Store) -> tuple[bool, str]:
    lacking = tables.unindexed(store)
    return not lacking, f"{lacking:,} entries are missing" if lacking else "complete"


def _erasure(store: Store) -> tuple[bool, str]:
    unfinished = erasure.is_unfinished(store.db)
    return not unfinished, "erased words may still be on disk" if unfinished else "none unfinished"


def _configuration() -> tuple[bool, str]:
    if upstream := config.settings("proxy").get("upstream"):
        config.checked_url(upstream)
    path = config.config_path()
    return True, f"{path}: {'valid' if path.exists() else 'absent, and not needed'}"


def _models(engine: Engine) -> tuple[bool, str]:
    engine.models.warm(everything=True)
    return True, "all of them load"


def _chat_model(engine: Engine) -> tuple[bool, str]:
    if engine.chat is None:
        return True, "none is configured, and none is needed"
    engine.chat.complete([{"role": "user", "content": "Say OK."}], 2)
    return True, f"{engine.chat.model.model} answers"


def _work(store: Store) -> tuple[bool, str]:
    backlog = store.queue.backlog()
    waiting = backlog.unindexed + backlog.unconsolidated + backlog.for_model
    detail = f"{waiting:,} waiting, {len(backlog.failed):,} failed"
    return not backlog.failed, detail + "".join(f": {first.error}" for first in backlog.failed[:1])
