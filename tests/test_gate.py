import pytest

from stilltrue import InputError


def cite(memory, *messages):
    return [episode.id for episode in memory.add(messages)]


def test_an_unsaid_claim_is_quarantined_and_named(memory):
    sources = cite(memory, "I adopted a cat called Whiskers.", "She sleeps all day.")
    fact = memory.remember("Whiskers was born in March 2021", sources)
    assert fact.status == "quarantined"
    assert fact.failing_claim.text == "Whiskers was born in March 2021"
    assert "2021" not in memory.context("When was Whiskers born?").text
    assert memory.search("Whiskers born", kind="fact") == []


def test_every_claim_must_hold(memory):
    sources = cite(memory, "I'm a nurse at the county hospital.")
    fact = memory.remember("The user is a nurse and owns a boat", sources)
    assert [claim.supported for claim in fact.claims] == [True, False]
    assert fact.failing_claim.text == "The user owns a boat"


def test_claims_may_rest_on_different_episodes(memory):
    sources = cite(memory, "I'm a nurse.", "Took my boat out on Sunday.")
    fact = memory.remember("The user is a nurse and has a boat", sources)
    assert (fact.status, set(fact.sources)) == ("current", set(sources))


def test_evidence_deep_in_a_long_message(memory):
    filler = "The weather has been mild and the trains were on time. " * 300
    sources = cite(memory, f"{filler}My daughter Noor plays the viola. {filler}")
    assert memory.remember("The user's daughter plays the viola", sources).status == "current"
    assert memory.remember("The user's son plays the tuba", sources).status == "quarantined"


@pytest.mark.parametrize(
    "message",
    [
        "My husband is a pilot.",
        "I'd love to be a pilot one day.",
        {"role": "assistant", "content": "You are a pilot. I am a pilot."},
        {"role": "user", "name": "Ravi", "content": "I am a pilot."},
    ],
)
def test_only_the_users_assertion_supports_a_claim_about_them(memory, message):
    assert memory.remember("The user is a pilot", cite(memory, message)).status == "quarantined"


def test_with_no_sources_the_text_is_the_users_statement(memory):
    fact = memory.remember("I take my tea black")
    assert (fact.status, fact.author) == ("current", "user")
    assert memory.why(fact.id).quotes[0].text == "I take my tea black"


def test_another_author_must_cite(memory):
    with pytest.raises(InputError, match="cite"):
        memory.remember("The user likes jazz", author="some-model")


def test_a_quarantined_fact_outdates_nothing(memory):
    home = memory.remember("I live in Leeds")
    memory.remember("I moved to Rome", cite(memory, "Rome looks lovely in photos."))
    assert memory.why(home.id).fact.status == "current"


@pytest.mark.parametrize("opening", ["Nice!", "Nice 🐝🐝!", "Brilliant, ta 🦔"])
def test_a_claim_is_supported_after_a_cheerful_opening(memory, opening):
    sources = cite(memory, f"{opening} I am allergic to peanuts.")
    assert memory.remember("I am allergic to peanuts.", sources).status == "current"
