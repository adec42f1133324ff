"""Check that the shipped runtimes give what torch gives, on held-out turns."""

import argparse

import exchanges
import gate
import numpy as np
import reader
import torch
import writer
from adapter import Adapted, resume
from safetensors.torch import load_file

from stilltrue.models.adapter import Adapter
from stilltrue.models.labels import SUPPORT
from stilltrue.models.local import Models
from stilltrue.models.reader import windows
from stilltrue.models.writer import BETWEEN
from stilltrue.text.plain import plain


def shipped(name: str, outputs: int, rank: int, pooling: str) -> Adapted:
    adapter = Adapter(name)
    model = Adapted(adapter.base, outputs, rank, pooling)
    saved = model.resume(adapter.path)
    model.head.load_state_dict({part: saved[f"head.{part}"] for part in ("weight", "bias")})
    return model.eval()


def writers_agree(models: Models, prompts: list[str]) -> float:
    adapter = Adapter("writer")
    model = writer.Writer(adapter.base, []).eval()
    resume(model.t5, {name: value.float() for name, value in load_file(adapter.path).items()})
    same = []
    for prompt, facts in zip(prompts, models.writer.write(prompts), strict=True):
        [ids] = model.t5.generate(torch.tensor([model.ids(prompt)]), max_new_tokens=112).tolist()
        same.append(model.tokenizer.decode(ids) == (BETWEEN.join(facts) or "none"))
    return float(np.mean(same))


def readers_differ(models: Models, turns: list[exchanges.Turn]) -> float:
    model, gaps = shipped("reader", 1, 32, "none"), []
    for turn, scores in zip(turns, models.reader.read([t.exchange for t in turns]), strict=True):
        window = next(windows(model.tokenizer, turn.exchange))
        logits = reader.logits(model, [(window, [])])
        gaps += [abs(scores[p] - q) for p, q in zip(window.tokens, logits.sigmoid(), strict=True)]
    return float(max(gaps))


def gates_differ(models: Models, turns: list[exchanges.Turn]) -> float:
    cases = [gate.case_of(turn, turn.facts[0], ()) for turn in turns]
    pairs = [(plain(case.evidence), plain(case.claim)) for case in cases]
    exact = shipped("gate", len(SUPPORT), 16, "first").predict(pairs).softmax(1).numpy()
    return float(abs(exact - models.gate.classify(pairs)).max())


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    held_out = [turn for turn in exchanges.written() if turn.held_out and turn.facts]
    count = parser.parse_args().count
    turns, models = held_out[:: len(held_out) // count][:count], Models()
    prompts = [turn.exchange.prompt(turn.exchange.passages) for turn in turns]
    print(f"writer: {writers_agree(models, prompts):.0%} of outputs are the same")
    print(f"reader: probabilities differ by at most {readers_differ(models, turns):.4f}")
    print(f"gate: probabilities differ by at most {gates_differ(models, turns):.4f}")


if __name__ == "__main__":
    main()
