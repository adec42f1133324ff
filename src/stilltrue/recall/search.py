"""Search over episodes and facts together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import chain, islice

import numpy as np

from stilltrue.models import ranking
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
from stilltrue.recall.query import Query, reading_intent
from stilltrue.records import Hit
from stilltrue.state.episode_index import EpisodeIndex
from stilltrue.store.matrix import Mask, Rows, descending
from stilltrue.text.secrets import shown

WORDS = 0.35  # what having all of a query's words adds to plain similarity
_AS_GOOD, _WIDER_TO_SPREAD = 0.25, 3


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
    if kind != "episode" and view.cache.ids:
        with reading_intent(query):
            query.vector  # noqa: B018 - made meanwhile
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
    return list(islice(_distinct(_by_score(view, facts, turns)), count))


def _by_score(view: View, facts: Iterator[Hit], turns: Iterator[Hit]) -> Iterator[Hit]:
    """A fact goes before the turn that it was written from, unless that matches far better."""
    fact, turn = next(facts, None), next(turns, None)
    while fact and turn:
        if fact.score >= turn.score or (
            fact.score >= turn.score - _AS_GOOD and _was_said_in(view, fact, turn)
        ):
            yield replace(fact, score=max(fact.score, turn.score))
            fact = next(facts, None)
        else:
            yield turn
            turn = next(turns, None)
    yield from filter(None, chain([fact, turn], facts, turns))


def _was_said_in(view: View, fact: Hit, turn: Hit) -> bool:
    found = view.fact(fact.id)
    return found is not None and turn.id in found.sources


def activation_path(view: View, query: Query, fact: str) -> tuple[str, ...]:
    """The edge, in words, by which the query's best facts reach this one."""
    reached = activate(view, islice(_distinct(_facts(view, query, None, None)), SEEDS)).get(fact)
    edges = map(view.store.inferences.get, reached.path[1::2] if reached else ())
    return tuple(edge.text for edge in edges if edge)


def fact_signs(view: View, query: Query) -> tuple[Floats, Floats, Floats]:
    """For each row of the cache: its learned and plain similarity, and its share of the words."""
    cache = view.cache
    words = np.zeros(len(cache.ids), np.float32)
    if not cache.ids:
        return words, words, words
    holders = [cache.rows_with(term) for term in query.terms]
    weights = ranking.word_weights(list(map(len, holders)), len(words))
    for rows, weight in zip(holders, weights, strict=True):
        words[rows] += weight
    return cache.said.dot(query.intent.needs), cache.meaning.dot(query.vector), words


def turn_words(index: EpisodeIndex, query: Query, rows: Rows) -> Floats:
    """Each row's share of the query's words."""
    weights = ranking.word_weights([len(index.holders(term)) for term in query.terms], len(index))
    words = np.zeros(len(rows), np.float32)
    for term, weight in zip(query.terms, weights, strict=True):
        words += weight * index.holds(rows, term)
    return words


def _facts(
    view: View,
    query: Query,
    as_of: datetime | None,
    known_at: datetime | None,
    wanted: Filter | None = None,
) -> Iterator[Hit]:
    passes = facts_passing(view, wanted or Filter())
    if not view.cache.ids:
        return
    learned, similarity, words = fact_signs(view, query)
    if query.speakers:
        speaker = None if query.speakers[0] == view.scope.user else query.speakers[0]
        similarity[view.cache.rows_by(speaker)] += 0.2
    relevance = ranking.chance("found", ranking.found(learned, similarity, words))
    relevance *= np.linspace(0.99, 1, len(relevance))  # of two alike, the one learned later
    for row in descending(relevance):
        if learned[row] <= 0 and similarity[row] <= 0 and not words[row]:
            continue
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
    best = episodes.rank(index, query, allowed, view.scope.user, wanted)
    if active:
        seqs = view.store.episodes.seqs(active)
        lifts = {seq: TO_TURNS * active[id].strength for id, seq in seqs.items()}
        best.sort(key=lambda each: -each[1] - lifts.get(index["seq"][each[0]], 0))
    rows = np.array([row for row, *_ in best], dtype=np.intp)
    similarity = np.array([similarity for *_, similarity in best])
    chances = ranking.chance("matched", ranking.matched(similarity, turn_words(index, query, rows)))
    # A turn may rank by its neighbours' match. It scores no less than any that it goes before.
    scores = np.maximum.accumulate(chances[::-1])[::-1]
    ranked = list(zip(rows.tolist(), scores.tolist(), strict=True))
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
