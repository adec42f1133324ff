"""Work through the durable queue of turns, and derive their facts."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from stilltrue.consolidate import orders, submitted
from stilltrue.consolidate.admission import Admission
from stilltrue.consolidate.answers import Answers
from stilltrue.consolidate.correction import Corrections
from stilltrue.consolidate.draft import Draft, Words, draft_all
from stilltrue.consolidate.forgetting import Forgetting
from stilltrue.consolidate.indexing import Indexer
from stilltrue.consolidate.turns import Turn, drafts_of, turn_of
from stilltrue.errors import ModelError, StoreError
from stilltrue.policy.view import View
from stilltrue.records import REPORTED, Claim, Clock, Episode, Span, Stages
from stilltrue.store.queue import is_rereading
from stilltrue.text.secrets import MASK

_log = logging.getLogger("stilltrue")

BATCH = 48
_INDEXED_BESIDE = 3 * BATCH  # replies are indexed too, and are not read
# A step is short, so that other users' turns can be read between two.
_STEP_TURNS, _STEP_CHARACTERS = 12, 2000


@dataclass(slots=True)
class _LongTurn:
    """How far its reading has come. After a restart it begins again, and doubles no fact."""

    generation: int
    unread: list[Turn]
    begun: bool = False


class Pipeline:
    def __init__(
        self, view: Callable[[], View], clock: Clock, stages: Stages, has_chat_model: bool
    ) -> None:
        store, cache, models = view().store, view().cache, view().models
        self._store, self._cache, self._models, self._clock = store, cache, models, clock
        self._view = view
        self._has_chat_model = has_chat_model
        self.indexer = Indexer(store, models)
        self.admission = Admission(store, cache, models, clock, stages)
        self.corrections = Corrections(store, cache, models, self.admission)
        self._answers = Answers(store, cache, models, clock, self.admission)
        self.forgetting = Forgetting(store, cache, models, self.admission.decisions)
        self._long: dict[int, _LongTurn] = {}  # by `seq`

    def index_and_read(self) -> int:
        """A batch of each, so that a long import soon has vectors and facts for its newest part.

        Returns how many jobs it did.
        """
        store, indexed = self._store, self.indexer.index_batch(_INDEXED_BESIDE)
        with store.working("read"):
            places, generation = store.queue.first("consolidate", BATCH), store.state().generation
            if places:
                self._read(store.episodes.by_seq(places), places, generation)
        return indexed + len(places)

    def step(self) -> bool:
        """Read a few turns, or a part of a long one. False if there are none, or another does."""
        store = self._store
        with store.working("read", wait=False) as ours:
            places = store.queue.first("consolidate", _STEP_TURNS) if ours else {}
            self._long = {seq: turn for seq, turn in self._long.items() if seq in places}
            if not places:
                return False
            generation, size = store.state().generation, 0
            taken: dict[int, Episode] = {}
            for seq, episode in store.episodes.by_seq(places).items():
                if (size := size + len(episode.text)) > _STEP_CHARACTERS and taken:
                    break
                if size > _STEP_CHARACTERS and episode.is_testimony:
                    with self._failure_recorded(seq, episode):
                        self._read_part(seq, places[seq], episode, generation)
                    return True
                taken[seq] = episode
            self._read(taken, places, generation)
        return True

    def _read(self, episodes: dict[int, Episode], places: dict[int, int], generation: int) -> None:
        store = self._store
        try:
            extracted = self._extract(list(episodes.values()))
        except (ModelError, StoreError):
            raise
        except Exception:  # noqa: BLE001 - repeated below, where it is pinned on its episode
            extracted = {}
        with store.working():
            self.indexer.index_facts()
            if store.state().generation == generation:  # else some text may since be erased
                for seq, episode in episodes.items():
                    with self._failure_recorded(seq, episode):
                        # What a turn asked for or answered was settled when it was first read.
                        again = is_rereading(places[seq])
                        if again or not self.forgetting.settle(episode):
                            found = extracted or self._extract([episode])
                            self._settle(episode, found[episode.id], again)
                        self._finish(seq, places[seq], episode)

    def _read_part(self, seq: int, place: int, episode: Episode, generation: int) -> None:
        store, turn = self._store, self._long.pop(seq, None)
        if turn is None or turn.generation != generation:
            [whole] = self._turns(self.forgetting.readable([episode]))
            self._long[seq] = _LongTurn(generation, whole.parts())
            return
        found = drafts_of(self._models, turn.unread[:1], self._clock())
        with store.working():
            self.indexer.index_facts()
            if store.state().generation != generation:
                return
            again = turn.begun or is_rereading(place)
            if again or not self.forgetting.settle(episode):
                self._settle(episode, [draft for drafts in found for draft in drafts], again)
                if turn.unread[1:]:
                    self._long[seq] = _LongTurn(generation, turn.unread[1:], begun=True)
                    return
            self._finish(seq, place, episode)

    def _turns(self, episodes: list[Episode]) -> list[Turn]:
        view = self._view()
        with view.reading():
            return [turn_of(view, episode) for episode in episodes if episode.is_testimony]

    def _extract(self, episodes: list[Episode]) -> dict[str, list[Draft]]:
        episodes, now = self.forgetting.readable(episodes), self._clock()
        turns = self._turns(episodes)
        written = zip(turns, drafts_of(self._models, turns, now), strict=True)
        found = {turn.episode.id: drafts for turn, drafts in written}
        reports = [w for each in episodes if each.origin == REPORTED for w in _reported(each)]
        for words, draft in zip(reports, draft_all(self._models, reports, now), strict=True):
            found[words.episode.id] = [
                replace(draft, fact=submitted.as_reported(draft.fact, words.episode))
            ]
        return {episode.id: found.get(episode.id, []) for episode in episodes}

    def _settle(self, episode: Episode, drafts: list[Draft], again: bool) -> None:
        with self._store.reading():
            self._cache.refresh()
            excluded = self._cache.excluded_topics
            drafts = [draft for draft in drafts if not self._cache.has_handled(draft.fact)]
        if episode.is_owners and not again:
            drafts = self._obey(episode, drafts)
            drafts = self._answers.settle(episode, drafts)
        for draft in drafts:
            fact, span = draft.fact, draft.fact.evidence[0]
            if draft.is_stray_instruction:
                continue
            if fact.topic in excluded:
                self._store.requests.exclude(fact.topic, episode.id, (span.start, span.end))
            elif self.admission.admit(draft) is None:
                self._store.episodes.withhold(episode.id, (span.start, span.end))

    def _obey(self, episode: Episode, drafts: list[Draft]) -> list[Draft]:
        """Carry out any order to correct a fact. Returns the drafts that say something else."""
        request = self.forgetting.request_in(episode)
        if not request or not request.wording:
            return drafts
        if not orders.carry_out(self._view(), self.corrections, episode, request):
            return drafts
        start, end = request.wording
        return [
            draft
            for draft in drafts
            if not any(
                span.episode == episode.id and span.start < end and start < span.end
                for span in draft.fact.evidence
            )
        ]

    def _finish(self, seq: int, place: int, episode: Episode) -> None:
        with self._store.writing():
            self._store.queue.finish("consolidate", [seq])
            self.forgetting.finish(episode)
            if self._has_chat_model and episode.is_testimony and not is_rereading(place):
                self._store.queue.add("ask model", [(seq, place)])

    @contextmanager
    def _failure_recorded(self, seq: int, episode: Episode) -> Iterator[None]:
        """One bad episode must not block the rest, nor pass for having nothing to remember."""
        try:
            yield
        except (ModelError, StoreError):
            raise
        except Exception as error:  # noqa: BLE001
            # The type alone: an error's message may quote the episode.
            self._store.queue.fail("consolidate", seq, type(error).__name__)
            _log.warning("Consolidating %s failed with %s", episode.id, type(error).__name__)


def _reported(episode: Episode) -> list[Words]:
    """Another product's memory comes with no evidence, so the gate has nothing to check."""
    text = " ".join(episode.text.split())
    if MASK in text or not submitted.is_statement(text):
        return []
    evidence, claims = (
        (Span(episode.id, 0, len(episode.text)),),
        (Claim(text, 0, True, "unchecked"),),
    )
    author = f"import:{str(episode.metadata.get('by', 'unknown'))[:40]}"
    return [Words(text, episode, evidence, claims, author)]
