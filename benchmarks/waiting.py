"""Time what a user waits for: the prompt hook, a fact beside a long paste, an import. Linux only.

    python benchmarks/waiting.py hook DATA --keep stores    # DATA holds memora/ and longmemeval/
    python benchmarks/waiting.py paste
    python benchmarks/waiting.py import conversations.json  # as make_export.py writes

The pastes are made up: a log in which every line says "we" or "my", and first-person prose in which
every sentence is a fact. Both are the worst of their kind for the extractor.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import doors
import stores
from options import positive

from stilltrue import Memory

_PROMPTS = 15
_TURNS = ["I play the oboe.", "I am allergic to peanuts.", "My sister lives in Lisbon."]


def hook(data: Path, size: int, folder: Path, scratch: Path) -> None:
    store = Path(shutil.copy(stores.filled(folder, data, size), scratch / "copy.db"))
    prompts = iter(stores.queries(data, 2 * _PROMPTS + 2))

    def fire() -> None:
        event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": next(prompts)})
        subprocess.check_output([doors.STILLTRUE, "--store", store, "hook"], input=event.encode())

    def report(name: str) -> None:
        times = doors.timed(fire, _PROMPTS + 1)[1:]
        print(f"{name}: median {statistics.median(times):,.0f} ms, most {max(times):,.0f} ms")

    report(f"{size:,} episodes, with no server")
    with doors.server(store) as server:
        server.client.get("/api/review")  # as the server's own warming ends
        report(f"{size:,} episodes, with a server")


def log(dice: random.Random) -> Iterator[str]:
    for number in count():
        yield (
            f"2026-03-02 10:{number % 60:02} WARN worker-{dice.randint(1, 9)} we lost connection "
            f"{dice.getrandbits(32):x} to my database, retry {number}\n"
        )


def prose(dice: random.Random) -> Iterator[str]:
    kin = ["aunt", "uncle", "cousin", "neighbour", "dentist", "landlord", "niece", "coach"]
    does = ["keeps goats", "teaches Latin", "repairs clocks", "runs a bakery", "grows olives"]
    places = ["Porto", "Ghent", "Tartu", "Cork", "Lyon", "Split", "Bergen", "Graz"]
    while True:
        yield f"My {dice.choice(kin)} {dice.choice(does)} in {dice.choice(places)}. "


def made(kind: Callable[[random.Random], Iterator[str]], size: int, seed: int = 0) -> str:
    text, pieces = "", kind(random.Random(seed))
    while len(text) < size:
        text += next(pieces)
    return text


def paste(scratch: Path) -> None:
    for kind in (log, prose):
        beside_a_paste(scratch / f"{kind.__name__}.db", kind)
    with Memory(scratch / "sizes.db", llm=False) as memory:
        memory.add(_TURNS)
        memory.consolidate()
        for size in (900, 9_000, 90_000, 900_000):
            own, text, start = memory.scoped(str(size)), made(log, size), time.process_time()
            own.add(text)
            own.consolidate()
            print(f"a log of {size:,} characters: {time.process_time() - start:.1f} s of processor")


def beside_a_paste(store: Path, kind: Callable[[random.Random], Iterator[str]]) -> None:
    with doors.server(store) as server:

        def say(user: str, text: str) -> None:
            chat = {"messages": [{"role": "user", "content": text}], "stream": True}
            server.client.post(f"/v1/chat/completions?user={user}", json=chat).raise_for_status()

        def until_a_fact(user: str, text: str) -> float:
            start = time.perf_counter()
            say(user, text)
            while not server.client.get(f"/api/facts?user={user}").json():
                time.sleep(0.05)
            return time.perf_counter() - start

        until_a_fact("warming", _TURNS[0])
        say("paster", made(kind, 900_000))
        waits = [f"{until_a_fact(f'other {n}', text):.1f}" for n, text in enumerate(_TURNS)]
        say("paster", made(kind, 900_000, seed=1))
        start = time.perf_counter()
        server.process.terminate()
        server.process.wait()
        print(
            f"after 900 KB of {kind.__name__}: other users' next facts in {', '.join(waits)} s; "
            f"SIGTERM in {time.perf_counter() - start:.1f} s"
        )


def importing(export: Path, store: Path) -> None:
    """The newest is read first, so the first twelfth stands for a year's newest month."""
    start = time.perf_counter()

    def report(what: str) -> None:
        print(f"{time.perf_counter() - start:,.0f} s: {what}", flush=True)

    command = [doors.STILLTRUE, "--store", store, "import", export]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        report(process.stdout.readline().strip())
        with Memory(store, llm=False) as memory:
            older = memory.backlog().unconsolidated * 11 // 12
            while memory.backlog().unconsolidated > older and process.poll() is None:
                time.sleep(1)
        report("the newest twelfth is read")
        report(process.stdout.read().strip())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("paste")
    commands.add_parser("import").add_argument("export", type=Path)
    hooks = commands.add_parser("hook")
    hooks.add_argument("data", type=Path)
    hooks.add_argument("--size", type=positive, default=100_000)
    hooks.add_argument("--keep", type=Path, help="a folder in which to keep the filled store")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if options.command == "paste":
            return paste(Path(scratch))
        if options.command == "import":
            return importing(options.export, Path(scratch, "memory.db"))
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        hook(options.data, options.size, folder, Path(scratch))


if __name__ == "__main__":
    main()
