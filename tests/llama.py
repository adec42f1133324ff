"""A real chat server for tests: llama.cpp serving SmolLM2 on loopback."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
import pytest
from filelock import FileLock
from huggingface_hub import hf_hub_download
from platformdirs import user_cache_path
from safetensors import deserialize
from serving import free_port

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 4096


def gguf_file(model=SMALL):
    """The model in llama.cpp's format, converted once and kept in the user's cache."""
    folder = user_cache_path("stilltrue-tests", ensure_exists=True)
    path = folder / f"{model.partition('/')[2]}.gguf"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            unfinished = path.with_suffix(".part")
            _convert(model, unfinished)
            unfinished.replace(path)
    return path


def _json(model, file):
    return json.loads(Path(hf_hub_download(model, file)).read_text("utf-8"))


def _convert(model, path):
    import gguf

    config = _json(model, "config.json")
    heads, shared_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, model, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in _tensors(model):
        if "q_proj" in name or "k_proj" in name:
            weights = _interleaved(weights, heads if "q_proj" in name else shared_heads)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        stored = gguf.quantize(weights, kind)
        writer.add_tensor(names.get_name(name, [".weight"]), stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _tensors(model):
    """numpy has no bfloat16, which is the upper half of a float32."""
    for name, tensor in deserialize(Path(hf_hub_download(model, "model.safetensors")).read_bytes()):
        upper = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32)
        yield name, (upper << 16).view(np.float32).reshape(tensor["shape"])


def _interleaved(weights, heads):
    """llama.cpp rotates neighbouring pairs, where transformers rotates a head's two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _add_tokenizer(writer, model, config):
    from gguf import TokenType

    tokenizer = _json(model, "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType["CONTROL" if t in special else "NORMAL"] for t in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_json(model, "tokenizer_config.json")["chat_template"])


@contextmanager
def llama_server(model_file):
    """Yields the server's base URL once it is ready."""
    port = free_port()
    threads = os.environ.get("STILLTRUE_THREADS", "2")
    command = ["llama-server", "--model", model_file, "--alias", "smollm2"]
    command += ["--host", "127.0.0.1", "--port", port, "--ctx-size", WINDOW, "--parallel", 1]
    command += ["--threads", threads, "--poll", 0, "--log-disable"]
    with subprocess.Popen(list(map(str, command))) as server:
        try:
            _wait_until_ready(server, f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _wait_until_ready(server, url):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(url, trust_env=False).is_success:
                return
        time.sleep(0.1)
    raise RuntimeError(f"llama-server did not start: {' '.join(server.args)}")


@pytest.fixture(scope="session")
def llama_url():
    """It answers to any model name. The model rambles, so give each request `max_tokens`."""
    if not shutil.which("llama-server"):
        give_up = pytest.fail if os.environ.get("STILLTRUE_CI") else pytest.skip
        give_up("llama.cpp's llama-server is not on PATH")
    with llama_server(gguf_file()) as url:
        yield url
