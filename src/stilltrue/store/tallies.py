"""What reading leaves to be saved later, and what the user's chat model has cost."""

import threading
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from stilltrue.records import Event
from stilltrue.records.upkeep import Usage
from stilltrue.store.account import Account, ticks
from stilltrue.store.facts import Facts


class Tallies:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._unsaved: Counter[str] = Counter()
        self.offers: list[Event] = []  # check-ins that a context has offered, also unsaved
        self._lock = threading.Lock()

    def count_uses(self, ids: Iterable[str]) -> None:
        """Kept in memory until `save`, so that a search never waits for the disk."""
        with self._lock:
            self._unsaved.update(ids)

    def note_offer(self, offer: Event) -> None:
        with self._lock:
            self.offers = [*self.offers, offer]

    def save(self) -> None:
        with self._lock:
            unsaved, self._unsaved = self._unsaved, Counter()
            offers, self.offers = self.offers, []
        if not (unsaved or offers):
            return
        adding = "ON CONFLICT (owner, id) DO UPDATE SET count = uses.count + excluded.count"
        begun = False
        try:
            with self._account.writing():
                begun = True
                for offer in offers:
                    Facts(self._account).add_event(offer)
                self._account.insert("uses", ("id", "count"), unsaved.items(), adding)
        finally:
            if not begun:  # the store was busy, and they are kept for the next time
                with self._lock:
                    self._unsaved.update(unsaved)
                    self.offers = [*offers, *self.offers]

    def uses(self) -> Counter[str]:
        saved: dict[str, int] = dict(
            self._account.rows("SELECT id, count FROM uses WHERE owner = ?")
        )
        with self._lock:
            return Counter(saved) + self._unsaved

    def record_call(
        self, at: datetime, model: str, task: str, prompt: int, completion: int
    ) -> None:
        columns = "at", "model", "task", "prompt_tokens", "completion_tokens"
        self._account.insert("calls", columns, [(ticks(at), model, task, prompt, completion)])

    def usage(self) -> list[Usage]:
        sql = """SELECT model, task, count(*), sum(prompt_tokens), sum(completion_tokens)
                 FROM calls WHERE owner = ? GROUP BY model, task ORDER BY model, task"""
        return [
            Usage(model, task, *map(int, sums)) for model, task, *sums in self._account.rows(sql)
        ]

    def tokens_since(self, moment: datetime) -> int:
        """By all users together, since one key pays for them all."""
        sql = "SELECT sum(prompt_tokens + completion_tokens) FROM calls WHERE at > ?"
        return int(self._account.db.rows(sql, ticks(moment))[0][0] or 0)
