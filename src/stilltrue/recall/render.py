"""How facts are put to a chat model: dated lines under headings, within a budget of tokens."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from stilltrue.records import Context, Fact
from stilltrue.records.times import day, is_dated
from stilltrue.text.dates import periods
from stilltrue.text.wrappers import HEADINGS

NOTHING = "Nothing is known about the user that bears on this."
STABLE = ("essential", "instructions", "current")
_SHORTEST_LINE = 12


@dataclass
class Sections:
    budget: int
    count_tokens: Callable[[str], int]
    used: int = 0
    facts: set[str] = field(default_factory=set)  # the ids of those shown
    said: set[str] = field(default_factory=set)  # words, in their plain form
    warned: list[str] = field(default_factory=list)  # the ids of those warned of
    _used_by_stable: int = 0
    _overflowed: bool = False
    _lines: dict[str, list[str]] = field(default_factory=dict)
    _groups: dict[str, int] = field(default_factory=dict)  # the place of each one's line
    _sources: dict[str, None] = field(default_factory=dict)

    def has_room(self, share: float = 1.0) -> bool:
        return self.used + _SHORTEST_LINE <= self.budget * share

    @property
    def used_by_stable(self) -> int:
        return self._used_by_stable

    def cost_of_current(self, lines: Iterable[str]) -> int:
        """About what these would take, as the section of current facts."""
        return sum(self.count_tokens(line) + 1 for line in (HEADINGS["current"], *lines))

    def add(
        self, section: str, line: str, sources: Iterable[str], share: float = 1.0, group: str = ""
    ) -> bool:
        """Add the line if the page then fills no more than `share` of the budget.

        For the stable sections only their own lines count, so that no request can change them.
        The lines of a `group` are run together, after its name.
        """
        line = " ".join(line.split())  # a user's line break must not start a heading
        lines, place = self._lines.get(section, []), self._groups.get(group)
        line = f"{group}: {line}" if group and place is None else line
        cost = self.count_tokens(f"- {line}" if place is None else line)
        cost += 0 if lines else self.count_tokens(HEADINGS[section]) + 1
        counted = self._used_by_stable if section in STABLE else self.used
        if counted + cost > self.budget * share or self.used + cost > self.budget:
            self._overflowed = True
            return False
        if place is not None:
            lines[place] += f" {line}"
        else:
            self._groups.update({group: len(lines)} if group else {})
            self._lines[section] = [*lines, line]
        self._sources.update(dict.fromkeys(sources))
        self.used += cost
        self._used_by_stable += cost * (section in STABLE)
        return True

    def reverse(self, section: str) -> None:
        self._lines.get(section, []).reverse()

    def finish(self, anything_known: bool) -> Context:
        if not self._lines:
            cost = self.count_tokens(NOTHING)
            says_so = cost <= self.budget and not (anything_known or self._overflowed)
            text = NOTHING if says_so else ""
            return Context(text, "", text, (), (), cost * says_so)
        return Context(
            text=self._render(HEADINGS),
            stable=self._render(STABLE),
            per_turn=self._render(section for section in HEADINGS if section not in STABLE),
            warnings=tuple(self._lines.get("warnings", ())),
            sources=tuple(self._sources),
            tokens=self.used,
            sections=tuple(section for section in HEADINGS if section in self._lines),
            warned=tuple(self.warned),
        )

    def _render(self, sections: Iterable[str]) -> str:
        present = (section for section in sections if section in self._lines)
        return "\n\n".join("\n- ".join([HEADINGS[name], *self._lines[name]]) for name in present)


def dated(moment: datetime, *notes: str | None) -> str:
    return f"({', '.join([day(moment), *filter(None, notes)])})"


def dateline(fact: Fact, note: str | None = None) -> str:
    """When it was last known to hold. "This week" must keep the date on which it was said."""
    said, confirmed = fact.said_at, fact.confirmed_at
    if confirmed != said and day(confirmed) != day(said) and periods(fact.text, said):
        return dated(said, attribution(fact), note or f"confirmed {day(confirmed)}")
    return dated(confirmed, attribution(fact), note)


def attribution(fact: Fact) -> str | None:
    """Whose word it is, unless it is the user's own."""
    if fact.basis != "reported":
        return fact.speaker
    return f"{'found' if fact.is_finding else 'reported'} by {fact.author}"


def age(fact: Fact, now: datetime) -> str | None:
    if fact.kind == "event" or not is_dated(fact.confirmed_at):
        return None
    days = (now - fact.confirmed_at).days
    units = ((365, "years"), (30, "months"), (7, "weeks"), (1, "days"))
    length = next((f"{days // size} {unit} ago" for size, unit in units if days >= 2 * size), None)
    return f"last confirmed {length or 'in the past two days'}"


def fate(fact: Fact, later: list[str]) -> str:
    if fact.status == "expired" and fact.valid_to:
        return f"ran out on {day(fact.valid_to)}."
    verdict = "may no longer be true" if fact.status == "doubted" else "is no longer true"
    return f"{verdict}. Said later: {'; '.join(later)}" if later else f"{verdict}."
