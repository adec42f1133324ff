"""Train the judge: what a later statement does to an earlier one."""

import random
from collections.abc import Iterator
from functools import cache

import tables
import torch
from adapter import DEVICE, Adapted, batched, fit
from corpus import CHANGES, Pair, Statement, replayed
from examples import Examples
from noise import renumbered, with_names
from torch import Tensor
from torch.nn.functional import cross_entropy

from stilltrue.models.hub import Checkpoint
from stilltrue.models.labels import VERDICTS
from stilltrue.models.linker import Description
from stilltrue.models.local import Models
from stilltrue.text.plain import cased
from stilltrue.text.terms import term_set


def derived(examples: Examples) -> list[Pair]:
    """Pairs whose label follows from how they are made. Fresh ones each epoch."""
    earlier = [p.earlier for p in examples.written]
    later = [p.later for p in examples.written]
    pairs = [Pair(s, s, "repeat") for s in random.sample(earlier + examples.remarks, 300)]
    for statement in random.sample(earlier, 2400):
        if changed := renumbered(statement.text):
            pairs.append(Pair(statement, Statement(changed), "stated"))
    for _ in range(len(examples.written) // 8):
        first = random.choice(random.choice([earlier, earlier, examples.remarks]))
        second = random.choice(random.choice([later, examples.remarks]))
        if first.topic != second.topic:
            pairs.append(Pair(first, second, "compatible"))
    # Else the scenarios' style would pass for a sign of change.
    for scenario in examples.scenarios:
        pairs.append(Pair(scenario.earlier, random.choice(examples.remarks), "compatible"))
        pairs.append(Pair(random.choice(examples.remarks), scenario.later, "compatible"))
    return pairs + tables.places(2000) + tables.rivals(5000) + tables.values(3000)


@cache
def _described(statements: tuple[Statement, ...]) -> dict[Statement, Description]:
    about = Models().linker.describe([each.text for each in statements])
    return dict(zip(statements, about, strict=True))


def unmarked(examples: Examples) -> Iterator[Pair]:
    """Compatible facts of one life, mostly those that the linker would send to the judge."""
    for timeline in (each for each in examples.timelines if not each.held_out):
        about = _described(tuple(fact.statement for fact in timeline.facts))
        for fact, before in timeline.steps():
            later, words = fact.statement, term_set(fact.statement.text)
            others = [e.statement for e in before if e.number not in fact.marks]
            nearness = {
                s: 8 * about[s].earlier @ about[later].later
                + len(words & term_set(s.text))
                + 2 * random.random()
                for s in others
            }
            for earlier in sorted(nearness, key=nearness.__getitem__)[-3 if fact.marks else -2 :]:
                yield Pair(earlier, later, "compatible")


def epoch(examples: Examples) -> list[list[Pair]]:
    labelled = examples.written + examples.judged + examples.public
    rare = 2 * examples.marked_pairs() + 3 * (examples.scenarios + replayed(fitting=False))
    pairs = [*labelled, *rare, *derived(examples), *unmarked(examples)]
    return list(batched(pairs, 160, lambda pair: len(pair.earlier.text + pair.later.text)))


def truth(pairs: list[Pair]) -> Tensor:
    return torch.tensor([VERDICTS.index(p.verdict) for p in pairs], device=DEVICE)


def loss(model: Adapted, batch: list[Pair]) -> Tensor:
    """Whether it changed matters more than how."""
    logits = model([(with_names(p.earlier.text), with_names(p.later.text)) for p in batch])
    changed = torch.tensor([verdict in CHANGES for verdict in VERDICTS], device=DEVICE)
    wanted = truth(batch)
    same_side = changed[None] == changed[wanted][:, None]
    whether = -logits.log_softmax(1).masked_fill(~same_side, -1e4).logsumexp(1).mean()
    return whether + 0.5 * cross_entropy(logits, wanted, label_smoothing=0.01)


def train(base: Checkpoint, examples: Examples, epochs: int = 3) -> Adapted:
    model = Adapted(base, len(VERDICTS), rank=32, pooling="first")
    batches = [batch for _ in range(epochs) for batch in epoch(examples)]
    fit(model, batches, lambda batch: loss(model, batch), 6e-4)
    held_out = [(cased(p.earlier.text), cased(p.later.text)) for p in examples.held_out]
    model.calibrate(model.predict(held_out), truth(examples.held_out))
    return model
