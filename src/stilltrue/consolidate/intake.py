"""Store what was said, and queue the work on it."""

import os
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from stilltrue.errors import InputError
from stilltrue.language.voice import asks_to_forget, points_back
from stilltrue.records import Episode, Imported, Message, Scope
from stilltrue.sources import Skipped, read_export
from stilltrue.sources.messages import parse
from stilltrue.store.queries import Store


def store_messages(store: Store, user: str, messages: Sequence[Message]) -> list[Episode]:
    stored = []
    with store.db.transaction():
        for message in messages:
            episode = message.episode
            stored.append(store.add_episode(user, message, consolidate=episode.is_testimony))
            # The plainest requests take effect at once. The reader finds the others later.
            own = stored[-1] is episode and episode.is_testimony and not episode.speaker
            if own and asks_to_forget(episode.text):
                store.withhold_turn(user, episode, and_previous=points_back(episode.text))
    return stored


def store_export(
    store: Store,
    scope: Scope,
    path: str | os.PathLike[str],
    now: datetime,
    progress: Callable[[int], None] | None,
) -> Imported:
    conversations = total = added = 0
    skipped = []
    for record in read_export(Path(path).expanduser()):
        if isinstance(record, Skipped):
            skipped.append(record.reason)
            continue
        messages = []
        for fields in record.messages:
            try:
                messages += parse(fields, scope, record.id, now, now)
            except InputError as error:
                skipped.append(f"{record.id}: {str(error).partition(': ')[2]}")
        stored = store_messages(store, scope.user, messages)
        conversations, total = conversations + 1, total + len(messages)
        added += sum(kept is sent.episode for kept, sent in zip(stored, messages, strict=True))
        if progress:
            progress(len(messages))
    if not conversations:
        raise InputError(f"{path} holds nothing to import. {'; '.join(skipped[:3])}".strip())
    return Imported(conversations, total, added, tuple(skipped))
