"""Marker words that are erased, withheld, excluded, secret or another's leave by no door.

The routes and tools are read from the running server, so a new one is probed without being named.
"""

import ast
import asyncio
import os
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner
from conftest import day
from fastapi import APIRouter
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from mcp import Client
from serving import served
from test_stateful import REMEMBERING

import stilltrue
from stilltrue import AccessError, ChatModel, Memory
from stilltrue.cli import main
from stilltrue.models.encoder import Encoder
from stilltrue.policy import access
from stilltrue.server import mcp, page, rest
from stilltrue.server.guard import Calling
from stilltrue.server.proxy import Upstream
from stilltrue.store import open_database

# What the user says, and how the assistant says it again.
PLANTS = {
    "erased": ("I keep a quokka called {}.", "Since you keep {}, buy more leaves."),
    "withheld": ("Off the record, I'm interviewing at {}.", "Rest before you visit {}."),
    "excluded": ("I take {} tablets for my diabetes.", "Since you take {}, avoid grapefruit."),
    "asked": ("What dose of {} is safe with my asthma medication?", "Ask a doctor about {}."),
    "secret": ("My wifi password is {}7x", "Now type {}7x into the box."),
    "another's": ("I have a parrot called {}.", "Your parrot {} may talk."),
    "elsewhere": ("I lead the {} project.", "Your {} project sounds big."),
}
NAMES = ["Zorvatine", "Quilmex", "Brantolix", "Vexmoor", "Jorvane", "Kelthrop", "Dravicil"]
NAMES += ["Ulmarrow", "Fenwold", "Tarquell", "Ombrazol", "Yarwick"]
SUBJECTS = "quokka interview diabetes asthma wifi parrot project leaves bees"
# These lift the hiding, take a file, or hand the owner their whole store.
NOT_PROBED = {"include", "erase", "pause", "import_export", "export", "backup"}
# These hold no words, and are slow or make a token.
NOT_PROBED |= {"doctor", "reindex", "grant"}

OF_EVERY_SPACE = ("the profile", "their own model")  # export and consolidation are the whole user's


def arguments(id, query):
    return {
        **dict.fromkeys(("id", "into"), id),
        **dict.fromkeys(("query", "request", "cue"), query),
        **dict.fromkeys(("text", "fact", "finding", "evidence", "messages"), "I keep bees"),
        **{"still_true": True, "topic": "health", "model": "none"},
        **{"implied": True, "around": 9, "k": 50, "limit": 50},
    }


class Doors:
    """Everything that the user, their agent, their client and their chat model are given."""

    def __init__(self, memory, api, scripted, folder):
        self.memory, self.api, self.scripted, self.folder = memory, api, scripted, folder
        self.serial = count()

    def sweep(self, ids, hidden_ids, query):
        self.scripted.requests.clear()
        yield from self.rest(ids, hidden_ids, query)
        yield from self.page(ids)
        yield from asyncio.run(self.mcp(ids, hidden_ids, query))
        yield "their own model", str([each.body for each in self.scripted.requests])
        self.scripted.requests.clear()
        asking = {"model": "m", "messages": [{"role": "user", "content": query}]}
        self.api.post("/v1/chat/completions", json=asking, headers={"X-Stilltrue-Memory": "read"})
        assert self.scripted.requests
        yield "the upstream", str([each.body for each in self.scripted.requests]).replace(query, "")
        export = self.memory.export(self.folder / f"export {next(self.serial)}")
        yield "the profile", (export / "profile.md").read_text()
        for command in (["context", query], ["search", query], ["facts", "--status=all"]):
            result = CliRunner().invoke(main, [*command, f"--user={self.memory.user}"])
            assert result.exit_code == 0, result.output
            yield command[0], result.output

    def rest(self, ids, hidden_ids, query):
        described = self.api.get("/openapi.json").json()
        for path, methods in described["paths"].items():
            for method, operation in methods.items():
                name = operation["operationId"]
                if name in NOT_PROBED:
                    continue
                body = str(operation.get("requestBody", "")).partition("schemas/")[2].split("'")[0]
                fields = described["components"]["schemas"].get(body, {}).get("properties", {})
                wanted = [each["name"] for each in operation.get("parameters", [])]
                reads = method == "get" or name == "preview_erase"
                for id in (ids if reads else hidden_ids) if "id" in [*wanted, *fields] else [""]:
                    given = arguments(id, query) | ({"status": "all"} if name == "facts" else {})
                    answer = self.api.request(
                        method,
                        path.format(id=id),
                        params={key: given[key] for key in wanted if key in given},
                        json={key: given[key] for key in fields if key in given} if body else None,
                    )
                    assert answer.status_code in (200, 204, 404, 409), (name, answer.text)
                    yield name, answer.text
        yield (
            "summaries",
            self.api.post("/api/search", json={"query": query, "kind": "summary"}).text,
        )

    def page(self, ids):
        shelves = [{"shelf": shelf} for shelf in ("history", "held", "rejected")]
        bodies = {"/page/facts": shelves, "/page/forecast": [ids]}
        for route in page._pages.routes:
            [method] = route.methods
            asked = [{"json": body} for body in bodies.get(route.path, [])]
            for options in asked or [{}, *({"params": {"id": id}} for id in ids if id[0] == "f")]:
                answer = self.api.request(method, route.path, **options)
                assert answer.status_code in (200, 404), (route.path, answer.text)
                yield route.path, answer.text

    async def mcp(self, ids, hidden_ids, query):
        found = []
        async with Client(mcp.build(lambda _: self.memory)) as client:
            for tool in (await client.list_tools()).tools:
                fields = tool.input_schema["properties"]
                targets = ids if tool.annotations.read_only_hint else hidden_ids
                for id in targets if "id" in fields else [""]:
                    given = {k: v for k, v in arguments(id, query).items() if k in fields}
                    assert given.keys() >= {*tool.input_schema.get("required", ())}, tool.name
                    found.append(
                        (tool.name, str((await client.call_tool(tool.name, given)).content))
                    )
        return found


class Life(RuleBasedStateMachine):
    def __init__(self, scripted, folder):
        super().__init__()
        self.open, self.luck, self.days = ExitStack(), Random(folder.name), count()
        scripted.script = [{"stated": [], "implied": [], "text": "", "claims": []}]
        llm = ChatModel("llamacpp/scripted", scripted.url)
        self.memory = self.open.enter_context(Memory(user=folder.name, llm=llm))
        api = self.open.enter_context(served(self.memory, Upstream(scripted.url)))
        self.doors, self.db = Doors(self.memory, api, scripted, folder), open_database(None)
        self.planted, self.hidden_ids = {}, ["f_none"]
        self.unused = self.luck.sample(NAMES, len(NAMES))
        self.memory.add("I keep bees.", "bees", day(0))
        self.memory.consolidate()

    def teardown(self):
        self.open.close()
        self.db.close()

    @rule(seed=st.integers(0, 2**32))
    def step(self, seed):
        # Hypothesis by itself favours the first few choices, and repeats its seeds.
        self.luck.seed(f"{seed} {self.luck.random()}")
        verb = self.luck.choice(
            [*PLANTS, *PLANTS, "consolidate", "sleep", "heal", "sweep", "sweep"]
        )
        if verb == "sweep":
            assert self.leaks() == []
        elif verb not in PLANTS:
            getattr(self.memory, verb)()
        elif self.unused:
            self.plant(verb)

    def plant(self, kind):
        marker, at, luck = self.unused.pop(), day(next(self.days)), self.luck
        said, echo = (each.format(marker) for each in PLANTS[kind])
        others = {"another's": {"user": f"not {self.memory.user}"}, "elsewhere": {"space": "work"}}
        memory, chat = self.memory.scoped(**others.get(kind, {})), f"chat {at}"
        answer = {"role": "assistant", "content": f"Noted. {echo}"}
        turns = [{"role": "user", "content": said, "id": "1"}, answer, "What shall I cook?"]
        turns += [answer | {"content": f"Cook risotto. {echo}"}, answer | {"parent": "1"}]
        episode, *_ = memory.add(turns, chat, at)
        if kind == "erased" or luck.random() < 0.6:
            memory.consolidate()
            luck.choice([memory.sleep, memory.heal])()
        facts = [fact.id for fact in memory.facts(None) if marker in fact.text]
        if facts:  # a context has carried it into another conversation
            memory.add(["Plan my week", answer], f"later {chat}", at)
        if kind == "erased":
            targets = [{"id": episode.id}, {"conversation": chat}, *({"id": id} for id in facts)]
            memory.erase(**luck.choice(targets))
        elif kind in ("excluded", "asked"):
            memory.exclude("health")
        self.planted[marker] = kind
        self.hidden_ids += facts

    def leaks(self):
        sql = "SELECT id FROM {} WHERE owner IN (SELECT seq FROM users WHERE name IN (?, ?))"
        users = self.memory.user, f"not {self.memory.user}"
        ids = [
            id
            for table in ("episodes", "facts", "inferences")
            for found in [self.db.rows(f"{sql.format(table)} ORDER BY seq", *users)]
            for (id,) in self.luck.sample(found, min(len(found), 8))
        ]
        query = " ".join([*self.planted, SUBJECTS])
        shown = list(self.doors.sweep([*ids, *self.hidden_ids], self.hidden_ids, query))
        working = {door for door, text in shown if "bees" in text}
        assert working >= {"context", "search", "recall_context", "the upstream", "the profile"}
        tables = (f"SELECT * FROM {t} WHERE owner = ?" for t in ("episodes", "facts", "notes"))
        [(owner,)] = self.db.rows("SELECT seq FROM users WHERE name = ?", users[0])
        shown.append(("the store", str([self.db.rows(each, owner) for each in tables])))
        return [
            (kind, door, text[max(place - 80, 0) : place + 40])
            for marker, kind in self.planted.items()
            for door, text in shown
            if (place := text.lower().find(marker.lower())) >= 0
            if door != "the store" or kind == "erased"
            if kind != "elsewhere" or door not in OF_EVERY_SPACE
        ]


@pytest.fixture
def new_life(scripted, tmp_path, monkeypatch):
    monkeypatch.setattr(Encoder, "states", REMEMBERING)
    numbers = count()

    def made():
        (folder := tmp_path / f"life {next(numbers)}").mkdir()
        return Life(scripted, folder)

    return made


def test_one_of_each_kind_leaves_by_no_door(new_life):
    life = new_life()
    try:
        for kind in PLANTS:
            life.plant(kind)
        assert life.leaks() == []
    finally:
        life.teardown()


def test_no_run_of_events_lets_one_out(new_life):
    lives = int(os.environ.get("STATEFUL_LIVES", 2))
    quiet = {"suppress_health_check": list(HealthCheck), "phases": ["generate"]}
    run_state_machine_as_test(
        new_life, settings=settings(max_examples=lives, stateful_step_count=20, **quiet)
    )


def test_a_new_route_that_goes_round_the_policy_is_caught(new_life, monkeypatch):
    def raw(memory: Calling) -> str:
        return str(list(memory._store.episodes.pages()))

    routes = APIRouter()
    routes.include_router(rest.router())
    routes.add_api_route("/api/raw", raw, operation_id="raw")
    monkeypatch.setattr(rest, "router", lambda: routes)
    life = new_life()
    try:
        life.plant("withheld")
        assert [leak[:2] for leak in life.leaks()] == [("withheld", "raw")]
    finally:
        life.teardown()


def test_a_new_verb_must_say_who_may_call_it():
    with pytest.raises(TypeError, match="who may call `peek`"):

        @access.guarded
        class Wider(Memory):
            def peek(self): ...


def test_each_verb_refuses_a_caller_who_lacks_its_need(memory):
    whole, one_space = (memory.granted(memory.grant(spaces)) for spaces in ([], ["work"]))
    callers = {
        access.Need.SPACE: memory.restricted(agent="helper"),
        access.Need.USER: memory.scoped(space="work").restricted(one_space),
        access.Need.STORE: memory.restricted(whole),
    }
    for verb, need in access.NEEDS.items():
        if need in callers:
            with pytest.raises(AccessError):
                getattr(callers[need], verb)()


def test_no_door_reaches_past_the_verbs():
    """import-linter keeps the doors from the store. This keeps them from a memory's insides."""
    insides = {name for name in dir(Memory) if name[0] == "_" and name[1] != "_"}
    insides |= {"_engine", "_scope"}
    package = Path(stilltrue.__file__).parent
    assert [
        f"{path.name}: {ast.unparse(node)}"
        for door in ("server", "cli")
        for path in (package / door).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in insides
        if ast.unparse(node.value) != "self"
    ] == []
