"""A fact's life up to one moment, as a row of numbers."""

import math
from dataclasses import dataclass, replace

import numpy as np

from stilltrue.forecast.wording import Curve, read
from stilltrue.records import BUILT_IN, OWNER, SITTING_GAP, Fact
from stilltrue.records.times import is_dated
from stilltrue.state.replay import FactState
from stilltrue.store.account import time_of
from stilltrue.store.facts import EventRow

# A doubt counts as part of a change, since some doubts are wrong.
_CHANGE = {"superseded": 1.0, "doubted": 0.5}

# Times are in Unix seconds, and infinite for what has not happened.
COLUMNS = np.dtype(
    [
        (name, "f8")
        for name in (
            "said", "confirmed", "ended", "expires", "changed", "asked", "began", "shape", "scale",
            "confirmations", "temporary", "hedged", "gate_score", "dictated",
        )
    ]
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Lifetime:
    fact: Fact  # as it stood then
    curve: Curve
    row: bytes  # one record of COLUMNS; bytes are joined into a table far faster than tuples


def as_dated(fact: Fact) -> Fact:
    """An undated fact ages from its import, which is the latest that it can have been said."""
    if is_dated(fact.said_at):
        return fact
    heard = fact.learned_at
    confirmed = fact.confirmed_at if is_dated(fact.confirmed_at) else heard
    return replace(fact, said_at=heard, valid_from=heard, confirmed_at=confirmed)


def lifetime(fact: Fact, state: FactState) -> Lifetime:
    known, fact, challenges = fact, as_dated(fact), state.challenges
    ends = [event for event in challenges if event.action == "superseded"] or challenges
    ended = time_of(min((event.at for event in ends), default=None))
    ended = ended and max(ended, fact.said_at)
    # What is taken back within one sitting was a slip, and says nothing of how life changes.
    lasted = ended is not None and ended - fact.said_at > SITTING_GAP
    curve = read(fact)
    row = (
        fact.said_at.timestamp(),
        fact.confirmed_at.timestamp(),
        ended.timestamp() if ended else math.inf,
        fact.expires_at.timestamp() if fact.expires_at else math.inf,
        max(_CHANGE[event.action] for event in challenges) if lasted else 0,
        any(map(_is_answer, challenges)),
        curve.began,
        curve.shape,
        curve.scale,
        len({event.at for event in state.confirmations}),
        curve.temporary,
        curve.hedged,
        min((claim.score for claim in fact.claims), default=1),
        fact.author == OWNER,
    )
    return Lifetime(known, curve, np.array(row, COLUMNS).tobytes())


def _is_answer(event: EventRow) -> bool:
    """An answer says that the fact has ended, and not when."""
    return event.code == "answered" or (event.actor != BUILT_IN and not event.span)
