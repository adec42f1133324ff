"""The web page, in a real browser against a real server."""

import json
import os
import re
import signal
import subprocess
import sys
import zipfile

import httpx2
import pytest
from axe_playwright_python.sync_playwright import Axe
from browsing import context_for, go, loaded, press, upload
from conftest import day, fact_with, tell
from playwright.sync_api import expect
from scripted import Reply, refusal
from serving import TOKEN

from stilltrue import ChatModel, Memory
from stilltrue.cli import demo
from stilltrue.server import page
from stilltrue.server.app import Upstream

TABS = [f"insight/{tab}" for tab in ("links", "threads", "authors", "lived")]
VIEWS = ["now", "review", "timeline", "ask", "add", *TABS]
PORTLAND, SCORPION = (text for _, text in demo.HISTORY if re.search("Portland|scorpion", text))
MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
pytest_plugins = ["browsing"]


def test_from_an_import_to_a_settled_doubt_to_an_erasure(visit, working):
    page = visit(working)
    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()
    said = [(PORTLAND, day(0)), (SCORPION, day(200))]
    messages = [{"role": "user", "content": text, "at": at.isoformat()} for text, at in said]
    upload(page, "chats.json", json.dumps(messages))
    expect(page.locator(".imports")).to_contain_text("2 of them new")
    expect(page.locator(".badge")).to_contain_text("waiting")
    assert "may no longer be true" in context_for(page, demo.QUESTION)

    go(page, "review")
    expect(page.locator(".side")).to_contain_text(["Portland", "scorpion"])
    page.keyboard.press("e")
    expect(page.locator("dialog mark")).to_contain_text(["lived in Portland", "bark scorpion"])
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    page.keyboard.press("n")
    expect(page.locator(".inbox")).not_to_contain_text("Portland")
    assert 'for ages" is no longer true' in context_for(page, demo.QUESTION)

    go(page, "now")
    press(page, "1 No longer true")
    press(page, "I've lived in Portland for ages")
    press(page, "Erase")
    expect(page.get_by_text("1 fact will be destroyed")).to_be_visible()
    assert fact_with(working, "Portland").status == "superseded"
    press(page, "Erase for good")
    expect(page.get_by_text("Nothing here")).to_be_visible()
    assert "Portland" not in context_for(page, demo.QUESTION)


def test_each_decision_is_made_in_place(visit, memory):
    tell(memory, "I keep bees on the roof.", "I play the cello.", "My sister is called Ana.")
    page = visit(memory)

    def decide(word, label, finish=None):
        row = page.locator(".fact", has=page.locator(".opener", has_text=word))
        if row.get_by_title("Change").get_attribute("aria-expanded") == "false":
            row.get_by_title("Change").click()
        with page.expect_response("**/page/facts"):
            press(row, label)
            if finish:
                finish()
        loaded(page)
        return fact_with(memory, word)

    assert decide("cello", "Lock").locked
    expect(page.get_by_role("button", name="Unlock")).to_be_focused()
    assert not decide("cello", "Unlock").locked
    assert decide("cello", "Still true").confirmed_at > day(100)
    assert decide("cello", "Reject").status == "rejected"
    press(page, "Undo")
    expect(page.locator(".opener", has_text="cello")).to_be_visible()

    def reword():
        page.get_by_label("What is true").fill("I play the viola")
        press(page, "Save")

    def choose():
        page.get_by_label("Which one").fill("viola")
        press(page.locator("dialog"), "I play the viola")
        expect(page.locator(".opener", has_text="bees")).to_have_count(0)

    assert decide("cello", "Correct", reword).status == "superseded"
    assert decide("bees", "Merge", choose).merged_into == fact_with(memory, "viola").id


def test_the_inbox_is_worked_and_undone_by_keyboard(visit, memory):
    tell(memory, PORTLAND, SCORPION)
    page = visit(memory)
    page.keyboard.press("2")
    expect(page.locator(".question")).to_contain_text("Portland")
    page.keyboard.press("y")
    expect(page.locator(".toast")).to_contain_text("Confirmed")
    assert fact_with(memory, "Portland").status == "current"
    page.keyboard.press("u")
    expect(page.locator(".question")).to_contain_text("Portland")
    assert fact_with(memory, "Portland").status == "doubted"


def test_the_slider_shows_what_was_true_then(visit, sample):
    page = visit(sample)
    go(page, "timeline")
    held = page.locator(".lane", has_text="Chicago").locator(".spell:not(.off) .opener")
    expect(held).to_have_text(["I've lived in Portland for ages"])
    page.get_by_role("slider").fill("-1600")
    expect(held).to_have_text(["I live in Chicago"])
    expect(page.locator(".then")).to_contain_text("1 fact true then")


def test_ask_shows_the_very_text_that_a_model_gets(visit, memory):
    tell(memory, PORTLAND, SCORPION, "I am allergic to peanuts.")
    shown = context_for(visit(memory), demo.QUESTION)
    assert shown == memory.context(demo.QUESTION, 1000).text


@pytest.mark.parametrize(("themes", "width"), [(["light", "dark"], 1280), (["light"], 360)])
def test_no_view_has_a_serious_barrier(visit, sample, scripted, themes, width):
    size = {"width": width, "height": 800}
    page = visit(sample, None, Upstream(scripted.url), viewport=size, reduced_motion="reduce")
    assert {each.kind for each in sample.review()} == {"doubt", "check-in", "held", "proposal"}
    axe, barriers = Axe(), []

    def check(name):
        loaded(page)
        for scheme in themes:
            page.emulate_media(color_scheme=scheme)
            barriers.extend(
                (name, scheme, each["id"], each["nodes"][0]["html"])
                for each in axe.run(page).response["violations"]
                if each["impact"] in ("serious", "critical")
            )
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name

    check("sign in")
    page.get_by_label("Token", exact=True).fill(TOKEN)
    press(page, "Open")
    page.wait_for_selector(".ring")
    context_for(page, demo.QUESTION)
    for view in VIEWS[::-1]:
        go(page, view)
        check(view)
    press(page, "I'm learning Spanish")
    expect(page.get_by_text("untrue in 90 days")).to_be_visible()
    check("why")
    press(page, "Erase")
    expect(page.get_by_role("button", name="Keep it")).to_be_focused()
    check("erase")
    assert barriers == []


def test_markup_in_messages_names_and_file_names_is_text(visit, memory, scripted):
    own = memory.scoped(user=MARKUP, space=MARKUP)
    reply = {"role": "assistant", "content": MARKUP}
    said, _ = own.add(["Nice 🐝🐝! I am allergic to peanuts.", reply], MARKUP)
    own.add({"role": "user", "name": f"{MARKUP}2", "content": "I live in Leeds."})
    own.consolidate()
    own.remember(f"My dog is called {MARKUP}")
    own.remember("I own a yacht", [said.id], author=MARKUP)
    own.lived().experience(f"I was humiliated by {MARKUP}", affect=-1)
    scripted.script = [MARKUP]
    page = visit(own, upstream=Upstream(scripted.url))

    def shows_text(selector):
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_visible()
        assert page.locator("body :is(script, [onerror])").count() == 0

    for selector in (".name", ".opener", ".meta"):
        shows_text(selector)
    press(page, "I am allergic to peanuts")
    assert page.text_content("mark") == "I am allergic to peanuts"  # past two astral letters
    shows_text(".turn")
    for view, selector in (("review", "h2"), ("timeline", ".opener"), ("insight/lived", ".side")):
        go(page, view)
        shows_text(selector)
    assert MARKUP in context_for(page, "What is my dog called?")
    page.get_by_label("Your message").fill("Hello")
    press(page, "Send")
    shows_text(".reply")
    upload(page, f"{MARKUP}.md", "# Bees\n\nHives swarm.")
    expect(page.locator(".imports")).to_contain_text("1 of them new")
    shows_text(".imports")
    assert page.evaluate("window.ran") is None


def test_the_policy_stops_markup_even_from_the_pages_own_code(visit, memory):
    page = visit(memory, expected="Trusted|Content Security Policy")
    attempt = "(html) => { try { document.body.innerHTML = html } catch (e) { return e.name } }"
    assert page.evaluate(attempt, MARKUP) == "TypeError"
    policy = page.request.get(page.url).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_a_page_on_another_origin_changes_nothing(visit, memory, scripted):
    fact = memory.remember("I keep bees on the roof")
    ours = visit(memory)
    ours.evaluate("token => localStorage.setItem('token', token)", TOKEN)
    other = ours.context.new_page()
    other.goto(f"{scripted.url}/models")
    attempts = """async ([url, id, token]) => {
        const headers = {Authorization: `Bearer ${token}`, "Content-Type": "application/json"};
        const ways = [{mode: "no-cors", credentials: "include"}, {headers}];
        const paths = ["api/pause", `api/facts/${id}/reject`];
        await Promise.allSettled(paths.flatMap((path) =>
            ways.map((way) => fetch(url + path, {method: "POST", body: "{}", ...way}))));
        const frame = Object.assign(document.createElement("iframe"), {src: url});
        await new Promise((done) => { frame.onload = done; document.body.append(frame); });
    }"""
    other.evaluate(attempts, [ours.url, fact.id, TOKEN])
    assert other.frames[1].url != ours.url
    assert (memory.paused, memory.facts()) == (False, [fact])


def test_the_token_leaves_the_address_and_is_remembered_only_if_asked(visit, memory):
    page = visit(memory, "wrong", expected="401")
    expect(page.get_by_role("alert")).to_contain_text("does not accept")
    page.goto(f"{page.url}#token={TOKEN}")
    page.wait_for_selector(".rail")
    assert TOKEN not in page.url and page.evaluate("localStorage.length") == 0
    press(page, "Switch from default")
    page.get_by_label("Remember the token").check()
    assert page.evaluate("localStorage.token") == TOKEN
    press(page, "Sign out")
    page.wait_for_selector(".gate")
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_a_one_space_token_is_offered_only_what_it_may_use(visit, memory):
    memory.remember("I keep bees on the roof")
    memory.scoped(space="work").remember("I lead the payments team")
    memory.scoped(space="home").remember("I play the cello")
    page = visit(memory, memory.grant(["work"]))
    press(page, "Change: I keep bees on the roof")
    press(page, "Change: I lead the payments team")
    expect(page.get_by_role("button", name="Lock")).to_have_count(1)
    for view in VIEWS:
        go(page, view)
        assert not re.search("cello|Erase|Export|Undo|Drop files", page.inner_text("main")), view


def test_writing_pausing_exporting_and_switching(visit, working):
    working.scoped(user="bén").remember("I play the cello")
    page = visit(working)
    for view in VIEWS[::-1]:  # each has an empty state
        go(page, view)
    go(page, "add")
    page.get_by_label("In your own words").fill("I keep bees on the roof.")
    press(page, "Remember this")
    expect(page.locator(".opener")).to_have_text("I keep bees on the roof")
    with page.expect_download() as download:
        press(page, "Export")
    with zipfile.ZipFile(download.value.path()) as zipped:
        assert any(b"bees" in zipped.read(name) for name in zipped.namelist())
    press(page, "Pause")
    expect(page.get_by_label("In your own words")).to_be_disabled()
    assert working.paused
    page.get_by_label("User", exact=True).fill("bén")
    press(page, "Switch")
    expect(page.locator(".name")).to_have_text("bén")
    go(page, "now")
    expect(page.locator(".opener")).to_have_text(["I play the cello"])


def test_chat_uses_the_memory_stores_only_if_asked_and_shows_faults(visit, memory, scripted):
    memory.remember("I keep bees on the roof")
    scripted.script = [refusal(401, "Bad key."), Reply("Try heather."), Reply("Lovely.")]
    page = visit(memory, upstream=Upstream(scripted.url), expected="401")
    go(page, "ask")
    expect(page.get_by_label("Model", exact=True)).to_have_value("scripted")
    page.get_by_label("Your message").fill("Which flowers suit them?")
    press(page, "Send")
    expect(page.get_by_role("alert")).to_have_text("Bad key.")
    expect(page.locator(".working")).to_have_count(0)
    press(page, "Send")
    expect(page.locator(".reply")).to_contain_text("Try heather.")
    assert "bees" in json.dumps(scripted.requests[-1].body)
    assert not any("flowers" in hit.text for hit in memory.search("flowers"))
    expect(page.locator(".working")).to_have_count(0)
    page.get_by_label("Remember what I say").check()
    page.get_by_label("Your message").fill("I planted lavender.")
    press(page, "Send")
    expect(page.locator(".reply").last).to_contain_text("Lovely.")
    loaded(page)
    assert "lavender" in memory.search("lavender", kind="episode")[0].text


def test_a_models_rewording_is_shown_as_a_diff_and_taken_back(visit, memory, scripted):
    memory.add(["I gave my friend Odile 21 books.", "Any tips on shelves?"], "chat", day(0))
    memory.consolidate()
    scripted.script = [{"text": "The user gave their friend Odile 21 books."}]
    with Memory(llm=ChatModel("llamacpp/scripted", scripted.url)) as assisted:
        assert assisted.sleep().reworded == 1
    page = visit(memory)
    go(page, "insight/authors")
    expect(page.locator("ins", has_text="their")).to_be_visible()
    press(page, "Take back")
    press(page.locator("dialog"), "Take back")
    expect(page.locator(".rewrite")).to_contain_text("Reverted")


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
    for route in page.router.routes:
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
