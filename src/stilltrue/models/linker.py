"""Describe a statement: its kind and topic, what it implies, and what it may outdate."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stilltrue.models.adapter import Adapter
from stilltrue.models.encoder import Encoder, Floats, clipped, sigmoid, softmax, unit
from stilltrue.models.heads import sensitive_from, sensitivity
from stilltrue.models.labels import IMPLICATIONS, KINDS, LINKER_OUTPUTS, TOPICS, WHOSE
from stilltrue.text.plain import plain

# An allergy is too important to leave to the model alone.
_ALLERGY = re.compile(r"all?ergic to|\w allergy\b|anaphyla|epi-?pen", re.IGNORECASE)
_CUTS = np.cumsum(list(LINKER_OUTPUTS.values()))[:-1]


@dataclass(frozen=True, slots=True)
class Description:
    """`a.earlier @ b.later` is high where statement b, said after a, may outdate it."""

    kind: str
    topics: Mapping[str, float]
    whose: str
    implies: Mapping[str, float]
    critical: float  # the probability that it is dangerous to get wrong
    news: float  # the probability that it tells of a change in the speaker's life
    earlier: Floats
    later: Floats

    @property
    def topic(self) -> str:
        return max(self.topics, key=self.topics.__getitem__)

    @property
    def is_sensitive(self) -> bool:
        return self.traits["sensitive"] >= sensitive_from()

    @property
    def traits(self) -> dict[str, float]:
        """What a context needs to know of a statement, as probabilities."""
        sensitive = float(sensitivity(self.earlier, self.later))
        found = {"sensitive": sensitive, "critical": self.critical, "news": self.news}
        return {name: round(probability, 3) for name, probability in found.items()}


class Linker:
    def __init__(self) -> None:
        self._adapter = Adapter("linker")
        self._encoder = Encoder(self._adapter.base, self._adapter)

    def describe(self, statements: Sequence[str]) -> list[Description]:
        """One at a time, since an 8-bit result depends on the others in its batch."""
        encodings = self._encoder.tokenize([plain(statement) for statement in statements])
        pooled = (self._encoder.pooled([clipped(each.ids, 128)], quick=True) for each in encodings)
        return list(map(_description, statements, (self._adapter.head(row)[0] for row in pooled)))


def _description(text: str, outputs: Floats) -> Description:
    part = dict(zip(LINKER_OUTPUTS, np.split(outputs, _CUTS), strict=True))
    implies, news = (sigmoid(part[name]) for name in ("implies", "news"))
    kinds = softmax(part["kind"])
    # A passing state expires unasked, so that label needs more than a bare majority.
    kinds[KINDS.index("passing")] /= 3
    topics = dict(zip(TOPICS, softmax(part["topic"]).tolist(), strict=True))
    return Description(
        kind=KINDS[kinds.argmax()],
        topics=topics,
        critical=1.0 if _ALLERGY.search(text) else topics["allergy"],
        whose=WHOSE[part["whose"].argmax()],
        implies=dict(zip(IMPLICATIONS, implies.tolist(), strict=True)),
        news=float(news[0]),
        earlier=unit(part["earlier"]),
        later=unit(part["later"]),
    )
