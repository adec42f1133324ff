"""Small classifiers on what the other models already compute. `training/heads.py` makes them."""

import hashlib
import json
from functools import cache, cached_property
from typing import Any

import numpy as np
from safetensors import safe_open

from stilltrue.models.adapter import WEIGHTS
from stilltrue.models.encoder import Floats, unit


class Head:
    """Its arrays, and the thresholds that go with them."""

    def __init__(self, name: str) -> None:
        with safe_open(WEIGHTS / f"{name}.safetensors", "numpy") as file:
            self._about, parts = file.metadata(), file.keys()
            self._arrays = {part: file.get_tensor(part).astype(np.float32) for part in parts}

    @cached_property
    def identity(self) -> str:
        parts = (self._arrays[part].tobytes() for part in sorted(self._arrays))
        return hashlib.sha256(b"".join(parts)).hexdigest()[:12]

    def __getitem__(self, part: str) -> Floats:
        array: Floats = self._arrays[part]
        return array

    def setting(self, name: str) -> Any:
        return json.loads(self._about[name])


head = cache(Head)


def sensitivity(earlier: Floats, later: Floats) -> Floats:
    """From 0 to 1, by how near the linker's vectors lie to those of known examples."""
    known = head("sensitivity")
    points = unit(np.concatenate([earlier, later], axis=-1) @ known["axes"])
    nearness = np.exp(known.setting("sharpness") * (points @ known["centres"].T - 1))
    scores: Floats = np.clip(nearness @ known["weights"], 0, 1)
    return scores


def sensitive_from() -> float:
    """The score at which a statement counts as sensitive."""
    return float(head("sensitivity").setting("threshold"))
