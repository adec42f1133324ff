"""The files of a folder or an archive, within the limits on expansion."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import IO, NoReturn
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from stilltrue.errors import InputError
from stilltrue.importers import layout
from stilltrue.importers.conversation import Place, Skipped

# Chat JSON shrinks about tenfold; a zip built to fill a disk shrinks a thousandfold.
MAX_RATIO = 200
ALWAYS_ALLOWED = 256 * 2**20
MAX_EXPANSION = 32 * 2**30
MAX_NESTING = 2
MAX_FOLDERS = 64

_ZIP_ERRORS = (BadZipFile, EOFError, UnicodeDecodeError, OverflowError, zlib.error)


@dataclass(slots=True)
class _Allowance:
    """What an archive on disk and all that is inside it may expand to."""

    limit: int
    spent: int = 0

    def spend(self, size: int, name: str) -> None:
        self.spent += size
        if self.spent > self.limit:
            raise InputError(
                f"{name} expands past its limit of {self.limit // 2**20:,} MiB; "
                "if you trust it, unpack it and import the result"
            )


@dataclass(frozen=True, slots=True)
class File:
    name: str
    open: Callable[[], IO[bytes]]
    size: int
    essential: bool  # whether the import is incomplete without it
    allowance: _Allowance
    place: Place
    depth: int = 0  # how many archives it is inside

    @property
    def path(self) -> PurePath:
        return PurePath(self.name)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to read `name` into an InputError that gives the cause."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except _ZIP_ERRORS:
        raise InputError(f"{name}: the zip is damaged or incomplete; download it again") from None
    except NotImplementedError as error:
        raise InputError(
            f"{name}: unsupported zip feature; unpack it and import the folder"
        ) from error


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise InputError(f"{what} is larger than the limit of {limit // 2**20:,} MiB")


def find_files(path: Path) -> list[File | Skipped]:
    """The file at `path`, or the ones worth reading in that folder."""
    with reading(str(path)):
        path.stat()  # raises the real cause, which is_dir and is_file would hide
        if path.is_file():
            return [_on_disk(path, path.name, essential=True)]
        if not path.is_dir():
            raise InputError(f"{path} is not a regular file or a folder")
        names, notes = layout.choose(_walk(path), path.resolve().name)
        found = [_on_disk(path / n, str(n), layout.names_conversations(n)) for n in names]
        return [*found, *notes]


def _on_disk(path: Path, name: str, essential: bool) -> File:
    stat = path.stat()
    size, place = stat.st_size, Place(str(path.resolve()), stat.st_mtime)
    limit = min(MAX_EXPANSION, max(ALWAYS_ALLOWED, MAX_RATIO * size))
    return File(name, lambda: path.open("rb"), size, essential, _Allowance(limit), place)


def _walk(folder: Path) -> list[PurePath]:
    def fail(error: OSError) -> NoReturn:
        raise error

    paths: list[PurePath] = []
    for root, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not layout.is_junk(name)]
        paths += [Path(root, name).relative_to(folder) for name in names]
    return [path for path in paths if (folder / path).is_file()]


@contextmanager
def opened_zip(file: File, stream: IO[bytes]) -> Iterator[ZipFile]:
    if not file.depth:
        with ZipFile(stream) as archive:
            yield archive
        return
    # Reading a zip seeks backwards, which in a compressed stream starts over each time.
    with tempfile.TemporaryFile() as copy:
        stream.seek(0)
        shutil.copyfileobj(stream, copy)
        with ZipFile(copy) as archive:
            yield archive


def members(file: File, archive: ZipFile) -> list[File | Skipped]:
    """The entries worth reading. Their sizes are checked before any is opened."""
    if file.depth >= MAX_NESTING:
        raise InputError(f"{file.name}: zips nest past the limit of {MAX_NESTING}; unpack it")
    entries = {PurePath(e.filename): e for e in archive.infolist() if not e.filename.endswith("/")}
    if any(len(path.parts) > MAX_FOLDERS for path in entries):
        raise InputError(f"{file.name}: folders nest past the limit of {MAX_FOLDERS}")
    names, notes = layout.choose(list(entries), file.name)
    return [*(member(file, archive, entries[name]) for name in names), *notes]


def member(file: File, archive: ZipFile, entry: ZipInfo) -> File:
    name = f"{file.name}/{entry.filename}"
    if entry.flag_bits & 1:
        raise InputError(f"{name} is encrypted; unpack the zip and import the folder")
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise NotImplementedError  # zipfile expands the other methods with no bound on memory
    if not 0 <= entry.header_offset < file.size:
        raise BadZipFile
    # zipfile returns no more than the declared size, so that size can be trusted.
    file.allowance.spend(entry.file_size, name)
    essential = layout.names_conversations(PurePath(name))
    opener = partial(archive.open, entry)
    place = replace(file.place, path=f"{file.place.path}/{entry.filename}")
    return File(name, opener, entry.file_size, essential, file.allowance, place, file.depth + 1)


@contextmanager
def decompressed(file: File, stream: IO[bytes]) -> Iterator[tuple[File, IO[bytes]]]:
    """The content of a Zstandard file, which is how Codex keeps its idle sessions."""
    from zstandard import ZstdDecompressor, ZstdError

    with tempfile.TemporaryFile() as copy:
        source = ZstdDecompressor().stream_reader(stream, read_across_frames=True, closefd=False)
        try:
            while block := source.read(2**20):
                file.allowance.spend(len(block), file.name)
                copy.write(block)
        except ZstdError:
            raise InputError(f"{file.name}: the compressed file is damaged") from None
        size = copy.tell()
        copy.seek(0)
        yield replace(file, name=file.name.removesuffix(".zst"), size=size), copy
