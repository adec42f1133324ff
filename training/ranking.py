"""Fit the weights that turn signs of relevance into probabilities.

They are fitted on examples that the relevance model was not trained on, as the shipped runtime
reads them. Run it again whenever that model changes.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import timelines
from corpus import CHANGES
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from stilltrue.models import ranking
from stilltrue.models.adapter import WEIGHTS, Adapter
from stilltrue.models.local import Models
from stilltrue.models.ranking import Signs
from stilltrue.text.terms import term_set, terms

PREMISES = Path(__file__).parent.parent / "benchmarks/cases/premise-dev.jsonl"
# Those cases are all close ones, which timelines have few of.
PREMISE_WEIGHT = 2
Row = tuple[str, Signs, bool, float]  # which probability, its signs, the truth and a weight


def _keywords(timeline: timelines.Timeline) -> Iterator[timelines.Request]:
    """Searches of a word or two, which want every fact that has them."""
    chance = random.Random(timeline.title)
    for fact in chance.sample(timeline.facts, min(len(timeline.facts), 4)):
        words = [word.strip(".,") for word in fact.statement.text.split() if terms(word)]
        text = " ".join(sorted(words, key=len)[-chance.randint(1, 2) :])
        having = (f.number for f in timeline.facts if term_set(text) <= term_set(f.statement.text))
        yield timelines.Request(text, tuple(having), ())


def timeline_rows(models: Models, timeline: timelines.Timeline) -> Iterator[Row]:
    facts, ended = timeline.facts, timeline.ended
    texts = [fact.statement.text for fact in facts]
    said = np.array([vector for vector, _ in models.relevance.said(texts)])
    meanings = models.embedder.embed(texts)
    successors = {
        number: place
        for place, fact in reversed(list(enumerate(facts)))
        for number, verdict in fact.marks.items()
        if verdict in CHANGES
    }
    for request in (*timeline.requests, *_keywords(timeline)):
        intent, asked = models.relevance.intent(request.text), term_set(request.text)
        learned = said @ intent.needs
        similarity = meanings @ models.embedder.embed([request.text], quick=True)[0]
        has = np.array([[term in term_set(text) for term in asked] for text in texts], dtype=float)
        words = has @ ranking.word_weights(has.sum(0), len(texts))
        is_search = request not in timeline.requests
        for place, fact in enumerate(facts):
            plain = similarity[place], words[place]
            if fact.number not in ended:
                wanted = fact.number in request.needed
                yield "found", ranking.found(learned[place], *plain), wanted, 1
                yield "matched", ranking.matched(*plain), wanted, 1
                if not is_search:
                    signs = ranking.needed(intent, learned[place], learned.max(), *plain)
                    yield "needed", signs, wanted, 1
            elif not is_search:
                pair = ((texts[n], said[n]) for n in (place, successors[fact.number]))
                signs = ranking.assumed(intent, asked, *pair)
                yield "assumed", signs, fact.number in request.assumed, 1


def contrast_rows(models: Models, timeline: timelines.Timeline) -> Iterator[Row]:
    """One request twice: resting on an ended fact, and on the fact that ended it."""
    texts = {fact.number: fact.statement.text for fact in timeline.facts}
    for fact in timeline.facts:
        for number in [n for n, verdict in fact.marks.items() if verdict == "stated"][:1]:
            both = [texts.get(number, ""), fact.statement.text]
            pair = list(zip(both, (said for said, _ in models.relevance.said(both)), strict=True))
            for premise, outdated in zip(both, (True, False), strict=True):
                asked = f"Since {premise.rstrip('.')}, what do you suggest?"
                signs = ranking.assumed(models.relevance.intent(asked), term_set(asked), *pair)
                yield "assumed", signs, outdated, 1


def premise_rows(models: Models) -> Iterator[Row]:
    for case in map(json.loads, PREMISES.read_text(encoding="utf-8").splitlines()):
        texts = case["old"], case["new"]
        pair = zip(texts, (vector for vector, _ in models.relevance.said(texts)), strict=True)
        signs = ranking.assumed(models.relevance.intent(case["ask"]), term_set(case["ask"]), *pair)
        yield "assumed", signs, case["warn"], PREMISE_WEIGHT


def fitted(rows: list[Row]) -> dict[str, np.ndarray]:
    by_name = defaultdict(list)
    for name, *example in rows:
        by_name[name].append(example)
    weights = {}
    for name, examples in by_name.items():
        signs, truth, weight = map(np.array, zip(*examples, strict=True))
        model = LogisticRegression(C=30, max_iter=2000).fit(signs, truth, weight)
        weights[name] = np.append(model.coef_, model.intercept_).astype(np.float32)
        print(f"{name}: {truth.sum()} of {len(truth)}, weights {weights[name].round(2)}")
    return weights


def main() -> None:
    models = Models()
    held_out = (each for each in timelines.load() if each.held_out and each.facts)
    makers = timeline_rows, contrast_rows
    rows = [row for timeline in held_out for make in makers for row in make(models, timeline)]
    about = {"relevance": json.dumps(Adapter("relevance").identity)}
    save_file(fitted([*rows, *premise_rows(models)]), WEIGHTS / "ranking.safetensors", about)


if __name__ == "__main__":
    main()
