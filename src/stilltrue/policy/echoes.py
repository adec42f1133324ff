"""Find where hidden words are said again: in a reply, a quotation or a heading.

It goes by words, so it needs no model and an erasure can be previewed exactly. A reply may also
put them in words of its own, which is why the direct reply to hidden words is hidden whole.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from stilltrue.records import SITTING_GAP, Bounds, Episode
from stilltrue.records.times import is_dated
from stilltrue.text.plain import fold, sentences
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

_ENOUGH_TERMS, _SHORTEST_SECRET, _LONGEST_SECRET = 3, 4, 200
# Words that frame a statement or a request, and give nothing away.
_LIGHT = frozenset(
    terms(
        """take live like love work use get go keep make play want need know think say tell ask
        call name start try feel see look come give put help please thanks yes no not don never
        really still now currently actually always usually every daily day week month year today
        time new good one thing way well more much remember forget record off save store user"""
    )
)
# "Since you take it" says something of the user, and "you can take it" does not.
_OF_THE_USER = re.compile(
    r"\byour\b|(?<!if )\byou\b(?!'ll|'d| (?:can|could|should|might|may|will|would|must|need|want))"
)


@dataclass(frozen=True, slots=True)
class Source:
    """One hidden statement."""

    terms: frozenset[str]
    said: Episode
    space: str | None  # from where it could be seen
    is_fact: bool  # then a context may have carried it into other conversations
    faint: bool = True  # in its own conversation, one word of it is an echo


def telling(text: str) -> frozenset[str]:
    return frozenset(terms(text)) - _LIGHT


def by_sentence(text: str, said: Episode, faint: bool = True) -> list[Source]:
    return [Source(telling(text[a:b]), said, said.space, False, faint) for a, b in sentences(text)]


def together(one: Episode, other: Episode) -> bool:
    same = (one.conversation, one.space) == (other.conversation, other.space)
    return same and (one.conversation is not None or abs(one.at - other.at) <= SITTING_GAP)


def is_reply(episode: Episode) -> bool:
    return episode.role in ("assistant", "tool", "function")


class Echoes:
    """`is_open` says whether the user has also used a term where nothing hides it."""

    def __init__(self, sources: Iterable[Source], is_open: Callable[[str], bool]) -> None:
        self._is_open = is_open
        self.by_term: dict[str, list[Source]] = {}
        for source in sources:
            for term in source.terms:
                self.by_term.setdefault(term, []).append(source)

    def spans(self, episode: Episode, own_too: bool = False) -> list[Bounds]:
        """Its sentences that echo. What the user typed is theirs to say, and a document is none."""
        text = episode.text
        if not self.by_term:
            return []
        found = []
        if (heading := self.heading(episode)) and (start := text.find(heading)) >= 0:
            found.append((start, start + len(heading)))
        relayed = episode.role != "user" or episode.origin == "memory"
        own = "" if relayed or own_too else own_words(text) if episode.is_testimony else text
        if own == text or self.by_term.keys().isdisjoint(terms(text)):
            return found
        return found + [
            (start, end)
            for start, end in sentences(text)
            if own[start:end] != text[start:end]
            and self._echoes(text[start:end], episode, copied=not is_reply(episode))
        ]

    def heading(self, episode: Episode) -> str | None:
        """The heading that a passage is cited under, if that echoes its document's hidden words."""
        heading = str(episode.metadata.get("heading") or "") if episode.citation else ""
        for source, shared in self._sharing(heading):
            if together(source.said, episode) and (
                _is_most(shared, source) or not all(map(self._is_open, shared))
            ):
                return heading
        return None

    def _sharing(self, text: str) -> Iterator[tuple[Source, frozenset[str]]]:
        words = telling(text)
        sources = {id(each): each for term in words for each in self.by_term.get(term, ())}
        return ((source, source.terms & words) for source in sources.values())

    def _echoes(self, sentence: str, episode: Episode, copied: bool) -> bool:
        for source, shared in self._sharing(sentence):
            said, near = source.said, together(source.said, episode)
            too_early = said.at > episode.at and is_dated(episode.at)
            if too_early or source.space not in (None, episode.space):
                continue
            most = _is_most(shared, source) and (near or source.is_fact)
            of_the_user = _OF_THE_USER.search(fold(sentence))
            likely = most or (near and source.faint) or (source.is_fact and of_the_user)
            if likely and not all(map(self._is_open, shared)):
                return True
            if most and shared == source.terms and (copied or of_the_user):
                return True
        return False


def _is_most(shared: frozenset[str], source: Source) -> bool:
    return 2 * len(shared) >= len(source.terms) or len(shared) >= _ENOUGH_TERMS


def repeats(text: str, secrets: Sequence[str]) -> list[Bounds]:
    """Where a secret stands again with nothing to mark it, however it is spaced or cased."""
    parts = (word for each in secrets for word in each.split() if not word.strip(".,").isalpha())
    found: list[Bounds] = []
    bare = "".join(filter(str.isalnum, text)).lower() if secrets else ""
    for secret in {*secrets, *parts}:
        kept = "".join(filter(str.isalnum, secret))[:_LONGEST_SECRET]
        if len(kept) >= _SHORTEST_SECRET and kept.lower() in bare:
            spaced = r"[\W_]{0,3}".join(kept)
            found += [m.span() for m in re.finditer(rf"(?i)(?<![^\W_]){spaced}\S*", text)]
    return found
