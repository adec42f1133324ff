"""One user's memory as seen from one space at one moment."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from stilltrue.language.secrets import blank, secret_spans
from stilltrue.models.local import Models
from stilltrue.recall.catalog import Catalog
from stilltrue.recall.query import Query, read_query
from stilltrue.records import Episode, Fact, Scope
from stilltrue.store.ledger import Ledger
from stilltrue.store.queries import Store


@dataclass(frozen=True, slots=True)
class View:
    store: Store
    ledger: Ledger
    catalog: Catalog
    models: Models
    scope: Scope
    now: datetime
    _secrets: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent picture, which no other thread or process changes meanwhile."""
        with self.store.db.transaction(writing=False):
            self.ledger.refresh()
            self.catalog.refresh()
            yield

    def query(self, text: str) -> Query:
        with self.reading():
            speakers = {voice.speaker for voice in self.catalog.voices if voice.speaker}
        if speakers:  # a lone user's id is as likely to be a word, such as "default", as a name
            speakers.add(self.scope.user)
        return read_query(text, speakers, self.models.embedder, self.now)

    def fact(self, id: str, known_at: datetime | None = None) -> Fact | None:
        """The fact, if it was stated, passed the gate, and the user lets it be used."""
        fact = self.ledger.fact(id, self.scope.space, self.now, known_at)
        if not fact or fact.implied_by or fact.status in ("quarantined", "rejected"):
            return None
        return None if fact.topic in self.ledger.excluded_topics else fact

    def masked(self, episode: Episode, also: Iterable[tuple[int, int]] = ()) -> str:
        """The text without secrets, or words that the user excluded or rejected."""
        hidden = self.ledger.hidden_spans(episode.id, self.scope.space, self.now)
        if episode.id not in self._secrets:
            self._secrets[episode.id] = secret_spans(episode.text)
        return blank(episode.text, [*self._secrets[episode.id], *hidden, *also])
