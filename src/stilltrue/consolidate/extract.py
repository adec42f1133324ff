"""From exchanges to facts: the reader finds passages, the writer words them, the gate checks."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from stilltrue.models.exchange import Exchange
from stilltrue.models.local import Models
from stilltrue.records import Bounds, Claim
from stilltrue.text.grounding import cited, passages, ungrounded, untold
from stilltrue.text.plain import plain
from stilltrue.text.statements import is_latin, own_sentence, speaks_of_oneself
from stilltrue.text.terms import term_set

_SURE, _LASTS, _NEWS = 0.5, 0.65, 0.3  # probabilities: the reader's, the gate's and the linker's
_TYPED_WORDS = 48  # a longer turn is more and more likely to be pasted
_PER_LENGTH, _IMPERSONAL, _PER_LENGTH_IF_IMPERSONAL = 1.2, 1.5, 6.0
_MUCH_LEFT_OUT = 3  # content words
_NUMBER = attrgetter("number")


@dataclass(frozen=True, slots=True)
class Written:
    """A fact, and the parts of each turn of its exchange that it cites."""

    claim: Claim
    turn: tuple[Bounds, ...]
    asked: tuple[Bounds, ...] = ()
    earlier: tuple[Bounds, ...] = ()


@dataclass(frozen=True, slots=True)
class _Candidate:
    number: int  # of the exchange
    text: str
    chosen: list[Bounds]
    shown: list[Bounds]
    telling: float  # the reader's probability
    passage: Bounds | None = None  # the one that it takes most from
    supported: float = 0
    lasting: float = 0


def extract(
    models: Models, exchanges: Sequence[Exchange], eager: bool = False
) -> list[list[Written]]:
    """Each exchange's facts, and any that failed the gate. `eager` keeps passing remarks too."""
    excerpts = list(_excerpts(models, exchanges, eager))
    if not (candidates := _gated(models, exchanges, _worded(models, exchanges, excerpts))):
        return [[] for _ in exchanges]
    gate = models.gate

    def is_wanted(each: _Candidate) -> bool:
        against = _odds_of_a_paste(exchanges[each.number], each.text)
        return eager or gate.is_worth_keeping(each.telling, each.lasting, against)

    whole = list(filter(is_wanted, _own_sentences(models, exchanges, candidates)))
    replaced = {(each.number, each.passage) for each in whole}
    kept = [c for c in candidates if is_wanted(c) and (c.number, c.passage) not in replaced]
    found: list[list[Written]] = [[] for _ in exchanges]
    for each in [*kept, *whole]:
        supported = each.supported >= gate.supported_if_grounded
        claim = Claim(each.text, round(each.supported, 3), supported, "entailment")
        found[each.number].append(_with_citations(exchanges[each.number], each, claim))
    return [sorted(_less_replaced(each), key=lambda written: written.turn[0]) for each in found]


def _odds_of_a_paste(exchange: Exchange, fact: str) -> float:
    """Log odds against a fact. The models see a long turn in parts, and each part may fool them."""
    length = math.log(max(len(exchange.turn.split()) / _TYPED_WORDS, 1))
    if speaks_of_oneself(fact):
        return length * _PER_LENGTH
    return _IMPERSONAL + length * _PER_LENGTH_IF_IMPERSONAL


def _excerpts(models: Models, exchanges: Sequence[Exchange], eager: bool) -> Iterator[_Candidate]:
    """What the reader finds, with no wording yet."""
    floor = models.reader.eager_threshold if eager else models.reader.threshold
    for number, scores in enumerate(models.reader.read(exchanges)):
        exchange = exchanges[number]
        for chosen, shown in exchange.excerpts([p for p in scores if scores[p] >= floor]):
            if is_latin(exchange.words(chosen)):
                yield _Candidate(number, "", chosen, shown, max(map(scores.__getitem__, chosen)))


def _worded(
    models: Models, exchanges: Sequence[Exchange], excerpts: list[_Candidate]
) -> list[_Candidate]:
    """The writer tends to stop after one fact, so it is shown again the clauses that it left."""
    if not excerpts:
        return []
    write = models.writer.write
    first = write([exchanges[each.number].prompt(each.shown) for each in excerpts], insist=True)
    found = [
        replace(each, text=text)
        for each, facts in zip(excerpts, first, strict=True)
        for text in facts
    ]
    rest = [
        (each, Exchange(turn[start:end], earlier=turn[each.shown[0][0] : start]))
        for each, facts in zip(excerpts, first, strict=True)
        if each.telling >= _SURE and (turn := exchanges[each.number].turn)
        for start, end in untold(facts, turn, each.chosen)
    ]
    second = write([part.prompt(part.passages) for _, part in rest])
    found += [
        replace(each, text=text)
        for (each, _), facts in zip(rest, second, strict=True)
        for text in facts
    ]
    return [
        replace(each, passage=_main_passage(exchanges[each.number], each))
        for _, same_turn in groupby(sorted(found, key=_NUMBER), _NUMBER)
        for each in _less_repeated(list(same_turn))
    ]


def _less_repeated(found: list[_Candidate]) -> Iterator[_Candidate]:
    """Less any that has no word beyond those of one before it."""
    for place, each in enumerate(found):
        if not any(term_set(each.text) <= term_set(other.text) for other in found[:place]):
            yield each


def _main_passage(exchange: Exchange, candidate: _Candidate) -> Bounds | None:
    starts = [start for start, _ in cited(candidate.text, exchange.turn, candidate.chosen)[:1]]
    return next((p for p in candidate.chosen for start in starts if p[0] <= start < p[1]), None)


def _gated(
    models: Models, exchanges: Sequence[Exchange], candidates: list[_Candidate]
) -> list[_Candidate]:
    """A word from nowhere fails a fact, whatever the gate's model makes of it."""
    if not candidates:
        return []
    pairs = [(exchanges[c.number].evidence(c.shown), c.text) for c in candidates]
    found = []
    for each, (supported, lasting) in zip(candidates, models.gate.score(pairs), strict=True):
        said = exchanges[each.number].citable(each.shown)
        invents = ungrounded(each.text, said, models.writer.joining)
        found.append(replace(each, supported=0 if invents else supported, lasting=lasting))
    return found


def _own_sentences(
    models: Models, exchanges: Sequence[Exchange], candidates: list[_Candidate]
) -> list[_Candidate]:
    """The sentences that do better as they are: no rewording passed, or a tidy one was cut short.

    What hints at a change is often the aside that the writer leaves out.
    """
    by_passage: dict[tuple[int, Bounds], list[_Candidate]] = defaultdict(list)
    for each in candidates:
        if each.passage:
            by_passage[each.number, each.passage].append(each)
    failed, shortened = [], []
    for (number, passage), wordings in by_passage.items():
        said = exchanges[number].words([passage])
        text = own_sentence(said)
        if not text or any(plain(text) == plain(each.text) for each in wordings):
            continue
        passed = [
            each.text for each in wordings if each.supported >= models.gate.supported_if_grounded
        ]
        left_out = term_set(text).difference(*map(term_set, passed))
        if not passed:
            failed.append(replace(wordings[0], text=text))
        elif len(left_out) >= _MUCH_LEFT_OUT and said[0].isupper() and not said[-1].isalnum():
            shortened.append(replace(wordings[0], text=text))
    rescued, whole = (_gated(models, exchanges, each) for each in (failed, shortened))
    about = zip(whole, models.linker.describe([each.text for each in whole]), strict=True)
    telling = [each for each, it in about if each.lasting >= _LASTS or it.news >= _NEWS]
    return [
        each for each in (*rescued, *telling) if each.supported >= models.gate.supported_if_grounded
    ]


def _with_citations(exchange: Exchange, candidate: _Candidate, claim: Claim) -> Written:
    """An earlier turn is cited only for the words that the later ones lack."""
    own = cited(claim.text, exchange.turn, candidate.shown) or candidate.chosen[:1]
    lacking = " ".join(ungrounded(claim.text, exchange.words(own), ()))
    question = exchange.question
    asked = cited(lacking, exchange.asked, question)
    lacking = " ".join(ungrounded(lacking, " ".join(exchange.asked[a:b] for a, b in asked), ()))
    earlier = cited(lacking, exchange.earlier, passages(exchange.earlier)) if lacking else []
    return Written(claim, tuple(own), tuple(asked), tuple(earlier))


def _less_replaced(found: list[Written]) -> list[Written]:
    """A failure is not kept beside a fact that came from the same words."""
    covered = [each.turn[0] for each in found if each.claim.supported]
    return [
        each
        for each in found
        if each.claim.supported or not any(a <= each.turn[0][0] < b for a, b in covered)
    ]
