"""Telling the owner from the other people in a chat, so that a friend's news stays the friend's."""

from collections.abc import Collection
from dataclasses import dataclass

from stilltrue.arguments import LONGEST_LABEL
from stilltrue.errors import InputError
from stilltrue.text.plain import fold

NOBODY = "-"


@dataclass(frozen=True, slots=True)
class Owner:
    me: str | None = None  # their name in chats, if they gave it
    user: str = ""

    def among(self, names: Collection[str], chat: str, evident: str | None = None) -> str:
        """Which name is theirs. It is never guessed, since a stored speaker cannot be changed."""
        by_folded = {fold(name): name for name in names}
        if self.me and fold(self.me) in by_folded:
            return by_folded[fold(self.me)]
        if evident is not None:
            return evident
        if self.me == NOBODY:
            return ""
        if not self.me and fold(self.user) in by_folded:
            return by_folded[fold(self.user)]
        listed = ", ".join(repr(name[:40]) for name in sorted(names)[:12])
        raise InputError(
            f"{chat} does not say which speaker is you ({listed}); give your name (--me), "
            f"or {NOBODY!r} if you are none of them"
        )

    def other(self, name: str) -> dict[str, str]:
        """A message under the user's own name would be theirs, so a namesake is marked."""
        is_namesake = name.strip().casefold() == self.user.casefold()
        return {"name": f"{name} (contact)" if is_namesake else name[:LONGEST_LABEL]}
