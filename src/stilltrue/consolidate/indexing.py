"""Make the vectors that search and the noticing of change depend on."""

from collections.abc import Iterable
from contextlib import suppress

from stilltrue.consolidate.borrowing import borrowings
from stilltrue.consolidate.draft import encode
from stilltrue.errors import StoreError
from stilltrue.models.local import Models
from stilltrue.policy.view import View
from stilltrue.records import Episode, Event
from stilltrue.store import Store
from stilltrue.store.account import State, time_of
from stilltrue.store.matrix import Floats
from stilltrue.store.queue import BULK
from stilltrue.store.vectors import packed_said
from stilltrue.text.secrets import secret_spans, shown, without_secrets
from stilltrue.text.statements import is_latin, speaks_of_oneself
from stilltrue.text.wrappers import own_words

BATCH = 512
# Passages embedded for each of a person's turns. The rest of a long text is still found by word.
_MOST_PASSAGES = 32
# Longer replies and tool results are most of an export's bulk, and get a quick sketch instead.
_LONGEST_EMBEDDED_REPLY = 400
_LONGEST_SAID = 600


class Indexer:
    def __init__(self, store: Store, models: Models) -> None:
        self._store, self._models = store, models
        self._nothing_to_do_at: State | None = None
        self._prepared_at: State | None = None

    def index_batch(self, limit: int = BATCH) -> int:
        """Returns how many episodes were waiting."""
        self.index_facts()
        return self._index(self._store.queue.first("index", limit))

    def index_latest(self, limit: int) -> None:
        """Only the newest few turns, and none of an import: a search is waiting."""
        if (state := self._store.state()) != self._nothing_to_do_at:
            self.index_facts()
            if not self._index(self._store.queue.latest("index", limit)):
                self._nothing_to_do_at = state

    def prepare(self, view: View, limit: int) -> None:
        """Before a search. It waits for a writer only after an upgrade or a change of model."""
        store = self._store
        if (state := store.state()) == self._prepared_at:
            return
        # What an earlier version left may show a secret, or rank by another model's vectors.
        upgraded = state.models not in (None, self._models.identity)
        complete = False
        with suppress(StoreError):  # on a full or busy disk, turns are still found by word
            if upgraded or store.queue.first("find secrets", 1):
                self.index_latest(limit)
            elif store.queue.first("index fact", 1):
                with store.db.impatient():
                    self.index_facts()
            complete = True
        latest = store.queue.latest("index", limit)
        with view.reading():
            unsaved = view.index.passages.unsaved
            wanted = store.episodes.by_seq(seq for seq in latest if seq not in unsaved)
        made = self._embed(wanted) if wanted else {}
        with view.reading():
            if unsaved is view.index.passages.unsaved:  # else some text may since be erased
                kept = {seq: each for seq, each in unsaved.items() if seq in latest}
                view.index.passages.unsaved = kept | made
                view.index.passages.borrowed |= borrowings(store, self._models, wanted, made)
                self._prepared_at = state if complete else None

    def index_facts(self) -> None:
        """After a change of model, facts cannot be found or compared until this has run."""
        store = self._store
        if store.queue.first("find secrets", 1):
            self._find_secrets()
        while self._outdated():
            store.vectors.adopt(self._models.identity)
            seqs = store.queue.first("index fact", BATCH)
            facts = store.facts.texts(seqs)
            encoded = encode(self._models, [text for *_, text in facts])
            with store.writing():
                waiting = store.queue.waiting("index fact", seqs)
                store.vectors.add_facts(
                    (id, text, vectors)
                    for (seq, id, text), (_, vectors) in zip(facts, encoded, strict=True)
                    if seq in waiting
                )
                store.queue.finish("index fact", seqs)

    def _find_secrets(self) -> None:
        """Take out of the indexes, and out of use, the secrets that an earlier version missed."""
        store = self._store
        with store.writing():
            if not store.queue.waiting("find secrets", [0]):
                return
            for page in store.episodes.pages():
                found = {seq: each for seq, each in page.items() if secret_spans(each.text)}
                store.episodes.index(found)
                store.vectors.drop_passages(found)
                store.queue.add("index", [(seq, BULK) for seq in found])
            seen = {e.fact for e in store.facts.events_after(0) if e.code == "holds_secret"}
            for fact in store.facts.after(0):
                if fact.id not in seen and secret_spans(fact.text):
                    at = time_of(fact.said_at)
                    store.facts.add_event(
                        Event(fact.id, "quarantined", at, at, code="holds_secret")
                    )
            store.queue.finish("find secrets", [0])
            store.begin_generation()

    def _outdated(self) -> bool:
        changed = self._store.state().models != self._models.identity
        return changed or bool(self._store.queue.first("index fact", 1))

    def _index(self, seqs: Iterable[int]) -> int:
        store, seqs = self._store, list(seqs)
        if seqs:
            generation = store.state().generation
            episodes = store.episodes.by_seq(seqs)
            passages, said = self._embed(episodes), self._said(episodes)
            kinds = borrowings(store, self._models, episodes, passages)
            with store.writing():
                if store.state().generation == generation:  # else some text may since be erased
                    store.vectors.add_passages(passages, said)
                    store.vectors.mark_borrowed(kinds)
        return len(seqs)

    def _said(self, episodes: dict[int, Episode]) -> dict[int, bytes]:
        """A request may need what the user said of themselves, even where it gave no fact."""
        found = {}
        for seq, episode in episodes.items():
            if episode.is_owners and len(episode.text) <= _LONGEST_SAID:
                text = own_words(shown(without_secrets(episode.text)))
                if speaks_of_oneself(text) and is_latin(text):
                    [(vector, _)] = self._models.relevance.said([text])
                    [about] = self._models.linker.describe([text])
                    found[seq] = packed_said(vector, about.is_sensitive)
        return found

    def _embed(self, episodes: dict[int, Episode]) -> dict[int, Floats]:
        embedder = self._models.embedder
        texts = {seq: shown(without_secrets(each.text)) for seq, each in episodes.items()}
        bulk = {
            seq: texts.pop(seq)
            for seq, episode in episodes.items()
            if episode.role != "user" and len(episode.text) > _LONGEST_EMBEDDED_REPLY
        }
        embedded = embedder.embed_passages(list(texts.values()), _MOST_PASSAGES)
        sketched = embedder.sketch(list(bulk.values()))
        return dict(zip([*texts, *bulk], [*embedded, *sketched], strict=True))
