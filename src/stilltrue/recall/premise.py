"""The premise check: does the request take for granted something that has changed?"""

import re
from itertools import islice

import numpy as np

from stilltrue.policy.view import View
from stilltrue.recall.request import Rated, Ratings, Request
from stilltrue.state.fact_table import CURRENT, DOUBTED, SUPERSEDED
from stilltrue.store.matrix import Floats
from stilltrue.text.terms import term_set, terms

MOST_WARNINGS = 2
_MOST_WEIGHED, _MOST_CLAUSES = 40, 6
_CLAUSE = re.compile(r"[^,.;:!?—\n]+")
_LEAD_IN = re.compile(r"(?i)^\W*(?:since|as|given(?: that)?|because|now that|do(?:es)?|seeing as) ")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_HEDGES = frozenset(
    terms(
        "usually generally typically always really pretty honestly currently lately still now "
        "tend mostly years ages months while quite basically since every"
    )
)


def outdated_premises(view: View, request: Request, ratings: Ratings) -> list[Rated]:
    """The doubted and superseded facts that the request leans on, likeliest first."""
    outdated = (ratings.status == DOUBTED) | (ratings.status == SUPERSEDED)
    asked, shares_a_word = set(terms(request.query.text)), np.zeros_like(outdated)
    for term in asked:
        shares_a_word[view.cache.rows_with(term)] = True
    nearest = ratings.best(outdated & shares_a_word & (ratings.relevance >= 0.2), ratings.relevance)
    suspects = []
    for each in islice(nearest, _MOST_WEIGHED):
        successors = (view.fact(id) for id in each.fact.outdated_by)
        newer = {term for fact in successors if fact for term in term_set(fact.text)}
        if bar := _closeness_needed(each.fact.text, asked, newer):
            suspects.append((bar, each))
    if not suspects:
        return []
    closeness = np.array([view.cache.meaning.dot(v) for v in _clause_vectors(view, request)])
    # A clause that fits some current fact better rests on that one.
    best_current = closeness[:, ratings.status == CURRENT].max(axis=1, initial=0)
    found = []
    for bar, each in suspects:
        clauses = closeness[:, each.row] * (closeness[:, each.row] > best_current)
        if clauses.max() >= bar:
            found.append((float(clauses.max()), each))
    return [each for _, each in sorted(found, key=lambda pair: -pair[0])[:MOST_WARNINGS]]


def _clause_vectors(view: View, request: Request) -> list[Floats]:
    pieces = (_LEAD_IN.sub("", piece).strip() for piece in _CLAUSE.findall(request.query.text))
    clauses = [piece for piece in pieces if len(piece.split()) > 2][:_MOST_CLAUSES]
    return [
        request.query.vector,
        *(view.models.embedder.embed(clauses, quick=True) if clauses else ()),
    ]


def _closeness_needed(old: str, asked: set[str], newer: set[str]) -> float | None:
    """Being on the same subject is not enough: the request must repeat what has changed."""
    telling = term_set(old) - newer - _HEDGES
    shared = telling & asked
    if shared and shared.intersection(terms(" ".join(_NAME.findall(old)))):
        return 0.3
    if len(shared) * 2 > len(telling):
        return 0.4
    return 0.55 if len(shared) >= 2 else None
