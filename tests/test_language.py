from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilltrue.text.dates import periods
from stilltrue.text.plain import fold, sentences
from stilltrue.text.secrets import MASK, without_secrets
from stilltrue.text.statements import claims_of
from stilltrue.text.wrappers import own_words

WEDNESDAY = datetime(2026, 8, 12, 15, tzinfo=UTC)
TEXT = st.text() | st.lists(
    st.sampled_from(
        ["password is ", "x9!k2", "İ", "```", "\n> ", ". ", "“", "—", "sk-A1b2c3d4e5f6"]
    )
).map("".join)


@given(TEXT)
def test_offsets_survive_folding_and_masking(text):
    assert len(fold(text)) == len(own_words(text)) == len(text)
    assert all(b in (a, MASK) for a, b in zip(text, without_secrets(text), strict=True))


@given(TEXT)
def test_sentences_lose_no_word(text):
    assert "".join("".join(text[a:b] for a, b in sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("words", "ahead", "start"),
    [
        ("last March", False, "2026-03-01"),
        ("in March", True, "2027-03-01"),
        ("yesterday", False, "2026-08-11"),
        ("two weeks ago", False, "2026-07-27"),
        ("on Friday", True, "2026-08-14"),
        ("on 3 May 2019", False, "2019-05-03"),
    ],
)
def test_dates(words, ahead, start):
    [period] = periods(words, WEDNESDAY, ahead)
    assert period.start.date().isoformat() == start


@pytest.mark.parametrize("words", ["every Monday", "February 30", "I may march on"])
def test_words_that_name_no_date(words):
    assert periods(words, WEDNESDAY) == []


@pytest.mark.parametrize(
    "text", ["I forgot my password again.", "I use a password manager.", "My PIN is too short."]
)
def test_talk_of_passwords_is_no_secret(text):
    assert without_secrets(text) == text


def test_claims_keep_their_subject():
    assert claims_of("Ana lives in Lima and has two sons. She likes salt and vinegar.") == [
        "Ana lives in Lima",
        "Ana has two sons",
        "She likes salt and vinegar",
    ]
