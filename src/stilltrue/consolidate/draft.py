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
from stilltrue.records.times import is_dated, local
from stilltrue.store.vectors import FactVectors
from stilltrue.text.dates import held_since, periods, tells_of_a_start
from stilltrue.text.people import subject_of

IMPLIED = 0.35
# How long a passing state lasts when its words do not say.
_LIFETIMES = {
    "activity": timedelta(hours=12),
    **dict.fromkeys(("outlook", "diet", "climate", "project"), timedelta(days=1)),
    "health": timedelta(days=5),
    "travel": timedelta(days=21),
}
_LIFETIME = timedelta(days=14)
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
    read = models.linker.describe(texts), models.embedder.embed(texts), models.relevance.said(texts)
    return [
        (about, FactVectors(meaning, about.earlier, about.later, *said))
        for about, meaning, said in zip(*read, strict=True)
    ]


def draft_all(models: Models, statements: Sequence[Words], now: datetime) -> list[Draft]:
    encoded = encode(models, [words.text for words in statements])
    return [_draft(words, *found, now) for words, found in zip(statements, encoded, strict=True)]


def _draft(words: Words, about: Description, vectors: FactVectors, now: datetime) -> Draft:
    episode = words.episode
    subject = subject_of(words.text, about.whose)
    if episode.speaker:
        subject = episode.speaker if about.whose == "me" else f"{episode.speaker}'s {subject}"
    if is_dated(episode.at):
        valid_from, expires_at = dates_of(words.text, about.kind, about.topic, episode.at)
    else:  # it was said before it was stored, and so runs out no later than it would from then
        valid_from = episode.at
        _, expires_at = dates_of(words.text, about.kind, about.topic, episode.learned_at)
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


def dates_of(text: str, kind: str, topic: str, at: datetime) -> tuple[datetime, datetime | None]:
    """When a statement that was made `at` a time began to hold, and when it runs out by itself."""
    here = local(at)  # "today" ends at the speaker's midnight
    named = periods(text, here, ahead=kind == "plan")
    lasts = bool(_DURATION.search(text))
    starts = [
        period.start
        for period in named
        if period.start <= here
        and period.role != "until"
        and kind != "plan"
        and (period.role == "since" or kind == "event" or tells_of_a_start(text))
    ]
    ends = [
        period.end
        for period in named
        if period.end > here
        and kind != "event"
        and period.role != "since"
        and (period.role == "until" or kind in ("plan", "passing") or lasts)
    ]
    start = starts[0] if starts else held_since(text, here)
    end = _by_the_wall_clock(max(ends)) if ends else None
    if kind == "passing":
        # "Came down with flu today" dates the start, and says nothing of the end.
        stated = lasts or any(each.role == "until" for each in named) or "week" in text.lower()
        if not (end and stated):
            end = max(end or at, at + _LIFETIMES.get(topic, _LIFETIME))
    return _by_the_wall_clock(start) if start else at, end


def _by_the_wall_clock(moment: datetime) -> datetime:
    """A midnight in winter that is named in summer has winter's offset."""
    known = moment.year > 1970  # Windows knows no earlier offset
    return (moment.replace(tzinfo=None) if known else moment).astimezone(UTC)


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
