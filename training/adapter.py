"""A frozen public encoder, a low-rank adapter on it and one linear head."""

import math
import os
import random
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoModel

from stilltrue.models.hub import Checkpoint

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# A processor without bfloat16 runs the frozen layers at 8 bits instead.
HAS_BFLOAT = DEVICE == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
GROUP = 512 if DEVICE == "cuda" else 32
# This attention kernel is planned anew for each shape, and batches here vary in length.
torch.backends.cuda.enable_cudnn_sdp(False)
# A run that would take longer lowers its rate sooner, and stops in time.
SECONDS = 60 * float(os.environ.get("TRAINING_MINUTES", "inf"))


class _EightBit(torch.autograd.Function):
    """A frozen layer's products at 8 bits, which on a CPU take 0.6 of the time."""

    @staticmethod
    def forward(context, states: Tensor, layer: "LowRank") -> Tensor:
        context.layer = layer
        return layer.frozen(states) if layer.exact else _product(states, layer.packed[0])

    @staticmethod
    def backward(context, gradient: Tensor) -> tuple[Tensor, None]:
        return _product(gradient, context.layer.packed[1]), None


def _packed(matrix: Tensor) -> object:
    scales, zeros = matrix.abs().amax(1) / 127 + 1e-12, torch.zeros(len(matrix), dtype=torch.long)
    codes = torch.quantize_per_channel(matrix.contiguous(), scales, zeros, 0, torch.qint8)
    return torch.ops.quantized.linear_prepack(codes, None)


def _product(rows: Tensor, packed: object) -> Tensor:
    scales = rows.abs().amax(-1, keepdim=True) + 1e-20
    return torch.ops.quantized.linear_dynamic(rows / scales, packed, True).mul_(scales)


class LowRank(nn.Module):
    """`exact` keeps the forward pass at full precision, for inputs with large outliers."""

    def __init__(self, frozen: nn.Linear, rank: int, exact: bool = True, gain: float = 1) -> None:
        super().__init__()
        self.frozen, self.weight, self.exact, self.gain = frozen, frozen.weight, exact, gain
        self.down = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))
        if HAS_BFLOAT:
            self.register_buffer("halved", self.weight.bfloat16(), persistent=False)
        else:
            self.packed = (None if exact else _packed(self.weight), _packed(self.weight.T))

    def forward(self, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        if not self.training:
            base = self.frozen(rows)
        elif HAS_BFLOAT:
            base = nn.functional.linear(rows, self.halved, self.frozen.bias)
        else:
            base = _EightBit.apply(rows, self)
        changed = torch.addmm(base, rows @ self.down.T, self.up.T, alpha=self.gain)
        return changed.unflatten(0, states.shape[:-1])


def changes(model: nn.Module) -> dict[str, Tensor]:
    """Each adapted layer's two factors as they are shipped: at 8 bits, with a scale a rank."""
    found = {}
    for name, layer in model.named_modules():
        if isinstance(layer, LowRank):
            up, down = layer.up.detach().cpu() * layer.gain, layer.down.detach().cpu()
            ups, downs = up.abs().amax(0) / 127 + 1e-12, down.abs().amax(1) / 127 + 1e-12
            found[f"{name}.up"] = (up / ups).round().to(torch.int8)
            found[f"{name}.down"] = (down / downs[:, None]).round().to(torch.int8)
            found[f"{name}.scale"] = ups * downs
    return found


@torch.no_grad()
def resume(model: nn.Module, saved: dict[str, Tensor]) -> None:
    """Go on from shipped weights."""
    for name, layer in model.named_modules():
        if isinstance(layer, LowRank) and f"{name}.down" in saved:
            down = saved[f"{name}.down"].float()
            lengths = down.norm(dim=1)
            scale = saved.get(f"{name}.scale", 1) * lengths / layer.gain
            layer.up.copy_(saved[f"{name}.up"] * scale)
            layer.down.copy_(down / lengths[:, None])


def mixed_precision() -> torch.autocast:
    return torch.autocast(DEVICE, torch.bfloat16, enabled=HAS_BFLOAT)


def fit(
    model: nn.Module, batches: Collection[list], loss: Callable[[list], Tensor], rate: float
) -> None:
    trained = [p for p in model.parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(trained, rate, (0.9, 0.99), weight_decay=0.01, fused=True)
    started, steps, losses = time.monotonic(), len(batches), []
    model.train()
    for step, batch in enumerate(batches, 1):
        seconds = time.monotonic() - started
        if (done := max((step - 1) / steps, seconds / SECONDS)) >= 1:
            break
        optimiser.param_groups[0]["lr"] = rate * min(step * 30 / steps, 1) * (1 - done)
        with mixed_precision():
            value = loss(batch)
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        losses.append(value.detach())
        if step % math.ceil(steps / 20) == 0:
            mean = torch.stack(losses).mean()
            print(f"{step}/{steps} loss {mean:.3f} {seconds:.0f}s", flush=True)
            losses.clear()


class Adapted(nn.Module):
    def __init__(self, base: Checkpoint, outputs: int, rank: int, pooling: str) -> None:
        super().__init__()
        torch.manual_seed(0)
        random.seed(0)
        folder = base.fetch()
        self.base, self.pooling = base, pooling
        self.settings: dict[str, str] = {}  # JSON, shipped beside the weights
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(384)
        self.tokenizer.no_padding()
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
        outputs = torch.cat([self.run(self._ids(group)) for group in groups])
        return outputs[torch.tensor(order, device=DEVICE).argsort()]

    def _ids(self, inputs: Sequence) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch(inputs)]

    def _narrow_positions(self, width: int) -> None:
        """DeBERTa scores all 512 distances, however short the text. Keep those that can occur."""
        stack, span = self.encoder.encoder, min(width, 256)
        table = stack.LayerNorm(stack.rel_embeddings.weight)[256 - span : 256 + span]
        stack.get_rel_embedding = lambda: table
        for layer in stack.layer:
            layer.attention.self.pos_ebd_size = span

    def resume(self, path: Path, frozen_layers: int = 0) -> dict[str, Tensor]:
        """Go on from shipped weights, whose head is the caller's to take over."""
        saved = {name: value.float() for name, value in load_file(path).items()}
        resume(self.encoder, saved)
        self.encoder.encoder.layer[:frozen_layers].requires_grad_(False)
        return saved

    def run(self, rows: Sequence[list[int]]) -> Tensor:
        ids = padded(rows)
        mask = (ids != 0).long()
        if self.encoder.config.model_type == "deberta-v2":
            self._narrow_positions(ids.shape[1])
        states = self.encoder(ids, attention_mask=mask).last_hidden_state
        if self.pooling == "first":
            states = states[:, 0]
        elif self.pooling == "mean":
            states = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        with torch.autocast(DEVICE, enabled=False):
            return self.head(states.float())

    @torch.no_grad()
    def predict(self, inputs: Sequence) -> Tensor:
        self.eval()
        with mixed_precision():
            return self(inputs).float()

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
        head = {
            f"head.{name}": value.cpu().half() for name, value in self.head.state_dict().items()
        }
        about = {"base": self.base.name, "revision": self.base.revision}
        save_file(changes(self.encoder) | head, path, about | self.settings)


def padded(rows: Sequence[list[int]]) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=DEVICE)


def batched(examples: list, size: int, length: Callable = len) -> Iterator[list]:
    """Shuffled batches of similar length, which waste little on padding."""
    examples = random.sample(examples, len(examples))
    for start in range(0, len(examples), size * 20):
        run = sorted(examples[start : start + size * 20], key=length)
        batches = [run[i : i + size] for i in range(0, len(run), size)]
        yield from random.sample(batches, len(batches))
