"""Whom a statement is about, and what it says that they are called."""

import re

_WHOSE = r"\b(?i:my|our) (?:(?:little|big|older|younger|best|new|old|oldest|eldest|youngest|ex) )?"
_NAME = r"(?!(?:The|We|He|She|They|It|I|My|Our|An?)\b)[A-Z][^\W\d_]+"
_POSSESSED = re.compile(rf"{_WHOSE}([a-z-]+)")
_NAMED = re.compile(
    rf"{_WHOSE}([a-z-]+)(?:,|['’]s name is|(?: is)? (?:called|named))? ({_NAME})"
    rf"|\b(?:I|We) have an? (?:[\w-]+ )?([a-z-]+),? (?:called|named) ({_NAME})"
    rf"|^({_NAME}) is {_WHOSE}([a-z-]+)\.?$"
)
_OPENING_NAME = re.compile(_NAME)


def namings(statement: str) -> list[tuple[str, str]]:
    """Each role with its name: "My daughter Mia is 6" gives ("daughter", "Mia")."""
    return [(a or c or f, b or d or e) for a, b, c, d, e, f in _NAMED.findall(statement)]


def subject_of(statement: str, whose: str) -> str:
    """A name where the statement gives one, else a role such as "daughter"."""
    if whose == "me":
        return "user"
    if name := _OPENING_NAME.match(statement):
        return name[0]
    named, possessed = namings(statement), _POSSESSED.search(statement)
    if possessed:
        return dict(named).get(possessed[1], possessed[1])
    if named:
        return named[0][1]
    return "someone else" if whose == "other" else "project"
