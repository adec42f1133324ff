"""Gemini: Takeout's My Activity lists prompts with their answers, but not conversations."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from stilltrue.importers.conversation import Result, Row, Skipped, Turn, assemble, digest
from stilltrue.importers.fields import as_dict, as_list, as_text, as_time

_GAP = timedelta(minutes=30)
# The label before a prompt is in the account's language.
_LABEL = re.compile(
    r"Prompted\s|[^:：\n]{0,30}(?:prompt|istem|запрос|プロンプト|프롬프트|提示)[^:：\n]{0,20}[:：]",
    re.IGNORECASE,
)
_CHAT_LINK = re.compile(r"gemini\.google\.com/app/(?:c/)?(\w+)")
_BLOCKS = ("p", "div", "br", "li", "tr", "pre", "h1", "h2", "h3", "h4", "h5", "h6")

_Exchange = tuple[datetime, str, str, str]  # time, prompt, answer, the chat's id if known


def recognises_row(record: dict[str, Any]) -> bool:
    products = (record.get("header"), *as_list(record.get("products")))
    return "title" in record and any("Gemini" in as_text(name) for name in products)


def read_rows(rows: Iterable[Row]) -> Iterator[Result]:
    exchanges: list[_Exchange] = []
    for place, row in rows:
        title, at = as_text(row.get("title")).lstrip(), as_time(row.get("time"))
        if not recognises_row(row) or not (label := _LABEL.match(title)):
            yield Skipped(f"{place} is not a Gemini prompt, or is labelled in an unknown language")
        elif at is None:
            yield Skipped(f"{place} has no ISO 8601 time")
        else:
            link = _CHAT_LINK.search(as_text(row.get("titleUrl")))
            exchanges.append((at, title[label.end() :], _answer(row), link[1] if link else ""))
    for chat, turns in reversed(_chats(exchanges).items()):
        yield assemble("gemini", chat, turns, shared_ids=True)


def _chats(exchanges: list[_Exchange]) -> dict[str, list[Turn]]:
    chats: dict[str, list[Turn]] = defaultdict(list)
    sitting, previous = "", None
    for at, prompt, answer, chat in sorted(exchanges):
        key = digest(at, prompt.strip())
        if not chat:
            sitting = key if previous is None or at - previous > _GAP else sitting
            previous = at
        turns = Turn(key, "user", prompt, at), Turn(f"{key}-answer", "assistant", answer, at)
        chats[chat or sitting] += turns
    return chats


def _answer(row: dict[str, Any]) -> str:
    from lxml import etree

    html = "".join(as_text(as_dict(item).get("html")) for item in as_list(row.get("safeHtmlItem")))
    page = etree.HTML(f"<div>{html}".encode(errors="replace"), etree.HTMLParser(encoding="utf-8"))
    for element in page.iter("script", "style"):
        element.clear(keep_tail=True)
    pieces = []
    for event, element in etree.iterwalk(page, events=("start", "end")):
        gap = "\n" if element.tag in _BLOCKS else " " if element.tag in ("td", "th") else ""
        pieces += [gap, (element.text if event == "start" else element.tail) or ""]
    return "\n".join(line.rstrip() for line in "".join(pieces).splitlines() if line.strip())
