"""Train the judge: what a later statement does to an earlier one."""

import random

import tables
import torch
from adapter import DEVICE, Adapted, batched, fit
from corpus import CHANGES, Pair, Statement
from examples import Examples
from noise import renumbered, typed
from torch.nn.functional import cross_entropy

from stilltrue.models.hub import Checkpoint
from stilltrue.models.labels import VERDICTS
from stilltrue.text.plain import plain


def derived(examples: Examples) -> list[Pair]:
    """Pairs whose label follows from how they are made. Fresh ones each epoch."""
    earlier = [p.earlier for p in examples.written]
    later = [p.later for p in examples.written]
    pairs = [Pair(s, s, "repeat") for s in random.sample(earlier + examples.remarks, 300)]
    for statement in random.sample(earlier, 1200):
        if changed := renumbered(statement.text):
            pairs.append(Pair(statement, Statement(changed), "stated"))
    for _ in range(len(examples.written) // 5):
        first = random.choice(random.choice([earlier, earlier, examples.remarks]))
        second = random.choice(random.choice([later, examples.remarks]))
        if first.topic != second.topic:
            pairs.append(Pair(first, second, "compatible"))
    return pairs + tables.places(2000)


def finishing(examples: Examples) -> list[Pair]:
    """A last pass. The mined pairs outnumber stated changes, which need the weight."""
    stated = [pair for pair in examples.written + examples.judged if pair.verdict == "stated"]
    short = [p for p in examples.written if len(p.earlier.text + p.later.text) < 130]
    sampled = random.sample(stated, 1500) + random.sample(short, 2000)
    sampled += random.sample(examples.written + examples.judged, 1500)
    return sampled + tables.rivals(2400) + tables.places(600)


def _truth(pairs: list[Pair]) -> torch.Tensor:
    return torch.tensor([VERDICTS.index(p.verdict) for p in pairs], device=DEVICE)


def train(base: Checkpoint, examples: Examples, epochs: int = 2, rank: int = 32) -> Adapted:
    model = Adapted(base, len(VERDICTS), rank, pooling="first")
    changed = torch.tensor([verdict in CHANGES for verdict in VERDICTS], device=DEVICE)

    def loss(batch: list[Pair]) -> torch.Tensor:
        logits = model([(typed(p.earlier.text), typed(p.later.text)) for p in batch])
        truth = _truth(batch)
        # Whether it changed matters more than how.
        same_side = changed[None] == changed[truth][:, None]
        whether = -logits.log_softmax(1).masked_fill(~same_side, -1e4).logsumexp(1).mean()
        return whether + 0.5 * cross_entropy(logits, truth, label_smoothing=0.01)

    def length(pair: Pair) -> int:
        return len(pair.earlier.text) + len(pair.later.text)

    labelled = examples.written + examples.judged + examples.public
    batches = [b for _ in range(epochs) for b in batched(labelled + derived(examples), 160, length)]
    fit(model, batches, loss, 6e-4)
    # The last pass overshoots, so the result lies halfway between before and after it.
    before = [(p, p.detach().clone()) for p in model.parameters() if p.requires_grad]
    fit(model, list(batched(finishing(examples), 48, length)), loss, 2e-4)
    for parameter, earlier in before:
        parameter.data.lerp_(earlier, 0.5)
    held_out = [(plain(p.earlier.text), plain(p.later.text)) for p in examples.held_out]
    model.calibrate(model.predict(held_out), _truth(examples.held_out))
    return model
