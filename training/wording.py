"""Train the two heads on the embedder's vectors: whose words a turn is, and what a request asks.

python training/wording.py DATA
"""

import json
import random
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import corpus
import numpy as np
import public
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, embedding_bag

from stilltrue.models.adapter import WEIGHTS
from stilltrue.models.local import Models
from stilltrue.models.wording import BUCKETS, PASSAGES, grams, with_length
from stilltrue.text.terms import terms

KINDS = {"O": "own", "F": "fiction", "T": "translation", "P": "paste"}
ASKS = {"S": "said", "B": "broad", "F": "first", "L": "last", "T": "text"}
# Log odds. To take the user's own words for a paste hides them, which is the worse mistake.
BORROWED_FROM, ASKS_FROM = 0.0, 0.0
OWN_CHATS, OWN_PUBLIC, OTHER_REQUESTS, FILLINGS, WRITTEN_WEIGHT = 1100, 600, 2000, 6, 3
# The penalties on the weights of the vector, and of the words.
BORROWED_DECAY, ASKS_DECAY = (6e-5, 2e-6), (1e-5, 5e-7)
_RARITY = (1.5, 2.0, 8.0, 8.0, 8.0)  # how much more a request counts for each label that it has
_SLOT = re.compile(r"\{(\w+)\}")


class Example(NamedTuple):
    texts: tuple[str, ...]  # the first is the one that is embedded
    codes: str
    group: str  # those of one group are held out together
    weight: float = 1


def conversations() -> Iterator[tuple[str, list[str]]]:
    """The kind of each written conversation, and its user turns."""
    for path in sorted((corpus.ROOT / "exchanges").glob("*.txt")):
        for block in path.read_text(encoding="utf-8").split("\n\n"):
            turns = [
                line[3:].replace("\\n", "\n") for line in block.splitlines() if line[:2] == "U:"
            ]
            yield from [(path.stem.partition("-")[0], turns)] * bool(turns)


def _in_order(turns: Sequence[str], codes: str) -> Iterator[Example]:
    for place, (turn, code) in enumerate(zip(turns, codes, strict=True)):
        if code in KINDS:
            before, opening = (turns[place - 1], turns[0]) if place else ("", "")
            yield Example((turn, before, opening), code, turns[0])


def borrowed_examples(data: Path) -> tuple[list[Example], list[Example]]:
    """Those that were labelled for this, and chats of kinds that seldom borrow words."""
    draw, lines = random.Random(0), corpus.labelled("borrowed")
    labels = dict(line.split() for name, line in lines if name == "labels")
    # The decision on worth takes this head for a sign, and is fitted on the held-out chats.
    chats = [(kind, turns) for kind, turns in conversations() if not corpus.held_out(turns[0])]
    marked = [
        e for _, t in chats if (c := labels.get(corpus.key(" ".join(t)))) for e in _in_order(t, c)
    ]
    plain = [turns for kind, turns in chats if kind not in ("borrowed", "wild", "long", "everyday")]
    own = [each for t in draw.sample(plain, OWN_CHATS) for each in _in_order(t, "O" * len(t))]
    turns = draw.sample(
        [turn for part in public.longmemeval_turns(data) for turn in part], OWN_PUBLIC
    )
    own += [each for n in range(0, OWN_PUBLIC, 3) for each in _in_order(turns[n : n + 3], "OOO")]
    for line in (line for name, line in lines if name == "written"):
        # A task may open a chat, or follow any other.
        text, other = line[2:], draw.choice(own).texts[0]
        marked += [Example((text, t, t), line[0], text, WRITTEN_WEIGHT) for t in ("", other)]
    # And so may the user's own words, where a client sends no conversation's name.
    tasks = [each.texts[0] for each in marked if each.codes != "O" and not each.texts[1]]
    for each in draw.sample([each for each in own if not each.texts[1]], OWN_CHATS // 4):
        own.append(each._replace(texts=(each.texts[0], *[draw.choice(tasks)] * 2), weight=0.3))
    return marked, own


def _patterns() -> list[tuple[str, str]]:
    lines = (line for name, line in corpus.labelled("asking") if name == "requests")
    return [(codes, text) for codes, _, text in (line.partition(" ") for line in lines)]


def _fillers() -> dict[str, list[str]]:
    lines = (line.partition(" ") for name, line in corpus.labelled("asking") if name == "fillers")
    return {slot: words.split("; ") for slot, _, words in lines}


def asking_examples() -> tuple[list[Example], list[Example]]:
    """The written requests, each filled in several ways, and turns that ask nothing of the past."""
    draw, fillers, written = random.Random(0), _fillers(), []
    for codes, pattern in _patterns():
        ways = {_SLOT.sub(lambda m: draw.choice(fillers[m[1]]), pattern) for _ in range(FILLINGS)}
        written += [
            Example((way,), codes, pattern, WRITTEN_WEIGHT / len(ways)) for way in sorted(ways)
        ]
    turns = [turn for _, turns in conversations() for turn in turns[:1] if len(turn) < 200]
    return written, [Example((turn,), "", turn) for turn in draw.sample(turns, OTHER_REQUESTS)]


def talk_terms() -> list[str]:
    frames = [
        _SLOT.sub("", text) for codes, text in _patterns() if "S" in codes and "T" not in codes
    ]
    return sorted(set(terms(" ".join(frames))) - set(terms(" ".join(_fillers()["about"]))))


def inputs(examples: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    texts = [each.texts[0] for each in examples]
    vectors = np.array(
        [parts.mean(axis=0) for parts in Models().embedder.embed_passages(texts, PASSAGES)]
    )
    vectors = np.array(list(map(with_length, vectors, texts)))
    buckets = [grams(each.texts) for each in examples]
    offsets = torch.tensor([0, *map(len, buckets[:-1])]).cumsum(0)
    scales = torch.tensor([len(row) ** -0.5 for row in buckets for _ in row])
    return torch.tensor(vectors), torch.tensor([b for row in buckets for b in row]), offsets, scales


def odds(weights: dict[str, Tensor], given: tuple[Tensor, ...]) -> Tensor:
    vectors, buckets, offsets, scales = given
    worded = embedding_bag(
        buckets, weights["grams"], offsets, mode="sum", per_sample_weights=scales
    )
    return vectors @ weights["meaning"] + worded + weights["bias"]


def fit(
    given: tuple[Tensor, ...], truth: Tensor, counted: Tensor, size: int, decay: tuple[float, float]
) -> dict[str, Tensor]:
    """Logistic regression. `truth` has one label for each example, or a column for each label."""
    shapes = {"meaning": (given[0].shape[1], size), "grams": (BUCKETS, size), "bias": (size,)}
    weights = {name: torch.zeros(shape, requires_grad=True) for name, shape in shapes.items()}
    optimiser = torch.optim.LBFGS(
        weights.values(), max_iter=80, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        if truth.dim() == 1:
            each = cross_entropy(odds(weights, given), truth, reduction="none")
        else:
            each = binary_cross_entropy_with_logits(
                odds(weights, given), truth, reduction="none", pos_weight=torch.tensor(_RARITY)
            ).sum(1)
        penalties = (
            rate * weights[n].square().sum() for n, rate in zip(shapes, decay, strict=False)
        )
        value = (each * counted).sum() / counted.sum() + sum(penalties)
        value.backward()
        return value

    optimiser.step(loss)
    return {name: tensor.detach() for name, tensor in weights.items()}


def train(
    examples: list[Example], truth: Tensor, size: int, decay: tuple[float, float]
) -> tuple[dict[str, Tensor], Tensor]:
    """The weights, and each example's odds from a fit that had not seen its group."""
    given, counted = inputs(examples), torch.tensor([each.weight for each in examples])
    folds = torch.tensor([int(corpus.key(each.group), 16) % 4 for each in examples])
    unseen = torch.zeros(len(examples), size)
    for fold in range(4):
        weights = fit(given, truth, counted * (folds != fold), size, decay)
        unseen[folds == fold] = odds(weights, given)[folds == fold]
    return fit(given, truth, counted, size, decay), unseen


def save(name: str, weights: dict[str, Tensor], **settings: object) -> None:
    tensors = {part: tensor.half().contiguous() for part, tensor in weights.items()}
    about = {setting: json.dumps(value) for setting, value in settings.items()}
    save_file(tensors, WEIGHTS / f"{name}.safetensors", about)


def _report(name: str, found: Tensor, wanted: Tensor) -> None:
    shares = (
        f"{found[rows].float().mean():.3f} of {int(rows.sum())}" for rows in (wanted, ~wanted)
    )
    print(f"{name}: found in", " that are, and in ".join(shares), "that are not")


def train_borrowed(data: Path) -> None:
    marked, own = borrowed_examples(data)
    truth = torch.tensor([list(KINDS).index(each.codes) for each in (*marked, *own)])
    weights, unseen = train([*marked, *own], truth, len(KINDS), BORROWED_DECAY)
    found = unseen[:, 1:].logsumexp(1) - unseen[:, 0] >= BORROWED_FROM
    _report("borrowed, labelled turns", found[: len(marked)], truth[: len(marked)] > 0)
    _report("borrowed, all turns", found, truth > 0)
    right = (unseen[:, 1:].argmax(1) + 1 == truth)[found & (truth > 0)]
    print(f"of the right kind: {right.float().mean():.3f}")
    save("borrowed", weights, labels=list(KINDS.values()), threshold=BORROWED_FROM)


def train_asking() -> None:
    examples = [each for part in asking_examples() for each in part]
    truth = torch.tensor([[code in each.codes for code in ASKS] for each in examples])
    weights, unseen = train(examples, truth.float(), len(ASKS), ASKS_DECAY)
    for column, name in enumerate(ASKS.values()):
        _report(name, unseen[:, column] >= ASKS_FROM, truth[:, column])
    save("asking", weights, labels=list(ASKS.values()), threshold=ASKS_FROM, talk=talk_terms())


if __name__ == "__main__":
    train_borrowed(Path(sys.argv[1]))
    train_asking()
