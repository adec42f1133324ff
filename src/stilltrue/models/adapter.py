"""The weights that ship in the package: low-rank changes to public models."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from stilltrue.models.hub import Checkpoint

WEIGHTS = Path(__file__).parent / "weights"


class Adapter:
    """A low-rank change to a public model, with any linear head. `training/` makes them."""

    def __init__(self, name: str) -> None:
        self.path = WEIGHTS / f"{name}.safetensors"
        with safe_open(self.path, "numpy") as file:
            self._about, names = file.metadata(), file.keys()
            if "head.weight" in names:
                self.matrix = file.get_tensor("head.weight").astype(np.float32).T
                self.offset = file.get_tensor("head.bias").astype(np.float32)
            sample = self.matrix if "head.weight" in names else file.get_tensor(max(names))
        self.base = Checkpoint(self._about["base"], self._about["revision"])
        self.identity = hashlib.sha256(sample.tobytes()).hexdigest()[:16]

    def setting(self, name: str) -> Any:
        """What was fitted together with the weights, such as a threshold."""
        return json.loads(self._about[name])

    def head(self, states: NDArray[np.float32]) -> NDArray[np.float32]:
        outputs: NDArray[np.float32] = states @ self.matrix + self.offset
        return outputs


def adapters_on(base: Checkpoint) -> list[Adapter]:
    found = []
    for path in WEIGHTS.glob("*.safetensors"):
        with safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("base") == base.name:
                found.append(Adapter(path.stem))
    return found
