"""The only code that destroys anything."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from stilltrue.errors import StoreError
from stilltrue.records import Span
from stilltrue.records.lived import LIVED
from stilltrue.store import Store
from stilltrue.store.account import ticks
from stilltrue.store.database import Database
from stilltrue.store.queue import users_with_work
from stilltrue.text.secrets import blank

_EPISODE_WORDS = ("text", "speaker", "conversation", "parent", "origin", "metadata")
_FACT_WORDS = (
    "text", "kind", "topic", "subject", "speaker", "valid_from", "expires_at", "claims",
    "sensitive", "critical", "news",
)  # fmt: skip
_EVENTS = "FROM events v WHERE owner = ?"


@dataclass(slots=True)
class Plan:
    episodes: set[str]
    named: set[str]  # the facts that were asked for, which must not come back
    facts: set[str] = field(default_factory=set)
    redactions: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    headings: set[str] = field(default_factory=set)  # redacted episodes that lose theirs too
    withheld: list[Span] = field(default_factory=list)  # words that stay, but out of use


def episodes_of(store: Store, conversation: str | None, space: str | None) -> list[str]:
    """The episodes of a conversation as seen from a space, or with none named, all the user's."""
    sql = "SELECT id FROM episodes WHERE owner = ? AND text IS NOT NULL"
    if conversation is None:
        return [id for (id,) in store.rows(sql)]
    sql += " AND conversation IN (?, ?) AND (space IS NULL OR space = ?)"
    return [id for (id,) in store.rows(sql, conversation, f"{LIVED}/{conversation}", space)]


def carry_out(store: Store, plan: Plan, now: datetime) -> None:
    """Ids and keyed hashes stay. Hold the work lock."""
    with store.db.exclusive("scrub", 0):
        _destroy(store, plan, now)
        _scrub(store.db, patient=True)


def is_unfinished(db: Database) -> bool:
    """Whether erased words may still linger in free space, an index or the database's log."""
    return bool(users_with_work(db, ["scrub"]))


def finish(db: Database, patient: bool) -> None:
    """Complete any erasure that was cut short after its commit."""
    if is_unfinished(db):
        with db.exclusive("scrub", 0, wait=patient) as ours:
            if ours and is_unfinished(db):
                _scrub(db, patient)


def _scrub(db: Database, patient: bool) -> None:
    try:
        db.scrub(patient)
        with db.transaction():
            db.rows("DELETE FROM queue WHERE task = 'scrub'")
    except StoreError as error:
        raise StoreError(
            f"It is erased, but traces may stay on disk until the store is next opened. {error}"
        ) from error


def _destroy(store: Store, plan: Plan, now: datetime) -> None:
    touched = [*plan.episodes, *plan.redactions, *plan.facts]
    with store.writing():
        for span in plan.withheld:
            store.episodes.withhold(span.episode, (span.start, span.end))
        store.insert("erasures", ("id", "at"), [(id, ticks(now)) for id in touched])
        notes = """DELETE FROM notes WHERE owner = ? AND EXISTS (SELECT 1 FROM note_sources s
            WHERE s.owner = notes.owner AND s.kind = notes.kind AND s.id = notes.id
              AND s.source IN (SELECT id FROM erasures x WHERE x.owner = s.owner AND x.at = ?))"""
        store.rows(notes, ticks(now))
        store.inferences.erase(touched)
        _erase_episodes(store, plan)
        _erase_facts(store, plan, now)
        store.begin_generation()
        store.queue.add("scrub", [(0, 0)])


def _emptied(table: str, columns: Iterable[str]) -> str:
    emptied = ", ".join(f"{column} = NULL" for column in columns)
    return f"UPDATE {table} SET {emptied} WHERE owner = ? AND id IN"


def _erase_episodes(store: Store, plan: Plan) -> None:
    seqs = store.episodes.seqs([*plan.episodes, *plan.redactions])
    gone = [seqs[id] for id in plan.episodes]
    store.rows_among("DELETE FROM passages WHERE owner = ? AND episode IN", seqs.values())
    store.rows_among("DELETE FROM outlines WHERE owner = ? AND episode IN", gone)
    store.rows_among("DELETE FROM queue WHERE owner = ? AND task != 'index fact' AND item IN", gone)
    store.rows_among(_emptied("episodes", _EPISODE_WORDS), plan.episodes)
    store.db.index_terms(store.owner, [(seq, []) for seq in gone])
    for id, episode in store.episodes.by_id(plan.redactions).items():
        redacted = blank(episode.text, plan.redactions[id])
        kept = {
            k: v for k, v in episode.metadata.items() if k != "heading" or id not in plan.headings
        }
        sql = "UPDATE episodes SET text = ?, metadata = ? WHERE seq = ?"
        store.db.rows(sql, redacted, json.dumps(kept) if kept else None, seqs[id])
        store.episodes.index(store.episodes.by_seq([seqs[id]]))
        store.queue.add("index", [(seqs[id], ticks(episode.at))])


def _erase_facts(store: Store, plan: Plan, now: datetime) -> None:
    named = store.rows_among("SELECT digest FROM facts WHERE owner = ? AND id IN", plan.named)
    store.insert("tombstones", ("digest", "at"), [(digest, ticks(now)) for (digest,) in named])
    seqs = store.rows_among("SELECT seq FROM facts WHERE owner = ? AND id IN", plan.facts)
    store.queue.finish("index fact", [seq for (seq,) in seqs])
    store.rows_among(_emptied("facts", _FACT_WORDS), plan.facts)
    for table in ("fact_vectors", "uses"):
        store.rows_among(f"DELETE FROM {table} WHERE owner = ? AND id IN", plan.facts)
    # Where a fact was also said elsewhere, it is learned again from those words.
    repeats = f"SELECT episode {_EVENTS} AND code = ? AND fact IN"
    others = {id for (id,) in store.rows_among(repeats, plan.facts - plan.named, "said_again")}
    kept = store.episodes.by_seq(store.episodes.seqs(others).values())
    store.queue.add("consolidate", [(seq, ticks(episode.at)) for seq, episode in kept.items()])
