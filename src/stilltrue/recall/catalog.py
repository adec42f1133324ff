"""One user's episodes as arrays: who spoke, when, in which conversation, and their vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.models.encoder import Floats
from stilltrue.records import SITTING_GAP, Episode
from stilltrue.store.matrix import Matrix
from stilltrue.store.queries import Store

UNREAD = -1  # `cues` is filled in by search, for the episodes that come near the top
COLUMNS = np.dtype(
    [
        ("seq", "i8"),
        ("at", "f8"),
        ("learned_at", "f8"),
        ("space", "i4"),
        ("voice", "i4"),
        ("sitting", "i4"),
        ("previous", "i4"),
        ("next", "i4"),
        ("length", "f4"),
        ("asks", "?"),
        ("hidden", "?"),
        ("cues", "i1"),
    ]
)


@dataclass(frozen=True, slots=True)
class Voice:
    role: str
    speaker: str | None
    origin: str | None


class Catalog:
    """Hold the store's lock while using it: another thread may be refreshing it."""

    def __init__(self, store: Store, user: str) -> None:
        self._store, self._user = store, user
        self._version: tuple[int, int] | None = None
        self._reset(None)

    def _reset(self, generation: str | None) -> None:
        self._generation = generation
        self._seen = {"episodes": 0, "vectors": 0, "withheld": 0}
        self._latest: dict[tuple[str | None, str | None], int] = {}
        self._table: NDArray[Any] = np.zeros(0, COLUMNS)
        self._passages = Matrix()
        self._passage_rows = np.zeros(0, dtype=np.int64)
        self.ids: list[str] = []
        self.rows: dict[str, int] = {}
        self.spaces: dict[str | None, int] = {None: 0}
        self.voices: dict[Voice, int] = {}

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._table[column][: len(self.ids)]

    def refresh(self) -> None:
        store = self._store
        with store.db.transaction(writing=False):
            if (version := store.db.version()) == self._version:
                return
            if (generation := store.generation()) != self._generation:
                self._reset(generation)
            seen = self._seen
            for outline in store.outlines(self._user, seen["episodes"]):
                self._take(*outline)
                seen["episodes"] = outline[0]
            for seq, episode, start, _ in store.withheld(self._user, seen["withheld"]):
                if start is None and episode in self.rows:
                    self["hidden"][self.rows[episode]] = True
                seen["withheld"] = seq
            if vectors := store.vectors(self._user, "episode", seen["vectors"]):
                self._passages.extend(np.concatenate([passages for *_, passages in vectors]))
                rows = [self.rows[id] for _, id, passages in vectors for _ in passages]
                self._passage_rows = np.append(self._passage_rows, rows)
                seen["vectors"] = vectors[-1][0]
            self._version = version

    def _take(
        self,
        seq: int,
        id: str,
        at: float,
        learned_at: float,
        role: str,
        space: str | None,
        speaker: str | None,
        conversation: str | None,
        origin: str | None,
        length: int,
        asks: bool,
    ) -> None:
        row = len(self.ids)
        if row == len(self._table):
            self._table = np.append(self._table, np.zeros(row + 64, COLUMNS))
        previous = self._latest.get((space, conversation), -1)
        if previous >= 0 and abs(at - self._table["at"][previous]) > SITTING_GAP.total_seconds():
            previous = -1
        sitting = row if previous < 0 else self._table["sitting"][previous]
        if previous >= 0:
            self._table["next"][previous] = row
        space_code = self.spaces.setdefault(space, len(self.spaces))
        voice = self.voices.setdefault(Voice(role, speaker, origin), len(self.voices))
        place = (space_code, voice, sitting, previous, -1)
        self._table[row] = (seq, at, learned_at, *place, length, asks, False, UNREAD)
        self._latest[space, conversation] = self.rows[id] = row
        self.ids.append(id)

    def episodes(self, rows: list[int]) -> dict[int, Episode]:
        found = self._store.episodes(self._user, (self.ids[row] for row in rows))
        return {self.rows[id]: episode for id, episode in found.items()}

    def spoken_by(self, voices: list[Voice]) -> NDArray[np.bool_]:
        wanted = np.zeros(len(self.voices), dtype=bool)
        wanted[[self.voices[voice] for voice in voices]] = True
        spoken: NDArray[np.bool_] = wanted[self["voice"]]
        return spoken

    def visible(self, space: str | None) -> NDArray[np.bool_]:
        hidden = self["hidden"].copy()
        if hidden.any():
            # An assistant's reply tends to repeat what it was asked not to remember.
            replies = self["next"][hidden & (self["next"] >= 0)]
            hidden[replies] |= self.spoken_by([v for v in self.voices if v.role != "user"])[replies]
        in_view = (self["space"] == 0) | (self["space"] == self.spaces.get(space, 0))
        visible: NDArray[np.bool_] = in_view & ~hidden
        return visible

    def similarity(self, vector: Floats) -> Floats:
        """Each episode's best passage. An episode that has no vector yet scores zero."""
        best = np.zeros(len(self.ids), dtype=np.float32)
        np.maximum.at(best, self._passage_rows, self._passages.dot(vector))
        return best

    def word_scores(self, term: str) -> Floats:
        scores = np.zeros(len(self.ids), dtype=np.float32)
        if (matches := self._store.db.match_term(term)) and self.ids:
            seqs, values = np.array(matches).T
            rows = np.searchsorted(self["seq"], seqs).clip(max=len(scores) - 1)
            ours = self["seq"][rows] == seqs
            scores[rows[ours]] = values[ours]
        return scores
