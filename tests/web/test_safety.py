"""People's words stay text, and other sites and users reach nothing."""

from playwright.sync_api import expect
from serving import TOKEN

from stilltrue.server.app import Upstream
from web.steps import context_for, go, open_why, press, upload

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'


def test_markup_in_messages_names_and_file_names_is_text(visit, memory, scripted):
    own = memory.scoped(user=MARKUP, space=MARKUP)
    reply = {"role": "assistant", "content": MARKUP}
    own.add({"role": "user", "name": f"{MARKUP}2", "content": "I live in Leeds."})
    own.consolidate()
    said, _ = own.add(["Nice 🐝🐝! I am allergic to peanuts.", reply], MARKUP)
    own.remember("I am allergic to peanuts.", [said.id])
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
    open_why(page, "peanuts")
    assert page.text_content("mark") == "I am allergic to peanuts."  # past two astral letters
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
    go(page, "said")
    shows_text(".sources")
    assert page.evaluate("window.ran") is None


def test_the_policy_stops_markup_even_from_the_pages_own_code(visit, memory):
    page = visit(memory, expected="Trusted|Content Security Policy")
    attempt = "(html) => { try { document.body.innerHTML = html } catch (e) { return e.name } }"
    assert page.evaluate(attempt, MARKUP) == "TypeError"
    policy = page.request.get(page.url).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_a_page_on_another_origin_changes_nothing(visit, memory, scripted):
    fact = memory.remember("I keep bees on the roof")
    ours = visit(memory, expected=".")  # the other page, and each refusal of it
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
    other.evaluate(attempts, [ours.url.partition("#")[0], fact.id, TOKEN])
    assert other.frames[1].url != ours.url.partition("#")[0]
    assert (memory.paused, memory.facts()) == (False, [fact])
