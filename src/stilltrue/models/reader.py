"""Find the passages of a turn that tell something worth remembering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tokenizers import Tokenizer

from stilltrue.models.adapter import Adapter
from stilltrue.models.encoder import Encoder, sigmoid
from stilltrue.models.exchange import Exchange
from stilltrue.models.pieces import Pieces
from stilltrue.records import Bounds
from stilltrue.text.plain import fold
from stilltrue.text.statements import speaks_of_oneself

_WINDOW, _ENDS, _CONTEXT = 128, 20, 112  # in tokens
# In characters. A longer turn is pasted, and a person's own words stand before or after that.
_MOST_READ, _ENDS_READ = 16_000, 2_000


@dataclass(frozen=True, slots=True)
class Window:
    ids: list[int]
    tokens: dict[Bounds, slice]  # of each passage that it is to judge


def windows(tokenizer: Tokenizer | Pieces, exchange: Exchange) -> Iterator[Window]:
    """Each also sees how the turn opens and closes, where "translate this" would be."""

    def ids(text: str) -> list[int]:
        found: list[int] = tokenizer.encode(fold(text), add_special_tokens=False).ids
        return found

    opening, closing = tokenizer.encode("").ids
    context = ids(exchange.prompt([], opening=True))[-_CONTEXT:]
    every = exchange.passages
    for first, end in [exchange.part] if exchange.part else parts_of(exchange):
        row = [opening, *context, closing] if context else [opening]
        if first:
            row += ids(exchange.words(every[:1]))[:_ENDS]
        if first > 1:
            row += ids(exchange.words([every[first - 1]]))[-_ENDS:]
        tokens = {}
        for passage in every[first:end]:
            own = ids(exchange.words([passage]))[:_WINDOW]
            if own and len(row) + len(own) < 3 * _WINDOW:
                tokens[passage] = slice(len(row), len(row) + len(own))
                row += own
        if end < len(every):
            row += ids(exchange.words(every[-1:]))[-_ENDS:]
        yield Window([*row, closing], tokens)


def parts_of(exchange: Exchange) -> list[Bounds]:
    """The runs of passages to read, by number: the first, and those that speak of oneself."""
    every, first = exchange.passages, 0
    runs: list[Bounds] = []
    for end in range(1, len(every) + 1):
        if end == len(every) or every[end][1] - every[first][0] > 4 * _WINDOW:
            text = exchange.turn[every[first][0] : every[end - 1][1]]
            if not runs or speaks_of_oneself(text):
                runs.append((first, end))
            first = end
    if sum(every[end - 1][1] - every[first][0] for first, end in runs) <= _MOST_READ:
        return runs
    each_end = _ENDS_READ // (4 * _WINDOW) + 1
    return runs[:each_end] + runs[each_end:][-each_end:]


class Reader:
    def __init__(self) -> None:
        self._adapter = Adapter("reader")
        self._encoder = Encoder(self._adapter.base, self._adapter)
        self.threshold: float = self._adapter.setting("threshold")
        self.eager_threshold = self.threshold / 2  # takes in passing remarks too

    def read(self, exchanges: Sequence[Exchange]) -> list[dict[Bounds, float]]:
        """For each exchange, the probability that each passage of its turn tells a lasting fact."""
        found: list[dict[Bounds, float]] = [{} for _ in exchanges]
        rows = [
            (number, window)
            for number, exchange in enumerate(exchanges)
            for window in windows(self._encoder.tokenizer, exchange)
        ]
        for row, states in self._encoder.states([window.ids for _, window in rows]):
            number, window = rows[row]
            for passage, tokens in window.tokens.items():
                logit = self._adapter.head(states[tokens].mean(axis=0))[0]
                found[number][passage] = float(sigmoid(logit))
        return [dict(sorted(each.items())) for each in found]
