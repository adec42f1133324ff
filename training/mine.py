"""Find unlabelled pairs that the models take for changes. Labelled, they become `judged/`."""

import random

import linker
import torch
from adapter import DEVICE, Adapted
from corpus import CHANGES, key
from examples import Examples

from stilltrue.language.plain import plain
from stilltrue.models.labels import VERDICTS


def mine(
    first: Adapted, second: Adapted, examples: Examples, memory_size: int = 250, draws: int = 60_000
) -> list[tuple[float, float, str, str]]:
    """Set each later statement against a random memory. Gives both stages' scores, and the pair."""
    pairs = examples.written + examples.judged + examples.held_out
    seen = {(key(p.earlier.text), key(p.later.text)) for p in pairs}
    remarks = sorted({s.text for s in examples.remarks})
    earlier = sorted({p.earlier.text for p in examples.written}) + remarks
    later = sorted({p.later.text for p in examples.written}) + remarks * 3
    earlier_vectors = linker.split(first.predict([plain(t) for t in earlier]))["earlier"]
    later_vectors = linker.split(first.predict([plain(t) for t in later]))["later"]
    chosen = torch.randint(len(later), (draws,), device=DEVICE)
    found = {}
    for columns in chosen.split(50):
        rows = torch.tensor(random.sample(range(len(earlier)), memory_size), device=DEVICE)
        scores, best = (later_vectors[columns] @ earlier_vectors[rows].T).topk(2)
        for column, two_rows, two in zip(
            columns.tolist(), rows[best].tolist(), scores.tolist(), strict=True
        ):
            for row, score in zip(two_rows, two, strict=True):
                a, b = earlier[row], later[column]
                if score > 0.3 and a != b and (key(a), key(b)) not in seen:
                    found[a, b] = score
    flagged = sorted(found, key=lambda pair: len(pair[0]) + len(pair[1]))
    shares = second.predict([(plain(a), plain(b)) for a, b in flagged]).softmax(1)
    changed = shares[:, [VERDICTS.index(verdict) for verdict in CHANGES]].sum(1).tolist()
    return [(found[pair], p, *pair) for pair, p in zip(flagged, changed, strict=True)]
