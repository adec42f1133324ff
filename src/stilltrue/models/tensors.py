"""A public model's weights with an adapter's change added in, read one tensor at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from stilltrue.models.hub import damaged

Floats = NDArray[np.float32]
_ROWS_AT_ONCE = 4096


class Tensors:
    def __init__(self, base: Path, adapter: Path | None = None) -> None:
        self._base, self._adapter = base, adapter
        with _opened(base) as file:
            names = file.keys()
        self._names = {name.removeprefix("deberta.").removeprefix("bert."): name for name in names}

    def __getitem__(self, name: str) -> Floats:
        with _opened(self._base) as file:
            return self._changed(name, file.get_tensor(self._names[name]), slice(None))

    def shape(self, name: str) -> list[int]:
        with _opened(self._base) as file:
            return list(file.get_slice(self._names[name]).get_shape())

    def rows(self, name: str) -> Iterator[Floats]:
        """A matrix in parts, for a word table, which may have 400 MB."""
        count = self.shape(name)[0]
        for start in range(0, count, _ROWS_AT_ONCE):
            part = slice(start, min(start + _ROWS_AT_ONCE, count))
            with _opened(self._base) as file:
                stored = file.get_slice(self._names[name])[part]
            yield self._changed(name, stored, part)

    def _changed(self, name: str, stored: NDArray[Any], rows: slice) -> Floats:
        value = np.asarray(stored, np.float32)
        if value.ndim == 2 and not value.any():
            raise damaged(self._base)
        if self._adapter is None or not name.endswith(".weight"):
            return value
        with _opened(self._adapter) as file:
            layer, names = name.removesuffix(".weight"), file.keys()
            if f"{layer}.up" not in names:
                return value
            up, down = (file.get_tensor(f"{layer}.{n}").astype(np.float32) for n in ("up", "down"))
            scale = file.get_tensor(f"{layer}.scale") if f"{layer}.scale" in names else 1
        value += (up * scale)[rows] @ down
        return value


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Anew for each tensor: what was read of a mapped file stays resident until it closes."""
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise damaged(path) from error
