"""GATE: was it said? Every claim of a candidate must follow from the episodes it cites."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stilltrue.models.exchange import Exchange
from stilltrue.models.local import Models
from stilltrue.records import Claim, Episode, Span
from stilltrue.records.times import local
from stilltrue.text.dates import MONTH, spelled_out
from stilltrue.text.details import numbers
from stilltrue.text.grounding import leaned_on, passages
from stilltrue.text.names import mention
from stilltrue.text.plain import sentences
from stilltrue.text.secrets import without_secrets
from stilltrue.text.statements import claims_of
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

PREMISE_CHARACTERS = 1200
_PIECE = 400
_MOST_EMBEDDED = 60
_DETAIL = re.compile(r"\d\w*|(?<=[^.!?] )[A-Z]\w+")
_DIGITS = re.compile(r"\d+")
_NAMES_A_DATE = re.compile(rf"\b(?:(?:19|20)\d\d|(?=[A-Z])(?i:{MONTH}))")


@dataclass(frozen=True, slots=True)
class _Sentence:
    span: Span
    text: str
    episode: Episode


def check(
    models: Models,
    text: str,
    sources: Sequence[Episode],
    speaker: str | None,
    name: str = "",
    parts: Sequence[str] = (),
    asked: Episode | None = None,
    earlier: Episode | None = None,
) -> tuple[tuple[Claim, ...], tuple[Span, ...]]:
    """Score each claim against what `speaker` said, and find the sentences that bear on it.

    `name` is what the text may call that speaker, and `parts` are further claims of the text.
    The words may answer the assistant's turn `asked`, and lean on the speaker's `earlier` one.
    """
    evidence = [
        sentence
        for episode in sources
        if episode.is_testimony and episode.speaker == speaker
        for sentence in _sentences(episode)
    ]
    claims = list(dict.fromkeys([*claims_of(text), *(part.rstrip(".") for part in parts)]))
    scores, spans = [0.0] * len(claims), []
    if evidence:
        rankings = [_ranked(models, claim, evidence) for claim in claims]
        bot, before = (_readable(each) if each else "" for each in (asked, earlier))
        premises = (_premise(c, evidence, r) for c, r in zip(claims, rankings, strict=True))
        pairs = [
            (Exchange(premise, bot, before).prompt([(0, len(premise))]), _as_user(claim, name))
            for premise, claim in zip(premises, claims, strict=True)
        ]
        scores = [supported for supported, _ in models.gate.score(pairs)]
        own = [evidence[ranking[0]] for ranking in rankings]
        spans = [*(sentence.span for sentence in own), *_leaned_on(text, own, asked, earlier)]
        by_rank = [evidence[place].span for place in rankings[0]]
    for episode in sources:
        if all(span.episode != episode.id for span in spans):
            its = (span for span in by_rank if span.episode == episode.id) if evidence else iter(())
            spans.append(next(its, Span(episode.id, 0, 0)))
    checked = tuple(
        Claim(claim, round(score, 3), score >= models.gate.supported, "entailment")
        for claim, score in zip(claims, scores, strict=True)
    )
    return checked, tuple(dict.fromkeys(spans))


def invented_details(text: str, sources: Sequence[Episode]) -> set[str]:
    """The names and numbers of a text that its sources lack."""
    return set(terms(" ".join(_DETAIL.findall(text)))) - set(terms(_with_dates(sources)))


def unless_numbers_differ(claims: Sequence[Claim], sources: Sequence[Episode]) -> tuple[Claim, ...]:
    """A figure from nowhere fails a claim. To the model, one version is much like another."""
    said = _with_dates(sources)
    known = {"1", *_DIGITS.findall(" ".join([said, *numbers(said)]))}

    def is_grounded(claim: Claim) -> bool:
        return known.issuperset(_DIGITS.findall(claim.text))

    return tuple(c if is_grounded(c) else replace(c, score=0, supported=False) for c in claims)


def _with_dates(sources: Sequence[Episode]) -> str:
    return " ".join(f"{e.text} {spelled_out(e.text, local(e.at))}" for e in sources)


def _leaned_on(text: str, own: Sequence[_Sentence], *before: Episode | None) -> list[Span]:
    turns = {turn.id: _readable(turn) for turn in before if turn}
    latest_first = [(words, passages(words)[::-1]) for words in turns.values()]
    found = leaned_on(text, " ".join(each.text for each in own), latest_first)
    return [Span(id, *each) for id, its in zip(turns, found, strict=True) for each in its]


def speaker_named(text: str, sources: Sequence[Episode], owner: str) -> str | None:
    """Whose words can support the text: those of the first speaker it names, else the owner's."""
    speakers = {episode.speaker for episode in sources if episode.speaker} | {owner}
    named = [(match.start(), name) for name in speakers if (match := mention(name).search(text))]
    about_owner = re.match(r"(?:I|My|We|Our|(?:The )?User)\b", text, re.IGNORECASE)
    return min(named)[1] if named and not about_owner and min(named)[1] != owner else None


def _as_user(claim: str, name: str) -> str:
    """Speakers say "I", so the model can only match a claim that calls them "the user"."""
    return mention(name).sub(r"the user\1", claim) if name.strip() else claim


def _readable(episode: Episode) -> str:
    return own_words(without_secrets(episode.text))


def _sentences(episode: Episode) -> list[_Sentence]:
    text = _readable(episode)
    pieces = (
        (start, min(start + _PIECE, end))
        for first, end in sentences(text)
        for start in range(first, end, _PIECE)
    )
    return [_Sentence(Span(episode.id, a, b), text[a:b], episode) for a, b in pieces]


def _ranked(models: Models, claim: str, evidence: list[_Sentence]) -> list[int]:
    """Sentences by how much they bear on the claim: rare words shared, then meaning."""
    wanted = set(terms(claim))
    shared = [wanted.intersection(terms(sentence.text)) for sentence in evidence]
    rarity = {term: 1 / sum(term in found for found in shared) for term in set().union(*shared)}
    scores = np.array([sum(rarity[term] for term in found) for found in shared]) / (len(wanted) + 1)
    # With no word in common only meaning can find the sentence, so then all are embedded.
    embedded = np.argsort(-scores)[: _MOST_EMBEDDED if scores.max() > 0.3 else None]
    if len(evidence) > 1:
        vectors = models.embedder.embed([claim, *(evidence[place].text for place in embedded)])
        scores[embedded] += (vectors[1:] * vectors[0]).sum(axis=1).clip(min=0)
    ranking: list[int] = np.argsort(-scores, kind="stable").tolist()
    return ranking


def _premise(claim: str, evidence: list[_Sentence], ranking: list[int]) -> str:
    """As much evidence as the model can read, in its own order.

    Each sentence brings its neighbours, which resolve pronouns and take things back, and the
    opening of its message, which says if the rest is fiction or pasted.
    """
    openings: dict[str, int] = {}
    for place, sentence in enumerate(evidence):
        openings.setdefault(sentence.episode.id, place)
    wanted = (
        near
        for place in ranking
        for near in (place, openings[evidence[place].episode.id], place - 1, place + 1)
    )
    chosen: dict[str, int] = {}  # each sentence once: the model takes repetition for a paste
    room = PREMISE_CHARACTERS
    for place in dict.fromkeys([*ranking[:2], *wanted]):
        text = evidence[place].text if 0 <= place < len(evidence) else ""
        if text and text not in chosen and len(text) <= room:
            chosen[text] = place
            room -= len(text)
    dated = _NAMES_A_DATE.search(claim)
    return " ".join(
        spelled_out(sentence.text, local(sentence.episode.at)) if dated else sentence.text
        for sentence in (evidence[place] for place in sorted(chosen.values()))
    )
