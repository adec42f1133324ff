"""Fit the decision on a written sentence: was it said, and is it worth keeping?

It reads the shipped reader, writer and gate, mostly on turns that none was trained on. Whenever
one changes, label what `mistakes.py --fitting` prints, and run it again.
"""

import argparse
from pathlib import Path

import examples
import mistakes
import numpy as np
import torch
from heads import logistic, save

from stilltrue.consolidate.extract import opinions_on
from stilltrue.models.local import Models
from stilltrue.models.worth import chances, is_said, is_wanted

# The least chance that it was said, and that it was both said and worth keeping.
# A sentence with no "I" must be likelier still to be worth it, as it may be an order for one
# occasion, which would then stand in every context.
BARS = {"said": 0.65, "kept": 0.26, "impersonal": 0.7}
DECAY = 0.1  # a sign that only wrong sentences show would otherwise get a weight without limit


def fit(models: Models, known: examples.Examples) -> None:
    turns = mistakes.for_fitting(known)
    found = list(mistakes.written(models, turns, known))
    print(f"{sum(not code for _, code in found)} of {len(found)} sentences have no label")
    candidates, codes = zip(*((each, code) for each, code in found if code), strict=True)
    opinions = opinions_on(models, [turn.exchange for turn in turns], candidates)
    rows = torch.tensor([each.signs() for each in opinions]).float()
    said, kept = (torch.tensor([code in right for code in codes]) for right in ("KT", "K"))
    asked = (rows, said), (rows[said], kept[said])
    parts = [logistic(signs, truth.float(), decay=DECAY) for signs, truth in asked]
    weight, bias = (
        torch.cat([getattr(p, name).detach() for p in parts]) for name in ("weight", "bias")
    )
    print(np.round(weight.numpy(), 2))
    save({"weight": weight.T, "bias": bias}, BARS, "worth")
    admitted = [
        is_said(chance) and is_wanted(chance, if_said, each.is_personal)
        for each, (chance, if_said) in zip(opinions, chances(opinions), strict=True)
    ]
    right = kept[admitted].sum()
    print(f"{right / sum(admitted):.0%} right, {right / kept.sum():.0%} found")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    fit(Models(), examples.load(parser.parse_args().data))
