"""The real server, on a loopback port of its own."""

import threading
from contextlib import contextmanager

import httpx2
import pytest
import uvicorn

from stilltrue.server import running
from stilltrue.server.app import build

TOKEN = "the-servers-own-token"


@contextmanager
def served(memory, upstream=None, **options):
    """Yields a client that carries the server's own token."""
    app = build(memory, TOKEN, upstream, **options)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5))
    with running.listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx2.Client(
                base_url=url, headers=headers, timeout=120, trust_env=False
            ) as client:
                client.get("/openapi.json")
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def api(memory):
    with served(memory) as client:
        yield client
