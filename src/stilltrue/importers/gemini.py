"""Gemini: Takeout's My Activity lists prompts with their answers, but not conversations."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from stilltrue.importers.conversation import Result, Row, Skipped, Turn, assemble, digest
from stilltrue.importers.fields import as_dict, as_list, as_text, as_time

_GAP = timedelta(minutes=30)
# The label before a prompt is in the account's language.
_LABEL = re.compile(
    r"(?:Prompted|Said|Asked|Submitted query|Hiciste la petición|Υποβλήθηκε το ερώτημα)\s"
    r"|(?:Has dicho|送信したメッセージ)[:：]"
    r"|[^:：\n]{0,30}(?:prompt|istem|запрос|プロンプト|프롬프트|提示)[^:：\n]{0,20}[:：]",
    re.IGNORECASE,
)
_ANY_LABEL = re.compile(r"[^:：\n]{1,30}(?::\s|：)")
_CHAT_LINK = re.compile(r"gemini\.google\.com/app/(?:c/)?(\w+)")
_BLOCKS = ("p", "div", "br", "li", "tr", "pre", "h1", "h2", "h3", "h4", "h5", "h6")

_Exchange = tuple[datetime, str, str, str]  # time, prompt, answer, the chat's id if known
_Activity = tuple[datetime | None, str, str, str]  # the same, with the prompt's label still on


def recognises_row(record: dict[str, Any]) -> bool:
    products = (record.get("header"), *as_list(record.get("products")))
    return "title" in record and any("Gemini" in as_text(name) for name in products)


def read_rows(rows: Iterable[Row]) -> Iterator[Result]:
    found = [(place, _exchange(row) if recognises_row(row) else None) for place, row in rows]
    known = _own_label([each for _, each in found if each])
    exchanges: list[_Exchange] = []
    for place, each in found:
        if not each or not (label := _LABEL.match(each[1]) or known.match(each[1])):
            yield Skipped(f"{place} is not a Gemini prompt, or is labelled in an unknown language")
        elif each[0] is None:
            yield Skipped(f"{place} has no time that can be read; export it as JSON")
        else:
            exchanges.append((each[0], each[1][label.end() :], *each[2:]))
    for chat, turns in reversed(_chats(exchanges).items()):
        result = assemble("gemini", chat, turns, shared_ids=True)
        yield result if isinstance(result, Skipped) else result.renamed(_to_the_second(turns))


def _exchange(row: dict[str, Any]) -> _Activity:
    urls = (row.get("titleUrl"), *(as_dict(d).get("url") for d in as_list(row.get("details"))))
    link = _CHAT_LINK.search(" ".join(map(as_text, urls)))
    title = as_text(row.get("title")).lstrip()
    return as_time(row.get("time")), title, _answer(row), link[1] if link else ""


def _own_label(found: list[_Activity]) -> re.Pattern[str]:
    """In a language not listed, the label is the one before most of the entries with an answer."""
    answered = [title for _, title, answer, _ in found if answer]
    labels = Counter(label[0] for title in answered if (label := _ANY_LABEL.match(title)))
    most = [label for label, count in labels.most_common(1) if 2 * count > len(answered)]
    return re.compile(re.escape(most[0])) if most else _LABEL


def _to_the_second(turns: list[Turn]) -> dict[str, str]:
    """Ids on which the JSON and the HTML agree: the latter has no milliseconds."""
    ids: dict[str, str] = {}
    for prompt, answer in zip(turns[::2], turns[1::2], strict=True):
        key = digest(prompt.at and prompt.at.replace(microsecond=0), prompt.text.strip())
        ids |= {
            f"gemini:{prompt.id}": f"gemini:{key}",
            f"gemini:{answer.id}": f"gemini:{key}-answer",
        }
    return ids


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
