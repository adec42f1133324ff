"""Configuring a chat model, and the requests that each provider gets."""

import json
import os
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Reply, Scripted, refusal

from stilltrue import ChatModel, ChatModelError, InputError, Memory
from stilltrue.config import chat_model
from stilltrue.errors import BadAnswerError, TooLongError
from stilltrue.llm.client import Chat
from stilltrue.llm.prompts.extract import EXTRACT
from stilltrue.policy.llm_input import pieces

HELLO = [{"role": "user", "content": "Say hello."}]
SCHEMA = EXTRACT.shape.model_json_schema()


def chat(server, provider="ollama", **options):
    return Chat(ChatModel(f"{provider}/maker/name", server.url, **options))


def configure(text):
    Path(os.environ["STILLTRUE_CONFIG"]).write_text(text)


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("ollama", {"max_tokens", "temperature", "reasoning_effort"}),
        ("llamacpp", {"max_tokens", "temperature", "chat_template_kwargs"}),
        ("lmstudio", {"max_tokens", "temperature"}),
        ("openai", {"max_completion_tokens"}),
        ("openrouter", {"max_tokens"}),
        ("anthropic", {"max_tokens"}),
    ],
)
def test_each_providers_request(scripted, monkeypatch, provider, fields):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENROUTER_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "meant-for-elsewhere")
    assert chat(scripted, provider).complete(HELLO, 50, SCHEMA).text == "Hello there."
    [request] = scripted.requests
    assert (request.path, request.body["model"]) == ("/v1/chat/completions", "maker/name")
    assert set(request.body) == {"model", "messages", "response_format", *fields}
    wanted = request.body["response_format"]["json_schema"]
    assert wanted["strict"] and wanted["schema"]["additionalProperties"] is False
    assert wanted["schema"]["required"] == list(wanted["schema"]["properties"])
    assert "meant-for-elsewhere" not in str(request.headers)


def test_a_server_that_refuses_schemas_is_asked_without(scripted):
    fenced = 'Here:\n```json\n{"stated": ["I swim"], "implied": []}\n```'
    scripted.script = lambda request: refusal(400) if "response_format" in request.body else fenced
    client = chat(scripted)
    answers = [EXTRACT.parse(client.complete(HELLO, 50, SCHEMA).text) for _ in range(2)]
    assert ([each.stated for each in answers], len(scripted.requests)) == ([["I swim"]] * 2, 3)


def test_a_real_server_streams_and_refuses_an_overflow(llama_url):
    client = Chat(ChatModel("llamacpp/smollm2", llama_url, window=100_000))
    assert next(client.stream(HELLO))
    with pytest.raises(TooLongError):
        client.complete([{"role": "user", "content": "word " * 5000}], 10, SCHEMA)


def test_a_prompt_past_the_window_is_not_sent(scripted):
    with pytest.raises(TooLongError):
        chat(scripted).complete([{"role": "user", "content": "word " * 2500}], 10)
    assert scripted.requests == []


@pytest.mark.parametrize(("read", "lost"), [(2050, True), (4200, False), (2600, False)])
def test_ollamas_silent_cut_is_noticed(scripted, read, lost):
    scripted.script = [Reply("Hello.", prompt_tokens=read)]
    turns = [{"role": "user", "content": "word " * 3400}]
    assert chat(scripted, window=8192).complete(turns, 10).lost_its_start == lost


@pytest.mark.parametrize(
    ("error", "cause"),
    [({"code": 429, "message": "Slow."}, "rate-limited"), ("Context size exceeded", "window")],
)
def test_an_error_under_http_200(scripted, error, cause):
    scripted.script = [Reply(raw=[json.dumps({"error": error}).encode()])]
    with pytest.raises(ChatModelError, match=cause):
        chat(scripted).complete(HELLO, 10)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(""),
        Reply(raw=[b'data: {"choices": [{"delta": {"content": "Hel"}}]}\n\n']),
        Reply(raw=[b'data: {"error": {"message": "Overloaded."}}\n\n']),
    ],
)
def test_an_empty_or_broken_stream_is_an_error(scripted, reply):
    scripted.script = ["Hello there.", reply]
    assert list(chat(scripted).stream(HELLO)) == ["Hello ", "there."]
    with pytest.raises(BadAnswerError):
        list(chat(scripted).stream(HELLO))


def thinking(thought, content="", finish_reason="stop"):
    message = {"role": "assistant", "content": content, "reasoning_content": thought}
    choice = {"message": message, "finish_reason": finish_reason}
    return Reply(raw=[json.dumps({"choices": [choice]}).encode()])


def test_an_answer_left_among_the_thoughts_is_found(scripted):
    scripted.script = [thinking('{"a": 1}'), thinking('{"a": 1}', '{"b": 2}'), thinking("Hm.")]
    client = chat(scripted, "lmstudio")
    answers = [client.complete(HELLO, 50, SCHEMA).text for _ in range(3)]
    assert answers == ['{"a": 1}', '{"b": 2}', ""]


def test_a_model_that_cannot_stop_thinking_is_given_room(scripted):
    Chat(ChatModel("ollama/gpt-oss:20b", scripted.url)).complete(HELLO, 50)
    scripted.script = [thinking("Hm.", finish_reason="length")]
    unknown = chat(scripted)
    unknown.complete(HELLO, 50), unknown.complete(HELLO, 50)
    sent = [(r.body["reasoning_effort"], r.body["max_tokens"]) for r in scripted.requests]
    assert sent == [("low", 3050), ("none", 50), ("none", 3050)]


@pytest.mark.parametrize("spelled", [str, lambda s: formatdate(time.time() + s, usegmt=True)])
def test_retry_after_is_kept_to(scripted, spelled):
    scripted.script = [refusal(429, headers={"Retry-After": spelled(900)})]
    client = chat(scripted)
    for _ in range(2):
        with pytest.raises(ChatModelError, match="wait of") as error:
            client.complete(HELLO, 10)
        assert 840 < error.value.retry_after <= 900
    assert len(scripted.requests) == 1


def test_the_queue_waits_as_long_as_it_is_asked(scripted, sql):
    scripted.script = [refusal(429, headers={"Retry-After": "7200"})]
    with Memory(llm=ChatModel("ollama/a", scripted.url)) as memory:
        memory.add("I keep bees.")
        memory.consolidate()
    [(retry_at,)] = sql("SELECT retry_at FROM queue WHERE task = 'ask model'")
    assert retry_at / 1e6 > time.time() + 7000


@pytest.mark.parametrize(
    "reply", [refusal(429, "insufficient_quota"), refusal(400, "Your credit balance is too low")]
)
def test_an_exhausted_quota_is_named(scripted, reply):
    scripted.script = [reply]
    with pytest.raises(ChatModelError, match="no credit"):
        chat(scripted).complete(HELLO, 10, SCHEMA)
    assert len(scripted.requests) == 1


def test_words_go_to_no_proxy_and_follow_no_redirect(scripted, monkeypatch):
    with Scripted() as elsewhere:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", elsewhere.url.removesuffix("/v1"))
        scripted.script = [refusal(307, headers={"Location": f"{elsewhere.url}/chat/completions"})]
        with pytest.raises(ChatModelError, match="307"):
            chat(scripted).complete(HELLO, 10)
        assert elsewhere.requests == []


@given(st.lists(st.sampled_from(["<|im_end|>", '"', "\\", "<", "|", "\n", "é"])).map("".join))
def test_words_stay_data_in_a_prompt(text):
    content = EXTRACT.turns({"message": text})[1]["content"]
    assert json.loads(content) == {"message": text} and "<|" not in content


@given(st.text("xz .\n", max_size=300), st.integers(5, 50))
def test_pieces_are_short_and_lose_no_letter(text, size):
    found = pieces(text, size)
    assert all(len(piece) <= size for piece in found)
    assert [c for c in "".join(found) if c.isalpha()] == [c for c in text if c.isalpha()]


def test_the_argument_beats_the_environment_which_beats_the_file(monkeypatch):
    assert chat_model(None) is None
    configure('[llm]\nmodel = "ollama/file"\nwindow = 8192')
    assert chat_model(None) == ChatModel("ollama/file", window=8192)
    monkeypatch.setenv("STILLTRUE_LLM", "ollama/variable")
    assert (chat_model(None).name, chat_model("ollama/given").name) == ("variable", "given")
    assert chat_model(False) is chat_model("none") is None


def test_one_providers_url_and_key_are_not_used_for_another(monkeypatch):
    configure('[llm]\nmodel = "llamacpp/a"\nurl = "http://127.0.0.1:9/v1"\ndaily_tokens = 5')
    monkeypatch.setenv("STILLTRUE_LLM_KEY", "first")
    monkeypatch.setenv("OPENAI_API_KEY", "second")
    same, other = chat_model("llamacpp/b"), chat_model("openai/c")
    assert (same.url, same.secret) == ("http://127.0.0.1:9/v1", "first")
    assert (other.url, other.secret, other.daily_tokens) == (None, "second", 5)


@pytest.mark.parametrize(
    "wrong",
    [
        {"model": "llama3"},
        {"model": None},
        {"url": "127.0.0.1:9"},
        {"url": "http://me:canary@127.0.0.1:9/v1"},
        {"url": "http://127.0.0.1:9/v1?key=canary"},
        {"key": "canary\nX: y"},
        {"window": "big"},
        {"timeout": 0},
    ],
)
def test_a_bad_setting_is_refused_without_quoting_a_key(wrong):
    with pytest.raises(InputError) as error:
        ChatModel(**{"model": "ollama/a", **wrong})
    assert "canary" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[llm]\nkey = "canary"', "STILLTRUE_LLM_KEY"),
        ('[llm]\nwindow = "big"', "int"),
        ("[model]", "not a section"),
        ("[llm", "Cannot read"),
    ],
)
def test_a_bad_config_file_is_named(text, cause):
    configure(text)
    with pytest.raises(InputError, match=cause) as error:
        chat_model(None)
    assert "canary" not in str(error.value)
