"""Facts that a caller or a model words. They pass the same gate and admission as extracted ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from stilltrue.consolidate import gate
from stilltrue.consolidate.draft import Draft, Words, draft_all
from stilltrue.errors import InputError
from stilltrue.importers.fields import as_time
from stilltrue.models.exchange import Exchange
from stilltrue.models.local import Models
from stilltrue.policy.llm_input import Dialogue
from stilltrue.policy.spaces import is_personal, is_repository
from stilltrue.records import OWNER, REPORTED, Claim, Episode, Fact, Scope, Span, new_id
from stilltrue.store import Store
from stilltrue.text.checkins import only_echoes
from stilltrue.text.plain import plain, sentences
from stilltrue.text.secrets import MASK, secret_spans, shown
from stilltrue.text.statements import speaks_of_the_user
from stilltrue.text.steering import pasted
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

LONGEST_FACT = 2_000
_SIMPLE_WORDS = 9
# An agent words a fact freely, and can try again when refused, so the gate must be surer.
_REPORT_SUPPORTED = 0.8
_UNFIT = re.compile(rf"[\x00-\x1f\x7f-\x9f]|{re.escape(shown(MASK * 3))}")


def own_statement(models: Models, text: str, scope: Scope, now: datetime) -> tuple[Episode, Draft]:
    """With no sources, the text is the user's own statement, and becomes its own episode."""
    episode = Episode(new_id("e"), text, "user", now, now, space=scope.space, origin="remember")
    evidence, claims = (Span(episode.id, 0, len(text)),), (Claim(text, 1.0, True, "own words"),)
    return episode, _draft(models, Words(text, episode, evidence, claims, OWNER), now)


def cited_statement(
    models: Models,
    text: str,
    sources: Sequence[Episode],
    user: str,
    author: str,
    now: datetime,
    asked: Episode | None = None,
) -> Draft:
    """`asked` is the one of the sources, an assistant's, that the other answers."""
    speaker = gate.speaker_named(text, sources, user)
    claims, evidence = gate.check(models, text, sources, speaker, speaker or user, asked=asked)
    latest = max(sources, key=lambda episode: episode.at)
    space = next((episode.space for episode in sources if episode.space), None)
    dated = replace(latest, speaker=speaker, space=space)
    return _draft(models, Words(text, dated, evidence, claims, author), now)


def proposal_among(store: Store, sources: Sequence[Episode]) -> Episode | None:
    """The assistant's turn, if the sources are just that and the answer to it."""
    if sorted(episode.role for episode in sources) != ["assistant", "user"]:
        return None
    asked, answer = sorted(sources, key=lambda episode: episode.role)
    return asked if [e.id for e in store.episodes.before(answer, 1)] == [asked.id] else None


def reported_statement(
    models: Models,
    text: str,
    quote: str,
    proposal: str | None,
    scope: Scope,
    author: str,
    now: datetime,
) -> tuple[list[Episode], Draft]:
    """The gate checks the text against the quote. Nothing can check that the user said that."""
    said = _hearsay(quote, "user", scope, author, now)
    asked = _hearsay(proposal, "assistant", scope, author, now) if proposal else None
    episodes = [asked, said] if asked else [said]
    if plain(text) == plain(own_words(quote)) and model_wording(text) and "?" not in text:
        evidence: tuple[Span, ...] = (Span(said.id, 0, len(quote)),)
        claims: tuple[Claim, ...] = (Claim(text, 1.0, True, "own words"),)
    else:
        taken = [replace(said, origin=None)]
        claims, evidence = gate.check(models, text, taken, None, scope.user, asked=asked)
        sure = [replace(claim, supported=claim.score >= _REPORT_SUPPORTED) for claim in claims]
        claims = gate.unless_numbers_differ(sure, episodes)
    draft = _draft(models, Words(text, said, evidence, claims, author), now)
    cited = [each for each in episodes if any(span.episode == each.id for span in evidence)]
    fact = replace(draft.fact, basis="reported")
    if fact.kind == "instruction" and is_repository(fact.space):
        # A project's convention. It is shown there as the agent's report, never as an order.
        fact = replace(fact, kind="state")
    return cited, replace(draft, fact=fact)


def finding(
    models: Models, text: str, scope: Scope, author: str, now: datetime
) -> tuple[list[Episode], Draft]:
    """What an agent found out for itself. Its word is no evidence about the user."""
    found = _hearsay(text, "user", scope, author, now)
    evidence, claims = (Span(found.id, 0, len(text)),), (Claim(text, 0, True, "finding"),)
    draft = _draft(models, Words(text, found, evidence, claims, author), now)
    if speaks_of_the_user(text) or (draft.fact.subject == "user" and is_personal(draft.topic)):
        raise InputError(
            "A finding is about the work, in the third person. "
            "A fact about the user needs their own words as evidence."
        )
    # It is never essential, and it stays in the space where it was found.
    fact = replace(draft.fact, basis="reported", space=scope.space)
    return [found], replace(draft, fact=fact, implies={}, traits={**draft.traits, "critical": 0})


def _hearsay(text: str, role: str, scope: Scope, author: str, now: datetime) -> Episode:
    by = {"by": author}
    return Episode(
        new_id("e"), text, role, now, now, space=scope.space, origin=REPORTED, metadata=by
    )


def as_reported(fact: Fact, episode: Episode) -> Fact:
    """Another product's memory keeps the expiry that it had there."""
    expiry = as_time(episode.metadata.get("expires_at"))
    return replace(fact, basis="reported", expires_at=expiry or fact.expires_at)


def model_wording(text: str) -> str | None:
    """A chat model's words, less questions. None if they are no statement, or hold hidden ones."""
    stated = (text[start:end] for start, end in sentences(text) if text[end - 1] not in "?？")
    text = " ".join(" ".join(stated).split()).rstrip(".")
    return text if is_statement(text) and not _UNFIT.search(text) else None


def model_statement(
    models: Models,
    text: str,
    said: Dialogue,
    author: str,
    now: datetime,
    split: Sequence[str] = (),
) -> Draft:
    """`split` is the model's own split of the text, which is checked beside the usual one."""
    # A part with a word of its own is left out: a bad split must not sink a true statement.
    words, episode = set(terms(text)), said.episode
    tidied = filter(None, map(model_wording, split))
    parts = [part for part in tidied if terms(part) and words.issuperset(terms(part))]
    # Of the assistant's words, a fact may take only those of a question that was answered.
    asked = said.asked if said.asked and Exchange("", said.asked.text).question else None
    claims, evidence = gate.check(
        models, text, [episode], episode.speaker, "", parts, asked, said.earlier
    )
    own = (turn for turn in said.turns if turn.is_testimony)
    set_off = [(turn.id, *span) for turn in own for span in pasted(turn.text)]
    if any(s.episode == id and a < s.end and s.start < b for s in evidence for id, a, b in set_off):
        claims = tuple(replace(claim, score=0, supported=False) for claim in claims)
    return _draft(models, Words(text, episode, evidence, claims, author), now)


def is_from_before(text: str, said: Dialogue) -> bool:
    """Whether a model's statement only repeats the turns before the one that it was to read."""
    words, asked = set(terms(text)), said.asked.text if said.asked else ""
    exchange = Exchange("", asked)
    question = " ".join(asked[a:b] for a, b in exchange.question if "?" in asked[a:b])
    if only_echoes(text, question, said.episode.text):
        return True
    if not words.isdisjoint(terms(said.episode.text)):
        return False
    told = set(terms(said.earlier.text)) if said.earlier else set()
    answers = (words - told).intersection(terms(question))
    return not answers and not words.isdisjoint([*told, *terms(asked)])


def may_be_compound(text: str) -> bool:
    return len(text.split()) > _SIMPLE_WORDS


def is_fair_guess(text: str, episode: Episode) -> bool:
    """A guess goes beyond what was said, but invents no name or number."""
    beyond = set(terms(text)) - set(terms(episode.text))
    return bool(beyond) and not gate.invented_details(text, [episode])


def is_statement(text: str) -> bool:
    return _fault(text) is None


def _fault(text: str) -> str | None:
    if not any(map(str.isalnum, text)):
        return "There is nothing to remember: the text has no words."
    if len(text) > LONGEST_FACT:
        return f"A fact may have {LONGEST_FACT:,} characters."
    if secret_spans(text):
        return "This looks like a password or a key, and those never become facts."
    return None


def _draft(models: Models, words: Words, now: datetime) -> Draft:
    if fault := _fault(words.text):
        raise InputError(fault)
    return draft_all(models, [words], now)[0]
