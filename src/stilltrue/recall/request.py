"""What a request bears on: how much each fact matters to it, and what it may be shown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stilltrue.models.encoder import Floats
from stilltrue.models.linker import Description
from stilltrue.recall.query import Query
from stilltrue.recall.search import fact_relevance
from stilltrue.recall.view import View
from stilltrue.records import Fact, Stages

RELEVANT = 0.3
SENSITIVE, CRITICAL = 0.4, 0.5
ON_ITS_TOPIC, OFF_ITS_TOPIC = 0.12, 0.28  # the relevance that a sensitive fact needs
CARRIED = 0.33
_ANCHORS = 5
_MOST_CLAUSES = 6
_CLAUSE = re.compile(r"[^,.;:!?—\n]+")
_LEAD_IN = re.compile(r"(?i)^\W*(?:since|as|given(?: that)?|because|now that|do(?:es)?|seeing as) ")
# What a friend would know of a person before anything else.
_CORE_TOPICS = frozenset(
    {"identity", "home", "work", "partner", "family", "household", "pets", "diet", "school"}
)


@dataclass(frozen=True, slots=True)
class Request:
    query: Query
    about: Description
    clause_vectors: Floats

    def may_see(self, traits: Mapping[str, float], topic: str, relevance: float) -> bool:
        """Health, money and the like are shown only to a request that bears on them."""
        if traits["sensitive"] < SENSITIVE or traits["critical"] >= CRITICAL:
            return True
        return relevance >= (ON_ITS_TOPIC if self.about.topics[topic] >= 0.4 else OFF_ITS_TOPIC)


@dataclass(frozen=True, slots=True)
class Rated:
    fact: Fact
    row: int
    relevance: float  # of its own words
    carried: float  # how likely it is to change something that the request is about
    importance: float  # whatever the request
    sensitive: bool
    critical: bool
    allowed: bool

    @property
    def score(self) -> float:
        return self.relevance + 0.8 * self.carried + 0.25 * self.importance


def read_request(view: View, query: Query) -> Request:
    pieces = (_LEAD_IN.sub("", piece).strip() for piece in _CLAUSE.findall(query.text))
    clauses = [piece for piece in pieces if len(piece.split()) > 2][:_MOST_CLAUSES]
    vectors = [query.vector, *(view.models.embedder.embed(clauses) if clauses else ())]
    [about] = view.models.linker.describe([query.text])
    return Request(query, about, np.array(vectors))


def rate(view: View, request: Request, stages: Stages) -> list[Rated]:
    """Every usable fact, from the earliest said to the latest."""
    ledger = view.ledger
    usable = [(fact, row) for row, id in enumerate(ledger.ids) if (fact := view.fact(id))]
    usable.sort(key=lambda pair: pair[0].confirmed_at)
    relevance = fact_relevance(view, request.query)
    carried = _carried(view, request, usable, relevance) * stages.carry_change
    causes = {by for fact, _ in usable for by in fact.outdated_by}
    rated = []
    for place, (fact, row) in enumerate(usable):
        traits, own, link = ledger.traits(fact.id), float(relevance[row]), float(carried[row])
        importance = _standing(fact)
        if stages.carry_change:
            consequence = 0.5 * traits["news"] + 0.5 * (fact.id in causes)
            importance += consequence * (0.5 + place / len(usable))
        sensitive, critical = traits["sensitive"] >= SENSITIVE, traits["critical"] >= CRITICAL
        allowed = link >= CARRIED or request.may_see(traits, fact.topic, own)
        rated.append(Rated(fact, row, own, link, importance, sensitive, critical, allowed))
    return rated


def _standing(fact: Fact) -> float:
    lasting = 0.3 * (fact.kind != "event") + 0.3 * (
        fact.kind == "state" and fact.topic in _CORE_TOPICS
    )
    return lasting + 0.1 * min(len(fact.sources) - 1, 3) - 0.2 * bool(fact.speaker)


def _carried(
    view: View, request: Request, usable: list[tuple[Fact, int]], relevance: Floats
) -> Floats:
    """Change that the judge did not act on can still matter: follow the links one step."""
    ledger = view.ledger
    carried = np.zeros_like(relevance)
    rows = np.array([row for _, row in usable], dtype=np.int64)
    for place in np.argsort(-relevance[rows])[:_ANCHORS].tolist():
        anchor, row = usable[place]
        if relevance[row] < RELEVANT:
            break
        links = ledger.later.dot(ledger.earlier.rows[row])
        links[[r for by in anchor.outdated_by if (r := ledger.row(by)) is not None]] = 1
        later = rows[place + 1 :]
        weight = min(float(relevance[row]) / 0.5, 1)
        carried[later] = np.maximum(carried[later], weight * links[later])
    np.maximum(carried, 0.7 * ledger.later.dot(request.about.earlier), out=carried)
    return carried
