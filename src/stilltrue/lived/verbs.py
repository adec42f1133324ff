"""The verbs of a lived memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from stilltrue import arguments as check
from stilltrue.arguments import Messages, Moment
from stilltrue.consolidate.intake import store_messages
from stilltrue.errors import InputError
from stilltrue.lived import night, prompt
from stilltrue.lived.encoding import Encoding, perceive, speaker_of
from stilltrue.lived.mind import Mind, Profile
from stilltrue.lived.recollection import Reteller, cued
from stilltrue.policy.view import View
from stilltrue.records import Clock, Context, Episode, Message
from stilltrue.records.lived import (
    LIVED,
    TEMPERAMENTS,
    Night,
    Recollection,
    Remembered,
    Temperament,
    Trace,
    checked_number,
)
from stilltrue.text.secrets import shown

if TYPE_CHECKING:
    from stilltrue.llm.metered import MeteredLLM

LONGEST_EXPERIENCE, LONGEST_CUE = 50_000, 20_000


class Lived:
    """A memory that selects, fades and drifts. Get one from `Memory.lived`."""

    def __init__(
        self,
        view: View,
        clock: Clock,
        llm: "Callable[[], MeteredLLM | None]",
    ) -> None:
        self._view, self._store, self._models, self._scope = (
            view,
            view.store,
            view.models,
            view.scope,
        )
        self._clock, self._llm = clock, llm

    @property
    def temperament(self) -> Temperament:
        """The settings by which it keeps, fades and drifts."""
        return self._profile().temperament

    @property
    def seed(self) -> int:
        """The seed of its random choices."""
        return self._profile().seed

    @property
    def mood(self) -> float:
        """From -1 to 1: the affect of what is remembered, weighed by its strength."""
        return self._mind().mood

    def experience(
        self,
        messages: Messages,
        conversation: str | None = None,
        at: Moment | None = None,
        affect: float | None = None,
        permanence: float | None = None,
    ) -> list[Trace]:
        """Seal messages, and keep what stands out. Returns the traces made or strengthened."""
        now, name = self._clock(), check.label(conversation, "`conversation`")
        when = now if at is None else check.moment(at, "`at`")
        # A conversation of their own keeps them from being the neighbours of factual turns.
        parsed = check.parse(messages, self._scope, f"{LIVED}/{name or ''}", when, now)
        if (size := sum(len(message.episode.text) for message in parsed)) > LONGEST_EXPERIENCE:
            raise InputError(
                f"The messages have {size:,} characters. The limit is {LONGEST_EXPERIENCE:,}."
            )
        affect = None if affect is None else checked_number(affect, "`affect`", -1)
        permanence = None if permanence is None else checked_number(permanence, "`permanence`")
        if self._store.settings.paused:
            return []
        # The models run first, so that other writers do not wait for them.
        heard = {message.episode.id: perceive(self._models, message.episode) for message in parsed}
        with self._store.working(LIVED):
            mind = self._mind()
            with self._store.writing():
                traces = Encoding(mind, affect, permanence).take(self._seal(parsed), heard)
                mind.save()
        return traces

    def recall(self, cue: str, k: int = 5, rehearse: bool = True) -> list[Recollection]:
        """What the cue brings to mind. Without `rehearse` it only looks, and changes nothing."""
        cue, k = check.text(cue, "The cue", LONGEST_CUE), check.count(k, "`k`")
        if not rehearse or self._store.settings.paused:
            return cued(self._mind(), cue)[:k]
        with self._changing() as reteller:
            found = cued(reteller.mind, cue)[:k]
            return [reteller.relive(each.trace.id, "recall", each.score) for each in found]

    def context(self, cue: str, budget: int = 500, k: int = 5, rehearse: bool = True) -> Context:
        """Recollections for a chat model, in at most `budget` tokens."""
        page = prompt.MemoryBlock(self._models, check.count(budget, "`budget`"), self._clock())
        before = {each.trace.id: each for each in page.fitting(self.recall(cue, k, rehearse=False))}
        if not rehearse or self._store.settings.paused:
            return page.context(list(before.values()))
        with self._changing() as reteller:
            told = [
                # The page says how clear it was before this recall refreshed it.
                replace(reteller.relive(id, "recall"), trace=each.trace)
                for id, each in before.items()
                if id in reteller.mind.held
            ]
        return page.context(page.fitting(told))

    def sleep(self) -> Night:
        """Ruminate, let details fade, and merge what has become alike."""
        if self._store.settings.paused:
            return Night()
        with self._changing() as reteller:
            return night.sleep(reteller)

    def traces(self) -> list[Trace]:
        """All of them, latent ones too, in the order they were made. Looking is not an access."""
        return self._mind().traces

    def audit(self) -> list[Remembered]:
        """Each sealed message beside what is remembered of it. Nothing else opens the archive."""
        traces: dict[str, list[Trace]] = defaultdict(list)
        for trace in self.traces():
            for source in trace.sources:
                traces[source].append(trace)
        with self._view.reading(episodes=False):
            return [
                Remembered(e.id, e.at, speaker_of(e), shown(self._view.sealed(e)), (*traces[e.id],))
                for e in self._store.episodes.of_origin(LIVED)
                if e.space == self._scope.space
            ]

    def configure(
        self, temperament: Temperament | str | None = None, seed: int | None = None
    ) -> None:
        """Set the temperament, the seed or both. Traces stay as they are."""
        if isinstance(temperament, str):
            temperament = TEMPERAMENTS.get(temperament, temperament)
        if not isinstance(temperament, Temperament | None):
            raise InputError(
                f"`temperament` must be a Temperament or one of {', '.join(TEMPERAMENTS)}."
            )
        if seed is not None and (type(seed) is not int or not 0 <= seed < 1 << 63):
            raise InputError("`seed` must be a whole number from 0 to 2**63 - 1.")
        if temperament is not None or seed is not None:
            with self._store.working(LIVED):
                profile = self._profile()
                profile.temperament = temperament or profile.temperament
                profile.seed = profile.seed if seed is None else seed
                profile.save(self._store, self._scope.space)

    def _seal(self, parsed: list[Message]) -> list[Episode]:
        """The episodes that are new. A sender's id never matches one that `add` was given."""
        messages = [
            Message(replace(m.episode, origin=LIVED), m.given_id and f"{LIVED}/{m.given_id}")
            for m in parsed
        ]
        stored = store_messages(self._store, messages)
        fresh = [kept for kept, sent in zip(stored, messages, strict=True) if kept is sent.episode]
        for episode in fresh:
            self._store.episodes.withhold(episode.id)
        return fresh

    @contextmanager
    def _changing(self) -> Iterator[Reteller]:
        with self._store.working(LIVED):
            mind = self._mind()
            yield Reteller(mind, self._llm())
            mind.save()

    def _mind(self) -> Mind:
        return Mind(self._store, self._models, self._scope.space, self._clock())

    def _profile(self) -> Profile:
        return Profile.load(self._store, self._scope.space) or Profile()
