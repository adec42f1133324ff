"""A fact's life up to one moment, as a row of numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from stilltrue.decisions.facts import ANSWERED, CORRECTED
from stilltrue.forecast.wording import Curve, read
from stilltrue.records import BUILT_IN, OWNER, SITTING_GAP, Event, Fact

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
    latest: datetime  # the last thing known of the fact, which may come after that moment


def lifetime(fact: Fact, events: Sequence[Event], now: datetime) -> Lifetime:
    past = [event for event in events if event.at <= now]
    confirmations = [event.at for event in past if event.action in ("confirmed", "locked")]
    confirmed = max([fact.said_at, *confirmations])
    withdrawn = {event.by for event in past if event.action == "withdrawn"}
    challenges = [
        event
        for event in past
        if event.action in _CHANGE and event.at >= confirmed and event.by not in withdrawn
    ]
    if len(past) < len(events) and not challenges:
        fact = replace(
            fact, status="current", confirmed_at=confirmed, valid_to=None, causes=(), outdated_by=()
        )
    elif len(past) == len(events) and fact.status not in _CHANGE:
        challenges = []
    ended = min((event.at for event in challenges), default=None)
    # What is taken back within one sitting was a slip, and says nothing of how life changes.
    lasted = ended is not None and ended - fact.said_at > SITTING_GAP
    curve = read(fact)
    row = (
        fact.said_at.timestamp(),
        confirmed.timestamp(),
        ended.timestamp() if ended else math.inf,
        fact.expires_at.timestamp() if fact.expires_at else math.inf,
        max(_CHANGE[event.action] for event in challenges) if lasted else 0,
        any(map(_is_answer, challenges)),
        curve.began,
        curve.shape,
        curve.scale,
        len(set(confirmations)),
        curve.temporary,
        curve.hedged,
        min((claim.score for claim in fact.claims), default=1),
        fact.author == OWNER,
    )
    latest = max([fact.said_at, *(event.at for event in events)])
    return Lifetime(fact, curve, np.array(row, COLUMNS).tobytes(), latest)


def _is_answer(event: Event) -> bool:
    """An answer says that the fact has ended, and not when."""
    return event.reason in (ANSWERED, CORRECTED) or (event.actor != BUILT_IN and not event.span)
