"""From exchanges to facts: the reader finds passages, the writer words them, the gate checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stilltrue.models.exchange import Exchange
from stilltrue.models.local import Models
from stilltrue.records import Claim
from stilltrue.text.grounding import Range, cited, passages, ungrounded, untold
from stilltrue.text.plain import plain
from stilltrue.text.statements import is_latin, own_sentence

_SURE = 0.5  # the reader's probability


@dataclass(frozen=True, slots=True)
class Written:
    """A fact, and the parts of each turn of its exchange that it cites."""

    claim: Claim
    turn: tuple[Range, ...]
    asked: tuple[Range, ...] = ()
    earlier: tuple[Range, ...] = ()


@dataclass(frozen=True, slots=True)
class _Candidate:
    number: int  # of the exchange
    text: str
    chosen: list[Range]
    shown: list[Range]
    telling: float  # the reader's probability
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
    failed = [each for each in candidates if each.supported < gate.supported]
    own = _gated(models, exchanges, list(_own_sentences(exchanges, failed, candidates)))
    rescued = [each for each in own if each.supported >= gate.supported]
    found: list[list[Written]] = [[] for _ in exchanges]
    for each in [*candidates, *rescued]:
        if eager or gate.is_worth_keeping(each.telling, each.lasting):
            supported = each.supported >= gate.supported
            claim = Claim(each.text, round(each.supported, 3), supported, "entailment")
            found[each.number].append(_with_citations(exchanges[each.number], each, claim))
    return [sorted(_less_replaced(each), key=lambda written: written.turn[0]) for each in found]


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
    unique: dict[tuple[int, str], _Candidate] = {}
    for each in found:
        unique.setdefault((each.number, plain(each.text)), each)
    return list(unique.values())


def _gated(
    models: Models, exchanges: Sequence[Exchange], candidates: list[_Candidate]
) -> list[_Candidate]:
    """A word from nowhere fails a fact, whatever the gate's model makes of it."""
    if not candidates:
        return []
    pairs = [(exchanges[c.number].prompt(c.shown, opening=True), c.text) for c in candidates]
    found = []
    for each, (supported, lasting) in zip(candidates, models.gate.score(pairs), strict=True):
        said = exchanges[each.number].citable(each.shown)
        invents = ungrounded(each.text, said, models.writer.joining)
        found.append(replace(each, supported=0 if invents else supported, lasting=lasting))
    return found


def _own_sentences(
    exchanges: Sequence[Exchange], failed: list[_Candidate], tried: list[_Candidate]
) -> Iterator[_Candidate]:
    """Where a rewording fails, the sentence that it came from may do as it is."""
    seen = {(each.number, plain(each.text)) for each in tried}
    for each in failed:
        turn = exchanges[each.number].turn
        for start, _ in cited(each.text, turn, each.chosen)[:1]:
            [whole] = (turn[a:b] for a, b in each.chosen if a <= start < b)
            if (text := own_sentence(whole)) and (each.number, plain(text)) not in seen:
                seen.add((each.number, plain(text)))
                yield replace(each, text=text)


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
