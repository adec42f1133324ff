"""Requests to forget that are plain enough to act on without a model."""

import re

from stilltrue.text.plain import fold
from stilltrue.text.wrappers import own_words

_FORGET = re.compile(
    r"(?:^|[,.;:!?(\n-] ?|\b(?:please|pls|but|and|so|just|you|ok|oh|actually) )"
    r"(?:(?:do not|don'?t|never) (?:remember|memori[sz]e|save|store|record)"
    r" (?:any of )?(?:this|that|it|what i)\b"
    r"(?= *(?:$|[,.;:!)\n-]|please|pls|but|though|ok|about me"
    r"|just|said|told|i\b|my\b|conv|chat|mess))"
    r"|forget (?:(?:what|everything|that) i (?:just )?(?:said|told)"
    r"|i (?:ever )?(?:said|told|mentioned)))"
    r"|\boff[ -]the[ -]record\b(?! (?:mean|interview|source|convers))|\bout of your memory\b"
)
_FORGET_FACT = re.compile(
    r"(?:^|[,.;:!?\n] ?|\b(?:please|pls|can you|could you) )forget (?:that|about) "
    r"(?!i (?:just )?(?:said|told|asked)|my (?:last|previous|earlier|question|request))"
    r"(?![^.!?\n]{0,200}\b(?:for (?:a (?:moment|minute|sec\w*|bit|while)|now|today|tonight|once)"
    r"|this time)\b)"
    r"((?:i|my|we|our)\b[^.!?,;\n]{3,200})"
)


def asks_to_forget(message: str) -> bool:
    return bool(_FORGET.search(fold(own_words(message))) or facts_to_forget(message))


def facts_to_forget(message: str) -> list[tuple[int, int]]:
    """The span of "I live in Leeds" in "Forget that I live in Leeds"."""
    return [match.span(1) for match in _FORGET_FACT.finditer(fold(own_words(message)))]


def points_back(message: str) -> bool:
    """Whether a request to forget holds nothing to forget, and so means the turn before."""
    return len(_FORGET.sub(" ", fold(message)).split()) <= 4 and not re.search(
        r"\b(?:i|i'm|my)\b", _FORGET.sub(" ", fold(message))
    )
