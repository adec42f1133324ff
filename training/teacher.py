"""A larger public encoder, frozen, under a trained head. The relevance model learns to follow it.

It knows far more of what goes with what, and is too slow to run on every request.
"""

from collections.abc import Sequence

import torch
from adapter import DEVICE, HAS_BFLOAT
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from stilltrue.models.hub import Checkpoint

MPNET = Checkpoint(
    "sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130"
)
_BATCH, _MOST_TOKENS = 32, 96


class Teacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        folder = MPNET.fetch()
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        precision = torch.bfloat16 if HAS_BFLOAT else torch.float32
        self.encoder = AutoModel.from_pretrained(folder, dtype=precision).to(DEVICE)
        self.encoder.requires_grad_(False)
        self.head: nn.Module = nn.Identity()
        self.states: dict[str, Tensor] = {}

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> None:
        self.encoder.eval()
        new = sorted({text for text in texts if text not in self.states}, key=len)
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            tokens = self.tokenizer(
                batch, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
            ).to(DEVICE)
            sums = (self.encoder(**tokens)[0].float() * tokens.attention_mask[..., None]).sum(1)
            self.states |= zip(batch, 5 * nn.functional.normalize(sums), strict=True)

    def forward(self, texts: Sequence[str]) -> Tensor:
        self.read(texts)
        return self.head(torch.stack([self.states[text] for text in texts]))

    @torch.no_grad()
    def predict(self, texts: Sequence[str]) -> Tensor:
        return self(texts)
