"""The verbs that take or give a file. A caller never names a path on the server."""

import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from stilltrue import Imported, InputError, StoreError
from stilltrue.policy.access import check_verb
from stilltrue.server.guard import UPLOAD_PATH, Calling
from stilltrue.server.problems import RESPONSES

router = APIRouter(responses=RESPONSES)

_BYTES = "application/octet-stream"
_FILE: dict[str, Any] = {"content": {_BYTES: {"schema": {"type": "string", "format": "binary"}}}}
_ME = Query(max_length=200, description="Your name in a WhatsApp or Telegram chat.")
_NAME = Query(max_length=200, description="The file's name, for citations.")


@router.post(UPLOAD_PATH, operation_id="import_export", openapi_extra={"requestBody": _FILE})
async def import_export(
    request: Request,
    memory: Calling,
    name: Annotated[str, _NAME] = "",
    own_writing: bool = False,
    me: Annotated[str | None, _ME] = None,
) -> Imported:
    """Store the export or document that is the body. `backlog` shows the reading that follows."""
    check_verb(memory.scope, "import_export")  # before gigabytes are taken in
    with TemporaryDirectory() as folder:
        path = Path(folder) / _file_name(name)
        try:
            with path.open("wb") as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
            return await run_in_threadpool(memory.import_export, path, None, own_writing, me)
        except OSError as error:
            raise StoreError(
                f"Cannot keep the upload while it is read: {error.strerror}."
            ) from error
        except InputError as error:
            raise InputError(str(error).replace(str(path), path.name)) from None


def _file_name(name: str) -> str:
    last = PurePosixPath(name.replace("\\", "/")).name
    printable = "".join(each for each in last if each.isprintable() and each != ":")
    return printable.encode()[-200:].decode(errors="ignore").lstrip(". ") or "upload"


class _Download(FileResponse):
    """A file that is made in a private folder, which goes even if the download is broken off."""

    def __init__(self, make: Callable[[Path], Path]) -> None:
        self._folder = TemporaryDirectory()
        made = make(Path(self._folder.name))
        super().__init__(made, media_type=_BYTES, filename=made.name)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._folder:
            await super().__call__(scope, receive, send)


@router.get(
    "/api/export", operation_id="export", response_class=FileResponse, responses={200: _FILE}
)
def export(memory: Calling) -> FileResponse:
    """This user's whole memory, as a zip of plain text. Importing it restores the memory."""

    def zipped(folder: Path) -> Path:
        made = memory.export(folder / "memory")
        return Path(shutil.make_archive(str(made), "zip", made))

    return _Download(zipped)


@router.get(
    "/api/backup", operation_id="backup", response_class=FileResponse, responses={200: _FILE}
)
def backup(memory: Calling) -> FileResponse:
    """A copy of the whole SQLite store."""
    return _Download(lambda folder: memory.backup(folder / "memory.db"))
