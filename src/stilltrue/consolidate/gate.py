"""GATE: was it said? Every claim of a candidate must follow from the episodes it cites."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stilltrue.models.local import Models
from stilltrue.records import Claim, Episode, Span
from stilltrue.records.times import local
from stilltrue.text.dates import spelled_out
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
_NAMES_A_DATE = re.compile(
    r"\b(?:(?:19|20)\d\d|Jan|Feb|March|April|May|June|July|Aug|Sept|Oct|Nov|Dec)"
)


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
) -> tuple[tuple[Claim, ...], tuple[Span, ...]]:
    """Score each claim against what `speaker` said, and find the sentences that bear on it.

    `name` is what the text may call that speaker, and `parts` are further claims of the text.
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
        pairs = [
            (_premise(claim, evidence, ranking), _as_user(claim, name))
            for claim, ranking in zip(claims, rankings, strict=True)
        ]
        scores = models.gate.support(pairs)
        spans = [evidence[ranking[0]].span for ranking in rankings]
        by_rank = [evidence[place].span for place in rankings[0]]
    for episode in sources:
        if all(span.episode != episode.id for span in spans):
            own = (span for span in by_rank if span.episode == episode.id) if evidence else iter(())
            spans.append(next(own, Span(episode.id, 0, 0)))
    checked = tuple(
        Claim(claim, round(score, 3), score >= models.gate.supported, "entailment")
        for claim, score in zip(claims, scores, strict=True)
    )
    return checked, tuple(dict.fromkeys(spans))


def invented_details(text: str, sources: Sequence[Episode]) -> set[str]:
    """The names and numbers of a text that its sources lack."""
    said = " ".join(f"{e.text} {spelled_out(e.text, local(e.at))}" for e in sources)
    return set(terms(" ".join(_DETAIL.findall(text)))) - set(terms(said))


def speaker_named(text: str, sources: Sequence[Episode], owner: str) -> str | None:
    """Whose words can support the text: those of the first speaker it names, else the owner's."""
    speakers = {episode.speaker for episode in sources if episode.speaker} | {owner}
    named = [(match.start(), name) for name in speakers if (match := mention(name).search(text))]
    about_owner = re.match(r"(?:I|My|We|Our|(?:The )?User)\b", text, re.IGNORECASE)
    return min(named)[1] if named and not about_owner and min(named)[1] != owner else None


def _as_user(claim: str, name: str) -> str:
    """Speakers say "I", so the model can only match a claim that calls them "the user"."""
    return mention(name).sub(r"the user\1", claim) if name.strip() else claim


def _sentences(episode: Episode) -> list[_Sentence]:
    text = own_words(without_secrets(episode.text))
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
    chosen, room = [], PREMISE_CHARACTERS
    for place in dict.fromkeys([*ranking[:2], *wanted]):
        if 0 <= place < len(evidence) and len(evidence[place].text) <= room:
            chosen.append(place)
            room -= len(evidence[place].text)
    dated = _NAMES_A_DATE.search(claim)
    return " ".join(
        spelled_out(sentence.text, local(sentence.episode.at)) if dated else sentence.text
        for sentence in (evidence[place] for place in sorted(chosen))
    )
