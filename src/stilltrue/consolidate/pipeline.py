"""Work through the durable queue: vectors first, then facts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from stilltrue.consolidate.draft import Draft, Words, draft_all, encode
from stilltrue.consolidate.writer import Writer
from stilltrue.errors import ModelError, StoreError
from stilltrue.language.secrets import shown, without_secrets
from stilltrue.language.voice import is_one_off
from stilltrue.models.local import Models
from stilltrue.models.reader import Assertion, Reading
from stilltrue.records import Claim, Clock, Episode, Span, Stages
from stilltrue.store.ledger import Ledger
from stilltrue.store.queries import Store

_log = logging.getLogger("stilltrue")

INDEX_BATCH = 512
READ_BATCH = 48
# Passages embedded for each episode. The rest of a long text is still found by word.
_OWN_PASSAGES, _OTHER_PASSAGES = 32, 2


class Pipeline:
    def __init__(
        self, store: Store, ledger: Ledger, models: Models, clock: Clock, stages: Stages
    ) -> None:
        self._store, self._ledger, self._models, self._clock = store, ledger, models, clock
        self._user = ledger.user
        self.writer = Writer(store, ledger, models, clock, stages)

    def index_batch(self, limit: int = INDEX_BATCH) -> int:
        """Make vectors for the newest episodes that lack them. Returns how many there were."""
        store = self._store
        self.reindex_facts()
        ids = store.queued("index", self._user, limit, newest=True)
        if not ids:
            return 0
        generation = store.generation()
        episodes = list(store.episodes(self._user, ids).values())
        vectors = self._models.embedder.embed_passages(
            [shown(without_secrets(episode.text)) for episode in episodes],
            [_OWN_PASSAGES if episode.role == "user" else _OTHER_PASSAGES for episode in episodes],
        )
        with store.db.transaction():
            if store.generation() == generation:  # else some of this text may since be erased
                for episode, passages in zip(episodes, vectors, strict=True):
                    store.add_vectors(self._user, "episode", episode.id, passages)
                store.finish("index", ids)
        return len(ids)

    def reindex_facts(self) -> None:
        """After a change of model, facts cannot be found or compared until this has run."""
        self._store.adopt_models(self._models.identities)
        while ids := self._store.queued("index fact", self._user, INDEX_BATCH):
            with self._store.db.lock:
                self._ledger.refresh()
                texts = [self._ledger.text_of(id) for id in ids]
            encoded = encode(self._models, texts)
            with self._store.db.transaction():
                for id, (_, vectors) in zip(ids, encoded, strict=True):
                    if self._store.is_queued("index fact", id):
                        self._store.add_vectors(self._user, "fact", id, vectors.packed())
                self._store.finish("index fact", ids)

    def consolidate_batch(self) -> int:
        """Derive facts from the oldest waiting episodes. Returns how many there were."""
        with self._store.db.work_lock:
            ids = self._store.queued("consolidate", self._user, READ_BATCH)
            episodes = list(self._store.episodes(self._user, ids).values())
            try:
                extracted = self._extract(episodes)
            except (ModelError, StoreError):
                raise
            except Exception:  # noqa: BLE001 - repeated below, where it is pinned on its episode
                extracted = {}
            for episode in episodes:
                with self._failure_recorded(episode):
                    found = extracted.get(episode.id) or self._extract([episode])[episode.id]
                    self._settle(episode, *found)
                    self._store.finish("consolidate", [episode.id])
        return len(ids)

    def _extract(self, episodes: list[Episode]) -> dict[str, tuple[Reading, list[Draft]]]:
        if not episodes:
            return {}
        readings = self._models.reader.read([episode.text for episode in episodes])
        statements = [
            _verbatim(episode, found)
            for episode, reading in zip(episodes, readings, strict=True)
            for found in reading.assertions
        ]
        drafts = iter(draft_all(self._models, statements, self._clock()))
        return {
            episode.id: (reading, [next(drafts) for _ in reading.assertions])
            for episode, reading in zip(episodes, readings, strict=True)
        }

    def _settle(self, episode: Episode, reading: Reading, drafts: list[Draft]) -> None:
        with self._store.db.lock:
            self._ledger.refresh()
            withheld = episode.id in self._ledger.withheld
            excluded = self._ledger.excluded_topics
            drafts = [d for d in drafts if not self._ledger.has_handled(d.fact.evidence[0])]
        if reading.asks_to_forget and not episode.speaker:
            self._store.withhold_turn(self._user, episode, and_previous=not drafts)
            for draft in drafts:
                self.writer.forget(draft)
            return
        for draft in () if withheld else drafts:
            fact, span = draft.fact, draft.fact.evidence[0]
            if fact.kind == "instruction" and (fact.speaker or is_one_off(fact.text)):
                continue  # only the owner instructs their assistant, and not with every request
            if fact.topic in excluded or self.writer.admit(draft) is None:
                self._store.withhold(self._user, episode.id, (span.start, span.end))

    @contextmanager
    def _failure_recorded(self, episode: Episode) -> Iterator[None]:
        """One bad episode must not block the rest, nor pass for having nothing to remember."""
        try:
            yield
        except (ModelError, StoreError):
            raise
        except Exception as error:  # noqa: BLE001
            # The type alone: an error's message may quote the episode.
            self._store.fail("consolidate", episode.id, type(error).__name__)
            _log.warning("Consolidating %s failed with %s", episode.id, type(error).__name__)


def _verbatim(episode: Episode, found: Assertion) -> Words:
    """Words kept as they were said pass the gate on the reader's check that they are asserted."""
    text = " ".join(episode.text[found.start : found.end].split())
    claim = Claim(text, round(found.score, 3), True, "own words")
    return Words(text, episode, (Span(episode.id, found.start, found.end),), (claim,))
