"""A file that is imported again as own writing. Its first copy is set aside, and never erased."""

import re
from functools import cached_property

from stilltrue.importers.conversation import Conversation, SameWords
from stilltrue.store import Store
from stilltrue.text.plain import overwritten, sentences


class FirstCopies:
    def __init__(self, store: Store, space: str | None) -> None:
        self._store, self._space = store, space
        self._replaced: list[SameWords] = []  # the new messages' own ids, and the old episodes'

    def barred(self, record: Conversation) -> set[str]:
        """The ids of the messages that would bring back words erased or hidden in the first copy.

        A passage that the user has touched in that way stays in use, for the rest of its words.
        """
        held = self._stored([id for pair in record.replaces for ids in pair for id in ids])
        texts, barred = {each["id"]: each["content"] for each in record.messages}, set()
        for own, others in record.replaces:
            first = tuple(held[id] for id in others if id in held)
            if first and self._touched.keys().isdisjoint(first):
                self._replaced.append((own, first))
            elif first:
                left = _words(" ".join(self._left_of(first)))
                new = (id for id in own if id in texts and id not in held)
                barred |= {id for id in new if not _is_within(texts[id], left)}
        return barred

    def set_aside(self) -> None:
        """Once the new messages are stored. A copy that a fact cites stays in use."""
        if not self._replaced:
            return
        store = self._store
        with store.writing():
            for own, first in self._replaced:
                new, cited = self._stored(list(own)), store.copies.cited(first)
                if len(new) == len(set(own)):
                    store.copies.add([id for id in first if id not in cited], new.values())

    def _stored(self, given: list[str]) -> dict[str, str]:
        return self._store.episodes.imported_as(self._space, given)

    @cached_property
    def _touched(self) -> dict[str, list[tuple[int, int | None]]]:
        """The episodes that have lost words, with the spans that are only withheld."""
        episodes = self._store.episodes
        found: dict[str, list[tuple[int, int | None]]] = {
            id: [] for ids in episodes.erased() for id in ids
        }
        for _, id, _, start, end in episodes.withheld(0):
            found.setdefault(id, []).append((start or 0, end))
        return found

    def _left_of(self, ids: tuple[str, ...]) -> list[str]:
        return [
            overwritten(e.text, [(a, b or len(e.text)) for a, b in self._touched.get(id, ())])
            for id, e in self._store.episodes.by_id(ids).items()
        ]


def _is_within(text: str, words: str) -> bool:
    return all(_words(text[start:end]) in words for start, end in sentences(text))


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text), ""])
