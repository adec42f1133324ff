"""People whom a client tells apart."""

import json
from base64 import urlsafe_b64encode

import pytest
from serving import served
from test_cli import run
from test_proxy import replace_context, user

from stilltrue import Context
from stilltrue.server.app import Upstream
from stilltrue.server.exchange import person_in_body

CHAT = "chat/completions"


def signed(id):
    claims = urlsafe_b64encode(json.dumps({"sub": id}).encode()).decode().rstrip("=")
    return f"e30.{claims}.signature"


WAYS = [
    (CHAT, lambda id: {"user": id}, lambda id: {}),
    ("responses", lambda id: {"safety_identifier": id}, lambda id: {}),
    ("messages", lambda id: {"metadata": {"user_id": id}}, lambda id: {}),
    (CHAT, lambda id: {}, lambda id: {"X-OpenWebUI-User-Id": id}),
    (CHAT, lambda id: {}, lambda id: {"X-OpenWebUI-User-Jwt": signed(id)}),
]


@pytest.fixture
def proxy(memory, scripted):
    with served(memory, Upstream(scripted.url)) as client:
        yield client


@pytest.fixture
def say(proxy, sql, monkeypatch):
    """Returns the user whose memory was recalled, having checked that the words went there too."""
    recalled = []
    nothing = Context("", "", "", (), (), 0)
    replace_context(monkeypatch, lambda m, *a, **k: recalled.append(m.user) or nothing)
    monkeypatch.setattr("stilltrue.server.recorder.RECORD_SECONDS", 60)

    def said(id, way=WAYS[0], **headers):
        (path, fields, named), words = way, f"Turn {len(recalled)}."
        body = {"input" if path == "responses" else "messages": [user(words)], **fields(id)}
        proxy.post(f"/v1/{path}", json=body, headers=named(id) | headers).raise_for_status()
        query = "SELECT name FROM episodes e JOIN users u ON u.seq = e.owner WHERE text = ?"
        assert sql(query, words) == [(recalled[-1],)]
        return recalled[-1]

    return said


def test_they_never_share_by_default(memory, say):
    bens = f"Bearer {memory.scoped('ben').grant()}"
    for way in WAYS:
        assert [say(id, way) for id in ("ana", "cy")] == ["ana", "cy"]
        behind_a_token = [say(id, way, Authorization=bens) for id in ("ana", "default", "ben")]
        assert behind_a_token == ["ben/guest:ana", "ben/guest:default", "ben"]
    assert say("ana", **{"X-Stilltrue-User": "default"}) == "default"


def test_the_owner_is_told_and_can_claim_an_id(memory, proxy, say, caplog):
    say("3f2a"), say("ana")
    assert proxy.get("/api/status").json()["new_people"] == ["3f2a", "ana"]
    assert "stilltrue people" in caplog.text and "stilltrue people" in run("status")
    listing = run("people", "--mine", "3f2a", "--other", "ana")
    assert listing.split() == ["mine", "3f2a", "other", "ana"]
    assert proxy.get("/api/status").json()["new_people"] == []
    assert [say("3f2a", way) for way in WAYS] == ["default"] * len(WAYS)
    proxy.post("/api/people", json={"id": "3f2a", "mine": False})
    assert (say("3f2a"), say("ana")) == ("3f2a", "ana")
    assert "No client" in run("people", "--mine", "typo", exit_code=1)


def test_neither_a_guest_nor_a_one_space_token_can_claim_the_owners_memory(memory, proxy, say):
    whole, confined = (f"Bearer {memory.grant(spaces)}" for spaces in ([], ["work"]))
    assert say("ana", Authorization=confined) == "default/guest:ana"
    for headers in (
        {"Authorization": confined},
        {"Authorization": whole, "X-OpenWebUI-User-Id": "ana"},
    ):
        assert proxy.post("/api/people", json={"id": "ana"}, headers=headers).is_error
    assert [person.status for person in memory.people()] == ["new"]


@pytest.mark.parametrize(
    "id", ["user_d1_account__session_s-1", '{"device_id": "d1", "session_id": "s-1"}']
)
def test_claude_codes_sessions_are_one_person(id):
    assert person_in_body({"metadata": {"user_id": id}}) == "d1"
