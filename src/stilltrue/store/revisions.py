"""Which stored words a later version of their file has replaced, or has brought back."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from stilltrue.store.account import Account, ticks

# "doubted": the later file may be another of the same name, and no version of this one.
Revised = Literal["superseded", "doubted", "restored"]


class Revision(NamedTuple):
    seq: int
    episode: str
    episode_seq: int
    action: Revised
    at: int


class Revisions:
    def __init__(self, account: Account) -> None:
        self._account = account

    def add(self, changes: Mapping[str, Revised], at: datetime) -> None:
        rows = [(episode, action, ticks(at)) for episode, action in changes.items()]
        self._account.insert("revisions", ("episode", "action", "at"), rows)

    def after(self, seq: int) -> list[Revision]:
        sql = """SELECT r.seq, e.id, e.seq, r.action, r.at
                 FROM revisions r JOIN episodes e ON e.owner = r.owner AND e.id = r.episode
                 WHERE r.owner = ? AND r.seq > ? ORDER BY r.seq"""
        return list(map(Revision._make, self._account.rows(sql, seq)))

    def standing(self) -> dict[str, Revised]:
        """The last word on each episode that has had one."""
        return {each.episode: each.action for each in self.after(0)}
