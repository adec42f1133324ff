import functools
import os
import socket
import subprocess
import sys
import weakref

import numpy as np
import pytest
from conftest import fact_with, tell
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from stilltrue import ModelError
from stilltrue.models import encoder, hub, local
from stilltrue.models.adapter import WEIGHTS, Adapter
from stilltrue.models.heads import head
from stilltrue.models.hub import EMBEDDER
from stilltrue.models.local import Models
from stilltrue.models.tensors import Tensors

TEXTS = ["I keep bees.", "I keep wasps.", "The invoice for the roof repair is overdue by a week."]


def test_a_batch_gives_what_single_calls_give():
    models = Models()
    pairs = [(TEXTS[0], text) for text in [*TEXTS, "I sold my bees"]]
    for run, inputs in ((models.embedder.embed, TEXTS), (models.judge.classify, pairs)):
        singly = np.concatenate([run([each]) for each in inputs])
        np.testing.assert_allclose(run(inputs), singly, atol=1e-4)


def test_no_network_after_the_first_download(memory, monkeypatch):
    def refuse(*arguments):
        pytest.fail("a network call was made")

    tell(memory, "I live in Leeds.", "I moved to Bristol.")
    monkeypatch.setattr(local, "_loaded", {})
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    memory.add("I moved to Cardiff.")
    memory.consolidate()
    assert fact_with(memory, "Bristol").status == "superseded"


def test_idle_reading_models_are_let_go_and_come_back(memory):
    tell(memory, "I live in Leeds.")
    models = Models()
    reading = (models.writer, models.reader, models.gate, models.linker._encoder.session())
    reading, answering = list(map(weakref.ref, reading)), models.embedder._encoder.session(True)
    models.rest()
    assert all(model() for model in reading)
    models.rest(after=0)
    assert not any(model() for model in reading)
    assert models.embedder._encoder.session(True) is answering
    memory.add("I moved to Bristol.")
    memory.consolidate()
    assert fact_with(memory, "Leeds").status == "superseded"


def test_each_download_has_its_size():
    bases = [(safe_open(file, "numpy").metadata() or {}).get("base") for file in WEIGHTS.iterdir()]
    assert {*filter(None, bases), EMBEDDER.name} == set(hub.MEGABYTES)


def test_a_matrix_read_in_parts_is_the_whole_with_its_change(tmp_path):
    dice = np.random.default_rng(0)
    matrix, up, down = (dice.random(s, np.float32) for s in ((9000, 4), (9000, 2), (2, 4)))
    save_file({"bert.words.weight": matrix}, tmp_path / "base")
    save_file({"words.up": up, "words.down": down}, tmp_path / "adapter")
    tensors = Tensors(tmp_path / "base", tmp_path / "adapter")
    for read in (tensors["words.weight"], np.concatenate(list(tensors.rows("words.weight")))):
        np.testing.assert_allclose(read, matrix + up @ down, rtol=1e-5)


def test_an_incomplete_model_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("STILLTRUE_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match="lacks config"):
        EMBEDDER.fetch()


def test_the_ranking_was_fitted_for_the_shipped_relevance_model():
    assert head("ranking").setting("relevance") == Adapter("relevance").identity


def test_the_shipped_weights_are_small():
    assert 0 < sum(file.stat().st_size for file in WEIGHTS.iterdir()) <= 60_000_000


def test_onnxruntime_keeps_no_telemetry(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    home = tmp_path / "home"
    home.mkdir()
    program = [sys.executable, "-c", "from stilltrue import Memory"]
    subprocess.run(program, env=environment | {"HOME": str(home)}, check=True)
    assert list(home.iterdir()) == []


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("abé.'7Ж漢", min_size=1, max_size=8), min_size=1, max_size=8).map(" ".join))
def test_deberta_gets_the_pieces_that_it_was_trained_on(text):
    ours, trained_with = deberta_tokenizers()
    assert ours.encode(text).ids == trained_with.encode(text).ids


def test_a_special_token_in_a_message_is_only_text():
    opening, *inner, closing = deberta_tokenizers()[0].encode("[CLS] a [SEP] b").ids
    assert inner
    assert not {opening, closing} & set(inner)


@functools.cache
def deberta_tokenizers():
    base = Adapter("reader").base
    return encoder.tokenizer_of(base), Tokenizer.from_file(str(base.file("tokenizer.json")))
