"""Response patterns: what the owner keeps having to tell the assistant."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from stilltrue.policy.view import View
from stilltrue.records import Episode
from stilltrue.sleep.evidence import (
    BY_EVIDENCE,
    CONFIRMED_AT,
    PROPOSED_AT,
    Unit,
    inference_id,
    occasions,
    quoted,
    spaces_by_code,
)
from stilltrue.state.episode_index import ASSISTANT, NONE
from stilltrue.store.account import ticks
from stilltrue.store.inferences import Entry
from stilltrue.store.matrix import Mask
from stilltrue.text.plain import fold, sentences
from stilltrue.text.secrets import MASK, without_secrets
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

_LONGEST_TURN, _LONGEST_CORRECTION = 400, 120
# A correction holds one of these, which lets the word index find the few turns worth reading.
_CUES = frozenset(
    terms(
        """too no not don dont stop never less fewer more shorter concise simpler simplify
        without drop skip instead"""
    )
)
_LEAD = (
    r"(?:(?:no|nope|ugh|again|please|pls|ok|hmm|sorry|but|i said|i told you|can you|could you)\W+)*"
)
_IS_TOO = (
    r"(?:(?:that|this|it|(?:your|that|the) (?:answer|reply|response))(?:'s| is| was) )?"
    r"(?:(?:still|way|far|much|a bit) )*too"
)
_MAKE_IT = r"(?:(?:make|keep) (?:it|that|this) |be )?(?:much |a bit )?"
_WITHOUT = r"(?:no|no more|stop|don'?t|do not|without|drop|skip|fewer|less)(?: \w+){0,2}"
_WISHES = {
    "shorter answers": rf"{_IS_TOO} (?:long|wordy|verbose)|{_MAKE_IT}(?:shorter|more concise)",
    "more detail": rf"{_IS_TOO} (?:short|brief|vague|terse)|{_MAKE_IT}more detail",
    "plainer language": rf"{_IS_TOO} (?:technical|complicated)|{_MAKE_IT}simpler|{_WITHOUT} jargon",
    "a less formal tone": rf"{_IS_TOO} (?:formal|stiff)|{_MAKE_IT}(?:less formal|more casual)",
    "a more formal tone": rf"{_IS_TOO} (?:casual|informal)|{_MAKE_IT}more formal",
    "no bullet points": rf"{_WITHOUT} bullet",
    "no emoji": rf"{_WITHOUT} emoji",
    "no apologies": rf"{_WITHOUT} (?:apolog|saying sorry)",
}
_SIGNS = {wish: re.compile(rf"{_LEAD}(?:{pattern})") for wish, pattern in _WISHES.items()}
_OTHER = re.compile(
    rf"{_LEAD}((?:stop \w+ing|(?:don'?t|do not|never) (?:use|add|call|say|suggest|include|put|ask"
    r"|write|mention|start|end|recommend)|use \S+(?: \S+)?,? (?:not|instead))\b.*)"
)


def units(view: View, ids: Mapping[int, str], read: Mask) -> Iterator[Unit]:
    """Call it within `view.reading()`."""
    index = view.index
    rows = np.unique(np.concatenate([index.holders(cue) for cue in _CUES]))
    before = index["previous"][rows]
    replies = (before != NONE) & (index["role"][before] == ASSISTANT)
    own = read[rows] & (index["speaker"][rows] == 0)
    rows = rows[replies & own & (index["length"][rows] <= _LONGEST_TURN)]
    for code, space in spaces_by_code(view.store).items():
        found = (ids[seq] for seq in index["seq"][rows[index["space"][rows] == code]].tolist())
        turns = [id for id in found if not view.within(space).hides_part(id)]
        yield Unit(("corrections", space), turns, partial(_derive, view, turns))


def _derive(view: View, turns: list[str]) -> Iterator[Entry]:
    found: dict[str, dict[str, tuple[Episode, str]]] = defaultdict(dict)
    for episode in view.store.episodes.by_id(turns).values():
        for wish, words in _corrections(episode.text):
            found[wish][episode.id] = episode, words
    for wish, said in found.items():
        times = [ticks(episode.at) for episode, _ in said.values()]
        if (count := occasions(times)) < PROPOSED_AT:
            continue
        latest, words = list(said.values())[-1]
        text, topic = f"Has repeatedly asked for {wish}.", "style"
        if wish not in _WISHES:
            [about] = view.models.linker.describe([words])
            if about.is_sensitive:
                continue  # a response pattern goes into every context
            text, topic = f"Has repeatedly corrected the assistant: {quoted([words])}", about.topic
        yield Entry(
            *(inference_id(view.store, "response", latest.space, wish), "response", topic, text),
            *(" ".join(said), max(times), count, BY_EVIDENCE if count >= CONFIRMED_AT else None),
            *(None, latest.space),
        )


def _corrections(message: str) -> Iterator[tuple[str, str]]:
    """What each sentence asks for, and its words."""
    text = own_words(without_secrets(message))
    for start, end in sentences(text):
        words = text[start:end]
        if MASK in words or len(words) > _LONGEST_CORRECTION:
            continue
        if wish := next((w for w, sign in _SIGNS.items() if sign.match(fold(words))), None):
            yield wish, words
        elif match := _OTHER.match(fold(words)):
            asked = [t for t in terms(match[1]) if t not in _CUES and t not in ("pleas", "again")]
            if len(asked) > 1:
                yield " ".join(asked), words[match.start(1) :]
