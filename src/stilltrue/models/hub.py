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

FILES = ("config.json", "tokenizer.json", "model.safetensors")
_may_download = True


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
        weights = (self.fetch() / FILES[-1]).resolve()
        return f"{weights}@{weights.stat().st_mtime_ns}"

    def fetch(self) -> Path:
        """The folder with the model's files. Uses the network only for those it lacks."""
        folder = self.local_folder()
        if folder is None:
            if cached := self._pinned_snapshot():
                return cached
            paths = [self._download(file) for file in FILES]
            return paths[0].parent
        if missing := [file for file in FILES if not (folder / file).is_file()]:
            raise ModelError(f"The model folder {folder} lacks {', '.join(missing)}.")
        return folder

    def config(self) -> dict[str, Any]:
        settings: dict[str, Any] = json.loads((self.fetch() / FILES[0]).read_bytes())
        return settings

    def _pinned_snapshot(self) -> Path | None:
        """Found by the cache's documented layout: the client's look-up is slow to import."""
        from huggingface_hub.constants import HF_HUB_CACHE

        repository = f"models--{self.name.replace('/', '--')}"
        folder = Path(HF_HUB_CACHE, repository, "snapshots", self.revision)
        return folder if all((folder / file).is_file() for file in FILES) else None

    def _download(self, file: str) -> Path:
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
                return Path(hf_hub_download(self.name, file, revision=self.revision))
        except Exception as error:  # the Hub client passes on its HTTP library's errors too
            raise ModelError(
                f"Cannot download {file} of {self.name}: {error}\n"
                "Check the connection, or set STILLTRUE_MODELS to a folder that holds the models."
            ) from error
        finally:
            retries.setLevel(level)
        raise NotDownloadedError(f"{self.name} is not downloaded yet.")


EMBEDDER = Checkpoint(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)
