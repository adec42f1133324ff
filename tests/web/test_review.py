"""Review: one answer to one question, which was read."""

from conftest import fact_with
from playwright.sync_api import expect

from web.steps import PHONE, loaded


def test_the_inbox_is_worked_and_undone_by_keyboard(visit, life):
    page = visit(life)
    page.keyboard.press("2")
    expect(page.locator(".question")).to_contain_text("Portland")
    page.keyboard.press("y")
    expect(page.locator(".toast")).to_contain_text("Confirmed")
    assert fact_with(life, "Portland").status == "current"
    page.keyboard.press("u")
    expect(page.locator(".question")).to_contain_text("Portland")
    assert fact_with(life, "Portland").status == "doubted"


def hold_back(memory, count):
    things = "kayak piano drone tent lathe telescope loom kiln tuba hammock sledge"
    for thing in things.split()[:count]:
        memory.retract(memory.remember(f"I own a {thing}.").id)


def held(memory):
    return [fact.text for fact in memory.facts("quarantined")]


def test_a_second_click_or_key_does_not_settle_the_next_question(visit, memory):
    hold_back(memory, 4)
    page = visit(memory, view="review")
    yes, words = page.locator("[data-key=Y]"), page.locator(".question blockquote").first
    page.clock.install()

    def settles_one(answer, again):
        shown, before = words.inner_text(), held(memory)
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
        answer()
        expect(page.locator(".toast")).to_contain_text(shown)
        expect(words).not_to_have_text(shown)
        again()
        expect(yes).to_be_disabled()
        page.clock.run_for(1000)
        expect(yes).to_be_enabled()
        loaded(page)
        assert held(memory) == [text for text in before if text != shown]

    settles_one(yes.dblclick, lambda: yes.click(force=True))
    settles_one(lambda: page.keyboard.type("yn"), lambda: page.keyboard.press("n"))
    assert not memory.facts("rejected")


def test_the_keys_act_only_on_a_question_that_is_on_screen(visit, life):
    hold_back(life, 11)
    page = visit(life, view="review", viewport=PHONE)
    expect(page.locator(".question")).to_contain_text("1 of 12")
    page.keyboard.type("j" * 10)
    expect(page.locator(".question")).to_contain_text("11 of 12")
    words = page.locator(".question blockquote").first
    expect(words).to_be_in_viewport(ratio=1)
    before = life.facts(None)
    page.evaluate("scrollTo(0, 0)")
    expect(words).not_to_be_in_viewport()
    page.keyboard.press("y")
    expect(words).to_be_in_viewport(ratio=1)
    assert life.facts(None) == before

    tab = page.locator("[data-view=review]")
    expect(tab.locator(".badge")).to_contain_text("12+")
    badge, label = (
        each.bounding_box() for each in (tab.locator(".badge"), tab.get_by_text("Review"))
    )
    assert badge["y"] + badge["height"] <= label["y"]


def test_a_card_whose_fact_was_corrected_elsewhere_says_so(visit, life):
    page = visit(life, view="review")
    expect(page.locator(".question")).to_contain_text("Portland")
    life.correct(fact_with(life, "Portland").id, "I live in Tucson.")
    page.keyboard.press("y")
    expect(page.locator(".toast")).to_contain_text("has changed meanwhile. Now: No longer true.")
    expect(page.locator(".inbox")).not_to_contain_text("Portland")
    assert fact_with(life, "Portland").status == "superseded"


def test_any_recent_decision_can_be_undone_later(visit, life):
    life.lock(fact_with(life, "Spanish").id)
    life.reject(life.inferences("thread")[0].id)
    life.correct(fact_with(life, "Whiskers").id, "My cat is called Miso.")
    page = visit(life, view="review")
    listed = page.locator(".sources li")
    expect(listed.locator(".pill")).to_have_text(["Corrected", "Rejected", "Locked"])
    listed.filter(has_text="Spanish").get_by_role("button", name="Undo").click()
    expect(listed).to_have_count(2)
    assert not fact_with(life, "Spanish").locked
    assert fact_with(life, "Whiskers").status == "superseded"
