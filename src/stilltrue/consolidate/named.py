"""Find the facts and the words that a request names, as in "forget my address"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from stilltrue.models.local import Models
from stilltrue.models.naming import features
from stilltrue.models.requests import Request
from stilltrue.records import Episode, Fact, Span
from stilltrue.state.fact_cache import FactCache
from stilltrue.store import Store
from stilltrue.store.matrix import best_rows
from stilltrue.text.plain import overwritten, plain, sentences
from stilltrue.text.secrets import without_secrets
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

_MOST_FACTS, _MOST_CLAUSES, _LATEST_CLAUSES, _LONGEST_TURN = 40, 60, 30, 20_000
_JOINT = re.compile(r"(?:,? (?:and|but)|[,;]) (?=(?:i|my|we|our)\b)", re.IGNORECASE)
_SPEAKER = ("i ", "i'", "im ", "we ", "we'")


def find_named(
    store: Store, cache: FactCache, models: Models, request: Request, episode: Episode
) -> tuple[list[Fact], list[Span]]:
    """Facts are looked for in all the memory, and other words only in the request's conversation.

    What is locked or already forgotten may be the best match, so that no lesser one goes for it.
    """
    rest = replace(episode, text=overwritten(episode.text, request.words))
    turns = [turn for turn in store.episodes.before(episode, 200) if turn.is_owners]
    turns = [turn for turn in turns if not store.requests.was_taken(turn.id)]
    replaces = request.asks == "instead"
    name = " ".join((rest.text if replaces else request.name_in(episode.text)).split())
    if not terms(name):
        return [], []
    clauses = _shortlist(name, [rest, *turns] if request.asks == "named" else turns)
    here = {turn.id for turn in turns}
    meaning = models.embedder.embed([name])[0]
    with store.reading():
        cache.refresh()
        ids = [id for span in clauses for id in cache.stated_in(span.episode)]
        if not replaces:
            rows = best_rows(cache.meaning.dot(meaning), _MOST_FACTS).tolist()
            rows += [row for term in terms(name) for row in cache.rows_with(term)[-_MOST_FACTS:]]
            ids += [cache.ids[row] for row in rows]
        found = (cache.fact(id, rest.space, rest.at) for id in dict.fromkeys(ids))
        facts = [f for f in found if f and not f.implied_by and f.confirmed_at <= rest.at]
    texts = [*(fact.text for fact in facts), *clauses.values()]
    near = [not here.isdisjoint(fact.sources) for fact in facts] + [True] * len(clauses)
    chosen = fitting(models, name, texts, near, request)
    spans = [span for span, named in zip(clauses, chosen[len(facts) :], strict=True) if named]
    spans = [s for s in spans if not any(f.locked and _share(f, [s]) for f in facts)]
    named = (f for f, named in zip(facts, chosen, strict=False) if named or _share(f, spans) > 0.8)
    return [fact for fact in named if not fact.locked and fact.status != "rejected"], spans


def fitting(
    models: Models, name: str, texts: list[str], near: list[bool], request: Request
) -> list[bool]:
    """Those that surely fit the name. If none does, the best of its own conversation may do."""
    if not texts:
        return []
    head = models.naming
    odds = features(models.embedder, models.linker, name, texts) @ head["weight"][0] + head["bias"]
    possible = (odds >= head.setting("sure")) | (np.array(near) & (odds >= head.setting("likely")))
    if not possible.any():
        return [False] * len(texts)
    chosen = possible & (odds >= odds[possible].max() - head.setting("margin"))
    if request.asks == "named":
        chosen |= odds >= head.setting("certain")
    if request.asks == "named" and (request.is_statement or plain(name).startswith(_SPEAKER)):
        # "I work in Leeds" is much like "I live in Leeds", and does not say it.
        rows = np.flatnonzero(possible)
        support = models.gate.support([(texts[row], name) for row in rows])
        entailed = np.array(support) >= models.gate.supported
        if entailed.any() or not (chosen & near).any():
            chosen[rows] = entailed
    listed: list[bool] = chosen.tolist()
    return listed


def _shortlist(name: str, turns: Sequence[Episode]) -> dict[Span, str]:
    """The latest clauses, and earlier ones that share a word with the name."""
    wanted, found = set(terms(name)), {}
    for place, (span, text) in enumerate(each for turn in turns for each in _clauses(turn)):
        if place < _LATEST_CLAUSES or not wanted.isdisjoint(terms(text)):
            found[span] = text
        if len(found) == _MOST_CLAUSES:
            break
    return found


def _clauses(turn: Episode) -> Iterator[tuple[Span, str]]:
    text = own_words(without_secrets(turn.text[:_LONGEST_TURN]))
    for first, last in sentences(text):
        cuts = [first, *(at for m in _JOINT.finditer(text, first, last) for at in m.span()), last]
        for start, end in zip(cuts[::2], cuts[1::2], strict=True):
            if terms(text[start:end]):
                yield Span(turn.id, start, end), text[start:end]


def _share(fact: Fact, spans: Sequence[Span]) -> float:
    """How much of the words behind a fact lies within the spans."""
    shared = sum(
        max(min(said.end, span.end) - max(said.start, span.start), 0)
        for said in fact.evidence
        for span in spans
        if span.episode == said.episode
    )
    return shared / max(sum(said.end - said.start for said in fact.evidence), 1)
