"""Now, Why and Timeline: reading facts, and deciding about them."""

import json
import re
from dataclasses import replace

from conftest import day, fact_with
from playwright.sync_api import expect

from stilltrue import Memory
from stilltrue.records import Span
from web.steps import (
    PORTLAND,
    QUESTION,
    SCORPION,
    context_for,
    go,
    loaded,
    open_why,
    press,
    row,
    upload,
)


def test_from_an_import_to_a_settled_doubt_to_an_erasure(visit, working):
    page = visit(working)
    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()
    said = [(PORTLAND, day(0)), (SCORPION, day(200))]
    messages = [{"role": "user", "content": text, "at": at.isoformat()} for text, at in said]
    upload(page, "chats.json", json.dumps(messages))
    expect(page.locator(".imports")).to_contain_text("2 of them new")
    expect(page.locator(".badge")).to_contain_text("waiting")
    assert "may no longer be true" in context_for(page, QUESTION)

    go(page, "review")
    expect(page.locator(".side")).to_contain_text(["Portland", "scorpion"])
    page.keyboard.press("e")
    expect(page.locator("dialog mark")).to_contain_text(["Portland", "scorpion"])
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    page.keyboard.press("n")
    expect(page.locator(".inbox")).not_to_contain_text("Portland")
    assert re.search('Portland[^"]*" is no longer true', context_for(page, QUESTION))

    go(page, "now")
    press(page, "1 No longer true")
    press(open_why(page, "Portland"), "Erase")
    expect(page.get_by_text("1 fact will be destroyed")).to_be_visible()
    assert fact_with(working, "Portland").status == "superseded"
    press(page, "Erase for good")
    expect(page.get_by_text("Nothing here")).to_be_visible()
    assert "Portland" not in context_for(page, QUESTION)


def test_each_decision_is_made_in_place(visit, memory):
    with Memory(clock=lambda: day(0)) as earlier:
        earlier.remember("I keep bees on the roof.")
        earlier.remember("I play the cello.")
    page = visit(memory)

    def decide(word, label, finish=None):
        change = row(page, word).get_by_title("Change")
        if change.get_attribute("aria-expanded") == "false":
            change.click()
        with page.expect_response("**/page/facts"):
            press(row(page, word), label)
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
        page.get_by_label("What it should say").fill("I play the viola")
        press(page, "Save")

    def choose():
        page.get_by_label("Which one").fill("viola")
        page.locator(".choice", has_text="viola").click()
        expect(page.locator(".opener", has_text="bees")).to_have_count(0)

    assert decide("cello", "Correct", reword).status == "superseded"
    assert decide("bees", "Merge", choose).merged_into == fact_with(memory, "viola").id


def test_a_fact_that_changed_elsewhere_is_not_decided_and_an_undo_outlasts_the_drawer(visit, life):
    page = visit(life)
    stale = row(page, "Spanish").get_by_title("Still true", exact=True)
    expect(stale).to_be_visible()
    life.reject(fact_with(life, "Spanish").id)
    stale.click()
    expect(page.locator(".toast")).to_contain_text("has changed meanwhile. Now: Rejected.")
    assert fact_with(life, "Spanish").status == "rejected"

    press(open_why(page, "Whiskers"), "Lock")
    expect(page.locator("dialog .toast")).to_contain_text("Whiskers")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "Undo")
    expect(page.locator(".toast")).to_contain_text("Undone")
    assert not fact_with(life, "Whiskers").locked


def test_why_sets_a_fact_beside_the_answer_and_the_question_that_it_cites(visit, memory):
    asking = {"role": "assistant", "content": "Hello. Are you allergic to anything?"}
    question, answer = memory.add([asking, "Yes, I am allergic to penicillin."], "chat")
    fact = memory.remember("I am allergic to penicillin.", [answer.id])
    stated = memory.why(fact.id).history[0]
    memory._store.facts.add_event(replace(stated, span=Span(question.id, 7, len(question.text))))
    drawer = open_why(visit(memory), "penicillin")
    expect(drawer.locator(".origin .statement")).to_have_text(fact.text)
    cited = ["Are you allergic to anything?", answer.text]
    expect(drawer.locator(".origin blockquote")).to_have_text(cited)
    expect(drawer.locator(".origin .who")).to_have_text(["Assistant", "You"])
    expect(drawer.locator(".conversation")).to_have_count(1)
    expect(drawer.locator("mark")).to_have_text(cited)


def test_every_reason_reads_as_a_sentence_for_its_owner(visit, memory):
    reworded = "(all) => import('/static/words.js').then(({reason}) => all.map(reason))"
    phrases = ["this user's changes come in waves", "one that the user is not known to have given"]
    assert visit(memory).evaluate(reworded, phrases) == [
        "Your changes come in waves.",
        "One that you are not known to have given.",
    ]


def test_the_slider_shows_what_was_true_then(visit, life):
    page = visit(life, view="timeline")
    held = page.locator(".lane", has_text="Chicago").locator(".spell:not(.off) .opener")
    expect(held).to_have_text([re.compile("Portland")])
    page.get_by_role("slider").fill("-1600")
    expect(held).to_have_text([re.compile("Chicago")])
    expect(page.locator(".then")).to_contain_text("1 fact true then")


def test_the_timeline_draws_no_event_as_lasting(visit, memory):
    race = memory.remember("I ran a marathon yesterday.")
    memory.settle(race.id, False)
    spell = visit(memory, view="timeline").locator(".spell", has_text="marathon")
    expect(spell.locator(".track i")).to_have_class("instant")
    expect(spell.locator(".note")).not_to_contain_text(" to ")


def test_the_page_shows_a_calendar_day_and_no_date_as_they_are(visit, memory):
    page = visit(memory, timezone_id="Pacific/Kiritimati", locale="en-US")
    times = ["2026-03-01T12:00:00Z", "2026-03-01T12:00:01Z", "1970-01-02T00:29:00Z"]
    shown = "(all) => import('/static/words.js').then(({date}) => all.map(date))"
    assert page.evaluate(shown, times) == ["Mar 1, 2026", "Mar 2, 2026", "undated"]


def test_the_counts_are_true_and_find_looks_everywhere(visit, life):
    page = visit(life)
    current, doubted = (len(life.facts(status)) for status in ("current", "doubted"))
    assert doubted
    counts = [f"{current + doubted}In use", f"{current}Believed", f"{doubted}In doubt"]
    expect(page.locator(".shelf")).to_contain_text(counts)
    for typed, word in [
        ("cat's", "Whiskers"),
        ("chicago", "Chicago"),
        ("allergies", "peanuts"),
        ("yacht", "yacht"),
    ]:
        page.get_by_label("Find a fact").fill(typed)
        expect(page.locator(".opener")).to_have_text([re.compile(word)])
    page.get_by_label("Find a fact").fill("zeppelin")
    expect(page.get_by_text("No fact here has those words")).to_be_visible()
    expect(page.get_by_label("Find a fact")).to_be_focused()
