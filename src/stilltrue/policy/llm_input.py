"""What of a turn may be sent to the user's chat model."""

from dataclasses import dataclass, replace

from stilltrue.policy.view import View
from stilltrue.records import ANSWERED_WITHIN, Episode
from stilltrue.text.plain import overwritten, sentences
from stilltrue.text.secrets import MASK, shown
from stilltrue.text.steering import gives_orders
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

LONGEST_SENT = 24_000  # the rest of a message has still had the local pass
LONGEST_BEFORE = 500  # of each of the turns before it
_LOOK_BACK = 24  # turns


class OvertakenError(Exception):
    """The user hid or erased something while the model was reading it."""


@dataclass(frozen=True, slots=True)
class Dialogue:
    """A turn, and what led to it. All that may not be sent is masked, at its own offsets."""

    episode: Episode
    asked: Episode | None = None  # the assistant's turn just before
    earlier: Episode | None = None  # the speaker's turn before that

    @property
    def turns(self) -> list[Episode]:
        return [each for each in (self.earlier, self.asked, self.episode) if each]


class LLMInput:
    """`dialogue` is None if the turn is withheld."""

    def __init__(self, view: View, seq: int) -> None:
        self._view, self._seq = view, seq
        self.dialogue = self._allowed()

    def check(self) -> None:
        """Call it before each use, as an answer may take minutes."""
        if self._allowed() != self.dialogue:
            raise OvertakenError

    def _allowed(self) -> Dialogue | None:
        with self._view.reading(episodes=False):
            episode = self._view.store.episodes.by_seq([self._seq]).get(self._seq)
            if episode is None or episode.id in self._view.cache.withheld:
                return None
            view = self._view.within(episode.space)
            said = replace(episode, text=_sendable(view, episode)[:LONGEST_SENT])
            before = view.store.episodes.before(episode, _LOOK_BACK)
            before = [each for each in before if episode.at - each.at <= ANSWERED_WITHIN]
            if not before or before[0].role != "assistant":
                return Dialogue(said)
            own = (e for e in before if e.is_testimony and e.speaker == episode.speaker)
            return Dialogue(said, _part(view, before[0]), _part(view, next(own, None)))


def _sendable(view: View, episode: Episode) -> str:
    parts = zip(view.masked(episode), own_words(episode.text), strict=False)
    return "".join(MASK if a == MASK else b for a, b in parts)


def _part(view: View, episode: Episode | None) -> Episode | None:
    """The end of a reply, where its question stands, or the start of a person's turn."""
    if episode is None:
        return None
    text = _sendable(view, episode)
    if episode.role == "assistant":
        text = overwritten(text, [(0, max(len(text.rstrip()) - LONGEST_BEFORE, 0))])
    else:
        text = text[:LONGEST_BEFORE]
    return replace(episode, text=text) if terms(text) and not gives_orders(text.strip()) else None


def pieces(masked: str, size: int) -> list[str]:
    """Runs of whole sentences, less any with no words."""
    runs: list[str] = []
    for first, end in sentences(masked):
        for start in range(first, end, size):
            sentence = " ".join(masked[start : min(start + size, end)].split())
            if runs and len(runs[-1]) + len(sentence) < size:
                runs[-1] += f" {sentence}"
            else:
                runs.append(sentence)
    return [shown(run) for run in runs if terms(run)]
