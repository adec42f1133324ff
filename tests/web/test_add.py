"""Add: entries, imports and what is kept."""

import json
import zipfile
from datetime import UTC, datetime

from playwright.sync_api import expect

from web.steps import (
    PHONE,
    VIEWS,
    go,
    press,
    upload,
)


def test_writing_pausing_exporting_and_switching(visit, working):
    working.scoped(user="bén").remember("I play the cello")
    page = visit(working)
    for view in VIEWS[::-1]:  # each has an empty state
        go(page, view)
    go(page, "add")
    page.get_by_label("In your own words").fill("I keep bees on the roof.")
    press(page, "Remember this")
    expect(page.locator(".opener")).to_contain_text("bees")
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


def write(page, text):
    page.get_by_label("In your own words").fill(text)
    press(page, "Remember this")
    expect(page.locator(".working")).to_have_count(0)


def test_a_date_is_for_one_entry_only(visit, memory):
    page = visit(memory, view="add")
    page.get_by_label("When, if not today").fill("2015-06-15")
    write(page, "I moved to Leeds.")
    write(page, "I play the cello.")
    years = [memory.search(word, 1, "episode")[0].at.year for word in ("Leeds", "cello")]
    assert years == [2015, datetime.now(UTC).year]


def test_an_import_says_why_it_failed_even_after_a_change_of_view(visit, memory):
    page, waiting = visit(memory, expected="409|ERR_CONNECTION_REFUSED"), []
    page.route("**/api/import*", lambda route: waiting.append(route))
    upload(page, "empty.json", "[]")
    go(page, "now")
    waiting.pop().continue_()
    expect(page.locator(".toast")).to_contain_text("empty.json was not imported")
    go(page, "add")
    expect(page.locator(".imports .notice")).to_contain_text("empty.json")

    page.route("**/api/**", lambda route: route.abort("connectionrefused"))
    upload(page, "notes.pdf", "%PDF-1.4")
    expect(page.locator(".imports li").first).to_contain_text("The server does not answer")


def test_an_imports_progress_is_on_a_phones_screen(visit, memory):
    page = visit(memory, viewport=PHONE)
    upload(page, "chats.json", json.dumps([{"role": "user", "content": "I keep bees."}]))
    for part in (".imports li", ".reading", ".activity"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.9)


def test_an_entry_that_is_not_kept_says_why_and_keeps_its_words(visit, memory):
    page = visit(memory, view="add", expected="404")
    words, card = page.get_by_label("In your own words"), page.locator("fieldset .card").first
    memory.pause()
    write(page, "I keep bees.")
    expect(card).to_contain_text("Not saved: memory is paused")
    go(page, "now")
    go(page, "add")
    expect(words).to_have_value("I keep bees.")
    press(page, "Resume")

    memory.exclude("allergy")
    for text, why in [
        ("I am allergic to peanuts.", "a topic that you left out"),
        ("Off the record, I am looking for another job.", "Off the record: this is withheld"),
    ]:
        write(page, text)
        expect(card).to_contain_text(why)
        expect(card).not_to_contain_text("Saved")
        expect(words).to_have_value(text)


def test_an_entry_with_no_fact_can_be_kept_as_one(visit, working):
    page = visit(working, view="add")
    write(page, "Why is the sky blue")
    press(page, "Keep it as a fact")
    expect(page.locator(".opener")).to_contain_text("sky blue")
    assert [fact.author for fact in working.facts()] == ["user"]


def test_allowing_a_topic_again_brings_back_what_came_in_meanwhile(visit, working):
    working.exclude("allergy")
    working.add("I am allergic to peanuts.")
    working.consolidate()
    page = visit(working, view="add")
    press(page, "Allow Allergies again")
    go(page, "now")
    expect(page.locator(".opener")).to_contain_text("peanuts")


def test_a_chat_is_imported_under_the_name_given(visit, memory, sql):
    page = visit(memory, view="add", expected="409")
    chat = "13/03/2025, 13:00 - Bo: I am pregnant.\n13/03/2025, 13:02 - Ada: I live in Leeds.\n"
    upload(page, "chat.txt", chat)
    expect(page.locator(".imports")).to_contain_text("which speaker is you")
    page.get_by_label("Your name in a WhatsApp or Telegram chat").fill("Ada")
    upload(page, "chat.txt", chat)
    expect(page.locator(".imports")).to_contain_text("2 of them new")
    assert [name for (name,) in sql("SELECT speaker FROM episodes ORDER BY seq")] == ["Bo", None]
