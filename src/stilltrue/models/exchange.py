"""A user's turn with what came before it, cut to what the reader, writer and gate can take in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from stilltrue.records import Bounds
from stilltrue.text.grounding import passages

# In words. A turn that is no longer than an excerpt is read whole.
_OPENING, _EARLIER, _ASKED, _EXCERPT = 16, 28, 28, 64
_LONGEST_WORD = 40
# The gate sees a long turn in parts, and its length is the best sign of a paste.
_LENGTHS = ((400, "huge"), (160, "long"), (80, "medium"))


@dataclass(frozen=True)
class Exchange:
    turn: str
    asked: str = ""  # the assistant's turn just before
    earlier: str = ""  # the speaker's turn before that
    opening: str = ""  # the speaker's first turn, which says if the rest is a game
    part: Bounds | None = None  # the passages to read now, by number, if not all

    @cached_property
    def passages(self) -> list[Bounds]:
        return passages(self.turn)

    def in_part(self, part: Bounds) -> "Exchange":
        found = replace(self, part=part)
        vars(found)["passages"] = self.passages  # a long paste is not cut up again for each
        return found

    @property
    def opening_words(self) -> str:
        return _ends(self.opening, _OPENING, 0)

    @property
    def earlier_words(self) -> str:
        return _ends(self.earlier, _EARLIER * 2 // 3, _EARLIER // 3)

    @property
    def asked_words(self) -> str:
        """Its end, where a question or a proposal stands."""
        return _ends(self.asked, 0, _ASKED)

    @cached_property
    def question(self) -> list[Bounds]:
        """What of the assistant's turn a fact may cite: its end, if that asks or proposes."""
        if "?" not in self.asked_words:
            return []
        start = [word.start() for word in re.finditer(r"\S+", self.asked)][-_ASKED:][0]
        return [(max(a, start), b) for a, b in passages(self.asked) if b > start]

    def citable(self, shown: Sequence[Bounds]) -> str:
        """All the words that a fact may take."""
        question = self.asked_words if self.question else ""
        return f"{self.earlier_words} {question} {self.words(shown)}"

    def words(self, spans: Sequence[Bounds]) -> str:
        return " ".join(" ".join(self.turn[start:end].split()) for start, end in sorted(spans))

    def excerpts(self, chosen: Sequence[Bounds]) -> Iterator[tuple[list[Bounds], list[Bounds]]]:
        """The chosen passages in groups, each with all the passages to show for it."""
        group: list[Bounds] = []
        for passage in chosen:
            if group and self._length([*group, passage]) > _EXCERPT:
                yield group, self.around(group)
                group = []
            group.append(passage)
        if group:
            yield group, self.around(group)

    def around(self, chosen: Sequence[Bounds]) -> list[Bounds]:
        """They, and as far as there is room, what says whose words they are and who "she" is."""
        every = self.passages
        if self._length(every) <= _EXCERPT:
            return every
        shown = set(chosen)
        before = (every[max(every.index(passage) - 1, 0)] for passage in chosen)
        for passage in (every[0], *before, every[-1]):
            if self._length([*shown | {passage}]) <= _EXCERPT + _OPENING:
                shown.add(passage)
        return sorted(shown)

    def prompt(self, shown: Sequence[Bounds], opening: bool = False, sized: bool = False) -> str:
        parts = (
            ("First", self.opening_words if opening else ""),
            ("Before", self.earlier_words),
            ("Bot", self.asked_words),
            ("Size", self._size if sized else ""),
            ("User", self.words(shown)),
        )
        return " ".join(f"{label}: {words}" for label, words in parts if words)

    def evidence(self, shown: Sequence[Bounds]) -> str:
        """What the gate reads."""
        return self.prompt(shown, opening=True, sized=True)

    @cached_property
    def _size(self) -> str:
        words = len(self.turn.split())
        return next((name for least, name in _LENGTHS if words > least), "")

    def _length(self, spans: Sequence[Bounds]) -> int:
        return sum(len(self.turn[start:end].split()) for start, end in spans)


def _ends(text: str, first: int, last: int) -> str:
    words = text.split()
    if len(words) > first + last:
        words = words[:first] + ["..."] * bool(first and last) + words[len(words) - last :]
    return " ".join(word[:_LONGEST_WORD] for word in words)
