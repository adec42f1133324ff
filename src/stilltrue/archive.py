"""The export format: JSON Lines and a Markdown profile, from which a memory is restored whole."""

import hashlib
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from stilltrue import arguments as check
from stilltrue.errors import InputError, StoreError
from stilltrue.models.labels import KINDS, TOPICS
from stilltrue.policy.view import View
from stilltrue.recall.render import attribution, dated
from stilltrue.records import ROLES, Action, Asks, Basis, Claim, Fact, Imported
from stilltrue.records.reasons import Code
from stilltrue.records.sleep import InferenceKind
from stilltrue.store import Store, tables
from stilltrue.store.account import ticks, time_of
from stilltrue.store.database import Row
from stilltrue.store.revisions import Revised
from stilltrue.store.schema import code_for

MANIFEST, VERSION = "stilltrue.json", 1
Folder = Path | zipfile.Path

_LONGEST_LINE, _LONGEST_MANIFEST, _MOST_EXPANSION = 10_000_000, 100_000, 200
_SIGNS = (MANIFEST, "note_sources.jsonl")  # by either, a folder is known for an export
_ADDED_LATER = ("revisions",)  # tables that the first exports lack
_UNPACKED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the other methods expand all at once
# JSON lets these stand, but a terminal or an editor acts on them, and half an emoji is not UTF-8.
_ESCAPED = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CHANGED = f"has changed since it was exported. To accept that, remove its `sha256` in {MANIFEST}."
_DAMAGE = (
    OSError, EOFError, ValueError, LookupError, TypeError, ArithmeticError, RuntimeError,
    zlib.error, zipfile.BadZipFile,
)  # fmt: skip
_TIMES = {"at", "learned_at", "said_at", "valid_from", "expires_at", "recorded_at"}
_JSON = {"metadata", "claims", "body"}
_WHOLE_NUMBERS = {
    "span_start",
    "span_end",
    "count",
    "prompt_tokens",
    "completion_tokens",
    "place",
    "occasions",
}
_FRACTIONS = {"probability", "sensitive", "critical", "news"}
_CHOICES = {
    ("episodes", "role"): ROLES,
    ("facts", "kind"): KINDS,
    ("facts", "topic"): TOPICS,
    ("facts", "basis"): get_args(Basis),
    ("events", "action"): get_args(Action),
    ("events", "code"): get_args(Code),
    ("withheld", "asks"): (*get_args(Asks), "topic", "undone"),
    ("revisions", "action"): get_args(Revised),
    ("verdicts", "action"): ("confirmed", "rejected", "undone"),
    ("verdicts", "kind"): get_args(InferenceKind),
    ("inferences", "kind"): get_args(InferenceKind),
    ("pending", "task"): ("consolidate", "ask model"),
}
# Where a record has the first column, it cannot be without the others.
_NEEDED = {
    ("facts", "text"): (
        "kind", "topic", "subject", "valid_from", "claims", "sensitive", "critical", "news",
    ),
    ("events", "episode"): ("span_start", "span_end"),
    ("withheld", "span_start"): ("span_end",),
    ("inferences", "id"): ("sources", "unit"),
}  # fmt: skip
_SECTIONS = {"current": "Believed current", "doubted": "In doubt", "superseded": "No longer true"}


@contextmanager
def new_path(target: Path) -> Iterator[Path]:
    """A private place to write, which becomes `target` only when all of it is written."""
    try:
        if target.exists() and (target.is_file() or any(target.iterdir())):
            raise InputError(f"{target} already exists. Name a new one.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
            made = Path(scratch) / "made"
            yield made
            for file in made.iterdir() if made.is_dir() else [made]:
                with file.open("rb+") as written:  # its owner may be about to delete the original
                    os.fsync(written.fileno())
            made.chmod(0o700 if made.is_dir() else 0o600)
            made.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def write(view: View, target: Path) -> None:
    """The tables are whole. The profile shows only what a context could."""
    store, now = view.store, view.now
    with view.reading(episodes=False):
        views = {
            space: view.within(space) for space in {r.space for r in view.cache.stored.values()}
        }
        rows = [row for row in view.cache.stored.values() if not row.implied_by]
        statuses = {
            f.id: f.status for row in rows if (f := view.cache.fact(row.id, row.space, now))
        }
        facts = [fact for row in rows if (fact := views[row.space].fact(row.id))]
    sums = {}
    with store.db.transaction(writing=False), new_path(target) as folder:
        store.state()  # another process may have restored this user, with another key
        folder.mkdir()
        for table, columns in tables.TABLES.items():
            path = folder / f"{table}.jsonl"
            with path.open("w", encoding="utf-8", newline="\n") as file:
                for row in tables.read(store, table):
                    pairs = zip(columns, row, strict=True)
                    record = {name: _written(name, v) for name, v in pairs if v is not None}
                    if table == "facts" and record["id"] in statuses:
                        record["status"] = statuses[record["id"]]
                    file.write(_line(record))
            sums[path.name] = _checksum(_lines(path))
        (folder / "profile.md").write_text("\n".join(_profile(store.user, facts, now)), "utf-8")
        about = {"version": VERSION, "user": store.user, "at": now.isoformat(), "key": store.key}
        about |= {"sha256": sums | {"key": _checksum([store.key])}}
        (folder / MANIFEST).write_text(json.dumps(about, indent=2) + "\n")


def _line(record: dict[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False)
    return _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"


def _lines(path: Folder) -> Iterator[str]:
    """The same, however an editor has since marked the file's start and its line ends."""
    with path.open("r", encoding="utf-8-sig") as file:
        for line in iter(lambda: file.readline(_LONGEST_LINE), ""):
            if len(line) == _LONGEST_LINE:
                raise InputError(f"A line is past the limit of {_LONGEST_LINE:,} characters.")
            if line.strip():
                yield line.strip()


def _checksum(lines: Iterable[str]) -> str:
    """What `sha256sum` gives for a file of these lines."""
    digest = hashlib.sha256()
    for line in lines:
        digest.update(f"{line}\n".encode())
    return digest.hexdigest()


def _written(column: str, value: Any) -> Any:
    if column in _TIMES:
        return time_of(int(value)).isoformat()
    return json.loads(value) if column in _JSON else value


def _profile(user: str, facts: list[Fact], now: datetime) -> Iterator[str]:
    yield f"# What is known of {_inert(user)}, on {now.astimezone():%Y-%m-%d}\n"
    texts = {fact.id: fact.text for fact in facts}
    for status, title in _SECTIONS.items():
        by_topic: dict[str, list[str]] = {}
        for fact in facts:
            if fact.status == status:
                later = "".join(f". Later: {texts[id]}" for id in fact.outdated_by if id in texts)
                line = (
                    f"{fact.text} {dated(fact.confirmed_at, attribution(fact), fact.space)}{later}"
                )
                by_topic.setdefault(fact.topic, []).append(f"- {_inert(line)}")
        if by_topic:
            yield f"## {title}\n"
        for topic, lines in sorted(by_topic.items()):
            yield from (f"### {topic.capitalize()}\n", *lines, "")


def _inert(text: str) -> str:
    """Neither a Markdown viewer nor `cat` may act on it."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return printable.translate({ord(mark): f"\\{mark}" for mark in "\\`*_[]<#"})


@contextmanager
def found_at(path: Path) -> Iterator[Folder | None]:
    """The export that is at this path, as a folder or zipped, if it is one of ours."""
    with ExitStack() as stack:
        folder: Folder | None = None
        # If it cannot be opened, the readers of the other formats say why.
        with suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
            if path.name == MANIFEST or any((path / sign).is_file() for sign in _SIGNS):
                folder = path.parent if path.is_file() else path
            elif path.is_file() and zipfile.is_zipfile(path):
                zipped = stack.enter_context(zipfile.ZipFile(path))
                for name in zipped.namelist():
                    if (last := name.split("/", 1)[-1]) in _SIGNS:
                        folder = zipfile.Path(zipped, name.removesuffix(last))
                        break
        if isinstance(folder, zipfile.Path):
            _refuse_if_explosive(path, zipped.infolist())
        yield folder


def _refuse_if_explosive(path: Path, members: list[zipfile.ZipInfo]) -> None:
    if any(member.compress_type not in _UNPACKED for member in members):
        raise InputError(f"{path} has entries that are not stored or deflated. Unpack it first.")
    size = sum(member.file_size for member in members)
    if size > max(_MOST_EXPANSION * path.stat().st_size, _LONGEST_LINE):
        raise InputError(f"{path} expands past the limit of {_MOST_EXPANSION} times. Unpack it.")


def restore(store: Store, folder: Folder, progress: Callable[[int], None] | None) -> Imported:
    """All or nothing. A repeat adds nothing, and brings back nothing that was erased since."""
    key, counts = _verified(folder)
    conversations: set[str] = set()

    def episodes() -> Iterator[Row]:
        place = tables.TABLES["episodes"].index("conversation")
        for row in _rows(folder, "episodes"):
            conversations.add(row[place])
            if progress:
                progress(1)
            yield row

    if not counts["episodes"]:
        raise InputError("The export is of an empty memory, so there is nothing to import.")
    with _fitting(store), store.writing():
        if fresh := tables.is_empty(store):
            rows = {table: _rows(folder, table) if n else () for table, n in counts.items()}
            tables.restore(store, key, rows | {"episodes": episodes()})
        elif not _holds(store, counts, (row[0] for row in episodes())):
            raise InputError(
                f"An export restores a whole memory, and {store.user!r} already has another. "
                "Import it as a new user, or into a new store."
            )
    return Imported(len(conversations), counts["episodes"], counts["episodes"] * fresh, ())


@contextmanager
def _fitting(store: Store) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        if not isinstance(error.__cause__, store.db.refusals):
            raise
        raise InputError(
            "The export's records do not fit together: one is incomplete or doubled, or names "
            "another that is missing. Nothing was imported."
        ) from error


def _holds(store: Store, counts: dict[str, int], ids: Iterable[str]) -> bool:
    """A copy that has since gone its own way has messages, decisions or erasures of its own."""
    if any(tables.count(store, table) < counts[table] for table in tables.LOGS):
        return False
    remaining = iter(ids)
    while page := set(islice(remaining, 1000)):
        if len(store.episodes.seqs(page)) < len(page):
            return False
    return True


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"The export lacks {name}. Nothing was imported.") from None
    except _DAMAGE as error:
        cause = f"It is damaged ({type(error).__name__})."
        if isinstance(error, InputError | UnicodeDecodeError):
            cause = str(error) if isinstance(error, InputError) else "It is not UTF-8."
        raise InputError(
            f"Cannot read {name} of the export: {cause} Nothing was imported."
        ) from None


def _verified(folder: Folder) -> tuple[str, dict[str, int]]:
    """The user's key and the number of records in each file, once every checksum has held."""
    with _reading(MANIFEST), (folder / MANIFEST).open("rb") as file:
        manifest = json.loads(file.read(_LONGEST_MANIFEST))
        if manifest["version"] > VERSION:
            raise InputError("It was written by a newer stilltrue. Upgrade to import it.")
        key, sums = check.text(manifest["key"], "`key`", 200), dict(manifest["sha256"])
        if sums.get("key") not in (None, _checksum([key])):
            raise InputError(f"The key {_CHANGED}")
    counts = {}
    for table in tables.TABLES:
        with _reading(name := f"{table}.jsonl"):
            if table in _ADDED_LATER and name not in sums and not (folder / name).is_file():
                counts[table] = 0
                continue
            if sums.get(name) not in (None, _checksum(_lines(folder / name))):
                raise InputError(f"It {_CHANGED}")
            counts[table] = sum(1 for _ in _lines(folder / name))
    return key, counts


def _rows(folder: Folder, table: str) -> Iterator[Row]:
    with _reading(name := f"{table}.jsonl"):
        for number, line in enumerate(_lines(folder / name), 1):
            try:
                record = {**json.loads(line)}
            except (ValueError, TypeError, RecursionError):
                raise InputError(f"Record {number} is not a JSON object.") from None
            yield _row(table, record, number)


def _row(table: str, record: dict[str, Any], number: int) -> Row:
    if table == "events" and "code" not in record:
        record["code"] = code_for(str(record.get("reason")))
    values = []
    for column in tables.TABLES[table]:
        value, what = record.get(column), f"`{column}` of record {number}"
        for other in () if value is None else _NEEDED.get((table, column), ()):
            if record.get(other) is None:
                raise InputError(f"`{other}` of record {number} is missing.")
        if value is not None and value not in _CHOICES.get((table, column), [value]):
            raise InputError(f"{what} is not one that this version knows.")
        values.append(None if value is None else _stored(column, value, what))
    return tuple(values)


def _stored(column: str, value: Any, what: str) -> Any:
    if column in _TIMES:
        # "Ten years ago" may lie before any time that a message can have.
        return ticks(check.moment(value, what, years=(2, 9998)))
    if column == "claims":
        for claim in value:
            Claim(*claim)
    if column in _JSON:
        return json.dumps({**value} if column == "metadata" else value)
    if column in _WHOLE_NUMBERS and not (isinstance(value, int) and abs(value) < 1 << 63):
        raise InputError(f"{what} must be a whole number.")
    if column in _FRACTIONS:
        return float(value)
    return value if column in _WHOLE_NUMBERS else check.text(value, what)
