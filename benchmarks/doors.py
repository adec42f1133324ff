"""Each door's way to do each operation, for the speed benchmark."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters

from stilltrue import Memory

STILLTRUE = str(Path(sys.executable).with_name("stilltrue"))
# An installed package is not compiled again at each start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
TOKEN = "for-the-benchmark-only"
_TOOLS = {"context": ("recall_context", "request"), "search": ("search_history", "query")}
Times = dict[str, list[float]]


@dataclass
class Inputs:
    """No question or statement is used twice, so that none is answered from a cache."""

    store: Path
    queries: Iterator[str]
    statements: Iterator[str]
    new_export: Callable[[], Path]
    new_path: Callable[[], Path]


def timed(call: Callable[[], object], repeats: int = 1) -> list[float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1000)
    return times


def through(call: Callable[..., Any], given: Inputs, repeats: int) -> Times:
    """Every operation, given a way to `call(verb, **arguments)`."""
    added: list[Any] = []
    return {
        "search": timed(lambda: call("search", query=next(given.queries)), repeats),
        "context": timed(lambda: call("context", query=next(given.queries)), repeats),
        "forecast": timed(lambda: call("forecast"), 7),
        "add": timed(lambda: added.append(call("add", messages=next(given.statements))), 3),
        "import": timed(lambda: call("import_export", path=given.new_export())),
        "consolidate": timed(lambda: call("consolidate")),
        "sleep": timed(lambda: call("sleep")),
        "export": timed(lambda: call("export", folder=given.new_path())),
        "erase": timed(lambda: call("erase", id=added[0])),
    }


def library(memory: Memory) -> Callable[..., Any]:
    def call(verb: str, **arguments: Any) -> Any:
        result = getattr(memory, verb)(**arguments)
        return result[0].id if verb == "add" else result

    return call


def command_line(store: Path) -> Callable[..., Any]:
    extra = {"add": ["--json"], "erase": ["--yes"], "import_export": ["--no-wait"]}

    def call(verb: str, **arguments: Any) -> Any:
        words = [verb.removesuffix("_export"), *map(str, arguments.values()), *extra.get(verb, ())]
        output = subprocess.check_output([STILLTRUE, "--store", store, *words])
        return json.loads(output)["episode"]["id"] if verb == "add" else None

    return call


def rest(client: httpx2.Client) -> Callable[..., Any]:
    def call(verb: str, **arguments: Any) -> Any:
        if verb == "import_export":
            reply = client.post("/api/import", content=arguments["path"].read_bytes())
        elif verb in ("forecast", "export"):
            reply = client.get(f"/api/{verb}")
        else:
            reply = client.post(
                "/api/messages" if verb == "add" else f"/api/{verb}", json=arguments
            )
        reply.raise_for_status()
        return reply.json()[0]["id"] if verb == "add" else None

    return call


def mcp(given: Inputs, repeats: int) -> Times:
    async def measure() -> Times:
        arguments, times = ["mcp", "--store", str(given.store)], {"context": [], "search": []}
        server = StdioServerParameters(command=STILLTRUE, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            await client.call_tool("recall_context", {"request": "Warm up."})
            for _ in range(repeats):
                for verb, (tool, argument) in _TOOLS.items():
                    start = time.perf_counter()
                    result = await client.call_tool(tool, {argument: next(given.queries)})
                    times[verb].append((time.perf_counter() - start) * 1000)
                    assert not result.is_error, result
        return times

    return asyncio.run(measure())


class _InstantModel(BaseHTTPRequestHandler):
    """Answers at once, so that all the delay measured is the proxy's."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(b'data: {"choices": [{"delta": {"content": "I see."}}]}\n\n')
        self.wfile.flush()
        time.sleep(0.02)
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *arguments: Any) -> None:
        pass


@dataclass
class Server:
    process: subprocess.Popen[str]
    client: httpx2.Client
    upstream: str

    def megabytes(self, measure: str = "VmHWM") -> float:
        """The peak of its resident memory, or another measure that Linux gives."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{measure}:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def server(store: Path, *options: str) -> Iterator[Server]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _InstantModel) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        upstream = f"http://127.0.0.1:{model.server_port}/v1"
        command = [STILLTRUE, "serve", "--store", store, "--port", "0", "--upstream", upstream]
        environment = os.environ | {"STILLTRUE_TOKEN": TOKEN}
        with subprocess.Popen(
            [*command, *options], stdout=subprocess.PIPE, text=True, env=environment
        ) as process:
            try:
                url, headers = (
                    process.stdout.readline().split()[1],
                    {"Authorization": f"Bearer {TOKEN}"},
                )
                with httpx2.Client(
                    base_url=url, headers=headers, timeout=900, trust_env=False
                ) as client:
                    client.post("/api/context", json={"query": "Warm up."}).raise_for_status()
                    yield Server(process, client, upstream)
            finally:
                process.terminate()
        model.shutdown()


def proxy_delays(running: Server, turns: list[str], pause: float) -> list[float]:
    """What the proxy adds to the first token of each turn of one growing chat."""

    def first_token(url: str) -> float:
        start = time.perf_counter()
        with running.client.stream(
            "POST", url, json={"messages": history, "stream": True}
        ) as reply:
            chunks = reply.raise_for_status().iter_raw()
            next(chunks)
            delay = (time.perf_counter() - start) * 1000
            list(chunks)
        assert "x-stilltrue-failure" not in reply.headers
        return delay

    history, direct, proxied = [], [], []
    for turn in turns:
        history = [*history[-20:], {"role": "user", "content": turn}]
        direct.append(first_token(f"{running.upstream}/chat/completions"))
        proxied.append(first_token("/v1/chat/completions"))
        history.append({"role": "assistant", "content": "I see."})
        time.sleep(pause)
    return [delay - statistics.median(direct) for delay in proxied]
