"""Finding the JSON files of an export in a file, a zip or a folder."""

import lzma
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, NoReturn
from zipfile import BadZipFile, ZipFile, ZipInfo

from stilltrue.errors import InputError

# Chat JSON shrinks about tenfold; a zip built to fill a disk shrinks a thousandfold.
MAX_RATIO = 200
ALWAYS_ALLOWED = 256 * 2**20
MAX_EXPANSION = 32 * 2**30

_ZIP_ERRORS = (BadZipFile, EOFError, UnicodeDecodeError, zlib.error, lzma.LZMAError)
# Hidden files, macOS resource forks, and the user's uploads in a ChatGPT export.
_JUNK = (".", "__MACOSX")
_UPLOADS = ("file-", "file_")


@dataclass(frozen=True, slots=True)
class File:
    """A JSON file that can be read more than once."""

    name: str
    open: Callable[[], IO[bytes]]
    essential: bool  # whether the export is incomplete without it


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to read `name` into an InputError that gives the cause."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except _ZIP_ERRORS as error:
        raise InputError(f"{name}: the zip is damaged or incomplete; download it again") from error
    except NotImplementedError as error:
        raise InputError(
            f"{name}: unsupported zip feature; unpack it and import the folder"
        ) from error


def find_files(path: Path, stack: ExitStack) -> Iterator[File]:
    """The JSON files at `path`. Archives stay open until `stack` closes."""
    with reading(str(path)):
        path.stat()  # raises the real cause, which is_dir and is_file would hide
        if path.is_dir():
            for name in _walk(path):
                yield from _in_file(path / name, str(name), _names_conversations(name), stack)
        elif path.is_file():
            yield from _in_file(path, path.name, True, stack)
        else:
            raise InputError(f"{path} is not a regular file or a folder")


def _walk(folder: Path) -> list[Path]:
    def fail(error: OSError) -> NoReturn:
        raise error

    paths: list[Path] = []
    for root, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(_JUNK)]
        paths += [Path(root, name).relative_to(folder) for name in names]
    return sorted(path for path in paths if _is_wanted(path) and (folder / path).is_file())


def _in_file(path: Path, name: str, essential: bool, stack: ExitStack) -> Iterator[File]:
    with reading(name):
        with path.open("rb") as stream:
            signature = stream.read(4)
        if signature not in (b"PK\x03\x04", b"PK\x05\x06"):
            yield File(name, lambda: path.open("rb"), essential or _is_zip(path))
            return
        limit = min(MAX_EXPANSION, max(ALWAYS_ALLOWED, MAX_RATIO * path.stat().st_size))
        yield from _Unzipper(stack, limit).files(stack.enter_context(ZipFile(path)), name)


@dataclass(slots=True)
class _Unzipper:
    """Reads one zip and the zips directly inside it, within one limit on their expansion."""

    stack: ExitStack
    limit: int
    expanded: int = 0

    def files(self, archive: ZipFile, name: str, nested: bool = False) -> Iterator[File]:
        for entry in _entries(archive, nested):
            path, label = PurePath(entry.filename), f"{name}/{entry.filename}"
            self._admit(entry, label)
            if _is_zip(path):
                yield from self.files(self._unpack(archive, entry, label), label, nested=True)
            else:
                yield File(label, partial(archive.open, entry), _names_conversations(path))

    def _admit(self, entry: ZipInfo, name: str) -> None:
        if entry.flag_bits & 1:
            raise InputError(f"{name} is encrypted; unpack the zip and import the folder")
        # zipfile returns no more than the declared size, so that size can be trusted.
        self.expanded += entry.file_size
        if self.expanded > self.limit:
            raise InputError(
                f"{name} expands the zip past its limit of {self.limit // 2**20:,} MiB; "
                "if you trust it, unpack it and import the folder"
            )

    def _unpack(self, archive: ZipFile, entry: ZipInfo, name: str) -> ZipFile:
        # Reading a zip seeks backwards, which in a compressed stream starts over each time.
        with reading(name), archive.open(entry) as source:
            copy = self.stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(source, copy)
            return self.stack.enter_context(ZipFile(copy))


def _entries(archive: ZipFile, nested: bool) -> list[ZipInfo]:
    entries = {
        PurePath(entry.filename): entry for entry in archive.infolist() if not entry.is_dir()
    }
    paths = [path for path in entries if _is_wanted(path) and not (nested and _is_zip(path))]
    if any(map(_names_conversations, paths)):
        # The other zips hold images and uploads, often gigabytes of them.
        paths = [path for path in paths if _names_conversations(path) or not _is_zip(path)]
    return [entries[path] for path in sorted(paths)]


def _is_wanted(path: PurePath) -> bool:
    return (
        path.suffix.lower() in (".json", ".zip")
        and not path.name.startswith(_UPLOADS)
        and not any(part.startswith(_JUNK) for part in path.parts)
    )


def _is_zip(path: PurePath) -> bool:
    return path.suffix.lower() == ".zip"


def _names_conversations(path: PurePath) -> bool:
    return path.name.lower().startswith("conversations")
