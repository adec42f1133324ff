"""How many true and unsupported project facts `remember_fact` admits, over a real MCP client.

Each line of the file has `said`, `fact` and `supported`, and may have the `proposal` that was
answered. Each case goes to `stilltrue serve` as a user of its own, in a repository's space.
"""

import argparse
import asyncio
import json
import os
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import doors
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from options import positive

from stilltrue.evaluation.harness import load, share

CASES = Path(__file__).parent / "cases" / "project-claims-test.jsonl"


async def outcome(url, user, case):
    """Only a fact in use counts as admitted. One that waits for the user's review does not."""
    headers = {"Authorization": f"Bearer {doors.TOKEN}", "X-Stilltrue-User": user}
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
    cases = load(options.cases)[: options.limit]
    outcomes = {True: [], False: []}
    os.environ["STILLTRUE_LLM"] = "none"
    with TemporaryDirectory() as folder, doors.server(Path(folder, "memory.db")) as server:
        url = str(server.client.base_url.join("/mcp"))
        for number, case in enumerate(cases):
            found = asyncio.run(outcome(url, f"case{number}", case))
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
