"""Pairs that teach a little geography: a home town, then a remark on the surroundings."""

import random

import corpus
from corpus import Pair, Statement

_TAGS = {"desert": "hot_dry", "tropical": "humid", "snowy": "cold", "coastal": "coastal"}


def pairs(count: int) -> list[Pair]:
    """About half are changes: the remark cannot be true of that place."""
    places, remarks = corpus.table("places"), corpus.table("remarks")
    homes = [text for kind, text in remarks if kind == "home"]
    cues = [(kind, text) for kind, text in remarks if kind != "home"]
    found: list[Pair] = []
    while len(found) < count:
        (place, possible), (kind, text) = random.choice(places), random.choice(cues)
        changed = kind != "away" and kind not in possible.split()
        if changed and random.random() < 0.55:
            continue
        earlier = Statement(random.choice(homes).format(place), "home")
        implies = (_TAGS[kind],) if kind in _TAGS else ()
        later = Statement(text, None if kind == "away" else "climate", implies)
        found.append(Pair(earlier, later, "implied" if changed else "compatible"))
    return found
