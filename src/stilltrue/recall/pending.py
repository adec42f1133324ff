"""The working tier: what the turns that await consolidation assert. No entailment runs here."""

import threading
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass

from stilltrue.models.encoder import Floats
from stilltrue.models.exchange import Exchange
from stilltrue.models.linker import Description
from stilltrue.models.local import Models
from stilltrue.recall.request import Ratings
from stilltrue.records import Episode
from stilltrue.state.fact_cache import FactCache
from stilltrue.store.account import ticks
from stilltrue.text.wrappers import own_words

_MOST_READ = 6000  # characters of each turn
_MOST_KEPT = 1024
_ALIKE, _LINKED = 0.5, 0.4


@dataclass(frozen=True, slots=True)
class Remark:
    span: tuple[int, int]
    about: Description
    meaning: Floats
    said: Floats


@dataclass(frozen=True, slots=True)
class Glance:
    remarks: tuple[Remark, ...]
    unread: tuple[int, int]


class Pending:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._glances: OrderedDict[tuple[str, int], Glance] = OrderedDict()
        self._lock = threading.Lock()

    def has_read(self, episode: Episode) -> bool:
        return _key(episode) in self._glances

    def glance(self, episodes: Collection[Episode]) -> list[Glance]:
        found = {_key(episode): self._glances.get(_key(episode)) for episode in episodes}
        if unread := [episode for episode in episodes if found[_key(episode)] is None]:
            found.update(zip(map(_key, unread), self._read(unread), strict=True))
        glances = {key: glance for key, glance in found.items() if glance}
        with self._lock:
            for key, glance in glances.items():
                self._glances[key] = glance
                self._glances.move_to_end(key)
            while len(self._glances) > _MOST_KEPT:
                self._glances.popitem(last=False)
        return list(glances.values())

    def _read(self, episodes: list[Episode]) -> list[Glance]:
        reader = self._models.reader
        readings = reader.read([Exchange(own_words(each.text[:_MOST_READ])) for each in episodes])
        glances = []
        for episode, reading in zip(episodes, readings, strict=True):
            spans = [span for span, telling in reading.items() if telling >= reader.eager_threshold]
            texts = [episode.text[start:end] for start, end in spans]
            described = self._models.linker.describe(texts)
            meanings = self._models.embedder.embed(texts, quick=True) if texts else ()
            said = (vector for vector, _ in self._models.relevance.said(texts))
            remarks = tuple(
                Remark(*parts) for parts in zip(spans, described, meanings, said, strict=True)
            )
            unread = _MOST_READ, max(len(episode.text), _MOST_READ)
            glances.append(Glance(remarks, unread))
        return glances


def _key(episode: Episode) -> tuple[str, int]:
    return episode.id, hash(episode.text)  # an erasure may change the text


def is_news(remark: Remark, episode: Episode, cache: FactCache, ratings: Ratings) -> bool:
    """Turns from long ago may be pending too, and must not override the facts that came after."""
    newer = ratings.usable & (ratings.table["confirmed_at"] > ticks(episode.at))
    if not newer.any():
        return True
    alike = cache.meaning.dot(remark.meaning) >= _ALIKE
    if (alike | (cache.later.dot(remark.about.earlier) >= _LINKED))[newer].any():
        return False
    outdated = alike | (cache.earlier.dot(remark.about.later) >= _LINKED)
    return bool(outdated[ratings.usable & ~newer].any())
