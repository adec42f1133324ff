"""The vectors of passages and facts. They are derived, and are made again when a model changes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stilltrue.records import SAID_SIZE, Borrowed
from stilltrue.store.account import Account
from stilltrue.store.database import Row
from stilltrue.store.matrix import Codes, Floats, quantised
from stilltrue.store.queue import BULK, IMPORTED, Queue
from stilltrue.text.terms import terms

FACT_COLUMNS = ("id", "terms", "data", "said")
_COSINE = "1 - (vector <=> CAST(? AS halfvec))"


@dataclass(frozen=True, slots=True)
class FactVectors:
    """What a statement means, the two sides of the linker's similarity, and its relevance."""

    meaning: Floats
    earlier: Floats
    later: Floats
    said: Floats
    core: float  # the probability that it belongs in a short profile

    def packed(self) -> bytes:
        """The width of a side, and then the three vectors."""
        parts = (quantised(part).tobytes() for part in (self.earlier, self.later, self.meaning))
        return len(self.earlier).to_bytes(2) + b"".join(parts)


def unpacked(records: list[bytes]) -> list[Codes]:
    """The `earlier`, `later` and `meaning` vectors of packed facts."""
    side = int.from_bytes(records[0][:2])
    codes = np.frombuffer(b"".join(records), np.int8).reshape(len(records), -1)
    return np.split(codes[:, 2:], [side, 2 * side], axis=1)


def packed_said(vector: Floats, trait: float) -> bytes:
    """With the probability that a fact is core, or that a turn is sensitive."""
    return round(trait * 127).to_bytes() + quantised(vector).tobytes()


def unpacked_said(records: Sequence[bytes | None]) -> tuple[Codes, Floats]:
    """An upgraded store has none until it is next indexed."""
    joined = b"".join(record or bytes(1 + SAID_SIZE) for record in records)
    codes = np.frombuffer(joined, np.int8).reshape(len(records), -1)
    return codes[:, 1:], (codes[:, 0] / 127).astype(np.float32)


class Vectors:
    def __init__(self, account: Account, queue: Queue) -> None:
        self._account, self._queue = account, queue

    def add_passages(
        self, passages: Mapping[int, Floats], said: Mapping[int, bytes] | None = None
    ) -> None:
        """For the episodes that still await them: another process may have been quicker."""
        with self._account.writing():
            waiting = self._queue.waiting("index", passages)
            rows = [
                (seq, self._account.db.pack(codes), said.get(seq) if said and not place else None)
                for seq, vectors in passages.items()
                if seq in waiting
                for place, codes in enumerate(quantised(vectors))
            ]
            self._account.insert("passages", ("episode", "vector", "said"), rows)
            self._queue.finish("index", waiting)

    def mark_borrowed(self, kinds: Mapping[int, Borrowed]) -> None:
        sql = "UPDATE passages SET borrowed = ? WHERE episode = ?"
        self._account.db.each(sql, [(kind, seq) for seq, kind in kinds.items()])

    def borrowed(self, episodes: Iterable[int]) -> dict[int, Borrowed]:
        # The unary plus keeps SQLite on the index by episode.
        sql = """SELECT episode, borrowed FROM passages
                 WHERE +owner = ? AND borrowed IS NOT NULL AND episode IN"""
        return dict(self._account.rows_among(sql, episodes))

    def of_episode(self, id: str) -> Floats:
        """Its passages' unit vectors, in order."""
        sql = """SELECT vector FROM passages WHERE episode =
                 (SELECT seq FROM episodes WHERE owner = ? AND id = ?) ORDER BY seq"""
        if not (rows := self._account.rows(sql, id)):
            return np.zeros((0, 0), np.float32)
        vectors = self._account.db.unpack([row[0] for row in rows]).astype(np.float32)
        found: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
        return found

    def drop_passages(self, episodes: Iterable[int]) -> None:
        self._account.rows_among("DELETE FROM passages WHERE owner = ? AND episode IN", episodes)

    def passages(self, after: int) -> Iterator[tuple[int, NDArray[np.int64], Codes]]:
        """Pages of the last `seq`, each passage's episode, and the vectors."""
        sql = "SELECT seq, episode, vector FROM passages WHERE owner = ? AND seq > ? ORDER BY seq"
        for rows in self._account.pages(sql, after):
            episodes = np.array([row[1] for row in rows])
            yield rows[-1][0], episodes, self._account.db.unpack([row[2] for row in rows])

    def said_turns(self, after: int) -> list[Row]:
        sql = """SELECT seq, episode, said FROM passages
                 WHERE owner = ? AND seq > ? AND said IS NOT NULL ORDER BY seq"""
        return self._account.rows(sql, after)

    def nearest(self, vector: Floats, count: int, among: list[int] | None) -> list[int]:
        """For a database that searches vectors: the episodes of the nearest passages."""
        only = "" if among is None else "AND episode = ANY(?)"
        sql = f"""SELECT episode FROM passages WHERE owner = ? {only}
                  ORDER BY vector <=> CAST(? AS halfvec) LIMIT ?"""
        values = (
            *([] if among is None else [among]),
            self._account.db.pack(quantised(vector)),
            count,
        )
        return [episode for (episode,) in self._account.rows(sql, *values)]

    def similarities(self, vector: Floats, episodes: list[int]) -> dict[int, float]:
        """Likewise: the best passage of each of these episodes."""
        db = self._account.db
        sql = f"""SELECT episode, max({_COSINE}) FROM passages
                  WHERE owner = ? AND episode = ANY(?) GROUP BY episode"""
        return dict(db.rows(sql, db.pack(quantised(vector)), self._account.owner, episodes))

    def add_facts(self, facts: Iterable[tuple[str, str, FactVectors]]) -> None:
        rows = [
            (id, " ".join(set(terms(text))), found.packed(), packed_said(found.said, found.core))
            for id, text, found in facts
        ]
        self._account.insert("fact_vectors", FACT_COLUMNS, rows, "ON CONFLICT DO NOTHING")

    def facts(self, after: int) -> list[Row]:
        sql = f"""SELECT seq, {", ".join(FACT_COLUMNS)} FROM fact_vectors
                  WHERE owner = ? AND seq > ? ORDER BY seq"""
        return self._account.rows(sql, after)

    def adopt(self, models: str) -> None:
        """Record which models make the vectors, and queue again those that others made."""
        account = self._account
        with account.writing():
            if (known := account.state().models) != models:
                account.db.rows("UPDATE users SET models = ? WHERE seq = ?", models, account.owner)
                if known is not None:
                    self.discard()

    def discard(self) -> None:
        """Drop every vector, and queue the making of new ones."""
        account = self._account
        for table in ("passages", "fact_vectors"):
            account.rows(f"DELETE FROM {table} WHERE owner = ?")
        queue = "INSERT INTO queue (owner, task, item, place) SELECT owner"
        kept = "WHERE owner = ? AND text IS NOT NULL"
        place = f"CASE WHEN role = 'user' THEN {IMPORTED} ELSE {BULK} END - at"
        account.rows(f"{queue}, 'index', seq, {place} FROM episodes {kept} ON CONFLICT DO NOTHING")
        account.rows(
            f"""{queue}, 'index fact', seq, 0 FROM facts {kept} AND implied_by IS NULL
                ON CONFLICT DO NOTHING"""
        )
        account.begin_generation()
