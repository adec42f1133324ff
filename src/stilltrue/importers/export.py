"""Reading all that a path holds: tell each file's kind by its content, and hand it on."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import filetype

from stilltrue.arguments import MOST_CHARACTERS
from stilltrue.errors import InputError, NothingSaidError
from stilltrue.importers import (
    documents,
    files,
    formats,
    layout,
    mem0,
    memory_list,
    pdf,
    sillytavern,
    telegram,
    text,
    whatsapp,
    word,
)
from stilltrue.importers.conversation import Conversation, Result, Skipped
from stilltrue.importers.files import File
from stilltrue.importers.speakers import Owner

_OPENS_JSON = re.compile(rb'[\s\[]*+\{\s*+["}]|\s*+\[\s*+\]\s*+$|\[{3}')
_OPENS_HTML = re.compile(rb"\s*+<(?:!doctype|html)", re.IGNORECASE)
_OPENS_SVG = re.compile(rb"\s*+(?:<[?!][^>]*+>\s*+)*+<svg\b")
_KINDS = {
    "image": "a picture; only text is read, so it needs text recognition first",
    "audio": "a sound recording; import a transcript of it",
    "video": "a video; import a transcript of it",
}


def read_export(
    path: Path, own_writing: bool = False, me: str | None = None, user: str = ""
) -> Iterator[Conversation | Skipped]:
    """The conversations, memories and documents at `path`: a file, a zip or a folder.

    Files are read once, so damage is found on reaching it. If it is in the named file or a file
    of conversations, an InputError follows all that could be read; a repeat adds nothing twice.
    With nothing to import, the InputError comes before anything is yielded.
    """
    reader = _Reader(own_writing, Owner(me, user))
    results = _within_limits(reader.read(files.find_files(path)))
    skipped: list[Skipped] = []
    for result in results:
        if isinstance(result, Conversation):
            yield from skipped
            yield result
            break
        skipped.append(result)
    else:
        reasons = reader.faults or [f"nothing to import in {path}", *(s.reason for s in skipped)]
        empty = not reader.faults and any(each.is_empty for each in skipped)
        raise (NothingSaidError if empty else InputError)("; ".join(reasons[:4]))
    yield from results
    if reader.faults:
        raise InputError("; ".join([*reader.faults[:3], "everything readable was read"]))


def _within_limits(results: Iterable[Result]) -> Iterator[Result]:
    for result in results:
        if isinstance(result, Skipped):
            yield result
            continue
        kept = [each for each in result.messages if len(each["content"]) <= MOST_CHARACTERS]
        if len(kept) < len(result.messages):
            yield Skipped(
                f"{result.id}: {len(result.messages) - len(kept)} message(s) past the limit of "
                f"{MOST_CHARACTERS:,} characters"
            )
            parents = [None, *(each["id"] for each in kept)]
            kept = [each | {"parent": parents[n]} for n, each in enumerate(kept)]
        if kept:
            yield replace(result, messages=tuple(kept))


@dataclass(slots=True)
class _Reader:
    own_writing: bool
    owner: Owner
    faults: list[str] = field(default_factory=list)
    mem0_ids: set[str] = field(default_factory=set)

    def read(self, found: Iterable[File | Skipped]) -> Iterator[Result]:
        for file in found:
            if isinstance(file, Skipped):
                yield file
                continue
            try:
                with files.reading(file.name), file.open() as stream:
                    yield from self._unpack(file, stream)
            except InputError as error:
                if file.essential:
                    self.faults.append(str(error))
                else:
                    yield Skipped(str(error))

    def _unpack(self, file: File, stream: IO[bytes]) -> Iterator[Result]:
        signature = stream.read(4)
        stream.seek(0)
        if signature == b"\x28\xb5\x2f\xfd":
            with files.decompressed(file, stream) as (inner, content):
                yield from self._content(inner, content)
        elif signature in (b"PK\x03\x04", b"PK\x05\x06"):
            with files.opened_zip(file, stream) as archive:
                if word.BODY in archive.namelist():
                    yield from documents.read(file, word.blocks(file, archive), self.own_writing)
                else:
                    yield from self.read(files.members(file, archive))
        else:
            yield from self._content(file, stream)

    def _content(self, file: File, stream: IO[bytes]) -> Iterator[Result]:
        head = stream.read(2**16)
        stream.seek(len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0)
        head, suffix = head.removeprefix(BOM_UTF8), file.path.suffix.lower()
        if head.startswith(b"%PDF-") or suffix == ".pdf":
            yield from documents.read(file, pdf.blocks(file, stream), self.own_writing)
            return
        _check_is_text(file, head)
        if suffix != ".jsonl" and telegram.recognises(head):
            yield from telegram.read(file, stream, self.owner)
        elif suffix in layout.JSON or _OPENS_JSON.match(head):
            for result in formats.read(file, stream):
                mem0.check_same_person(result, self.mem0_ids)
                yield sillytavern.by_choice(result, self.own_writing)
        elif _OPENS_HTML.match(head) or suffix == ".html":
            yield from formats.read_page(file, stream)
        elif whatsapp.recognises(file, lines := text.read_lines(file, stream)):
            yield from whatsapp.read(file, lines, self.owner)
        elif memory_list.recognises(file, lines, self.own_writing):
            yield from memory_list.read(file, lines)
        else:
            yield from documents.read(file, text.blocks(lines), self.own_writing)


def _check_is_text(file: File, head: bytes) -> None:
    if file.size < 2**16 and not head.strip():
        raise InputError(f"{file.name} is empty")
    if file.path.suffix.lower() in (".zip", ".docx"):
        raise InputError(f"{file.name}: the zip is damaged, incomplete or password-protected")
    if kind := _other_kind(head):
        raise InputError(f"{file.name} is {kind}")
    if b"\0" in head[:64]:
        raise InputError(f"{file.name} is not UTF-8 text (UTF-16 or binary); save it as UTF-8")


def _other_kind(head: bytes) -> str | None:
    if head.lstrip().startswith(b"{\\rtf"):
        return "an RTF document; save it as .docx or as plain text"
    if _OPENS_SVG.match(head):
        return _KINDS["image"]
    # Some signatures are as short as "BM", which may open a text too.
    if b"\0" not in head[:1024] or head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return None
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "an older or password-protected Office file; save it as .docx, with no password"
    if (kind := filetype.guess(head)) is None:
        return None
    return _KINDS.get(kind.mime.partition("/")[0], f"a .{kind.extension} file, which is not read")
