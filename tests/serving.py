"""The real server, on a loopback port of its own."""

import threading
from contextlib import ExitStack, contextmanager
from functools import cache

import httpx2
import pytest
import uvicorn

from stilltrue.server import rest, running
from stilltrue.server.announcement import announced
from stilltrue.server.app import build

TOKEN = "the-servers-own-token"
# The routes hold no state, and take half a second to make.
rest.router = cache(rest.router)


def free_port():
    """For another program's server, which must be told its port."""
    with running.listen("127.0.0.1", 0) as listener:
        return listener.getsockname()[1]


@contextmanager
def served(memory, upstream=None, store=None, **options):
    """Yields a client that carries the server's own token. The commands on `store` will use it."""
    app = build(memory, TOKEN, upstream, **options)
    with running.listen("127.0.0.1", 0) as listener, ExitStack() as announcing:
        port = listener.getsockname()[1]
        if store:
            found = announcing.enter_context(announced(store, "127.0.0.1", port, reads=True))
            app = found.admitting(app, TOKEN)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)
        server, url = uvicorn.Server(config), f"http://127.0.0.1:{port}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx2.Client(
                base_url=url, headers=headers, timeout=120, trust_env=False
            ) as client:
                client.head("/")
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def api(memory):
    with served(memory) as client:
        yield client
