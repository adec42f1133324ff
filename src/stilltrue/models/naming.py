"""The signs that a statement is what a name such as "my address" stands for."""

from collections.abc import Sequence

import numpy as np

from stilltrue.models.embedder import Embedder
from stilltrue.models.encoder import Floats
from stilltrue.models.linker import Description, Linker
from stilltrue.text.terms import term_set


def features(embedder: Embedder, linker: Linker, name: str, statements: Sequence[str]) -> Floats:
    """A row for each statement."""
    texts = [name, *statements]
    named, *said = zip(texts, embedder.embed(texts), linker.describe(texts), strict=True)
    return np.array([signs(named, each) for each in said], dtype=np.float32)


def signs(
    name: tuple[str, Floats, Description], said: tuple[str, Floats, Description]
) -> list[float]:
    wanted, ours, theirs = term_set(name[0]), name[2], said[2]
    return [
        float(name[1] @ said[1]),
        float(ours.earlier @ theirs.earlier),
        float(ours.later @ theirs.later),
        sum((share * theirs.topics[topic]) ** 0.5 for topic, share in ours.topics.items()),
        len(wanted & term_set(said[0])) / max(len(wanted), 1),
    ]
