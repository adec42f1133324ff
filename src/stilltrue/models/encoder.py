"""Run a public encoder on onnxruntime, with or without one of the shipped adapters."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as faults
from safetensors import SafetensorError, safe_open
from tokenizers import Encoding, Tokenizer

from stilltrue.errors import InputError, ModelError
from stilltrue.models.cache import prepared
from stilltrue.models.hub import Checkpoint

Floats = NDArray[np.float32]

WEIGHTS = Path(__file__).parent / "weights"
GRAPH_VERSION = 1
# Batches of about this many tokens fit the processor's cache and still keep it busy.
_BATCH_TOKENS = 512
_GRAPH = "graph.onnx"
_UNLOADABLE = (
    faults.Fail, faults.InvalidArgument, faults.InvalidGraph, faults.InvalidProtobuf,
    faults.NoSuchFile, faults.RuntimeException,
)  # fmt: skip
_tokenizers: dict[bytes, Tokenizer] = {}

onnxruntime.disable_telemetry_events()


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

    def head(self, states: Floats) -> Floats:
        outputs: Floats = states @ self.matrix + self.offset
        return outputs


class Encoder:
    def __init__(
        self, base: Checkpoint, adapter: Adapter | None = None, first_token: bool = False
    ) -> None:
        self.tokenizer = tokenizer_of(base)
        self._recipe = base, adapter, first_token
        self._sessions: dict[bool, onnxruntime.InferenceSession] = {}
        self._loading = threading.Lock()

    def session(self, quick: bool = False) -> onnxruntime.InferenceSession:
        """The `quick` one is for a lone query: over twice as fast, and a little less exact."""
        if quick not in self._sessions:
            with self._loading:
                if quick not in self._sessions:
                    base, adapter, first_token = self._recipe
                    self._sessions[quick] = prepared(
                        base,
                        (GRAPH_VERSION, adapter and adapter.identity, first_token, quick),
                        partial(_built, *self._recipe, quick),
                        partial(_loaded, quick=quick),
                        _probe,
                    )
        return self._sessions[quick]

    def tokenize(self, texts: Sequence[str]) -> list[Encoding]:
        return [self.tokenizer.encode(text) for text in texts]

    def states(
        self, rows: Sequence[Sequence[int]], quick: bool = False
    ) -> Iterator[tuple[int, Floats]]:
        """Each row's number and the states of its tokens, shortest row first."""
        batch: list[int] = []
        for number in sorted(range(len(rows)), key=lambda n: len(rows[n])):
            width = len(rows[number])
            ragged = batch and width > len(rows[batch[0]]) * 1.15 + 2
            if batch and (ragged or width * (len(batch) + 1) > _BATCH_TOKENS):
                yield from self._run(rows, batch, quick)
                batch = []
            batch.append(number)
        if batch:
            yield from self._run(rows, batch, quick)

    def pooled(self, rows: Sequence[Sequence[int]], quick: bool = False) -> Floats:
        """The mean state of each row."""
        means = {number: states.mean(axis=0) for number, states in self.states(rows, quick)}
        return np.array([means[number] for number in range(len(rows))], dtype=np.float32)

    def _run(
        self, rows: Sequence[Sequence[int]], batch: list[int], quick: bool
    ) -> Iterator[tuple[int, Floats]]:
        lengths = np.array([len(rows[number]) for number in batch], dtype=np.int32)
        ids = np.zeros((len(batch), lengths.max()), dtype=np.int64)
        for place, number in enumerate(batch):
            ids[place, : lengths[place]] = rows[number]
        states = self.session(quick).run(None, {"ids": ids, "lengths": lengths})[0]
        for place, number in enumerate(batch):
            yield number, states[place, : lengths[place]]


def threads() -> int:
    """For each model. Zero means one for each core."""
    count = os.environ.get("STILLTRUE_THREADS") or "0"
    if not count.isdecimal() or len(count) > 4:
        raise InputError("STILLTRUE_THREADS must be a whole number, or 0 for all cores.")
    return int(count)


def _probe(session: onnxruntime.InferenceSession) -> list[float]:
    inputs = {"ids": np.array([[1, 500, 2]], np.int64), "lengths": np.array([3], np.int32)}
    state: list[float] = session.run(None, inputs)[0][0, 0, :32].tolist()
    return state


def _loaded(folder: Path, quick: bool) -> onnxruntime.InferenceSession:
    graph = folder / _GRAPH
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # an error is raised, and need not be logged as well
    # Several sessions take turns on the same cores, so none may spin while it waits.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.intra_op_num_threads = 1 if quick else threads()
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except _UNLOADABLE as error:
        raise ModelError(f"Cannot load {graph}. Delete its folder. {error}") from error


def tokenizer_of(base: Checkpoint) -> Tokenizer:
    """Models of one family share a tokenizer, which takes 70 MB and half a second to load."""
    path = base.fetch() / "tokenizer.json"
    key = hashlib.sha256(path.read_bytes()).digest()
    if key not in _tokenizers:
        try:
            tokenizer = Tokenizer.from_buffer(path.read_bytes())
        except ValueError as error:
            raise _damaged(path) from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a message is only text
        _tokenizers[key] = tokenizer
    return _tokenizers[key]


def _damaged(path: Path) -> ModelError:
    return ModelError(f"{path.resolve()} is damaged. Delete it, and download the model again.")


def clipped(ids: list[int], limit: int) -> list[int]:
    """At most `limit` tokens, still ending in the closing one."""
    return ids if len(ids) <= limit else [*ids[: limit - 1], ids[-1]]


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return scaled


def softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return shares


def _built(
    base: Checkpoint, adapter: Adapter | None, first_token: bool, quick: bool, folder: Path
) -> None:
    from stilltrue.models.graph import write_graph  # only a first use pays for importing onnx

    write_graph(folder / _GRAPH, base.config(), weights_of(base, adapter), first_token, quick)


def weights_of(base: Checkpoint, adapter: Adapter | None) -> dict[str, Floats]:
    """The public model's, with the adapter's change added in."""
    from safetensors.numpy import load_file

    path = base.fetch() / "model.safetensors"
    try:
        weights = {
            name.removeprefix("deberta.").removeprefix("bert."): np.asarray(value, np.float32)
            for name, value in load_file(path).items()
        }
    except SafetensorError as error:
        raise _damaged(path) from error
    if not all(value.any() for value in weights.values() if value.ndim == 2):
        raise _damaged(path)
    changes = load_file(adapter.path) if adapter else {}
    for layer in (name.removesuffix(".up") for name in changes if name.endswith(".up")):
        up, down = (changes[f"{layer}.{part}"].astype(np.float32) for part in ("up", "down"))
        weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + up @ down
    return weights
