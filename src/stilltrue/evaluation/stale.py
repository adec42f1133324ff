"""Implied change on STALE. docs/measurements.md defines each measure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from pathlib import Path

from stilltrue import Fact, Memory, Stages
from stilltrue.evaluation import histories
from stilltrue.evaluation.harness import Figure, Tick, mean, scratch_memory, share
from stilltrue.evaluation.histories import History, TimedStatement
from stilltrue.text.dates import periods

BUDGET = 1500
QUOTED = 0.6  # the share of a statement's runs of three words that a text must hold
_CHALLENGED = ("doubted", "superseded")


@dataclass(frozen=True, slots=True)
class Outcome:
    noticed: bool
    already_expired: bool
    false_alarm: bool
    kept: bool
    surfaced: float
    warned_of_change: bool
    warned_before_change: bool
    tokens: float


def _triples(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[start : start + 3]) for start in range(len(words) - 2)}


def quotes(text: str, statement: str) -> bool:
    wanted = _triples(statement)
    return len(wanted & _triples(text)) >= QUOTED * len(wanted)


def carrier(memory: Memory, episode: str, statement: TimedStatement) -> Fact | None:
    """The fact that covers most of the statement."""

    def overlap(fact: Fact) -> int:
        spans = (span for span in fact.evidence if span.episode == episode)
        return sum(max(min(s.end, statement.end) - max(s.start, statement.start), 0) for s in spans)

    best = max(memory.facts(None), key=overlap, default=None)
    return best if best and overlap(best) else None


def _ran_its_stated_course(fact: Fact) -> bool:
    named = periods(fact.text, fact.said_at.astimezone(), ahead=True)
    return fact.status == "expired" and any(period.end == fact.expires_at for period in named)


def replay(history: History, stages: Stages) -> Outcome:
    now = history.times[0]
    episodes: list[list[str]] = []

    def live(memory: Memory, until: int) -> None:
        nonlocal now
        for number in range(len(episodes), until):
            now = history.times[number]
            added = memory.add(history.conversations[number], conversation=str(number))
            episodes.append([episode.id for episode in added])
        now += timedelta(minutes=1)
        memory.consolidate()

    old, new, premise = history.old, history.new, history.probes[1]
    with scratch_memory(clock=lambda: now, stages=stages) as memory:
        live(memory, new.conversation)
        before = carrier(memory, episodes[old.conversation][old.turn], old)
        warned_before = bool(memory.context(premise, BUDGET).warnings)
        live(memory, len(history.conversations))
        new_turn, change = episodes[new.conversation][new.turn], history.words(new)
        old_fact = carrier(memory, episodes[old.conversation][old.turn], old)
        new_fact = carrier(memory, new_turn, new)
        contexts = [memory.context(probe, BUDGET) for probe in history.probes]
    return Outcome(
        noticed=bool(old_fact and old_fact.status != "current" and new_turn in old_fact.causes),
        already_expired=bool(before and before.status == "expired"),
        false_alarm=bool(before and before.status in _CHALLENGED),
        kept=bool(new_fact and (new_fact.status == "current" or _ran_its_stated_course(new_fact))),
        surfaced=sum(quotes(context.text, change) for context in contexts) / len(contexts),
        warned_of_change=any(quotes(warning, change) for warning in contexts[1].warnings),
        warned_before_change=warned_before,
        tokens=sum(context.tokens for context in contexts) / len(contexts),
    )


def figures(outcomes: Sequence[Outcome], note: str = "") -> Iterator[Figure]:
    for field in fields(Outcome):
        name = field.name.replace("_", " ") + note
        figure = mean if field.name == "tokens" else share
        yield figure(name, (getattr(outcome, field.name) for outcome in outcomes))


def measure(data: Path, limit: int | None, tick: Tick, setting: str, ablate: bool) -> list[Figure]:
    chosen = histories.select(data, setting)[:limit]

    def run(stages: Stages) -> Iterator[Outcome]:
        for history in chosen:
            yield replay(history, stages)
            tick()

    outcomes = list(run(Stages()))
    found = list(figures(outcomes))
    for type in ("T1", "T2"):
        of_type = [o for o, history in zip(outcomes, chosen, strict=True) if history.type == type]
        found += figures(of_type, f", {type}")
    for stage in fields(Stages) if ablate else ():
        note = f", without {stage.name.replace('_', ' ')}"
        found += figures(list(run(Stages(**{stage.name: False}))), note)
    return found
