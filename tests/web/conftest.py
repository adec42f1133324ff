import os
import re
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import TOKEN, served

from stilltrue import Memory
from web.steps import PORTLAND, SCORPION

expect.set_options(timeout=30_000)

# Each statement, with how many days ago it was made. They are kept as they are, with no extractor.
LIFE = [
    (1800, "I live in Chicago."),
    (1400, "I moved to Denver."),
    (700, "I'm learning Spanish."),
    (410, PORTLAND),
    (380, "I am allergic to peanuts."),
    (310, "I finished the first draft of my novel Saltmarsh."),
    (300, "My cat’s name is Whiskers."),
    (230, "Being honest with my friends is important to me."),
    (150, "I printed Saltmarsh for my writing group yesterday."),
    (110, "Honest feedback from my friends matters a lot to me."),
    (60, SCORPION),
]


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("STILLTRUE_CI") else pytest.skip)("No chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, request):
    """Opens the page on a memory. Any console error, or request to elsewhere, fails the test."""
    for name in {"memory", "life", "working"}.intersection(request.fixturenames):
        request.getfixturevalue(name)  # first, so that it is closed only after the page
    faults = []
    with ExitStack() as stack:

        def open_page(memory, token=TOKEN, upstream=None, expected="^$", view="", **options):
            def note(text):
                if not re.search(expected, text):
                    faults.append(text)

            url = str(stack.enter_context(served(memory, upstream)).base_url)
            tabs = stack.enter_context(browser.new_context(reduced_motion="reduce", **options))
            tabs.on("console", lambda message: note(message.text))
            tabs.on("weberror", lambda event: faults.append(event.error.stack))
            tabs.on("request", lambda r: r.url.startswith(url) or note(r.url))
            page = tabs.new_page()
            if token:  # as if signed in already, which saves loading the page twice
                page.add_init_script(f"sessionStorage.token = '{token}'")
            page.goto(f"{url}/#/{view}")
            page.wait_for_selector("h1")
            return page

        yield open_page
    assert not faults, faults


@pytest.fixture
def working():
    with Memory(llm=False, background=True) as memory:
        yield memory


@pytest.fixture(scope="package")
def life_store(tmp_path_factory):
    path, today = tmp_path_factory.mktemp("life") / "life.db", datetime.now(UTC)
    now = today
    with Memory(path, llm=False, clock=lambda: now) as memory:
        for days, text in LIFE:
            now = today - timedelta(days=days)
            fact = memory.remember(text)
        memory.remember("I own a yacht.", fact.sources, author="assistant")
        memory.lived("brooding", seed=1).experience("Mara mocked my design, and I felt humiliated.")
        now = today
        memory.index()
        memory.sleep()
    return path


@pytest.fixture
def life(life_store, tmp_path):
    """A memory with something for each view to show, which the test may change."""
    with Memory(shutil.copy(life_store, tmp_path), llm=False) as memory:
        yield memory
