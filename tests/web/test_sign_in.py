"""Whose memory the page shows, in each tab."""

import re

from playwright.sync_api import expect
from serving import TOKEN

from web.steps import (
    VIEWS,
    go,
    press,
    switch,
)


def test_the_token_leaves_the_address_and_is_remembered_only_if_asked(visit, memory):
    page = visit(memory, None, expected="401")
    home = page.url.partition("#")[0]
    page.goto(f"{home}#token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not accept")
    page.goto(f"{home}#token={TOKEN}")
    page.wait_for_selector(".rail")
    assert TOKEN not in page.url + page.evaluate("JSON.stringify(localStorage)")
    press(page, "Switch from default")
    page.get_by_label("Remember the token").check()
    assert page.evaluate("localStorage.token") == TOKEN
    press(page, "Sign out")
    page.wait_for_selector(".gate")
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def sign_in(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.get_by_label("Remember the token").check()
    press(page, "Open")
    page.wait_for_selector(".rail")


def new_tab(page, ending=""):
    tab = page.context.new_page()
    tab.goto(page.url.partition("#")[0] + ending)
    return tab


def test_every_tab_follows_a_sign_in_and_a_sign_out(visit, memory):
    ana, ben = (memory.scoped(user=name) for name in ("ana", "ben"))
    first = visit(memory, None)
    sign_in(first, ana.grant())
    asleep = first.evaluate("({...sessionStorage})")
    go(first, "add")
    second = new_tab(first, f"#token={ben.grant()}")
    for tab in (first, second):
        expect(tab.locator(".name")).to_have_text("ben")
    first.get_by_label("In your own words").fill("I play the cello.")
    press(first, "Remember this")
    expect(first.get_by_label("In your own words")).to_be_empty()
    assert memory.scoped(user="ben").search("cello") and not ana.search("cello")

    second.locator(".account").click()
    press(second, "Sign out")
    for tab in (first, second):
        expect(tab.get_by_label("Token", exact=True)).to_be_visible()
    # As a tab that the browser had put to sleep, and that so heard of neither change.
    first.evaluate("(kept) => Object.assign(sessionStorage, kept)", asleep)
    first.reload()
    expect(first.get_by_label("Token", exact=True)).to_be_visible()


def test_a_new_tab_has_the_same_user_and_space_and_a_slip_of_case_makes_none(visit, memory):
    memory.scoped(user="ana", space="work").add("I lead the payments team.")
    page = visit(memory, None)
    sign_in(page, TOKEN)
    switch(page, user="Ana", space="Work")
    expect(page.locator(".name")).to_have_text("ana · work")
    other = new_tab(page)
    expect(other.locator(".name")).to_have_text("ana · work")
    switch(other, space="wrok")
    expect(other.get_by_text("There is no space called wrok yet")).to_be_visible()
    press(other, "Start it")
    expect(other.locator(".name")).to_have_text("ana · wrok")
    page.reload()
    expect(page.locator(".name")).to_have_text("ana · work")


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
