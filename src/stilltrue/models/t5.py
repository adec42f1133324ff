"""Write a T5 model in CTranslate2's format, at 8 bits, from its weights and without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec
from numpy.typing import NDArray
from tokenizers import Tokenizer

from stilltrue.models.tensors import Floats, Tensors


def write_model(
    folder: Path, config: Mapping[str, Any], weights: Tensors, tokenizer: Tokenizer
) -> None:
    spec = TransformerSpec.from_config(
        (config["num_layers"], config["num_decoder_layers"]),
        config["num_heads"],
        activation=Activation.GELUTanh,
        ffn_glu=True,
        relative_attention_bias=True,
        rms_norm=True,
    )

    def matrix(block: str, name: str) -> Floats:
        return weights[f"{block}.{name}.weight"]

    def code(part: Any, *names: str) -> None:
        """As CTranslate2 would, but for one matrix at a time."""
        blocks = [_coded(rows) for name in names for rows in weights.rows(f"{name}.weight")]
        part.weight, part.weight_scale = map(np.concatenate, zip(*blocks, strict=True))

    def attention(part: Any, block: str, kind: str, *fused: str) -> None:
        part.queries_scale = 1.0
        part.layer_norm.gamma = matrix(block, "layer_norm")
        for linear, names in zip(part.linear, fused, strict=True):
            code(linear, *(f"{block}.{kind}.{name}" for name in names))

    code(words := spec.encoder.embeddings[0], "shared")
    spec.decoder.embeddings.weight = words.weight
    spec.decoder.embeddings.weight_scale = words.weight_scale
    code(spec.decoder.projection, "lm_head")
    for name, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.scale_embeddings = False
        stack.layer_norm.gamma = matrix(name, "final_layer_norm")
        distances = matrix(f"{name}.block.0.layer.0.SelfAttention", "relative_attention_bias")
        for number, layer in enumerate(stack.layer):
            block = f"{name}.block.{number}.layer"
            attention(layer.self_attention, f"{block}.0", "SelfAttention", "qkv", "o")
            layer.self_attention.relative_attention_bias = distances
            layer.self_attention.relative_attention_max_distance = np.int32(
                config["relative_attention_max_distance"]
            )
            if name == "decoder":
                attention(layer.attention, f"{block}.1", "EncDecAttention", "q", "kv", "o")
            last = f"{block}.{2 if name == 'decoder' else 1}"
            layer.ffn.layer_norm.gamma = matrix(last, "layer_norm")
            code(layer.ffn.linear_0, f"{last}.DenseReluDense.wi_0")
            code(layer.ffn.linear_0_noact, f"{last}.DenseReluDense.wi_1")
            code(layer.ffn.linear_1, f"{last}.DenseReluDense.wo")
    pieces = [tokenizer.id_to_token(n) or f"<unused {n}>" for n in range(config["vocab_size"])]
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    spec.config.layer_norm_epsilon = config["layer_norm_epsilon"]
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


def _coded(rows: Floats) -> tuple[NDArray[np.int8], Floats]:
    peaks = np.abs(rows).max(axis=1)
    scales = (127 / np.where(peaks > 1e-30, peaks, 127)).astype(np.float32)
    return np.rint(rows * scales[:, None]).astype(np.int8), scales
