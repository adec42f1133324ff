"""Gather the hidden words whose echoes are to be masked, or erased with them."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from stilltrue.policy import echoes
from stilltrue.policy.echoes import Echoes, Source, is_reply
from stilltrue.records import Bounds, Episode
from stilltrue.records.lived import LIVED
from stilltrue.store.account import State

if TYPE_CHECKING:
    from stilltrue.policy.view import View

_MOST_FACTS_A_TERM, _TURNS_BACK = 20, 40


class Known(NamedTuple):
    state: State | None
    hidden: object
    sources: list[Source]
    echoes: Echoes


def echoes_of(view: "View", sources: list[Source], going: Collection[str] = ()) -> Echoes:
    """`going` are the ids of episodes and facts that are about to be erased."""
    index, cache, space = view.index, view.cache, view.scope.space
    shut = {*going, *(source.said.id for source in sources)}
    spoken = index.visible(space) & index.testimony()
    spoken[index.rows_of(list(view.store.episodes.seqs(shut).values()))] = False

    @lru_cache(maxsize=4096)
    def is_open(term: str) -> bool:
        ids = (cache.ids[row] for row in cache.rows_with(term)[-_MOST_FACTS_A_TERM:])
        facts = (view.fact(id) for id in ids if id not in shut)
        believed = any(fact and fact.status in ("current", "doubted") for fact in facts)
        return believed or bool(spoken[index.holders(term)].any())

    return Echoes(sources, is_open)


def sources_of(view: "View", facts: Mapping[str, str]) -> list[Source]:
    """`facts` gives for each id the words of it that are not hidden, if any."""
    rows, telling = view.cache.stored, echoes.telling
    said = [(id, str(e.episode)) for id in facts for e in view.cache.log[id] if e.is_evidence]
    found = view.store.episodes.by_id(episode for _, episode in said)
    return [
        Source(telling(rows[id].text) - telling(facts[id]), found[e], rows[id].space, True)
        for id, e in dict.fromkeys(said)
        if e in found
    ]


def current_echoes(view: "View") -> Echoes:
    cache, space = view.cache, view.scope.space
    known = view.mirrors.echoes.get(space)
    if known is None or known.state is not cache.state:
        # Most writes hide nothing more, and then the hidden words need not be read again.
        facts, spans = _hidden_facts(view), sum(map(len, cache.withheld_spans.values()))
        hidden = cache.state and cache.state.generation, facts, set(cache.withheld), spans
        same = known and known.hidden == hidden and known.sources
        sources = same or [*_withheld_words(view), *sources_of(view, facts)]
        known = Known(cache.state, hidden, sources, echoes_of(view, sources))
        view.mirrors.echoes[space] = known
    return known.echoes


def _withheld_words(view: "View") -> Iterator[Source]:
    cache = view.cache
    ids = [*filter(None, cache.withheld), *cache.withheld_spans]
    for id, said in view.store.episodes.by_id(ids, but_origins=(LIVED, "remember")).items():
        whole = id in cache.withheld
        for start, end in [(0, len(said.text))] if whole else cache.withheld_spans[id]:
            yield from echoes.by_sentence(said.text[start:end], said) * (not is_reply(said))


def _hidden_facts(view: "View") -> dict[str, str]:
    cache, space = view.cache, view.scope.space
    excluded = (cache.ids[r] for topic in cache.excluded_topics for r in cache.rows_by_topic[topic])
    withheld = (id for episode in filter(None, cache.withheld) for id in cache.stated_in(episode))
    hidden = {}
    for id in {*cache.contested, *excluded, *withheld} & cache.stored.keys():
        row = cache.stored[id]
        if not row.was_said or not view.scope.sees(row.space):
            continue
        standing = None if view.excludes(row) else cache.standing(id, space)
        if standing is None or view.is_hidden(standing):
            hidden[id] = ""
        elif standing.corrected_to:
            new = cache.stored.get(standing.corrected_to)
            hidden[id] = new.text if new else ""
    return hidden


def excluded_echoes(view: "View", episode: Episode) -> list[Bounds]:
    """A question, or a turn that is still unread, has left no fact to say what is hidden."""
    if not (view.cache.excluded_topics and is_reply(episode)):
        return []
    sources = [
        source
        for turn in view.store.episodes.before(episode, _TURNS_BACK)
        if turn.is_testimony
        for start, end in view.excluded_spans(turn.text)
        for source in echoes.by_sentence(turn.text[start:end], turn)
    ]
    return echoes_of(view, sources).spans(episode) if sources else []
