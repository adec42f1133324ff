"""Everything that was said, a page at a time. Use all of it within `view.reading()`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stilltrue.policy.view import HIDDEN, View
from stilltrue.records import Episode
from stilltrue.records.browsing import Conversation, Conversations, Hidden, Transcript, Turn
from stilltrue.records.lived import LIVED
from stilltrue.store.episode_features import HEARSAY, code_of
from stilltrue.store.matrix import Mask
from stilltrue.text.secrets import secret_spans, shown
from stilltrue.text.terms import terms

_OPENING = 300  # characters


def conversations(view: View, query: str, page: slice) -> Conversations:
    """Those stored last come first, and within one import the latest."""
    index, words = view.index, set(terms(query))
    seen, hidden, groups = _seen(view), _withheld(view), _groups(view)
    named = _named(view, words)
    rows = np.flatnonzero(seen & (named | _holding(view, words)) if query.strip() else seen)
    # A withheld message opens its conversation only where nothing else can.
    rows = rows[np.argsort(hidden[rows], kind="stable")]
    _, firsts, places = np.unique(groups[rows], return_index=True, return_inverse=True)
    times = np.full((2, len(firsts)), -np.inf)
    for latest, column in zip(times, ("at", "learned_at"), strict=True):
        np.maximum.at(latest, places, index[column][rows])
    openings = rows[firsts][np.lexsort((rows[firsts], *times))[::-1]]
    episodes, found = view.episodes(openings[page].tolist()), []
    for row, turn in _turns(view, episodes, hidden):
        if named[row] or words <= set(terms(turn.text)):  # else the words are there, but hidden
            own = np.flatnonzero(seen & (groups == groups[row]))
            [last] = view.episodes([int(own[index["at"][own].argmax()])]).values()
            sizes = len(own), int(hidden[own].sum())
            found.append(Conversation(episodes[row].conversation, _cut(turn), *sizes, last.at))
    return Conversations(len(openings) - len(episodes) + len(found), tuple(found))


def transcript(view: View, id: str, query: str, page: slice) -> Transcript:
    view.named_episodes([id], withheld=True)
    [own], words = view.index.rows_of([view.store.episodes.seqs([id])[id]]), set(terms(query))
    groups = _groups(view)
    wanted = _seen(view) & (groups == groups[own])
    if query.strip():
        wanted &= _holding(view, words)
    rows = np.flatnonzero(wanted)
    episodes = view.episodes(rows[page].tolist())
    turns = (turn for _, turn in _turns(view, episodes, _withheld(view)))
    found = [turn for turn in turns if not words or words <= set(terms(turn.text))]
    return Transcript(len(rows) - len(episodes) + len(found), tuple(found))


def _seen(view: View) -> Mask:
    spaces = view.index["space"]
    seen: Mask = (spaces == 0) | (spaces == code_of(view.scope.space))
    seen[view.index.copies] = False
    return seen


def _withheld(view: View) -> Mask:
    """Reported and replaced words are out of recall too, but their owner may read them."""
    index = view.index
    withheld: Mask = ~index.visible_at(view.scope.space, -np.inf) & (index["cues"] & HEARSAY == 0)
    return withheld


def _groups(view: View) -> NDArray[np.int64]:
    """A number for each conversation. A message that is in none has one of its own."""
    codes = view.index["conversation"]
    alone = (codes == 0) | (codes == code_of(view.scope.space, None))
    return np.where(alone, view.index["seq"], codes)


def _holding(view: View, words: set[str]) -> Mask:
    counts = np.zeros(len(view.index), np.intp)
    for word in words:
        counts[view.index.holders(word)] += 1
    holding: Mask = (counts == max(len(words), 1)) & ~_withheld(view)
    return holding


def _named(view: View, words: set[str]) -> Mask:
    """The messages of each conversation or file that has all these words in its name."""
    names = view.store.episodes.conversations() if words else ()
    fitting = [name for name in names if words <= set(terms(name))]
    codes = [code_of(space, name) for name in fitting for space in {None, view.scope.space}]
    return np.isin(view.index["conversation"], np.array(codes, np.int64))


def _turns(view: View, episodes: dict[int, Episode], withheld: Mask) -> Iterator[tuple[int, Turn]]:
    seqs = view.index["seq"]
    pending = view.store.queue.waiting("consolidate", seqs[list(episodes)].tolist())
    for row, each in episodes.items():
        about = each.role, each.at, each.speaker, each.origin
        if withheld[row] or each.id in view.cache.withheld:
            reason: Hidden = "sealed" if each.origin == LIVED else "withheld"
            yield row, Turn(each.id, HIDDEN, *about, None, (reason,), False)
            continue
        masked = view.masked(each)
        hidden = () if masked == each.text else _reasons(view, each)
        yield (
            row,
            Turn(
                each.id,
                shown(masked),
                *about,
                view.citation(each),
                hidden,
                int(seqs[row]) in pending,
                view.status(each.id),
            ),
        )


def _reasons(view: View, episode: Episode) -> tuple[Hidden, ...]:
    spans: dict[Hidden, object] = {
        "topic": view.excluded_spans(episode.text),
        "secret": secret_spans(episode.text),
    }
    return tuple(reason for reason, found in spans.items() if found) or ("part",)


def _cut(turn: Turn) -> Turn:
    return replace(turn, text=turn.text[:_OPENING] + "…" * (len(turn.text) > _OPENING))
