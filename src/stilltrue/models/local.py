"""All the local models, each loaded when it is first needed."""

import gc
import os
import threading
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, TypeVar

from stilltrue.models import encoder
from stilltrue.models.adapter import Adapter
from stilltrue.models.cache import give_back_memory
from stilltrue.models.embedder import Embedder
from stilltrue.models.exchange import Exchange
from stilltrue.models.gate import Gate
from stilltrue.models.heads import Head, head
from stilltrue.models.hub import EMBEDDER, Checkpoint
from stilltrue.models.linker import Linker
from stilltrue.models.pairs import PairClassifier
from stilltrue.models.reader import Reader
from stilltrue.models.relevance import Relevance
from stilltrue.models.requests import RequestReader
from stilltrue.models.writer import Writer
from stilltrue.text.plain import cased

Model = TypeVar("Model")

# Models hold no user data and are costly to load, so every Memory in a process shares them.
_loaded: dict[tuple[Any, ...], Any] = {}
_loading = threading.Lock()
_ANSWERING = (Embedder, Linker, Relevance)  # the others only read what is new
_IDLE_SECONDS = 300
# To free the writer after a fork would hang.
_inherited: list[Any] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _inherited.extend(_loaded.values()))


def _shared(load: Callable[..., Model], *arguments: Any) -> Model:
    key = (load, *arguments)
    model: Model | None = _loaded.get(key)
    if model is None:
        with _loading:
            if (model := _loaded.get(key)) is None:
                model = _loaded[key] = load(*arguments)
    return model


class Models:
    def __init__(self, embedder: str | None = None) -> None:
        default = embedder in (None, EMBEDDER.name)
        self._checkpoint = EMBEDDER if default else Checkpoint(str(embedder))

    @cached_property
    def identity(self) -> str:
        """Which models make the stored vectors."""
        return f"{self._checkpoint.identity()} {_adapters_identity()} {head('borrowed').identity}"

    def warm(self, everything: bool = False) -> None:
        """Load and try the models that answer a request, or all of them."""
        sample = ["I keep bees."]
        self.embedder.embed(sample, quick=True)
        self.linker.describe(sample)
        self.relevance.intent(sample[0])
        self.embedder.embed(sample)
        self.reader.read([Exchange(sample[0])])
        self.requests.read("Forget it.")
        if everything:
            self.writer.write(sample)
            for classifier in (self.judge, self.gate):
                classifier.classify([(sample[0], sample[0])])

    def rest(self, after: float = _IDLE_SECONDS) -> None:
        """Let the reading models go, if they have been idle. They are loaded again when needed."""
        global _loaded
        if encoder.rest(after):
            with _loading:
                _loaded = {key: model for key, model in _loaded.items() if key[0] in _ANSWERING}
            gc.collect()
            give_back_memory()

    @property
    def embedder(self) -> Embedder:
        return _shared(Embedder, self._checkpoint)

    @property
    def default_embedder(self) -> Embedder:
        """The one whose vectors the heads were trained on."""
        return _shared(Embedder, EMBEDDER)

    @property
    def reader(self) -> Reader:
        return _shared(Reader)

    @property
    def writer(self) -> Writer:
        return _shared(Writer)

    @property
    def requests(self) -> RequestReader:
        return _shared(RequestReader)

    @property
    def naming(self) -> Head:
        return head("naming")

    @property
    def linker(self) -> Linker:
        return _shared(Linker)

    @property
    def relevance(self) -> Relevance:
        return _shared(Relevance)

    @property
    def judge(self) -> PairClassifier:
        return _shared(PairClassifier, "judge", 96, cased)

    @property
    def gate(self) -> Gate:
        return _shared(Gate)


@cache
def _adapters_identity() -> str:
    return " ".join(Adapter(name).identity for name in ("linker", "relevance"))
