"""Read the model-written corpus. Run it to check every file and print the counts."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from stilltrue.models.exchange import Exchange
from stilltrue.models.labels import IMPLICATIONS, KINDS, TOPICS, WHOSE
from stilltrue.text.plain import plain

ROOT = Path(__file__).parent / "corpus"
CODES = {"C": "compatible", "R": "repeat", "S": "stated", "I": "implied", "K": "knock_on"}
CHANGES = ("stated", "implied", "knock_on")
_MARK = re.compile(r"\{\{(\w+) (\w+)(?: (\w+))?\s*\|(.*?)\}\}", re.DOTALL)


@dataclass(frozen=True)
class Statement:
    text: str
    topic: str | None = None
    implies: tuple[str, ...] = ()
    kind: str | None = None
    whose: str | None = None


@dataclass(frozen=True)
class Pair:
    earlier: Statement
    later: Statement
    verdict: str


@dataclass(frozen=True)
class Message:
    text: str
    marks: tuple[tuple[int, int, Statement], ...] = ()
    file: str = ""


def key(text: str) -> str:
    """The short name by which `judged/` refers to a statement."""
    return hashlib.sha256(plain(text).encode()).hexdigest()[:10]


def held_out(text: str) -> bool:
    """One example in twenty is kept from training, for validation and calibration."""
    return int(key(text), 16) % 20 == 0


def lines(folder: str) -> Iterator[tuple[Path, str]]:
    for path in sorted((ROOT / folder).glob("*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.strip():
                yield path, line.strip()


def require(condition: object, path: Path, line: str) -> None:
    if not condition:
        raise ValueError(f"{path.name}: cannot read {line!r}")


def pairs() -> list[Pair]:
    found, side, head = [], "", Statement("")
    for path, line in lines("changes"):
        labels, _, text = line.partition(" | ")
        code, topic, *tags = [*labels.split(), ""]
        implies = tuple(tag[1:] for tag in tags if tag)
        require(text and topic in TOPICS and set(implies) <= set(IMPLICATIONS), path, line)
        statement = Statement(text, topic, implies)
        if code in ("OLD", "NEW"):
            side, head = code, statement
            continue
        require(code in CODES, path, line)
        earlier, later = (head, statement) if side == "OLD" else (statement, head)
        found.append(Pair(earlier, later, CODES[code]))
    return found


def judged(statements: list[Statement]) -> list[Pair]:
    """Pairs that the first stage flagged, and that were then labelled."""
    known = {key(statement.text): statement for statement in statements}
    rows = (line.split() for _, line in lines("judged"))
    return [Pair(known[a], known[b], CODES[c]) for a, b, c in rows if a in known and b in known]


def table(name: str) -> list[tuple[str, str]]:
    rows = (line.partition(" | ") for path, line in lines("tables") if path.stem == name)
    return [(left, right) for left, _, right in rows]


def messages() -> list[Message]:
    found = []
    for path, line in lines("messages"):
        source, text, marks, cursor = line.replace("\\n", "\n"), "", [], 0
        for mark in _MARK.finditer(source):
            kind, topic, whose, words = mark.groups()
            kind, whose = kind.replace("rule", "instruction"), whose or "me"
            require(kind in (*KINDS, "forget") and topic in TOPICS and whose in WHOSE, path, line)
            text += source[cursor : mark.start()]
            statement = Statement(words, topic, kind=kind, whose=whose)
            marks.append((len(text), len(text) + len(words), statement))
            text, cursor = text + words, mark.end()
        found.append(Message(text + source[cursor:], tuple(marks), path.stem))
    return found


def marked(turns: list[str]) -> list[Message]:
    """Those of these public messages that `marked/` has marks for."""
    known, found = {key(turn): " ".join(turn.split()) for turn in turns}, []
    for _, line in lines("marked"):
        name, *fields = line.split(" | ")
        if text := known.get(name):
            marks = [
                (int(a), int(b), Statement(text[int(a) : int(b)], topic, kind=kind, whose=whose))
                for a, b, kind, topic, whose in map(str.split, fields)
            ]
            found.append(Message(text, tuple(marks), "advice"))
    return found


def labelled(folder: str, labels: Collection[str] | None = None) -> list[tuple[str, str]]:
    """Lines whose label is their file's name, up to any hyphen."""
    found = []
    for path, line in lines(folder):
        found.append((path.stem.partition("-")[0], line))
        require(labels is None or found[-1][0] in labels, path, line)
    return found


def replayed(fitting: bool) -> list[Pair]:
    """The pipeline's own pairs. Every third life fits the decision; the rest train the judge."""
    found = list(lines("replayed"))
    set_apart = sorted({path for path, _ in found})[::3]
    rows = (line.split(" | ") for path, line in found if (path in set_apart) == fitting)
    return [Pair(Statement(a), Statement(b), CODES[code]) for code, a, b in rows]


def checked() -> list[tuple[str, str, str]]:
    """A turn's key, a code and the sentence that was written for that turn."""
    found = []
    for path, line in lines("checked"):
        labels, _, text = line.partition(" | ")
        require(text and labels[-2:] in (" K", " T", " N"), path, line)
        found.append((labels[:-2], labels[-1], text))
    return found


def claims() -> list[tuple[Exchange, str, str]]:
    """Each claim's exchange, its code and its words."""
    found, before, exchange = [], {}, Exchange("")
    for path, line in lines("claims"):
        code, _, text = line.partition(" | ")
        require(code in ("P", "B", "E", "Y", "K", "T", "N") and text, path, line)
        if code in "PB":
            before[code] = text
        elif code == "E":
            turn = text.replace(" || ", " ").replace("\\n", " ")
            exchange = Exchange(turn, before.pop("B", ""), before.pop("P", ""))
        else:
            found.append((exchange, code, text))
    return found


if __name__ == "__main__":
    print("pairs", Counter(pair.verdict for pair in pairs()))
    print("judged", Counter(line.split()[2] for _, line in lines("judged")))
    print("messages", Counter("marked" if m.marks else "unmarked" for m in messages()))
    print("claims", Counter(code for _, code, _ in claims()))
