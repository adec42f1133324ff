"""The only code that destroys anything."""

from collections.abc import Iterable
from datetime import datetime

from stilltrue.language.secrets import blank, without_secrets
from stilltrue.language.terms import terms
from stilltrue.store.queries import Store, ticks

_ORIGINATING = "action = 'stated'"
_QUOTING = """(action = 'stated' OR reason = 'said again')
    AND fact NOT IN (SELECT fact FROM events WHERE action = 'quarantined')"""


def erase(store: Store, episodes: Iterable[str], facts: Iterable[str], now: datetime) -> None:
    """Remove the words and all that was derived from them. Ids and keyed hashes stay."""
    with store.db.transaction():
        for episode in episodes:
            _erase_episode(store, episode, now)
        for fact in facts:
            _redact_sources(store, fact, now)
            sql = "INSERT INTO tombstones (digest, at) SELECT digest, ? FROM facts WHERE id = ?"
            store.db.rows(sql, ticks(now), fact)
            _erase_fact(store, fact, now)
        store.begin_generation()
    store.db.scrub()


def episodes_of(store: Store, user: str, conversation: str | None, space: str | None) -> list[str]:
    """The episodes of a conversation as seen from a space, or with none named, all the user's."""
    sql = "SELECT e.id FROM episodes e JOIN episode_words w ON w.id = e.id WHERE e.owner = ?"
    if conversation is None:
        return [id for (id,) in store.db.rows(sql, user)]
    sql += " AND w.conversation = ? AND (e.space IS NULL OR e.space = ?)"
    return [id for (id,) in store.db.rows(sql, user, conversation, space)]


def _unlock(store: Store, id: str, now: datetime) -> None:
    store.db.rows("INSERT INTO erasures (id, at) VALUES (?, ?)", id, ticks(now))
    store.db.rows("DELETE FROM vectors WHERE id = ?", id)


def _requeue(store: Store, task: str, episode: str) -> None:
    store.db.rows(
        """INSERT INTO queue (task, owner, id, at, seq)
           SELECT ?, owner, id, at, seq FROM episodes
           WHERE id = ? AND id IN (SELECT id FROM episode_words) ON CONFLICT DO NOTHING""",
        *(task, episode),
    )


def _erase_episode(store: Store, id: str, now: datetime) -> None:
    _unlock(store, id, now)
    store.db.rows("DELETE FROM episode_words WHERE id = ?", id)
    store.db.rows("DELETE FROM queue WHERE task IN ('index', 'consolidate') AND id = ?", id)
    store.db.index_terms(store.db.rows("SELECT seq FROM episodes WHERE id = ?", id)[0][0], [])
    for (fact,) in store.db.rows(
        f"SELECT fact FROM events WHERE episode = ? AND {_ORIGINATING}", id
    ):
        _erase_fact(store, fact, now)
        # Where it was also said elsewhere, it is learned again from those words.
        sql = "SELECT episode FROM events WHERE fact = ? AND reason = 'said again'"
        for (other,) in store.db.rows(sql, fact):
            _requeue(store, "consolidate", other)


def _erase_fact(store: Store, id: str, now: datetime) -> None:
    for (fact,) in store.db.rows("SELECT id FROM facts WHERE id = ? OR implied_by = ?", id, id):
        _unlock(store, fact, now)
        store.db.rows("DELETE FROM fact_words WHERE id = ?", fact)
        store.db.rows("DELETE FROM queue WHERE task = 'index fact' AND id = ?", fact)


def _redact_sources(store: Store, fact: str, now: datetime) -> None:
    if store.db.rows("SELECT 1 FROM facts WHERE id = ? AND basis = 'implied'", fact):
        return  # the words behind a guess belong to the fact that was stated
    sql = f"SELECT episode, span_start, span_end FROM events WHERE fact = ? AND {_QUOTING}"
    for episode, start, end in store.db.rows(sql, fact):
        sql = "SELECT seq, text FROM episodes JOIN episode_words USING (id) WHERE id = ?"
        for seq, text in store.db.rows(sql, episode):
            redacted = blank(text, [(start, end)])
            _unlock(store, episode, now)
            store.db.rows("UPDATE episode_words SET text = ? WHERE id = ?", redacted, episode)
            store.db.index_terms(seq, terms(without_secrets(redacted)))
            _requeue(store, "index", episode)
        sql = f"""SELECT fact FROM events
                  WHERE episode = ? AND span_start < ? AND span_end > ? AND {_ORIGINATING}"""
        for (overlapping,) in store.db.rows(sql, episode, end, start):
            _erase_fact(store, overlapping, now)
