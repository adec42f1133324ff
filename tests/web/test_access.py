"""Every view can be used by everyone, in both themes and on a phone."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from conftest import fact_with
from playwright.sync_api import expect
from serving import TOKEN

from stilltrue.server.app import Upstream
from web.steps import QUESTION, VIEWS, context_for, go, loaded, open_why, press


@pytest.mark.parametrize(("themes", "width"), [(["light", "dark"], 1280), (["light"], 360)])
def test_no_view_has_a_serious_barrier(visit, life, scripted, themes, width):
    size = {"width": width, "height": 800}
    page = visit(life, None, Upstream(scripted.url), viewport=size)
    assert {each.kind for each in life.review(20)} == {"doubt", "check-in", "held", "proposal"}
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
    context_for(page, QUESTION)
    life.lock(fact_with(life, "peanuts").id)
    for view in VIEWS[::-1]:
        go(page, view)
        check(view)
    open_why(page, "Spanish")
    expect(page.get_by_text("untrue in 90 days")).to_be_visible()
    check("why")
    press(page, "Erase")
    expect(page.get_by_role("button", name="Keep it")).to_be_focused()
    check("erase")
    go(page, "said")
    page.locator(".opener").first.click()
    check("a conversation")
    assert barriers == []
