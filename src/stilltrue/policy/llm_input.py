"""What of a turn may be sent to the user's chat model."""

from dataclasses import replace

from stilltrue.models.local import Models
from stilltrue.records import Episode
from stilltrue.state.fact_cache import FactCache
from stilltrue.store import Store
from stilltrue.text.plain import sentences
from stilltrue.text.secrets import blank, secret_spans, shown
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

LONGEST_SENT = 24_000  # the rest of a message has still had the local pass


class OvertakenError(Exception):
    """The user hid or erased something while the model was reading it."""


class LLMInput:
    """`episode` has all else masked, at its own offsets. It is None if the turn is withheld."""

    def __init__(self, store: Store, cache: FactCache, models: Models, seq: int) -> None:
        self._store, self._cache, self._seq = store, cache, seq
        self._state = self._allowed()
        episode, excluded = self._state
        if episode and excluded:
            episode = replace(episode, text=_without_topics(models, episode.text, excluded))
        self.episode = episode

    def check(self) -> None:
        """Call it before each use, as an answer may take minutes."""
        if self._allowed() != self._state:
            raise OvertakenError

    def _allowed(self) -> tuple[Episode | None, frozenset[str]]:
        cache = self._cache
        with self._store.reading():
            cache.refresh()
            episode = self._store.episodes.by_seq([self._seq]).get(self._seq)
            if episode is None or episode.id in cache.withheld:
                return None, frozenset()
            hidden = cache.hidden_spans(episode.id, episode.space)
            excluded = frozenset(cache.excluded_topics)
        text = blank(own_words(episode.text), [*hidden, *secret_spans(episode.text)])
        return replace(episode, text=text[:LONGEST_SENT]), excluded


def _without_topics(models: Models, text: str, topics: frozenset[str]) -> str:
    """The local pass hides only assertions, and a question gives a topic away as well."""
    spans = sentences(text)
    about = models.linker.describe([text[start:end] for start, end in spans]) if spans else []
    return blank(text, [s for s, each in zip(spans, about, strict=True) if each.topic in topics])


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
