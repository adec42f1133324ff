"""The particulars of a text, which a rewrite must keep: numbers, dates and negation."""

import re
import unicodedata

from stilltrue.text.dates import CALENDAR
from stilltrue.text.plain import fold

_WHEN = re.compile(
    rf"\b(?:({'|'.join(sorted(CALENDAR - {'may'}))})s?|(yesterday|tomorrow|tonight)"
    r"|(last|next) (?:week|month|year|summer|winter|spring|autumn)"
    r"|(?:in|of|since|until) (may))\b"
)
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "second third fourth fifth sixth seventh eighth ninth tenth"
_VALUES = (
    {word: n for n, word in enumerate(_UNITS.split())}
    | {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
    | {word: 2 + n for n, word in enumerate(_ORDINALS.split())}
    | {"twice": 2, "dozen": 12, "hundred": 100, "thousand": 1000}
)
_NUMBER = re.compile(
    rf"\d+(?:[.,:]\d+)*|[二三四五六七八九十百千两]"
    rf"|\b(?:(?:{_TENS.replace(' ', '|')})-)?(?:{'|'.join(_VALUES)})\b"
)
_REQUEST = re.compile(r"[?？]$|^(?:please|help|write|explain|give|tell|show|make|create|list)\b")
_NEGATION = re.compile(
    r"n't\b|\b(?:not|no|never|none|nor|neither|nobody|nothing|without|cannot|avoids?|dislikes?"
    r"|unable|(?:fail|refus)\w+ to"
    r"|nunca|sin|pas|jamais|sans|nicht|kein\w*|nie|ohne|não|sem|non|mai|senza|niet|geen"
    r"|не|нет|ні|никогда|без|δεν|μην|χωρίς|لا|لم|لن|ليس|لست|לא|אין|değil|không|tidak)\b"
    r"|नहीं|[不没沒无無]|ない|ません|なかっ|않|못|없|(?:^| )안 |ไม่"
)


def is_request(sentence: str) -> bool:
    return bool(_REQUEST.search(fold(sentence)))


def numbers(text: str) -> set[str]:
    """In digits. "One" is left out: it is as often a pronoun, or another way to say "a"."""
    return set(map(_digits, _NUMBER.findall(fold(text)))) - {"1"}


def _digits(number: str) -> str:
    if number[0].isdecimal():
        plain = "".join(str(unicodedata.decimal(c, c)) for c in number)
        return re.sub(r"[,.](?=\d{3}\b)|:00$", "", plain)
    if len(number) == 1:
        return "2" if number == "两" else str(int(unicodedata.numeric(number)))
    return str(sum(_VALUES[part] for part in number.split("-")))


def dates(text: str) -> set[str]:
    return {"".join(parts) for parts in _WHEN.findall(fold(text))}


def negations(text: str) -> list[str]:
    """What follows each negation, to the end of its clause."""
    folded = fold(text)
    return [
        re.split(r"[,.;]| (?:and|but|because|so) ", folded[match.end() : match.end() + 80])[0]
        for match in _NEGATION.finditer(folded)
    ]
