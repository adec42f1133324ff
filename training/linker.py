"""Train the linker: what a statement is about and implies, and what it may outdate."""

import random
from collections import defaultdict

import numpy as np
import tables
import torch
from adapter import DEVICE, Adapted, fit
from corpus import CHANGES, Pair, Statement
from examples import Examples
from noise import typed
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

from stilltrue.models.hub import Checkpoint
from stilltrue.models.labels import IMPLICATIONS, KINDS, LINK_SIZE, LINKER_OUTPUTS, TOPICS, WHOSE

BATCH = 128 if DEVICE == "cuda" else 64


def split(outputs: Tensor) -> dict[str, Tensor]:
    parts = dict(zip(LINKER_OUTPUTS, outputs.split([*LINKER_OUTPUTS.values()], 1), strict=True))
    for side in ("earlier", "later"):
        parts[side] = torch.nn.functional.normalize(parts[side], dim=1)
    return parts


def _one_of(logits: Tensor, labels: list[str | None], names: tuple[str, ...]) -> Tensor:
    truth = torch.tensor([names.index(x) if x else -100 for x in labels], device=DEVICE)
    return cross_entropy(logits, truth, label_smoothing=0.02)


def train(base: Checkpoint, examples: Examples, epochs: int = 8, rank: int = 32) -> Adapted:
    model = Adapted(base, sum(LINKER_OUTPUTS.values()), rank, pooling="mean")
    with torch.no_grad():  # both sides start alike, so training starts from plain similarity
        torch.nn.init.orthogonal_(model.head.weight[:LINK_SIZE])
        model.head.weight[LINK_SIZE : 2 * LINK_SIZE] = model.head.weight[:LINK_SIZE]
        model.head.bias.zero_()
    lived = [f for life in examples.timelines if not life.held_out for f in life.facts]
    marked = examples.marked_pairs()
    pairs = examples.written + examples.judged + 2 * marked + 3 * examples.scenarios
    pairs += [pair for pair in tables.places(600) if pair.verdict in CHANGES]
    pairs += [pair for pair in tables.rivals(600) if pair.verdict in CHANGES]
    changes = [p for p in pairs if p.verdict in CHANGES]
    linked = {(p.earlier.text, p.later.text) for p in pairs if p.verdict != "compatible"}
    rivals: dict[Statement, list[Statement]] = defaultdict(list)
    for pair in pairs:
        if pair.verdict == "compatible":
            rivals[pair.earlier].append(pair.later)
            rivals[pair.later].append(pair.earlier)
    news = {p.later for p in examples.written + marked + examples.scenarios if p.verdict in CHANGES}
    lasting = {p.earlier for p in examples.written if p.verdict in CHANGES}
    tagged = {p.later for p in examples.written}

    def kind_loss(logits: Tensor, statements: list[Statement]) -> Tensor:
        """The change corpus names no kinds, but a statement's part in a change rules some out."""

        def allowed(s: Statement) -> tuple[str, ...]:
            if s.kind or s.topic == "style":
                return (s.kind or "instruction",)
            if s.topic not in ("activity", "travel") and (s in lasting or s in news):
                return ("state", "plan") if s in lasting else ("state", "event", "plan")
            return KINDS

        mask = torch.tensor([[k in allowed(s) for k in KINDS] for s in statements], device=DEVICE)
        return -logits.log_softmax(1).masked_fill(~mask, -1e4).logsumexp(1).mean()

    def loss(batch: list[Pair]) -> Tensor:
        size = len(batch)
        anchors = [random.choice([p.earlier, p.later]) for p in batch]
        others = [random.choice(rivals[s]) for s in anchors if rivals[s]]
        others += random.sample(examples.remarks, size // 2)
        others += [fact.statement for fact in random.sample(lived, size // 2)]
        statements = [p.earlier for p in batch] + [p.later for p in batch] + others
        out = split(model([typed(s.text) for s in statements]))
        with torch.autocast(DEVICE, enabled=False):
            scores = 20 * out["earlier"] @ out["later"].T
        places = defaultdict(list)
        for place, statement in enumerate(statements):
            places[statement.text].append(place)
        ignored = np.eye(len(statements), dtype=bool)
        for text, rows in places.items():
            for later in [text, *partners[text]]:
                for row in rows:
                    for column in places.get(later, ()):
                        ignored[row, column] = True
        ignored[range(size), range(size, 2 * size)] = False
        scores = scores.masked_fill(torch.tensor(ignored, device=DEVICE), -1e4)
        rows = torch.arange(size, device=DEVICE)
        ranking = cross_entropy(scores[:size], rows + size) + cross_entropy(
            scores[:, size : 2 * size].T, rows
        )
        # One threshold must serve every statement, so scores are also tied to a fixed level.
        ordinary = scores[:, -size:].logsumexp(0)
        level = softplus(10 - scores[rows, rows + size]).mean() + softplus(ordinary - 12).mean()
        known = [i for i, s in enumerate(statements) if s in tagged or s.implies]
        implies = [[tag in statements[i].implies for tag in IMPLICATIONS] for i in known]
        is_news = [s in news or (s in tagged and bool(s.implies)) for s in statements]
        return (
            ranking / 2
            + 0.3 * level
            + 0.5 * _one_of(out["topic"], [s.topic for s in statements], TOPICS)
            + 0.3 * _one_of(out["whose"], [s.whose for s in statements], WHOSE)
            + kind_loss(out["kind"], statements)
            + 20 * binary_cross_entropy_with_logits(out["implies"][known], _floats(implies))
            + 0.5 * binary_cross_entropy_with_logits(out["news"][:, 0], _floats(is_news))
        )

    partners = defaultdict(list)
    for earlier, later in linked:
        partners[earlier].append(later)
    order = [p for _ in range(epochs) for p in random.sample(changes, len(changes))]
    fit(model, [order[i : i + BATCH] for i in range(0, len(order) - BATCH, BATCH)], loss, 1.5e-3)
    return model


def _floats(values: list) -> Tensor:
    return torch.tensor(values, device=DEVICE, dtype=torch.float)
