"""What one sitting yields: its summary, and the edges between things that were said together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stilltrue.policy.view import View
from stilltrue.records import Episode
from stilltrue.sleep.evidence import (
    BY_EVIDENCE,
    Unit,
    edge,
    inference_id,
    inputs_of,
    occasions,
    quoted,
    spaces_by_code,
)
from stilltrue.state.replay import FactState
from stilltrue.store import Store
from stilltrue.store.account import ticks
from stilltrue.store.inferences import Entry
from stilltrue.store.matrix import Mask
from stilltrue.text.details import is_request
from stilltrue.text.names import names
from stilltrue.text.plain import fold, sentences
from stilltrue.text.secrets import MASK
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

MOST_QUOTED = 5
_OPENING_TURNS, _LONGEST_OPENING, _FEWEST_TERMS = 3, 240, 3
_REPEATS = 0.6  # the share of its words at which one fact retells another
_CAUSE = re.compile(r"\W*(?:and )?(because|since|so|which is why|that's why)\b")
_STANDS_ALONE = re.compile(r"(?:i|my|we|our)\b")


class SittingTurn(NamedTuple):
    id: str
    facts: list[FactState]
    quotable: bool  # the owner's, with nothing in it hidden
    taken: list[tuple[int, int]]  # the words of its facts, whatever has become of them


def units(
    view: View, known: Mapping[str, FactState], ids: Mapping[int, str], read: Mask
) -> Iterator[Unit]:
    """`read` marks the index's rows that may be used. Call it within `view.reading()`."""
    index, cache = view.index, view.cache
    spaces = spaces_by_code(view.store)
    views = {code: view.within(space) for code, space in spaces.items()}
    rows = np.flatnonzero(read)
    columns = (index[name][rows].tolist() for name in ("seq", "sitting", "speaker", "space"))
    sittings: dict[int, list[SittingTurn]] = defaultdict(list)
    for seq, sitting, speaker, space in zip(*columns, strict=True):
        id, turns = ids[seq], sittings[sitting]
        stated = cache.stated_in(id)
        facts = [known[f] for f in stated if f in known and known[f].fact.space == spaces[space]]
        opens = not speaker and len(turns) < _OPENING_TURNS
        quotable = opens and not views[space].hides_part(id)
        events = (e for f in stated if quotable for e in cache.events(f, spaces[space]))
        taken = [(e.span_start, e.span_end) for e in events if e.episode == id]
        turns.append(SittingTurn(id, facts, quotable, taken))
    for sitting, turns in sittings.items():
        first = ids[int(index["seq"][sitting])]
        inputs = [(turn.id, inputs_of(turn.facts), turn.quotable, turn.taken) for turn in turns]
        yield Unit(("sitting", first), inputs, partial(_derive, view, first, turns))


def _derive(view: View, first: str, turns: list[SittingTurn]) -> Iterator[Entry]:
    store = view.store
    episodes = store.episodes.by_id(turn.id for turn in turns if turn.facts or turn.quotable)
    turns = [turn for turn in turns if turn.id in episodes]
    for turn in turns:
        yield from _said_together(store, episodes[turn.id], turn.facts)
    with view.reading():
        said = ((t, episodes[t.id]) for t in turns if t.quotable)
        openings = ((t.id, _opening(view.within(e.space).masked(e), t.taken)) for t, e in said)
        opening = next((each for each in openings if each[1]), None)
    facts = _most_telling(list({f.fact.id: f for turn in turns for f in turn.facts}.values()))
    by_speaker: dict[str | None, list[str]] = defaultdict(list)
    for each in facts:
        by_speaker[each.fact.speaker].append(each.fact.text)
    parts = [f"{who or 'The user'} said: {quoted(texts)}." for who, texts in by_speaker.items()]
    sources = [each.fact.id for each in facts]
    if opening and len(facts) < MOST_QUOTED:
        verb = "asked" if is_request(opening[1]) else "wrote"
        parts.insert(0, f"The user {verb}: {quoted([opening[1]])}.")
        sources.insert(0, opening[0])
    if parts:
        last = episodes[turns[-1].id]
        # It only quotes, so the conversation itself bears it out.
        yield Entry(
            *(inference_id(store, "summary", first), "summary", "conversation", " ".join(parts)),
            sources=" ".join(sources),
            at=ticks(last.at),
            occasions=1,
            confirmed_by=BY_EVIDENCE,
            speaker=None,
            space=last.space,
        )


def _opening(message: str, taken: list[tuple[int, int]]) -> str:
    """The first request, or else the first sentence that says something, outside any fact."""
    text = own_words(message[:4000])
    free = [
        " ".join(text[start:end].split())
        for start, end in sentences(text)
        if end - start <= _LONGEST_OPENING and all(b <= start or end <= a for a, b in taken)
    ]
    fit = [each for each in free if MASK not in each and len(terms(each)) >= _FEWEST_TERMS]
    return next((each for each in fit if is_request(each)), "".join(fit[:1]))


def _most_telling(facts: list[FactState]) -> list[FactState]:
    def weight(each: FactState) -> float:
        fact = each.fact
        particular = bool(names(fact.text)) + any(map(str.isdigit, fact.text))
        length = min(len(terms(fact.text)), 8) / 8
        alone = bool(_STANDS_ALONE.match(fold(fact.text)))
        return fact.news + length + 0.4 * particular + 0.6 * alone + 0.3 * (fact.kind == "event")

    best: dict[str, set[str]] = {}
    for each in sorted(facts, key=weight, reverse=True):
        words = set(terms(each.fact.text))
        repeats = (
            len(words & seen) > _REPEATS * min(len(words), len(seen)) for seen in best.values()
        )
        if len(best) < MOST_QUOTED and not any(repeats):
            best[each.fact.id] = words
    return [each for each in facts if each.fact.id in best]


def _said_together(store: Store, episode: Episode, facts: list[FactState]) -> Iterator[Entry]:
    new = [each for each in facts if each.evidence[0].episode == episode.id]
    for a, b in pairwise(sorted(new, key=lambda each: each.evidence[0].span_start)):
        end, start = a.evidence[0].span_end, b.evidence[0].span_start
        cause = _CAUSE.match(fold(episode.text[end : start + 20]))
        if cause and end + cause.end() + 2 >= start:  # with nothing else between the two
            why, what = (b, a) if cause[1] in ("because", "since") else (a, b)
            # "So" and "since" have other senses. With the rest, the speaker vouches for the link.
            yield edge(store, "causal", why, "led to", what, cause[1] not in ("so", "since"))
        shared = {event.episode for event in a.evidence}
        again = occasions(event.at for event in b.evidence if event.episode in shared) > 1
        yield edge(store, "context", a, "was said with", b, again)
