"""The schema, as named migrations. A released one is never edited: add another."""


def _append_only(table: str) -> list[str]:
    return [
        f"""CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table}
            BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"""
        for verb in ("update", "delete")
    ] + [
        # REPLACE deletes a row without running the delete trigger.
        f"""CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table}
            WHEN EXISTS (SELECT 1 FROM {table} WHERE seq = NEW.seq)
            BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"""
    ]


def _changed_only_by_erasure(table: str) -> list[str]:
    return [
        f"""CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table}
            WHEN NOT EXISTS (SELECT 1 FROM erasures WHERE id = OLD.id)
            BEGIN SELECT RAISE(ABORT, '{table} is append-only, except for erasure'); END"""
        for verb in ("update", "delete")
    ]


# Times are microseconds since 1970, UTC. The append-only tables hold ids, hashes and fixed
# phrases; whatever a person typed is in the *_words tables, where erasure can reach it.
_FIRST = [
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE episodes (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, space TEXT,
        role TEXT NOT NULL, at BIGINT NOT NULL, learned_at BIGINT NOT NULL, digest TEXT UNIQUE)""",
    "CREATE INDEX episodes_by_owner ON episodes (owner, seq)",
    """CREATE TABLE episode_words (
        id TEXT PRIMARY KEY REFERENCES episodes (id), text TEXT NOT NULL, speaker TEXT,
        conversation TEXT, parent TEXT, origin TEXT, metadata TEXT)""",
    "CREATE INDEX episode_words_by_conversation ON episode_words (conversation)",
    """CREATE TABLE facts (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, space TEXT,
        basis TEXT NOT NULL, author TEXT NOT NULL, said_at BIGINT NOT NULL,
        learned_at BIGINT NOT NULL, implied_by TEXT, digest TEXT NOT NULL)""",
    "CREATE INDEX facts_by_owner ON facts (owner, seq)",
    "CREATE INDEX facts_by_basis ON facts (implied_by)",
    """CREATE TABLE fact_words (
        id TEXT PRIMARY KEY REFERENCES facts (id), text TEXT NOT NULL, kind TEXT NOT NULL,
        topic TEXT NOT NULL, subject TEXT NOT NULL, speaker TEXT, valid_from BIGINT NOT NULL,
        expires_at BIGINT, claims TEXT NOT NULL, traits TEXT NOT NULL)""",
    """CREATE TABLE events (
        seq INTEGER PRIMARY KEY, owner TEXT NOT NULL, space TEXT,
        fact TEXT NOT NULL REFERENCES facts (id), action TEXT NOT NULL, at BIGINT NOT NULL,
        recorded_at BIGINT NOT NULL, actor TEXT NOT NULL, reason TEXT NOT NULL,
        episode TEXT REFERENCES episodes (id), span_start INTEGER, span_end INTEGER,
        by_fact TEXT REFERENCES facts (id), probability REAL)""",
    "CREATE INDEX events_by_owner ON events (owner, seq)",
    "CREATE INDEX events_by_fact ON events (fact)",
    "CREATE INDEX events_by_episode ON events (episode)",
    # Words that the user asked not to be used. No span means the whole episode.
    """CREATE TABLE withheld (
        seq INTEGER PRIMARY KEY, owner TEXT NOT NULL,
        episode TEXT NOT NULL REFERENCES episodes (id), span_start INTEGER, span_end INTEGER)""",
    "CREATE INDEX withheld_by_owner ON withheld (owner, seq)",
    """CREATE TABLE tombstones (
        seq INTEGER PRIMARY KEY, digest TEXT NOT NULL, at BIGINT NOT NULL)""",
    "CREATE INDEX tombstones_by_digest ON tombstones (digest)",
    """CREATE TRIGGER facts_stay_rejected BEFORE INSERT ON facts
        WHEN EXISTS (SELECT 1 FROM tombstones WHERE digest = NEW.digest
                     AND (NEW.basis != 'stated' OR NEW.said_at <= at))
        BEGIN SELECT RAISE(ABORT, 'the user rejected this fact'); END""",
    "CREATE TABLE erasures (seq INTEGER PRIMARY KEY, id TEXT NOT NULL, at BIGINT NOT NULL)",
    "CREATE INDEX erasures_by_id ON erasures (id)",
    """CREATE TABLE settings (
        owner TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (owner, name, value))""",
    """CREATE TABLE queue (
        task TEXT NOT NULL, owner TEXT NOT NULL, id TEXT NOT NULL, at BIGINT NOT NULL,
        seq BIGINT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, error TEXT,
        PRIMARY KEY (task, id))""",
    "CREATE INDEX queue_in_order ON queue (task, owner, at, seq)",
    # The rest is derived, and can be made again from the words.
    """CREATE TABLE vectors (
        seq INTEGER PRIMARY KEY, owner TEXT NOT NULL, kind TEXT NOT NULL,
        id TEXT NOT NULL UNIQUE, width INTEGER NOT NULL, data BLOB NOT NULL)""",
    "CREATE INDEX vectors_by_owner ON vectors (owner, kind, seq)",
    "CREATE VIRTUAL TABLE episode_terms USING fts5 (terms, tokenize = 'ascii')",
    *(s for t in ("episodes", "facts", "events", "withheld", "tombstones", "erasures")
      for s in _append_only(t)),
    *(s for t in ("episode_words", "fact_words") for s in _changed_only_by_erasure(t)),
]  # fmt: skip

MIGRATIONS: list[tuple[str, list[str]]] = [("episodes, facts and events", _FIRST)]
