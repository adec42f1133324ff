"""Build an ONNX graph for a BERT or DeBERTa-v3 encoder from its weights, without torch."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from stilltrue.models.tensors import Tensors

# onnxruntime maps the weights in this file instead of copying them. Small ones stay in the graph.
_DATA, _SMALL, _ALIGNMENT = "weights.bin", 1024, 64
_WORDS = "embeddings.word_embeddings.weight"

_CONTRIB = {
    "Attention",
    "BiasGelu",
    "DynamicQuantizeMatMul",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "SkipLayerNormalization",
}


def write_graph(
    path: Path, config: Mapping[str, Any], weights: Tensors, first_token: bool, quick: bool
) -> None:
    """Write a graph from `ids` and `lengths` to the last layer's `states`.

    With `first_token`, the last layer is computed for the first token alone. With `quick`, BERT's
    products are of 8-bit numbers, and a row's result then depends a little on the others in its
    batch. DeBERTa's always are, and its rows are independent.
    """
    family = _Deberta if config["model_type"] == "deberta-v2" else _Bert
    with path.with_name(_DATA).open("wb") as data:
        model = family(config, weights, quick, data).build(first_token)
    path.write_bytes(model.SerializeToString())


class _Graph:
    def __init__(
        self, config: Mapping[str, Any], weights: Tensors, quick: bool, data: BinaryIO
    ) -> None:
        self.data = data
        self.config = config
        self.quick = quick
        self.weights = weights
        self.heads: int = config["num_attention_heads"]
        self.epsilon: float = config["layer_norm_eps"]
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def embed(self) -> str:
        raise NotImplementedError

    def attend(self, states: str, layer: str) -> str:
        raise NotImplementedError

    def build(self, first_token: bool) -> onnx.ModelProto:
        self.width = self.op("Shape", "ids", start=1)
        gain, bias = map(self.constant, self.parameters("embeddings.LayerNorm"))
        states = self.op("LayerNormalization", self.embed(), gain, bias, epsilon=self.epsilon)
        depth = self.config["num_hidden_layers"]
        for number in range(depth):
            layer = f"encoder.layer.{number}"
            attended = self.attend(states, f"{layer}.attention.self")
            if first_token and number == depth - 1:
                attended, states = (self.slice(x, 0, 1, axis=1) for x in (attended, states))
            states = self.residual(attended, states, f"{layer}.attention.output")
            matrix, offset = self.parameters(f"{layer}.intermediate.dense")
            inner = self.op("BiasGelu", self.project(states, matrix), self.constant(offset))
            states = self.residual(inner, states, f"{layer}.output")
        self.nodes.append(helper.make_node("Identity", [states], ["states"]))
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [
                helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", "width"]),
                helper.make_tensor_value_info("lengths", TensorProto.INT32, ["batch"]),
            ],
            [helper.make_tensor_value_info("states", TensorProto.FLOAT, None)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self.nodes)}"
        domain = "com.microsoft" if kind in _CONTRIB else ""
        self.nodes.append(helper.make_node(kind, inputs, [output], domain=domain, **attributes))
        return output

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        if array.nbytes >= _SMALL:
            return self.stored([array], array.shape, array.dtype)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def stored(self, parts: Iterable[NDArray[Any]], shape: Sequence[int], kind: Any) -> str:
        """Written out at once, so that a build holds one tensor at a time."""
        self.data.write(bytes(-self.data.tell() % _ALIGNMENT))
        offset = self.data.tell()
        for part in parts:
            self.data.write(part.astype(kind, copy=False).tobytes())
        tensor = TensorProto(
            name=f"c{len(self.constants)}",
            dims=shape,
            data_type=helper.np_dtype_to_tensor_dtype(np.dtype(kind)),
            data_location=TensorProto.EXTERNAL,
        )
        where = {"location": _DATA, "offset": offset, "length": self.data.tell() - offset}
        for key, value in where.items():
            tensor.external_data.add(key=key, value=str(value))
        self.constants.append(tensor)
        return tensor.name

    def parameters(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def words(self) -> str:
        """The word table is most of a model, so it is kept at half precision."""
        table = self.stored(self.weights.rows(_WORDS), self.weights.shape(_WORDS), np.float16)
        return self.op("Cast", self.op("Gather", table, "ids"), to=TensorProto.FLOAT)

    def slice(self, tensor: str, start: int | str, end: int | str, axis: int) -> str:
        bounds = (b if isinstance(b, str) else self.constant([b]) for b in (start, end))
        return self.op("Slice", tensor, *bounds, self.constant([axis]))

    def project(self, states: str, matrix: NDArray[np.float32]) -> str:
        if not self.quick:
            return self.op("MatMul", states, self.constant(matrix.T))
        return self.op("DynamicQuantizeMatMul", states, *self.coded(matrix))

    def coded(self, matrix: NDArray[np.float32]) -> tuple[str, str]:
        """Its codes and their scales. Seven bits, since AVX2 adds pairs of products in 16."""
        scales = np.abs(matrix).max(axis=1) / 63 + np.float32(1e-12)
        return self.constant(np.rint(matrix.T / scales).astype(np.int8)), self.constant(scales)

    def residual(self, update: str, states: str, block: str) -> str:
        matrix, offset = self.parameters(f"{block}.dense")
        constants = map(self.constant, (*self.parameters(f"{block}.LayerNorm"), offset))
        projected = self.project(update, matrix)
        return self.op(
            "SkipLayerNormalization", projected, states, *constants, epsilon=self.epsilon
        )


class _Bert(_Graph):
    def embed(self) -> str:
        positions = self.weights["embeddings.position_embeddings.weight"]
        first_segment = self.weights["embeddings.token_type_embeddings.weight"][0]
        placed = self.slice(self.constant(positions + first_segment), 0, self.width, axis=0)
        return self.op("Add", self.words(), placed)

    def attend(self, states: str, layer: str) -> str:
        parts = [self.parameters(f"{layer}.{name}") for name in ("query", "key", "value")]
        matrix, offset = (np.concatenate(group) for group in zip(*parts, strict=True))
        if self.quick:
            projected, size = self.project(states, matrix), len(matrix) // 3
            split = (self.slice(projected, n * size, (n + 1) * size, axis=2) for n in range(3))
            inputs = (*split, self.constant(offset), "lengths")
            return self.op("MultiHeadAttention", *inputs, num_heads=self.heads)
        weights = self.constant(matrix.T), self.constant(offset)
        return self.op("Attention", states, *weights, "lengths", num_heads=self.heads)


class _Deberta(_Graph):
    def embed(self) -> str:
        op, constant = self.op, self.constant
        self.longest: int = self.config["max_position_embeddings"]
        self.distances = self.distance_vectors()
        columns = self.slice(constant(np.arange(self.longest, dtype=np.int32)), 0, self.width, 0)
        present = op("Less", columns, op("Reshape", "lengths", constant([-1, 1, 1, 1])))
        self.mask = op("Where", present, constant(np.float32(0)), constant(np.float32(-1e9)))
        # Both position tables are cut to the 2 * width distances that this batch can hold.
        start, end = (op(kind, constant([self.longest]), self.width) for kind in ("Sub", "Add"))
        buckets = self.buckets()
        self.forwards, self.backwards = (
            self.slice(constant(np.pad(each, (0, 1))), start, end, axis=0)
            for each in (buckets, buckets[::-1])
        )
        self.last = op("Sub", self.width, constant([1]))
        self.skewed = op("Concat", constant([0, 0]), self.width, constant([-1]), axis=0)
        return self.words()

    def words(self) -> str:
        """Its word table is four times as long as BERT's, and is kept at 8 bits."""
        op, read = self.op, self.weights.rows
        steps = [np.abs(part).max(axis=1, keepdims=True) / 127 + 1e-12 for part in read(_WORDS)]
        codes = (np.rint(part / step) for part, step in zip(read(_WORDS), steps, strict=True))
        table = self.stored(codes, self.weights.shape(_WORDS), np.int8)
        found = op("Cast", op("Gather", table, "ids"), to=TensorProto.FLOAT)
        return op("Mul", found, op("Gather", self.constant(np.concatenate(steps)), "ids"))

    def distance_vectors(self) -> NDArray[np.float32]:
        """One for each bucket of distances."""
        table = self.weights["encoder.rel_embeddings.weight"]
        gain, bias = self.parameters("encoder.LayerNorm")
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self.epsilon)
        vectors: NDArray[np.float32] = (table - table.mean(axis=1, keepdims=True)) / spread
        return vectors * gain + bias

    def buckets(self) -> NDArray[np.int64]:
        """That of each distance from -longest + 1 to longest - 1."""
        count = self.config["position_buckets"]
        exact = count // 2
        distance = np.arange(1 - self.longest, self.longest)
        far = np.log(np.maximum(abs(distance), exact) / exact) / np.log((self.longest - 1) / exact)
        logarithmic = (np.ceil(far * (exact - 1)) + exact) * np.sign(distance)
        bucket = np.where(abs(distance) <= exact, distance, logarithmic).astype(np.int64)
        found: NDArray[np.int64] = np.clip(bucket + count, 0, 2 * count - 1)
        return found

    def attend(self, states: str, layer: str) -> str:
        op = self.op
        size = self.config["hidden_size"] // self.heads
        scale = np.float32((3 * size) ** -0.5)
        query_matrix, query_offset = (p * scale for p in self.parameters(f"{layer}.query_proj"))
        key_matrix, key_offset = self.parameters(f"{layer}.key_proj")
        value_matrix, value_offset = self.parameters(f"{layer}.value_proj")
        projected = self.project(states, np.concatenate([query_matrix, key_matrix, value_matrix]))
        offset = self.constant(np.concatenate([query_offset, key_offset, value_offset]))
        split = op("Reshape", op("Add", projected, offset), self.constant([0, 0, -1, size]))
        by_head = op("Transpose", split, perm=[0, 2, 1, 3])
        query, key, value = (
            self.slice(by_head, n * self.heads, (n + 1) * self.heads, axis=1) for n in range(3)
        )
        to_position = self.relative(
            query, self.distances @ key_matrix.T + key_offset, self.backwards
        )
        from_position = self.relative(
            key, self.distances @ query_matrix.T + query_offset, self.forwards
        )
        scores = op("MatMul", query, op("Transpose", key, perm=[0, 1, 3, 2]))
        scores = op("Add", scores, op("Transpose", from_position, perm=[0, 1, 3, 2]))
        scores = op("Add", op("Add", scores, to_position), self.mask)
        mixed = op("MatMul", op("Softmax", scores, axis=-1), value)
        return op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), self.constant([0, 0, -1]))

    def project(self, states: str, matrix: NDArray[np.float32]) -> str:
        """A few tokens and channels are far larger than the rest, so each gets its own scale."""
        op, constant = self.op, self.constant
        channels = np.sqrt((matrix**2).mean(axis=0)) + np.float32(1e-12)
        even = op("Mul", states, constant(channels))
        peaks = op("ReduceMax", op("Abs", even), axes=[-1])
        step, zero = constant(np.float32(1 / 127)), constant(np.uint8(128))
        rows = op("QuantizeLinear", op("Div", even, peaks), step, zero)
        codes, scales = self.coded(matrix / channels)
        return op("Mul", op("MatMulIntegerToFloat", rows, codes, step, scales, zero), peaks)

    def relative(self, tokens: str, by_bucket: NDArray[np.float32], buckets: str) -> str:
        """Score each token against its distance to every other token.

        Reading the rows back one column narrower shifts each by its own position, which is far
        quicker than gathering element by element.
        """
        table = by_bucket.reshape(len(by_bucket), self.heads, -1).transpose(1, 0, 2)
        near = self.op("Gather", self.constant(table.astype(np.float16)), buckets, axis=1)
        near = self.op("Transpose", self.op("Cast", near, to=TensorProto.FLOAT), perm=[0, 2, 1])
        flat = self.op("Reshape", self.op("MatMul", tokens, near), self.constant([0, 0, -1]))
        rows = self.op("Reshape", self.slice(flat, self.last, -1, axis=2), self.skewed)
        return self.slice(rows, 0, self.width, axis=3)
