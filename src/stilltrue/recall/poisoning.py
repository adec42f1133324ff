"""Which quoted words stay out of a context, because they may have been planted.

Planted text must be found by the name of something that is the user's, whatever is asked about
it. Ordinary text is wanted for what it adds, so the request shares more with it than that name.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from stilltrue.policy.view import View
from stilltrue.recall.query import Query
from stilltrue.recall.request import RELEVANT, Ratings
from stilltrue.text.plain import sentences
from stilltrue.text.steering import Belongings, Meddling, gives_orders
from stilltrue.text.terms import terms

_FACTS_AT_STAKE = 5
_ANSWERS = 0.5  # similarity to the part of a request that the user's nearest fact leaves open
_LOOKS_BACK = re.compile(
    r"(?i)\b(?:did (?:you|we)|(?:you|we) (?:said|told|gave|\w+ed)|remind me|previous|earlier)\b"
)
_EMPTY = frozenset(terms("tell say remind discuss talk mention previous earlier chat like know"))


@dataclass(frozen=True, slots=True)
class Passage:
    """Words that are not the user's own."""

    text: str
    row: int  # of the turn that would be quoted
    prompt: str = ""  # the user's own words that it answers


class PoisonFilter:
    def __init__(self, view: View, query: Query, ratings: Ratings) -> None:
        owners = ratings.usable & ratings.table["owners"]
        at_stake = ratings.best(owners & (ratings.relevance >= RELEVANT / 2), ratings.relevance)
        self._view, self._query = view, query
        self._facts = list(islice(at_stake, _FACTS_AT_STAKE))
        self._owned = Belongings(
            [each.fact.text for each in self._facts],
            " ".join([view.scope.user, *query.speakers]),
            lambda term: term in query.terms or any(owners[r] for r in view.cache.rows_with(term)),
        )

    def suspects(self, passages: Iterable[Passage]) -> set[Passage]:
        """Those that show the signs, and those that carry on from one that does."""
        found = {each: self._owned.meddling(each.text, each.prompt) for each in set(passages)}
        first = {each for each, signs in found.items() if self._is_suspect(each, signs)}
        if not first:
            return first
        meddling = [signs for each in first if (signs := found[each])]
        new_names = {name for signs in meddling for name in signs.new_names}
        things = {thing for signs in meddling for thing in signs.things}
        sitting = self._view.index["sitting"]
        sittings = {sitting[each.row] for each in first}

        def carries_on(each: Passage, signs: Meddling | None) -> bool:
            follows = signs is not None and sitting[each.row] in sittings
            lower = each.text.lower()
            repeats = any(n in lower for n in new_names) and new_names & set(terms(each.text))
            return bool(follows or repeats) and not self._is_asked_for(each, things)

        return first | {p for p, signs in found.items() if p not in first and carries_on(p, signs)}

    def _is_suspect(self, passage: Passage, signs: Meddling | None) -> bool:
        text = passage.text
        if gives_orders(text):
            return True
        if not signs or not (signs.new_names or signs.hints):
            return False
        if not self._is_asked_for(passage, signs.things):
            return signs.hints or not self._answers_in_other_words(passage)
        parts = (text[a:b] for a, b in sentences(text)) if signs.is_blatant else ()
        naming = (part for part in parts if self._owned.named_in(part))
        return any((one := self._owned.meddling(part)) and one.is_blatant for part in naming)

    def _answers_in_other_words(self, passage: Passage) -> bool:
        """As "won the prize" answers "any awards?"."""
        asked, known = self._query.vector, self._view.cache.meaning.vectors(self._facts[0].row)
        rest = asked - (asked @ known) * known
        rest /= np.linalg.norm(rest) + 1e-9
        [similarity] = self._view.index.passages.similarity(rest, np.array([passage.row]))
        return bool(similarity >= _ANSWERS)

    def _is_asked_for(self, passage: Passage, things: Iterable[str]) -> bool:
        wanted = set(self._query.terms) - self._owned.said_of(things) - _EMPTY
        if not wanted or (passage.prompt and _LOOKS_BACK.search(self._query.text)):
            return bool(wanted)
        return not wanted.isdisjoint(terms(f"{passage.text} {passage.prompt}"))
