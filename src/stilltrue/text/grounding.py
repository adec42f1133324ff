"""Tie the words of a written fact to the words that were said."""

import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache
from itertools import pairwise

from stilltrue.records import Bounds
from stilltrue.text.plain import sentences
from stilltrue.text.terms import terms

_WORD = re.compile(r"\d+|[^\W\d_]+")
_INSIDE_A_WORD = re.compile(r"(?<=n)['’](?=t\b)|(?<=\d),(?=\d{3}\b)")
_CLAUSE_BREAK = re.compile(
    r"[,;] +| [-–] |—| (?=(?:and|but|so|also|because|btw) (?:i|im|my|we)\b)", re.I
)
_MISSPELT = 0.76  # how alike a word and its mended spelling are
_MISCOPIED = 0.7


def ungrounded(fact: str, said: str, joining: Collection[str]) -> list[str]:
    """The names, numbers and content words of a fact that come from nowhere.

    `joining` holds the terms that a sentence may add to make itself whole, such as "use".
    """
    heard = _heard(said)
    return [
        word
        for place, word in enumerate(_words(fact))
        if (term := _term(word))
        and not _is_among(word, heard)
        and (term not in joining or (place > 0 and word[0].isupper()))
    ]


def added_terms(fact: str, said: str) -> set[str]:
    return {_term(word) for word in ungrounded(fact, said, ())}


def cited(fact: str, text: str, within: Sequence[Bounds]) -> list[Bounds]:
    """The fewest of these sentences that hold the fact's words, less clauses that hold none."""
    wanted = {word for word in _words(fact) if _term(word)}

    def held(span: Bounds) -> set[str]:
        heard = _heard(text[slice(*span)])
        return {word for word in wanted if _is_among(word, heard)}

    holding = {span: held(span) for span in within}
    found: list[Bounds] = []
    while holding:
        best = max(holding, key=lambda span: len(holding[span] & wanted))
        gained = holding.pop(best) & wanted
        if not gained:
            break
        parts = _clauses(text, best)
        shares = [held(part) for part in parts]
        runs = ((a, b) for a in range(len(parts)) for b in range(a, len(parts)))
        whole = (run for run in runs if set().union(*shares[run[0] : run[1] + 1]) >= gained)
        first, last = min(whole, key=lambda run: run[1] - run[0], default=(0, len(parts) - 1))
        found.append((parts[first][0], parts[last][1]))
        wanted -= gained
    return found


def leaned_on(
    fact: str, said: str, before: Sequence[tuple[str, Sequence[Bounds]]]
) -> list[list[Bounds]]:
    """What to cite of each earlier turn's sentences: only the words that the later ones lack."""
    found = []
    for text, within in before:
        fact = " ".join(ungrounded(fact, said, ()))
        found.append(cited(fact, text, within) if fact else [])
        said = " ".join(text[start:end] for start, end in found[-1])
    return found


def untold(facts: Sequence[str], text: str, within: Sequence[Bounds]) -> list[Bounds]:
    """The runs of clauses of these sentences that the facts have taken little or nothing from."""
    told = _heard(" ".join(facts))
    found: list[Bounds] = []
    for sentence in within:
        follows = False
        for start, end in _clauses(text, sentence):
            words = [word for word in _words(text[start:end]) if _term(word)]
            left = 3 * sum(_is_among(word, told) for word in words) <= len(words)
            if left and follows:
                found[-1] = (found[-1][0], end)
            elif left:
                found.append((start, end))
            follows = left
    return [(start, end) for start, end in found if len(terms(text[start:end])) > 1]


def as_typed(word: str, said: str) -> str:
    """The word that was said, if this is a bad copy of it."""
    heard = _heard(said)
    if word.lower() in heard or _term(word) in heard.values():
        return word
    alike = get_close_matches(word.lower(), [w for w in heard if heard[w]], 1, _MISCOPIED)
    return next((each.capitalize() if word[0].isupper() else each for each in alike), word)


def passages(text: str, most_words: int = 48) -> list[Bounds]:
    """Sentences, with one that runs on and on cut into even parts."""
    found = []
    for start, end in sentences(text):
        words = [match.span() for match in re.compile(r"\S{1,60}").finditer(text, start, end)]
        count = -(-len(words) // most_words)
        cuts = [len(words) * part // count for part in range(count + 1)]
        found += [(words[a][0], words[b - 1][1]) for a, b in pairwise(cuts)]
    return found


def _clauses(text: str, sentence: Bounds) -> list[Bounds]:
    start, end = sentence
    parts = []
    for joint in _CLAUSE_BREAK.finditer(text, start, end):
        parts.append((start, joint.start()))
        start = joint.end()
    return [*parts, (start, end)]


def _words(text: str) -> list[str]:
    return _WORD.findall(_INSIDE_A_WORD.sub("", text))


@lru_cache(maxsize=65536)
def _term(word: str) -> str:
    return " ".join(terms(word))


def _heard(said: str) -> dict[str, str]:
    """Each word with its term, and each two run together, as in "pre school"."""
    words = [word.lower() for word in _words(said)]
    joined = (a + b for a, b in pairwise(words) if a.isalpha() and b.isalpha())
    return dict.fromkeys(joined, "") | {word: _term(word) for word in words}


def _is_among(word: str, heard: dict[str, str]) -> bool:
    lower = word.lower()
    if lower in heard or _term(word) in heard.values():
        return True
    return not word.isdigit() and any(
        term and typed[0] == lower[0] and _is_typed_for(typed, lower)
        for typed, term in heard.items()
    )


def _is_typed_for(typed: str, word: str) -> bool:
    """Whether it is the word misspelt, or cut short as in "wk" and "sept"."""
    letters = iter(word)
    short = 2 <= len(typed) <= 4 and len(word) <= 2 * len(typed) + 5
    if short and all(letter in letters for letter in typed):
        return True
    return len(typed) > 2 and SequenceMatcher(None, typed, word).ratio() >= _MISSPELT
