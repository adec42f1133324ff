"""Takeout's default form, `MyActivity.html`, as the records that its JSON form would hold."""

import re
from collections.abc import Iterator
from html import unescape
from typing import IO, Any

from stilltrue.importers.conversation import Row
from stilltrue.importers.files import File, check_size
from stilltrue.importers.stamps import shown_time

MAX_CARD = 16 * 2**20

_CARD = b'<div class="outer-cell'
_BREAK = re.compile(r"<br ?/?>|(?=<p[ >])")
# "Attached 2 files." in any language, then a link to each.
_ATTACHMENT = re.compile(r"\s*-\s+<a href=")
_SECONDS = re.compile(r"\d[:.]\d\d[:.]\d\d")


def rows(file: File, stream: IO[bytes]) -> Iterator[Row]:
    for number, card in enumerate(_cards(file, stream), 1):
        yield f"entry {number}", _record(card)


def _cards(file: File, stream: IO[bytes]) -> Iterator[bytes]:
    """One at a time: the page of a few years is too large to parse whole."""
    rest = b""
    while block := stream.read(2**20):
        *done, rest = re.split(b"(?=%b)" % _CARD, rest + block)
        yield from (card for card in done if card.startswith(_CARD))
        check_size(len(rest), MAX_CARD, f"an entry of {file.name}")
    if rest.startswith(_CARD):
        yield rest


def _record(card: bytes) -> dict[str, Any]:
    from lxml import etree

    page = etree.HTML(card, etree.HTMLParser(encoding="utf-8"))
    cells = page.xpath("//div[contains(@class, 'content-cell')]")
    if not cells:
        return {}
    record = {
        "header": page.xpath("string(//*[contains(@class, 'header-cell')])"),
        "details": [{"url": url} for cell in cells[1:] for url in cell.xpath(".//a/@href")],
    }
    body = etree.tostring(cells[0], encoding="unicode", method="html", with_tail=False)
    lines = _BREAK.split(body.partition(">")[2].removesuffix("</div>"))
    # A pasted log may hold times too. The entry's own is the last before the answer's markup.
    end = next((n for n, line in enumerate(lines) if n and line.startswith("<p")), len(lines))
    for n in range(end - 1, 0, -1):
        if _SECONDS.search(lines[n]) and (at := shown_time(_text(lines[n]))):
            attached = (m - 1 for m in range(2, n) if _ATTACHMENT.match(lines[m]))
            return record | {
                "title": "\n".join(map(_text, lines[: next(attached, n)])),
                "time": at.isoformat(),
                "safeHtmlItem": [{"html": "<br>".join(lines[n + 1 :])}],
            }
    return record | {"title": _text(lines[0])}


def _text(markup: str) -> str:
    return unescape(re.sub(r"<[^<>]*>", "", markup))
