"""Find a public model's files: in a folder, in the download cache, or on the Hugging Face Hub."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stilltrue.errors import ModelError

WEIGHTS = "model.safetensors"
FILES = ("config.json", "tokenizer.json", WEIGHTS)
MEGABYTES = {
    "sentence-transformers/all-MiniLM-L6-v2": 90,
    "sentence-transformers/all-MiniLM-L12-v2": 130,
    "cross-encoder/nli-deberta-v3-xsmall": 290,
    "cross-encoder/nli-deberta-v3-base": 750,
    "google/flan-t5-base": 990,
}
# Of no more use once their models are built. A MiniLM is small, and also gives copies for queries.
DISPOSABLE = frozenset(name for name in MEGABYTES if "MiniLM" not in name)
_may_download = True
_announced: set[str] = set()


class NotDownloadedError(ModelError):
    """A model is not on this machine, and may not be fetched now."""


@contextmanager
def without_downloads() -> Iterator[None]:
    """For a process that may be killed before one ends: the Hub's client cannot resume it."""
    global _may_download
    _may_download = False
    try:
        yield
    finally:
        _may_download = True


def may_download() -> bool:
    return _may_download


def damaged(path: Path) -> ModelError:
    return ModelError(f"{path.resolve()} is damaged. Delete it, and download the model again.")


@dataclass(frozen=True)
class Checkpoint:
    """A model's name on the Hub, or the path of its folder."""

    name: str
    revision: str = "main"

    def local_folder(self) -> Path | None:
        if Path(self.name).is_dir():
            return Path(self.name)
        root = os.environ.get("STILLTRUE_MODELS")
        return Path(root).expanduser() / self.name if root else None

    def identity(self) -> str:
        """Changes when the weights do."""
        if not Path(self.name).is_dir():
            return f"{self.name}@{self.revision}"
        weights = self.file(WEIGHTS).resolve()
        return f"{weights}@{weights.stat().st_mtime_ns}"

    def fetch(self) -> Path:
        """The folder with all of the model's files."""
        return [self.file(name) for name in FILES][-1].parent

    def file(self, name: str, into: Path | None = None) -> Path:
        """If the machine lacks it, it is downloaded `into` that folder, or else the Hub's cache."""
        if folder := self.local_folder():
            if missing := [file for file in FILES if not (folder / file).is_file()]:
                raise ModelError(f"The model folder {folder} lacks {', '.join(missing)}.")
            return folder / name
        for folder in (self._pinned_snapshot(), into):
            if folder and (folder / name).is_file():
                return folder / name
        return self._download(name, into)

    def config(self) -> dict[str, Any]:
        settings: dict[str, Any] = json.loads(self.file("config.json").read_bytes())
        return settings

    def _pinned_snapshot(self) -> Path:
        """Found by the cache's documented layout: the client's look-up is slow to import."""
        from huggingface_hub.constants import HF_HUB_CACHE

        repository = f"models--{self.name.replace('/', '--')}"
        return Path(HF_HUB_CACHE, repository, "snapshots", self.revision)

    def _download(self, file: str, into: Path | None) -> Path:
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

        constants.HF_HUB_DISABLE_TELEMETRY = True
        retries = logging.getLogger("huggingface_hub")  # it warns of each, and we name the last
        level = retries.level
        retries.setLevel(logging.ERROR)
        try:
            cached = try_to_load_from_cache(self.name, file, revision=self.revision)
            if isinstance(cached, str):
                return Path(cached)
            if _may_download:
                self._announce()
                return Path(
                    hf_hub_download(self.name, file, revision=self.revision, local_dir=into)
                )
        except Exception as error:  # the Hub client passes on its HTTP library's errors too
            raise ModelError(
                f"Cannot download {file} of {self.name}: {error}\n"
                "Check the connection, or set STILLTRUE_MODELS to a folder that holds the models."
            ) from error
        finally:
            retries.setLevel(level)
        raise NotDownloadedError(f"{self.name} is not downloaded yet.")

    def _announce(self) -> None:
        if self.name not in _announced:
            _announced.add(self.name)
            size, total = MEGABYTES.get(self.name), sum(MEGABYTES.values()) / 1000
            amount = f": {size} MB, of {total:.1f} GB for all the models" if size else ""
            logging.getLogger("stilltrue").warning("Downloading %s%s.", self.name, amount)


EMBEDDER = Checkpoint(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)
