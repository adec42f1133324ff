"""Fit the decision on change: which pairs are judged, the chance of a change, and its thresholds.

It reads the shipped linker and judge, so run it whenever either changes. It uses only examples
that neither was trained on.
"""

import argparse
from heapq import nlargest
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import corpus
import examples
import numpy as np
import torch
from corpus import CHANGES, Pair
from examples import Examples
from heads import logistic, save

from stilltrue.consolidate.change import verdicts_on
from stilltrue.consolidate.draft import IMPLIED, encode
from stilltrue.models.change import Signs, evidence
from stilltrue.models.encoder import sigmoid
from stilltrue.models.labels import topics_unsettled
from stilltrue.models.local import Models

REACHED = 0.98  # the share of changes that are to get as far as the judge
MOST_JUDGED = 10  # for one new fact, so that its cost stays level as the memory grows
SUPERSEDE = 0.9  # a wrong one hides a true fact, where a doubt would still show it
MISS_WEIGHT = 2  # a false doubt shows its cause and can be lifted, but a missed change is silent
CONFIRM = 0.8


def lived(known: Examples) -> list[Pair]:
    """Every pair of the held-out timelines, so that changes are as rare as in a life."""
    return [
        Pair(earlier.statement, fact.statement, fact.marks.get(earlier.number, "compatible"))
        for timeline in known.timelines
        if timeline.held_out
        for fact, before in timeline.steps()
        for earlier in before
    ]


def sent_to_judge(pairs: list[Pair], prospects: np.ndarray, floor: float) -> list[Pair]:
    """The likeliest for each later fact, as the pipeline chooses them."""
    by_later = groupby(zip(pairs, prospects, strict=True), lambda each: each[0].later)
    best = (nlargest(MOST_JUDGED, its, itemgetter(1)) for _, its in by_later)
    return [pair for its in best for pair, odds in its if odds >= floor]


def signs_of(models: Models, pairs: list[Pair]) -> np.ndarray:
    texts = sorted({each.text for pair in pairs for each in (pair.earlier, pair.later)})
    read = dict(zip(texts, encode(models, texts), strict=True))
    rows = []
    for pair in pairs:
        (old, before), (new, after) = read[pair.earlier.text], read[pair.later.text]
        unsettled = topics_unsettled(tag for tag, p in new.implies.items() if p >= IMPLIED)
        link, similarity = before.earlier @ after.later, before.meaning @ after.meaning
        rows.append(Signs(link, similarity, new.news, old.topic in unsettled))
    return np.array(rows, dtype=np.float32)


def fitted(rows: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, float]:
    model = logistic(torch.tensor(rows).float(), torch.tensor(truth).float())
    return model.weight.detach().numpy()[0], model.bias.item()


def is_among(pairs: list[Pair], verdicts: tuple[str, ...]) -> np.ndarray:
    return np.array([pair.verdict in verdicts for pair in pairs])


def fit(models: Models, known: Examples) -> None:
    pairs = lived(known)
    signs, changed = signs_of(models, pairs), is_among(pairs, CHANGES)
    weights, bias = fitted(signs, changed)
    prospects = signs @ weights + bias
    # The timelines hold few hints, and the written pairs many.
    written = known.held_out[::2]
    hints = signs_of(models, written)[is_among(written, CHANGES)] @ weights + bias
    floor = float(np.quantile([*prospects[changed], *hints], 1 - REACHED))
    judged = sent_to_judge(pairs, prospects, floor)
    print(f"{len(judged)} of {len(pairs)} pairs are judged")

    natural = judged + corpus.replayed(fitting=True)
    pairs = natural + written
    verdicts = verdicts_on(models, [(p.earlier.text, p.later.text) for p in pairs], CONFIRM)
    rows, changed = evidence(verdicts, signs_of(models, pairs)), is_among(pairs, CHANGES)
    # Half of the written pairs are changes. A column of their own keeps that out of the chance.
    slopes, level = fitted(np.column_stack([rows, np.arange(len(pairs)) >= len(natural)]), changed)
    whether = slopes[:-1], level
    how = fitted(rows[changed], is_among(pairs, ("stated",))[changed])
    rows, changed = rows[: len(natural)], changed[: len(natural)]
    chance = sigmoid(rows @ whether[0] + whether[1])
    bars = [step / 100 for step in range(10, 100)]

    def f_score(bar: float) -> float:
        return changed[chance >= bar].sum() / (MISS_WEIGHT * changed.sum() + (chance >= bar).sum())

    doubt = max(bars, key=f_score)
    raised = chance >= doubt
    print(f"{changed[raised].mean():.0%} right, {raised[changed].mean():.0%} found")
    arrays = {
        "prospect.weight": weights,
        "prospect.bias": np.array([bias]),
        "chance.weight": np.column_stack([whether[0], how[0]]),
        "chance.bias": np.array([whether[1], how[1]]),
    }
    thresholds = {"worth_judging": floor, "most_judged": MOST_JUDGED, "supersede": SUPERSEDE}
    tensors = {name: torch.tensor(array).float() for name, array in arrays.items()}
    save(tensors, thresholds | {"doubt": doubt, "confirm": CONFIRM}, "change")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    fit(Models(), examples.load(parser.parse_args().data))
