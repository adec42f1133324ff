"""The working tier: what the turns that await consolidation assert. No entailment runs here."""

import threading
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass

from stilltrue.models.encoder import Floats
from stilltrue.models.linker import Description
from stilltrue.models.local import Models
from stilltrue.recall.request import Rated
from stilltrue.records import Episode
from stilltrue.store.ledger import Ledger

_MOST_READ = 6000  # characters of each turn
_MOST_KEPT = 256
_ALIKE, _LINKED = 0.5, 0.4


@dataclass(frozen=True, slots=True)
class Remark:
    span: tuple[int, int]
    about: Description
    meaning: Floats


@dataclass(frozen=True, slots=True)
class Glance:
    remarks: tuple[Remark, ...]
    asks_to_forget: bool
    unread: tuple[int, int]


class Pending:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._glances: OrderedDict[str, Glance] = OrderedDict()
        self._lock = threading.Lock()

    def glance(self, episode: Episode) -> Glance:
        with self._lock:
            if episode.id not in self._glances:
                self._glances[episode.id] = self._read(episode.text)
            self._glances.move_to_end(episode.id)
            if len(self._glances) > _MOST_KEPT:
                self._glances.popitem(last=False)
            return self._glances[episode.id]

    def _read(self, text: str) -> Glance:
        [reading] = self._models.reader.read([text[:_MOST_READ]])
        spans = [(found.start, found.end) for found in reading.assertions]
        texts = [text[start:end] for start, end in spans]
        described = self._models.linker.describe(texts)
        meanings = self._models.embedder.embed(texts) if texts else ()
        remarks = tuple(Remark(*parts) for parts in zip(spans, described, meanings, strict=True))
        return Glance(remarks, reading.asks_to_forget, (_MOST_READ, max(len(text), _MOST_READ)))


def is_news(remark: Remark, episode: Episode, ledger: Ledger, facts: Collection[Rated]) -> bool:
    """An old export's turns are pending too, and must not override the facts that came after."""
    newer = [each.row for each in facts if each.fact.confirmed_at > episode.at]
    if not newer:
        return True
    alike = ledger.meaning.dot(remark.meaning) >= _ALIKE
    if (alike | (ledger.later.dot(remark.about.earlier) >= _LINKED))[newer].any():
        return False
    outdated = alike | (ledger.earlier.dot(remark.about.later) >= _LINKED)
    return any(outdated[each.row] for each in facts if each.fact.confirmed_at <= episode.at)
