"""Choose what of an experience is kept, and how it is felt."""

import re
from collections import deque
from dataclasses import dataclass, replace

from stilltrue.consolidate.named import fitting
from stilltrue.lived.affect import affect_of
from stilltrue.lived.mind import MOST_GLIMPSES, Held, Mind, embedded
from stilltrue.lived.wording import segments, stated_feeling
from stilltrue.models.encoder import Floats
from stilltrue.models.linker import Description
from stilltrue.models.local import Models
from stilltrue.models.requests import Request
from stilltrue.records import Episode
from stilltrue.records.lived import PERMANENT, Access, Trace
from stilltrue.text.plain import plain
from stilltrue.text.secrets import shown, without_secrets
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

_PERSONAL = re.compile(r"\b(?:i|me|my|we|us|our|you|your)\b", re.IGNORECASE)
_REMINDS, _REPEATS = 0.4, 0.85  # similarities
_PRIMING, _NOISE = 0.5, 0.04
_MOST_FORGOTTEN, _TURNS_BACK = 20, 100


def speaker_of(episode: Episode) -> str:
    return episode.speaker or episode.role


@dataclass(frozen=True, slots=True)
class Segment:
    """A part of a message, as it strikes someone who remembers nothing."""

    text: str
    vector: Floats
    about: Description
    affect: float

    @property
    def self_relevance(self) -> float:
        return 1.0 if _PERSONAL.search(self.text) else 0.0 if self.about.whose == "thing" else 0.3

    @property
    def importance(self) -> float:
        """Who someone is, and what has changed for them, matter without any feeling."""
        lasting = self.about.kind in ("state", "instruction") and self.about.whose == "me"
        tells = lasting and self.self_relevance == 1 and not self.text.endswith("?")
        return 1.0 if tells else self.about.news / 2


def perceive(models: Models, episode: Episode) -> list[Segment]:
    words = shown(own_words(without_secrets(episode.text)))
    texts = [text for text in segments(words) if len(terms(text)) > 1]
    if not texts or episode.role not in ("user", "assistant"):
        return []
    parts = zip(texts, embedded(models, texts), models.linker.describe(texts), strict=True)
    return [Segment(t, vector, about, _affect(models, t, vector)) for t, vector, about in parts]


def _affect(models: Models, text: str, vector: Floats) -> float:
    """How the speaker says that it felt outranks the other words, unless they say more of it."""
    whole = affect_of(models.embedder, vector, text)
    if (feeling := stated_feeling(text)) is None:
        return whole
    stated = affect_of(models.embedder, models.embedder.embed([feeling])[0], feeling)
    return stated if stated * whole < 0 else max(stated, whole, key=abs)


class Encoding:
    """One experience. `affect` and `permanence` are the caller's, where they gave any."""

    def __init__(self, mind: Mind, affect: float | None, permanence: float | None) -> None:
        self.mind, self.affect, self.permanence = mind, affect, permanence
        self._glimpses = deque(mind.glimpses(), MOST_GLIMPSES)

    def take(self, episodes: list[Episode], heard: dict[str, list[Segment]]) -> list[Trace]:
        """The traces that were made or strengthened."""
        mind = self.mind
        kept: list[str | None] = []
        for episode in episodes:
            request = self._request(episode)
            if request:
                self._forget(episode, request)
            if request.asks in ("on", "instead") if request else not self._off_the_record(episode):
                allowed = (s for s in heard[episode.id] if s.about.topic not in mind.excluded)
                kept += [self._encode(episode, segment) for segment in allowed]
        return [mind.held[id].trace for id in dict.fromkeys(kept) if id in mind.held]

    def _encode(self, episode: Episode, segment: Segment) -> str | None:
        mind, text, about = self.mind, segment.text, segment.about
        id, near = mind.next_id(), mind.near(segment.vector, _REMINDS)
        for _, known in near:
            if known.speaker == speaker_of(episode) and plain(known.core) == plain(text):
                return self._repeat(known, episode)
        affect = self._felt(segment, near)
        salience = _within(
            self._salience(segment, affect, near) + mind.luck(id).gauss(0, _NOISE), 0
        )
        permanence = self.permanence
        if permanence is None:
            felt = 0.6 * mind.charge(affect) * segment.self_relevance
            permanence = 1.0 if about.critical >= 0.5 else felt
        if salience < mind.temperament.threshold and permanence < PERMANENT:
            self._glimpses.append(segment.vector)
            mind.glimpse(id, segment.vector, episode.id)
            return None
        trace = Trace(
            *(id, text, text, speaker_of(episode), about.topic, episode.at),
            *(salience, affect, segment.self_relevance, permanence),
            sources=(episode.id,),
            sensitive=about.is_sensitive,
        )
        return mind.put(Held(replace(trace, strength=mind.strength(trace)), segment.vector)).id

    def _felt(self, segment: Segment, near: list[tuple[float, Trace]]) -> float:
        """What it reminds of colours it, and a latent trace does so as much as any."""
        if self.affect is not None:
            return self.affect
        primed = max((alike * trace.affect for alike, trace in near), key=abs, default=0)
        return _within(segment.affect + _PRIMING * primed, -1)

    def _salience(self, segment: Segment, affect: float, near: list[tuple[float, Trace]]) -> float:
        """Repeats count, so that what is dull but constant is not lost each time."""
        novelty = 1 - max((alike * trace.strength for alike, trace in near), default=0)
        repeats = sum(float(segment.vector @ glimpse) >= _REPEATS for glimpse in self._glimpses)
        repeats += any(alike >= _REPEATS for alike, _ in near)
        return (
            0.55 * self.mind.charge(affect)
            + 0.25 * segment.importance
            + 0.15 * segment.self_relevance
            + 0.1 * novelty
            + 0.15 * repeats
        )

    def _repeat(self, known: Trace, episode: Episode) -> str:
        """Hearing the same words again restores them."""
        mind = self.mind
        mind.reword(known.id, known.core, "preservation")
        mind.revise(
            known.id,
            failures=0,
            sources=tuple(dict.fromkeys([*known.sources, episode.id])),
            affect=known.affect if self.affect is None else self.affect,
            permanence=max(known.permanence, self.permanence or 0),
        )
        return mind.rehearse(known.id, Access(episode.at, "repeat")).id

    def _request(self, episode: Episode) -> Request | None:
        request = self.mind.models.requests.read(episode.text) if episode.role == "user" else None
        return request if request and request.asks != "change" else None

    def _off_the_record(self, episode: Episode) -> bool:
        turns = [
            t for t in self.mind.store.episodes.before(episode, _TURNS_BACK) if t.role == "user"
        ]
        for place, request in enumerate(map(self._request, turns)):
            if request and request.asks == "next" and place == 0:
                return True
            if request and request.asks in ("off", "whole", "on"):
                return request.asks != "on"
        return False

    def _forget(self, episode: Episode, request: Request) -> None:
        """End the traces of what it names or points back to."""
        mind, meant = self.mind, []
        if request.asks in ("so_far", "whole"):
            meant = mind.store.episodes.before(episode, _TURNS_BACK)
        elif request.asks == "previous" and (before := mind.store.episodes.turn_before(episode)):
            meant = [before]
        ids = {turn.id for turn in meant}
        ended = {t.id for t in mind.traces if not ids.isdisjoint((*t.sources, *t.borrowed))}
        if request.asks == "named":
            name = request.name_in(episode.text)
            near = [trace for _, trace in mind.near(mind.embed(name), 0)[:_MOST_FORGOTTEN]]
            texts = [
                f"{trace.core} {trace.gist}" if trace.gist != trace.core else trace.core
                for trace in near
            ]
            named = fitting(mind.models, name, texts, [False] * len(texts), request)
            ended = {trace.id for trace, fits in zip(near, named, strict=True) if fits}
        for id in ended:
            mind.drop(id)


def _within(value: float, least: float) -> float:
    return float(min(max(value, least), 1))
