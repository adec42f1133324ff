"""The stable part of a context: safety, instructions, and the core of the user's present life."""

from collections.abc import Iterable

from stilltrue.recall.lines import Lines
from stilltrue.recall.render import Sections
from stilltrue.recall.request import Rated, Ratings
from stilltrue.state.fact_table import CURRENT, DOUBTED

MOST_TOKENS = 330
# Shares of the budget: for instructions, for all of the profile, and for a state that fits whole.
INSTRUCTIONS, PROFILE, WHOLE_STATE = 0.25, 0.3, 0.55
_BESIDE_INSTRUCTIONS = 0.25  # of the profile's room, which the core gets however many they are
CORE = 0.15  # the probability from which a fact may be part of the core
_MOST_MISFITS, _SHORTEST_FACT = 4, 8
_GROUPS = {
    "Self": "identity outlook beliefs sexuality legal money",
    "Home": "home housing climate local household",
    "People": "partner family social pets",
    "Work": "work workplace school project",
    "Health": "health allergy diet exercise",
    "Routine": "schedule commute travel activity",
    "Things": "vehicle devices belongings",
    "Likes": "hobby taste style",
}
_GROUP_OF = {topic: group for group, topics in _GROUPS.items() for topic in topics.split()}


def add_essentials(ratings: Ratings, lines: Lines) -> None:
    table, current = ratings.table, ratings.status == CURRENT
    critical = table["critical"] & table["owners"] & (current | (ratings.status == DOUBTED))
    rank = table["critical"] - 2.0 * table["reported"]  # no report stands above the user's word
    for each in ratings.best(critical | (table["locked"] & current), rank):
        if each.fact.status == "doubted":
            lines.outdated("essential", each)
        elif each.fact.is_finding and not each.fact.locked:
            lines.related(each)
        elif each.critical or not each.sensitive:
            lines.lasting("essential", each.fact)
        elif each.allowed:
            lines.related(each)


def add_profile(ratings: Ratings, lines: Lines, page: Sections) -> None:
    table = ratings.table
    everyday = (ratings.status == CURRENT) & table["owners"] & ~table["sensitive"]
    most = MOST_TOKENS / max(page.budget, 1)

    def unshown(rated: Iterable[Rated]) -> Iterable[Rated]:
        """An agent's finding is not the user's word, and is no part of the profile."""
        return (e for e in rated if e.fact.id not in page.facts and not e.fact.is_finding)

    def fill(section: str, rated: Iterable[Rated], share: float) -> None:
        misfits = 0
        for each in unshown(rated):
            group = _GROUP_OF[each.fact.topic] if section == "current" else ""
            misfits += not lines.lasting(section, each.fact, share, group)
            if misfits > _MOST_MISFITS:
                return

    fill("instructions", ratings.best(everyday & table["instruction"]), min(INSTRUCTIONS, most))
    state, whole = everyday & ~table["instruction"], min(WHOLE_STATE, most)
    room = whole * page.budget - page.used_by_stable
    if state.sum() * _SHORTEST_FACT <= room and room >= page.cost_of_current(
        lines.brief(each.fact) for each in unshown(ratings.best(state))
    ):
        fill("current", ratings.best(state, table["standing"]), 1.0)
        return
    share = min(PROFILE, most)
    share = max(share, page.used_by_stable / max(page.budget, 1) + share * _BESIDE_INSTRUCTIONS)
    fill("current", ratings.best(state & (table["standing"] >= CORE), table["standing"]), share)
