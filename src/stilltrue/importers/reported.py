"""Facts that another memory product holds, with no words of the user's to check them against."""

import re
from datetime import datetime

from stilltrue.importers.conversation import Turn, digest
from stilltrue.records import REPORTED

# Memory products tend to drop the subject: "Likes tea", "Name is Ada".
_PREDICATE = re.compile(
    r"(?:is|was|has|had|does|did|can|will|(?:dis)?likes|loves|hates|prefers|enjoys|wants|needs"
    r"|lives|works|speaks|owns|uses|plays|plans|studies|drives|eats|drinks|goes|moved|started)\s",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"(?:name|age|birthday|favou?rite [\w ]{1,30}) (?:is|are)\s", re.IGNORECASE)


def with_subject(subject: str, text: str) -> str | None:
    """`text` as a sentence about `subject`, if it plainly lacks a subject of its own."""
    rest = text[:1].lower() + text[1:]
    if _PREDICATE.match(text):
        return f"{subject} {rest}"
    return f"{subject}'s {rest}" if _ATTRIBUTE.match(text) else None


def fact(
    by: str, statement: str, at: datetime | None = None, expires_at: datetime | None = None
) -> Turn:
    expiry = {"expires_at": expires_at.isoformat()} if expires_at else {}
    extra = {"origin": REPORTED, "metadata": {"by": by} | expiry}
    return Turn(digest(statement, at), "user", statement, at, extra)
