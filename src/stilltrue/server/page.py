"""The web page: its files, which hold no data, and the paged reading that it needs."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import filterfalse
from pathlib import Path
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Body, HTTPException, Query, Response
from pydantic import AwareDatetime, BaseModel, Field

from stilltrue import Explanation, Fact, Forecast, Memory, NotFoundError
from stilltrue.records import Status
from stilltrue.records.lived import Remembered
from stilltrue.records.sleep import Inference
from stilltrue.records.times import is_dated
from stilltrue.server.guard import Calling
from stilltrue.text.plain import fold

_FOLDER = Path(__file__).with_name("static")
# Named here because Windows' registry may call a script plain text, which a browser will not run.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {"content-security-policy": _POLICY, "cross-origin-opener-policy": "same-origin"}


def router() -> APIRouter:
    files = {
        path.name: (path.read_bytes(), _TYPES[path.suffix])
        for path in _FOLDER.iterdir()
        if path.suffix in _TYPES
    }

    async def file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404, "The page has no such file.")
        content, kind = files[name]
        return Response(content, headers=_HEADERS, media_type=kind)

    async def index() -> Response:
        return await file("index.html")

    routes = APIRouter(include_in_schema=False)
    routes.add_api_route("/", index, methods=["GET", "HEAD"])
    routes.add_api_route("/static/{name}", file, methods=["GET", "HEAD"])
    routes.include_router(_pages)
    return routes


_pages = APIRouter(prefix="/page")

PAGE = 50
_SHOWN_IN_ALL, _FEWEST_A_TOPIC, _MOST_LINKS = 80, 3, 12
_SHELVES = {
    "all": get_args(Status),
    "used": ("current", "doubted"),
    "believed": ("current",),
    "doubted": ("doubted",),
    "ended": ("superseded", "expired"),
    "held": ("quarantined",),
    "rejected": ("rejected",),
    "history": ("current", "doubted", "superseded", "expired"),
}


@dataclass(frozen=True, slots=True)
class TokenAccess:
    users: list[str] | None  # None where the token is one user's
    spaces: list[str]
    confined: bool  # to those spaces


class Selection(BaseModel):
    shelf: Literal["all", "used", "believed", "doubted", "ended", "held", "rejected", "history"] = (
        "used"
    )
    topic: str | None = None  # with none, a few facts of each
    words: str = Field("", max_length=200)
    labels: dict[str, str] = Field({}, max_length=100)  # what the page calls each topic
    at: AwareDatetime | None = None  # what was true then comes first
    offset: int = Field(0, ge=0)


@dataclass(frozen=True, slots=True)
class Row:
    fact: Fact
    outdated_by: str | None  # the words of the likeliest cause


@dataclass(frozen=True, slots=True)
class Topic:
    name: str
    total: int
    rows: list[Row]


@dataclass(frozen=True, slots=True)
class Picture:
    shelves: dict[str, int]  # how many facts with those words each has
    since: datetime | None  # when the first of the selected facts began
    true_then: int
    topics: list[Topic]


@dataclass(frozen=True, slots=True)
class Link:
    fact: Fact
    earlier: bool
    edge: Inference | None  # None where the later one outdated the earlier


@dataclass(frozen=True, slots=True)
class Neighbours:
    fact: Fact | None
    links: list[Link]
    total: int
    inferences: list[Inference]


@dataclass(frozen=True, slots=True)
class Life:
    mood: float
    total: int
    rows: list[Remembered]


@_pages.get("/reach")
def reach(memory: Calling) -> TokenAccess:
    """What this token may use, so that the page offers nothing else."""
    grant = memory.scope.grant
    if grant and grant.spaces:
        return TokenAccess(None, list(grant.spaces), True)
    return TokenAccess(None if grant else memory.users(), memory.spaces(), False)


@_pages.post("/facts")
def facts(memory: Calling, wanted: Selection) -> Picture:
    everything = memory.facts(None)
    texts = {fact.id: fact.text for fact in everything}
    kept = list(_matching(everything, wanted))
    shelved = (fact for fact in kept if fact.status in _SHELVES[wanted.shelf])
    chosen = [fact for fact in shelved if wanted.topic in (None, fact.topic)]
    past = memory.facts(None, as_of=wanted.at) if wanted.at else []
    then = {f.id for f in past if f.status in _SHELVES["used"]} & {f.id for f in chosen}
    by_topic: dict[str, list[Fact]] = defaultdict(list)
    for fact in sorted(chosen, key=lambda f: (f.id in then, f.locked, f.said_at), reverse=True):
        by_topic[fact.topic].append(fact)
    size = PAGE if wanted.topic else max(_SHOWN_IN_ALL // (len(by_topic) or 1), _FEWEST_A_TOPIC)

    def rows(found: list[Fact]) -> list[Row]:
        page = found[wanted.offset : wanted.offset + size]
        return [Row(f, next(filter(None, map(texts.get, f.outdated_by)), None)) for f in page]

    statuses: Counter[str] = Counter(fact.status for fact in kept)
    return Picture(
        {shelf: sum(statuses[each] for each in held) for shelf, held in _SHELVES.items()},
        min(map(_first_known, chosen), default=None),
        len(then),
        [Topic(name, len(found), rows(found)) for name, found in by_topic.items()],
    )


def _first_known(fact: Fact) -> datetime:
    return fact.valid_from if is_dated(fact.valid_from) else fact.learned_at


def _matching(found: list[Fact], wanted: Selection) -> Iterator[Fact]:
    """Each word may be in the fact, or in the name of its topic."""
    words = _loosely(wanted.words).split()
    for fact in found:
        label = wanted.labels.get(fact.topic, "")
        text = _loosely(f"{fact.text} {fact.topic} {label}") if words else ""
        if not fact.merged_into and all(word in text for word in words):
            yield fact


def _loosely(text: str) -> str:
    """Without the case, accents and apostrophes that people type in different ways."""
    letters = unicodedata.normalize("NFKD", fold(text).casefold().replace("'", ""))
    return letters if letters.isascii() else "".join(filterfalse(unicodedata.combining, letters))


@_pages.post("/forecast")
def forecast(memory: Calling, ids: Annotated[set[str], Body(max_length=500)]) -> list[Forecast]:
    return [each for each in memory.forecast() if each.fact.id in ids]


@_pages.get("/links")
def links(memory: Calling, id: str | None = None) -> Neighbours:
    """Around one fact, or else around one that has many."""
    known = {fact.id: fact for fact in memory.facts(None)}
    if (id := id or _best_linked(memory, known)) is None:
        return Neighbours(None, [], 0, [])
    why = memory.why(id)
    if not isinstance(why, Explanation):
        raise NotFoundError(f"There is no fact {id[:40]!r}.")
    fact, inferred = why.fact, memory.links(id)
    found = [Link(known[by], False, None) for by in fact.outdated_by if by in known]
    found += [Link(other, True, None) for other in known.values() if id in other.outdated_by]
    for edge in (each for each in inferred if each.kind == "edge"):
        ends = (known[end] for end in edge.sources if end != id and end in known)
        found += [Link(end, end.said_at < fact.said_at, edge) for end in ends]
    others = [each for each in inferred if each.kind != "edge"]
    return Neighbours(fact, found[:_MOST_LINKS], len(found), others[:_MOST_LINKS])


def _best_linked(memory: Memory, known: dict[str, Fact]) -> str | None:
    pairs = [edge.sources for edge in memory.inferences("edge", limit=PAGE)]
    pairs += [(fact.id, by) for fact in known.values() for by in fact.outdated_by]
    ends = Counter(end for pair in dict.fromkeys(pairs) for end in pair)
    return next((end for end, _ in ends.most_common() if end in known), None)


@_pages.get("/lived")
def lived(memory: Calling, offset: Annotated[int, Query(ge=0)] = 0) -> Life:
    mind = memory.lived()
    # The audit reads every message in the store, which most memories can be spared.
    said = sorted(mind.audit(), key=lambda each: each.at, reverse=True) if mind.traces() else []
    return Life(mind.mood, len(said), said[offset : offset + PAGE])
