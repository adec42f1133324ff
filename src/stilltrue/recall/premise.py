"""The premise check: does the request take for granted something that has changed?"""

import numpy as np

from stilltrue.models import ranking
from stilltrue.policy.view import View
from stilltrue.recall.request import Rated, Ratings, Request
from stilltrue.state.fact_table import DOUBTED, SUPERSEDED
from stilltrue.store.matrix import Floats, best_rows
from stilltrue.text.terms import term_set

MOST_WARNINGS = 2
ASSUMED = 0.7  # the probability from which a request is warned
_MOST_WEIGHED = 8


def outdated_premises(view: View, request: Request, ratings: Ratings) -> list[Rated]:
    """The doubted and superseded facts that the request leans on, likeliest first."""
    cache, intent = view.cache, request.query.intent
    # Of the two, this is the less sure, and so counts for less.
    if (presumes := intent.presumes**0.5) < ASSUMED:
        return []
    rows = np.flatnonzero((ratings.status == DOUBTED) | (ratings.status == SUPERSEDED))
    nearest = rows[best_rows(cache.said.dot(intent.assumes, rows), _MOST_WEIGHED)]
    asked, found = term_set(request.query.text), []

    def read(each: Rated | None) -> tuple[str, Floats]:
        nothing = "", np.zeros_like(intent.assumes)
        return (each.fact.text, cache.said.vectors(each.row)) if each else nothing

    for old in map(ratings.at, nearest.tolist()):
        cause = next(filter(None, map(ratings.get, old.fact.outdated_by)), None)
        signs = ranking.assumed(intent, asked, read(old), read(cause))
        if (chance := presumes * float(ranking.chance("assumed", signs))) >= ASSUMED:
            found.append((chance, old))
    return [each for _, each in sorted(found, key=lambda pair: -pair[0])[:MOST_WARNINGS]]
