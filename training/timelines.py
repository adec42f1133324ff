"""Read the timelines: one person's facts in order, what each ends, and requests at the end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import corpus
from corpus import CHANGES, CODES, Statement

from stilltrue.models.labels import KINDS, TOPICS, WHOSE

_FACT = re.compile(r"(\d+) (\w+) (\w+) (\w+)( \*)? \| ([^|]+)(?:\|(.*))?")
_MARK = re.compile(r"([SIKR])(\d+)")
HELD_OUT = 7  # one timeline in so many, for fitting thresholds


@dataclass(frozen=True)
class Entry:
    number: int
    statement: Statement
    day: int
    core: bool
    marks: dict[int, str]  # a verdict on each earlier fact that it bears on


@dataclass(frozen=True)
class Request:
    text: str
    needed: tuple[int, ...]
    assumed: tuple[int, ...]


@dataclass
class Timeline:
    title: str
    for_fitting: bool = False
    facts: list[Entry] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)

    @property
    def held_out(self) -> bool:
        return self.for_fitting or int(corpus.key(self.title), 16) % HELD_OUT == 0

    @property
    def ended(self) -> set[int]:
        return {n for fact in self.facts for n, verdict in fact.marks.items() if verdict in CHANGES}

    def steps(self) -> Iterator[tuple[Entry, list[Entry]]]:
        """Each fact, with the earlier ones that still held or that it marks."""
        ended: set[int] = set()
        for place, fact in enumerate(self.facts):
            earlier = self.facts[:place]
            yield fact, [e for e in earlier if e.number not in ended or e.number in fact.marks]
            ended |= {n for n, verdict in fact.marks.items() if verdict in CHANGES}


def load() -> list[Timeline]:
    found: list[Timeline] = []
    day = 0
    for path, line in corpus.lines("timelines"):
        if line[0] == "#":
            found.append(Timeline(line[1:].strip(), path.stem.startswith("fitting")))
        elif line[0] == "@":
            day = int(line.split()[1])
        elif line[0] == "?":
            text, *lists = [*line[1:].split("|"), "", ""][:3]
            known = {fact.number for fact in found[-1].facts}
            needed, assumed = (
                tuple(n for n in map(int, re.findall(r"\d+", each)) if n in known) for each in lists
            )
            found[-1].requests.append(Request(text.strip(), needed, assumed))
        else:
            corpus.require(parts := _FACT.fullmatch(line), path, line)
            number, kind, topic, whose, core, text, marked = parts.groups("")
            corpus.require(kind in KINDS and whose in WHOSE, path, line)
            statement = Statement(text.strip(), topic if topic in TOPICS else None, (), kind, whose)
            marks = {int(n): CODES[code] for code, n in _MARK.findall(marked)}
            found[-1].facts.append(Entry(int(number), statement, day, bool(core), marks))
    return found
