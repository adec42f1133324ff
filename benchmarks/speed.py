"""Time each operation through each door, at each size. Linux only.

    python benchmarks/speed.py DATA --keep stores    # DATA holds memora/ and longmemeval/

stores.py says how the stores are filled, and beside_peers.py times Mem0 and MemPalace. Each door
works on its own copy. An import is of about 100 messages, which `consolidate` then reads.
"""

import json
import multiprocessing
import random
import resource
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import doors
import stores
from doors import Inputs, Times, timed
from options import parser_for, positive

from stilltrue import Memory
from stilltrue.evaluation.harness import load
from stilltrue.models.local import Models
from stilltrue.recall import episodes

DOORS = ("library", "cli", "rest", "mcp", "proxy")
REPEATS = 100


@contextmanager
def inputs(store: Path, data: Path) -> Iterator[Inputs]:
    records = load(data / "longmemeval/evidence_turns_500.jsonl")
    turns = [turn for record in records for part in record["evidence"] for turn in part["turns"]]
    said = [turn["content"] for turn in turns if turn["role"] == "user"]
    random.Random(0).shuffle(said)
    with TemporaryDirectory(dir=store.parent) as folder:
        statements, paths = cycle(said), (Path(folder) / str(number) for number in count())

        def new_export(exchanges: int = 50) -> Path:
            messages = [
                {"role": role, "content": next(statements)}
                for _ in range(exchanges)
                for role in ("user", "assistant")
            ]
            (path := next(paths).with_suffix(".json")).write_text(json.dumps(messages))
            return path

        copy = Path(shutil.copy(store, folder))
        yield Inputs(copy, iter(stores.queries(data, 500)), statements, new_export, paths.__next__)


def through_library(store: Path, data: Path) -> tuple[Times, list[str]]:
    with inputs(store, data) as given, Memory(given.store, llm=False) as memory:
        embedder, asked = Models().embedder, stores.queries(data, REPEATS, seed=1)
        memory.context("Warm up.")
        times = {"embed a query": [timed(lambda q=q: embedder.embed([q]))[0] for q in asked]}
        found = [{hit.id for hit in memory.search(query, kind="episode")} for query in asked[:30]]
        exact = apart(exact_search, given.store, asked[:30])
        shared = sum(len(a & b) for a, b in zip(found, exact, strict=True)) / sum(map(len, exact))
        times |= doors.through(doors.library(memory), given, REPEATS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return times, [f"{shared:.1%} of exact search's top 10", f"peak {peak:,.0f} MB"]


def exact_search(store: Path, asked: list[str]) -> list[set[str]]:
    """Every episode scored in full. It has its own process, since that takes much memory."""
    with Memory(store, llm=False) as memory, patch.object(episodes, "SCORED_IN_FULL", 10**9):
        return [{hit.id for hit in memory.search(query, kind="episode")} for query in asked]


def through_cli(store: Path, data: Path) -> tuple[Times, list[str]]:
    with inputs(store, data) as given:
        times = {"--help": timed(lambda: subprocess.check_output([doors.STILLTRUE, "--help"]), 9)}
        return times | doors.through(doors.command_line(given.store), given, 5), []


def through_rest(store: Path, data: Path) -> tuple[Times, list[str]]:
    with inputs(store, data) as given, doors.server(given.store, "--no-work") as server:
        call = doors.rest(server.client)
        for query in stores.queries(data, REPEATS, seed=1):
            call("context", query=query)
        answering = server.megabytes()
        times = doors.through(call, given, REPEATS)
        return times, [f"peak {answering:,.0f} MB answering, {server.megabytes():,.0f} MB in all"]


def through_mcp(store: Path, data: Path) -> tuple[Times, list[str]]:
    with inputs(store, data) as given:
        return doors.mcp(given, REPEATS // 2), []


def through_proxy(store: Path, data: Path) -> tuple[Times, list[str]]:
    """Half the turns are questions, and half are long statements. An import is being read."""
    with inputs(store, data) as given, doors.server(given.store) as server:
        doors.rest(server.client)("import_export", path=given.new_export(3000))
        turns = [
            next(each) for _ in range(REPEATS // 2) for each in (given.queries, given.statements)
        ]
        doors.proxy_delays(server, [next(given.queries) for _ in range(10)], pause=0.5)
        delays = doors.proxy_delays(server, turns, pause=0.2)
        left = server.client.get("/api/backlog").json()["unconsolidated"]
        assert left, "Consolidation finished before the last turn."
        notes = [
            f"{3000 + len(turns) + 10 - left:,} turns read meanwhile",
            f"peak {server.megabytes():,.0f} MB",
        ]
        return {"added to the first token": delays}, notes


def describe(store: Path, size: int) -> str:
    with Memory(store, llm=False) as memory:
        [(text,)] = memory._store.rows(
            "SELECT sum(length(CAST(text AS BLOB))) FROM episodes WHERE owner = ?"
        )
    total = store.stat().st_size
    each = (total - text) / size
    return f"{size:,} episodes: {total / 1e6:,.0f} MB, or {each:,.0f} bytes each beyond its text"


def report(door: str, times: Times, notes: list[str]) -> None:
    print(f"  {door}{': ' * bool(notes)}{', '.join(notes)}")
    for name, each in times.items():
        tail = f"  p95 {statistics.quantiles(each, n=20)[-1]:,.1f}" if len(each) >= 20 else ""
        print(f"    {name:<26}{statistics.median(each):>12,.1f} ms{tail}", flush=True)


def main() -> None:
    parser = parser_for(__doc__, "memora/ and longmemeval/")
    parser.add_argument("--sizes", type=positive, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--doors", choices=DOORS, nargs="+", default=DOORS)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the filled stores")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for size in options.sizes:
            store = apart(stores.filled, folder, options.data, size)
            print(describe(store, size))
            for door in options.doors:
                report(door, *apart(globals()[f"through_{door}"], store, options.data))


def apart(function, *arguments):
    """In a new process, so that no measurement inherits another's memory or caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    main()
