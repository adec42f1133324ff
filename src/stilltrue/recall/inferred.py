"""Read the derived layer. Whether an inference still stands is decided here, at each reading."""

from collections.abc import Iterator
from datetime import datetime

from stilltrue.policy.view import View
from stilltrue.recall import episodes
from stilltrue.recall.query import Query
from stilltrue.records import Hit
from stilltrue.records.sleep import Inference, InferenceStatus
from stilltrue.store.account import ticks, time_of
from stilltrue.store.inferences import Entry
from stilltrue.store.matrix import Mask

_TURNS_A_SUMMARY = 12


def stands(view: View, entry: Entry, outdated_too: bool = False) -> bool:
    """Whether all that it rests on may be used here and, unless `outdated_too`, is current."""
    if not view.scope.sees(entry.space) or entry.facet in view.cache.excluded_topics:
        return False
    for id in entry.sources.split():
        if id.startswith("e_"):
            if view.hides_part(id) or view.status(id):
                return False
        elif not (fact := view.usable(id)) or not (outdated_too or fact.status == "current"):
            return False
    return True


def record(entry: Entry, status: InferenceStatus) -> Inference:
    return Inference(
        *(entry.id, entry.kind, entry.facet, entry.text, status),
        confirmed_by=entry.confirmed_by if status == "confirmed" else None,
        author=entry.author,
        at=time_of(entry.at),
        sources=tuple(entry.sources.split()),
        occasions=entry.occasions,
        speaker=entry.speaker,
        space=entry.space,
    )


def inference(view: View, entry: Entry) -> Inference | None:
    """None where it would show words that are hidden from this view."""
    if stands(view, entry):
        return record(entry, "confirmed" if entry.confirmed_by else "proposed")
    return record(entry, "withdrawn") if stands(view, entry, outdated_too=True) else None


def summaries(
    view: View, query: Query, count: int, until: datetime | None, among: Mask | None = None
) -> Iterator[Hit]:
    """Those of the sittings that hold the best turns: any word of a conversation finds it."""
    index, store = view.index, view.store
    allowed = index.visible(view.scope.space, spoken=True)
    if among is not None:
        allowed = allowed & among
    if until:
        allowed = allowed & (index["at"] <= until.timestamp())
    scores: dict[int, float] = {}
    ranked = episodes.rank(index, query, allowed, view.scope.user, _TURNS_A_SUMMARY * count)
    for row, score, _ in ranked:
        scores.setdefault(int(index["sitting"][row]), score)
    for row, first in view.episodes(list(scores)).items():
        for entry in store.inferences.of_units([store.digest("sitting", first.id)]):
            timely = until is None or entry.at <= ticks(until)
            if entry.kind == "summary" and timely and stands(view, entry):
                yield Hit("summary", entry.id, entry.text, scores[row], time_of(entry.at))
