"""Narrow a search or a list of facts. Use all of it within `view.reading()`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from stilltrue.policy.view import View
from stilltrue.records import Fact
from stilltrue.state.episode_index import ASSISTANT
from stilltrue.store.episode_features import code_of
from stilltrue.store.matrix import Mask


@dataclass(frozen=True, slots=True)
class Filter:
    """All of its parts must hold."""

    conversation: str | None = None
    speaker: str | None = None
    topic: str | None = None
    since: datetime | None = None
    before: datetime | None = None
    metadata: Mapping[str, Any] | None = None

    def __bool__(self) -> bool:
        return self != Filter()


def episodes_passing(view: View, wanted: Filter) -> Mask:
    """For each row of the index. A message is on the topics of the facts that it states."""
    index = view.index
    passing = index.between(wanted.since, wanted.before)
    if wanted.conversation:
        codes = [code_of(space, wanted.conversation) for space in (None, view.scope.space)]
        passing &= np.isin(index["conversation"], np.array(codes, np.int64))
    if wanted.speaker:
        passing &= _spoken_by(view, wanted.speaker.casefold())
    if wanted.topic:
        rows = view.cache.rows_by_topic.get(wanted.topic, ())
        facts = filter(None, (view.fact(view.cache.ids[row]) for row in rows))
        seqs = view.store.episodes.seqs({id for fact in facts for id in fact.sources})
        passing &= np.isin(index["seq"], list(seqs.values()))
    if wanted.metadata:
        passing &= np.isin(index["seq"], view.tagged(wanted.metadata))
    return passing


def facts_passing(view: View, wanted: Filter) -> Callable[[Fact], bool]:
    """A fact passes by its own speaker and topic, and by any one message that states it."""
    of_messages, sources = replace(wanted, speaker=None, topic=None), None
    if of_messages:
        seqs = view.index["seq"][episodes_passing(view, of_messages)]
        sources = view.store.episodes.cited(seqs.tolist())
    speaker = wanted.speaker and wanted.speaker.casefold()

    def passes(fact: Fact) -> bool:
        return (
            wanted.topic in (None, fact.topic)
            and speaker in (None, (fact.speaker or view.scope.user).casefold())
            and (sources is None or not sources.isdisjoint(fact.sources))
        )

    return passes


def _spoken_by(view: View, name: str) -> Mask:
    index = view.index
    codes = [code for code, speaker in index.speakers.items() if speaker.casefold() == name]
    spoken: Mask = np.isin(index["speaker"], np.array(codes, np.int64))
    if name == view.scope.user.casefold():
        spoken |= (index["speaker"] == 0) & index.testimony()
    elif name == "assistant":
        spoken |= index["role"] == ASSISTANT
    return spoken
