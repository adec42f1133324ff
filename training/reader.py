"""Train the reader: which passages of a turn tell something worth remembering."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from adapter import DEVICE, Adapted, batched, fit
from examples import Examples
from exchanges import Turn
from noise import careless
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from stilltrue.models.hub import Checkpoint
from stilltrue.models.reader import Window, windows

Example = tuple[Window, list[bool]]


def examples_of(model: Adapted, turn: Turn) -> list[Example]:
    """The windows that hold its facts, or else one at random."""
    exchange, telling = turn.exchange, turn.telling()
    if turn.facts and len(exchange.turn.split()) > 7 and random.random() < 0.3:
        exchange = replace(exchange, opening="", earlier="")
    found = [
        (window, [passage in telling for passage in window.tokens])
        for window in windows(model.tokenizer, exchange)
        if window.tokens
    ]
    return [each for each in found if any(each[1])] or random.sample(found, bool(found))


def careless_twin(turn: Turn) -> Turn:
    """Now and then with typos and no punctuation."""
    text = turn.exchange.turn
    if len(text.split()) > 40 or "\n" in text or random.random() > 0.12:
        return turn
    return replace(turn, exchange=replace(turn.exchange, turn=careless(text) or text))


def logits(model: Adapted, batch: Sequence[Example]) -> Tensor:
    """One for each passage of each window, in order."""
    outputs = model.run([window.ids for window, _ in batch])[..., 0]
    sums = torch.nn.functional.pad(outputs.cumsum(1), (1, 0))
    places = [
        (row, tokens.start, tokens.stop)
        for row, (window, _) in enumerate(batch)
        for tokens in window.tokens.values()
    ]
    rows, starts, ends = torch.tensor(places, device=DEVICE).T
    return (sums[rows, ends] - sums[rows, starts]) / (ends - starts)


def loss(model: Adapted, batch: Sequence[Example]) -> Tensor:
    """Between a mean over passages and one over turns, so that short turns count."""
    wanted = [(telling, len(truth) ** -0.5) for _, truth in batch for telling in truth]
    truth, weights = torch.tensor(wanted, device=DEVICE).T
    total = binary_cross_entropy_with_logits(logits(model, batch), truth, weights, reduction="sum")
    return total / len(batch)


def train(base: Checkpoint, examples: Examples, epochs: int = 4) -> Adapted:
    model = Adapted(base, 1, rank=32, pooling="none")
    model.settings = {"threshold": "0.04"}
    turns = [turn for turn in examples.turns if not turn.held_out]
    turns += [turn for turn in turns if turn.source == "sharegpt"]  # real turns are few
    batches = [
        batch
        for _ in range(epochs)
        for batch in batched(
            [each for turn in turns for each in examples_of(model, careless_twin(turn))],
            64,
            lambda example: len(example[0].ids),
        )
    ]
    fit(model, batches, lambda batch: loss(model, batch), 1e-3)
    return model
