"""The chat on Ask says what happened, and stores only what it shows."""

import json
import re
import threading

from playwright.sync_api import expect
from scripted import Reply, refusal

from stilltrue.server.app import Upstream
from web.steps import (
    go,
    press,
)


def send(page, message, wait=True):
    page.get_by_label("Your message").fill(message)
    press(page, "Send")
    if wait:
        expect(page.locator(".working")).to_have_count(0)


def chat_on(visit, memory, url):
    return visit(memory, upstream=Upstream(url), expected="status of [45]0", view="ask")


def stored(memory, word):
    return any(word in hit.text for hit in memory.search(word, kind="episode"))


def event(text, end=None):
    choice = {"delta": {"content": text}, "finish_reason": end}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def whole(body, kind="application/json", status=200):
    return Reply(raw=[body.encode()], headers={"Content-Type": kind}, status=status)


def test_it_uses_the_memory_and_stores_only_if_asked(visit, memory, scripted):
    memory.remember("I keep bees on the roof")
    scripted.script = [Reply("Try heather."), Reply("Lovely.")]
    page = chat_on(visit, memory, scripted.url)
    expect(page.get_by_label("Model", exact=True)).to_have_value("scripted")
    send(page, "Which flowers suit them?")
    expect(page.locator(".reply")).to_contain_text("Try heather.")
    assert "bees" in json.dumps(scripted.requests[-1].body)
    page.get_by_label("Remember what I say").check()
    send(page, "I planted lavender.")
    assert stored(memory, "lavender") and stored(memory, "Lovely")
    assert not stored(memory, "flowers")
    memory.pause()
    send(page, "I planted thyme.")
    expect(page.get_by_role("alert")).to_contain_text("not remembered. Memory is paused")


def test_each_fault_is_told_and_an_unanswered_message_is_not_stored(visit, memory, scripted):
    page = chat_on(visit, memory, scripted.url)
    expect(page.get_by_label("Model", exact=True)).to_have_value("scripted")
    page.get_by_label("Remember what I say").check()
    for reply, told in [
        (refusal(401, "Bad key."), "Bad key."),
        (whole('{"error": {"message": "Out of credit."}}'), "Out of credit."),
        (whole("<html>Sign in</html>", "text/html"), "not a chat model"),
        (Reply(raw=[]), "was empty"),
        (Reply(""), "was empty"),
        (Reply(raw=[b"data: {oops\n\n"]), "cannot be read"),
        (Reply(raw=[b'data: {"error": "Overloaded."}\n\n']), "Overloaded."),
        (whole('{"error": "No such model."}', status=404), "No such model."),
        (whole('{"detail": "No such route."}', status=404), "No such route."),
        (whole("404 page not found", "text/plain", 404), "404 page not found"),
    ]:
        scripted.script = [reply]
        send(page, "I planted lavender.")
        expect(page.get_by_role("alert")).to_contain_text(told)
        expect(page.get_by_label("Your message")).to_have_value("I planted lavender.")
        expect(page.locator(".turn")).to_have_count(0)
    assert not stored(memory, "lavender")

    for reply, told in [
        (Reply(raw=[event("Prune it")]), "broke off"),
        (Reply(raw=[event("Prune it", "length")]), "cut off"),
    ]:
        scripted.script = [reply]
        send(page, "I planted lavender.")
        expect(page.get_by_role("alert")).to_contain_text(told)
        expect(page.locator(".reply p").last).to_have_text("Prune it (unfinished)")
    assert stored(memory, "lavender") and not stored(memory, "Prune")

    scripted.script = [whole('{"choices": [{"message": {"content": "All at once."}}]}')]
    send(page, "Go on.")
    expect(page.locator(".reply p").last).to_have_text("All at once.")
    expect(page.locator("[role=alert]")).to_be_empty()


def test_the_model_and_a_reply_on_its_way_outlast_a_change_of_view(visit, memory, scripted):
    left = threading.Event()

    def slowly():
        yield event("Try ")
        left.wait(60)
        yield event("heather.", "stop")

    scripted.script = [Reply(raw=slowly())]
    page = chat_on(visit, memory, scripted.url)
    page.get_by_label("Model", exact=True).fill("another")
    send(page, "Which flowers?", wait=False)
    expect(page.locator(".reply")).to_contain_text("Try")
    go(page, "add")
    left.set()
    go(page, "ask")
    expect(page.locator(".turn p")).to_have_text(["Which flowers?", "Try heather."])
    expect(page.get_by_label("Model", exact=True)).to_have_value("another")


def test_a_wrong_address_and_a_wrong_model_name_at_llama_cpp(visit, memory, llama_url):
    page = chat_on(visit, memory, f"{llama_url}/wrong")
    page.get_by_label("Model", exact=True).fill("smollm2")
    send(page, "Hello")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Not Found.*--upstream"))

    page = chat_on(visit, memory, llama_url)
    briefly = {"max_tokens": 4}
    page.route(
        "**/chat/completions",
        lambda route: route.continue_(post_data=route.request.post_data_json | briefly),
    )
    expect(page.get_by_label("Model", exact=True)).to_have_value("smollm2")
    page.get_by_label("Model", exact=True).fill("gpt-9")
    send(page, "Tell me a long story.")
    expect(page.get_by_role("alert")).to_contain_text("does not list “gpt-9”. It offers smollm2.")
    expect(page.get_by_role("alert")).to_contain_text("cut off")
