"""Pairs made from tables, which teach what small models do not know: places and products."""

import random
import re

import corpus
from corpus import Pair, Statement

_TAGS = {"desert": "hot_dry", "tropical": "humid", "snowy": "cold", "coastal": "coastal"}
_SWITCHES = (
    "I switched to {}", "switched to {}", "I've switched to {}", "I moved over to {}",
    "I changed to {} last week", "Finally switched over to {}", "I just swapped to {}",
    "I went back to {}", "I upgraded to {}", "I've gone over to {} now", "made the jump to {}",
)  # fmt: skip
_NO_SWITCHES = (
    "My sister switched to {}", "My boss just moved over to {}", "I almost switched to {}",
    "A friend of mine has gone over to {}", "I tried {} once", "I saw an ad for {}",
)  # fmt: skip
_NEAR = (-8, -4, -2, -1, 1, 2, 4, 8)


def rivals(count: int) -> list[Pair]:
    """A switch ends the earlier choice only if the two are of one kind."""
    kinds = [(uses.split("; "), names.split(", ")) for uses, names in corpus.table("rivals")]
    found = []
    for place in random.choices(range(len(kinds)), k=count):
        (uses, names), draw = kinds[place], random.random()
        # Neighbours in the table are of one field, and so the easiest to confuse.
        other_uses, other_names = kinds[(place + random.choice(_NEAR)) % len(kinds)]
        use, (old, new), other = (
            random.choice(uses),
            random.sample(names, 2),
            random.choice(other_names),
        )
        jobs = [each for each in uses if len(each.split()) > 3]
        if draw < 0.25:
            later, verdict = random.choice(other_uses).format(other), "compatible"
        elif draw < 0.48:
            later, verdict = _told(_SWITCHES, other, other_uses), "compatible"
        elif draw < 0.54:
            later, verdict = _told(_NO_SWITCHES, new, uses), "compatible"
        elif draw < 0.7 and jobs:  # another does the very job
            use, later, verdict = random.choice(jobs), random.choice(jobs).format(new), "implied"
        else:
            later, verdict = _told(_SWITCHES, new, uses), "stated"
        found.append(Pair(Statement(use.format(old)), Statement(later), verdict))
    return found


def _told(forms: tuple[str, ...], name: str, uses: list[str]) -> str:
    told = random.choice(forms).format(f"a {name}" if "a {}" in uses[0] else name)
    return re.sub(r"^I\b", "We", told) if uses[0].startswith("We") else told


def values(count: int) -> list[Pair]:
    """A new value ends the old one only where there can be but one."""
    rows = []
    for forms, names in corpus.table("values"):
        many, _, forms = forms.partition(": ")
        lists = [list(filter(None, part.strip().split("; "))) for part in forms.split(" > ")]
        rows += [(many == "many", *lists, names.split(", "))] * (1 + len(lists[1]) // 2)
    found = []
    for many, frames, changes, asides, names in random.choices(rows, k=count):
        frame, (old, new), draw = random.choice(frames), random.sample(names, 2), random.random()
        if changes and "{}" in frame and random.random() < 0.3:  # a fact is often told as news
            verdict, value = ("repeat", old) if draw < 0.25 else ("stated", new)
            news = random.choice(changes).format(old)
            found.append(Pair(Statement(news), Statement(frame.format(value)), verdict))
            continue
        if draw < 0.1:
            later, verdict = random.choice(frames if changes else [frame]).format(old), "repeat"
        elif asides and draw < 0.4:
            later, verdict = random.choice(asides).format(new), "compatible"
        elif changes and (draw < 0.7 or "{}" not in frame):
            later, verdict = random.choice(changes).format(new), "stated"
        else:
            later = frame.format(new) + random.choice(["", "", " now"] if not many else [""])
            verdict = "compatible" if many else "stated"
        found.append(Pair(Statement(frame.format(old)), Statement(later), verdict))
    return found


def places(count: int) -> list[Pair]:
    """A home town, then a remark on the surroundings, which may be impossible there."""
    towns, remarks = corpus.table("places"), corpus.table("remarks")
    homes = [text for kind, text in remarks if kind == "home"]
    cues = [(kind, text) for kind, text in remarks if kind != "home"]
    found: list[Pair] = []
    while len(found) < count:
        (place, possible), (kind, text) = random.choice(towns), random.choice(cues)
        changed = kind != "away" and kind not in possible.split()
        if changed and random.random() < 0.55:
            continue
        earlier = Statement(random.choice(homes).format(place), "home")
        implies = (_TAGS[kind],) if kind in _TAGS else ()
        later = Statement(text, None if kind == "away" else "climate", implies)
        found.append(Pair(earlier, later, "implied" if changed else "compatible"))
    return found
