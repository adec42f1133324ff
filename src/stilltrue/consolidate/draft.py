"""Turn asserted words into a candidate fact, with its subject, kind and dates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from stilltrue.models.labels import IMPLICATIONS
from stilltrue.models.linker import Description
from stilltrue.models.local import Models
from stilltrue.policy.spaces import space_for
from stilltrue.records import BUILT_IN, Claim, Episode, Fact, Span, new_id
from stilltrue.store.vectors import FactVectors
from stilltrue.text.dates import held_since, periods
from stilltrue.text.people import subject_of

IMPLIED = 0.35
# How long a passing state lasts when its words do not say.
_LIFETIMES = {"activity": timedelta(hours=12), "travel": timedelta(days=21)}
_LIFETIME = timedelta(days=14)
_HAPPENED = re.compile(r"\b(?:\w{2,}ed|got|bought|sold|quit|left|began|became|went|took)\b", re.I)
_DURATION = re.compile(r"\b(?:for (?:the rest of )?(?:another|the next|this)|all this)\b", re.I)


@dataclass(frozen=True, slots=True)
class Draft:
    fact: Fact
    vectors: FactVectors
    implies: Mapping[str, float]
    traits: Mapping[str, float]
    topic: str  # as the linker reads the words

    @property
    def is_stray_instruction(self) -> bool:
        """Only the owner instructs their assistant."""
        return self.fact.kind == "instruction" and bool(self.fact.speaker)


@dataclass(frozen=True, slots=True)
class Words:
    """A statement, the episode that dates it, and the evidence for it."""

    text: str
    episode: Episode
    evidence: tuple[Span, ...]
    claims: tuple[Claim, ...]
    author: str = BUILT_IN


def encode(models: Models, texts: Sequence[str]) -> list[tuple[Description, FactVectors]]:
    if not texts:
        return []
    described = zip(models.linker.describe(texts), models.embedder.embed(texts), strict=True)
    return [(d, FactVectors(meaning, d.earlier, d.later)) for d, meaning in described]


def draft_all(models: Models, statements: Sequence[Words], now: datetime) -> list[Draft]:
    encoded = encode(models, [words.text for words in statements])
    return [_draft(words, *found, now) for words, found in zip(statements, encoded, strict=True)]


def _draft(words: Words, about: Description, vectors: FactVectors, now: datetime) -> Draft:
    episode = words.episode
    subject = subject_of(words.text, about.whose)
    if episode.speaker:
        subject = episode.speaker if about.whose == "me" else f"{episode.speaker}'s {subject}"
    valid_from, expires_at = _dates(words.text, about, episode.at)
    fact = Fact(
        id=new_id("f"),
        text=words.text,
        kind=about.kind,
        topic=about.topic,
        subject=subject,
        author=words.author,
        said_at=episode.at,
        learned_at=now,
        valid_from=valid_from,
        confirmed_at=episode.at,
        expires_at=expires_at,
        speaker=episode.speaker,
        space=space_for(
            episode, about.topic, about.whose != "thing" and about.kind != "instruction"
        ),
        evidence=words.evidence,
        claims=words.claims,
    )
    return _described(fact, about, vectors)


def redraft(models: Models, fact: Fact) -> Draft:
    """A stored fact, in the form in which it can be compared with others."""
    return _described(fact, *encode(models, [fact.text])[0])


def _described(fact: Fact, about: Description, vectors: FactVectors) -> Draft:
    lasting = about.whose == "me" and about.kind in ("state", "event")
    implies = {tag: p for tag, p in about.implies.items() if lasting and p >= IMPLIED}
    return Draft(fact, vectors, implies, about.traits, about.topic)


def _dates(text: str, about: Description, said_at: datetime) -> tuple[datetime, datetime | None]:
    """When the statement began to hold, and when it runs out by itself."""
    local = said_at.astimezone()  # "today" ends at the speaker's midnight
    named = periods(text, local, ahead=about.kind == "plan")
    starts = [
        period.start
        for period in named
        if period.start <= local
        and period.role != "until"
        and about.kind != "plan"
        and (period.role == "since" or about.kind == "event" or _HAPPENED.search(text))
    ]
    ends = [
        period.end
        for period in named
        if period.end > local
        and about.kind != "event"
        and (period.role == "until" or about.kind in ("plan", "passing") or _DURATION.search(text))
    ]
    start = starts[0] if starts else held_since(text, local) or local
    end = max(ends, default=None)
    if about.kind == "passing" and not _DURATION.search(text):
        # "Came down with flu today" dates the start, and says nothing of the end.
        stated = any(period.role == "until" for period in named) or re.search(r"(?i)\bweek", text)
        end = (
            end
            if end and stated
            else max(end or local, local + _LIFETIMES.get(about.topic, _LIFETIME))
        )
    return start.astimezone(UTC), end and end.astimezone(UTC)


def implied_facts(draft: Draft) -> list[Fact]:
    """What the statement suggests. These are guesses: they raise doubts, and are never quoted."""
    guesses = []
    for tag, probability in draft.implies.items():
        topic, words = IMPLICATIONS[tag]
        claims = (Claim(tag, round(probability, 3), True, "implication"),)
        guesses.append(replace(guess(draft.fact, f"Probably {words}", topic), claims=claims))
    return guesses


def guess(basis: Fact, text: str, topic: str, author: str = BUILT_IN) -> Fact:
    """It is as well founded as the least supported claim of its basis, and falls with it."""
    return replace(
        basis,
        id=new_id("f"),
        text=text,
        topic=topic,
        kind="state",
        basis="implied",
        author=author,
        implied_by=basis.id,
        evidence=basis.evidence[:1],
        claims=(Claim(text, min(claim.score for claim in basis.claims), True, "implication"),),
    )
