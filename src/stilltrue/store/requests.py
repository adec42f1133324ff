"""Requests to forget, as the rows of `withheld` that each one added."""

from collections.abc import Iterable
from typing import NamedTuple

from stilltrue.records import Asks, Bounds, Episode, new_id
from stilltrue.store.account import Account
from stilltrue.store.queue import Queue

# For a row `w`. A message that format 1 withheld has no request, and is undone by its own id.
IN_FORCE = """coalesce(w.asks, '') != 'undone' AND NOT EXISTS (SELECT 1 FROM withheld u
    WHERE u.owner = w.owner AND u.asks = 'undone' AND u.request = coalesce(w.request, w.episode)
      AND (w.request IS NOT NULL OR w.span_start IS NULL))"""
_JOINED = "FROM withheld w JOIN episodes e ON e.owner = w.owner AND e.id = w.episode"
_SWITCH = "(w.asks = 'on' OR (w.asks IN ('off', 'next', 'whole') AND w.episode = w.request))"
_COLUMNS = "episode", "span_start", "span_end", "request", "asks"


class Withheld(NamedTuple):
    request: str  # the id of the message that asked
    asks: Asks | None
    episode: str
    start: int | None
    end: int | None


class Requests:
    def __init__(self, account: Account) -> None:
        self._account = account

    def add(self, request: str, asks: Asks, hidden: Iterable[tuple[str, Bounds | None]]) -> None:
        """Withhold spans or whole messages. A repeat adds nothing."""
        sql = f"""SELECT {", ".join(_COLUMNS)} FROM withheld
                  WHERE owner = ? AND request = ? AND episode IN"""
        rows = [(id, *(span or (None, None)), request, asks) for id, span in dict.fromkeys(hidden)]
        with self._account.writing():
            known = set(self._account.rows_among(sql, {row[0] for row in rows}, request))
            self._account.insert("withheld", _COLUMNS, [row for row in rows if row not in known])

    def exclude(self, topic: str, episode: str, span: Bounds) -> None:
        """Withhold words for as long as their topic is excluded."""
        row = episode, *span, new_id(topic), "topic"
        with self._account.writing():
            self._account.insert("withheld", _COLUMNS, [row])

    def include(self, topic: str) -> None:
        """Bring back the words on a topic, and queue their messages to be read again."""
        account = self._account
        sql = f"""SELECT w.request, e.id, e.seq, e.at {_JOINED}
            WHERE w.owner = ? AND w.asks = 'topic' AND e.text IS NOT NULL AND {IN_FORCE}"""
        with account.writing():
            if own := [row for row in account.rows(sql) if row[0].rpartition("_")[0] == topic]:
                undone = [(id, None, None, request, "undone") for request, id, _, _ in own]
                account.insert("withheld", _COLUMNS, undone)
                Queue(account).add("consolidate", [(seq, at) for _, _, seq, at in own])
                account.begin_generation()

    def was_taken(self, request: str) -> bool:
        """Whether the message has been acted on as a request, even if that was since undone."""
        sql = "SELECT 1 FROM withheld WHERE owner = ? AND request = ? LIMIT 1"
        return bool(self._account.rows(sql, request))

    def any_switch(self) -> bool:
        """Whether the user has ever gone off the record."""
        sql = "SELECT 1 FROM withheld WHERE owner = ? AND asks IN ('off', 'next', 'whole') LIMIT 1"
        return bool(self._account.rows(sql))

    def last_switch(self, before: Episode) -> tuple[str, Asks] | None:
        """The request that last took its conversation off the record, or "on" if that has ended."""
        sql = f"""SELECT w.request, w.asks {_JOINED} WHERE w.owner = ? AND {_SWITCH} AND {IN_FORCE}
            AND e.text IS NOT NULL AND coalesce(e.conversation, '') = ?
            AND coalesce(e.space, '') = ?
            AND e.seq < (SELECT seq FROM episodes WHERE owner = w.owner AND id = ?)
            ORDER BY e.seq DESC LIMIT 1"""
        found = self._account.rows(sql, before.conversation or "", before.space or "", before.id)
        return (found[0][0], found[0][1]) if found else None

    def in_force(self, request: str | None = None) -> list[Withheld]:
        """Those of one request, or of all, with the user's messages that format 1 withheld."""
        unexplained = """w.request IS NULL AND w.span_start IS NULL AND e.role = 'user'
            AND coalesce(e.origin, 'chat') IN ('chat', 'user', 'import', 'journal')"""
        one = "AND (w.request = ? OR (w.request IS NULL AND w.episode = ?))" if request else ""
        sql = f"""SELECT coalesce(w.request, w.episode), w.asks, w.episode, w.span_start, w.span_end
            {_JOINED} WHERE w.owner = ? {one} AND e.text IS NOT NULL AND {IN_FORCE}
            AND (w.asks != 'topic' OR ({unexplained})) ORDER BY w.seq"""
        return list(map(Withheld._make, self._account.rows(sql, *[request] * 2 * bool(request))))

    def undo(self, request: str) -> None:
        """Bring back what it withheld, and queue the messages that may now give facts."""
        account = self._account
        with account.writing():
            ids = {row.episode for row in self.in_force(request)}
            account.insert("withheld", _COLUMNS, [(request, None, None, request, "undone")])
            unread = """SELECT seq, at FROM episodes e WHERE owner = ? AND role = 'user' AND (id = ?
                OR NOT EXISTS (SELECT 1 FROM events v WHERE v.owner = e.owner AND v.episode = e.id))
                AND id IN"""
            rows = [("consolidate", *row) for row in account.rows_among(unread, ids, request)]
            account.insert("queue", ("task", "item", "place"), rows, "ON CONFLICT DO NOTHING")
            account.begin_generation()
