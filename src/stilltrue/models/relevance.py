"""What a request needs and takes for granted, which is often unlike its words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stilltrue.models.adapter import Adapter
from stilltrue.models.encoder import Encoder, Floats, sigmoid, unit
from stilltrue.models.labels import RELEVANCE_OUTPUTS
from stilltrue.text.plain import plain

_CUTS = np.cumsum(list(RELEVANCE_OUTPUTS.values()))[:-1]
_MOST_TOKENS = 128
GAIN = 4  # by which training multiplies the outputs that are log odds


@dataclass(frozen=True, slots=True)
class Intent:
    """Its vectors are compared with a statement's `said`."""

    needs: Floats
    assumes: Floats
    impersonal: float  # the probability that nothing about the user would change the answer
    recalls: float  # the probability that it asks for what was said before
    presumes: float  # the probability that it takes something about the user for granted


class Relevance:
    def __init__(self) -> None:
        self._adapter = Adapter("relevance")
        self._encoder = Encoder(self._adapter.base, self._adapter)

    def intent(self, request: str) -> Intent:
        [part] = self._read([request])
        traits = (_probability(part[name]) for name in ("impersonal", "recalls", "presumes"))
        return Intent(unit(part["needs"]), unit(part["assumes"]), *traits)

    def said(self, statements: Sequence[str]) -> list[tuple[Floats, float]]:
        """Each one's vector, and the probability that it belongs in a short profile."""
        return [(unit(part["said"]), _probability(part["core"])) for part in self._read(statements)]

    def _read(self, texts: Sequence[str]) -> list[dict[str, Floats]]:
        """One at a time, since an 8-bit result depends on the others in its batch."""
        rows = (_ends(each.ids) for each in self._encoder.tokenize([plain(t) for t in texts]))
        outputs = (self._adapter.head(self._encoder.pooled([row], quick=True))[0] for row in rows)
        return [dict(zip(RELEVANCE_OUTPUTS, np.split(o, _CUTS), strict=True)) for o in outputs]


def _ends(ids: list[int]) -> list[int]:
    """A request stands before or after what comes with it."""
    half = _MOST_TOKENS // 2
    return ids if len(ids) <= _MOST_TOKENS else ids[:half] + ids[-half:]


def _probability(output: Floats) -> float:
    return float(sigmoid(GAIN * output[0]))
