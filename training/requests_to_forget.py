"""Train the request reader: whether a message asks to forget or to correct, and what."""

import json
import random
import re
from dataclasses import dataclass
from typing import get_args

import corpus
import exchanges
import torch
from adapter import DEVICE, Adapted, batched, fit
from examples import Examples
from noise import careless
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from stilltrue.models.hub import Checkpoint
from stilltrue.models.requests import CUE, windows
from stilltrue.records import Asks
from stilltrue.text.plain import fold
from stilltrue.text.wrappers import own_words

LABELS = ("none", *get_args(Asks), "change")
RATE = 1.5e-3
# Chosen on the held-out examples. What hides words at once must be surer than a change, which
# acts only if it finds its fact, and than a return to the record, which hides nothing.
THRESHOLDS = dict.fromkeys(LABELS[1:], 0.95) | {"on": 0.85, "change": 0.85}
TAGS = 3  # for each word: is it of the request, of the name, of the new wording?
OPENINGS = ["ok ", "Oh, ", "Hey, ", "Actually, ", "Wait, ", "Hmm, ", "Sorry, ", "Also, ", "btw "]
CLOSINGS = [" Thanks.", " please", " thx", " OK?", " Thank you!", " lol"]
TURNS = [" Anyway, ", " Now, ", " Moving on: ", " Different question: ", " ", " Also, "]
_NAME = re.compile(r"\{(.*?)\}")
_REQUEST = re.compile(r"\[.*?\]")


@dataclass(frozen=True)
class Example:
    label: str
    marked: str  # [the request], within it {the name}, and «the new wording»

    def parsed(self) -> tuple[str, list[tuple[bool, bool, bool]]]:
        """The text, and each character's tags."""
        text, marks, asking, naming, wording = "", [], False, False, False
        for character in self.marked:
            if self.label != "none" and character in "[]{}«»":
                asking = character == "[" or (asking and character != "]")
                naming, wording = character == "{", character == "«"
            else:
                text += character
                marks.append((asking, naming, wording))
        return fold(text), marks


def written() -> list[Example]:
    return [
        Example(label, line if label == "none" or "[" in line else f"[{line}]")
        for label, line in corpus.labelled("forgetting", LABELS)
    ]


def everyday(known: Examples) -> list[Example]:
    """What the model is shown of ordinary turns, none of which asks for anything."""
    turns = [turn.exchange.turn for turn in exchanges.written()] + known.real_turns
    turns += [m.text for m in corpus.messages() if all(s.kind != "forget" for *_, s in m.marks)]
    texts = (fold(own_words(turn)) for turn in turns)
    return [Example("none", text[a:b]) for text in texts for a, b in windows(text)]


def is_held_out(example: Example) -> bool:
    """One in twelve is kept from training, for choosing the thresholds."""
    return int(corpus.key(example.marked), 16) % 12 == 0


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
        named = (each.marked for each in examples if each.label == "named")
        self.names = [name for marked in named for name in _NAME.findall(marked)]
        self.slots = {slot: words.split("; ") for slot, words in corpus.table("destinations")} | {
            "name": self.names,
            "news": self.news + random.sample(self.statements, len(self.news)),
            "request": [
                re.sub(r"[][{}]", "", each.marked)
                for each in examples
                if each.label not in ("none", "change") and len(each.marked) < 40
            ],
        }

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


def train(base: Checkpoint, known: Examples, epochs: int = 6) -> Adapted:
    model = Adapted(base, TAGS + len(LABELS), rank=16, pooling="none")
    model.settings = {"labels": json.dumps(LABELS), "thresholds": json.dumps(THRESHOLDS)}
    examples = [each for each in written() if not is_held_out(each)]
    chat = [each for each in everyday(known) if not is_held_out(each)]
    mixer = Mixer(examples)

    def epoch() -> list[Example]:
        uncued = {e for e in examples if not CUE.search(fold(e.marked)) and random.random() < 0.7}
        drawn = [each for each in examples if each not in uncued]
        drawn += [each for each in examples if each.label in ("instead", "next", "whole")]
        drawn += [each for each in examples if each.label != "none" and random.random() < 0.4]
        drawn += [each for each in examples if "<" in each.marked] * 3
        return [*map(mixer.varied, drawn), *random.sample(chat, 500)]

    def loss(batch: list[Example]) -> torch.Tensor:
        texts, marks = zip(*(each.parsed() for each in batch), strict=True)
        encodings = model.tokenizer.encode_batch(list(texts))
        outputs = model.run([encoding.ids for encoding in encodings])
        tags = torch.full((*outputs.shape[:2], TAGS), -1.0)
        for row, (encoding, marked) in enumerate(zip(encodings, marks, strict=True)):
            found = [marked[end - 1] for _, end in encoding.offsets[1:-1]]
            tags[row, 1 : 1 + len(found)] = torch.tensor(found)
        tags = tags.to(DEVICE)
        words = tags[..., 0] >= 0
        # The words that seem most like a request say which kind it is, however long the message.
        weights = outputs[..., 0].masked_fill(~words, -1e4).softmax(1)
        kinds = (weights[..., None] * outputs[..., TAGS:]).sum(1)
        truth = torch.tensor([LABELS.index(each.label) for each in batch], device=DEVICE)
        tagging = binary_cross_entropy_with_logits(outputs[..., :TAGS][words], tags[words])
        return cross_entropy(kinds, truth, label_smoothing=0.02) + 2 * tagging

    def length(example: Example) -> int:
        return len(example.marked)

    batches = [batch for _ in range(epochs) for batch in batched(epoch(), 32, length)]
    fit(model, batches, loss, RATE)
    return model
