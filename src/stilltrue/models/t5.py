"""Write a T5 model in CTranslate2's format, at 8 bits, from its weights and without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec
from tokenizers import Tokenizer

from stilltrue.models.encoder import Floats


def write_model(
    folder: Path, config: Mapping[str, Any], weights: Mapping[str, Floats], tokenizer: Tokenizer
) -> None:
    spec = TransformerSpec.from_config(
        (config["num_layers"], config["num_decoder_layers"]),
        config["num_heads"],
        activation=Activation.GELUTanh,
        ffn_glu=True,
        relative_attention_bias=True,
        rms_norm=True,
    )

    def matrix(block: str, *names: str) -> Floats:
        return np.concatenate([weights[f"{block}.{name}.weight"] for name in names])

    def attention(part: Any, block: str, kind: str, *fused: str) -> None:
        part.queries_scale = 1.0
        part.layer_norm.gamma = matrix(block, "layer_norm")
        for linear, names in zip(part.linear, fused, strict=True):
            linear.weight = matrix(f"{block}.{kind}", *names)

    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = weights["shared.weight"]
    spec.decoder.projection.weight = weights["lm_head.weight"]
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
            layer.ffn.linear_0.weight = matrix(last, "DenseReluDense.wi_0")
            layer.ffn.linear_0_noact.weight = matrix(last, "DenseReluDense.wi_1")
            layer.ffn.linear_1.weight = matrix(last, "DenseReluDense.wo")
    pieces = [tokenizer.id_to_token(n) or f"<unused {n}>" for n in range(config["vocab_size"])]
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    spec.config.layer_norm_epsilon = config["layer_norm_epsilon"]
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
