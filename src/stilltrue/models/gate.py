"""The gate's model: was a claim said, and will it be worth knowing in a month?"""

from collections.abc import Sequence

from stilltrue.models.exchange import Exchange
from stilltrue.models.labels import SUPPORT
from stilltrue.models.pairs import PairClassifier


class Gate(PairClassifier):
    def __init__(self) -> None:
        super().__init__("gate", 384)
        self.supported: float = self.adapter.setting("supported")

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, float]]:
        """For each evidence and claim, the chance that it was said, and that if so it lasts."""
        rows = (dict(zip(SUPPORT, row, strict=True)) for row in self.classify(pairs).tolist())
        return [
            (1 - row["unsupported"], row["lasting"] / (row["lasting"] + row["passing"] + 1e-9))
            for row in rows
        ]

    def support(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The chance that each claim follows from a speaker's words, with no turn before them."""
        said = [(Exchange(words).prompt([(0, len(words))]), claim) for words, claim in pairs]
        return [supported for supported, _ in self.score(said)]
