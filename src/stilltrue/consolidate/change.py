"""The second stage: judge each pair, and choose between leaving, doubting and superseding."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from stilltrue.consolidate.candidates import Candidate
from stilltrue.models.labels import VERDICTS
from stilltrue.models.local import Models
from stilltrue.records import Fact, Stages
from stilltrue.records.reasons import Code
from stilltrue.records.times import is_dated
from stilltrue.text.plain import plain
from stilltrue.text.terms import counts, terms

SUPERSEDE = 0.8
DOUBT = 0.5
DOUBT_IN_ONE_SITTING = 0.97  # life seldom changes between two turns without a word about it
# What each sign adds to the judge's log odds of a change. In a full memory more pairs are
# judged, and more of them look like changes by chance.
PRIOR, LINK, NEWS, DEPENDENT, ANNOUNCED, FULL = -2.1, 6.5, 0.75, 1.0, 1.5, -0.45
CONFIRM = 0.8
SURE_LINK = 0.55

Outcome = Literal["repeats", "supports", "doubted", "superseded"]
_ANNOUNCES = re.compile(
    r"\b(?:(?:switched|changed|upgraded|moved|migrated) (?:over |back )?(?:to|from)|replaced|sold"
    r"|quit|gave up|stopped|ended|cancell?ed|no longer|any ?more)\b",
    re.IGNORECASE,
)
_FRAME = re.compile(r"(?:my|our) (?:\w+ ){1,3}?(?:is|are) |i \w+ (?:at|in|for|from|with) ")
_NOW = re.compile(r"\b(?:now|nowadays|these days)\b")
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
    reason: str = ""  # where there is more to say than the code does


def judge(
    models: Models, new: Fact, candidates: list[Candidate], stages: Stages, bar: float = DOUBT
) -> list[Finding]:
    """`bar` is the chance of change that raises a doubt."""
    findings, open_pairs = [], []
    for candidate in candidates:
        earlier, later = (candidate.fact, new) if candidate.is_earlier else (new, candidate.fact)
        if plain(earlier.text) == plain(later.text):
            if _same_occasion(earlier, later):
                findings.append(Finding(candidate, "repeats", 1.0))
        elif _may_outdate(earlier, later) or candidate.similarity > 0.6:
            open_pairs.append((candidate, earlier, later))
    if not stages.judge:
        linked = (candidate for candidate, *_ in open_pairs if candidate.link >= SURE_LINK)
        return findings + [Finding(each, "doubted", each.link, "suggested") for each in linked]
    if open_pairs:
        shares = models.judge.classify([(a.text, b.text) for _, a, b in open_pairs]).tolist()
        for (candidate, earlier, later), row in zip(open_pairs, shares, strict=True):
            verdicts = dict(zip(VERDICTS, row, strict=True))
            if _figures_differ(earlier.text, later.text) or _gives_new_value(
                earlier.text, later.text
            ):
                # The judge tends to take the same sentence with a new value for a repeat.
                verdicts["implied"] += verdicts["repeat"]
                verdicts["repeat"] = 0.0
            if not stages.knock_on:
                verdicts["knock_on"] = 0.0
            if finding := _decide(candidate, earlier, later, verdicts, bar):
                findings.append(finding)
    return findings


def _decide(
    candidate: Candidate, earlier: Fact, later: Fact, verdicts: dict[str, float], bar: float
) -> Finding | None:
    if verdicts["repeat"] >= CONFIRM and _same_occasion(earlier, later):
        if not (candidate.unwanted or _bears_out(later.text, earlier.text)):
            return None
        old, new = (earlier, later) if candidate.is_earlier else (later, earlier)
        same = candidate.similarity > 0.7 and _adds_nothing(new.text, old.text)
        if not (same or candidate.unwanted) and _is_hearsay(earlier, later):
            return None
        return Finding(candidate, "repeats" if same else "supports", verdicts["repeat"])
    if not _may_outdate(earlier, later):
        return None
    stated, unstated = verdicts["stated"], verdicts["implied"] + verdicts["knock_on"]
    announced = candidate.link >= SURE_LINK and bool(_ANNOUNCES.search(later.text))
    changed = _chance_of_change(candidate, verdicts, announced)
    outright = stated >= 0.5 or (announced and stated > 2 * unstated)
    if outright and changed >= SUPERSEDE and may_supersede(earlier, later):
        return Finding(candidate, "superseded", changed, "replaced")
    if earlier.kind == "instruction" and later.kind != "instruction":
        return None  # an order stands until it is taken back, whatever else changes
    if changed < bar + (DOUBT_IN_ONE_SITTING - bar) * candidate.together:
        return None
    if candidate.rests_on:
        reason = f"knock-on: it depends on {candidate.rests_on}, which has changed"
        return Finding(candidate, "doubted", changed, "knock_on", reason)
    if verdicts["knock_on"] > stated + verdicts["implied"]:
        return Finding(candidate, "doubted", changed, "knock_on")
    return Finding(candidate, "doubted", changed, "suggested")


def _chance_of_change(candidate: Candidate, verdicts: dict[str, float], announced: bool) -> float:
    changed = verdicts["stated"] + verdicts["implied"] + verdicts["knock_on"]
    log_odds = (
        math.log((changed + 1e-6) / (verdicts["compatible"] + verdicts["repeat"] + 1e-6))
        + PRIOR
        # Two wordings of one thing may differ in a value without being linked.
        + LINK * max(candidate.link, candidate.similarity - 0.1)
        + NEWS * candidate.news
        + DEPENDENT * bool(candidate.rests_on)
        + ANNOUNCED * announced
        + FULL * candidate.fullness
    )
    return 1 / (1 + math.exp(-log_odds))


def _figures_differ(earlier: str, later: str) -> bool:
    """Whether they count the same thing, and get different numbers."""
    before, after = counts(earlier), counts(later)
    return any(before[thing].isdisjoint(after[thing]) for thing in before.keys() & after.keys())


def _gives_new_value(earlier: str, later: str) -> bool:
    """As in "my health is good", and then "my health is excellent now"."""
    frame = _FRAME.match(plain(earlier))
    same_frame = frame and plain(later).startswith(frame[0])
    return bool(same_frame and _NOW.search(later)) and not _bears_out(later, earlier)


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
