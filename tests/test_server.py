import inspect
import re
import signal
import stat
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from conftest import fact_with, tell
from serving import TOKEN, served

from stilltrue import Memory
from stilltrue.server import guard

# These manage the Python object, or would have the server open a store that a caller names.
NOT_OVER_HTTP = {"close", "scoped", "restricted", "warm", "now", "granted", "move_to", "lived"}
NOT_OVER_HTTP |= {"chats", "for_person"}  # the proxy's


def operations(api):
    paths = api.get("/openapi.json").json()["paths"]
    return {
        operation["operationId"]: (method.upper(), path)
        for path, methods in paths.items()
        for method, operation in methods.items()
    }


def every_route(api, fact):
    others = [("POST", "/v1/chat/completions"), ("GET", "/v1/models"), ("POST", "/mcp")]
    routes = [*operations(api).values(), *others, ("GET", "/openapi.json"), ("GET", "/unknown")]
    return [(method, re.sub(r"{\w+}", fact.id, path)) for method, path in routes]


def test_every_verb_has_a_route(api):
    verbs = {name for name, _ in inspect.getmembers(Memory, inspect.isfunction) if name[0] != "_"}
    assert verbs - set(operations(api)) <= NOT_OVER_HTTP


def test_a_whole_life_cycle(api):
    said = [
        {"role": "user", "content": "I live in Leeds.", "at": "2025-01-05"},
        "I moved to Bristol.",
    ]
    old, _ = api.post("/api/messages", json={"messages": said}).json()
    assert api.post("/api/consolidate").json()["unconsolidated"] == 0
    facts = api.get("/api/facts", params={"status": "all"}).json()
    assert [fact["status"] for fact in facts] == ["superseded", "current"]
    assert "Bristol" in api.post("/api/context", json={"query": "Where do I live?"}).json()["text"]
    assert api.get(f"/api/facts/{facts[0]['id']}").json()["quotes"][0]["episode"] == old["id"]
    assert api.post(f"/api/facts/{facts[0]['id']}/confirm").json()["status"] == "current"
    assert api.post("/api/undo").json()["status"] == "superseded"
    assert len(api.post("/api/erase/preview", json={"id": old["id"]}).json()["facts"]) == 1
    assert api.post("/api/erase", json={"id": old["id"]}).status_code == 204
    assert api.get(f"/api/facts/{facts[0]['id']}").status_code == 404


def test_an_export_is_downloaded_and_uploaded(api, memory):
    tell(memory, "I keep bees on the roof.")
    zipped = api.get("/api/export").content
    assert api.post("/api/import?user=ben", content=zipped).json()["added"] == 1
    assert memory.scoped(user="ben").facts() == memory.facts()


def test_an_uploaded_name_is_only_a_name(api, memory):
    api.post("/api/import", params={"name": "../../notes.md"}, content=b"# Bees\n\nHives swarm.")
    assert memory.search("swarm")[0].citation == "notes.md, Bees"
    refusal = api.post("/api/import", params={"name": "x.json"}, content=b"[1]")
    assert refusal.status_code == 409 and "/" not in refusal.json()["error"]["message"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": f"Basic {TOKEN}"}, 401),
        ({"Host": "evil.example"}, 403),
        ({"Host": "127.0.0.1.evil.example:80"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
    ids=str,
)
def test_a_stranger_reads_and_changes_nothing_on_any_route(api, memory, sql, headers, status):
    routes = every_route(api, memory.remember("I keep bees on the roof"))
    before = sql("SELECT * FROM users")
    for method, path in routes:
        reply = api.request(method, path, headers=headers, json={"user": "default"})
        assert reply.status_code == status, path
    assert sql("SELECT * FROM users") == before


def test_another_users_token_reaches_nothing_on_any_route(api, memory, sql):
    fact = memory.remember("I keep bees on the roof")
    bens = {"Authorization": f"Bearer {memory.scoped(user='ben').grant()}"}
    before = sql("SELECT * FROM users WHERE name = 'default'")
    bodies = [None, {"user": "default"}, {"query": "hives"}, {"id": fact.id}, {"text": "No"}]
    for method, path in every_route(api, fact):
        named = api.request(method, path, headers=bens, params={"user": "default"})
        by_header = api.request(method, path, headers=bens | {"X-Stilltrue-User": "default"})
        assert named.status_code == by_header.status_code == 403, path
        for body in bodies:
            reply = api.request(
                method, path, json=body, headers=bens | {"X-OpenWebUI-User-Id": "default"}
            )
            assert b"bees" not in reply.content and reply.status_code != 500, path
    assert sql("SELECT * FROM users WHERE name = 'default'") == before


def test_a_token_for_one_space_stays_in_it(api, memory):
    shared = memory.remember("I keep bees on the roof")
    memory.scoped(space="home").remember("I collect stamps")
    api.headers["Authorization"] = f"Bearer {memory.grant(['work'])}"
    made = api.post("/api/facts", json={"text": "I use Vim at the office"}).json()
    assert made["space"] == "work"
    assert {fact["id"] for fact in api.get("/api/facts").json()} == {shared.id, made["id"]}
    assert api.post(f"/api/facts/{made['id']}/lock").json()["locked"]
    for refused in (
        api.get("/api/facts?space=home"),
        api.get("/api/facts?space="),
        api.get("/api/export"),
        api.get("/api/spaces"),
        api.post("/api/tokens"),
        api.post("/api/erase", json={"user": "default"}),
        api.post(f"/api/facts/{shared.id}/reject"),
        api.post("/api/facts", json={"text": "I keep bees", "sources": shared.sources}),
    ):
        assert refused.status_code == 403, refused.url
    assert fact_with(memory, "bees") == shared


def test_a_revoked_token_stops_working_and_was_never_stored(api, memory, sql):
    token = memory.grant()
    headers = {"Authorization": f"Bearer {token}"}
    assert api.get("/api/facts", headers=headers).status_code == 200
    assert token not in str(sql("SELECT * FROM tokens"))
    memory.revoke(memory.grants()[0].id)
    assert api.get("/api/facts", headers=headers).status_code == 401


def test_a_large_body_is_refused_with_or_without_a_length(api, monkeypatch):
    monkeypatch.setattr(guard, "LARGEST_BODY", 1000)
    for path in ("/api/messages", "/v1/chat/completions"):
        for content in (b" " * 2000, iter([b" " * 600] * 3)):
            assert api.post(path, content=content).status_code == 413


def test_a_named_host_and_origin_are_let_in(memory):
    with served(memory, hosts=["nas.lan"], origins=["https://chat.lan"]) as api:
        reply = api.get("/api/facts", headers={"Host": "nas.lan:80", "Origin": "https://chat.lan"})
        assert reply.headers["access-control-allow-origin"] == "https://chat.lan"
        assert reply.json() == []


def test_schemathesis_finds_nothing(api, memory, tmp_path):
    tell(memory, "I live in Leeds.")
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{api.base_url}/openapi.json"),
        *("--header", f"Authorization: Bearer {TOKEN}", "--checks", "all"),
        *("--max-examples", "8", "--seed", "0", "--generation-database", "none"),
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-6000:]


def test_the_command_makes_a_private_token_and_keeps_it_out_of_its_output(own_store):
    stilltrue = Path(sys.executable).with_name("stilltrue")
    with subprocess.Popen(
        [stilltrue, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = server.stdout.readline().split()[1]
            token = subprocess.check_output([stilltrue, "token"], text=True).strip()
            with httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert client.get("/api/facts").status_code == 401
                assert (
                    client.get("/api/facts", headers={"Authorization": f"Bearer {token}"}).json()
                    == []
                )
        finally:
            server.send_signal(signal.SIGTERM)
        assert token not in url + server.stdout.read()
    assert server.returncode == 0
    assert stat.S_IMODE(Path(f"{own_store}.token").stat().st_mode) == 0o600
