"""The cache of models in the form that their runtime loads, built once from public weights."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from platformdirs import user_cache_path

from stilltrue.errors import ModelError
from stilltrue.models.hub import Checkpoint

Loaded = TypeVar("Loaded")

_EXPECTED = "probe.json"
_DRIFT = 0.15  # 8-bit products differ a little between processors
# Another installation may share the cache, so only a model that nobody loads is taken for old.
_UNUSED_SECONDS = 30 * 24 * 3600


def prepared(
    base: Checkpoint,
    recipe: tuple[object, ...],
    build: Callable[[Path], None],
    load: Callable[[Path], Loaded],
    probe: Callable[[Loaded], list[float]],
) -> Loaded:
    """Load a model, building it first if it is missing or damaged.

    Damaged weights may load and then find nothing, so the model must answer `probe` as it did
    when it was built.
    """
    cache = Path(os.environ.get("STILLTRUE_CACHE") or user_cache_path("stilltrue"))
    folder = cache / hashlib.sha256(repr((base.identity(), *recipe)).encode()).hexdigest()[:20]

    def fill(scratch: Path) -> None:
        build(scratch)
        (scratch / _EXPECTED).write_text(json.dumps(probe(load(scratch))), encoding="utf-8")

    def checked() -> Loaded:
        _ensure(base, folder, fill)
        model = load(folder)
        with suppress(OSError, ValueError):
            expected = np.array(json.loads((folder / _EXPECTED).read_bytes()))
            if np.linalg.norm(probe(model) - expected) < _DRIFT * np.linalg.norm(expected):
                return model
        raise ModelError(f"The model in {folder} is damaged. Delete that folder.")

    try:
        return checked()
    except ModelError:
        if not folder.is_dir():
            raise
        shutil.rmtree(folder, ignore_errors=True)  # it is only a cache
        return checked()


def _ensure(base: Checkpoint, folder: Path, fill: Callable[[Path], None]) -> None:
    cache = folder.parent
    try:
        if not folder.is_dir():
            from filelock import FileLock  # it brings asyncio, which a cold start does without

            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / "build.lock"):
                if not folder.is_dir():
                    _filled(cache / "partial", fill).rename(folder)
                    _prune(cache)
    except OSError as error:
        raise ModelError(
            f"Cannot prepare {base.name} in {cache}: {error.strerror}. The folder "
            "(STILLTRUE_CACHE) must be writable, with space free."
        ) from error
    except (KeyError, ValueError) as error:
        raise ModelError(
            f"Cannot prepare {base.name}: {error!r}. It must be a BERT or DeBERTa-v3 model."
        ) from error
    with suppress(OSError):  # a cache that cannot be written serves as well
        os.utime(folder)


def _filled(scratch: Path, fill: Callable[[Path], None]) -> Path:
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    fill(scratch)
    for file in scratch.iterdir():
        with file.open("rb+") as written:  # else a power cut may leave weights that are all zeros
            os.fsync(written.fileno())
    return scratch


def _prune(cache: Path) -> None:
    """Drop the models of earlier weights. One that is wanted after all is built again."""
    for folder in cache.glob("[0-9a-f]" * 20):
        ours = (folder / _EXPECTED).exists() or (folder / "graph.onnx").exists()
        if ours and folder.stat().st_mtime < time.time() - _UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
