"""Train the reader: which passages of a turn tell something worth remembering."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from adapter import DEVICE, Adapted, batched, fit
from examples import Examples
from exchanges import Turn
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


def logits(model: Adapted, batch: Sequence[Example]) -> list[Tensor]:
    outputs = model.run([window.ids for window, _ in batch])[..., 0]
    return [
        torch.stack([row[tokens].mean() for tokens in window.tokens.values()])
        for row, (window, _) in zip(outputs, batch, strict=True)
    ]


def loss(model: Adapted, batch: Sequence[Example]) -> Tensor:
    """Between a mean over passages and one over turns, so that short turns count."""
    each = (
        binary_cross_entropy_with_logits(found, torch.tensor(truth, device=DEVICE).float())
        * len(truth) ** 0.5
        for found, (_, truth) in zip(logits(model, batch), batch, strict=True)
    )
    return sum(each) / len(batch)


def train(base: Checkpoint, examples: Examples, epochs: int = 2) -> Adapted:
    model = Adapted(base, 1, rank=32, pooling="none")
    model.settings = {"threshold": "0.2"}
    turns = [turn for turn in examples.turns if not turn.held_out]
    batches = [
        batch
        for _ in range(epochs)
        for batch in batched(
            [each for turn in turns for each in examples_of(model, turn)],
            24,
            lambda example: len(example[0].ids),
        )
    ]
    fit(model, batches, lambda batch: loss(model, batch), 6e-4)
    return model
