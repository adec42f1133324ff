"""Find the names in a text."""

import re

from stilltrue.text.dates import CALENDAR
from stilltrue.text.plain import sentences
from stilltrue.text.terms import terms

_WORD = re.compile(r"[^\W\d_]+")
_NOT_NAMES = frozenset({"i", "the", "user", "ok", "mr", "mrs", "ms", "dr", "tv"})
# A capital that opens a sentence makes a name only if a second capital or a verb follows.
_NAME = re.compile(
    r"[A-Z](?:(?<=[^\s.!?*\"“][ ][A-Z])\w+|\w+(?=['’]s| [A-Z]| (?:is|has|was|can|will)\b))"
    r"(?: [A-Z]\w+){0,5}"
)
_CALENDAR_TERMS = frozenset(terms(" ".join(CALENDAR)))


def names(text: str) -> set[str]:
    """Runs of capitalised words, less any whose capital may only start a sentence."""
    runs: list[list[int]] = []
    for start, end in sentences(text):
        for place, word in enumerate(_WORD.finditer(text, start, end)):
            folded = word[0].lower()
            common = folded in _NOT_NAMES or folded.removesuffix("s") in CALENDAR
            if common or len(folded) < 2 or word[0][not place :] == folded[not place :]:
                continue
            if runs and text[runs[-1][1] : word.start()] == " ":
                runs[-1][1] = word.end()
            else:
                runs.append(list(word.span()))
    return {text[start:end] for start, end in runs}


def likely_names(text: str) -> list[str]:
    """Also those that open a sentence, where the next word shows them for names."""
    return [name for name in _NAME.findall(text) if not _CALENDAR_TERMS.issuperset(terms(name))]


def name_terms(text: str) -> set[str]:
    return set(terms(" ".join(_NAME.findall(text)))) - _CALENDAR_TERMS


def mention(name: str) -> re.Pattern[str]:
    """A person by their whole or first name. The group is a possessive ending."""
    forms = "|".join(map(re.escape, (name, name.split()[0])))
    return re.compile(rf"\b(?:{forms})\b(['’]s)?", re.IGNORECASE)
