"""Requests, and the statements that each needs or takes for granted, from every source."""

import random
import re
from dataclasses import dataclass, field
from pathlib import Path

import corpus
import exchanges
import public
import timelines
from corpus import CHANGES, Message, Pair

from stilltrue.text.plain import sentences
from stilltrue.text.statements import speaks_of_oneself

LONGEST = 600  # characters of a statement


@dataclass(frozen=True)
class Ask:
    """Each label is by a statement's place in the scene. One that is missing is not known."""

    text: str
    needs: dict[int, float]
    assumes: dict[int, float] = field(default_factory=dict)
    impersonal: float | None = None
    recalls: float | None = None  # whether it asks for what was said before

    @property
    def presumes(self) -> float | None:
        """Whether it takes something about the user for granted."""
        labels = set(self.assumes.values())
        # Beside one statement, a clear no is a look-alike. Among many, it says less.
        denied = labels == {0.0} and (len(self.assumes) == 1 or self.impersonal)
        return 1.0 if 1.0 in labels else 0.0 if denied else None


@dataclass(frozen=True)
class Scene:
    """What one person has said, and what they might ask."""

    statements: list[str]
    asks: list[Ask]
    held_out: bool
    core: list[bool] = field(default_factory=list)


@dataclass(frozen=True)
class Needs:
    lives: list[Scene]
    groups: list[Scene]
    public: list[Scene]
    mined: list[Scene]  # their labels are guesses, good for ranking alone
    chatter: list[str]  # turns that speak of the user, and give no fact
    tasks: list[str]  # requests that do not
    recalling: list[str]
    general: list[Ask]  # short requests, known only to be impersonal or not


def load(data: Path, pairs: list[Pair], messages: list[Message]) -> Needs:
    openings = (chat[0].turn for chat in exchanges.sharegpt(data)[exchanges.SET_ASIDE :] if chat)
    quiet = {turn.exchange.turn for turn in exchanges.written() if not turn.facts}
    return Needs(
        lives=[_life(timeline) for timeline in timelines.load() if timeline.facts],
        groups=groups(),
        public=_stale(data) + longmemeval(data),
        mined=_changes(pairs) + _asides(messages),
        chatter=sorted(text for text in quiet if len(text) < LONGEST and speaks_of_oneself(text)),
        tasks=[text[:LONGEST] for text in openings if not speaks_of_oneself(text)],
        recalling=[line for _, line in corpus.lines("recalling")],
        general=[
            Ask(line, {}, {}, float(kind == "impersonal"), 0.0)
            for kind in ("impersonal", "personal")
            for _, line in corpus.lines(kind)
        ],
    )


def _life(timeline: timelines.Timeline) -> Scene:
    numbers, ended = [fact.number for fact in timeline.facts], timeline.ended
    asks = []
    for request in timeline.requests:
        named = {*request.needed, *request.assumed}
        needs, assumes = {}, {}
        for place, number in enumerate(numbers):
            # The labels say whether a true fact is needed, and whether an ended one is assumed.
            if number in named or number not in ended or not named:
                needs[place] = float(number in named)
            if number not in request.needed:
                assumes[place] = float(number in request.assumed)
        asks.append(
            Ask(request.text, needs, assumes, float(not named), None if request.needed else 0.0)
        )
    texts = [fact.statement.text for fact in timeline.facts]
    return Scene(texts, asks, timeline.held_out, [fact.core for fact in timeline.facts])


def groups() -> list[Scene]:
    # A line that needs a fact may take it for granted too, and one that does not may be personal.
    labels = {"Y": (1.0, 0.1, 0.0), "A": (1.0, 1.0, 0.0), "N": (0.0, 0.0, None)}
    labels["P"] = (1.0, 0.0, 0.0)
    found: list[Scene] = []
    for _, line in corpus.lines("needs"):
        code, _, text = line.partition(" ")
        if code == "F" and text:
            found.append(Scene([text], [], int(corpus.key(text), 16) % 12 == 0))
        elif code in labels and text and found:
            needs, assumes, impersonal = labels[code]
            found[-1].asks.append(Ask(text, {0: needs}, {0: assumes}, impersonal, 0.0))
    # Few groups set a premise beside its look-alikes, so those are seen more often.
    contrasts = [s for s in found if any(a.needs[0] and not a.assumes[0] for a in s.asks)]
    return [scene for scene in found if scene.asks] + [s for s in contrasts if not s.held_out] * 2


def _stale(data: Path) -> list[Scene]:
    found = []
    for pair in public.stale_pairs(data):
        still, premise, task = (
            re.sub(r"(?i)\bthe user(['’]s)?", lambda m: "my" if m[1] else "I", probe)
            for probe in pair["probing_queries"].values()
        )
        both = {0: 1.0, 1: 1.0}
        asks = [
            Ask(still, both, {}, 0.0),
            Ask(premise, both, {0: 1.0, 1: 0.0}, 0.0),
            Ask(task, both, {}, 0.0, 0.0),
        ]
        held_out = int(corpus.key(pair["M_old"]), 16) % 7 == 0
        found.append(Scene([pair["M_old"], pair["M_new"]], asks, held_out))
    return found


def longmemeval(data: Path) -> list[Scene]:
    found = []
    for question, kind, turns in public.longmemeval_questions(data):
        recalls = float(kind != "single-session-preference")
        ask = Ask(question, dict.fromkeys(range(len(turns)), 1.0), {}, 0.0, recalls)
        found.append(Scene(turns, [ask], int(corpus.key(question), 16) % 4 == 0))
    return found


def _changes(pairs: list[Pair]) -> list[Scene]:
    """A remark that outdates an earlier one should bring it to mind."""
    return [
        Scene([pair.earlier.text], [Ask(pair.later.text, {0: 1.0})], False)
        for pair in pairs
        if pair.verdict in CHANGES[1:]
    ]


def _asides(messages: list[Message]) -> list[Scene]:
    """What someone says of themselves beside a question is what they think its answer needs."""
    found = []
    for message in messages:
        text, marks = message.text, [m for m in message.marks if m[2].kind == "state"]
        questions = [
            text[start:end]
            for start, end in sentences(text)
            if text[start:end].endswith("?")
            and end - start > 30
            and not any(a < end and start < b for a, b, _ in message.marks)
        ]
        if marks and questions and not re.search(r"(?i)by the way|btw|unrelated", text):
            said = random.Random(text).choice(marks)[2].text
            found.append(Scene([said], [Ask(questions[0], {0: 1.0})], False))
    return found
