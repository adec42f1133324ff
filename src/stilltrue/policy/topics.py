"""Find the sentences on an excluded topic. A question gives one away as well as a fact does."""

from collections.abc import Collection

from stilltrue.models.labels import TOPICS
from stilltrue.models.local import Models
from stilltrue.text.plain import sentences

ON_TOPIC = 0.3  # short of the likeliest, since a wrong guess here only hides a sentence
_MOST_READ, _MOST_KEPT = 300, 50_000  # sentences of one text, and of one user


class Topics:
    """It keeps the topics of each sentence that it has read, under a hash and not the words."""

    def __init__(self) -> None:
        self._known: dict[int, frozenset[str]] = {}

    def spans(self, models: Models, text: str, topics: Collection[str]) -> list[tuple[int, int]]:
        """What is too long to be read counts as on the topic."""
        if not topics:
            return []
        spans = [(a, b) for a, b in sentences(text) if any(map(str.isalpha, text[a:b]))]
        said = [text[start:end] for start, end in spans[:_MOST_READ]]
        known = self._known = self._known if len(self._known) < _MOST_KEPT else {}
        unread = list({each for each in said if hash(each) not in known})
        described = models.linker.describe(unread)
        for each, about in zip(unread, described, strict=True):
            likely = (topic for topic in TOPICS if about.topics[topic] >= ON_TOPIC)
            known[hash(each)] = frozenset({about.topic, *likely})
        found = (not known[hash(each)].isdisjoint(topics) for each in said)
        return [span for span, on in zip(spans, found, strict=False) if on] + spans[_MOST_READ:]
