"""Train the gate: whether a user's words support a claim."""

import random

import corpus
import torch
from adapter import DEVICE, Adapted, batched, fit
from examples import Examples
from noise import renumbered, typed
from torch.nn.functional import cross_entropy

from stilltrue.models.hub import Checkpoint
from stilltrue.text.plain import plain

Case = tuple[str, str, bool]


def train(base: Checkpoint, examples: Examples, epochs: int = 2) -> Adapted:
    model = Adapted(base, 2, rank=16, pooling="first")
    written = [case for case in corpus.claims() if not corpus.held_out(case[0])]
    held_out = [case for case in corpus.claims() if corpus.held_out(case[0])]
    advice = [m for m in corpus.messages() if m.file.startswith("advice")]
    chat = [m.text for m in advice if not m.marks]
    verbatim = [(m.text, s.text) for m in advice for *_, s in m.marks if s.kind != "forget"]

    def padded(evidence: str) -> str:
        """Real evidence is often long, and mostly about something else."""
        if random.random() < 0.8:
            return evidence
        return " ".join([evidence, *random.sample(chat, random.randint(1, 3))])

    def epoch() -> list[Case]:
        cases = [(padded(evidence), claim, supported) for evidence, claim, supported in written]
        for evidence, claim in random.sample(verbatim, len(written) // 15):
            cases.append((evidence, claim, True))
            cases.append((evidence, renumbered(claim) or random.choice(verbatim)[1], False))
        return cases

    def truth(cases: list[Case]) -> torch.Tensor:
        return torch.tensor([int(supported) for *_, supported in cases], device=DEVICE)

    def loss(batch: list[Case]) -> torch.Tensor:
        logits = model([(typed(evidence), plain(claim)) for evidence, claim, _ in batch])
        return cross_entropy(logits, truth(batch), label_smoothing=0.02)

    batches = [b for _ in range(epochs) for b in batched(epoch(), 32, lambda case: len(case[0]))]
    fit(model, batches, loss, 5e-4)
    logits = model.predict([(plain(evidence), plain(claim)) for evidence, claim, _ in held_out])
    model.calibrate(logits, truth(held_out))
    return model
