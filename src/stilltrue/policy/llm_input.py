"""What of a turn may be sent to the user's chat model."""

from dataclasses import replace

from stilltrue.policy.view import View
from stilltrue.records import Episode
from stilltrue.text.plain import sentences
from stilltrue.text.secrets import MASK, shown
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

LONGEST_SENT = 24_000  # the rest of a message has still had the local pass


class OvertakenError(Exception):
    """The user hid or erased something while the model was reading it."""


class LLMInput:
    """`episode` has all else masked, at its own offsets. It is None if the turn is withheld."""

    def __init__(self, view: View, seq: int) -> None:
        self._view, self._seq = view, seq
        self.episode = self._allowed()

    def check(self) -> None:
        """Call it before each use, as an answer may take minutes."""
        if self._allowed() != self.episode:
            raise OvertakenError

    def _allowed(self) -> Episode | None:
        with self._view.reading(episodes=False):
            episode = self._view.store.episodes.by_seq([self._seq]).get(self._seq)
            if episode is None or episode.id in self._view.cache.withheld:
                return None
            masked = self._view.within(episode.space).masked(episode)
        parts = zip(masked[:LONGEST_SENT], own_words(episode.text), strict=False)
        return replace(episode, text="".join(MASK if a == MASK else b for a, b in parts))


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
