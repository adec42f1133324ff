"""A frozen public encoder, a low-rank adapter on it and one linear head."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn
from transformers import AutoModel

from stilltrue.models.hub import Checkpoint

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
GROUP = 512 if DEVICE == "cuda" else 32


class LowRank(nn.Module):
    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen.bfloat16()
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, states: Tensor) -> Tensor:
        states = states.bfloat16()
        return self.frozen(states) + states @ self.down.T @ self.up.T


class Adapted(nn.Module):
    def __init__(self, base: Checkpoint, outputs: int, rank: int, pooling: str) -> None:
        super().__init__()
        torch.manual_seed(0)
        random.seed(0)
        folder = base.fetch()
        self.base, self.pooling = base, pooling
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(384)
        self.tokenizer.enable_padding(pad_to_multiple_of=4)
        self.encoder = AutoModel.from_pretrained(folder, attn_implementation="eager")
        self.encoder.requires_grad_(False)
        for name, layer in list(self.encoder.named_modules()):
            if isinstance(layer, nn.Linear) and name.startswith("encoder.layer"):
                self.encoder.set_submodule(name, LowRank(layer, rank))
            elif isinstance(layer, nn.Dropout) and DEVICE == "cpu":
                layer.p = 0.0  # drawing its masks takes a third of a CPU's time
        self.head = nn.Linear(self.encoder.config.hidden_size, outputs)
        self.to(DEVICE)

    def forward(self, inputs: Sequence[str] | Sequence[tuple[str, str]]) -> Tensor:
        """Outputs in the order given, computed in groups of like length."""
        order = sorted(range(len(inputs)), key=lambda i: len("".join(inputs[i])))
        groups = [[inputs[i] for i in order[n : n + GROUP]] for n in range(0, len(order), GROUP)]
        outputs = torch.cat([self.run(self.tokenizer.encode_batch(group)) for group in groups])
        return outputs[torch.tensor(order, device=DEVICE).argsort()]

    def _narrow_positions(self, width: int) -> None:
        """DeBERTa scores all 512 distances, however short the text. Keep those that can occur."""
        stack, span = self.encoder.encoder, min(width, 256)
        table = stack.LayerNorm(stack.rel_embeddings.weight)[256 - span : 256 + span]
        stack.get_rel_embedding = lambda: table
        for layer in stack.layer:
            layer.attention.self.pos_ebd_size = span

    def run(self, encodings: list[Encoding]) -> Tensor:
        ids = torch.tensor([e.ids for e in encodings], device=DEVICE)
        mask = torch.tensor([e.attention_mask for e in encodings], device=DEVICE)
        if self.encoder.config.model_type == "deberta-v2":
            self._narrow_positions(ids.shape[1])
        with torch.autocast(DEVICE, torch.bfloat16):
            states = self.encoder(ids, attention_mask=mask).last_hidden_state.float()
        if self.pooling == "first":
            states = states[:, 0]
        elif self.pooling == "mean":
            states = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.head(states)

    @torch.no_grad()
    def predict(self, inputs: Sequence) -> Tensor:
        self.eval()
        return self(inputs)

    def fit(self, batches: list[list], loss: Callable[[list], Tensor], rate: float) -> None:
        trained = [p for p in self.parameters() if p.requires_grad]
        optimiser = torch.optim.AdamW(trained, rate, weight_decay=0.01, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser,
            lambda step: min((step + 1) * 15 / len(batches), 1) * (1 - step / len(batches)),
        )
        self.train()
        started = time.monotonic()
        for step, batch in enumerate(batches, 1):
            value = loss(batch)
            optimiser.zero_grad()
            value.backward()
            nn.utils.clip_grad_norm_(trained, 1.0)
            optimiser.step()
            schedule.step()
            if step % math.ceil(len(batches) / 5) == 0:
                seconds = time.monotonic() - started
                print(f"{step}/{len(batches)} loss {value:.3f} {seconds:.0f}s", flush=True)

    @torch.no_grad()
    def calibrate(self, logits: Tensor, truth: Tensor) -> None:
        """Fold into the head the temperature that best fits the held-out examples."""
        temperature = min(
            (step / 20 for step in range(10, 80)),
            key=lambda t: nn.functional.cross_entropy(logits / t, truth).item(),
        )
        self.head.weight /= temperature
        self.head.bias /= temperature
        accuracy = (logits.argmax(1) == truth).float().mean()
        print(f"held out: accuracy {accuracy:.3f}, temperature {temperature}")

    def save(self, path: Path) -> None:
        tensors = {
            name.removeprefix("encoder."): value.detach().cpu().half()
            for name, value in self.named_parameters()
            if value.requires_grad
        }
        save_file(tensors, path, {"base": self.base.name, "revision": self.base.revision})


def batched(examples: list, size: int, length: Callable = len) -> Iterator[list]:
    """Shuffled batches of similar length, which waste little on padding."""
    examples = random.sample(examples, len(examples))
    for start in range(0, len(examples), size * 20):
        run = sorted(examples[start : start + size * 20], key=length)
        batches = [run[i : i + size] for i in range(0, len(run), size)]
        yield from random.sample(batches, len(batches))
