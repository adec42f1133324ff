"""From exchanges to facts: the reader finds passages, the writer words them, the gate checks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from stilltrue.models import wording, worth
from stilltrue.models.exchange import Exchange
from stilltrue.models.local import Models
from stilltrue.records import Bounds, Claim
from stilltrue.text.grounding import cited, leaned_on, passages, ungrounded, untold
from stilltrue.text.plain import plain
from stilltrue.text.statements import is_latin, own_sentence, speaks_of_oneself
from stilltrue.text.terms import term_set

# Probabilities: the reader's, the fitted one of being worth keeping, and the linker's.
_SURE, _LASTS, _NEWS = 0.5, 0.65, 0.3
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
class Candidate:
    number: int  # of the exchange
    text: str
    chosen: list[Bounds]
    shown: list[Bounds]
    telling: float  # the reader's probability
    borrowed: float  # the log odds that its turn is not in the speaker's own words
    surprise: float | None = None  # the writer's
    passage: Bounds | None = None  # the one that it takes most from


@dataclass(frozen=True, slots=True)
class _Gated:
    candidate: Candidate
    said: float  # the chance that it was
    worth: float  # the chance that, if so, it is worth keeping
    is_supported: bool


def extract(
    models: Models, exchanges: Sequence[Exchange], eager: bool = False
) -> list[list[Written]]:
    """Each exchange's facts, and any that failed the gate. `eager` keeps passing remarks too."""

    def is_wanted(each: _Gated) -> bool:
        is_personal = speaks_of_oneself(each.candidate.text)
        return eager or worth.is_wanted(each.said, each.worth, is_personal)

    worded = _gated(models, exchanges, candidates_of(models, exchanges, eager))
    whole = list(filter(is_wanted, _own_sentences(models, exchanges, worded)))
    replaced = {_place(each) for each in whole}
    kept = [each for each in worded if is_wanted(each) and _place(each) not in replaced]
    found: list[list[Written]] = [[] for _ in exchanges]
    for each in [*kept, *whole]:
        candidate, number = each.candidate, each.candidate.number
        claim = Claim(candidate.text, round(each.said, 3), each.is_supported, "entailment")
        found[number].append(_with_citations(exchanges[number], candidate, claim))
    return [sorted(_less_replaced(each), key=lambda written: written.turn[0]) for each in found]


def candidates_of(
    models: Models, exchanges: Sequence[Exchange], eager: bool = False
) -> list[Candidate]:
    return _worded(models, exchanges, list(_excerpts(models, exchanges, eager)))


def _place(each: _Gated) -> tuple[int, Bounds | None]:
    return each.candidate.number, each.candidate.passage


def _excerpts(models: Models, exchanges: Sequence[Exchange], eager: bool) -> Iterator[Candidate]:
    """What the reader finds, with no wording yet."""
    floor = models.reader.eager_threshold if eager else models.reader.threshold
    for number, scores in enumerate(models.reader.read(exchanges)):
        exchange = exchanges[number]
        found = exchange.excerpts([p for p in scores if scores[p] >= floor])
        if readable := [each for each in found if is_latin(exchange.words(each[0]))]:
            borrowed = _borrowed(models, exchange)
            for chosen, shown in readable:
                telling = max(map(scores.__getitem__, chosen))
                yield Candidate(number, "", chosen, shown, telling, borrowed)


def _worded(
    models: Models, exchanges: Sequence[Exchange], excerpts: list[Candidate]
) -> list[Candidate]:
    """The writer tends to stop after one fact, so it is shown again the clauses that it left."""
    if not excerpts:
        return []
    write = models.writer.write
    tries = write([exchanges[each.number].prompt(each.shown) for each in excerpts], insist=True)
    first = [
        _mended(models, exchanges[each.number], each, facts)
        for each, facts in zip(excerpts, tries, strict=True)
    ]
    found = [
        replace(each, text=text, surprise=surprise)
        for each, facts in zip(excerpts, first, strict=True)
        for text, surprise in facts.items()
    ]
    rest = [
        (each, Exchange(turn[start:end], earlier=turn[each.shown[0][0] : start]))
        for each, facts in zip(excerpts, first, strict=True)
        if each.telling >= _SURE and (turn := exchanges[each.number].turn)
        for start, end in untold(list(facts), turn, each.chosen)
    ]
    second = write([part.prompt(part.passages) for _, part in rest])
    found += [
        replace(each, text=text, surprise=surprise)
        for (each, _), facts in zip(rest, second, strict=True)
        for text, surprise in facts.items()
    ]
    return [
        replace(each, passage=_main_passage(exchanges[each.number], each))
        for _, same_turn in groupby(sorted(found, key=_NUMBER), _NUMBER)
        for each in _less_repeated(list(same_turn))
    ]


def _mended(
    models: Models, exchange: Exchange, excerpt: Candidate, facts: dict[str, float]
) -> dict[str, float]:
    """The writer may swap a rare name for a common one, and its second choice is often right."""

    def is_sound(text: str) -> bool:
        return not invents(models, exchange, replace(excerpt, text=text))

    if excerpt.telling < _SURE or all(map(is_sound, facts)):
        return facts
    return models.writer.rewrite(exchange.prompt(excerpt.shown), is_sound) or facts


def _less_repeated(found: list[Candidate]) -> Iterator[Candidate]:
    """Less any that has no word beyond those of one before it."""
    for place, each in enumerate(found):
        if not any(term_set(each.text) <= term_set(other.text) for other in found[:place]):
            yield each


def _main_passage(exchange: Exchange, candidate: Candidate) -> Bounds | None:
    starts = [start for start, _ in cited(candidate.text, exchange.turn, candidate.chosen)[:1]]
    return next((p for p in candidate.chosen for start in starts if p[0] <= start < p[1]), None)


def invents(models: Models, exchange: Exchange, candidate: Candidate) -> bool:
    said = exchange.citable(candidate.shown)
    return bool(ungrounded(candidate.text, said, models.writer.joining))


def opinions_on(
    models: Models, exchanges: Sequence[Exchange], candidates: Sequence[Candidate]
) -> list[worth.Opinions]:
    pairs = [(exchanges[each.number].evidence(each.shown), each.text) for each in candidates]
    words = {n: len(exchanges[n].turn.split()) for n in set(map(_NUMBER, candidates))}
    return [
        worth.Opinions(
            *(each.telling, each.surprise, *scores, each.borrowed),
            *(words[each.number], speaks_of_oneself(each.text)),
        )
        for each, scores in zip(candidates, models.gate.score(pairs), strict=True)
    ]


def _borrowed(models: Models, exchange: Exchange) -> float:
    turn, earlier = exchange.turn, exchange.earlier
    [passages] = models.default_embedder.embed_passages([turn[: wording.READ]], wording.PASSAGES)
    return wording.borrowing(passages, turn, earlier, exchange.opening or earlier).odds


def _gated(
    models: Models, exchanges: Sequence[Exchange], candidates: list[Candidate]
) -> list[_Gated]:
    """A word from nowhere fails a fact, whatever the models make of it."""
    if not candidates:
        return []
    found, chances = [], worth.chances(opinions_on(models, exchanges, candidates)).tolist()
    for each, (chance, if_said) in zip(candidates, chances, strict=True):
        said = 0 if invents(models, exchanges[each.number], each) else chance
        found.append(_Gated(each, said, if_said, worth.is_said(said)))
    return found


def as_said(exchange: Exchange, wordings: Sequence[Candidate]) -> Candidate | None:
    """The sentence that the first was taken from, if it could be a fact and none repeats it."""
    first = wordings[0]
    text = own_sentence(exchange.words([first.passage])) if first.passage else None
    if not text or any(plain(text) == plain(each.text) for each in wordings):
        return None
    return replace(first, text=text, surprise=None)


def _own_sentences(
    models: Models, exchanges: Sequence[Exchange], worded: list[_Gated]
) -> list[_Gated]:
    """The sentences that do better as they are: no rewording passed, or a tidy one was cut short.

    What hints at a change is often the aside that the writer leaves out.
    """
    by_passage: dict[tuple[int, Bounds | None], list[_Gated]] = defaultdict(list)
    for each in worded:
        by_passage[_place(each)].append(each)
    failed, shortened = [], []
    for (number, passage), wordings in by_passage.items():
        own = as_said(exchanges[number], [each.candidate for each in wordings])
        if not own or not passage:
            continue
        said = exchanges[number].words([passage])
        passed = [each.candidate.text for each in wordings if each.is_supported]
        left_out = term_set(own.text).difference(*map(term_set, passed))
        if not passed:
            failed.append(own)
        elif len(left_out) >= _MUCH_LEFT_OUT and said[0].isupper() and not said[-1].isalnum():
            shortened.append(own)
    rescued, whole = (_gated(models, exchanges, each) for each in (failed, shortened))
    about = zip(whole, models.linker.describe([each.text for each in shortened]), strict=True)
    telling = [each for each, it in about if each.worth >= _LASTS or it.news >= _NEWS]
    return [each for each in (*rescued, *telling) if each.is_supported]


def _with_citations(exchange: Exchange, candidate: Candidate, claim: Claim) -> Written:
    own = cited(claim.text, exchange.turn, candidate.shown) or candidate.chosen[:1]
    before = (exchange.asked, exchange.question), (exchange.earlier, passages(exchange.earlier))
    asked, earlier = leaned_on(claim.text, exchange.words(own), before)
    return Written(claim, tuple(own), tuple(asked), tuple(earlier))


def _less_replaced(found: list[Written]) -> list[Written]:
    """A failure is not kept beside a fact that came from the same words."""
    covered = [each.turn[0] for each in found if each.claim.supported]
    return [
        each
        for each in found
        if each.claim.supported or not any(a <= each.turn[0][0] < b for a, b in covered)
    ]
