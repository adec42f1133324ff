"""Print what the writer makes of turns, for a model to label. The gate learns from the labels."""

import argparse
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import exchanges
from exchanges import Turn

from stilltrue.models.writer import Writer
from stilltrue.text.plain import plain
from stilltrue.text.statements import own_sentence

OWN_SENTENCES = 0.2  # the share of turns whose own sentence is offered too


def candidates(writer: Writer, turns: Sequence[Turn]) -> Iterator[tuple[Turn, str, str]]:
    """Each turn, its prompt, and a sentence for it that is not among its labels."""
    excerpts = [(turn, *next(turn.exchange.excerpts(turn.tempting()))) for turn in turns]
    prompts = [turn.exchange.prompt(shown) for turn, _, shown in excerpts]
    for (turn, chosen, shown), facts in zip(excerpts, writer.write(prompts, True), strict=True):
        own = own_sentence(turn.exchange.words(chosen[:1]))
        facts += [own] if own and random.random() < OWN_SENTENCES else []
        known = set(map(plain, turn.facts))
        for fact in dict.fromkeys(facts):
            if plain(fact) not in known:
                yield turn, turn.exchange.evidence(shown), fact


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    turns = [
        t for t in exchanges.written() + exchanges.labelled(options.data) if t.exchange.passages
    ]
    for turn, prompt, fact in candidates(Writer(), random.sample(turns, options.count)):
        print(f"{prompt}\n{turn.key} ? | {fact}\n")


if __name__ == "__main__":
    main()
