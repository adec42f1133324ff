"""Generated lives to replay: conversations in order, and which of them ends which statement."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from stilltrue.evaluation.harness import load


@dataclass(frozen=True, slots=True)
class Statement:
    """Something that the data set holds true for a while."""

    id: int
    category: str
    words: str  # the value, by which the fact that carries it is found


@dataclass(frozen=True, slots=True)
class Dialogue:
    """The user's turns on one matter. With both `states` and `ends`, they give a new value."""

    at: datetime
    turns: Sequence[str]
    states: Statement | None = None  # a repeat has the statement that it repeats
    ends: Statement | None = None


@dataclass(frozen=True, slots=True)
class Timeline:
    user: str
    conversations: Sequence[Dialogue]

    def bounds(self) -> tuple[datetime, datetime]:
        """The midnights before the first conversation and after the last."""
        first, last = (self.conversations[n].at.replace(hour=0, minute=0) for n in (0, -1))
        return first, last + timedelta(1)

    def endings(self) -> dict[int, datetime]:
        """When each statement that ends does so, by its id."""
        return {each.ends.id: each.at for each in self.conversations if each.ends}


@dataclass(slots=True)
class _Life:
    """Builds a timeline, keeping track of the statement that holds in each slot."""

    conversations: list[Dialogue] = field(default_factory=list)
    holding: dict[Hashable, Statement] = field(default_factory=dict)

    def say(
        self,
        at: datetime,
        turns: Sequence[str],
        category: str,
        words: str | None,
        slot: Hashable,
        vacates: Hashable = None,
    ) -> None:
        """End what holds in the slot `vacates`, and then put `words`, if any, in `slot`."""
        ends, states = self.holding.pop(vacates, None), None
        if words:
            new = Statement(len(self.conversations), category, words)
            states = self.holding.setdefault(slot, new)
        self.conversations.append(Dialogue(at, turns, states, ends))


def memora(data: Path) -> list[Timeline]:
    """The month's preferences, goals and to-do items: the user's turns flagged to be stored."""
    lives: dict[str, _Life] = defaultdict(_Life)
    for session in load(data / "memora/monthly_sessions.jsonl.gz"):
        if operation := _memora_operation(session):
            turns = [
                turn["message"]
                for turn in session["conversation"]
                if turn["speaker"] == "user_agent" and turn["share_memory"]
            ]
            # Sessions have a date and an order, but no time of day.
            day = datetime.fromisoformat(session["date"]).replace(hour=8, tzinfo=UTC)
            life = lives[session["persona"]]
            earlier_today = sum(each.at >= day for each in life.conversations)
            life.say(day + timedelta(minutes=30 * earlier_today), turns, *operation)
    return [Timeline(user, life.conversations) for user, life in lives.items()]


def _memora_operation(
    session: Mapping[str, Any],
) -> tuple[str, str | None, Hashable, Hashable] | None:
    """The category, words, slot and vacated slot of a session, if it is of a kind that we use."""
    category, operation = session["session_type"], session["operation"]
    details = session["operation_details"]
    if category == "goal":
        slot, changed = details["subcategory"], details.get("old_value") != details["item"]
        return category, f"{details['item']:,}", slot, slot if changed else None
    # What has been read or watched stays so: those would be easy negatives.
    if category == "preference" and not details["subcategory"].startswith("already_"):
        words, group = details["item"], details["subcategory"]
    elif category == "activity" and details.get("category") == "todo_list":
        words, group = details["item"]["description"], "to-do"
        category = group
    else:
        return None
    vacated = None if operation == "add" else (group, details.get("old_item", words))
    return category, None if operation == "delete" else words, (group, words), vacated


_SENTENCES = {
    "employment_status": "I am {}",
    "industry": "I work in the {} industry",
    "company_name": "I work at {}",
    "job_title": "My job title is {}",
    "monthly_income": "My monthly income is {}",
    "savings_amount": "I have {} in savings",
    "physical_health": "My physical health is {}",
    "physical_chronic_conditions": "I suffer from {}",
    "mental_health": "My mental health is {}",
    "mental_chronic_conditions": "I struggle with {}",
}
_BLANK = ("", "n/a", "none")


def halumem(data: Path) -> list[Timeline]:
    """Each persona's dated career and health fields, each put into one fixed sentence."""
    starts = load(data / "halumem/stages/stage3_3_init_events.jsonl.gz")
    arcs = load(data / "halumem/stages/stage3_1_narrative_arc.jsonl.gz")
    return [_halumem_life(start, arc) for start, arc in zip(starts, arcs, strict=True)]


def _halumem_life(start: Mapping[str, Any], arc: Mapping[str, Any]) -> Timeline:
    life = _Life()
    for date, fields in sorted(_halumem_states(start, arc), key=lambda state: state[0]):
        at = datetime.fromisoformat(date).replace(hour=12, tzinfo=UTC)
        for name, sentence in _SENTENCES.items():
            if name not in fields:
                continue
            value = "" if str(fields[name]).lower() in _BLANK else str(fields[name])
            old = life.holding[name].words if name in life.holding else ""
            if value.lower() == old.lower():
                continue
            text = sentence.format(value) + " now" * bool(old)
            if not value:
                text = "It is no longer true that " + sentence.replace("My", "my").format(old)
            life.say(at, [f"{text}."], name, value, name, vacates=name)
    return Timeline(start["uuid"], life.conversations)


def _halumem_states(
    start: Mapping[str, Any], arc: Mapping[str, Any]
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for event in start["event_list"]:
        for fields in event.get("initial_dynamic", {}).values():
            yield event["event_time"], fields
    for event in arc["narrative_arc"]["career_events"]:
        for stage in event["stages"]:
            for update in stage["dynamic_updates"]:
                yield stage["time_point"], update["after_dynamic"]
