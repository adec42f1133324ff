"""Said: everything that was said can be found, read and erased."""

from playwright.sync_api import expect

from web.steps import go, press, upload


def test_a_file_dropped_by_mistake_is_found_and_erased(visit, memory):
    memory.add(["I keep bees.", {"role": "assistant", "content": "How many hives?"}], "chat")
    page = visit(memory)
    upload(page, "payslip.md", "# March\n\nGross pay was 4,100.")
    expect(page.locator(".imports")).to_contain_text("1 of them new")
    go(page, "said")
    titles = page.locator(".sources .opener")
    expect(titles).to_have_text(["payslip.md", "I keep bees."])
    for typed, title in [("gross", "payslip.md"), ("hives", "How many hives?")]:
        page.get_by_label("Find words or a file").fill(typed)
        expect(titles).to_have_text([title])
    titles.click()
    press(page, "Show all 2 messages")
    expect(page.locator("dialog .turn p")).to_have_text(["I keep bees.", "How many hives?"])
    page.get_by_role("button", name="Erase message").last.click()
    press(page, "Erase for good")
    expect(page.get_by_text("Nothing has all of those words")).to_be_visible()

    page.get_by_label("Find words or a file").fill("payslip")
    titles.click()
    expect(page.locator("dialog .turn")).to_contain_text("Gross pay")
    press(page, "Erase document")
    press(page, "Erase for good")
    expect(titles).to_have_count(0)
    assert [each.opening.text for each in memory.conversations().found] == ["I keep bees."]


def test_long_lists_come_a_page_at_a_time(visit, memory):
    memory.add([f"Note {n}" for n in range(60)])
    memory.add([f"Turn {n}" for n in range(60)], "long")
    page = visit(memory, view="said")
    expect(page.locator(".sources li")).to_have_count(50)
    press(page, "Turn 0")
    expect(page.locator("dialog .turn")).to_have_count(50)
    press(page, "Later")
    expect(page.locator("dialog .turn p")).to_have_text([f"Turn {n}" for n in range(50, 60)])
    page.keyboard.press("Escape")
    press(page, "Older")
    expect(page.locator(".sources .opener")).to_have_text([f"Note {n}" for n in range(10, -1, -1)])


def test_what_is_withheld_is_shown_only_when_asked_and_can_be_restored(visit, memory):
    memory.add("Off the record, I am interviewing at Globex.", "chat")
    page = visit(memory, view="said")
    expect(page.locator(".sources")).to_contain_text("1 withheld")
    page.locator(".opener").click()
    page.get_by_role("link", name="See or restore it").click()
    expect(page.locator(".sources")).to_contain_text("off the record")
    assert "Globex" not in page.content()
    page.get_by_label("Show the words").check()
    expect(page.locator(".sources")).to_contain_text("Globex")
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_text("Nothing is withheld")).to_be_visible()
    assert "Globex" in memory.search("Globex")[0].text
