"""Store what was said, and queue the work on it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from stilltrue.arguments import parse
from stilltrue.consolidate.copies import FirstCopies
from stilltrue.consolidate.forgetting import Forgetting
from stilltrue.consolidate.versions import Versions
from stilltrue.errors import InputError
from stilltrue.importers.conversation import Conversation, Skipped
from stilltrue.records import REPORTED, Episode, Imported, Message, Scope
from stilltrue.records.times import on_its_day, undated
from stilltrue.store import Store
from stilltrue.store.account import ticks
from stilltrue.store.queue import BULK, IMPORTED

# An import commits this much at a time: enough to be quick, and brief enough to let others write.
_BATCH_MESSAGES, _BATCH_CHARACTERS = 500, 500_000
_MOST_REASONS = 1000
_LONGEST_SETBACK = timedelta(days=366)  # past this, it was the earlier clock that was wrong


def arrival(store: Store, now: datetime) -> datetime:
    """The time for what arrives now. It follows what came before, though the clock be set back."""
    last = store.episodes.last_written()
    return last + timedelta.resolution if last and now < last <= now + _LONGEST_SETBACK else now


def store_messages(
    store: Store,
    messages: Sequence[Message],
    forgetting: Forgetting | None = None,
    imported: bool = False,
) -> list[Episode]:
    """Each message as first stored. Without `forgetting`, no facts are taken from them."""
    requests = forgetting.hear(message.episode for message in messages) if forgetting else {}
    with store.writing():
        stored, added = store.episodes.add(messages)
        places = _import_places(added) if imported else {s: ticks(e.at) for s, e in added.items()}
        store.queue.add("index", places.items())
        if forgetting:
            # An import is read newest first, and what a request names may be in any older part.
            naming = (id for id, r in requests.items() if r and r.asks in ("named", "change"))
            named = set(naming if imported else ())
            places |= {seq: BULK for seq, episode in added.items() if episode.id in named}
            store.queue.add("consolidate", [p for p in places.items() if _may_state(added[p[0]])])
            forgetting.take(added.values(), requests)
    return stored


def _may_state(episode: Episode) -> bool:
    return episode.is_testimony or (episode.role == "user" and episode.origin == REPORTED)


def _import_places(episodes: dict[int, Episode]) -> dict[int, int]:
    """Newest conversation first, each from its start, and the user's turns before others."""
    ends: dict[str | None, int] = {}
    for episode in episodes.values():
        ends[episode.conversation] = max(ticks(episode.at), ends.get(episode.conversation, 0))
    return {
        seq: (IMPORTED if _may_state(episode) else BULK) - ends[episode.conversation]
        for seq, episode in episodes.items()
    }


def store_export(
    store: Store,
    forgetting: Forgetting,
    scope: Scope,
    path: Path,
    own_writing: bool,
    now: datetime,
    progress: Callable[[int], None] | None,
    me: str | None = None,
) -> Imported:
    from stilltrue.importers.export import read_export

    conversations = total = added = 0
    skipped: list[str] = []
    copies = FirstCopies(store, scope.space)
    versions = Versions(store, scope.space, now)

    def skip(reason: str) -> None:
        if len(skipped) <= _MOST_REASONS:
            skipped.append(reason if len(skipped) < _MOST_REASONS else "and more")

    def messages() -> Iterator[Message]:
        nonlocal conversations, total
        for result in read_export(path, own_writing, me, scope.user):
            if isinstance(result, Skipped):
                skip(result.reason)
                continue
            record = versions.take(result)
            conversations += 1
            if barred := copies.barred(record):
                skip(f"{record.id}: {len(barred)} passage(s) hold words that you erased or hid")
            repeats = barred | _stored_otherwise(store, scope, record)
            for fields in record.messages:
                if fields["id"] in repeats:
                    total += 1
                    continue
                try:
                    dated = fields | {"at": fields["at"] and on_its_day(fields["at"])}
                    [message] = parse(dated, scope, record.id, undated(now), now)
                except InputError as error:
                    skip(f"{record.id}: {str(error).partition(': ')[2]}")
                else:  # a forked conversation repeats the messages of its parent
                    yield replace(message, id_is_global=True)

    try:
        for batch in _batches(messages()):
            stored = store_messages(store, batch, forgetting, imported=True)
            total += len(batch)
            added += sum(kept is sent.episode for kept, sent in zip(stored, batch, strict=True))
            if progress:
                progress(len(batch))
    except InputError:
        if total:  # all that could be read is stored
            versions.settle()
        raise
    if total:
        versions.settle()
    copies.set_aside()
    if not total:
        raise InputError(f"{path} holds nothing to import. {'; '.join(skipped[:3])}".strip())
    return Imported(conversations, total, added, tuple(skipped))


def _stored_otherwise(store: Store, scope: Scope, record: Conversation) -> set[str]:
    """The ids of the messages whose words the store has by other ids."""
    others = [id for _, ids in record.same_words for id in ids]
    held = store.episodes.imported_as(scope.space, others)
    return {id for own, ids in record.same_words if all(map(held.get, ids)) for id in own}


def _batches(messages: Iterator[Message]) -> Iterator[list[Message]]:
    """Whole conversations, so that each is queued in its own order."""
    batch: list[Message] = []
    size = 0
    try:
        for message in messages:
            full = len(batch) >= _BATCH_MESSAGES or size >= _BATCH_CHARACTERS
            if full and message.episode.conversation != batch[-1].episode.conversation:
                yield batch
                batch, size = [], 0
            batch.append(message)
            size += len(message.episode.text)
    except InputError as error:
        if not batch:
            raise
        yield batch
        raise InputError(
            f"{error}. What came before that is stored, and will not be doubled."
        ) from None
    if batch:
        yield batch
