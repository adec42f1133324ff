import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilltrue.models.exchange import Exchange
from stilltrue.text.grounding import cited, passages, ungrounded
from stilltrue.text.people import namings

JOINING = {"use", "live"}
WORDS = st.sampled_from(["i", "my", "Leeds", "bees,", "12", "keep.", "and", "why?", "\n", "é"])
TEXTS = st.lists(WORDS, max_size=200).map(" ".join) | st.text(max_size=80)


@pytest.mark.parametrize(
    ("fact", "said", "invented"),
    [
        ("I moved to Manchester last week.", "moved to manchster last wk", []),
        ("We use Node 22.", "bump to node 22", []),
        ("I earn 85,000.", "i earn 85000", []),
        ("I don't drink.", "i dont drink", []),
        ("We use Node 20.", "bump to node 22", ["20"]),
        ("I live in Lisbon.", "moved to portugal", ["Lisbon"]),
        ("My son is 6.", "mia is 6", ["son"]),
        ("I use Live.", "ableton keeps crashing", ["Live"]),
    ],
)
def test_words_from_nowhere(fact, said, invented):
    assert ungrounded(fact, said, JOINING) == invented


def test_a_citation_is_the_clause_that_holds_the_fact():
    text = "Long day. im vegan btw, my sister is a vet, what should i cook?"
    [span] = cited("My sister is a vet.", text, passages(text))
    assert text[slice(*span)] == "my sister is a vet"


@given(TEXTS)
def test_passages_cover_every_word_in_order(text):
    kept = "".join(text[start:end] for start, end in passages(text))
    assert "".join(kept.split()) == "".join(text.split())


@given(TEXTS, TEXTS)
def test_citations_lie_within_what_was_shown(fact, text):
    shown = passages(text)[::2]
    for start, end in cited(fact, text, shown):
        assert any(a <= start < end <= b for a, b in shown)


@given(TEXTS)
def test_each_chosen_passage_is_shown_once(text):
    exchange = Exchange(text)
    excerpts = list(exchange.excerpts(exchange.passages))
    assert [passage for group, _ in excerpts for passage in group] == exchange.passages
    assert all(set(group) <= set(shown) for group, shown in excerpts)


def test_only_a_question_of_the_assistants_may_be_cited():
    assert "Malta" in Exchange("yes", "Do you live in Malta?").citable([(0, 3)])
    assert "Malta" not in Exchange("ok", "You live in Malta.").citable([(0, 2)])


@pytest.mark.parametrize(
    "statement",
    ["My daughter Mia is 6.", "I have a daughter called Mia.", "Mia is my daughter.",
     "My daughter's name is Mia.", "Our youngest daughter is named Mia."],
)  # fmt: skip
def test_ways_to_name_someone(statement):
    assert namings(statement) == [("daughter", "Mia")]
