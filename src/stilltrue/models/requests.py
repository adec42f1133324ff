"""Tell whether a message asks for something to be forgotten or corrected, and what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stilltrue.models.adapter import Adapter
from stilltrue.models.encoder import Encoder, Floats, softmax
from stilltrue.records import Asks, Bounds
from stilltrue.text.plain import fold, sentences
from stilltrue.text.wrappers import own_words

# This decides nothing. It only spares the model the messages that no request could be among.
CUE = re.compile(
    r"\b(?:forg|4get|(?:un)?reme|memor|(?:un)?record|stor(?:e|ing)|(?:un)?sa(?:v[ei]|id\b|y that)"
    r"|keep|kept|retain|delet|eras|wip[ei]|remov|scrub|purg|strike|scra[pt]|drop|log(?:ging)?\b"
    r"|notes?\b|pretend|un-?(?:hear|learn|pause)|incognito|private|otr\b|redact|expunge|discard"
    r"|rid of|h[oa](?:ld|ng)\w* on|write (?:\w+ )?down|profile|file (?:that|this|it)|on file"
    r"|never [ht]"
    r"|act (?:like|as if)|throw (?:out|away)|lose the|between (?:us|you)|you (?:to know|knowing)"
    r"|other chats|temporary chat|confiden"
    r"|(?:chang|correct|updat|fix|amend|edit|replac|swap|reword|revis)\w* (?:\w+ )?"
    r"(?:bit|part|fact|entry|thing|what (?:you|i))\b|bit about|you(?:'ve| have).{1,30} down\b)"
)
_WHOLE = 320  # characters. Of a longer message, the model sees the surroundings of each cue
_SURROUNDING, _MOST_WINDOWS = 110, 3
_CLAUSE = re.compile(r"(?:[^.,;:!?\n()—]|(?<=\w)[.,:](?=\w))+[.,;:!?\n()—]*")


@dataclass(frozen=True, slots=True)
class Request:
    asks: Asks | Literal["change"]
    words: tuple[Bounds, ...]  # the clauses that do the asking
    named: Bounds  # what is to be forgotten or changed. Where nothing stands out, the whole request
    is_statement: bool  # the name follows "that"
    wording: Bounds | None = None  # what a change is to say

    @property
    def asking(self) -> tuple[Bounds, ...]:
        """Its words, less any new wording among them."""
        start, end = self.wording or (0, 0)
        parts = (part for a, b in self.words for part in ((a, min(b, start)), (max(a, end), b)))
        return tuple((a, b) for a, b in parts if a < b)

    def name_in(self, message: str) -> str:
        return message[slice(*self.named)]


class RequestReader:
    def __init__(self) -> None:
        self._adapter = Adapter("requests")
        self._encoder = Encoder(self._adapter.base, self._adapter)
        self._labels: list[Asks | Literal["change"]] = self._adapter.setting("labels")[1:]
        self._thresholds = self._adapter.setting("thresholds")

    def read(self, message: str) -> Request | None:
        text = fold(own_words(message))
        scored = (self._score(text, window) for window in windows(text))
        chance, request = max(scored, key=lambda each: each[0], default=(0, None))
        return request if request and chance >= self._thresholds[request.asks] else None

    def _score(self, text: str, window: Bounds) -> tuple[float, Request]:
        first, last = window
        [encoding] = self._encoder.tokenize([text[first:last]])
        [(_, states)] = self._encoder.states([encoding.ids])
        outputs = self._adapter.head(states[1:-1])
        (asking, naming, wording), kinds = outputs[:, :3].T, outputs[:, 3:]
        shares = softmax(softmax(asking) @ kinds)
        offsets = np.array(encoding.offsets[1:-1]) + first
        offsets[:, 0] = [b - len(text[a:b].lstrip()) for a, b in offsets]  # less leading space
        words = _clauses(text, window, offsets[:, 0], asking)
        named = _extent(text, offsets[naming > 0]) or (words[0][0], words[-1][1])
        asks, stated = self._labels[shares[1:].argmax()], text.endswith("that ", 0, named[0])
        new = _extent(text, offsets[wording > 0]) if asks == "change" else None
        # A change and a request to forget are not alike, so the chance of one is none of the other.
        chance = shares[-1] * bool(new) if asks == "change" else shares[1:-1].sum()
        return float(chance), Request(asks, words, named, stated, new)


def may_ask(message: str) -> bool:
    """Quick, and needs no model."""
    return bool(CUE.search(fold(own_words(message))))


def windows(text: str) -> Iterator[Bounds]:
    """A request stands near the start or the end of a long message, seldom deep within it."""
    if len(text) <= _WHOLE:
        yield from [(0, len(text))] * bool(CUE.search(text))
        return
    cues = [cue.start() for cue in CUE.finditer(text)]
    cues.sort(key=lambda at: min(at, len(text) - at))
    for _ in range(_MOST_WINDOWS):
        if not cues:
            return
        first, last = max(cues[0] - _SURROUNDING, 0), min(cues[0] + _SURROUNDING, len(text))
        starts = [first + start for start, _ in sentences(text[first : cues[0] + 1])]
        first = starts[1] if first and len(starts) > 1 else first
        cues = [at for at in cues if not first <= at < last]
        yield first, last


def _extent(text: str, tokens: Floats) -> Bounds | None:
    """From the first of these tokens to the last, in whole words."""
    if not len(tokens):
        return None
    start, end = int(tokens[0, 0]), int(tokens[-1, 1])
    while start and text[start - 1 : start + 1].isalnum():
        start -= 1
    while end < len(text) and text[end - 1 : end + 1].isalnum():
        end += 1
    return start, end


def _clauses(text: str, window: Bounds, starts: Floats, asking: Floats) -> tuple[Bounds, ...]:
    """Whole clauses, unless one runs on unpunctuated into words that are no request."""
    found = []
    for clause in _CLAUSE.finditer(text, *window):
        inside = (starts >= clause.start()) & (starts < clause.end())
        at, asks = starts[inside].tolist(), np.flatnonzero(asking[inside] > 0)
        if len(asks) > 1 or len(asks) == len(at) > 0:
            start = at[asks[0]] if asks[0] > 2 else at[0]
            end = at[asks[-1] + 1] if len(at) - asks[-1] > 4 else clause.end()
            found.append((int(start), int(end)))
    return tuple(found) or (window,)
