"""Search over episodes and facts together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import islice, zip_longest

import numpy as np

from stilltrue.models.encoder import Floats
from stilltrue.policy.view import View
from stilltrue.recall import episodes
from stilltrue.recall.activation import (
    SEEDS,
    TO_TURNS,
    Activation,
    activate,
    by_episode,
    lifted_facts,
)
from stilltrue.recall.filters import Filter, episodes_passing, facts_passing
from stilltrue.recall.inferred import summaries
from stilltrue.recall.query import Query
from stilltrue.records import Hit
from stilltrue.store.matrix import Mask, descending
from stilltrue.text.secrets import shown

WORDS, _CLOSE = 0.35, 0.3
_FUSION, _WIDER_TO_SPREAD = 10, 3


def search(
    view: View,
    query: Query,
    count: int,
    kind: str | None,
    as_of: datetime | None,
    known_at: datetime | None,
    spread: bool = False,
    wanted: Filter | None = None,
) -> list[Hit]:
    among = episodes_passing(view, wanted) if wanted else None
    if kind == "summary":
        until = min(filter(None, (as_of, known_at)), default=None)
        return list(islice(summaries(view, query, count, until, among), count))
    facts = _distinct(_facts(view, query, as_of, known_at, wanted))
    active: dict[str, Activation] = {}
    if spread:
        seeds = list(islice(facts, SEEDS))
        active = activate(view, seeds)
        more = islice(facts, 0 if kind == "episode" else _WIDER_TO_SPREAD * count)
        facts = iter(lifted_facts([*seeds, *more], active))
    if kind == "fact":
        return list(islice(facts, count))
    turns = _distinct(
        _episodes(view, query, count, as_of, known_at, by_episode(view, active), among)
    )
    if kind:
        return list(islice(turns, count))
    return list(islice(_distinct(_by_rank(view, facts, turns)), count))


def _by_rank(view: View, facts: Iterator[Hit], turns: Iterator[Hit]) -> Iterator[Hit]:
    """The two kinds of score share no scale, so they take turns. A remote fact goes second."""
    for place, (fact, turn) in enumerate(zip_longest(facts, turns)):
        remote = fact and turn and fact.score < _CLOSE and not _was_said_in(view, fact, turn)
        pair = (turn, fact) if remote else (fact, turn)
        yield from (replace(hit, score=_FUSION / (_FUSION + place)) for hit in pair if hit)


def _was_said_in(view: View, fact: Hit, turn: Hit) -> bool:
    found = view.fact(fact.id)
    return found is not None and turn.id in found.sources


def activation_path(view: View, query: Query, fact: str) -> tuple[str, ...]:
    """The edge, in words, by which the query's best facts reach this one."""
    reached = activate(view, islice(_distinct(_facts(view, query, None, None)), SEEDS)).get(fact)
    edges = map(view.store.inferences.get, reached.path[1::2] if reached else ())
    return tuple(edge.text for edge in edges if edge)


def fact_relevance(view: View, query: Query) -> Floats:
    """For each row of the cache: its similarity, plus its share of the query's rare words."""
    relevance = view.cache.meaning.dot(query.vector)
    holders = [view.cache.rows_with(term) for term in query.terms]
    rarity = [np.log(2 + len(relevance) / (1 + len(rows))) for rows in holders]
    for rows, weight in zip(holders, rarity, strict=True):
        relevance[rows] += WORDS * weight / sum(rarity)
    return relevance


def _facts(
    view: View,
    query: Query,
    as_of: datetime | None,
    known_at: datetime | None,
    wanted: Filter | None = None,
) -> Iterator[Hit]:
    passes = facts_passing(view, wanted or Filter())
    relevance = fact_relevance(view, query)
    if query.speakers:
        speaker = None if query.speakers[0] == view.scope.user else query.speakers[0]
        relevance[view.cache.rows_by(speaker)] += 0.2
    relevance += np.linspace(0, 0.01, len(relevance))  # of two alike, the one learned later
    for row in descending(relevance):
        if relevance[row] <= 0:
            return
        if (fact := view.fact(view.cache.ids[row], known_at)) is None:
            continue
        status = view.status_as_of(fact, as_of, known_at) if as_of else fact.status
        if status in ("current", "doubted") and passes(fact):
            [fact] = view.with_metadata([fact])
            yield Hit(
                "fact",
                fact.id,
                fact.text,
                float(relevance[row]),
                fact.said_at,
                status,
                metadata=fact.metadata,
            )


def _episodes(
    view: View,
    query: Query,
    count: int,
    as_of: datetime | None,
    known_at: datetime | None,
    active: Mapping[str, Activation],
    among: Mask | None,
) -> Iterator[Hit]:
    index = view.index
    space, then = view.scope.space, min(filter(None, (as_of, known_at)), default=None)
    allowed = index.visible_at(space, then.timestamp()) if then else index.visible(space)
    if among is not None:
        allowed = allowed & among
    for column, limit in (("at", as_of), ("learned_at", known_at)):
        if limit:
            allowed = allowed & (index[column] <= limit.timestamp())
    wanted = 3 * count * (_WIDER_TO_SPREAD if active else 1)
    ranked = [each[:2] for each in episodes.rank(index, query, allowed, view.scope.user, wanted)]
    if active:
        seqs = view.store.episodes.seqs(active)
        lifts = {seq: TO_TURNS * active[id].strength for id, seq in seqs.items()}
        ranked = [(row, score + lifts.get(index["seq"][row], 0)) for row, score in ranked]
        ranked.sort(key=lambda each: -each[1])
    for start in range(0, len(ranked), count):
        batch = ranked[start : start + count]
        found = view.episodes([row for row, *_ in batch])
        borrowed = view.borrowed(list(found))
        for row, score in batch:
            episode = found[row]
            text = shown(view.masked(episode))
            cited = view.citation(episode)
            path = active[episode.id].path if episode.id in active else ()
            yield Hit(
                "episode",
                episode.id,
                text,
                score,
                episode.at,
                view.status(episode.id, then),
                cited,
                path,
                view.metadata(episode),
                borrowed.get(row),
            )


def _distinct(hits: Iterator[Hit]) -> Iterator[Hit]:
    seen = {"", "[hidden]"}
    for hit in hits:
        if (text := hit.text.lower().strip(" \n.!,")) not in seen:
            seen.add(text)
            yield hit
