"""Print what the writer makes of turns, for a model to label. The gate learns from the labels."""

import argparse
import random
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import examples
from exchanges import Turn

from stilltrue.consolidate.extract import Candidate, as_said, candidates_of, invents
from stilltrue.models.exchange import Exchange
from stilltrue.models.local import Models
from stilltrue.text.plain import plain

OWN_SENTENCES = 3  # one turn in so many has its own sentence offered too
ARTICLE, ARTICLES = "article", 600  # nothing that is written from one is the user's


def for_fitting(known: examples.Examples) -> list[Turn]:
    """The held-out turns, and real long ones, since written turns are seldom long pastes."""
    articles = [
        Turn(Exchange(text), (), ARTICLE) for text in known.articles if len(text.split()) > 120
    ]
    return articles[:ARTICLES] + [
        turn
        for turn in known.turns
        if (turn.held_out and turn.source != "moved")
        or (turn.source == "sharegpt" and len(turn.exchange.turn.split()) > 120)
    ]


def written(
    models: Models, turns: Sequence[Turn], known: examples.Examples
) -> Iterator[tuple[Candidate, str | None]]:
    """The sentences that would reach the gate's model, each with its code if it has one."""
    codes = {(turn.key, plain(text)): code for turn, code, text in known.checked}
    exchanges = [turn.exchange for turn in turns]
    for number, same in groupby(candidates_of(models, exchanges), lambda each: each.number):
        turn, found = turns[number], list(same)
        if int(turn.key, 16) % OWN_SENTENCES == 0:
            found += filter(None, [as_said(turn.exchange, found)])
        for each in found:
            if not invents(models, turn.exchange, each):
                is_label = plain(each.text) in map(plain, turn.facts)
                code = "N" if turn.source == ARTICLE else codes.get((turn.key, plain(each.text)))
                yield each, "K" if is_label else code


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--count", type=int, default=1000, help="how many turns to draw")
    parser.add_argument("--fitting", action="store_true", help="take those that worth.py reads")
    options = parser.parse_args()
    known = examples.load(options.data)
    turns = for_fitting(known) if options.fitting else random.sample(known.turns, options.count)
    for each, code in written(Models(), turns, known):
        if not code:
            turn = turns[each.number]
            print(f"{turn.exchange.evidence(each.shown)}\n{turn.key} ? | {each.text}\n")


if __name__ == "__main__":
    main()
