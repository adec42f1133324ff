"""Tell whether a message asks for something to be forgotten, and what."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stilltrue.models.encoder import Adapter, Encoder, Floats, softmax
from stilltrue.records import Asks
from stilltrue.text.plain import fold, sentences
from stilltrue.text.wrappers import own_words

Bounds = tuple[int, int]

# This decides nothing. It only spares the model the messages that no request could be among.
CUE = re.compile(
    r"\b(?:forg|4get|(?:un)?reme|memor|(?:un)?record|stor(?:e|ing)|(?:un)?sa(?:v[ei]|id\b|y that)"
    r"|keep|kept|retain|delet|eras|wip[ei]|remov|scrub|purg|strike|scra[pt]|drop|log(?:ging)?\b"
    r"|notes?\b|pretend|un-?(?:hear|learn|pause)|incognito|private|otr\b|redact|expunge|discard"
    r"|rid of|h[oa](?:ld|ng)\w* on|write (?:\w+ )?down|profile|file (?:that|this|it)|on file"
    r"|never [ht]"
    r"|act (?:like|as if)|throw (?:out|away)|lose the|between (?:us|you)|you (?:to know|knowing)"
    r"|other chats|temporary chat|confiden)"
)
_WHOLE = 320  # characters. Of a longer message, the model sees the surroundings of each cue
_SURROUNDING, _MOST_WINDOWS = 110, 3
_CLAUSE = re.compile(r"(?:[^.,;:!?\n()—]|(?<=\w)[.,:](?=\w))+[.,;:!?\n()—]*")


@dataclass(frozen=True, slots=True)
class Request:
    asks: Asks
    words: tuple[Bounds, ...]  # the clauses that do the asking
    name: str  # of what is to be forgotten. Where none stands out, the whole request
    is_statement: bool  # the name follows "that"


class RequestReader:
    def __init__(self) -> None:
        self._adapter = Adapter("requests")
        self._encoder = Encoder(self._adapter.base, self._adapter)
        self._labels: list[Asks] = self._adapter.setting("labels")[1:]
        self._threshold = self._adapter.setting("threshold")

    def read(self, message: str) -> Request | None:
        text = fold(own_words(message))
        scored = (self._score(message, text, window) for window in _windows(text))
        chance, request = max(scored, key=lambda each: each[0], default=(0, None))
        return request if chance >= self._threshold else None

    def _score(self, message: str, text: str, window: Bounds) -> tuple[float, Request]:
        first, last = window
        [encoding] = self._encoder.tokenize([text[first:last]])
        [(_, states)] = self._encoder.states([encoding.ids], quick=True)
        outputs = self._adapter.head(states[1:-1])
        asking, naming, kinds = outputs[:, 0], outputs[:, 1], outputs[:, 2:]
        shares = softmax(softmax(asking) @ kinds)
        offsets = np.array(encoding.offsets[1:-1]) + first
        named = offsets[naming > 0]
        words = _clauses(text, window, offsets[:, 0], asking)
        start, end = (named[0, 0], named[-1, 1]) if len(named) else (words[0][0], words[-1][1])
        name, stated = message[start:end], text.endswith("that ", 0, start)
        return 1 - float(shares[0]), Request(self._labels[shares[1:].argmax()], words, name, stated)


def may_ask(message: str) -> bool:
    """Quick, and needs no model."""
    return bool(CUE.search(fold(own_words(message))))


def _windows(text: str) -> Iterator[Bounds]:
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
