"""The paragraphs of a Word document, those in tables included."""

import re
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from stilltrue.errors import InputError
from stilltrue.importers.files import File, check_size, member
from stilltrue.importers.text import Block

BODY = "word/document.xml"
MAX_XML = 32 * 2**20
MAX_TAGS = 1_500_000

_STYLES = "word/styles.xml"
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MARKS = {f"{_W}{tag}": mark for tag, mark in (
    ("tab", "\t"), ("ptab", "\t"), ("br", "\n"), ("cr", "\n"), ("noBreakHyphen", "-")
)}  # fmt: skip
_HEADING = re.compile(r"heading ([1-9])|title", re.IGNORECASE)


def blocks(file: File, archive: ZipFile) -> Iterator[Block]:
    body = _part(file, archive, BODY)
    levels = _levels(_part(file, archive, _STYLES)) if _STYLES in archive.namelist() else {}
    for paragraph in body.iter(f"{_W}p"):
        # Runs inside links and tracked insertions count; a deletion's run has no text.
        runs = (run for child in paragraph for run in (child, *child) if run.tag == f"{_W}r")
        if (text := "".join(_text(part) for run in runs for part in run)).strip():
            style = paragraph.find(f"{_W}pPr/{_W}pStyle")
            yield Block(text, 0 if style is None else levels.get(style.get(f"{_W}val"), 0))
            yield Block("")


def _text(part: Any) -> str:
    if part.tag == f"{_W}br" and part.get(f"{_W}type", "textWrapping") != "textWrapping":
        return ""  # a new page or column
    return part.text or "" if part.tag == f"{_W}t" else _MARKS.get(part.tag, "")


def _levels(styles: Any) -> dict[str, int]:
    """The level of each heading style. Its id is translated, but its name is not."""
    return {
        style.get(f"{_W}styleId"): int(heading[1] or 1)
        for style in styles.iter(f"{_W}style")
        for name in style.iterfind(f"{_W}name")
        if (heading := _HEADING.fullmatch(name.get(f"{_W}val", "")))
    }


def _part(file: File, archive: ZipFile, name: str) -> Any:
    entry = archive.getinfo(name)
    check_size(entry.file_size, MAX_XML, f"the text of {file.name}")
    with member(file, archive, entry).open() as stream:
        xml = stream.read(MAX_XML)
    if xml.count(b"<") > MAX_TAGS:
        raise InputError(f"{file.name} holds more than the limit of {MAX_TAGS:,} XML tags")
    from lxml import etree

    try:
        return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        raise InputError(f"{file.name} is a damaged Word document") from None
