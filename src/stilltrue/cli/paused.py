"""A transcript keeps what was said during a pause, and a fork copies it. Neither may be stored."""

import json
import os
from pathlib import Path

from platformdirs import user_state_path

from stilltrue.importers.conversation import digest


class PausedLines:
    """Which transcript lines one memory passes over. Only their hashes are kept."""

    def __init__(self, store: str, user: str) -> None:
        self._folder = user_state_path("stilltrue") / "paused" / digest(store, user)

    def mark(self, transcript: Path) -> None:
        """Note a transcript that is in use during a pause."""
        self._folder.mkdir(parents=True, exist_ok=True)
        path = transcript.absolute()
        (self._folder / f"{digest(path)}.open").write_bytes(os.fsencode(path))

    def close(self) -> None:
        """At the first event after a pause, pass over all that the marked transcripts hold."""
        for mark in self._folder.glob("*.open"):
            try:
                with Path(os.fsdecode(mark.read_bytes())).open("rb") as lines:
                    hashes = "".join(f"{line_hash(line)}\n" for line in lines)
            except (FileNotFoundError, IsADirectoryError):
                hashes = ""
            with mark.with_suffix(".lines").open("a") as kept:
                kept.write(hashes)
            mark.unlink(missing_ok=True)

    def hashes(self) -> set[str]:
        return {each for file in self._folder.glob("*.lines") for each in file.read_text().split()}


def line_hash(line: bytes) -> str:
    """By the message's id, which a fork keeps while it changes the rest of the line."""
    try:
        return digest(json.loads(line)["uuid"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return digest(line.strip())
