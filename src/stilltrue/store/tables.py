"""All that one user has stored, less the indexes, as rows to take out and put back."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from stilltrue.store import Store
from stilltrue.store.database import Row
from stilltrue.store.facts import EventRow, FactRow
from stilltrue.store.inferences import Entry, Ruling
from stilltrue.store.vectors import FACT_COLUMNS

# In the order of restoring. Tombstones come after the facts that they would keep out.
TABLES: Mapping[str, tuple[str, ...]] = {
    "episodes": (
        "id", "at", "role", "speaker", "text", "conversation", "space", "parent", "origin",
        "metadata", "learned_at", "digest",
    ),
    "facts": (*FactRow._fields[1:], "digest"),
    "events": EventRow._fields[1:],
    "withheld": ("episode", "span_start", "span_end", "request", "asks"),
    "revisions": ("episode", "action", "at"),
    "erasures": ("id", "at"),
    "tombstones": ("digest", "at", "decision"),
    "verdicts": Ruling._fields,
    "inferences": Entry._fields,
    "settings": ("name", "value"),
    "uses": ("id", "count"),
    "calls": ("at", "model", "task", "prompt_tokens", "completion_tokens"),
    "notes": ("kind", "id", "body"),
    "note_sources": ("kind", "id", "source"),
    "pending": ("episode", "task", "place"),
}  # fmt: skip
LOGS = ("episodes", "events", "withheld", "revisions", "erasures", "verdicts")  # only ever grow
_PAGE = 2000
_IF_SET_BEFOREHAND = {
    "settings": "ON CONFLICT DO NOTHING",
    "notes": "ON CONFLICT (owner, kind, id) DO UPDATE SET body = excluded.body",
}


def read(store: Store, table: str) -> Iterator[Row]:
    """Read all tables within one transaction, so that they agree."""
    if table == "pending":
        yield from store.rows(
            """SELECT e.id, q.task, q.place FROM queue q JOIN episodes e ON e.seq = q.item
               WHERE q.owner = ? AND q.task IN ('consolidate', 'ask model') ORDER BY q.item"""
        )
        return
    sql = f"""SELECT seq, {", ".join(TABLES[table])} FROM {table}
              WHERE owner = ? AND seq > ? ORDER BY seq LIMIT {_PAGE}"""
    after = 0
    while rows := store.rows(sql, after):
        yield from (row[1:] for row in rows)
        after = rows[-1][0]


def is_empty(store: Store) -> bool:
    return not store.rows("SELECT 1 FROM episodes WHERE owner = ? LIMIT 1")


def count(store: Store, table: str) -> int:
    return int(store.rows(f"SELECT count(*) FROM {table} WHERE owner = ?")[0][0])


def is_copy(source: Store, target: Store) -> bool:
    return source.key == target.key and all(count(source, t) == count(target, t) for t in LOGS)


def restore(store: Store, key: str, tables: Mapping[str, Iterable[Row]]) -> None:
    """Into an empty user, within a write. Their vectors are left queued."""
    store.db.rows("UPDATE users SET key = ? WHERE seq = ?", key, store.owner)
    store.key = key
    for table, columns in TABLES.items():
        rows = iter(tables[table])
        while page := list(islice(rows, _PAGE)):
            if table == "pending":
                seqs = store.episodes.seqs(id for id, *_ in page)
                for id, task, place in page:
                    store.queue.add(task, [(seqs[id], place)] if id in seqs else [])
            elif table == "inferences":
                entries = list(map(Entry._make, page))
                store.inferences.add(entries)
                store.inferences.mark(
                    {each.unit: "" for each in entries}
                )  # the next sleep checks them
            else:
                store.insert(table, columns, page, _IF_SET_BEFOREHAND.get(table, ""))
    rebuild_indexes(store)
    store.queue.add("find secrets", [(0, 0)])  # an earlier version may have missed some


def rebuild_indexes(store: Store) -> None:
    """Make the word index and the outlines again from the log, and queue all the vectors."""
    with store.writing():
        store.db.reset_terms(store.owner)
        store.rows("DELETE FROM outlines WHERE owner = ?")
        for page in store.episodes.pages():
            store.episodes.index(page)
        store.vectors.discard()


def unindexed(store: Store) -> int:
    """How many episodes and facts an index lacks, although no work on them is queued."""
    queued = "SELECT 1 FROM queue q WHERE q.owner = t.owner AND q.item = t.seq AND q.task ="
    lacking = {
        "episodes": f"""
            NOT EXISTS (SELECT 1 FROM outlines WHERE owner = t.owner AND episode = t.seq)
            OR NOT (EXISTS (SELECT 1 FROM passages WHERE episode = t.seq)
                    OR EXISTS ({queued} 'index'))""",
        "facts": f"""implied_by IS NULL AND NOT EXISTS ({queued} 'index fact')
            AND NOT EXISTS (SELECT 1 FROM fact_vectors WHERE owner = t.owner AND id = t.id)""",
    }
    sql = "SELECT count(*) FROM {} t WHERE owner = ? AND text IS NOT NULL AND ({})"
    with store.db.transaction(writing=False):
        kept = store.rows("SELECT seq FROM episodes WHERE owner = ? AND text IS NOT NULL")
        wordless = {seq for (seq,) in kept} - store.db.with_terms(store.owner)
        counts: list[int] = [store.rows(sql.format(*each))[0][0] for each in lacking.items()]
    return len(wordless) + sum(counts)


def copy(source: Store, target: Store) -> None:
    """One user, whole and with their vectors, into an empty user of another database."""
    with source.db.transaction(writing=False), target.writing():
        models = source.state().models
        restore(target, source.key, {table: read(source, table) for table in TABLES})
        target.db.rows("UPDATE users SET models = ? WHERE seq = ?", models, target.owner)
        sql = "SELECT seq FROM episodes WHERE owner = ? ORDER BY seq"
        seqs = {old: new for (old,), (new,) in zip(source.rows(sql), target.rows(sql), strict=True)}
        said = {seqs[episode]: record for _, episode, record in source.vectors.said_turns(0)}
        for _, episodes, codes in source.vectors.passages(0):
            moved = [seqs[seq] for seq in episodes.tolist()]
            records = (said.pop(seq, None) for seq in moved)
            rows = zip(moved, map(target.db.pack, codes), records, strict=True)
            target.insert("passages", ("episode", "vector", "said"), rows)
            target.queue.finish("index", moved)
        kinds = source.vectors.borrowed(seqs).items()
        target.vectors.mark_borrowed({seqs[seq]: kind for seq, kind in kinds})
        vectors = source.vectors.facts(0)
        target.insert("fact_vectors", FACT_COLUMNS, (row[1:] for row in vectors))
        sql = "SELECT seq FROM facts WHERE owner = ? AND id IN"
        target.queue.finish(
            "index fact", (seq for (seq,) in target.rows_among(sql, (r[1] for r in vectors)))
        )
