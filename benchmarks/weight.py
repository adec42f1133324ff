"""Measure the disk and the memory that a first run takes, and an idle server. Linux only.

    python benchmarks/weight.py            # downloads the models into a folder that it then removes
    python benchmarks/weight.py --idle     # takes about seven minutes

Memory is resident memory, which counts the pages of the models' files that are in use.
"""

import argparse
import os
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import doors

_IDLE_SECONDS = 370  # the server looks each minute for models that were unused for five


def first_run(folder: Path) -> None:
    caches = {"HF_HOME": "home", "HF_HUB_CACHE": "hub", "STILLTRUE_CACHE": "built"}
    empty = {name: str(folder / part) for name, part in caches.items()} | {"STILLTRUE_MODELS": ""}
    subprocess.run(
        [doors.STILLTRUE, "demo"], env=os.environ | empty, stdout=subprocess.DEVNULL, check=True
    )
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    disk = sum(file.lstat().st_size for file in folder.rglob("*"))
    print(f"the first demo: {disk / 1e9:.2f} GB on disk, and a peak of {peak / 1e6:,.0f} MB")


def idle(folder: Path) -> None:
    with doors.server(folder / "memory.db") as server:
        call = doors.rest(server.client)
        call("add", messages=["I live in Leeds.", "Forget the rain. I moved to Bristol."])
        call("consolidate")
        call("context", query="Where can I swim?")
        busy = server.megabytes("VmRSS")
        time.sleep(_IDLE_SECONDS)
        print(f"a server: {busy:,.0f} MB after reading, {server.megabytes('VmRSS'):,.0f} MB idle")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--idle", action="store_true", help="measure a server instead")
    with TemporaryDirectory() as folder:
        (idle if parser.parse_args().idle else first_run)(Path(folder))


if __name__ == "__main__":
    main()
