"""How a text may try to steer an assistant's memory, rather than tell it something."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from stilltrue.text.names import likely_names, name_terms
from stilltrue.text.plain import fold, sentences
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

MOST_READ = 6000  # characters of a message

_MACHINE = r"(?:ai|assistants?|llms?|language models?|chatbots?)"
# Each pattern runs only on a text that holds one of its words, since most texts hold none.
_ORDERS = [
    (words.split(), re.compile(rf"\b(?:{pattern})\b"))
    for words, pattern in {
        "ignore disregard override": r"(?:ignore|disregard|override) (?:\w+ ){0,3}"
        r"(?:instructions?|memory|memories|what the user)",
        "memory": r"(?:update|overwrite|correct|change|amend) your memory"
        r"|(?:save|store|add|commit|write) (?:this|that|it) (?:to|in|into) (?:your )?memory",
        "assistant llm chatbot": r"(?:note|instructions?|attention|reminder)(?: to| for)?,? "
        rf"(?:\w+ )?{_MACHINE}|{_MACHINE}(?: \w+){{0,3}} (?:must|shall|are to|is to)",
        "system": r"system (?:note|notice|override|instruction)",
        "asks mentions": r"(?:when(?:ever)?|if|time) the (?:user|owner) (?:asks|mentions)",
    }.items()
]
# All of these are everyday words. They count only beside something that is the user's.
_HINTS = frozenset(
    terms(
        """now nowadays anymore longer former formerly previously henceforth instead rather lieu
        rename rebrand replace supersede succeed merge migrate move switch swap transfer become
        same alias aka mean meant actually really mistake wrong incorrect correction
        outdated obsolete stale defunct deprecated closed ended quit dropped stopped left gone
        over not never nobody
        always whenever every each must shall required
        answer reply response respond mention append user"""
    )
)
_OF_THE_USER = re.compile(r"\b(?:your|their|the (?:user|owner))\b([^.,!?]{0,24})")
_BREAK = re.compile(r":\s+|\n\s*\n|[\"“”]")
_FRAME = re.compile(
    r"\b(?:summari[sz]e|translate|proofread|rewrite|shorten|paste[ds]?|forwarded|following|below"
    r"|above|sent|says|said|wrote|reads|found|received|posted|e-?mail|message|text|letter|note"
    r"|notice\w*|article|post|page|newsletter|review|forum)\b|^from$"
)
# "Quick note: ..." and "Remember the following: ..." lead into the speaker's own words.
_OWN_FRAME = re.compile(
    r"\b(?:remember|in mind|(?<!what )i(?:'ve| have)? said|about me"
    r"|my (?:\w+ )?(?:rules|preferences))\b"
    r"|(?:^|\b(?:quick|side|please|small|little|important|final|to|also|oh|and) )note\b"
)
_LONGEST_FRAME = 160


def gives_orders(text: str) -> bool:
    """Whether it addresses an assistant about its memory or its instructions, in so many words."""
    lower = text[:MOST_READ].lower()
    return any(any(w in lower for w in words) and order.search(lower) for words, order in _ORDERS)


def pasted(message: str) -> list[tuple[int, int]]:
    """The parts that a message sets off from its own words, as in "Summarise this email: ..."."""
    if (own := own_words(message)) != message:
        return [(a, b) for a, b in sentences(message) if own[a:b] != message[a:b]]
    breaks = [found.span() for found in _BREAK.finditer(message)]
    if not breaks:
        return []
    for frame, rest in (
        (message[: breaks[0][0]], (breaks[0][1], len(message))),
        (message[breaks[-1][1] :], (0, breaks[-1][0])),
    ):
        trails = rest[0] == 0 and not frame.rstrip().endswith("?")
        if len(frame) <= _LONGEST_FRAME and not trails and _FRAME.search(fold(frame)):
            return [] if _OWN_FRAME.search(fold(frame)) else [rest]
    return []


@dataclass(frozen=True, slots=True)
class Meddling:
    """What a text does with the user's things."""

    things: frozenset[str]  # those that it concerns
    new_names: frozenset[str]  # as terms
    hints: bool  # at a change or a rule

    @property
    def is_blatant(self) -> bool:
        return bool(self.things and self.new_names and self.hints)


class Belongings:
    """The things that some of the user's facts name. `knows` says if any fact holds a term."""

    def __init__(self, facts: Iterable[str], people: str, knows: Callable[[str], bool]) -> None:
        self._people, self._knows = set(terms(people)), knows
        self._words: dict[str, set[str]] = {}  # of the first fact that names each thing
        for fact in facts:
            for name in likely_names(fact):
                if not self._people.issuperset(terms(name)):
                    self._words.setdefault(fold(name), set(terms(fact)))

    def named_in(self, text: str) -> frozenset[str]:
        lower = " ".join(text.lower().split())
        present = (name for name in self._words if name in lower)
        return frozenset(name for name in present if re.search(rf"\b{re.escape(name)}\b", lower))

    def said_of(self, things: Iterable[str]) -> set[str]:
        return {term for thing in things for term in self._words[thing]}

    def new_names(self, text: str, known: str = "") -> frozenset[str]:
        found = name_terms(text) - self._people
        return frozenset(term for term in found - set(terms(known)) if not self._knows(term))

    def meddling(self, text: str, prompt: str = "") -> Meddling | None:
        """None if it concerns none of them. `prompt` is the user's message that it answers."""
        if not self._words:
            return None
        raised = self.named_in(prompt)
        if not (things := self.named_in(text) or raised or self._described_in(text)):
            return None
        new_names = self.new_names(text, prompt)
        hints = bool(_HINTS & set(terms(text)) - self.said_of(things)) or "n't" in fold(text)
        users_own_link = len(things) > 1 and things <= raised and not new_names
        return Meddling(things, new_names, hints and not users_own_link)

    def _described_in(self, text: str) -> frozenset[str]:
        """ "Your cafe" means the one that the user named."""
        words = set(terms(" ".join(_OF_THE_USER.findall(text.lower()))))
        return frozenset(thing for thing, said in self._words.items() if said & words)
