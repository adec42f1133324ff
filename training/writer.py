"""Train the writer: the facts of an exchange, as sentences that stand alone."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from adapter import DEVICE, LowRank, changes, fit, padded
from examples import Examples
from exchanges import Turn, grounded, joining_terms
from noise import careless
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import T5ForConditionalGeneration

from stilltrue.models.exchange import Exchange
from stilltrue.models.hub import Checkpoint
from stilltrue.models.writer import BETWEEN, LONGEST_PROMPT, NOTHING
from stilltrue.text.plain import unaccented
from stilltrue.text.statements import speaks_of_oneself

Example = tuple[list[int], list[int]]
ON_GPU = DEVICE == "cuda"


class Writer(nn.Module):
    def __init__(self, base: Checkpoint, joining: list[str], rank: int = 16) -> None:
        super().__init__()
        torch.manual_seed(0)
        random.seed(0)
        folder = base.fetch()
        self.base, self.joining = base, joining
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.t5 = T5ForConditionalGeneration.from_pretrained(
            folder, dropout_rate=0.05 * ON_GPU, attn_implementation="eager"
        )
        self.t5.requires_grad_(False)
        for name, layer in list(self.t5.named_modules()):
            if isinstance(layer, nn.Linear) and ".block." in name:
                # T5's matrices differ twentyfold in size, and the larger need larger changes.
                gain = float(layer.weight.std() / 0.04) ** 0.5
                self.t5.set_submodule(name, LowRank(layer, rank, name.endswith(".wo"), gain))
            elif hasattr(layer, "act"):
                layer.act = nn.GELU("tanh")  # the same function, in one pass
        self.to(DEVICE)

    def ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(unaccented(text)).ids

    def loss(self, batch: Sequence[Example]) -> Tensor:
        """Per target token. Prompts and targets are each run in groups of like length."""
        if ON_GPU:  # where padding costs less than a second call
            ids, targets = (padded(rows) for rows in zip(*batch, strict=True))
            return self.t5(ids, ids != 0, labels=targets.masked_fill(targets == 0, -100)).loss
        states = {}
        for group in _groups(range(len(batch)), lambda n: len(batch[n][0])):
            ids = padded([batch[n][0] for n in group])
            encoded = self.t5.encoder(ids, attention_mask=ids != 0).last_hidden_state
            states |= {n: row[: len(batch[n][0])] for n, row in zip(group, encoded, strict=True)}
        outputs, wanted = [], []
        for group in _groups(range(len(batch)), lambda n: len(batch[n][1])):
            targets = padded([batch[n][1] for n in group])
            decoded = self.t5.decoder(
                nn.functional.pad(targets[:, :-1], (1, 0)),
                encoder_hidden_states=nn.utils.rnn.pad_sequence([states[n] for n in group], True),
                encoder_attention_mask=padded([batch[n][0] for n in group]) != 0,
                use_cache=False,
            ).last_hidden_state
            outputs.append(decoded[targets != 0])
            wanted.append(targets[targets != 0])
        return nn.functional.cross_entropy(self.t5.lm_head(torch.cat(outputs)), torch.cat(wanted))

    def examples(self, turn: Turn) -> Iterator[Example]:
        exchange, chosen = _thinned(turn, self.joining), turn.tempting()
        for group, shown in exchange.excerpts(chosen):
            prompt = exchange.prompt(shown)
            facts = grounded(turn.facts, prompt, self.joining)
            told_here = len(group) == len(chosen) and len(facts) == len(turn.facts)
            if told_here or (facts and len(group) < len(chosen)):
                if random.random() < 0.15:
                    typed = careless(exchange.words(shown).lower())
                    prompt = f"{exchange.prompt([])} User: {typed}".strip()
                yield self.ids(prompt)[-LONGEST_PROMPT:], self.ids(BETWEEN.join(facts) or NOTHING)

    def save(self, path: Path) -> None:
        about = {"base": self.base.name, "revision": self.base.revision}
        save_file(changes(self.t5), path, about | {"joining": json.dumps(self.joining)})


def _thinned(turn: Turn, joining: list[str]) -> Exchange:
    """Now and then without the turns before, where its facts do not need them."""
    exchange = turn.exchange
    alone = grounded(turn.facts, exchange.turn, joining) == list(turn.facts)
    if turn.facts and alone and len(exchange.turn.split()) > 5 and random.random() < 0.25:
        return replace(exchange, asked="", earlier="")
    return exchange


def _groups(numbers: Sequence[int], length, parts: int = 2) -> list[list[int]]:
    ordered = sorted(numbers, key=length)
    size = -(-len(ordered) // parts)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def is_wanted(turn: Turn) -> bool:
    """The reader stops most turns with no fact, so the writer needs only the tempting ones."""
    tempting = turn.source == "borrowed" or speaks_of_oneself(turn.exchange.turn)
    return not turn.held_out and bool(turn.facts or random.random() < (0.3 if tempting else 0.06))


def batches_of(examples: list[Example], size: int = 96 if ON_GPU else 16) -> list[list[Example]]:
    ordered = sorted(examples, key=lambda example: len(example[0]) * random.uniform(0.9, 1.1))
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    return random.sample(batches, len(batches))


def train(base: Checkpoint, examples: Examples, epochs: int = 6) -> Writer:
    model = Writer(base, joining_terms(examples.turns))
    batches = []
    for _ in range(epochs):
        turns = filter(is_wanted, examples.turns)
        batches += batches_of([each for turn in turns for each in model.examples(turn)])
    fit(model, batches, model.loss, 1e-3)
    return model
