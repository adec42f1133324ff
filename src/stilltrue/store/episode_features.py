"""All that search must know of an episode, without its text, in a record of fixed size."""

import hashlib
import re
from functools import lru_cache

import numpy as np

from stilltrue.records import REPORTED, ROLES, Episode
from stilltrue.text.dates import WEEKDAYS

FEATURES = np.dtype(
    [
        ("seq", "<i8"),
        ("at", "<f8"),
        ("learned_at", "<f8"),
        ("space", "<i8"),
        ("conversation", "<i8"),
        ("speaker", "<i8"),
        ("length", "<f4"),
        ("role", "u1"),
        ("cues", "u1"),
    ]
)
# The bits of `cues`. The first three are signs that a turn tells something.
DATED, PERSONAL, NAMES, ASKS, TESTIMONY, SECRETS, HEARSAY = (1 << place for place in range(7))
_PATTERNS = {
    DATED: re.compile(
        r"\b(?:yesterday|today|tomorrow|tonight|ago|last|next|recently|since|weekend|week|month"
        rf"|years?|{'|'.join(WEEKDAYS)})\b",
        re.IGNORECASE,
    ),
    PERSONAL: re.compile(r"\b(?:i|my|we|our)\b", re.IGNORECASE),
    NAMES: re.compile(r"[a-z] [A-Z][a-z]|[\"“]"),
}


@lru_cache(maxsize=256)
def code_of(*names: str | None) -> int:
    """A number that stands for a name. Zero stands for none."""
    digest = hashlib.blake2b(repr(names).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True) if any(names) else 0


def features_of(seq: int, episode: Episode, has_secrets: bool) -> bytes:
    text = episode.text
    cues = sum(bit for bit, pattern in _PATTERNS.items() if pattern.search(text, 0, 2000))
    cues += ASKS * text.endswith("?") + TESTIMONY * episode.is_testimony + SECRETS * has_secrets
    cues += HEARSAY * (episode.origin == REPORTED)
    times = episode.at.timestamp(), episode.learned_at.timestamp()
    place = code_of(episode.space), code_of(episode.space, episode.conversation)
    voice = code_of(episode.speaker), len(text), ROLES.index(episode.role), cues
    return np.array((seq, *times, *place, *voice), FEATURES).tobytes()
