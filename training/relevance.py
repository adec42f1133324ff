"""Train the relevance model: what a request needs, and what it takes for granted."""

import random
from collections.abc import Iterator, Sequence
from functools import cache
from statistics import fmean

import torch
from adapter import DEVICE, Adapted, LowRank, fit, padded
from examples import Examples
from needs import Ask, Needs, Scene
from noise import typed
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, softplus
from torch.nn.utils.rnn import pad_sequence

from stilltrue.models.hub import Checkpoint
from stilltrue.models.labels import RELEVANCE_OUTPUTS
from stilltrue.records import SAID_SIZE
from stilltrue.text.plain import plain

RANK, SHARPNESS, LEVEL = 32, 20, 0.4
LIVES, GROUPS, PUBLIC, MINED, CHATTER, TASKS = 1, 16, 2, 6, 5, 1  # of each in a batch
ALIKE = 0.55  # another person's statement this like a needed one may be needed too
# Passes over the written examples, and the rate. The one that does best on those held out is kept.
SCHEDULES = ((3.5, 1.5e-3), (8, 7e-4)) if DEVICE == "cuda" else ((3, 2e-3),)
FROZEN_LAYERS = 0 if DEVICE == "cuda" else 3
MOST_STEPS = 1200
UNKNOWN = -1.0
_typed = cache(typed) if FROZEN_LAYERS else typed


def split(outputs: Tensor) -> dict[str, Tensor]:
    sizes = [*RELEVANCE_OUTPUTS.values()]
    parts = zip(RELEVANCE_OUTPUTS, outputs.split(sizes, 1), strict=True)
    return {name: normalize(part) if part.shape[1] > 1 else 4 * part[:, 0] for name, part in parts}


class _UpperLayers(Adapted):
    """Only the upper layers learn, so what the lower ones make of a text is worked out once."""

    def __init__(self, base: Checkpoint) -> None:
        super().__init__(base, sum(RELEVANCE_OUTPUTS.values()), RANK, pooling="mean")
        self._below: dict[tuple[int, ...], Tensor] = {}
        for layer in self.encoder.encoder.layer[:FROZEN_LAYERS]:
            for name, part in list(layer.named_modules()):
                if isinstance(part, LowRank):
                    layer.set_submodule(name, part.frozen)

    def run(self, rows: Sequence[list[int]]) -> Tensor:
        if not FROZEN_LAYERS:
            return super().run(rows)
        layers = self.encoder.encoder.layer
        if new := [row for row in rows if tuple(row) not in self._below]:
            with torch.no_grad():
                ids = padded(new)
                states = _through(layers[:FROZEN_LAYERS], self.encoder.embeddings(ids), ids != 0)
            for row, its in zip(new, states, strict=True):
                self._below[tuple(row)] = its[: len(row)].half()
        mask = padded(rows) != 0
        states = pad_sequence([self._below[tuple(row)] for row in rows], True).float()
        states = _through(layers[FROZEN_LAYERS:], states, mask)
        return self.head((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def _through(layers: torch.nn.ModuleList, states: Tensor, mask: Tensor) -> Tensor:
    for layer in layers:
        states = layer(states, ~mask[:, None, None, :] * -1e9)
    return states


def train(
    base: Checkpoint, examples: Examples, schedules: Sequence[tuple[float, float]] = SCHEDULES
) -> Adapted:
    known, tried = examples.needs, []
    for passes, rate in schedules:
        model = _untrained(base, known)
        batches = list(_batches(known, passes))
        fit(model, batches, _Loss(model), rate)
        tried.append((_held_out_score(model, known), len(tried), model))
    return max(tried)[2]


def _untrained(base: Checkpoint, known: Needs) -> Adapted:
    """All three vectors start as the base's own, less its faintest directions."""
    model = _UpperLayers(base)
    model.tokenizer.enable_truncation(96)
    scenes = known.groups + known.mined + known.public
    texts = [text for s in scenes for text in (s.statements[0], s.asks[0].text)]
    head, model.head = model.head, torch.nn.Identity()
    states = model.predict(random.sample(texts, min(len(texts), 800)))
    axes = torch.linalg.eigh((states.T @ states).cpu()).eigenvectors[:, -SAID_SIZE:].T
    # Turned at random, so that each number carries as much when it is stored in a byte.
    axes = torch.nn.init.orthogonal_(torch.empty(SAID_SIZE, SAID_SIZE)) @ axes
    with torch.no_grad():
        head.weight.zero_()
        head.weight[: 3 * SAID_SIZE] = 5 * axes.repeat(3, 1)  # large, so they move slowly
        head.bias.zero_()
    model.head = head
    return model


def _batches(known: Needs, passes: float) -> Iterator[list[tuple[Scene, bool]]]:
    """Scenes, each with whether its labels are sure."""
    sources = (known.lives, known.groups, known.public, known.mined)
    pools = [[scene for scene in source if not scene.held_out] for source in sources]
    steps = min(int(passes * (len(pools[0]) / LIVES + len(pools[1]) / GROUPS) / 2), MOST_STEPS)
    streams = [_endless(pool) for pool in pools]
    for _ in range(steps):
        counts = zip(sources, streams, (LIVES, GROUPS, PUBLIC, MINED), strict=True)
        batch = [(next(it), of is not known.mined) for of, it, n in counts for _ in range(n)]
        tasks = [Ask(text, {}, {}, 0.9, 0.0) for text in random.sample(known.tasks, TASKS)]
        tasks += [Ask(text, {}, {}, 0.0, 1.0) for text in random.sample(known.recalling, TASKS)]
        yield [*batch, (Scene(random.sample(known.chatter, CHATTER), tasks, False), False)]


def _endless(pool: list[Scene]) -> Iterator[Scene]:
    if not pool:
        raise ValueError("A source of examples for the relevance model is empty.")
    while True:
        yield from random.sample(pool, len(pool))


def _labels(scenes: list[Scene], side: str) -> Tensor:
    """A row for each request, and a column for each statement."""
    width, start, rows = sum(len(scene.statements) for scene in scenes), 0, []
    for scene in scenes:
        for ask in scene.asks:
            rows.append([UNKNOWN] * width)
            for place, label in getattr(ask, side).items():
                rows[-1][start + place] = label
        start += len(scene.statements)
    return torch.tensor(rows, device=DEVICE)


class _Loss:
    def __init__(self, model: Adapted) -> None:
        self._model = model

    def _read(self, texts: list[str]) -> Tensor:
        """The few long ones apart, or the rest would be padded to their length."""
        order = sorted(range(len(texts)), key=lambda n: len(texts[n]))
        cut = len(order) * 19 // 20
        parts = [self._model([texts[n] for n in part]) for part in (order[:cut], order[cut:])]
        return torch.cat(parts)[torch.tensor(order, device=DEVICE).argsort()]

    def __call__(self, batch: list[tuple[Scene, bool]]) -> Tensor:
        scenes = [scene for scene, _ in batch]
        asks = [ask for scene in scenes for ask in scene.asks]
        texts = [text for scene in scenes for text in scene.statements]
        outputs = self._read([_typed(text) for text in (*(ask.text for ask in asks), *texts)])
        asked, said = split(outputs[: len(asks)]), split(outputs[len(asks) :])
        asker = _tensor([n for n, scene in enumerate(scenes) for _ in scene.asks])
        sayer = _tensor([n for n, scene in enumerate(scenes) for _ in scene.statements])
        sure = _tensor([sure for scene, sure in batch for _ in scene.asks]).bool()
        strangers = asker[:, None] != sayer
        alike = (said["said"] @ said["said"].T).detach().gt(ALIKE).float()
        total = torch.zeros((), device=DEVICE)
        for side, weight in (("needs", 1.0), ("assumes", 0.8)):
            labels = _labels(scenes, side)
            scores = SHARPNESS * (asked[side] @ said["said"].T - LEVEL)
            wanted = labels == 1
            unwanted = (labels == 0) | (strangers & (wanted.float() @ alike == 0))
            level = _level(scores[sure], labels[sure])
            total = total + weight * (_ranking(scores, wanted, unwanted) + level)
        for trait in ("impersonal", "recalls", "presumes"):
            given = (getattr(ask, trait) for ask in asks)
            total = total + _known(
                asked[trait], _tensor([UNKNOWN if x is None else x for x in given])
            )
        core = _tensor([c for s in scenes for c in s.core or [UNKNOWN] * len(s.statements)])
        return total + _known(said["core"], core)


def _ranking(scores: Tensor, wanted: Tensor, unwanted: Tensor) -> Tensor:
    """Each wanted pair against its request's unwanted statements, and the other way about."""
    rivals = scores.masked_fill(~unwanted, -1e4)
    by_request = softplus(rivals.logsumexp(1, keepdim=True) - scores)
    by_statement = softplus(rivals.logsumexp(0, keepdim=True) - scores)
    return ((0.75 * by_request + 0.25 * by_statement) * wanted).sum() / wanted.sum().clamp(min=1)


def _level(scores: Tensor, labels: Tensor) -> Tensor:
    """One threshold must serve every request."""
    known = labels != UNKNOWN
    loss = binary_cross_entropy_with_logits(scores[known], labels[known], reduction="sum")
    return 0.5 * loss / (labels == 1).sum().clamp(min=8)


def _known(logits: Tensor, labels: Tensor) -> Tensor:
    known = labels != UNKNOWN
    return binary_cross_entropy_with_logits(logits[known], labels[known])


def _tensor(values: list) -> Tensor:
    return torch.tensor(values, device=DEVICE, dtype=torch.float)


def _held_out_score(model: Adapted, known: Needs) -> float:
    """The mean reciprocal rank of what is needed or assumed, among what is not."""
    lives = [[scene] for scene in known.lives if scene.held_out]
    pooled = [[s for s in source if s.held_out][:200] for source in (known.groups, known.public)]
    found: dict[str, list[float]] = {}
    for name, scenes in [*(("lives", each) for each in lives), *enumerate(pooled)]:
        if not (asks := [plain(ask.text) for scene in scenes for ask in scene.asks]):
            continue
        asked = split(model.predict(asks))
        said = split(model.predict([plain(text) for s in scenes for text in s.statements]))["said"]
        for side in ("needs", "assumes"):
            scores, wanted = asked[side] @ said.T, _labels(scenes, side) == 1
            rivals = scores.masked_fill(wanted, -1)
            above = (rivals[:, None, :] > scores[:, :, None]).sum(2)[wanted]
            found.setdefault(f"{side} {name}", []).extend((1 / (1 + above)).tolist())
    means = {name: round(fmean(ranks), 3) for name, ranks in found.items() if ranks}
    print("held out:", means, flush=True)
    return fmean(means.values())
