"""How many true and unsupported project facts `remember_fact` admits, over a real MCP client.

Each line of the file has `said`, `fact` and `supported`, and may have the `proposal` that was
answered. Each case goes to `stilltrue serve` as a user of its own, in a repository's space.
"""

import argparse
import asyncio
import json
import os
import secrets
import socket
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from options import positive

from stilltrue.cli.launch import STILLTRUE
from stilltrue.evaluation.harness import load, share

CASES = Path(__file__).parent / "cases" / "project-claims-test.jsonl"


@contextmanager
def serving(token):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, env = f"http://127.0.0.1:{port}", {"STILLTRUE_TOKEN": token, "STILLTRUE_LLM": "none"}
    with TemporaryDirectory() as folder:
        command = [*STILLTRUE, "serve", f"--store={folder}/memory.db", f"--port={port}"]
        with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL) as server:
            try:
                wait_for(server, url)
                yield f"{url}/mcp"
            finally:
                server.terminate()


def wait_for(server, url):
    while server.poll() is None:
        with suppress(httpx2.TransportError):
            return httpx2.get(url, trust_env=False)
        time.sleep(0.2)
    raise SystemExit("The server did not start.")


async def outcome(url, token, user, case):
    """Only a fact in use counts as admitted. One that waits for the user's review does not."""
    headers = {"Authorization": f"Bearer {token}", "X-Stilltrue-User": user}
    headers["X-Stilltrue-Space"] = "repo:/project"
    given = {"fact": case["fact"], "evidence": case["said"], "proposal": case.get("proposal")}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=600) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        result = await client.call_tool("remember_fact", given)
    if result.is_error:
        return f"refused ({result.content[0].text})"
    kept = json.loads(result.content[0].text)
    if kept["status"] != "quarantined":
        return "admitted"
    return "failed the gate" if "failing_claim" in kept else "held for review"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="?", type=Path, default=CASES)
    parser.add_argument("--limit", type=positive)
    parser.add_argument("--errors", action="store_true", help="print each case that went wrong")
    options = parser.parse_args()
    cases, token = load(options.cases)[: options.limit], secrets.token_urlsafe(32)
    outcomes = {True: [], False: []}
    with serving(token) as url:
        for number, case in enumerate(cases):
            found = asyncio.run(outcome(url, token, f"case{number}", case))
            outcomes[case["supported"]].append(found)
            if options.errors and (found == "admitted") != case["supported"]:
                print(json.dumps(case | {"outcome": found}))
    for supported, found in outcomes.items():
        if found:
            name = f"{'true' if supported else 'unsupported'} facts admitted"
            figure = share(name, [each == "admitted" for each in found])
            interval = f"{figure.low:.2f} to {figure.high:.2f}"
            print(f"{name}: {found.count('admitted')} of {len(found)} ({interval})")
            for cause, count in Counter(e for e in found if e != "admitted").most_common():
                print(f"  {cause}: {count}")


if __name__ == "__main__":
    main()
