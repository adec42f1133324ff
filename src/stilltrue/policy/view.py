"""One user's memory as seen from one space at one moment."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from stilltrue.models.local import Models
from stilltrue.records import BARRED, Episode, Fact, Scope
from stilltrue.state.episode_index import EpisodeIndex
from stilltrue.state.fact_cache import FactCache
from stilltrue.state.fact_table import FactTable
from stilltrue.store import Store, episode_features
from stilltrue.text.secrets import blank, secret_spans


class Mirrors:
    """What this process keeps in memory of one user."""

    def __init__(self, store: Store) -> None:
        self.cache, self.index = FactCache(store), EpisodeIndex(store)
        self.tables: dict[str | None, FactTable] = {}


@dataclass(frozen=True, slots=True)
class View:
    store: Store
    mirrors: Mirrors
    models: Models
    scope: Scope
    now: datetime
    _secrets: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    @property
    def cache(self) -> FactCache:
        return self.mirrors.cache

    @property
    def index(self) -> EpisodeIndex:
        return self.mirrors.index

    @contextmanager
    def reading(self, episodes: bool = True) -> Iterator[None]:
        """One consistent picture. Without `episodes`, the index must not be used."""
        with self.store.reading():
            state = self.store.state()
            self.cache.refresh(state)
            if episodes:
                self.index.refresh(state)
            yield

    def table(self) -> FactTable:
        space = self.scope.space
        table = self.mirrors.tables.setdefault(space, FactTable(self.cache, space))
        table.refresh()
        return table

    def fact(self, id: str, known_at: datetime | None = None) -> Fact | None:
        """The fact, if it was stated, passed the gate, and the user lets it be used."""
        fact = self.cache.fact(id, self.scope.space, self.now, known_at)
        if not fact or fact.implied_by or fact.merged_into:
            return None
        barred = fact.status in BARRED
        return None if barred or fact.topic in self.cache.excluded_topics else fact

    def episodes(self, rows: list[int]) -> dict[int, Episode]:
        """The episodes of these rows of the index, in their order."""
        seqs, cues = (self.index[column][rows].tolist() for column in ("seq", "cues"))
        found = self.store.episodes.by_seq(seqs)
        for seq, bits in zip(seqs, cues, strict=True):
            if (
                not bits & episode_features.SECRETS
            ):  # looking for them again would be most of a search
                self._secrets[found[seq].id] = []
        return {row: found[seq] for row, seq in zip(rows, seqs, strict=True)}

    def masked(self, episode: Episode, also: Iterable[tuple[int, int]] = ()) -> str:
        """The text without secrets, or words that the user excluded or rejected."""
        hidden = self.cache.hidden_spans(episode.id, self.scope.space)
        if episode.id not in self._secrets:
            self._secrets[episode.id] = secret_spans(episode.text)
        return blank(episode.text, [*self._secrets[episode.id], *hidden, *also])
