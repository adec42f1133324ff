"""Read a query for who and when it asks about, and leave the rest as words and a vector."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from stilltrue.models.encoder import Floats
from stilltrue.models.local import Models
from stilltrue.models.relevance import Intent
from stilltrue.models.wording import Asking, asking
from stilltrue.policy.view import View
from stilltrue.text.dates import Period, periods
from stilltrue.text.names import mention
from stilltrue.text.terms import terms

MOST_TERMS = 48
_MOST_READ = 4000
_WHEN = re.compile(r"\s*(?:when|how long)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    models: Models
    terms: tuple[str, ...]
    speakers: tuple[str, ...]  # those it names, in order
    periods: tuple[Period, ...]
    asks_when: bool
    _vector: list[Floats] = field(default_factory=list)
    _asking: list[Asking] = field(default_factory=list)
    _intent: list[Intent] = field(default_factory=list)

    @property
    def vector(self) -> Floats:
        """Made when first needed, so that the reading of the intent can start before it."""
        if not self._vector:
            self._vector.extend(self.models.embedder.embed([self.text], quick=True))
        return self._vector[0]

    @property
    def asking(self) -> Asking:
        if not self._asking:
            usual = self.models.default_embedder
            own = usual is self.models.embedder
            vector = self.vector if own else usual.embed([self.text], quick=True)[0]
            self._asking.append(asking(vector, self.text))
        return self._asking[0]

    @property
    def intent(self) -> Intent:
        if not self._intent:
            self._intent.append(self.models.relevance.intent(self.text))
        return self._intent[0]


@contextmanager
def reading_intent(query: Query) -> Iterator[None]:
    """The relevance model runs on another core meanwhile."""
    with ThreadPoolExecutor(1) as beside:
        reading = beside.submit(lambda: query.intent)
        yield
        reading.result()


def read_query(view: View, text: str) -> Query:
    with view.reading():
        speakers = set(view.index.speakers.values())
    if speakers:  # a lone user's id is as likely to be a word, such as "default", as a name
        speakers.add(view.scope.user)
    if len(text) > _MOST_READ:  # a request stands before or after what is pasted with it
        text = f"{text[: _MOST_READ // 8]} {text[-_MOST_READ // 8 :]}"
    mentions = {name: mention(name) for name in speakers}
    places = {name: m.start() for name, form in mentions.items() if (m := form.search(text))}
    named = tuple(sorted(places, key=places.__getitem__))
    dated = tuple(periods(text, view.now.astimezone()))
    words = text
    for period in reversed(dated):
        if any(map(str.isdigit, text[slice(*period.span)])):
            words = words[: period.span[0]] + words[period.span[1] :]
    # People call themselves "I", and are called by name in the turns that say least about them.
    as_spoken = re.sub(r"(?i)\bthe user(['’]s)?", _first_person, text)
    for name in named:
        as_spoken = mentions[name].sub(_first_person, as_spoken)
        words = mentions[name].sub(" ", words)
    found = tuple(dict.fromkeys(terms(re.sub(r"(?i)\bthe user\b", " ", words)) or terms(text)))
    return Query(as_spoken, view.models, found[:MOST_TERMS], named, dated, bool(_WHEN.match(text)))


def _first_person(match: re.Match[str]) -> str:
    return "my" if match[1] else "I"
