"""Turn a tagger's word-by-word probabilities into whole clauses."""

import math
import re
from collections.abc import Iterator, Sequence

# What a cut costs, in log odds. One in mid-clause can change the meaning, so it must be sure.
_AT_A_BREAK, _MID_CLAUSE = 0.4, 5.0
_JOINERS = r"and|but|so|which|because|since|as|or|like|that|though|although|while|also"
_DANGLING = re.compile(rf"(?:{_JOINERS}|the|an?)$")
_OPENS = re.compile(r"(?:i|im|ive|we|my|our)\b")
_INTRODUCES = re.compile(r"(?:i'?m|i am|my name(?:'s| is)|call me)(?: [\w'-]+){1,2}[,.!] +")
_LONGEST_LEAD = 5
_FOLLOWS = re.compile(
    r"(?:and|but|so|which|because|btw|lol|haha|any|can|could|what|whats|how|should|pls|please)\b"
)


def clauses(
    text: str, spans: Sequence[tuple[int, int]], asserted: Sequence[float], begins: Sequence[bool]
) -> Iterator[tuple[int, int]]:
    """The first and past-the-last word of each asserted run of lower-case text."""
    words = [text[start:end] for start, end in spans]
    marked = [
        place == 0 or not words[place - 1][-1].isalnum() or text[spans[place - 1][1] : start] != " "
        for place, (start, _) in enumerate(spans)
    ]
    may_start = [mark or bool(_OPENS.match(w)) for mark, w in zip(marked, words, strict=True)]
    may_stop = [mark or bool(_FOLLOWS.match(w)) for mark, w in zip(marked, words, strict=True)]
    inside = _likeliest_path(asserted, may_start, may_stop)
    first = None
    for place, goes_on in enumerate([*inside, False]):
        anew = goes_on and begins[place] and may_start[place]
        apart = first is not None and goes_on and _stands_apart(text, spans, first, place)
        if first is not None and (not goes_on or apart or (anew and place - first > 2)):
            end = place
            while end - first > 1 and _DANGLING.match(words[end - 1]) and not _closes(marked, end):
                end -= 1
            yield first, end
            first = None
        if goes_on and first is None:
            first = place


def _stands_apart(text: str, spans: Sequence[tuple[int, int]], first: int, place: int) -> bool:
    """Whether a statement starts here, after a heading or after a name that will outlast it."""
    start = spans[place][0]
    if not _OPENS.match(text, start) or place - first > _LONGEST_LEAD:
        return False
    lead = text[spans[first][0] : start]
    return lead.rstrip(" ").endswith("\n") or bool(_INTRODUCES.fullmatch(lead))


def _closes(marked: Sequence[bool], end: int) -> bool:
    return end == len(marked) or marked[end]


def _likeliest_path(
    asserted: Sequence[float], may_start: Sequence[bool], may_stop: Sequence[bool]
) -> list[bool]:
    """Inside or outside for each word, by Viterbi on how far inside leads outside."""
    bounds, lead = [], -math.inf
    for probability, start, stop in zip(asserted, may_start, may_stop, strict=True):
        floor = -(_AT_A_BREAK if start else _MID_CLAUSE)
        ceiling = _AT_A_BREAK if stop else _MID_CLAUSE
        bounds.append((lead, floor, ceiling))
        bounded = min(max(probability, 0.01), 0.99)
        lead = min(max(lead, floor), ceiling) + math.log(bounded / (1 - bounded))
    path, inside = [], lead > 0
    for lead_before, floor, ceiling in reversed(bounds):
        path.append(inside)
        inside = lead_before > (floor if inside else ceiling)
    return path[::-1]
