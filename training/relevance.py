"""Train the relevance model: what a request needs, and what it takes for granted."""

import random
from collections.abc import Iterator
from statistics import fmean

import torch
from adapter import DEVICE, Adapted, fit
from examples import Examples
from needs import Ask, Needs, Scene
from noise import typed
from sklearn.linear_model import LogisticRegression, Ridge
from teacher import Teacher
from torch import Tensor
from torch.nn.functional import (
    binary_cross_entropy_with_logits,
    cosine_similarity,
    normalize,
    softplus,
)

from stilltrue.models.hub import Checkpoint
from stilltrue.models.labels import RELEVANCE_OUTPUTS
from stilltrue.models.relevance import GAIN
from stilltrue.records import SAID_SIZE
from stilltrue.text.plain import plain

RANK, SHARPNESS, LEVEL = 32, 20, 0.4
LIVES, GROUPS, PUBLIC, MINED, CHATTER, TASKS = 1, 24, 2, 6, 5, 1  # of each in a batch
ALIKE = 0.55  # another person's statement this like a needed one may be needed too
TEACHER_STEPS, TEACHER_RATE = 400, 5e-3
STEPS, RATE = 6000 if DEVICE == "cuda" else 2000, 1.5e-3
FOLLOWING = 12  # the weight of matching the teacher's vectors, beside that of the labels
UNKNOWN = -1.0
_VECTORS = _IMPERSONAL = 3 * SAID_SIZE  # how many outputs come first, and the place of the next

Batch = list[tuple[Scene, bool]]  # each with whether its labels are sure


def split(outputs: Tensor) -> dict[str, Tensor]:
    sizes = [*RELEVANCE_OUTPUTS.values()]
    parts = zip(RELEVANCE_OUTPUTS, outputs.split(sizes, 1), strict=True)
    return {
        name: normalize(part) if part.shape[1] > 1 else GAIN * part[:, 0] for name, part in parts
    }


def train(base: Checkpoint, examples: Examples) -> Adapted:
    return student_of(taught(Teacher(), examples.needs), base, examples.needs)


def taught(teacher: Teacher, known: Needs) -> Teacher:
    """All three vectors start as the encoder's own, less its faintest directions."""
    states = teacher.predict(_sample(known, 6000))
    axes = torch.linalg.eigh((states.T @ states).cpu()).eigenvectors[:, -SAID_SIZE:].T
    # Turned at random, so that each number carries as much when it is stored in a byte.
    axes = torch.nn.init.orthogonal_(torch.empty(SAID_SIZE, SAID_SIZE)) @ axes
    head = torch.nn.Linear(states.shape[1], sum(RELEVANCE_OUTPUTS.values()), device=DEVICE)
    with torch.no_grad():
        head.weight.zero_()
        head.weight[:_VECTORS] = 5 * axes.repeat(3, 1)  # large, so they move slowly
        head.bias.zero_()
    teacher.head = head
    batches = list(_batches(known, TEACHER_STEPS, times=4))
    fit(teacher, batches, lambda batch: _labelled(teacher(_texts(batch)), batch), TEACHER_RATE)
    report(teacher, known)
    return teacher


def student_of(teacher: Teacher, base: Checkpoint, known: Needs) -> Adapted:
    """Its head starts as the nearest that a line through its states comes to the teacher."""
    model = Adapted(base, sum(RELEVANCE_OUTPUTS.values()), RANK, pooling="mean")
    model.tokenizer.enable_truncation(96)
    texts, head, model.head = _sample(known, 8000), model.head, torch.nn.Identity()
    line = Ridge(10).fit(model.predict(list(map(plain, texts))).cpu(), teacher.predict(texts).cpu())
    fitted = {"weight": line.coef_, "bias": line.intercept_}
    head.load_state_dict({name: torch.tensor(value) for name, value in fitted.items()})
    model.head = head

    def loss(batch: Batch) -> Tensor:
        texts = _texts(batch)
        outputs = _in_two(model, list(map(typed, texts)))
        return _labelled(outputs, batch) + FOLLOWING * _apart(outputs, teacher.predict(texts))

    fit(model, list(_batches(known, STEPS)), loss, RATE)
    fit_impersonal(model, known)
    report(model, known)
    return model


@torch.no_grad()
def fit_impersonal(model: Adapted, known: Needs) -> None:
    """Nearly every request in a batch is personal, so this output is fitted again alone."""
    scenes = known.lives + known.public + random.sample(known.groups, len(known.groups) // 5)
    asks = [ask for scene in scenes if not scene.held_out for ask in scene.asks]
    asks = [ask for ask in asks if ask.impersonal is not None] + known.general * 2
    asks += [Ask(text, {}, {}, 1.0) for text in known.tasks]
    told = [text for scene in scenes if not scene.held_out for text in scene.statements]
    asks += [Ask(text, {}, {}, 0.0) for text in told if len(text) < 60]
    head, model.head = model.head, torch.nn.Identity()
    states = model.predict([plain(ask.text) for ask in asks]).cpu()
    line = LogisticRegression(C=0.2, max_iter=500).fit(states, [ask.impersonal for ask in asks])
    head.weight[_IMPERSONAL] = torch.tensor(line.coef_[0]) / GAIN
    head.bias[_IMPERSONAL] = line.intercept_[0].item() / GAIN
    model.head = head


def _sample(known: Needs, count: int) -> list[str]:
    scenes = known.groups + known.lives + known.mined + known.public
    texts = _texts([(scene, True) for scene in scenes if not scene.held_out])
    return random.sample(texts, min(count, len(texts)))


def _batches(known: Needs, steps: int, times: int = 1) -> Iterator[Batch]:
    sources = (known.lives, known.groups, known.public, known.mined)
    pools = [[scene for scene in source if not scene.held_out] for source in sources]
    streams = [_endless(pool) for pool in pools]
    for _ in range(steps):
        counts = zip(sources, streams, (LIVES, GROUPS, PUBLIC, MINED), strict=True)
        batch = [
            (next(it), of is not known.mined) for of, it, n in counts for _ in range(n * times)
        ]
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


def _texts(batch: Batch) -> list[str]:
    """The requests, and then the statements."""
    asks = [ask.text for scene, _ in batch for ask in scene.asks]
    return asks + [text for scene, _ in batch for text in scene.statements]


def _in_two(model: Adapted, texts: list[str]) -> Tensor:
    """The few long ones apart, or the rest would be padded to their length."""
    order = sorted(range(len(texts)), key=lambda n: len(texts[n]))
    cut = len(order) * 19 // 20
    parts = [model([texts[n] for n in part]) for part in (order[:cut], order[cut:])]
    return torch.cat(parts)[torch.tensor(order, device=DEVICE).argsort()]


def _apart(outputs: Tensor, wanted: Tensor) -> Tensor:
    own, taught = (each[:, :_VECTORS].unflatten(1, (3, SAID_SIZE)) for each in (outputs, wanted))
    return 1 - cosine_similarity(own, taught, dim=2).mean()


def _labelled(outputs: Tensor, batch: Batch) -> Tensor:
    scenes = [scene for scene, _ in batch]
    asks = [ask for scene in scenes for ask in scene.asks]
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
        total = total + _known(asked[trait], _tensor([UNKNOWN if x is None else x for x in given]))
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


def report(model: Adapted | Teacher, known: Needs) -> None:
    """The mean reciprocal rank of what is needed or assumed, among what is not."""

    def read(texts: list[str]) -> dict[str, Tensor]:
        return split(model.predict(texts if isinstance(model, Teacher) else [*map(plain, texts)]))

    lives = [[scene] for scene in known.lives if scene.held_out]
    pooled = [[s for s in source if s.held_out] for source in (known.groups, known.public)]
    found: dict[str, list[float]] = {}
    for name, scenes in [*(("lives", each) for each in lives), *enumerate(pooled)]:
        if not (asks := [ask.text for scene in scenes for ask in scene.asks]):
            continue
        asked = read(asks)
        said = read([text for scene in scenes for text in scene.statements])["said"]
        for side in ("needs", "assumes"):
            scores, wanted = asked[side] @ said.T, _labels(scenes, side) == 1
            rivals = scores.masked_fill(wanted, -1)
            above = (rivals[wanted.nonzero()[:, 0]] > scores[wanted][:, None]).sum(1)
            found.setdefault(f"{side} {name}", []).extend((1 / (1 + above)).tolist())
    means = {name: round(fmean(ranks), 3) for name, ranks in found.items() if ranks}
    print("held out:", means, flush=True)
