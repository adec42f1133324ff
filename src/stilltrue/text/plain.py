"""The one spelling that the trained models see, so that they cannot learn a writer's style."""

import re
import unicodedata
from collections.abc import Sequence

_MARKS = str.maketrans("‘’‚´“”„«»‑‐–—…\u00a0\tİ", '\'\'\'\'"""""----.  i')
_ACCENT = re.compile("[\u0300-\u036f]")
_DASH = re.compile(r"\s*(?:—|--+)\s*|\s+[-–]\s+")
_SENTENCE = re.compile(r"\S.*?(?:[.!?]+[\"”’')]*(?=\s|$)|[。！？]|$)", re.MULTILINE)
_ABBREVIATION = re.compile(r"\b(?:mr|mrs|ms|dr|st|mt|prof|vs|e\.g|i\.e|[a-z])\.$", re.IGNORECASE)


def fold(text: str) -> str:
    """Lower-case with plain punctuation, keeping every character at its offset."""
    return text.translate(_MARKS).lower()


def unaccented(text: str) -> str:
    """With plain punctuation, and letters without their accents."""
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text.translate(_MARKS)))


def cased(statement: str) -> str:
    """A statement on one line, with plain punctuation, commas for dashes and no final stop."""
    return " ".join(_DASH.sub(", ", statement).translate(_MARKS).split()).rstrip(".!, ")


def plain(statement: str) -> str:
    return cased(statement).lower()


def overwritten(text: str, spans: Sequence[tuple[int, int]], filler: str = " ") -> str:
    """The text with a filler in place of these spans, so that no offset moves."""
    if not spans:
        return text
    characters = list(text)
    for start, end in spans:
        characters[start:end] = filler * len(characters[start:end])
    return "".join(characters)


def sentences(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence or line."""
    spans: list[tuple[int, int]] = []
    for match in _SENTENCE.finditer(text):
        if spans and _ABBREVIATION.search(text, max(spans[-1][1] - 6, 0), spans[-1][1]):
            spans[-1] = (spans[-1][0], match.end())
        else:
            spans.append(match.span())
    return spans
