"""The parts of a remembered text, and the ways in which it changes with no chat model."""

import re
import textwrap
from collections.abc import Iterator
from random import Random

from stilltrue.lived.affect import tone
from stilltrue.text.dates import MONTHS, WEEKDAYS
from stilltrue.text.plain import plain, sentences
from stilltrue.text.terms import terms

LONGEST_SEGMENT = 320  # about what the local judges read of a premise
_CARRIES_ON = re.compile(r"(?:it|he|she|they|that|then|and|but|so)\b", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r";\s+|[，；]|,? (?:and|but|so|because)(?: then)? (?=(?:I|[Ww]e|s?he|they|it|you|my)\b)"
)
_DAY = f"(?:{'|'.join(WEEKDAYS).title()})"
_MONTH = "|".join(MONTHS).title()
_PART_OF_DAY = r"(?: (?:morning|afternoon|evening|night))?"
_PLACE = r"[A-Z][a-z]+(?: [A-Z][a-z]+)?"
_COUNT = r"three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|[3-9]|[1-9]\d{1,2}"
# Each kind of detail, and what is left when it is forgotten. The first to go comes first.
_DETAILS = [
    (re.compile(pattern), vague)
    for pattern, vague in (
        (r"\b[Aa]t \d{1,2}(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b", "at some point"),
        (rf"\b(?:[Oo]n|[Ll]ast) {_DAY}\b(?!['’]){_PART_OF_DAY}", "one day"),
        (rf"\b[Ii]n (?:(?:{_MONTH})(?: \d{{4}})?|(?:19|20)\d\d)\b(?! \d)", "at some time"),
        (rf"(?<!\S)(?:{_COUNT})(?= [a-z]{{2,}}[^\Wsu]s\b)", "several"),
        (rf"\b(?:in|near) {_PLACE}(?=[.,!]|$| (?:and|with|on|one)\b)", "somewhere"),
    )
]  # fmt: skip
_FEELINGS = {
    (True, True): ("It still makes me happy.", "Looking back, it was wonderful."),
    (True, False): ("It feels less sweet now.", "Looking back, it seems bittersweet."),
    (False, False): ("It still hurts.", "Looking back, it was awful."),
    (False, True): ("It hurts less now.", "Looking back, it was not so bad."),
}
_FEELING = re.compile(
    r"(?:(?:looking back|in hindsight|even now|now),? )?(?:it|that|this|i|the memory)"
    r" (?:still )?(?:(?:is|was|am|feels?|felt|seems?|makes me|made me)(?: [a-z]+){1,4}"
    r"|(?:hurts|stings)(?: [a-z]+){0,2})[.!]?",
    re.IGNORECASE,
)


def sentences_of(text: str) -> list[str]:
    return [text[start:end].strip() for start, end in sentences(text)]


def segments(text: str) -> Iterator[str]:
    """Sentences, each with those that carry on from it."""
    held = ""
    for sentence in sentences_of(text):
        for piece in textwrap.wrap(" ".join(sentence.split()), LONGEST_SEGMENT):
            if held and not (_CARRIES_ON.match(piece) and len(held + piece) < LONGEST_SEGMENT):
                yield held
                held = ""
            held = f"{held} {piece}".strip()
    if held:
        yield held


def _is_feeling(clause: str) -> bool:
    return bool(_FEELING.fullmatch(clause) and tone(clause))


def stated_feeling(text: str) -> str | None:
    """The last clause that only says how something felt."""
    return next(filter(_is_feeling, reversed(_clauses(text))), None)


def events_of(text: str) -> str:
    """The text without its closing sentences that only say how it feels."""
    told = sentences_of(text)
    while len(told) > 1 and _is_feeling(told[-1]):
        told.pop()
    return " ".join(told)


def fidelity(core: str, gist: str) -> float:
    """The Dice overlap of their terms."""
    first, second = set(terms(core)), set(terms(gist))
    return 2 * len(first & second) / (len(first) + len(second)) if first else float(core == gist)


def _clauses(text: str) -> list[str]:
    parts = (part.strip(" ,") for each in sentences_of(text) for part in _CLAUSE_END.split(each))
    return list(filter(None, parts))


def _joined(clauses: list[str]) -> str:
    closed = (c if c.rstrip("\"”’')").endswith(tuple(".!?。！？")) else f"{c}." for c in clauses)
    return " ".join(clause[0].upper() + clause[1:] for clause in closed)


def _blurred(text: str) -> str:
    for pattern, vague in _DETAILS:
        if pattern.search(text):
            return pattern.sub(vague, text, count=1)
    return text


def faded(gist: str) -> str:
    """Less one detail, or with none left, less the later clause that stirs least."""
    if (vaguer := _blurred(gist)) != gist:
        return _joined(sentences_of(vaguer))
    clauses = _clauses(gist)
    if len(clauses) < 2:
        return gist
    del clauses[min(range(1, len(clauses)), key=lambda place: abs(tone(clauses[place])))]
    return _joined(clauses)


def is_faded_from(core: str, text: str) -> bool:
    """Whether each clause is one of the core's, at some stage of losing its details."""
    stages = set()
    for clause in _clauses(core):
        stages.add(plain(clause))
        while (vaguer := _blurred(clause)) != clause:
            stages.add(plain(clause := vaguer))
    return all(plain(clause) in stages for clause in _clauses(text))


def coloured(gist: str, pleasant: bool, cheerful: bool, luck: Random) -> str:
    """With how a pleasant or painful event feels in this mood."""
    return f"{_joined(sentences_of(events_of(gist)))} {luck.choice(_FEELINGS[pleasant, cheerful])}"


def confused(gist: str, other: str, luck: Random) -> str:
    """With a detail of another memory in place of its own, or else with one of its clauses."""
    for pattern, _ in _DETAILS:
        ours, theirs = pattern.search(gist), pattern.search(other)
        if ours and theirs and ours[0].lower() != theirs[0].lower():
            detail = theirs[0][0].lower() + theirs[0][1:]
            return _joined(sentences_of(gist[: ours.start()] + detail + gist[ours.end() :]))
    fresh = [c for c in _clauses(events_of(other)) if not set(terms(c)) <= set(terms(gist))]
    mixed = _joined([*sentences_of(events_of(gist)), luck.choice(fresh)]) if fresh else gist
    return mixed if len(mixed) <= 2 * LONGEST_SEGMENT else gist


def pulled_back(core: str, gist: str, firmness: float) -> str:
    """The core's own clauses, best remembered first, until `firmness` of the gap is closed."""
    now, clauses = fidelity(core, gist), _clauses(core)
    order = sorted(range(len(clauses)), key=lambda place: -fidelity(clauses[place], gist))
    for count in range(1, len(clauses)):
        text = _joined([clauses[place] for place in sorted(order[:count])])
        if fidelity(core, text) >= now + firmness * (1 - now):
            return text
    return core
