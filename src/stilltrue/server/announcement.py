"""The file by which commands find the server of their store, and know it from another program."""

import hashlib
import hmac
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from stilltrue.config import store_location

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

GREETING, PROOF = "/api/greeting", "x-stilltrue-proof"


@dataclass(frozen=True, slots=True)
class Announcement:
    """A killed server leaves it behind, and any program may then take the port. So the key dies
    with the server, and no words are sent until the greeting is answered with the proof.
    """

    host: str
    port: int
    key: str
    proof: str
    reads: bool  # whether it consolidates
    settings: str

    def admitting(self, app: "ASGIApp", token: str) -> "ASGIApp":
        """The application, taking the key in place of the server's own `token`."""
        key, own = (f"Bearer {each}".encode() for each in (self.key, token))

        async def admitted(scope: "Scope", receive: "Receive", send: "Send") -> None:
            headers = dict(scope["headers"]) if scope["type"] == "http" else {}
            if not hmac.compare_digest(headers.get(b"authorization", b""), key):
                return await app(scope, receive, send)
            if scope["path"] != GREETING:
                headers[b"authorization"] = own
                return await app({**scope, "headers": list(headers.items())}, receive, send)
            proof = [(PROOF.encode(), self.proof.encode())]
            await send({"type": "http.response.start", "status": 204, "headers": proof})
            await send({"type": "http.response.body"})

        return admitted


@contextmanager
def announced(store: str | None, host: str, port: int, reads: bool) -> Iterator[Announcement]:
    own = Announcement(host, port, secrets.token_hex(), secrets.token_hex(), reads, _settings())
    path = _path(store)
    with suppress(OSError):  # commands then do their own work
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(json.dumps(asdict(own)), "utf-8")
    try:
        yield own
    finally:
        with suppress(OSError):
            if own.key in path.read_text("utf-8"):  # else it is a later server's
                path.unlink()


def find(store: str | None) -> Announcement | None:
    """That of a server which would answer as this process would."""
    with suppress(OSError, ValueError, TypeError), _path(store).open("rb") as file:
        # In a folder that others may write to, it could be anyone's.
        if hasattr(os, "getuid") and os.fstat(file.fileno()).st_uid != os.getuid():
            return None
        found = Announcement(**json.load(file))
        return found if found.settings == _settings() else None
    return None


def _path(store: str | None) -> Path:
    if isinstance(location := store_location(store), Path):
        return Path(f"{location}.server")
    name = hashlib.sha256(os.fsencode(location)).hexdigest()[:16]
    return user_data_path("stilltrue") / f"{name}.server"


def _settings() -> str:
    """The installation, which an upgrade writes anew, the embedder and the time zone."""
    code = Path(__file__).parents[1] / "memory.py"
    embedder = os.environ.get("STILLTRUE_EMBEDDER") or None
    return repr((str(code), code.stat().st_mtime_ns, embedder, time.tzname, time.timezone))
