"""Start the server: its token, its socket and its log."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType

from filelock import FileLock
from platformdirs import user_data_path

from stilltrue import InputError, Memory
from stilltrue.store.tokens import new_token


def own_token(memory: Memory) -> str:
    """STILLTRUE_TOKEN, or one made on first use and kept beside the store, for its owner alone."""
    if token := os.environ.get("STILLTRUE_TOKEN", "").strip():
        return token
    shared = "://" in memory.location
    path = user_data_path("stilltrue") / "token" if shared else Path(f"{memory.location}.token")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{path}.lock", mode=0o600):
            path.touch(0o600)
            if not (token := path.read_text("utf-8-sig").strip()):
                path.write_text(f"{(token := new_token())}\n")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot keep the token in {path} ({error}). Set STILLTRUE_TOKEN."
        ) from None
    return token


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Try --port.") from None
    # Else a small event may wait 40 ms for the one before it to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: Callable[..., object], listener: socket.socket, stopping: Callable[[], None]) -> None:
    """Until a signal, when `stopping` is called. There is no access log: it would name users."""
    import uvicorn

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            stopping()
            super().handle_exit(sig, frame)

    config = uvicorn.Config(
        app, log_level="warning", access_log=False, server_header=False, timeout_graceful_shutdown=2
    )
    with suppress(KeyboardInterrupt):
        Server(config).run([listener])
