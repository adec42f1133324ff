"""Responses, Messages and the other routes, through the official clients."""

import json
import select
import socket

import anthropic
import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Reply
from serving import TOKEN, served
from test_proxy import replace_context, stored, user

from stilltrue import Context, Memory, config
from stilltrue.server.app import Upstream
from stilltrue.server.protocols import ChatCompletions, Messages, Responses, StreamReader


@pytest.fixture
def recalling(monkeypatch):
    """What is recalled is tested elsewhere. Here it is only where that goes."""
    context = Context("STABLE\nTURN", "STABLE", "TURN", (), ("e_1",), 4)
    replace_context(monkeypatch, lambda *arguments, **options: context)


@pytest.fixture
def proxy(memory, scripted, recalling):
    with served(memory, Upstream(scripted.url, "upstream-key")) as client:
        yield client


def whole(**body):
    return Reply(raw=[json.dumps(body).encode()])


def events(*each):
    return b"".join(f"data: {json.dumps(e, ensure_ascii=False)}\r\n\r\n".encode() for e in each)


def said(text):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]}


def test_both_sdks_share_one_memory_through_a_real_model(memory, llama_url, sql, monkeypatch):
    recalled, context = [], Memory.context
    replace_context(monkeypatch, lambda *a, **k: recalled.append(context(*a, **k)) or recalled[-1])
    monkeypatch.setattr("stilltrue.server.recorder.RECALL_SECONDS", 300)  # the models may be cold
    monkeypatch.setattr("stilltrue.server.recorder.RECORD_SECONDS", 300)
    turns = ["My dog is called Biscuit.", "I live in Leeds. What is my dog called?"]
    turns += ["Where do I live?", "Name a tree."]
    with served(memory, Upstream(llama_url, budget=200)) as proxy:
        url = str(proxy.base_url).rstrip("/")
        responses = openai.OpenAI(base_url=f"{url}/v1", api_key=TOKEN).responses
        messages = anthropic.Anthropic(base_url=url, api_key=TOKEN).messages
        short, brief = {"model": "m", "max_output_tokens": 4}, {"model": "m", "max_tokens": 4}
        replies = [responses.create(input=turns[0], **short).output_text]
        bare = messages.count_tokens(model="m", messages=[user(turns[1])]).input_tokens
        answer = messages.create(messages=[user(turns[1])], **brief)
        replies.append(answer.content[0].text)
        stream = responses.create(input=[user(turns[2])], stream=True, **short)
        replies.append("".join(e.delta for e in stream if e.type == "response.output_text.delta"))
        with messages.stream(messages=[user(turns[3])], **brief) as stream:
            replies.append(stream.get_final_text())
    assert "Biscuit" in recalled[1].text and "Leeds" in recalled[2].text
    assert answer.usage.input_tokens + (answer.usage.cache_read_input_tokens or 0) > bare
    expected = [text.strip() for pair in zip(turns, replies, strict=True) for text in pair]
    assert [text for _, text in stored(sql)] == list(filter(None, expected))


def test_responses_with_a_tool_and_a_history_kept_upstream(proxy, scripted, sql):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    outputs = [[call], [{"type": "reasoning"}, said("Done.")], [said("On.")], [said("On.")]]
    scripted.script = [whole(id=f"r{n}", output=output) for n, output in enumerate(outputs)]
    create = openai.OpenAI(base_url=f"{proxy.base_url}/v1", api_key=TOKEN).responses.create
    result = {"type": "function_call_output", "call_id": "c", "output": "I am a pilot."}
    create(model="m", input="I keep bees.", instructions="Be kind.")
    create(model="m", input=[result], previous_response_id="r0")
    for previous in ("r1", "r2", "r2"):
        create(model="m", input="Yes.", previous_response_id=previous)
    first, step, *_ = (request.body for request in scripted.requests)
    assert first["instructions"].startswith("Be kind.\n\n<memory>")
    assert "TURN" in first["input"][0]["content"] and "STABLE" in step["instructions"]
    assert (step["input"], step["previous_response_id"]) == ([result], "r0")
    assert [text for _, text in stored(sql)] == ["I keep bees.", "Done.", *["Yes.", "On."] * 2]
    assert len(sql("SELECT DISTINCT conversation FROM episodes")) == 1


def test_responses_keeps_to_one_system_message_and_its_own_part_type(proxy, scripted):
    parts = [{"type": "input_text", "text": "Hello."}]
    proxy.post("/v1/responses", json={"input": [{"role": "system", "content": parts}, user(parts)]})
    body = scripted.requests[0].body
    assert "instructions" not in body
    assert [[p["type"] for p in m["content"]] for m in body["input"]] == [["input_text"] * 2] * 2


def test_messages_with_a_tool_and_thinking(proxy, scripted, sql):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    calling = [thought, {"type": "tool_use", "id": "t", "name": "f", "input": {}}]
    result = {"type": "tool_result", "tool_use_id": "t", "content": "I am a pilot."}
    scripted.script = [whole(content=calling), whole(content=[{"type": "text", "text": "Done."}])]
    system = {"type": "text", "text": "Be kind.", "cache_control": {"type": "ephemeral"}}
    client = anthropic.Anthropic(base_url=str(proxy.base_url), api_key=TOKEN)
    history = [user("I keep bees."), {"role": "assistant", "content": calling}]
    more = {"type": "text", "text": "I row."}
    for messages in (history[:1], [*history, user([result])], [*history, user([result, more])]):
        client.beta.messages.create(
            model="m",
            max_tokens=9,
            system=[system],
            messages=messages,
            betas=["new"],
            extra_query={"beta": "true"},
        )
    _, step, last = scripted.requests
    assert step.body["system"][0] == system and "STABLE" in step.body["system"][1]["text"]
    assert step.body["messages"][1:] == [history[1], user([result])]
    assert last.body["messages"][2]["content"][::2] == [result, more]
    assert (step.path, step.headers["anthropic-beta"]) == ("/v1/messages?beta=true", "new")
    assert step.headers["x-api-key"] == "upstream-key" and TOKEN not in str(step.headers)
    assert [text for _, text in stored(sql)] == ["I keep bees.", "Done.", "I row.", "Done."]


STREAMS = {
    ChatCompletions(): [
        {"choices": [{"delta": {"reasoning_content": "Hm.", "content": None}}]},
        {"choices": [{"delta": {"content": "Łódź"}}, {"index": 1, "delta": {"content": "No"}}]},
        {"choices": [{"delta": {}, "finish_reason": "stop"}]},
    ],
    Responses(): [
        {"type": "response.reasoning_text.delta", "delta": "Hm."},
        {"type": "response.output_text.delta", "delta": "Łódź"},
        {"type": "response.completed", "response": {"id": "r", "output": [], "error": None}},
    ],
    Messages(): [
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Łódź"}},
        {"type": "message_stop"},
    ],
}


@given(st.sampled_from(list(STREAMS)), st.integers(1, 300), st.sampled_from(["", "cut", "error"]))
def test_a_stream_reads_alike_however_it_is_cut(protocol, size, fault):
    *body, end = STREAMS[protocol]
    endings = {"": [end], "cut": [], "error": [{"type": "error", "error": {"code": 500}}, end]}
    reader, data = StreamReader(protocol), events(*body, *endings[fault])
    for start in range(0, len(data), size):
        reader.feed(data[start : start + size])
    assert reader.reply.text == "Łódź"
    assert (reader.reply.finished and not reader.reply.failed) == (not fault)


def test_a_broken_stream_is_an_error_in_both_sdks(proxy, scripted):
    scripted.script = [Reply(raw=[b": wait\n\n"], headers={"Content-Length": "999"})]
    asked = {"model": "m", "stream": True}
    with pytest.raises(openai.APIError, match="broke off"):
        client = openai.OpenAI(base_url=f"{proxy.base_url}/v1", api_key=TOKEN)
        list(client.responses.create(input="Go.", **asked))
    with pytest.raises(anthropic.APIError, match="broke off"):
        other = anthropic.Anthropic(base_url=str(proxy.base_url), api_key=TOKEN)
        list(other.messages.create(messages=[user("Go.")], max_tokens=9, **asked))


def test_other_model_routes_are_untouched_and_an_accounts_are_shut(proxy, scripted, sql):
    body = {"model": "m", "input": "I keep bees.", "user": "ana"}
    scripted.script = [Reply(raw=[b'{"data":  []}'])]
    assert proxy.post("/v1/embeddings?space=a&b=c", json=body).content == b'{"data":  []}'
    assert proxy.get("/v1/models/maker/name:8b").status_code == 200
    for path in ("files", "models/%2e%2e/files", "responses/%2e%2e", "chat/completions"):
        assert proxy.get(f"/v1/{path}").status_code in (404, 405)
    embedding, model = scripted.requests
    assert (embedding.path, embedding.body) == ("/v1/embeddings?b=c", body)
    assert model.path == "/v1/models/maker/name:8b" and stored(sql) == []


def test_anthropics_own_routes_get_its_own_headers(memory, scripted, monkeypatch):
    monkeypatch.setitem(config.PROVIDERS, "anthropic", config.Provider(scripted.url, 4096))
    with served(memory, Upstream(scripted.url, "key")) as proxy:
        proxy.get("/v1/models")
    headers = scripted.requests[0].headers
    assert (headers["x-api-key"], headers["anthropic-version"]) == ("key", "2023-06-01")
    assert "authorization" not in headers


@pytest.mark.parametrize("path", ["messages", "embeddings"])
@pytest.mark.parametrize(
    "begun", [b"", b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"]
)
def test_when_the_client_leaves_the_upstream_call_ends(memory, recalling, sql, path, begun):
    body = json.dumps({"messages": [user("I keep bees.")]})
    with (
        socket.create_server(("127.0.0.1", 0)) as upstream,
        served(memory, Upstream(f"http://127.0.0.1:{upstream.getsockname()[1]}/v1")) as proxy,
    ):
        upstream.settimeout(60)
        with socket.create_connection(("127.0.0.1", httpx2.URL(proxy.base_url).port)) as client:
            head = f"POST /v1/{path} HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: {TOKEN}\r\n"
            client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            call, _ = upstream.accept()
            call.recv(1)
            if begun:
                call.sendall(begun)
                assert select.select([client], [], [], 60)[0]
        with call:
            call.settimeout(30)
            while call.recv(4096):  # until it is closed
                pass
    assert stored(sql) == [("user", "I keep bees.")] * (path == "messages")


@pytest.mark.parametrize("id", ["temporary:abc", "local:abc"])
def test_a_temporary_chat_recalls_and_is_not_stored(proxy, scripted, sql, id):
    headers = {"X-OpenWebUI-Chat-Id": id, "X-Stilltrue-Conversation": "other"}
    proxy.post("/v1/chat/completions", json={"messages": [user("I row.")]}, headers=headers)
    assert "STABLE" in str(scripted.requests[0].body) and stored(sql) == []


@pytest.mark.parametrize(("browser", "kept"), [("", 0), ("Mozilla/5.0", 2), ("{{USER_AGENT}}", 2)])
def test_an_automation_recalls_and_is_not_stored(proxy, scripted, sql, browser, kept):
    headers = {"X-OpenWebUI-Chat-Id": "abc", "X-OpenWebUI-User-Agent": browser}
    proxy.post("/v1/chat/completions", json={"messages": [user("I row.")]}, headers=headers)
    assert "STABLE" in str(scripted.requests[0].body) and len(stored(sql)) == kept
