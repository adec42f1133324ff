"""Train the request reader: whether a message asks to forget, in which words, and what."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import corpus
import torch
from adapter import DEVICE, Adapted, batched, fit
from noise import careless
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from stilltrue.models.hub import Checkpoint
from stilltrue.models.requests import CUE
from stilltrue.records import Asks
from stilltrue.text.plain import fold

LABELS = ("none", *get_args(Asks))
THRESHOLD = 0.85
OPENINGS = ["ok ", "Oh, ", "Hey, ", "Actually, ", "Wait, ", "Hmm, ", "Sorry, ", "Also, ", "btw "]
CLOSINGS = [" Thanks.", " please", " thx", " OK?", " Thank you!", " lol"]
TURNS = [" Anyway, ", " Now, ", " Moving on: ", " Different question: ", " ", " Also, "]
_NAME = re.compile(r"\{(.*?)\}")
_REQUEST = re.compile(r"\[.*?\]")


@dataclass(frozen=True)
class Example:
    label: str
    marked: str  # [the request], and within it {the name}

    def parsed(self) -> tuple[str, list[tuple[bool, bool]]]:
        """The text, and whether each character is part of the request and of the name."""
        text, marks, asking, naming = "", [], False, False
        for character in self.marked:
            if self.label != "none" and character in "[]{}":
                asking = character == "[" or (asking and character != "]")
                naming = character == "{"
            else:
                text += character
                marks.append((asking, naming))
        return fold(text), marks


def written() -> list[Example]:
    return [
        Example(label, line if label == "none" or "[" in line else f"[{line}]")
        for label, line in corpus.labelled("forgetting", LABELS)
    ]


class Mixer:
    """Sets requests and look-alikes among other sentences, and swaps what they speak of."""

    def __init__(self, examples: list[Example]) -> None:
        messages = corpus.messages()
        asserted = [s for m in messages for *_, s in m.marks if s.kind in ("state", "event")]
        self.statements = [f"{s.text}." for s in asserted if len(s.text) < 60]
        self.statements += [line for _, line in corpus.labelled("sensitivity")] * 3
        self.news = [p.later.text for p in corpus.pairs() if p.verdict == "stated"]
        self.news = [text for text in self.news if len(text) < 55]
        bare = [m.text for m in messages if not m.marks and not CUE.search(fold(m.text))]
        self.questions = [text for text in bare if len(text) < 60 and text.endswith("?")]
        self.names = [name for each in examples for name in _NAME.findall(each.marked)]
        self.slots = {
            "name": self.names,
            "place": dict(corpus.table("destinations"))["place"].split("; "),
            "request": [
                re.sub(r"[][{}]", "", each.marked)
                for each in examples
                if each.label != "none" and len(each.marked) < 40
            ],
        }
        self.chat = [
            Example("none", m.text)
            for m in messages
            if len(m.text) < 240
            and CUE.search(fold(m.text))
            and all(s.kind != "forget" for *_, s in m.marks)
        ]

    def varied(self, example: Example) -> Example:
        label, text, roll = example.label, example.marked, random.random()
        text = re.sub(r"<(\w+)>", lambda slot: random.choice(self.slots[slot[1]]), text)
        statement, question = random.choice(self.statements), random.choice(self.questions)
        alone = text[0] == "[" and text[-1] == "]"
        if label == "named" and random.random() < 0.5:
            text = _NAME.sub(self._renamed, text)
        if label in ("this", "instead") and roll < 0.6:
            said = statement if label == "this" else random.choice(self.news)
            request = _REQUEST.findall(text)[0]
            text = f"{request} {said}" if text[0] == "[" else f"{said} {request}"
        elif label == "previous" and alone and roll < 0.22:
            label, text = "this", f"{statement} {text}"
        elif label == "next" and alone and roll < 0.25 and "?" not in text:
            label, text = "this", f"{text} {statement}"
        elif label in ("none", "named", "off", "on", "whole") and roll < 0.16:
            text = random.choice([f"{statement} {text}", f"{text} {statement}"])
        elif (alone or label in ("none", "this")) and label != "next" and roll > 0.85:
            text += random.choice(TURNS) + question
        if random.random() < 0.15:
            text = random.choice(OPENINGS) + text
        if random.random() < 0.08:
            text += random.choice(CLOSINGS)
        text = careless(text) if random.random() < 0.15 and "{" not in text else text
        return Example(label, re.sub(r"\.(\]?)$", r"\1", text) if random.random() < 0.3 else text)

    def _renamed(self, name: re.Match) -> str:
        clause = name[1].startswith(("I ", "I'"))
        alike = [each for each in self.names if each.startswith(("I ", "I'")) == clause]
        return f"{{{random.choice(alike)}}}"


def train(
    base: Checkpoint, _: object = None, epochs: int = 5, start: Path | None = None
) -> Adapted:
    model = Adapted(base, 2 + len(LABELS), rank=16, pooling="none")
    model.settings = {"labels": json.dumps(LABELS), "threshold": str(THRESHOLD)}
    if start:
        saved = model.resume(start)
        model.head.load_state_dict({part: saved[f"head.{part}"] for part in ("weight", "bias")})
        random.seed(1)
    examples = written()
    mixer = Mixer(examples)

    def epoch() -> list[Example]:
        uncued = [e for e in examples if not CUE.search(fold(e.marked)) and random.random() < 0.7]
        drawn = [each for each in examples if each not in uncued]
        drawn += [each for each in examples if each.label in ("instead", "next", "whole")]
        drawn += [each for each in examples if "<" in each.marked] * 4
        return [*map(mixer.varied, drawn), *random.sample(mixer.chat, 100)]

    def loss(batch: list[Example]) -> torch.Tensor:
        texts, marks = zip(*(each.parsed() for each in batch), strict=True)
        encodings = model.tokenizer.encode_batch(list(texts))
        outputs = model.run([encoding.ids for encoding in encodings])
        tags = torch.full((*outputs.shape[:2], 2), -1.0)
        for row, (encoding, marked) in enumerate(zip(encodings, marks, strict=True)):
            found = [marked[start] for start, _ in encoding.offsets[1:-1]]
            tags[row, 1 : 1 + len(found)] = torch.tensor(found)
        tags = tags.to(DEVICE)
        words = tags[..., 0] >= 0
        # The words that seem most like a request say which kind it is, however long the message.
        weights = outputs[..., 0].masked_fill(~words, -1e4).softmax(1)
        kinds = (weights[..., None] * outputs[..., 2:]).sum(1)
        truth = torch.tensor([LABELS.index(each.label) for each in batch], device=DEVICE)
        tagging = binary_cross_entropy_with_logits(outputs[..., :2][words], tags[words])
        return cross_entropy(kinds, truth, label_smoothing=0.02) + 2 * tagging

    def length(example: Example) -> int:
        return len(example.marked)

    fit(
        model,
        [batch for _ in range(epochs) for batch in batched(epoch(), 16, length)],
        loss,
        2e-3 if start else 3e-3,
    )
    return model
