"""Wordings by the user's chat model. Each is recorded, so that a rebuild need not ask again."""

from typing import Any

from stilltrue.records import BUILT_IN
from stilltrue.store import Store
from stilltrue.store.inferences import Entry

NOTE = "wording"
WORDED = ("abstraction", "summary")
Attempt = dict[str, Any]  # model, text, faults, reverted


def key_of(store: Store, entry: Entry) -> str:
    """Only new evidence makes a new key. Being read never earns another rewrite."""
    return store.digest(entry.id, entry.draft, entry.sources)


def attempts(store: Store, entry: Entry) -> list[Attempt]:
    note = store.notes.get(NOTE, key_of(store, entry)) if entry.kind in WORDED else None
    return list(note["attempts"]) if note else []


def worded(store: Store, entry: Entry) -> Entry:
    """With the latest wording that passed the guard and stands, or else its own."""
    for attempt in reversed(attempts(store, entry)):
        if not attempt["faults"] and not attempt["reverted"]:
            return entry._replace(text=attempt["text"], author=attempt["model"])
    return entry._replace(text=entry.draft, author=BUILT_IN)


def record(store: Store, entry: Entry, model: str, text: str, faults: list[str]) -> None:
    """Within a write."""
    attempt = {"model": model, "text": text, "faults": faults, "reverted": False}
    note = {"id": entry.id, "space": entry.space, "attempts": [*attempts(store, entry), attempt]}
    store.notes.put(NOTE, key_of(store, entry), note, entry.sources.split())
    store.inferences.put(worded(store, entry))


def revert(store: Store, model: str, space: str | None) -> int | None:
    """How many texts changed. None if the model never worded any. No space means all of them."""
    changed, found = 0, False
    with store.writing():
        for key, note in store.notes.all(NOTE).items():
            own = [each for each in note["attempts"] if each["model"] == model]
            if not own or (space and note["space"] not in (None, space)):
                continue
            found = True
            for attempt in own:
                attempt["reverted"] = True
            store.notes.put(NOTE, key, note)
            if (entry := store.inferences.get(note["id"])) and entry != worded(store, entry):
                store.inferences.put(worded(store, entry))
                changed += 1
    return changed if found else None
