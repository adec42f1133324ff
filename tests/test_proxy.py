import functools
import json
import random
import threading
from collections import Counter
from datetime import timedelta

import openai
import pytest
from conftest import day, tell
from scripted import Reply, refusal
from serving import TOKEN, served

from stilltrue import ChatModel, Memory, StoreError
from stilltrue.server.app import Upstream

CHAT = "/v1/chat/completions"


@pytest.fixture
def proxy(memory, scripted):
    with served(memory, Upstream(scripted.url, "upstream-key")) as client:
        yield client


def user(content, **more):
    return {"role": "user", "content": content, **more}


def chat(proxy, *messages, headers=None, **fields):
    return proxy.post(CHAT, json={"model": "m", "messages": messages, **fields}, headers=headers)


def replace_context(monkeypatch, function):
    """With the verb's signature, from which the server makes its routes."""
    monkeypatch.setattr(Memory, "context", functools.wraps(Memory.context)(function))


def stored(sql):
    return sql("SELECT role, text FROM episodes WHERE origin IS NULL ORDER BY seq")


def test_the_official_client_reaches_a_real_model(memory, llama_url, sql):
    tell(memory, "My dog is called Biscuit.")
    with served(memory, Upstream(llama_url)) as proxy:
        client = openai.OpenAI(base_url=f"{proxy.base_url}/v1", api_key=TOKEN)
        [model] = client.models.list()
        asked = {"model": model.id, "max_tokens": 16, "temperature": 0}
        messages = [user("What is my dog called?")]
        bare = client.chat.completions.create(
            messages=messages, extra_headers={"X-Stilltrue-Memory": "off"}, **asked
        )
        whole = client.chat.completions.create(messages=messages, **asked)
        chunks = client.chat.completions.create(
            messages=[user("Name a tree.")], stream=True, **asked
        )
        streamed = "".join(c.choices[0].delta.content or "" for c in chunks if c.choices)
    assert whole.usage.prompt_tokens > bare.usage.prompt_tokens
    assert [text for _, text in stored(sql)[1:]] == [
        "What is my dog called?",
        whole.choices[0].message.content.strip(),
        "Name a tree.",
        streamed.strip(),
    ]


def test_it_injects_in_place_and_keeps_all_else(proxy, memory, scripted):
    tell(memory, "I live in Leeds.", "I moved to Bristol.")
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    call = {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "1", "extra": {"sig": "x"}}],
    }
    question = {"type": "text", "text": "Since I live in Leeds, where can I swim?"}
    history = [user("hi"), call, {"role": "tool", "content": "7"}]
    chat(
        proxy,
        {"role": "system", "content": "Be kind."},
        *history,
        user([question, image]),
        novel=[1],
    )
    [sent] = scripted.requests
    system, *middle, last = sent.body["messages"]
    assert system["content"].startswith("Be kind.\n\n<memory>") and "Bristol" in system["content"]
    assert middle == history and sent.body["novel"] == [1]
    assert "Warning" in last["content"][0]["text"] and last["content"][1:] == [question, image]
    assert sent.headers["authorization"] == "Bearer upstream-key"


def test_bytes_are_relayed_as_they_come(proxy, scripted, sql):
    pieces = [
        b": thinking\n\n",
        b'data: {"choices":[{"delta":{"content":"Ye',
        b's"}}]}\n\ndata: [DONE]\n\n',
    ]
    received = threading.Event()

    def slowly():
        yield pieces[0]
        assert received.wait(30)
        yield from pieces[1:]

    scripted.script = [Reply(raw=slowly())]
    with proxy.stream("POST", CHAT, json={"messages": [user("Ready?")], "stream": True}) as reply:
        chunks = reply.iter_raw()
        assert next(chunks) == pieces[0]
        received.set()
        assert b"".join(chunks) == b"".join(pieces[1:])
    assert stored(sql) == [("user", "Ready?"), ("assistant", "Yes")]


def test_200_turns_with_retries_and_an_echoing_assistant_are_each_kept_once(
    proxy, memory, scripted, sql
):
    statements = ["I keep bees.", "I live in Leeds.", "I play the oboe.", "I work as a welder."]
    dice, replies, said = random.Random(0), {}, []

    def echo(request):
        if dice.random() < 0.15:
            return refusal(429)
        notes = " ".join(
            m["content"] for m in request.body["messages"] if "<memory>" in m["content"]
        )
        return replies.setdefault(len(said), f"{len(said)}. I am a pilot in Oslo. {notes[:400]}")

    scripted.script = echo
    for turn in range(200):
        if turn % 20 == 0:
            history = []
            memory.consolidate()
        said.append(
            statements[turn // 20] if turn % 20 == 0 and turn < 80 else f"What is {turn} squared?"
        )
        history.append(user(said[-1]))
        for _ in range(dice.choice([1, 1, 2])):
            while chat(proxy, *history, stream=dice.random() < 0.5).status_code != 200:
                pass
        history.append({"role": "assistant", "content": replies[len(said)]})
    assert sum("oboe" in reply for reply in replies.values()) > 100
    expected = [("user", text) for text in said] + [
        ("assistant", r.strip()) for r in replies.values()
    ]
    assert Counter(stored(sql)) == Counter(expected)
    memory.consolidate()
    for fact, word in zip(memory.facts(None), ("bees", "Leeds", "oboe", "welder"), strict=True):
        assert word in fact.text and len(fact.sources) == 1


def test_a_tool_step_and_a_returned_injection_add_nothing(proxy, memory, scripted, sql):
    memory.remember("I keep bees on the roof")
    memory.add("Hives need shade in July.", conversation="old")
    scripted.script = [Reply(None), "Done."]
    chat(proxy, user("Do hives need shade?"))
    injected = scripted.requests[0].body["messages"]
    assert "July" in injected[-1]["content"]
    step = [{"role": "assistant", "tool_calls": []}, {"role": "tool", "content": "I am a pilot."}]
    chat(proxy, *injected, *step)
    chat(proxy, *injected)
    assert stored(sql)[1:] == [("user", "Do hives need shade?"), ("assistant", "Done.")]


@pytest.mark.parametrize(
    ("messages", "headers"),
    [
        ([user("### Task:\nMake tags.\n<chat_history>\nUSER: I keep bees\n</chat_history>")], {}),
        ([user("I keep bees")], {"X-OpenWebUI-Task": "title_generation"}),
        ([user("Provide a concise title for the conversation below.\nUser: I keep bees")], {}),
        (
            [
                {"role": "system", "content": "Generate a short title for this chat."},
                user("I keep bees"),
            ],
            {},
        ),
    ],
)
def test_housekeeping_is_passed_on_untouched(proxy, memory, scripted, sql, messages, headers):
    memory.remember("I live in Leeds")
    chat(proxy, *messages, headers=headers)
    assert scripted.requests[0].body["messages"] == messages
    assert stored(sql) == []


def test_a_question_wrapped_in_documents_is_kept_without_them(proxy, sql):
    wrapped = (
        "### Task:\nAnswer.\n<context>\n<source>I am a pilot.</source>\n</context>\nWho wrote it?"
    )
    chat(proxy, user(wrapped, name="Sam"), headers={"X-OpenWebUI-Task": "{{TASK}}"})
    assert sql("SELECT text, speaker FROM episodes WHERE role = 'user'") == [
        ("Who wrote it?", None)
    ]


def test_people_who_share_open_webui_stay_apart(proxy, memory, scripted):
    chat(proxy, user("I keep bees on the roof."), headers={"X-OpenWebUI-User-Id": "ana"})
    chat(proxy, user("What do I keep on the roof?"), headers={"X-OpenWebUI-User-Id": "ben"})
    assert "bees" not in json.dumps(scripted.requests[1].body)
    assert memory.users() == ["ana", "ben"]


def test_the_same_opening_on_another_day_is_a_new_turn(scripted, sql):
    now = day(0)
    with Memory(clock=lambda: now) as memory, served(memory, Upstream(scripted.url)) as proxy:
        for days in (0, 0, 90, 0):
            now += timedelta(days=days)
            chat(proxy, user("I have a cold."))
    assert stored(sql).count(("user", "I have a cold.")) == 2


def test_when_memory_fails_the_chat_goes_on_and_says_so(proxy, monkeypatch, caplog):
    def broken(*arguments, **options):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Memory, "context", broken)
        patch.setattr(Memory, "add", broken)
        reply = chat(proxy, user("Hello"))
    assert reply.json()["choices"][0]["message"]["content"] == "Hello there."
    assert reply.headers["X-Stilltrue-Failure"] == "The disk is full."
    assert proxy.get("/api/status").json()["proxy_failure"] == "The disk is full."
    assert "disk is full" in caplog.text
    assert "X-Stilltrue-Failure" not in chat(proxy, user("Hello")).headers


def test_an_upstream_refusal_is_relayed_and_the_turn_is_kept(proxy, scripted, sql):
    scripted.script = [refusal(429, "Slow down.", {"Retry-After": "7"})]
    reply = chat(proxy, user("I keep bees."))
    assert (reply.status_code, reply.headers["Retry-After"]) == (429, "7")
    assert stored(sql) == [("user", "I keep bees.")]


def test_a_stream_that_breaks_off_is_not_kept_as_a_reply(proxy, scripted, sql):
    scripted.script = [Reply(raw=[b'data: {"choices":[{"delta":{"content":"Half"}}]}\n\n'])]
    chat(proxy, user("Go on."), stream=True)
    assert stored(sql) == [("user", "Go on.")]


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"messages": [1]}', b"[" * 100_000], ids=len)
def test_a_bad_body_is_named(proxy, body):
    assert proxy.post(CHAT, content=body).status_code == 400


def test_a_key_goes_only_to_its_own_address(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    llm = ChatModel("openai/any")
    assert Upstream.configured(None, None, llm).key == "theirs"
    assert Upstream.configured("http://127.0.0.1:1/v1", None, llm).key is None
