"""Insight: links, threads and authors."""

from conftest import day, fact_with
from playwright.sync_api import expect

from stilltrue import ChatModel, Memory
from web.steps import go, press


def test_a_models_rewording_is_shown_as_a_diff_and_taken_back(visit, memory, scripted):
    memory.add(["I gave my friend Odile 21 books.", "Any tips on shelves?"], "chat", day(0))
    memory.consolidate()
    scripted.script = [{"text": "The user gave their friend Odile 21 books."}]
    with Memory(llm=ChatModel("llamacpp/scripted", scripted.url)) as assisted:
        assert assisted.sleep().reworded == 1
    page = visit(memory)
    go(page, "insight/authors")
    expect(page.locator("ins", has_text="their")).to_be_visible()
    press(page, "Take back")
    press(page.locator("dialog"), "Take back")
    expect(page.locator(".rewrite")).to_contain_text("Reverted")


def test_a_link_is_rejected(visit, life):
    draft = fact_with(life, "first draft")
    page = visit(life, view=f"insight/links/{draft.id}")
    later = page.locator(".nodes li", has_text="writing group")
    press(later.get_by_role("group", name="continues in"), "Reject")
    expect(page.get_by_role("group", name="continues in")).to_have_count(0)
    assert [each.facet for each in life.inferences("edge", "rejected")] == ["narrative"]


def test_a_rejected_card_is_set_apart_and_can_be_brought_back(visit, life):
    page = visit(life, view="insight/threads")
    live = page.locator(".stack > .cards > .inference", has_text="Saltmarsh, over time")
    press(live, "Reject")
    expect(live).to_have_count(0)
    page.get_by_text("What you rejected").click()
    expect(page.locator(".rejected .button")).to_have_text(["Undo rejection"])
    press(page, "Undo rejection")
    expect(live).to_have_count(1)


def test_authors_credits_the_users_words_and_gives_no_share_to_one_who_only_decided(visit, memory):
    [said] = memory.add("I keep bees on the roof.")
    kept = memory.remember("I keep bees on the roof.", [said.id], author="assistant")
    memory.settle(kept.id, False)
    page = visit(memory, view="insight/authors")
    expect(page.locator(".gauge", has_text="You")).to_have_text("You1 ruling on what changed")
    memory.remember("I play the cello.")
    page.reload()
    expect(page.get_by_text("In the speaker’s own words: 1 of 2 facts.")).to_be_visible()
