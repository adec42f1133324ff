"""Time each view of the web page, in Chromium against a real server. Linux only.

    python benchmarks/page.py DATA --keep stores    # DATA holds memora/

stores.py says how the store is filled. A copy of it is given a lived memory and one sleep. Each
view gets a new server, which is left to warm, and a new browser profile. A view is usable when
its data has been drawn and a frame has passed. The first visit counts from opening the address,
and later ones from following a link. Why, Ask and a conversation count from the click.
"""

import os
import shutil
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import doors
import stores
from options import parser_for, positive
from playwright.sync_api import Browser, Page, sync_playwright

from stilltrue import Memory
from stilltrue.cli.demo import sample

LATER_VISITS = 5
# Each view's address, what shows once it is usable, and what must be clicked first.
VIEWS = {
    "now": ("now", ".fact", None),
    "now, with freshness": ("now", ".ring", None),
    "why": ("now", ".why mark", ".opener"),
    "review": ("review", ".question", None),
    "timeline": ("timeline", ".spell", None),
    "ask": ("ask", ".context", ".asking button"),
    "add": ("add", ".drop", None),
    "said": ("said", ".sources .opener", None),
    "said, one conversation": ("said", "dialog .turn", ".sources .opener"),
    "links": ("insight/links", ".node", None),
    "patterns": ("insight/threads", ".inference", None),
    "authors": ("insight/authors", ".ranked", None),
    "lived memory": ("insight/lived", ".side", None),
}
_UNTIL_USABLE = """async ({sign, click, hash}) => {
    const start = click || hash ? performance.now() : 0;
    const frame = () => new Promise(requestAnimationFrame);
    if (hash) location.hash = hash;
    if (click) document.querySelector(click).click();
    do {
        await frame();
        if (performance.now() - start > 60000) throw new Error(`${sign} did not show.`);
    } while (!document.querySelector(`${sign}:not([aria-busy=true] *)`));
    await frame();
    return performance.now() - start;
}"""


def prepare(store: Path, copy: Path) -> None:
    shutil.copy(store, copy)
    with Memory(copy, llm=False) as memory:
        memory.lived().experience([moment["text"] for moment in sample()["lived"]])
        memory.sleep()


def cpu_ticks(server: doors.Server) -> int:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
    return int(fields[13]) + int(fields[14])


def wait_until_idle(server: doors.Server) -> None:
    before = -2
    while (ticks := cpu_ticks(server)) - before > 1:
        before = ticks
        time.sleep(0.7)


def usable(page: Page, sign: str, click: str | None, hash: str | None, visit: int) -> float:
    if click:
        page.evaluate(_UNTIL_USABLE, {"sign": click, "hash": hash})
        for query in page.get_by_label("Your question").all():
            query.fill(f"What should I cook for {visit + 2} friends?")
        hash = None
    return page.evaluate(_UNTIL_USABLE, {"sign": sign, "click": click, "hash": hash})


def visits(browser: Browser, store: Path, view: str) -> tuple[int, list[float]]:
    """The server's CPU time during the first visit, and the time of each visit."""
    address, sign, click = VIEWS[view]
    with doors.server(store, "--no-work") as server, browser.new_context() as profile:
        profile.add_init_script(f"sessionStorage.setItem('token', '{doors.TOKEN}')")
        page = profile.new_page()
        wait_until_idle(server)
        ticks = cpu_ticks(server)
        page.goto(f"{server.client.base_url}/#/{address}", wait_until="commit")
        times = [usable(page, sign, click, None, 0)]
        spent = (cpu_ticks(server) - ticks) * 1000 // os.sysconf("SC_CLK_TCK")
        for visit in range(1, LATER_VISITS + 1):
            away = ("#/timeline", ".spell") if view == "add" else ("#/add", ".drop")
            page.evaluate(_UNTIL_USABLE, {"hash": away[0], "sign": away[1]})
            wait_until_idle(server)
            times.append(usable(page, sign, click, f"#/{address}", visit))
    return spent, times


def main() -> None:
    parser = parser_for(__doc__, "memora/")
    parser.add_argument("--size", type=positive, default=100_000, help="how many episodes")
    parser.add_argument("--views", choices=VIEWS, nargs="+", default=VIEWS)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the filled store")
    options = parser.parse_args()
    if not (chromium := shutil.which("chromium")):
        parser.error("There is no chromium on PATH.")
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, copy = options.keep or Path(scratch), Path(scratch) / "copy.db"
        folder.mkdir(exist_ok=True)
        prepare(stores.filled(folder, options.data, options.size), copy)
        browser = playwright.chromium.launch(executable_path=chromium)
        print(f"{'ms':<24}{'first':>8}{'later':>8}{'slowest later':>15}{'server CPU, first':>20}")
        for view in options.views:
            spent, (first, *later) = visits(browser, copy, view)
            figures = f"{first:>8,.0f}{statistics.median(later):>8,.0f}{max(later):>15,.0f}"
            print(f"{view:<24}{figures}{spent:>20,}", flush=True)


if __name__ == "__main__":
    main()
