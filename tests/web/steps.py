"""The steps that the page's tests share."""

from playwright.sync_api import expect

TABS = [f"insight/{tab}" for tab in ("links", "threads", "authors", "lived")]
VIEWS = ["now", "review", "timeline", "ask", "add", "said", "said/withheld", *TABS]
PORTLAND = "I've lived in Portland for ages."
SCORPION = "Shook a bark scorpion out of my boot again, the dry heat here drives them indoors."
QUESTION = "Since I live in Portland, where should I take a visitor this weekend?"
PHONE = {"width": 360, "height": 640}


def loaded(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def go(page, view):
    page.evaluate(
        """(view) => new Promise((done) => {
            if (location.hash === view) done();
            addEventListener("hashchange", () => done(), {once: true});
            location.hash = view;
        })""",
        f"#/{view}",
    )
    loaded(page)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def context_for(page, question):
    go(page, "ask")
    page.get_by_label("Your question").fill(question)
    press(page, "Show context")
    loaded(page)
    return page.locator(".context").text_content()


def upload(page, name, content):
    go(page, "add")
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content.encode()}
    page.locator("[type=file]").set_input_files(file)


def row(page, word):
    return page.locator(".fact", has=page.locator(".opener", has_text=word))


def open_why(page, word):
    page.locator(".opener", has_text=word).click()
    page.wait_for_selector(".why")
    loaded(page)
    return page.locator("dialog.drawer")


def switch(page, **names):
    page.locator(".account").click()
    for label, name in names.items():
        page.locator("dialog").get_by_label(label.title(), exact=True).fill(name)
    press(page.locator("dialog"), "Switch")
