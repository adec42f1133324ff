"""Ask: the context that a model would get."""

import re

from playwright.sync_api import expect

from stilltrue.text.wrappers import HEADINGS
from web.steps import QUESTION, context_for


def test_ask_shows_the_very_text_that_a_model_gets(visit, life):
    shown = context_for(visit(life), QUESTION)
    assert shown == life.context(QUESTION, 1000).text


def test_a_preview_uses_up_no_check_in(visit, life, tmp_path):
    def traces(folder):
        life.export(tmp_path / folder)  # which saves what reading has left in memory
        return life.why(fact.id).history[-1].action, life.audit().over_retrieved

    life.heal()
    [fact, *_] = life.check_ins()
    shown = context_for(visit(life), fact.text)
    assert HEADINGS["check-in"] in shown
    assert traces("previewed") == ("queued", ())
    assert life.context(fact.text, 1000).text == shown
    assert traces("used")[0] == "offered"


def test_a_warning_opens_the_fact_that_it_is_about(visit, life):
    page = visit(life)
    context_for(page, "Since I live in Chicago, where should I take a visitor this weekend?")
    page.get_by_role("button", name=re.compile(r'Review it: \S+ "I live in Chicago')).click()
    expect(page.locator("dialog .statement")).to_contain_text("Chicago")
