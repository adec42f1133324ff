"""The cache of models in the form that their runtime loads, built once from public weights."""

import ctypes
import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from platformdirs import user_cache_path

from stilltrue.errors import ModelError
from stilltrue.models.adapter import Adapter, adapters_on
from stilltrue.models.hub import DISPOSABLE, WEIGHTS, Checkpoint, NotDownloadedError, may_download

Loaded = TypeVar("Loaded")

_EXPECTED = "probe.json"
_DRIFT = 0.15  # 8-bit products differ a little between processors
# Another installation may share the cache, so only a model that nobody loads is taken for old.
_UNUSED_SECONDS = 30 * 24 * 3600
_HOOK_SECONDS = 5  # that one who may not download waits for another's build


def prepared(
    base: Checkpoint,
    adapter: Adapter | None,
    recipe: tuple[object, ...],
    build: Callable[[Path, Path], None],
    load: Callable[[Path], Loaded],
    probe: Callable[[Loaded], list[float]],
) -> Loaded:
    """Load a model, building it first if it is missing or damaged.

    `build` is given the file of the base's weights, and the folder to fill.

    Damaged weights may load and then find nothing, so the model must answer `probe` as it did
    when it was built.
    """
    cache = Path(os.environ.get("STILLTRUE_CACHE") or user_cache_path("stilltrue"))
    made_of = base.identity(), adapter and adapter.identity, *recipe
    folder = cache / hashlib.sha256(repr(made_of).encode()).hexdigest()[:20]

    def fill(weights: Path, scratch: Path) -> None:
        build(weights, scratch)
        if adapter:
            (scratch / adapter.identity).touch()  # tells `_build` that this one is done
        give_back_memory()
        (scratch / _EXPECTED).write_text(json.dumps(probe(load(scratch))), encoding="utf-8")
        give_back_memory()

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


def give_back_memory() -> None:
    """glibc keeps what was freed, in a heap for each thread, until it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _ensure(base: Checkpoint, folder: Path, fill: Callable[[Path, Path], None]) -> None:
    cache = folder.parent
    try:
        if not folder.is_dir():
            _build(base, folder, fill)
    except TimeoutError as error:
        raise NotDownloadedError(f"Another process is preparing {base.name}.") from error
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


def _build(base: Checkpoint, folder: Path, fill: Callable[[Path, Path], None]) -> None:
    """Weights that will be deleted come into a folder of our own, so none but ours are deleted."""
    from filelock import FileLock  # it brings asyncio, which a cold start does without

    cache, patience = folder.parent, -1 if may_download() else _HOOK_SECONDS
    cache.mkdir(parents=True, exist_ok=True)
    download = cache / f"download-{hashlib.sha256(base.identity().encode()).hexdigest()[:12]}"
    with FileLock(f"{download}.lock", patience):
        if folder.is_dir():
            return
        weights = base.file(WEIGHTS, download if base.name in DISPOSABLE else None)
        with FileLock(cache / "build.lock", patience):
            if not folder.is_dir():
                _filled(cache / "partial", partial(fill, weights)).rename(folder)
                _prune(cache)
        if all(any(cache.glob(f"*/{each.identity}")) for each in adapters_on(base)):
            shutil.rmtree(download, ignore_errors=True)


def _filled(scratch: Path, fill: Callable[[Path], None]) -> Path:
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    fill(scratch)
    for file in scratch.iterdir():
        with file.open("rb+") as written:  # else a power cut may leave weights that are all zeros
            os.fsync(written.fileno())
            if sys.platform == "linux":  # it would map fresh pages in large runs, used or not
                os.posix_fadvise(written.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return scratch


def _prune(cache: Path) -> None:
    """Drop the models of earlier weights. One that is wanted after all is built again."""
    for folder in cache.glob("[0-9a-f]" * 20):
        ours = (folder / _EXPECTED).exists() or (folder / "graph.onnx").exists()
        if ours and folder.stat().st_mtime < time.time() - _UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
