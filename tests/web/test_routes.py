"""The routes that serve the page, and the demo that opens it."""

import os
import re
import signal
import subprocess
import sys

import httpx2
from serving import TOKEN

from stilltrue.server.page import _pages


def test_pages_are_bounded_and_together_hold_every_fact(api, memory, monkeypatch):
    monkeypatch.setattr("stilltrue.server.page.PAGE", 2)
    for thing in ("a cat called Miso", "a dog called Rex", "a parrot called Kiwi"):
        memory.lock(memory.remember(f"I have {thing}").id)
    pages = [api.post("/page/facts", json={"topic": "pets", "offset": n}).json() for n in (0, 2)]
    ids = [[row["fact"]["id"] for row in page["topics"][0]["rows"]] for page in pages]
    assert ids == [[f.id for f in memory.facts()[:0:-1]], [memory.facts()[0].id]]
    assert api.post("/page/facts", json={"offset": -1}).status_code == 422


def test_only_the_pages_own_files_need_no_token(api, memory):
    bens = {"Authorization": f"Bearer {memory.scoped(user='ben').grant()}"}
    fact = memory.remember("I keep bees on the roof")
    for route in _pages.routes:
        [method], body = route.methods, [fact.id] if "forecast" in route.path else {}
        ask = {"method": method, "url": f"{route.path}?id={fact.id}", "json": body}
        assert api.request(**ask).status_code == 200
        assert api.request(**ask, headers={"Authorization": ""}).status_code == 401
        assert not re.search("bees|default", api.request(**ask, headers=bens).text)
    assert api.get("/static/..%2Fpage.py").status_code == 404
    assert not any("page" in path for path in api.get("/openapi.json").json()["paths"])


def test_the_demo_serves_its_sample_without_the_users_store_or_model(own_store, scripted):
    own = {"STILLTRUE_TOKEN": TOKEN, "STILLTRUE_PROXY_UPSTREAM": scripted.url, "BROWSER": "true"}
    own |= {"STILLTRUE_LLM": "llamacpp/scripted", "STILLTRUE_LLM_URL": scripted.url}
    command = [sys.executable, "-m", "stilltrue.cli", "demo", "--open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | own) as run:
        try:
            url = next(line for line in run.stdout if line.startswith("Page")).split()[1]
            how = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "trust_env": False}
            status = httpx2.get(f"{url}/api/status", timeout=60, **how).json()
        finally:
            run.send_signal(signal.SIGTERM)
    assert not (status["upstream"] or status["chat_model"] or scripted.requests)
    assert not own_store.exists()
