"""Mutate small inputs of every format, and check that the readers give only clear errors.

    python benchmarks/fuzz_readers.py --seconds 600

A case passes if it raises InputError, or yields Skipped and messages that `Memory.add` accepts.
Run a failing case again with `--seed N --cases 1`.
"""

import argparse
import copy
import io
import json
import random
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import zstandard

from stilltrue.arguments import parse
from stilltrue.errors import InputError
from stilltrue.importers.conversation import Conversation
from stilltrue.importers.export import read_export
from stilltrue.records import Scope

AT = "2025-03-01T12:00:00Z"
SAID = {"role": "user", "content": [{"type": "text", "text": "I row. <ide_selection>x"}]}
REPLY = {"role": "assistant", "content": "Noted.", "name": "coach", "timestamp": 1740830400}
VOICE = {"content_type": "audio_transcription", "text": "I moved."}
NODE = {"author": {"role": "user"}, "create_time": 1e9, "content": {"parts": ["Hi", VOICE]}}
LINE = {"sessionId": "s", "uuid": "u", "timestamp": AT, "promptSource": "typed"}
ITEM = {"type": "item_completed", "item": {"type": "UserMessage", "content": SAID["content"]}}
TURN = {"uuid": "q", "sender": "human", "text": "Hi", "created_at": AT}
ACTIVITY = {
    "header": "Gemini Apps",
    "products": ["Gemini Apps"],
    "title": "Prompted Hi",
    "time": AT,
}
# fmt: off
RECORDS: dict[str, list[Any]] = {
    "chatgpt": [{"id": "g", "current_node": "a", "create_time": 1e9, "mapping": {
        "q": {"children": ["a"], "message": NODE}, "a": {"parent": "q", "message": NODE}}}],
    "claude": [{"uuid": "c", "chat_messages": [
        TURN, {**TURN, **SAID, "uuid": "a", "parent_message_uuid": "q"}]}],
    "gemini": [ACTIVITY, {**ACTIVITY, "titleUrl": "gemini.google.com/app/1",
                          "safeHtmlItem": [{"html": "<p>Hello <b>you</b></p><script>x</script>"}]}],
    "claude-code": [
        {**LINE, "type": "user", "message": SAID}, {**LINE, "type": "assistant", "message": REPLY},
        {**LINE, "type": "attachment", "attachment": {"type": "queued_command", "prompt": "Go"}}],
    "codex": [
        {"type": "session_meta", "payload": {"id": "x", "source": "cli", "forked_from_id": "y"}},
        {"type": "response_item", "timestamp": AT, "payload": SAID},
        {"type": "event_msg", "payload": ITEM},
        {"type": "event_msg", "payload": {"type": "agent_message", "message": "Done."}}],
    "openwebui": [{"id": "w", "chat": {"history": {"currentId": "a", "messages": {
        "q": SAID, "a": {**REPLY, "parentId": "q", "output": [{"type": "message", **SAID}]}}}}}],
    "messages": [SAID, REPLY],
    "message-lists": [{"id": "m", "messages": [SAID, REPLY]}, [SAID, REPLY]],
    "sillytavern": [{"chat_metadata": {}}, {"is_user": True, "send_date": AT, "mes": "I row."},
                    {"is_user": False, "send_date": "May 1, 2025 1:00pm", "mes": "Hi"}],
    "mem0": [{"memory": "Likes tea", "user_id": "ada", "created_at": AT}, {"memory": "Rows"}],
    "mcp-memory": [
        {"type": "entity", "name": "Ada_K", "entityType": "person", "observations": ["Has a dog"]},
        {"type": "relation", "from": "Ada_K", "to": "Acme", "relationType": "works_at"}],
}
SENT = {"id": 1, "type": "message", "date_unixtime": "1740830400", "from": "Bo", "from_id": "user2",
        "text": ["I ", {"type": "bold", "text": "row."}]}
TELEGRAM = {"personal_information": {"user_id": 1},
            "chats": {"list": [{"type": "personal_chat", "id": 2, "messages": [SENT]}]}}
TEXTS = {
    "_chat.txt": "[13/3/25, 1:00:00 PM] Bo: I row\nand swim.\n13.3.2025, 14:00 - Al: Hi",
    "memories.txt": "1. [2025-03-01]. Likes tea.\n- User rows.",
    "CLAUDE.md": "# Never\n- Push:\n  - to `main`\n\n```\nx\n```",
    "MyActivity.html": '<div class="outer-cell"><p class="header-cell">Gemini</p>'
                       '<div class="content-cell">Said Hi<br>1 mars 2025, 13:00:00 UTC+1<br><p>Hi',
}
ODD: list[Any] = [
    None, True, 0, -1, 1e308, 10**400, float("nan"), "", " ", "\ud800", "\0", "x" * 2000, [], {},
    [[]], [{}], "a", "q", "user", "assistant", "0001-01-01T00:00+23:00", "9999-12-31", "<![",
    "</div></html>", "\ue200entity", "<a_b>", SAID, TURN, NODE,
]
TOKENS = [
    b'"', b"\\", b"[", b"]", b"{", b"}", b",", b":", b"\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf",
    b"[" * 1500, b"\n# ", b"\n```", b"\n===\n", b"\n31/02/99\n", b"\n# 0 May 1900", b"<", b"&a;",
    b" 1 0 R", b" null", b" -1", b"9" * 30, b"/Filter/FlateDecode", b"/Encrypt 1 0 R", b"<<", b"(",
    "\n# ٢٠٢٥/٣/١ ſep 3 2025年3月1日\n".encode(),
]
# fmt: on
JOURNAL = (
    "# 2025\n## March 3\nI ran. It rained.\n\n13/02/2025: Rest.\nTitle\n===\n" + "So on. " * 300
)


def dump(value: object) -> bytes:
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def zipped(entries: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in entries.items():
            archive.writestr(zipfile.ZipInfo(name), dump(value), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def pdf(*pages: bytes, options: bytes = b"") -> bytes:
    """A PDF with these content streams. Equal pages share one."""
    streams = list(dict.fromkeys(pages))
    kids = b" ".join(b"%d 0 R" % (4 + len(streams) + n) for n in range(len(pages)))
    page = b"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>"
    objects = [
        b"<</Type/EpisodeIndex/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%b]/Count %d>>" % (kids, len(pages)),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        *(b"<</Length %d%b>>\nstream\n%b\nendstream" % (len(s), options, s) for s in streams),
        *(page % (4 + streams.index(content)) for content in pages),
    ]
    data, table = bytearray(b"%PDF-1.4\n"), [b"0000000000 65535 f \n"]
    for number, body in enumerate(objects, 1):
        table.append(b"%010d 00000 n \n" % len(data))
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (
        len(table),
        len(data),
    )
    return bytes(data) + b"xref\n0 %d\n" % len(table) + b"".join(table) + trailer


def shown(text: str) -> bytes:
    return b"BT /F 12 Tf 72 700 Td (%b) Tj ET" % text.encode()


@cache
def word_parts() -> dict[str, bytes]:
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    heading = '<w:p><w:pPr><w:pStyle w:val="T1"/></w:pPr><w:r><w:t>1 May 2025</w:t></w:r></w:p>'
    run = '<w:r><w:t>I swam.</w:t><w:tab/><w:br w:type="page"/></w:r>'
    body = f"{heading}<w:tbl><w:tr><w:tc><w:p><w:ins>{run}</w:ins></w:p></w:tc></w:tr></w:tbl>"
    style = '<w:style w:styleId="T1"><w:name w:val="heading 1"/></w:style>'
    return {
        "word/document.xml": f"<w:document {space}><w:body>{body}</w:body></w:document>".encode(),
        "word/styles.xml": f"<w:styles {space}>{style}</w:styles>".encode(),
    }


def slots(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def reshaped(rng: random.Random, records: list[Any]) -> list[Any]:
    """The records with a few values removed, replaced, repeated or moved."""
    records = json.loads(json.dumps(records * 2))
    for _ in range(rng.randint(0, 4)):
        if not (places := list(slots(records))):
            break
        (parent, key), (other, other_key) = rng.choice(places), rng.choice(places)
        if rng.random() < 0.2:
            del parent[key]
        else:
            choices = [rng.choice(ODD), rng.choice(ODD), other[other_key], [parent[key]] * 2]
            parent[key] = copy.deepcopy(rng.choice(choices))
    return records


def damaged(rng: random.Random, data: bytes, chance: float) -> bytes:
    while rng.random() < chance:
        at = rng.randint(0, len(data))
        end = rng.choice([at, at + 1, at + 1, at + rng.randint(2, 20), len(data)])
        patch = rng.choice([rng.choice(TOKENS), rng.randbytes(1), b"", data[at // 2 : at][:60]])
        data = data[:at] + patch + data[end:]
    return data


def mutant(rng: random.Random, kind: str) -> tuple[str, bytes]:
    if kind == "text":
        return rng.choice(["a.md", "2025-03-01.txt"]), damaged(rng, JOURNAL.encode(), 0.85)
    if kind in TEXTS:
        return kind, damaged(rng, TEXTS[kind].encode(), 0.8)
    if kind == "telegram":
        return "result.json", damaged(rng, dump((reshaped(rng, [TELEGRAM]) or [{}])[0]), 0.3)
    if kind == "pdf":
        pages = shown("3 May 2025"), damaged(rng, shown("I swam."), 0.5)
        return "a.pdf", damaged(rng, pdf(*pages), 0.6)
    if kind == "word":
        parts = {name: damaged(rng, xml, 0.35) for name, xml in word_parts().items()}
        return "a.docx", damaged(rng, zipped(parts), 0.2)
    records = reshaped(rng, RECORDS[kind])
    shapes = [
        ("a.jsonl", b"\n".join(map(dump, records))),
        ("conversations.json", dump(records)),
        ("a.json", json.dumps({"count": 1, "results": records}, indent=1).encode()),
    ]
    name, data = rng.choice(shapes)
    return name, damaged(rng, data, 0.3)


def packed(rng: random.Random, name: str, data: bytes) -> tuple[str, bytes]:
    if rng.random() < 0.05:
        name, data = f"{name}.zst", damaged(rng, zstandard.compress(data), 0.4)
    while rng.random() < 0.2:
        folder = rng.choice(["", "../", "/", "Takeout/", "a/b/"])
        side = rng.choice(["user.json", "b.md", "/", ".", "User Online Activity/x"])
        name, data = "a.zip", damaged(rng, zipped({folder + name: data, side: b"{}"}), 0.4)
    return name, data


def run_case(seed: int, folder: Path) -> tuple[str, str]:
    """The format tried and how it ended. Anything unclear is raised."""
    rng = random.Random(seed)
    kind = rng.choice([*RECORDS, *TEXTS, "telegram", "text", "pdf", "word"])
    name, data = packed(rng, *mutant(rng, kind))
    (folder / name).write_bytes(data)
    results = []
    try:
        results.extend(read_export(folder / name, own_writing=rng.random() < 0.7, me="-"))
    except InputError:
        outcome = "refused"
    else:
        outcome = "read"
    now = datetime.now(UTC)
    for result in results:
        if isinstance(result, Conversation):
            messages = parse(result.messages, Scope("u", None), result.id, now, now)
            assert len({each["id"] for each in result.messages}) == len(messages) > 0
            assert all(each["content"].strip() for each in result.messages)
            assert result.id.isprintable()
    return kind, outcome


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--cases", type=int, default=10**9)
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    options = parser.parse_args()
    outcomes: Counter[tuple[str, str]] = Counter()
    failures: dict[str, int] = {}
    deadline, slowest = time.monotonic() + options.seconds, 0.0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(options.seed, options.seed + options.cases):
            if (start := time.monotonic()) > deadline:
                break
            try:
                outcomes[run_case(seed, Path(folder))] += 1
            except Exception as error:  # noqa: BLE001 - finding these is the point
                where = traceback.extract_tb(error.__traceback__)[-1]
                if failures.setdefault(f"{where.filename}:{where.lineno}", seed) == seed:
                    print(f"seed {seed}: {error!r} at {where.filename}:{where.lineno}", flush=True)
            slowest = max(slowest, time.monotonic() - start)
    for kind in sorted({kind for kind, _ in outcomes}):
        print(f"{kind}: {outcomes[kind, 'read']:,} read, {outcomes[kind, 'refused']:,} refused")
    print(f"{outcomes.total():,} passed, {len(failures)} kinds of failure, slowest {slowest:.2f} s")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
