"""The second stage: judge each pair, and choose between leaving, doubting and superseding."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import numpy as np

from stilltrue.consolidate.candidates import SIMILAR, Candidate
from stilltrue.models.change import chances, prospects, thresholds
from stilltrue.models.encoder import Floats, sigmoid
from stilltrue.models.labels import VERDICTS
from stilltrue.models.local import Models
from stilltrue.records import Fact, Stages
from stilltrue.records.reasons import Code
from stilltrue.records.times import is_dated
from stilltrue.text.plain import plain
from stilltrue.text.terms import terms

Outcome = Literal["repeats", "supports", "doubted", "superseded"]
_LONG_BEFORE = timedelta(days=2 * 366)  # "last year" may start almost this long ago
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_TRAILING = re.compile(
    r" (?:these days|at the moment|right now|for now|a lot|very much|lately|anymore|too)\W*$"
)
_EMPHASIS = frozenset(terms("still really currently now definitely actually again yes said always"))


@dataclass(frozen=True, slots=True)
class Finding:
    """What the later of the draft and the candidate does to the earlier."""

    candidate: Candidate
    outcome: Outcome
    probability: float
    code: Code = "borne_out"


def judge(
    models: Models, new: Fact, candidates: list[Candidate], stages: Stages, bar: float | None = None
) -> list[Finding]:
    """`bar` is the chance of change that raises a doubt, if not the fitted one."""
    findings, open_pairs = [], []
    for candidate in candidates:
        earlier, later = (candidate.fact, new) if candidate.is_earlier else (new, candidate.fact)
        if plain(earlier.text) == plain(later.text):
            if _same_occasion(earlier, later):
                findings.append(Finding(candidate, "repeats", 1.0))
        elif _may_outdate(earlier, later) or candidate.similarity > SIMILAR:
            open_pairs.append((candidate, earlier, later))
    if not open_pairs:
        return findings
    signs = np.array([candidate.signs for candidate, *_ in open_pairs], dtype=np.float32)
    if not stages.judge:
        linked = zip(open_pairs, sigmoid(prospects(signs)).tolist(), strict=True)
        return findings + [
            Finding(candidate, "doubted", chance, "suggested")
            for (candidate, *_), chance in linked
            if chance >= thresholds().doubt
        ]
    shares = verdicts_on(models, [(a.text, b.text) for _, a, b in open_pairs], thresholds().confirm)
    if not stages.knock_on:
        shares[:, VERDICTS.index("knock_on")] = 0
    scored = zip(open_pairs, shares.tolist(), chances(shares, signs).tolist(), strict=True)
    for pair, row, (changed, stated) in scored:
        verdicts = dict(zip(VERDICTS, row, strict=True))
        if verdicts["repeat"] >= thresholds().confirm:
            finding = _repeat(*pair, verdicts["repeat"])
        else:
            finding = _change(*pair, verdicts, changed, stated, bar or thresholds().doubt)
        if finding:
            findings.append(finding)
    return findings


def verdicts_on(models: Models, pairs: list[tuple[str, str]], sure: float) -> Floats:
    """The judge's, less any unsure "repeat" where a detail differs, as it does in a new value."""
    shares, repeat = models.judge.classify(pairs), VERDICTS.index("repeat")
    for row, (earlier, later) in zip(shares, pairs, strict=True):
        if row[repeat] < sure and not _bears_out(later, earlier):
            row[repeat] = 0
    return shares


def _repeat(candidate: Candidate, earlier: Fact, later: Fact, chance: float) -> Finding | None:
    if not _same_occasion(earlier, later):
        return None
    if not (candidate.unwanted or _bears_out(later.text, earlier.text)):
        return None
    old, new = (earlier, later) if candidate.is_earlier else (later, earlier)
    same = candidate.similarity > 0.7 and _adds_nothing(new.text, old.text)
    if not (same or candidate.unwanted) and _is_hearsay(earlier, later):
        return None
    return Finding(candidate, "repeats" if same else "supports", chance)


def _change(
    candidate: Candidate,
    earlier: Fact,
    later: Fact,
    verdicts: dict[str, float],
    changed: float,
    stated: float,
    bar: float,
) -> Finding | None:
    if not _may_outdate(earlier, later):
        return None
    if stated >= 0.5 and changed >= thresholds().supersede and may_supersede(earlier, later):
        return Finding(candidate, "superseded", changed, "replaced")
    if earlier.kind == "event":  # it can be put right, but later life casts no doubt on it
        return None
    if earlier.said_at - later.valid_from > _LONG_BEFORE:  # it recalls an older change
        return None
    if candidate.together or _needs_its_own_words(earlier):
        changed *= stated
    if changed < bar:
        return None
    knock_on = verdicts["knock_on"] > verdicts["stated"] + verdicts["implied"]
    return Finding(candidate, "doubted", changed, "knock_on" if knock_on else "suggested")


def _needs_its_own_words(fact: Fact) -> bool:
    """A name, an allergy or an order stands until something is said about that very thing."""
    return fact.critical or fact.topic == "identity" or fact.kind == "instruction"


def _bears_out(later: str, earlier: str) -> bool:
    """Whether the later words hold every name and number of the earlier, and its value.

    The judge takes "my health is good" and "my health is excellent" for one statement. A missed
    confirmation only lets a fact age, while a wrong one lifts doubts and hides a change.
    """
    wanted, said = _details(earlier), {*terms(later), *_details(later)}
    # With no name or number to go by, the value is what an English statement ends on.
    value = [term for term in terms(_TRAILING.sub("", earlier)) if term not in _EMPHASIS][-1:]
    return said.issuperset(wanted or value)


def _details(text: str) -> set[str]:
    """Its names and numbers."""
    names = " ".join(word for word in text.split()[1:] if word[0].isupper())
    return {*terms(names), *_NUMBER.findall(text.replace(",", ""))}


def may_supersede(earlier: Fact, later: Fact) -> bool:
    """A plan has not happened yet, so it can end only another plan."""
    if is_dated(earlier.said_at) != is_dated(later.said_at) and later.said_at < earlier.learned_at:
        return False  # nobody knows which of the two came first
    return (later.kind != "plan" or earlier.kind == "plan") and not _is_hearsay(earlier, later)


def _is_hearsay(earlier: Fact, later: Fact) -> bool:
    """A report may put the user's own word in doubt, but can neither end nor confirm it."""
    return later.basis == "reported" and earlier.basis == "stated"


def _may_outdate(earlier: Fact, later: Fact) -> bool:
    if earlier.locked or "rejected" in (earlier.status, later.status):
        return False
    return later.kind != "passing" or earlier.kind in ("passing", "plan")


def _same_occasion(earlier: Fact, later: Fact) -> bool:
    """ "Ran 5k today", said on two days, tells of two runs."""
    if earlier.kind != "event" or later.valid_from == later.said_at:
        return (
            earlier.expires_at == later.expires_at
            or earlier.kind == "passing"
            or not later.expires_at
        )
    return earlier.valid_from == later.valid_from


def _adds_nothing(new: str, old: str) -> bool:
    """Whether `new` at most swaps a word or two of `old`, and so need not be kept beside it."""
    new_terms, old_terms = set(terms(new)) - _EMPHASIS, set(terms(old))
    added = new_terms - old_terms
    detail = _details(new) - _details(old) - old_terms - _EMPHASIS
    return not detail and len(added) <= min(len(old_terms - new_terms), 2)
