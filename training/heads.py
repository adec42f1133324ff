"""Train the two small heads: whether a statement is sensitive, and whether a name stands for it.

Both read the linker's vectors, so train them again whenever the linker changes.
"""

import json
import random

import corpus
import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from stilltrue.models.adapter import WEIGHTS, Adapter
from stilltrue.models.local import Models
from stilltrue.models.naming import signs

DIMENSIONS, CENTRES, SHARPNESS = 192, 1200, 2.5
SENSITIVITY = {"threshold": 0.5, "sharpness": SHARPNESS}
# Log odds: enough anywhere, enough in the request's own conversation, enough whatever else fits
# better, and how far behind the best a second match may be.
NAMING = {"sure": 0.5, "likely": -2.5, "certain": 3.0, "margin": 1.5}
# Statements labelled only by topic add breadth, where the topic all but settles the matter.
PRIVATE_TOPICS = {"health", "sexuality", "beliefs", "legal"}
MIXED_TOPICS = {"money", "allergy"}
BY_TOPIC, WRITTEN_NOISE, TOPIC_NOISE = 2000, 0.15, 0.8


def sensitivity_examples(models: Models) -> tuple[list[str], Tensor, Tensor, Tensor]:
    """The texts, their vectors, their labels, and whether each was written for this."""
    written = {text: label == "sensitive" for label, text in corpus.labelled("sensitivity")}
    marked = [s for message in corpus.messages() for *_, s in message.marks if s.kind != "forget"]
    known = {s.text: s.topic for s in marked if s.topic not in MIXED_TOPICS and len(s.text) < 110}
    drawn = random.Random(0).sample(sorted(known.keys() - written.keys()), BY_TOPIC)
    labels = written | {text: known[text] in PRIVATE_TOPICS for text in drawn}
    about = models.linker.describe(list(labels))
    rows = torch.tensor(np.array([np.concatenate([a.earlier, a.later]) for a in about]))
    ours = torch.arange(len(rows)) < len(written)
    return list(labels), rows, torch.tensor(list(labels.values())).float(), ours


def sensitivity(rows: Tensor, truth: Tensor, written: Tensor) -> tuple[dict[str, Tensor], Tensor]:
    """Kernel ridge regression, cut down to the examples that matter most, and held-out scores."""
    axes = torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -DIMENSIONS:]
    points = nn.functional.normalize(rows @ axes)
    kernel = torch.exp(SHARPNESS * (points @ points.T - 1))
    noise = torch.where(written, WRITTEN_NOISE, TOPIC_NOISE)
    # "My mum has dementia" is filed under family: trust no topic's label that its neighbours deny.
    for _ in range(2):
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel + noise.diag()))
        weights = inverse @ truth
        left_out = truth - weights / inverse.diag()
        noise = torch.where(~written & ((left_out - truth).abs() > 0.55), 100, noise)
    kept = weights.abs().topk(CENTRES).indices
    basis = kernel[:, kept].double()
    normal = basis.T @ basis + 1e-4 * torch.eye(CENTRES)
    weights = torch.linalg.solve(normal, basis.T @ (kernel @ weights).double())
    return {
        "axes": axes.half(),
        "centres": points[kept].half(),
        "weights": weights.float(),
    }, left_out


def naming(models: Models) -> nn.Linear:
    groups = [
        (field, names.split("; "), said.split("; "))
        for field, names, said in (line.split(" | ") for _, line in corpus.labelled("names"))
    ]
    texts = sorted({text for _, names, said in groups for text in (*names, *said)})
    read = zip(texts, models.embedder.embed(texts), models.linker.describe(texts), strict=True)
    known = {each[0]: each for each in read}
    pairs = [
        (signs(known[name], known[statement]), ours is theirs)
        for ours in groups
        for theirs in groups
        if ours is theirs or ours[0] != theirs[0]
        for name in ours[1]
        for statement in theirs[2]
    ]
    rows, truth = (torch.tensor(column).float() for column in zip(*pairs, strict=True))
    # As if a request were made among twenty statements, and not among all of these.
    return logistic(rows, truth, (1 - truth).sum() / truth.sum() / 20)


def logistic(
    rows: Tensor, truth: Tensor, weight: Tensor | None = None, decay: float = 0
) -> nn.Linear:
    model = nn.Linear(rows.shape[1], 1)
    optimiser = torch.optim.LBFGS(model.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = binary_cross_entropy_with_logits(model(rows)[:, 0], truth, pos_weight=weight)
        value = value + decay * model.weight.square().sum() / len(rows)
        value.backward()
        return value

    optimiser.step(loss)
    return model


def save(tensors: dict[str, Tensor], settings: dict[str, float], name: str) -> None:
    about = settings | {"linker": Adapter("linker").identity}
    save_file(
        {part: tensor.contiguous() for part, tensor in tensors.items()},
        WEIGHTS / f"{name}.safetensors",
        {setting: json.dumps(value) for setting, value in about.items()},
    )


if __name__ == "__main__":
    models = Models()
    _, *examples = sensitivity_examples(models)
    save(sensitivity(*examples)[0], SENSITIVITY, "sensitivity")
    save(naming(models).state_dict(), NAMING, "naming")
