"""Train the gate: whether a user's words support a claim, and if it lasts."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import corpus
import torch
from adapter import DEVICE, Adapted, batched, fit
from examples import Examples
from exchanges import Turn, grounded, in_other_chats, joining_terms
from noise import renumbered, typed, with_emoji
from torch import Tensor

from stilltrue.models.exchange import Exchange
from stilltrue.models.hub import Checkpoint
from stilltrue.models.labels import SUPPORT
from stilltrue.text.grounding import cited, ungrounded
from stilltrue.text.plain import plain
from stilltrue.text.statements import own_sentence

CODES = {"N": ("unsupported",), "T": ("passing",), "K": ("lasting",), "Y": ("passing", "lasting")}
SETTINGS = {"supported": 0.5}
_BORROWING = ("borrowed", "wild", "pasted", "sharegpt", "messages")
_NOUN = re.compile(r"(?i)\b(?:my|our|an?|the|in|at|to) ([a-z]{4,})\b")
_SMALL_TALK = re.compile(r'[A-Z][^:"\n]{30,140}[.?!]')
_ABOUT_A_NAME = re.compile(r"[A-Z]\w+ [A-Z]?\w.{15,120}\.")


@dataclass(frozen=True)
class Case:
    evidence: str
    claim: str
    labels: tuple[str, ...]  # any of these is right
    held_out: bool


def case_of(turn: Turn, claim: str, labels: tuple[str, ...]) -> Case:
    exchange = turn.exchange
    starts = [start for start, _ in cited(claim, exchange.turn, exchange.passages)]
    chosen = [(a, b) for a, b in exchange.passages if any(a <= start < b for start in starts)]
    _, shown = next(exchange.excerpts(chosen or exchange.passages[:1]))
    return Case(exchange.evidence(shown), claim, labels, turn.held_out)


def labelled(turns: Sequence[Turn], count: int) -> Iterator[Case]:
    """Facts as the corpus has them, and some of those with a number changed.

    Half lean on the turns before. With few of those, the gate takes any such fact for invented.
    """
    joining, telling = joining_terms(turns), [t for t in turns if t.facts and t.source != "told"]
    leaning = [t for t in telling if any(ungrounded(f, t.exchange.turn, joining) for f in t.facts)]
    for turn in random.sample(leaning, min(count // 2, len(leaning))) + random.sample(
        telling, count // 2
    ):
        said = turn.exchange.citable(turn.exchange.passages)
        for fact in grounded(turn.facts, said, joining)[:2]:
            yield case_of(turn, fact, CODES["K"])
            if (wrong := renumbered(fact)) and random.random() < 0.2:
                yield case_of(turn, wrong, CODES["N"])


def hints(turns: Sequence[Turn], count: int) -> Iterator[Case]:
    """A remark that shows a change is worth keeping, however slight it looks alone."""
    for turn in random.sample([turn for turn in turns if turn.source == "told"], count):
        yield case_of(turn, turn.facts[0], CODES["K"])


def miscopied(turns: Sequence[Turn], count: int) -> Iterator[Case]:
    """A fact, and the same with a word of the turns before in place of one of its own."""
    for turn in random.sample([t for t in turns if t.facts and t.exchange.earlier], count):
        exchange, fact = turn.exchange, random.choice(turn.facts)
        before = f"{exchange.earlier_words} {exchange.asked_words}"
        strays = ungrounded(" ".join(_NOUN.findall(before)), f"{exchange.turn} {fact}", ())
        own = [word for word in _NOUN.findall(fact) if not ungrounded(word, exchange.turn, ())]
        if strays and own and len(exchange.turn.split()) > 6:
            old, new = random.choice(own), random.choice(strays)
            wrong = fact.replace(old, new.capitalize() if old[0].isupper() else new, 1)
            yield case_of(turn, wrong, CODES["N"])
            yield case_of(turn, fact, CODES["K"])


def borrowed(turns: Sequence[Turn], count: int) -> Iterator[Case]:
    """First-person sentences of pastes and role-plays, which give no fact."""
    empty = [turn for turn in turns if turn.source in ("borrowed", "wild") and not turn.facts]
    for turn in random.sample(empty, count):
        if claim := own_sentence(turn.exchange.words(turn.tempting())):
            yield case_of(turn, claim, CODES["N"] + CODES["T"])


def moved(examples: Examples, count: int) -> Iterator[Case]:
    """The writer's sentences for opening turns, right and wrong, set in other chats."""
    rows = random.sample([row for row in examples.checked if not row[0].exchange.asked], count)
    turns = in_other_chats([turn for turn, _, _ in rows], examples.turns)
    for turn, (_, code, sentence) in zip(turns, rows, strict=True):
        yield case_of(turn, sentence, CODES[code])


def framed(turns: Sequence[Turn], count: int) -> Iterator[Case]:
    """The user's own words after a colon, or after much small talk, which make them no paste."""
    opening = [t for t in turns if not t.exchange.asked and t.source not in _BORROWING]
    idle = [
        t.exchange.turn for t in opening if not t.facts and _SMALL_TALK.fullmatch(t.exchange.turn)
    ]
    frames = [frame for _, frame in corpus.table("frames")]
    stated = [t for t in opening if t.facts and len(t.exchange.turn) < 160]
    for turn in random.sample(stated, count):
        lead = random.choice(
            [random.choice(frames), " ".join(random.sample(idle, random.randint(6, 14)))]
        )
        longer = replace(turn, exchange=Exchange(f"{lead} {turn.exchange.turn}"))
        yield case_of(longer, random.choice(turn.facts), CODES["K"])


def articles(texts: Sequence[str], count: int) -> Iterator[Case]:
    """What a pasted page says of strangers and their firms is nothing of the user's life."""
    for text in random.sample(texts, min(count, len(texts))):
        turn = Turn(Exchange(text), (), "pasted")
        sentences = (turn.exchange.words([each]) for each in turn.exchange.passages)
        if named := list(filter(_ABOUT_A_NAME.fullmatch, sentences)):
            yield case_of(turn, random.choice(named), CODES["N"] + CODES["T"])


def claims() -> Iterator[Case]:
    for exchange, code, claim in corpus.claims():
        evidence = exchange.evidence(exchange.passages)
        yield Case(evidence, claim, CODES[code], corpus.held_out(exchange.turn))


def loss(model: Adapted, batch: Sequence[Case]) -> Tensor:
    shown = (with_emoji(c.evidence) if random.random() < 0.05 else c.evidence for c in batch)
    logits = model([(typed(e), plain(case.claim)) for e, case in zip(shown, batch, strict=True)])
    right = torch.tensor([[label in case.labels for label in SUPPORT] for case in batch])
    wrong = ~right.to(DEVICE)
    return -logits.log_softmax(1).masked_fill(wrong, -1e4).logsumexp(1).mean()


def epoch(examples: Examples) -> list[list[Case]]:
    turns = examples.turns
    cases = [case_of(turn, sentence, CODES[code]) for turn, code, sentence in examples.checked]
    cases += [*labelled(turns, 8000), *borrowed(turns, 1200), *claims(), *moved(examples, 1800)]
    cases += [*framed(turns, 800), *articles(examples.articles, 800), *miscopied(turns, 1500)]
    cases += hints(turns, 1500)
    trained = [case for case in cases if not case.held_out]
    return list(batched(trained, 32, lambda case: len(case.evidence) + len(case.claim)))


def train(base: Checkpoint, examples: Examples, epochs: int = 2) -> Adapted:
    model = Adapted(base, len(SUPPORT), rank=16, pooling="first")
    model.settings = {name: json.dumps(value) for name, value in SETTINGS.items()}
    batches = [batch for _ in range(epochs) for batch in epoch(examples)]
    fit(model, batches, lambda batch: loss(model, batch), 5e-4)
    return model
