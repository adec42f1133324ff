"""What a person typed, told from what their client put around it."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilltrue.text.wrappers import is_clients_task, own_words, typed

SAID = "I keep bees."
DOCUMENTS = "### Task:\nAnswer.\n<context>\n<source>I fly.\n</context></source>\n</context>\n"
INTERPRETER = "\n\n#### Code Interpreter\n\nYou have access to a Python code interpreter via: x"
BLOCKS = [
    "<system-reminder>I fly.</system-reminder>",
    '<pasted_content id="ab12">\nI fly.\n</pasted_content id="ab12">',
    '<pasted_content id="ab12"></pasted_content> I fly. </pasted_content id="ab12">',
    "<memory>\nI fly.\n</memory>",
    "<attached_files><ide_selection>x</ide_selection> I fly.</attached_files>",
    "<tool_result><tool_result>x</tool_result> I fly.</tool_result>",
]
TYPED = [
    "Why does my <context> tag fail? I live in Leeds.",
    "<context>\nI live in Leeds.",
    "#include <memory>\nI write C++ at work.",
    "What is a <system-reminder>? I live in Leeds.",
    "Is `<skill>` closed by `</skill>`? I live in Leeds.",
    "<about_me>I live in Leeds.</about_me> Where can I swim?",
    "I write prompts. Is this good: <user_query>x</user_query>",
    "### Task:\nPlan my week. I live in Leeds.",
]


@pytest.mark.parametrize("text", TYPED)
def test_a_persons_own_tags_lose_them_nothing(text):
    assert typed(text) == own_words(text) == text
    assert not is_clients_task(text, [])


@given(st.lists(st.sampled_from([*BLOCKS, SAID]), max_size=6), st.sampled_from([" ", "\n"]))
def test_blocks_go_and_the_words_between_them_stay(parts, gap):
    text = gap.join(parts)
    for kept in (typed(text), own_words(text)):
        assert kept.split() == SAID.split() * parts.count(SAID)
    assert len(own_words(text)) == len(text)


@pytest.mark.parametrize(
    "text",
    [
        DOCUMENTS + SAID,
        DOCUMENTS + SAID + INTERPRETER,
        f"<user_info>Linux</user_info>\n<user_query>\n{SAID}\n</user_query>",
        f"<user_message>{SAID}</user_message>",
        f"<new-wrapper>x</new-wrapper>{SAID}",
        f"{SAID}\n<system-reminder>cut short",
    ],
)
def test_a_request_is_unwrapped(text):
    assert typed(text) == SAID


@pytest.mark.parametrize(
    "text",
    [
        "Here are the images from the tool results above. Please analyze them.",
        "[ASYNC SUBAGENT COMPLETE - deleg_1]\nI fly.",
        "# AGENTS.md\n\nI fly.",
        "<new_wrapper>I fly.</new_wrapper>",
    ],
)
def test_a_clients_notice_is_nobodys_words(text):
    assert typed(text) == ""


@pytest.mark.parametrize(
    ("latest", "system"),
    [
        ("Provide a title for the conversation below.\nUser: I keep bees", ""),
        ("Summarize the conversation into a short title.", ""),
        ("### Task:\nSummarize the conversation history that will be compacted out.", ""),
        ("Your task is to reflect the speaker's likely facial expression.\n\nMessage: x", ""),
        ('You have been provided with a set of responses from various models to: "x"', ""),
        (
            "Query: x",
            "Available Tools: []\n\nYour task is to choose and return the correct tool(s)",
        ),
        (SAID, "Hi.\nYou are a sub-agent working on a specific task assigned by the lead agent."),
        (SAID, "You are Open WebUI's private memory reviewer. Return only valid JSON."),
        (SAID, "You are a title generator. You output only a title."),
    ],
)
def test_a_clients_task_is_known(latest, system):
    assert is_clients_task(latest, [system])


@pytest.mark.parametrize(
    ("latest", "system"),
    [
        ("I have asthma. Give me follow-up questions for a conversation with my doctor", ""),
        ("Suggest follow-up questions for a conversation with a landlord.", ""),
        ("Write a title for the thread about my move to Leeds.", ""),
        ("I built a title generator last year.", ""),
        ("I am a nurse. Suggest a title for this conversation:\nUser: hello", ""),
        (SAID, "Answer, then suggest follow-up questions to keep the conversation going."),
        (SAID, "You are kind. When asked, write a title for the conversation."),
    ],
)
def test_a_persons_request_is_no_task(latest, system):
    assert not is_clients_task(latest, [system])


@pytest.mark.parametrize("piece", ["<memory>", "<context ", "<a-b>", "<a_b></a_b>", " ", "\n"])
def test_time_is_linear(piece):
    text, start = piece * (200_000 // len(piece)) + "x", time.process_time()
    typed(text), own_words(text), is_clients_task(text, [text])
    assert time.process_time() - start < 3
