"""Which files of a folder or zip to read. What a product packs beside its chats is not writing."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from stilltrue.importers.conversation import Skipped

DOCUMENTS = (".txt", ".text", ".md", ".markdown", ".pdf", ".docx")
JSON = (".json", ".jsonl", ".ndjson")
_READABLE = (*DOCUMENTS, *JSON, ".zip", ".zst")

_CONVERSATIONS = re.compile(r"conversations.*\.(?:json|zip)")
_TRANSCRIPT = re.compile(r"(?:rollout-.*|[0-9a-f]{8}-[0-9a-f-]{27})\.jsonl(?:\.zst)?")
_ACTIVITY = re.compile(r".*\.(?:json|html)")
_GEMINI = re.compile(
    r"gemini.(?:apps|uygulamaları|アプリ)|(?:apps?|applications|aplicaciones).*gemini"
)
_WHATSAPP = re.compile(r"(?:_chat|.*whatsapp.*)\.(?:txt|zip)")
_TELEGRAM = re.compile(r"result\.json|messages\.html|export_results\.html")
_UPLOAD = re.compile(r"file[-_](?=[a-z]*\d)[a-z\d]{16}")
_ACCOUNT_FILES = {"chat.html", "user.json", "users.json", "export_manifest.json", "projects.json"}

# For each folder that a product made, the names of the files that hold its chats.
_Exports = dict[PurePath, re.Pattern[str]]


def is_junk(name: str) -> bool:
    """Hidden files, macOS resource forks, Word's lock files and installed packages."""
    return name.startswith((".", "__MACOSX", "~$")) or name == "node_modules"


def names_conversations(path: PurePath) -> bool:
    return bool(_CONVERSATIONS.fullmatch(path.name.lower()))


def choose(paths: Sequence[PurePath], container: str) -> tuple[list[PurePath], list[Skipped]]:
    """The paths to read, in order, and a note of any documents that were left out."""
    paths = [path for path in paths if not any(map(is_junk, path.parts))]
    exports = _exports(paths, container)
    with_chats = {path.parent for path in paths if names_conversations(path)}
    chosen, left_out = [], 0
    for path in paths:
        name = path.name.lower()
        export = next((exports[folder] for folder in path.parents if folder in exports), None)
        is_upload = _UPLOAD.match(name) or (
            name.startswith(("file-", "file_")) and not with_chats.isdisjoint(path.parents)
        )
        if is_upload or (export and not export.fullmatch(name)):
            left_out += name.endswith(DOCUMENTS)
        elif export or name.endswith(_READABLE) or name == "myactivity.html":
            chosen.append(path)
    note = Skipped(
        f"{container}: {left_out} document(s) inside a product's export were left out; "
        "import one by its own path if you want it"
    )
    return sorted(chosen), [note] if left_out else []


def in_takeout(path: PurePath) -> bool:
    return any(_is_takeout(part.lower()) for part in path.parent.parts)


def _is_takeout(folder: str) -> bool:
    return folder == "takeout" or bool(_GEMINI.fullmatch(folder))


def _exports(paths: Sequence[PurePath], container: str) -> _Exports:
    with_account = {path.parent for path in paths if path.name.lower() in _ACCOUNT_FILES}
    exports: _Exports = {}
    for path in paths:
        if names_conversations(path) and path.parent in with_account:
            exports[path.parent] = _CONVERSATIONS
        elif _WHATSAPP.fullmatch(path.name.lower()) and (
            path.name == "_chat.txt" or "whatsapp" in (path.parent.name or container).lower()
        ):
            exports[path.parent] = _WHATSAPP
        elif _TRANSCRIPT.fullmatch(path.name):  # tool output and the agent's notes lie beside it
            exports[path.with_name(path.name.partition(".")[0])] = _TRANSCRIPT
            exports[path.with_name("memory")] = _TRANSCRIPT
    for folder in {folder for path in paths for folder in path.parents}:
        name = (folder.name or container).lower()
        if name == "user online activity":  # OpenAI's Privacy Portal
            exports[folder.parent] = _CONVERSATIONS
        elif name in (".claude", ".codex"):
            exports[folder] = _TRANSCRIPT
        elif name.startswith(("chatexport_", "dataexport_")):
            exports[folder] = _TELEGRAM
        elif _is_takeout(name):
            exports[folder] = _ACTIVITY
    return exports
