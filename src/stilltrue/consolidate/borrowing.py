"""Tell, as a turn is indexed, whether it is fiction, a translation or a paste."""

from collections.abc import Mapping

from stilltrue.models.local import Models
from stilltrue.models.wording import PASSAGES, READ, borrowing
from stilltrue.records import SITTING_GAP, Borrowed, Episode
from stilltrue.store import Store
from stilltrue.store.matrix import Floats
from stilltrue.text.secrets import shown, without_secrets
from stilltrue.text.statements import is_latin
from stilltrue.text.wrappers import own_words

_LOOK_BACK = 12  # turns
_SPOKEN = (None, "chat", "user", "import")  # origins: a journal is one's own by choice


def borrowings(
    store: Store, models: Models, episodes: Mapping[int, Episode], passages: Mapping[int, Floats]
) -> dict[int, Borrowed]:
    """By `seq`. `passages` are the episodes' vectors for search."""
    found: dict[int, Borrowed] = {}
    for seq, episode in episodes.items():
        if episode.role != "user" or episode.speaker or episode.origin not in _SPOKEN:
            continue
        text, vectors = own_words(episode.text[:READ]).strip(), passages[seq]
        if not is_latin(text[:400]):
            continue
        if models.embedder is not models.default_embedder:
            [vectors] = models.default_embedder.embed_passages(
                [shown(without_secrets(text))], PASSAGES
            )
        earlier = [
            own_words(each.text[:READ])
            for each in store.episodes.before(episode, _LOOK_BACK)
            if each.is_owners and episode.at - each.at <= SITTING_GAP
        ] or [""]
        if kind := borrowing(vectors, text, earlier[0], earlier[-1]).kind:
            found[seq] = kind
    return found
