"""Messages, their word index, and the words that the user has withheld."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.records import SITTING_GAP, Episode, Message
from stilltrue.records.lived import LIVED
from stilltrue.store.account import Account, ticks, time_of
from stilltrue.store.database import Row
from stilltrue.store.episode_features import FEATURES, features_of
from stilltrue.store.requests import IN_FORCE
from stilltrue.text.secrets import without_secrets
from stilltrue.text.terms import terms

_COLUMNS = "id, text, role, at, learned_at, speaker, conversation, space, parent, origin, metadata"
_SELECT = f"SELECT seq, {_COLUMNS} FROM episodes WHERE owner = ?"
_LONGEST_TERM, _LONGEST_PATTERN = 64, 200


def _episode(row: Row) -> Episode:
    _, id, text, role, at, learned_at, *labels, metadata = row
    details: Row = (*labels, json.loads(metadata) if metadata else {})
    return Episode(id, text or "", role, time_of(at), time_of(learned_at), *details)


def _values(episode: Episode) -> Row:
    times = ticks(episode.at), ticks(episode.learned_at)
    labels = episode.speaker, episode.conversation, episode.space, episode.parent, episode.origin
    metadata = json.dumps(episode.metadata) if episode.metadata else None
    return episode.id, episode.text, episode.role, *times, *labels, metadata


def _has_all(metadata: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """To Python, True equals 1. To JSON it does not."""
    return all(
        key in metadata
        and metadata[key] == value
        and isinstance(metadata[key], bool) == isinstance(value, bool)
        for key, value in wanted.items()
    )


class Episodes:
    def __init__(self, account: Account) -> None:
        self._account = account

    def add(self, messages: Sequence[Message]) -> tuple[list[Episode], dict[int, Episode]]:
        """Each message as first stored, and the new ones by their `seq`."""
        account = self._account
        with account.writing():
            digests = [self._digest(message) for message in messages]
            sql = f"SELECT digest, {_COLUMNS} FROM episodes WHERE owner = ? AND digest IN"
            known = {
                row[0]: _episode(row) for row in account.rows_among(sql, filter(None, digests))
            }
            stored, fresh = [], []
            for message, digest in zip(messages, digests, strict=True):
                stored.append(known.setdefault(digest or message.episode.id, message.episode))
                if stored[-1] is message.episode:
                    fresh.append((message.episode, digest))
            rows = [(*_values(episode), digest) for episode, digest in fresh]
            account.insert("episodes", [*_COLUMNS.split(", "), "digest"], rows)
            seqs = self.seqs(episode.id for episode, _ in fresh)
            added = {seqs[episode.id]: episode for episode, _ in fresh}
            self.index(added)
        return stored, added

    def imported_as(self, space: str | None, given: Iterable[str]) -> dict[str, str]:
        """The episode, erased or not, that was imported under each of these ids."""
        asked = {self._account.digest(space, id): id for id in given}
        sql = "SELECT digest, id FROM episodes WHERE owner = ? AND digest IN"
        return {asked[digest]: id for digest, id in self._account.rows_among(sql, asked)}

    def _digest(self, message: Message) -> str | None:
        episode, given = message.episode, message.given_id
        within = () if message.id_is_global else (episode.conversation,)
        return given and self._account.digest(episode.space, *within, given)

    def index(self, episodes: Mapping[int, Episode]) -> None:
        account = self._account
        features, entries = [], []
        for seq, episode in episodes.items():
            text = without_secrets(episode.text)
            features.append((seq, features_of(seq, episode, text != episode.text)))
            entries.append((seq, list({term[:_LONGEST_TERM] for term in terms(text)})))
        replacing = "ON CONFLICT (owner, episode) DO UPDATE SET data = excluded.data"
        account.insert("outlines", ("episode", "data"), features, replacing)
        account.db.index_terms(account.owner, entries)

    def seqs(self, ids: Iterable[str]) -> dict[str, int]:
        sql = "SELECT id, seq FROM episodes WHERE owner = ? AND id IN"
        return dict(self._account.rows_among(sql, ids))

    def cited(self, seqs: Iterable[int]) -> set[str]:
        """The ids of those of these episodes that an event of any fact cites."""
        sql = """SELECT id FROM episodes e WHERE owner = ? AND EXISTS
            (SELECT 1 FROM events v WHERE v.owner = e.owner AND v.episode = e.id) AND seq IN"""
        return {id for (id,) in self._account.rows_among(sql, seqs)}

    def with_metadata(self, ids: Iterable[str]) -> dict[str, Episode]:
        """Those of these that have any."""
        rows = self._account.rows_among(f"{_SELECT} AND metadata IS NOT NULL AND id IN", ids)
        return {row[1]: _episode(row) for row in rows}

    def tagged(self, wanted: Mapping[str, Any]) -> list[int]:
        """The `seq` of each whose metadata has all of these keys, with equal values."""
        # The text of the JSON rules out most rows, which then need no parsing.
        key, value = min(wanted.items(), key=lambda item: not isinstance(item[1], str))
        text = f"{json.dumps(key)}: {json.dumps(value) * isinstance(value, str)}"[:_LONGEST_PATTERN]
        sql = "SELECT seq, metadata FROM episodes WHERE owner = ? AND metadata LIKE ? ESCAPE '!'"
        rows = self._account.rows(sql, "%" + re.sub("([!%_])", r"!\1", text) + "%")
        return [seq for seq, metadata in rows if _has_all(json.loads(metadata), wanted)]

    def by_id(self, ids: Iterable[str], but_origins: Sequence[str] = ()) -> dict[str, Episode]:
        """Those that are not erased, in the order given."""
        return self._among("id", 1, list(ids), but_origins)

    def by_seq(self, seqs: Iterable[int]) -> dict[int, Episode]:
        return self._among("seq", 0, list(seqs))

    def _among(
        self, column: str, place: int, keys: list[Any], but_origins: Sequence[str] = ()
    ) -> dict[Any, Episode]:
        kept = "text IS NOT NULL" + " AND coalesce(origin, '') != ?" * len(but_origins)
        rows = self._account.rows_among(f"{_SELECT} AND {kept} AND {column} IN", keys, *but_origins)
        found = {row[place]: row for row in rows}
        return {key: _episode(found[key]) for key in keys if key in found}

    def pages(self, after: int = 0) -> Iterator[dict[int, Episode]]:
        """Every episode that is not erased, in the order stored."""
        sql = f"{_SELECT} AND seq > ? AND text IS NOT NULL ORDER BY seq"
        for rows in self._account.pages(sql, after):
            yield {row[0]: _episode(row) for row in rows}

    def of_origin(self, origin: str) -> list[Episode]:
        sql = f"{_SELECT} AND origin = ? AND text IS NOT NULL ORDER BY seq"
        return [_episode(row) for row in self._account.rows(sql, origin)]

    def before(self, episode: Episode, limit: int) -> list[Episode]:
        """The turns that precede it in its conversation, latest first."""
        named = [episode.conversation] if episode.conversation else []
        sql = f"""{_SELECT} AND conversation {"= ?" if named else "IS NULL"}
            AND coalesce(space, '') = ? AND at <= ? AND text IS NOT NULL
            AND seq < (SELECT seq FROM episodes WHERE owner = ? AND id = ?)
            ORDER BY seq DESC LIMIT ?"""
        values = episode.space or "", ticks(episode.at), self._account.owner, episode.id, limit
        return [_episode(row) for row in self._account.rows(sql, *named, *values)]

    def alongside(self, episode: Episode) -> list[Episode]:
        """All of its conversation or, where it has none, of the hours around it."""
        around = [ticks(episode.at + gap) for gap in (-SITTING_GAP, SITTING_GAP)]
        named = episode.conversation is not None
        sql = f"""{_SELECT} AND coalesce(space, '') = ? AND text IS NOT NULL AND conversation
                  {"= ?" if named else "IS NULL AND at BETWEEN ? AND ?"} ORDER BY seq"""
        values = [episode.conversation] if named else around
        return list(map(_episode, self._account.rows(sql, episode.space or "", *values)))

    def prompt_of(self, reply: Episode) -> Episode | None:
        """The user's turn that a reply names as its parent, or else the last before it."""
        account = self._account
        if reply.parent:
            digests = (self._digest(Message(reply, reply.parent, wide)) for wide in (False, True))
            sql = f"{_SELECT} AND role = 'user' AND text IS NOT NULL AND digest IN"
            for row in account.rows_among(sql, digests):
                return _episode(row)
        named = [reply.conversation] if reply.conversation else []
        sql = f"""{_SELECT} AND conversation {"= ?" if named else "IS NULL"} AND role = 'user'
            AND coalesce(space, '') = ? AND text IS NOT NULL
            AND seq < (SELECT seq FROM episodes WHERE owner = ? AND id = ?)
            ORDER BY seq DESC LIMIT 1"""
        found = map(_episode, account.rows(sql, *named, reply.space or "", account.owner, reply.id))
        return next((each for each in found if named or reply.at - each.at <= SITTING_GAP), None)

    def recent(self, episode: Episode, limit: int) -> list[Episode]:
        """Those stored just before it, in any conversation, less the sealed ones."""
        sql = f"""{_SELECT} AND text IS NOT NULL AND coalesce(origin, '') != '{LIVED}'
            AND seq < (SELECT seq FROM episodes WHERE owner = ? AND id = ?)
            ORDER BY seq DESC LIMIT ?"""
        return list(map(_episode, self._account.rows(sql, self._account.owner, episode.id, limit)))

    def last_learned(self) -> float:
        """When the latest was stored, in Unix seconds. Zero if there is none."""
        sql = "SELECT learned_at FROM episodes WHERE owner = ? ORDER BY seq DESC LIMIT 1"
        return next((time_of(int(at)).timestamp() for (at,) in self._account.rows(sql)), 0)

    def last_written(self) -> datetime | None:
        """When the latest message, or the latest event of any fact, was stored."""
        sql = """SELECT (SELECT learned_at FROM episodes WHERE owner = ? ORDER BY seq DESC LIMIT 1),
                 (SELECT recorded_at FROM events WHERE owner = ? ORDER BY seq DESC LIMIT 1)"""
        [times] = self._account.rows(sql, self._account.owner)
        return time_of(max((int(at) for at in times if at is not None), default=None))

    def last_seq(self) -> int:
        return int(self._account.rows("SELECT max(seq) FROM episodes WHERE owner = ?")[0][0] or 0)

    def outline(self, space: str | None, conversation: str) -> dict[str, tuple[int, int]]:
        """The `seq` and the time of each of a conversation's messages, by id."""
        sql = """SELECT id, seq, at FROM episodes
                 WHERE owner = ? AND conversation = ? AND coalesce(space, '') = ?"""
        return {id: (seq, at) for id, seq, at in self._account.rows(sql, conversation, space or "")}

    def last_said(self) -> str | None:
        """The id of the latest user message, erased or not."""
        sql = "SELECT id FROM episodes WHERE owner = ? AND role = 'user' ORDER BY seq DESC LIMIT 1"
        return next((id for (id,) in self._account.rows(sql)), None)

    def spaces(self) -> list[str]:
        sql = """SELECT DISTINCT space FROM episodes
                 WHERE owner = ? AND space IS NOT NULL AND text IS NOT NULL ORDER BY space"""
        return [space for (space,) in self._account.rows(sql)]

    def erased(self) -> tuple[set[str], set[str]]:
        """Those that were erased whole, and those that lost some words."""
        sql = """SELECT e.id, e.text IS NULL FROM erasures x
                 JOIN episodes e ON e.owner = x.owner AND e.id = x.id WHERE x.owner = ?"""
        rows = self._account.rows(sql)
        return {id for id, whole in rows if whole}, {id for id, whole in rows if not whole}

    def conversations(self) -> list[str]:
        sql = """SELECT DISTINCT conversation FROM episodes
                 WHERE owner = ? AND conversation IS NOT NULL"""
        return [name for (name,) in self._account.rows(sql)]

    def features(self, after: int) -> NDArray[Any]:
        sql = "SELECT episode, data FROM outlines WHERE owner = ? AND episode > ? ORDER BY episode"
        pages = (b"".join([row[1] for row in rows]) for rows in self._account.pages(sql, after))
        return np.frombuffer(b"".join(pages), FEATURES)

    def holders(self, term: str, after: int) -> NDArray[np.int64]:
        listed = self._account.db.holders(self._account.owner, term[:_LONGEST_TERM], after)
        return np.fromstring(listed, dtype=np.int64, sep=",")

    def withhold(self, episode: str, span: tuple[int, int] | None = None) -> None:
        account, span_or_all = self._account, span or (None, None)
        sql = """SELECT span_start, span_end FROM withheld
                 WHERE owner = ? AND episode = ? AND request IS NULL"""
        with account.writing():
            if span_or_all not in account.rows(sql, episode):
                columns = "episode", "span_start", "span_end"
                account.insert("withheld", columns, [(episode, *span_or_all)])

    def turn_before(self, episode: Episode) -> Episode | None:
        """The same speaker's previous message in that conversation."""
        earlier = self.before(episode, 100)
        return next((e for e in earlier if e.role == "user" and e.speaker == episode.speaker), None)

    def any_withheld(self, ids: Iterable[str]) -> bool:
        sql = f"SELECT 1 FROM withheld w WHERE w.owner = ? AND {IN_FORCE} AND w.episode IN"
        return bool(self._account.rows_among(sql, ids))

    def withheld(self, after: int) -> list[Row]:
        """Rows of `seq`, the episode's id and `seq`, and the span."""
        sql = f"""SELECT w.seq, e.id, e.seq, w.span_start, w.span_end
                 FROM withheld w JOIN episodes e ON e.owner = w.owner AND e.id = w.episode
                 WHERE w.owner = ? AND w.seq > ? AND {IN_FORCE} ORDER BY w.seq"""
        return self._account.rows(sql, after)
