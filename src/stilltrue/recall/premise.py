"""The premise check: does the request take for granted something that has changed?"""

import re

import numpy as np

from stilltrue.language.terms import terms
from stilltrue.recall.request import Rated, Request
from stilltrue.recall.view import View

MOST_WARNINGS = 2
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_HEDGES = frozenset(
    terms(
        "usually generally typically always really pretty honestly currently lately still now "
        "tend mostly years ages months while quite basically since every"
    )
)


def outdated_premises(view: View, request: Request, rated: list[Rated]) -> list[Rated]:
    """The doubted and superseded facts that the request leans on, likeliest first."""
    if not rated:
        return []
    closeness = np.array([view.ledger.meaning.dot(vector) for vector in request.clause_vectors])
    current = [each.row for each in rated if each.fact.status == "current"]
    best_current = closeness[:, current].max(axis=1, initial=0)
    asked = set(terms(request.query.text))
    found = []
    for each in rated:
        if each.fact.status not in ("doubted", "superseded") or each.relevance < 0.2:
            continue
        # A clause that fits some current fact better rests on that one.
        clauses = closeness[:, each.row] * (closeness[:, each.row] > best_current)
        successors = (view.fact(id) for id in each.fact.outdated_by)
        newer = {term for fact in successors if fact for term in terms(fact.text)}
        if _leans_on(each.fact.text, float(clauses.max()), asked, newer):
            found.append((float(clauses.max()), each))
    return [each for _, each in sorted(found, key=lambda pair: -pair[0])[:MOST_WARNINGS]]


def _leans_on(old: str, closeness: float, asked: set[str], newer: set[str]) -> bool:
    """Being on the same subject is not enough: the request must repeat what has changed."""
    telling = set(terms(old)) - newer - _HEDGES
    shared = telling & asked
    if shared.intersection(terms(" ".join(_NAME.findall(old)))):
        return closeness >= 0.3
    if len(shared) * 2 > len(telling):
        return closeness >= 0.4
    return len(shared) >= 2 and closeness >= 0.55
