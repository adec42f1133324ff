"""Print pairs of corpus statements that the shipped linker links and that have no label yet.

Labelled, they become a file in `corpus/judged/`: the two keys and a code on each line.
"""

import argparse
import random
from pathlib import Path

import examples
import numpy as np
from corpus import key

from stilltrue.models.linker import Linker

# One partner from each band of ranks, so that both sides of the boundary are labelled.
RANKS = ((0, 4), (4, 12), (12, 40), (40, 120))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--statements", type=int, default=3000, help="later statements to draw")
    options = parser.parse_args()
    known = examples.load(options.data)
    pairs = known.written + known.judged + known.held_out
    labelled = {(pair.earlier.text, pair.later.text) for pair in pairs}
    remarks = {statement.text for statement in known.remarks}
    earlier = sorted({pair.earlier.text for pair in pairs} | remarks)
    later = random.sample(sorted({pair.later.text for pair in pairs} | remarks), options.statements)
    linker = Linker()
    vectors = np.array([about.earlier for about in linker.describe(earlier)])
    for text, about in zip(later, linker.describe(later), strict=True):
        ranking = np.argsort(-(vectors @ about.later))
        for partner in (earlier[ranking[random.randrange(*band)]] for band in RANKS):
            if partner != text and (partner, text) not in labelled:
                print(key(partner), key(text), repr(partner), "=>", repr(text))


if __name__ == "__main__":
    main()
