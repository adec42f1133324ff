"""Every query, in SQL that other databases share. Rows go in and come out as records."""

import hmac
import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stilltrue.language.plain import plain
from stilltrue.language.secrets import without_secrets
from stilltrue.language.terms import terms
from stilltrue.records import Backlog, Claim, Episode, Event, Fact, Failure, Message, Span
from stilltrue.store.sqlite import Database, Row

Task = Literal["index", "index fact", "consolidate"]
Vectors = NDArray[np.float32]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_EPISODE = """SELECT e.id, w.text, e.role, e.at, e.learned_at, w.speaker, w.conversation, e.space,
    w.parent, w.origin, w.metadata FROM episodes e LEFT JOIN episode_words w ON w.id = e.id"""


@dataclass(frozen=True, slots=True)
class StoredFact:
    """A fact as first written. Its events say what became of it."""

    fact: Fact
    traits: Mapping[str, float]


def ticks(moment: datetime | None) -> int | None:
    return None if moment is None else (moment - _EPOCH) // _TICK


def _time(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _TICK


def _episode(row: Row) -> Episode:
    id, text, role, at, learned_at, speaker, conversation, space, parent, origin, extra = row
    details = (speaker, conversation, space, parent, origin, json.loads(extra) if extra else {})
    return Episode(id, text or "", role, _time(at), _time(learned_at), *details)


def _stored_fact(row: Row) -> StoredFact:
    id, text, kind, topic, subject, author, said_at, learned_at, valid_from, expires_at = row[:10]
    basis, speaker, space, implied_by, claims, traits = row[10:]
    fact = Fact(
        *(id, text, kind, topic, subject, author),
        said_at=_time(said_at),
        learned_at=_time(learned_at),
        valid_from=_time(valid_from),
        confirmed_at=_time(said_at),
        expires_at=None if expires_at is None else _time(expires_at),
        basis=basis,
        speaker=speaker,
        space=space,
        implied_by=implied_by,
        claims=tuple(Claim(*claim) for claim in json.loads(claims)),
    )
    return StoredFact(fact, json.loads(traits))


def _event(row: Row) -> Event:
    fact, action, at, recorded_at, actor, reason, episode, start, end, by, probability, space = row
    span = Span(episode, start, end) if episode else None
    times = _time(at), _time(recorded_at)
    return Event(fact, action, *times, actor, reason, span, by, probability, space)


class Store:
    def __init__(self, path: Path) -> None:
        self.db = Database(path)
        if self._meta("key") is None:
            sql = "INSERT INTO meta VALUES ('key', ?) ON CONFLICT DO NOTHING"
            self.db.rows(sql, secrets.token_hex(32))
        self._key = str(self._meta("key")).encode()

    def _meta(self, name: str) -> str | None:
        rows = self.db.rows("SELECT value FROM meta WHERE name = ?", name)
        return rows[0][0] if rows else None

    def _set_meta(self, name: str, value: str) -> None:
        sql = "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = ?"
        self.db.rows(sql, name, value, value)

    def _digest(self, *parts: str | None) -> str:
        return hmac.digest(self._key, json.dumps(parts).encode(), "sha256")[:16].hex()

    def _insert(self, table: str, **columns: Any) -> None:
        names, marks = ", ".join(columns), ", ".join("?" * len(columns))
        self.db.rows(f"INSERT INTO {table} ({names}) VALUES ({marks})", *columns.values())

    def generation(self) -> str | None:
        """Changes when rows are removed, so that whatever was read must be read again."""
        return self._meta("generation")

    def begin_generation(self) -> None:
        self._set_meta("generation", secrets.token_hex(8))

    # Episodes

    def add_episode(self, user: str, message: Message, consolidate: bool) -> Episode:
        """Store it and queue its work. A message seen before comes back as first stored."""
        episode, digest = message.episode, None
        if message.given_id is not None:
            digest = self._digest(user, episode.space, episode.conversation, message.given_id)
            if known := self.db.rows(f"{_EPISODE} WHERE e.digest = ?", digest):
                return _episode(known[0])
        at = ticks(episode.at)
        [(seq,)] = self.db.rows(
            """INSERT INTO episodes (id, owner, space, role, at, learned_at, digest)
               VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING seq""",
            *(episode.id, user, episode.space, episode.role, at),
            *(ticks(episode.learned_at), digest),
        )
        self._insert(
            "episode_words",
            id=episode.id,
            text=episode.text,
            speaker=episode.speaker,
            conversation=episode.conversation,
            parent=episode.parent,
            origin=episode.origin,
            metadata=json.dumps(episode.metadata) if episode.metadata else None,
        )
        self.db.index_terms(seq, terms(without_secrets(episode.text)))
        for task in ("index", "consolidate") if consolidate else ("index",):
            self._insert("queue", task=task, owner=user, id=episode.id, at=at, seq=seq)
        return episode

    def episodes(self, user: str, ids: Iterable[str]) -> dict[str, Episode]:
        """Those of the ids that are this user's, and not erased."""
        sql = f"{_EPISODE} WHERE e.id = ? AND e.owner = ? AND w.id IS NOT NULL"
        return {id: _episode(row) for id in ids for row in self.db.rows(sql, id, user)}

    def erased_episodes(self, user: str) -> set[str]:
        sql = """SELECT e.id FROM erasures x CROSS JOIN episodes e
                 WHERE e.id = x.id AND e.owner = ? AND e.id NOT IN (SELECT id FROM episode_words)"""
        return {id for (id,) in self.db.rows(sql, user)}

    def outlines(self, user: str, after: int) -> list[Row]:
        """All that search must know of each newer episode, without its text."""
        return self.db.rows(
            """SELECT e.seq, e.id, e.at / 1e6, e.learned_at / 1e6, e.role, e.space, w.speaker,
                      w.conversation, w.origin, length(w.text), w.text LIKE '%?'
               FROM episodes e JOIN episode_words w ON w.id = e.id
               WHERE e.owner = ? AND e.seq > ? ORDER BY e.seq""",
            *(user, after),
        )

    def _turn_before(self, user: str, episode: Episode) -> str | None:
        """The same speaker's previous message in that conversation."""
        rows = self.db.rows(
            """SELECT e.id FROM episodes e JOIN episode_words w ON w.id = e.id
               WHERE e.owner = ? AND e.role = 'user' AND coalesce(e.space, '') = ?
                 AND coalesce(w.conversation, '') = ? AND coalesce(w.speaker, '') = ?
                 AND e.at <= ? AND e.seq < (SELECT seq FROM episodes WHERE id = ?)
               ORDER BY e.seq DESC LIMIT 1""",
            *(user, episode.space or "", episode.conversation or "", episode.speaker or ""),
            *(ticks(episode.at), episode.id),
        )
        return rows[0][0] if rows else None

    def withhold(self, user: str, episode: str, span: tuple[int, int] | None = None) -> None:
        start, end = span or (None, None)
        self._insert("withheld", owner=user, episode=episode, span_start=start, span_end=end)

    def withhold_turn(self, user: str, episode: Episode, and_previous: bool) -> None:
        with self.db.transaction():
            self.withhold(user, episode.id)
            if and_previous and (previous := self._turn_before(user, episode)):
                self.withhold(user, previous)

    def withheld(self, user: str, after: int) -> list[Row]:
        sql = """SELECT seq, episode, span_start, span_end FROM withheld
                 WHERE owner = ? AND seq > ? ORDER BY seq"""
        return self.db.rows(sql, user, after)

    # Facts

    def _fact_digest(self, user: str, fact: Fact) -> str:
        return self._digest(user, fact.space, fact.speaker, plain(fact.text))

    def add_fact(self, user: str, stored: StoredFact) -> None:
        fact = stored.fact
        self._insert(
            "facts",
            id=fact.id,
            owner=user,
            space=fact.space,
            basis=fact.basis,
            author=fact.author,
            said_at=ticks(fact.said_at),
            learned_at=ticks(fact.learned_at),
            implied_by=fact.implied_by,
            digest=self._fact_digest(user, fact),
        )
        self._insert(
            "fact_words",
            id=fact.id,
            text=fact.text,
            kind=fact.kind,
            topic=fact.topic,
            subject=fact.subject,
            speaker=fact.speaker,
            valid_from=ticks(fact.valid_from),
            expires_at=ticks(fact.expires_at),
            claims=json.dumps([astuple(claim) for claim in fact.claims]),
            traits=json.dumps(stored.traits),
        )

    def facts(self, user: str, after: int) -> list[tuple[int, StoredFact]]:
        rows = self.db.rows(
            """SELECT f.seq, f.id, w.text, w.kind, w.topic, w.subject, f.author, f.said_at,
                      f.learned_at, w.valid_from, w.expires_at, f.basis, w.speaker, f.space,
                      f.implied_by, w.claims, w.traits
               FROM facts f JOIN fact_words w ON w.id = f.id
               WHERE f.owner = ? AND f.seq > ? ORDER BY f.seq""",
            *(user, after),
        )
        return [(row[0], _stored_fact(row[1:])) for row in rows]

    def add_event(self, user: str, event: Event) -> None:
        episode, start, end = astuple(event.span) if event.span else (None, None, None)
        self._insert(
            "events",
            owner=user,
            space=event.space,
            fact=event.fact,
            action=event.action,
            at=ticks(event.at),
            recorded_at=ticks(event.recorded_at),
            actor=event.actor,
            reason=event.reason,
            episode=episode,
            span_start=start,
            span_end=end,
            by_fact=event.by,
            probability=event.probability,
        )

    def events(self, user: str, after: int) -> list[tuple[int, Event]]:
        rows = self.db.rows(
            """SELECT seq, fact, action, at, recorded_at, actor, reason, episode, span_start,
                      span_end, by_fact, probability, space
               FROM events WHERE owner = ? AND seq > ? ORDER BY seq""",
            *(user, after),
        )
        return [(row[0], _event(row[1:])) for row in rows]

    def add_tombstone(self, user: str, fact: Fact, at: datetime) -> None:
        self._insert("tombstones", digest=self._fact_digest(user, fact), at=ticks(at))

    def is_tombstoned(self, user: str, fact: Fact) -> bool:
        sql = "SELECT 1 FROM tombstones WHERE digest = ? AND (? != 'stated' OR ? <= at)"
        digest = self._fact_digest(user, fact)
        return bool(self.db.rows(sql, digest, fact.basis, ticks(fact.said_at)))

    # Vectors

    def add_vectors(self, user: str, kind: str, id: str, vectors: Vectors) -> None:
        self.db.rows(
            """INSERT INTO vectors (owner, kind, id, width, data) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO NOTHING""",
            *(user, kind, id, vectors.shape[-1], vectors.astype("<f2").tobytes()),
        )

    def vectors(self, user: str, kind: str, after: int) -> list[tuple[int, str, NDArray[Any]]]:
        sql = """SELECT seq, id, width, data FROM vectors
                 WHERE owner = ? AND kind = ? AND seq > ? ORDER BY seq"""
        return [
            (seq, id, np.frombuffer(data, "<f2").reshape(-1, width))
            for seq, id, width, data in self.db.rows(sql, user, kind, after)
        ]

    def adopt_models(self, identities: Mapping[str, str]) -> None:
        """Record which models make the vectors, and queue again those that others made."""
        if all(self._meta(name) == identity for name, identity in identities.items()):
            return
        with self.db.transaction():
            kinds = [("fact", "index fact")]
            if self._meta("embedder") != identities["embedder"]:
                kinds.append(("episode", "index"))
            for kind, task in kinds:
                self.db.rows(
                    """INSERT INTO queue (task, owner, id, at, seq)
                       SELECT ?, owner, id, 0, seq FROM vectors WHERE kind = ?
                       ON CONFLICT DO NOTHING""",
                    *(task, kind),
                )
                self.db.rows("DELETE FROM vectors WHERE kind = ?", kind)
            for name, identity in identities.items():
                self._set_meta(name, identity)
            self.begin_generation()

    # The queue

    def queued(
        self, task: Task, user: str, limit: int, newest: bool = False, failed: bool = False
    ) -> list[str]:
        """Ids in the order they were said. Those that failed are left out unless asked for."""
        order = "DESC" if newest else "ASC"
        sql = f"""SELECT id FROM queue WHERE task = ? AND owner = ? AND (? OR error IS NULL)
                  ORDER BY at {order}, seq {order} LIMIT ?"""
        return [id for (id,) in self.db.rows(sql, task, user, failed, limit)]

    def is_queued(self, task: Task, id: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM queue WHERE task = ? AND id = ?", task, id))

    def users_with_work(self) -> list[str]:
        sql = "SELECT DISTINCT owner FROM queue WHERE error IS NULL"
        return [user for (user,) in self.db.rows(sql)]

    def finish(self, task: Task, ids: Sequence[str]) -> None:
        self.db.each("DELETE FROM queue WHERE task = ? AND id = ?", [(task, id) for id in ids])

    def fail(self, task: Task, id: str, error: str) -> None:
        sql = "UPDATE queue SET attempts = attempts + 1, error = ? WHERE task = ? AND id = ?"
        self.db.rows(sql, error, task, id)

    def retry_failed(self, user: str) -> None:
        self.db.rows("UPDATE queue SET error = NULL WHERE owner = ? AND error IS NOT NULL", user)

    def backlog(self, user: str) -> Backlog:
        sql = "SELECT task, count(*) FROM queue WHERE owner = ? GROUP BY task"
        counts: dict[str, int] = dict(self.db.rows(sql, user))
        sql = "SELECT id, attempts, error FROM queue WHERE owner = ? AND error IS NOT NULL"
        failed = tuple(Failure(*row) for row in self.db.rows(sql, user))
        unindexed = counts.get("index", 0) + counts.get("index fact", 0)
        return Backlog(unindexed, counts.get("consolidate", 0), failed)

    # Settings

    def is_paused(self, user: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM settings WHERE owner = ? AND name = 'pause'", user))

    def excluded_topics(self, user: str) -> set[str]:
        sql = "SELECT value FROM settings WHERE owner = ? AND name = 'exclude'"
        return {topic for (topic,) in self.db.rows(sql, user)}

    def switch(self, user: str, on: bool, name: str, value: str = "") -> None:
        insert = "INSERT INTO settings VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        delete = "DELETE FROM settings WHERE owner = ? AND name = ? AND value = ?"
        self.db.rows(insert if on else delete, user, name, value)
