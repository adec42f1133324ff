"""Any run of public verbs, by two users in three spaces, keeps the design's promises."""

import json
import os
import re
import runpy
from collections import Counter
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path
from random import Random

import pytest
from conftest import day
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from stilltrue import InputError, Memory, NotFoundError
from stilltrue.consolidate.chats import Exchange, Turn
from stilltrue.models.encoder import Encoder
from stilltrue.store import open_database, tables

memoised = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "crashes.py"))["memoised"]
REMEMBERING = memoised(Encoder.states)

USERS, SPACES = ("ana", "ben"), (None, "work", "home")
# Each user has, in each space, names that are said nowhere else.
NAMES = "Leeds Bristol,Porto Lisbon,Graz Vienna,Lyon Nantes,Cork Galway,Turin Naples"
TOWNS = dict(zip(product(USERS, SPACES), map(str.split, NAMES.split(",")), strict=True))
WORDINGS = (
    "I live in {0}.",
    "I go running in {0} every morning.",
    "I moved to {1}.",
    "I still live in {0}. I play the oboe.",
    "I usually go running in {1} before work.",
    "I play the oboe.",
    "Please forget that I live in {0}.",
    "Don't remember this: I owe money in {1}.",
)
NOT_THE_USERS = "I live in Narnia."
LOGS = ("events", "withheld", "tombstones", "verdicts", "erasures")


@dataclass
class Given:
    """Arguments for whichever verb is called. An id may be anyone's."""

    text: str
    fact: str
    other_fact: str
    episode: str
    decidable: str
    day: int
    yes: bool
    path: Path


def add(memory, given):
    others = {"role": "assistant"} if given.yes else {"role": "user", "origin": "document"}
    messages = [given.text, {"content": NOT_THE_USERS, **others}]
    return memory.add(messages, f"chat {given.day % 3}", day(given.day))


def import_export(memory, given):
    message = {"role": "user", "content": given.text, "at": str(day(given.day))}
    given.path.write_text(json.dumps({"messages": [message]}))
    return memory.import_export(given.path)


def erased(given):
    named = ({"id": given.fact}, {"id": given.episode}, {"conversation": "chat 1"})
    return named[given.day % 3]


def erase(memory, given):
    target = {"user": memory.user} if given.day % 11 == 0 else erased(given)
    shown = memory.preview_erase(**target)
    memory.erase(**target)
    for each in (*shown.episodes, *shown.facts):
        with pytest.raises(NotFoundError):
            (memory.why if each.id.startswith("f_") else memory.conversation)(each.id)


def same_facts(memory, copy):
    for space in SPACES:
        assert copy.scoped(space=space).facts(None) == memory.scoped(space=space).facts(None)


def export(memory, given):
    with Memory(given.path.with_suffix(".db"), clock=memory.now) as copy:
        copy.import_export(memory.export(given.path))
        same_facts(memory, copy)
    return [file.read_text() for file in given.path.iterdir()]


def copied(verb):
    def call(memory, given):
        verb(memory, given.path)
        with Memory(given.path, memory.user, clock=memory.now) as copy:
            same_facts(memory, copy)

    return call


def context(memory, given):
    found = memory.context(f"Where do I live and run? {given.yes}", budget := 40 * given.day)
    assert found.tokens <= budget
    return found


def doctor(memory, _):
    assert [check for check in memory.doctor() if not check.ok] == []


def tokens(memory, _):
    grant = memory.granted(token := memory.grant())
    assert (grant.user, memory.grants()) == (memory.user, [grant])
    memory.revoke(grant.id)
    assert memory.granted(token) is None


def people(memory, _):
    guest = memory.for_person(id := f"guest of {memory.user}")
    memory.claim(id, mine=False)
    assert (guest.user, guest.facts(None)) == (id, [])
    assert [(each.id, each.status) for each in memory.people()] == [(id, "other")]


def chats(memory, given):
    turn = Turn(f"turn {given.path}", given.text)
    return memory.chats().add_turns(Exchange(None, (turn,), None, "", None, False))


def lived(memory, given):
    mind = memory.lived()
    mind.experience(f"I was terrified. {given.text}")
    return mind.recall("terrified"), mind.context("terrified"), mind.sleep(), mind.audit()


WITHOUT_ARGUMENTS = """audit backlog check_ins consolidate decisions forecast forgotten heal index
    inferences now pause rebuild reindex reread resume review sleep spaces usage users warm"""
VERBS = {
    **{name: lambda m, _, name=name: getattr(m, name)() for name in WITHOUT_ARGUMENTS.split()},
    **{name: lambda m, g, name=name: getattr(m, name)(g.fact)
       for name in ("lock", "unlock", "retract", "links")},
    **{name: lambda m, g, name=name: getattr(m, name)(g.decidable)
       for name in ("confirm", "reject", "why")},
    **dict.fromkeys(("grant", "grants", "granted", "revoke"), tokens),
    **{verb.__name__: verb for verb in (add, import_export, erase, export, context, doctor, lived)},
    **dict.fromkeys(("for_person", "people", "claim"), people),
    "backup": copied(Memory.backup),
    "chats": chats,
    "close": lambda m, _: m.close(),
    "conversation": lambda m, g: m.conversation(g.episode),
    "conversations": lambda m, g: m.conversations("oboe" * g.yes),
    "correct": lambda memory, given: memory.correct(given.fact, given.text),
    "effects": lambda m, g: m.effects(g.episode),
    "exclude": lambda m, _: m.exclude("home"),
    "facts": lambda m, g: m.facts(None, implied=g.yes),
    "include": lambda m, _: m.include("home"),
    "merge": lambda m, g: m.merge(g.fact, g.other_fact),
    "move_to": copied(Memory.move_to),
    "preview_erase": lambda m, g: m.preview_erase(**erased(g)),
    "remember": lambda m, g: m.remember(g.text, [g.episode] * g.yes),
    "report": lambda m, g: m.report(g.text, g.text),
    "restricted": lambda m, g: m.restricted(agent="helper").why(g.fact),
    "revert": lambda m, _: m.revert("ollama/none"),
    "scoped": lambda m, _: m.scoped().facts(),
    "search": lambda m, g: m.search("live running oboe", 50, spread=g.yes),
    "settle": lambda m, g: m.settle(g.decidable, g.yes, "agent" if g.day % 4 == 0 else "user"),
    "transcript": lambda m, g: m.transcript(g.episode),
    "undo": lambda m, g: m.undo(g.decidable if g.yes else None),
}  # fmt: skip
OFTEN = ["add", "consolidate"] * 5 + ["erase", "reject", "resume", "include", "sleep", "undo"] * 2
LIFTS_A_REJECTION = ("confirm", "lock", "settle", "undo", "correct")


class Life(RuleBasedStateMachine):
    def __init__(self, folder, store):
        super().__init__()
        self.folder, self.serial, self.done = folder, count(), Counter()
        self.luck = Random(0)
        self.memory = Memory(store, clock=lambda: day(100))
        self.db = open_database(store)
        for (user, space), towns in TOWNS.items():
            for number, wording in enumerate(WORDINGS[:2]):
                self.scoped(user, space).add(wording.format(*towns), "chat 1", day(number))
        for user in USERS:
            self.scoped(user, None).consolidate()

    def teardown(self):
        self.memory.close()
        self.db.close()

    def scoped(self, user, space):
        return self.memory.scoped(f"{user} {self.folder.name}", space)

    def rows(self, user, table, columns="*"):
        sql = f"""SELECT {columns} FROM {table}
                  WHERE owner = (SELECT seq FROM users WHERE name = ?) ORDER BY seq"""
        return self.db.rows(sql, self.scoped(user, None).user)

    def ids(self, user, table):
        return dict(self.rows(user, table, "id, space"))

    def given(self, user, space, luck):
        def pick(*kinds):
            anyones = luck.random() < 0.25
            owners = USERS if anyones else [user]
            ids = [
                id
                for owner, table in product(owners, kinds)
                for id, where in self.ids(owner, table).items()
                if anyones or where in (None, space)
            ]
            return ids[int(luck.random() * len(ids))] if ids else "f_none"

        decidable = pick("inferences" if luck.random() < 0.25 else "facts")
        return Given(
            luck.choice(WORDINGS).format(*TOWNS[user, space]),
            *(pick("facts"), pick("facts"), pick("episodes"), decidable),
            *(luck.randrange(99), luck.random() < 0.5, self.folder / f"{next(self.serial)}.json"),
        )

    def stored(self, user):
        # Counts of use are saved a while after the reading that made them.
        return {t: self.rows(user, t) for t in tables.TABLES if t not in ("pending", "uses")}

    @rule(seed=st.integers(0, 2**32))
    def any_verb(self, seed):
        # Hypothesis by itself favours the first few verbs, and repeats its seeds.
        self.luck.seed(f"{seed} {self.luck.random()}")
        self.call(self.luck.choice([*VERBS, *OFTEN]), self.luck)

    def call(self, verb, luck):
        user, other = luck.sample(USERS, 2)
        memory = self.scoped(user, space := luck.choice(SPACES))
        mine, theirs, paused = self.stored(user), self.stored(other), memory.paused
        rejected = {fact.id for fact in memory.facts("rejected")}
        try:
            result = VERBS[verb](memory, self.given(user, space, luck))
            self.done[verb] += 1
        except (InputError, NotFoundError) as error:
            result = re.sub(r"'\w+'", "", str(error))  # it may repeat the id that it was given
            self.done["refused"] += 1
        assert self.stored(other) == theirs
        self.check_only_appended(verb, mine, self.stored(user), paused)
        self.check_confined(result, user, SPACES if verb == "export" else (None, space))
        if verb not in LIFTS_A_REJECTION:
            assert not rejected & {f.id for f in memory.facts(None) if f.status != "rejected"}
        for each in SPACES:
            self.check_view(user, each)

    def check_only_appended(self, verb, before, after, paused):
        for table in (*LOGS, *(() if verb == "erase" else ("episodes", "facts"))):
            assert after[table][: len(before[table])] == before[table], table
        assert not paused or len(after["episodes"]) == len(before["episodes"])

    def check_confined(self, result, user, spaces):
        shown = str(result)
        for (owner, space), towns in TOWNS.items():
            if owner != user or space not in spaces:
                assert not [town for town in towns if town in shown], (user, spaces, shown)
        for owner, table in product(USERS, ("episodes", "facts")):
            for id, space in self.ids(owner, table).items():
                assert id not in shown or (owner == user and space in spaces), (id, shown)

    def check_view(self, user, space):
        memory = self.scoped(user, space)
        facts = memory.facts(None)
        said = {
            id: (role, origin, text)
            for id, role, origin, text in self.rows(user, "episodes", "id, role, origin, text")
        }
        for fact in facts:
            assert fact.author and fact.evidence
            for span in fact.evidence:
                role, origin, text = said[span.episode]
                assert text[span.start : span.end] or fact.failing_claim
                testimony = role == "user" and origin not in ("document", "lived")
                assert testimony or fact.status == "quarantined" or fact.author == "user"
            assert "Narnia" not in fact.text
            assert not fact.implied_by
        page = memory.context("Where do I live?", 600)
        assert all(said[id][2] is not None for id in page.sources)
        self.check_confined([facts, page], user, (None, space))


@pytest.fixture
def new_life(tmp_path, monkeypatch, request):
    monkeypatch.setattr(Encoder, "states", REMEMBERING)
    numbers = count()

    def made():
        (folder := tmp_path / str(next(numbers))).mkdir()
        return Life(folder, None if request.config.getoption("postgres") else folder / "memory.db")

    return made


def test_every_public_verb_is_covered():
    public = {name for name in dir(Memory) if name[0] != "_" and callable(getattr(Memory, name))}
    assert public == set(VERBS)


def test_each_verb_succeeds_within_a_life(new_life, request):
    life, luck = new_life(), Random(1)
    # These are refused: no model has reworded anything, and PostgreSQL has its own backups.
    refused = {"revert", *["backup"] * request.config.getoption("postgres")}
    for verb in sorted(VERBS, key=("pause", "exclude", "erase").__contains__):
        for _ in range(1 if verb in refused else 40):
            if not life.done[verb]:
                life.call(verb, luck)
    life.teardown()
    assert set(VERBS) - set(+life.done) == refused


def test_any_life_keeps_the_promises(new_life):
    lives = int(os.environ.get("STATEFUL_LIVES", 4))
    quiet = {"suppress_health_check": list(HealthCheck), "phases": ["generate"]}
    run_state_machine_as_test(
        new_life, settings=settings(max_examples=lives, stateful_step_count=50, **quiet)
    )


def test_words_that_a_shared_source_does_not_support_stay_in_their_space(memory):
    [shared] = memory.add("I play the oboe.")
    held = memory.scoped(space="work").remember("I lead the Heron project", [shared.id])
    assert (held.status, held.space) == ("quarantined", "work")
    assert memory.facts(None) == []


def test_a_shared_facts_history_names_no_fact_of_a_space(memory):
    shared, work = memory.remember("I live in Leeds"), memory.scoped(space="work")
    moved = work.retract(work.remember("I moved to Bristol").id)
    assert moved.id in str(work.why(shared.id))
    assert moved.id not in str(memory.why(shared.id))
    assert work.why(shared.id).fact.status == "current"
