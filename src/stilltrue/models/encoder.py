"""Run a public encoder on onnxruntime, with or without one of the shipped adapters."""

import hashlib
import math
import os
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi import onnxruntime_pybind11_state as faults
from tokenizers import Encoding, Tokenizer

from stilltrue.errors import InputError, ModelError
from stilltrue.models.adapter import Adapter
from stilltrue.models.cache import prepared
from stilltrue.models.hub import Checkpoint, damaged
from stilltrue.models.pieces import Encoded, Pieces
from stilltrue.models.tensors import Tensors

Floats = NDArray[np.float32]

GRAPH_VERSION = 3
# Batches of about this many tokens fit the processor's cache and still keep it busy.
_BATCH_TOKENS = 512
_GRAPH = "graph.onnx"
_UNLOADABLE = (
    faults.Fail, faults.InvalidArgument, faults.InvalidGraph, faults.InvalidProtobuf,
    faults.NoSuchFile, faults.RuntimeException,
)  # fmt: skip
_tokenizers: dict[bytes, Tokenizer | Pieces] = {}
_encoders: "list[weakref.ref[Encoder]]" = []
_last_reading: float | None = None  # when a model last ran for more than a query

onnxruntime.disable_telemetry_events()


class Encoder:
    def __init__(
        self, base: Checkpoint, adapter: Adapter | None = None, first_token: bool = False
    ) -> None:
        self.tokenizer = tokenizer_of(base)
        self._recipe = base, adapter, first_token
        self._sessions: dict[bool, onnxruntime.InferenceSession] = {}
        self._loading = threading.Lock()
        _encoders.append(weakref.ref(self, _encoders.remove))

    def session(self, quick: bool = False) -> onnxruntime.InferenceSession:
        """The `quick` one is for a lone query: over twice as fast, and a little less exact."""
        if (session := self._sessions.get(quick)) is None:
            with self._loading:
                if (session := self._sessions.get(quick)) is None:
                    base, adapter, first_token = self._recipe
                    session = self._sessions[quick] = prepared(
                        base,
                        adapter,
                        (GRAPH_VERSION, first_token, quick),
                        partial(_built, *self._recipe, quick),
                        partial(_loaded, quick=quick),
                        _probe,
                    )
        return session

    def tokenize(self, texts: Sequence[str]) -> list[Encoding | Encoded]:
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
        global _last_reading
        if not quick:
            _last_reading = time.monotonic()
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
    options.enable_cpu_mem_arena = False  # else each session keeps the most that it ever needed
    options.intra_op_num_threads = 1 if quick else threads()
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except _UNLOADABLE as error:
        raise ModelError(f"Cannot load {graph}. Delete its folder. {error}") from error


def tokenizer_of(base: Checkpoint) -> Tokenizer | Pieces:
    """Models of one family share a tokenizer, which may take half a second to load."""
    path = base.file("tokenizer.json")
    description = path.read_bytes()
    key = hashlib.sha256(description).digest()
    if (tokenizer := _tokenizers.get(key)) is None:
        try:
            tokenizer = _tokenizers[key] = _tokenizer(description, base.config()["model_type"])
        except ValueError as error:
            raise damaged(path) from error
    return tokenizer


def _tokenizer(description: bytes, family: str) -> Tokenizer | Pieces:
    if family == "deberta-v2":
        return Pieces(description)
    tokenizer = Tokenizer.from_buffer(description)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a message is only text
    return tokenizer


def rest(after: float) -> bool:
    """Keep only the quick sessions, if no other has run for `after` seconds. True if it did so."""
    global _last_reading
    if _last_reading is None or time.monotonic() - _last_reading < after:
        return False
    _last_reading = None
    _tokenizers.clear()  # each then lasts only as long as the models that use it
    for reference in list(_encoders):
        if encoder := reference():
            encoder._sessions.pop(False, None)
    return True


def clipped(ids: list[int], limit: int) -> list[int]:
    """At most `limit` tokens, still ending in the closing one."""
    return ids if len(ids) <= limit else [*ids[: limit - 1], ids[-1]]


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return scaled


def sigmoid(logits: Floats) -> Floats:
    shares: Floats = 1 / (1 + np.exp(-logits))
    return shares


def log_odds(probability: float) -> float:
    return math.log((probability + 1e-4) / (1 - probability + 1e-4))


def softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return shares


def _built(
    base: Checkpoint,
    adapter: Adapter | None,
    first_token: bool,
    quick: bool,
    weights: Path,
    folder: Path,
) -> None:
    from stilltrue.models.graph import write_graph  # only a first use pays for importing onnx

    tensors = Tensors(weights, adapter.path if adapter else None)
    write_graph(folder / _GRAPH, base.config(), tensors, first_token, quick)
