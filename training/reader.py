"""Train the reader: which words of a message are the speaker's own assertions."""

import random
import re

import corpus
import torch
from adapter import DEVICE, Adapted, batched
from corpus import Message, Statement
from examples import Examples
from noise import careless
from public import without_lead_in
from torch.nn.functional import cross_entropy

from stilltrue.models.hub import Checkpoint
from stilltrue.models.labels import TAGS
from stilltrue.text.plain import fold, sentences

Piece = tuple[str, Statement | None]
LEAD_INS = [""] * 12 + [
    "By the way, ", "Also, ", "For context, ", "btw ", "Honestly, ", "Quick update: ", "FYI ",
    "One thing to keep in mind: ", "Oh, and ", "Anyway, ", "Actually, ", "so ", "Funny thing—",
]  # fmt: skip


def pieces_of(message: Message) -> list[Piece]:
    pieces: list[Piece] = []
    cursor = 0
    for start, end, statement in message.marks:
        pieces += [(message.text[cursor:start], None), (message.text[start:end], statement)]
        cursor = end
    return [*pieces, (message.text[cursor:], None)]


def assemble(pieces: list[Piece]) -> Message:
    dash = random.choice(["—", " - ", ", "])
    sloppy = random.random() < 0.15
    text, marks = "", []
    for words, statement in pieces:
        words = words.replace("—", dash)
        words = careless(words) if sloppy else words
        if statement:
            marks.append((len(text), len(text) + len(words), statement))
        text += words
    return Message(text if random.random() < 0.8 else text.rstrip("."), tuple(marks))


def set_in_chat(statement: Statement, chat: list[str]) -> list[Piece]:
    """A statement from the change corpus, among sentences that assert nothing."""
    before, after = (random.sample(chat, random.choice([0, 0, 1, 1, 2])) for _ in range(2))
    return [
        (" ".join([*before, random.choice(LEAD_INS)]), None),
        (without_lead_in(statement.text).rstrip(".!"), statement),
        (" ".join([".", *after]), None),
    ]


def tags_of(message: Message, offsets: list[tuple[int, int]]) -> list[int]:
    tags = [0 if end > start else -100 for start, end in offsets]
    for start, end, statement in message.marks:
        inside = [i for i, (a, b) in enumerate(offsets) if b > start and a < end and b > a]
        for i in inside:
            fact_tag = "begins" if i == inside[0] else "inside"
            tags[i] = TAGS.index("forget" if statement.kind == "forget" else fact_tag)
    return tags


def train(base: Checkpoint, examples: Examples, epochs: int = 5) -> Adapted:
    model = Adapted(base, len(TAGS), rank=32, pooling="none")
    messages = [m for m in examples.messages if not corpus.held_out(m.text)]
    advice = [m for m in messages if m.file.startswith("advice") and "\n" not in m.text]
    chat = [m.text[a:b] for m in advice if not m.marks for a, b in sentences(m.text)]
    asserted = {p.earlier for p in examples.written} | {
        p.later for p in examples.written if p.verdict != "compatible"
    }
    statements = sorted((s for s in asserted if not re.search(r"\?", s.text)), key=repr)
    # Alone and unusual, a true statement is easily taken for a joke.
    short = [s for s in statements if len(s.text.split()) <= 9]

    def epoch() -> list[Message]:
        drafts = [pieces_of(m) for m in messages]
        drafts += [set_in_chat(s, chat) for s in random.sample(statements, len(messages) // 3)]
        drafts += [[(s.text.rstrip(".!"), s), (".", None)] for s in random.sample(short, 4000)]
        for _ in range(len(messages) // 20):
            parts = random.sample(advice, random.randint(2, 5))
            drafts.append([p for m in parts for p in [*pieces_of(m), (" ", None)]])
        return [assemble(draft) for draft in drafts]

    def loss(batch: list[Message]) -> torch.Tensor:
        encodings = model.tokenizer.encode_batch([fold(m.text) for m in batch])
        tags = [tags_of(m, e.offsets) for m, e in zip(batch, encodings, strict=True)]
        truth = torch.tensor(tags, device=DEVICE)
        each = cross_entropy(model.run(encodings).transpose(1, 2), truth, reduction="none")
        # Between a mean over tokens and one over messages, so that short messages count.
        return (each.sum(1) / (truth >= 0).sum(1).sqrt()).mean() / 6

    batches = [b for _ in range(epochs) for b in batched(epoch(), 32, lambda m: len(m.text))]
    model.fit(batches, loss, 1e-3)
    return model
