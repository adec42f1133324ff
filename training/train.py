"""Train the shipped weights from the corpus and the public sets."""

import argparse
from pathlib import Path

import examples
import gate
import judge
import linker
import reader
import relevance
import requests_to_forget
import writer

from stilltrue.models.adapter import WEIGHTS
from stilltrue.models.hub import EMBEDDER, Checkpoint

MINILM = Checkpoint(
    "sentence-transformers/all-MiniLM-L12-v2", "a50ef00143b4d5391434df20ae11632588ac25be"
)
XSMALL = Checkpoint(
    "cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"
)
BASE = Checkpoint("cross-encoder/nli-deberta-v3-base", "6c749ce3425cd33b46d187e45b92bbf96ee12ec7")
T5 = Checkpoint("google/flan-t5-base", "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2")
RECIPES = {
    "writer": (writer.train, T5),
    "reader": (reader.train, XSMALL),
    "linker": (linker.train, MINILM),
    "relevance": (relevance.train, EMBEDDER),
    "judge": (judge.train, BASE),
    "gate": (gate.train, BASE),
    "requests": (requests_to_forget.train, XSMALL),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--only", nargs="+", choices=list(RECIPES), default=list(RECIPES))
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    known = examples.load(options.data)
    for name in options.only:
        train, base = RECIPES[name]
        print(f"Training the {name} on {base.name}", flush=True)
        train(base, known).save(options.out / f"{name}.safetensors")


if __name__ == "__main__":
    main()
