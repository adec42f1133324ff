import json
import shutil
import stat
import threading
import zipfile
from datetime import UTC, datetime

import pytest
from conftest import day, fact_with, tell
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from serving import served

from stilltrue import InputError, Memory
from stilltrue.archive import MANIFEST

QUESTIONS = ("Where do I live?", "Plan my running", "What do I play, and what am I working on?")
AWKWARD = "a\u2028b\x85c\r\nd \x1b[2J \x9b2J \u202e 猫 🐈 \\n"


def opened(store=None, user="default"):
    return Memory(store, user, clock=lambda: day(200))


def live(memory):
    """A memory with some of everything."""
    tell(
        memory,
        "I live in Leeds.",
        "I moved to Bristol.",
        "I go running along the canal every morning.",
        "I usually go running with my neighbour Odile before work.",
        "I play the oboe. I drive a Skoda.",
        "I keep a quokka called Zanzibar. I am allergic to peanuts.",
        "Don't remember this: I owe Tomas money.",
    )
    memory.scoped(space="work").remember("I am working on the Heron project")
    memory.add({"role": "tool", "content": AWKWARD, "metadata": {"cut": "\ud83d"}}, AWKWARD)
    memory.reject(fact_with(memory, "oboe").id)
    memory.erase(fact_with(memory, "quokka").id)
    memory.exclude("beliefs")
    memory.lived("tender").experience("I was terrified when my sister nearly drowned.")
    memory.consolidate()
    memory.sleep()
    memory.confirm(memory.inferences("abstraction")[0].id)
    memory.lock(fact_with(memory, "Skoda").id)
    memory.remember("I teach chemistry")  # since the last sleep
    memory.add("I have a dog called Pim.")  # still pending
    memory.index()


def picture(memory):
    seen = [memory.backlog(), memory.excluded, memory.spaces(), memory.lived().traces()]
    for each in (memory, memory.scoped(space="work")):
        facts = each.facts(None, implied=True)
        seen += [facts, [each.why(fact.id) for fact in facts], each.inferences()]
        seen += [each.context(question) for question in QUESTIONS]
    return seen


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """An export, the picture of the memory that it was made from, and that memory's file."""
    folder = tmp_path_factory.mktemp("original")
    with Memory(folder / "memory.db", llm=False, clock=lambda: day(200)) as memory:
        live(memory)
        seen = picture(memory)
        return memory.export(folder / "export"), seen, folder / "memory.db"


@pytest.fixture
def export(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "export")


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


def resaved(folder):
    for file in folder.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n").rstrip())
    return folder


@pytest.mark.parametrize("packed", [str, zipped, resaved])
def test_a_restored_memory_is_the_same_memory(original, export, packed, tmp_path):
    with opened(user="ana") as memory:
        memory.lived(seed=5)  # a setting made beforehand must not displace the export's own
        source = packed(export)
        assert memory.import_export(source).added == 12
        again = memory.export(tmp_path / "again")
        assert picture(memory) == original[1]
        assert memory.import_export(source).added == 0
    for file in original[0].glob("*.jsonl"):
        assert (again / file.name).read_bytes() == file.read_bytes(), file.name


def test_a_moved_or_backed_up_memory_is_the_same_memory(original, tmp_path):
    with opened(original[2]) as memory:
        memory.backup(tmp_path / "copy.db")
        assert memory.move_to(None) == memory.move_to(None) == ["default"]
    for store in (None, tmp_path / "copy.db"):
        with opened(store) as memory:
            assert picture(memory) == original[1]


def test_decisions_tombstones_and_work_go_on_after_a_restore(export):
    with opened() as memory:
        memory.import_export(export)
        undone = memory.undo(), memory.undo()
        assert {each.status for each in undone} == {"current", "proposed"}
        assert not fact_with(memory, "Skoda").locked
        memory.add(["I play the oboe.", "I keep a quokka called Zanzibar."], at=day(1))
        memory.consolidate()
        assert not {"oboe", "quokka"} & {w for f in memory.facts() for w in f.text.split()}
        assert fact_with(memory, "Pim").status == "current"
        memory.sleep()
        slept = memory.inferences()
        memory.rebuild()
        assert memory.inferences() == slept


def test_two_users_restored_from_one_export_are_apart(export):
    with opened() as memory:
        for user in ("ana", "ben"):
            memory.scoped(user).import_export(export)
        before = picture(memory.scoped("ben"))
        memory.erase(user="ana")
        assert picture(memory.scoped("ben")) == before


def test_it_is_private_plain_text_that_cannot_drive_a_terminal(original):
    folder = original[0]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    texts = {file.name: file.read_bytes().decode() for file in folder.iterdir()}
    assert all(line.isprintable() for text in texts.values() for line in text.split("\n"))
    assert "猫 🐈" in texts["episodes.jsonl"]
    current, ended = texts["profile.md"].split("## No longer true")
    assert ("Bristol" in current, "Leeds" in current, "Leeds" in ended) == (True, False, True)
    assert "oboe" not in texts["profile.md"]


@pytest.mark.parametrize("year", [1000, 9000])
def test_the_earliest_and_latest_times_survive(memory, tmp_path, year):
    at = datetime(year, 6, 1, tzinfo=UTC).timestamp()
    with Memory(clock=lambda: datetime(year, 6, 1, tzinfo=UTC)) as then:
        then.add("I moved to Leeds ten years ago. I am in Rome for two years.", at=at)
    memory.consolidate()
    memory.scoped("ben").import_export(memory.export(tmp_path / "export"))
    assert memory.scoped("ben").facts(None) == memory.facts(None) != []
    with pytest.raises(InputError, match="ISO 8601"):
        memory.add("Hello", at=at + (year - 5000) * 4e6)


def replaced(name, old, new):
    def edit(folder):
        held = (folder / name).read_bytes()
        assert old in held
        (folder / name).write_bytes(held.replace(old, new, 1))

    return edit


def without_checksums(folder):
    manifest = json.loads((folder / MANIFEST).read_text())
    (folder / MANIFEST).write_text(json.dumps(manifest | {"sha256": {}}))


DAMAGE = {
    "a word edited": (replaced("facts.jsonl", b"Leeds", b"Paris"), "facts.jsonl.*changed"),
    "a file emptied": (lambda f: (f / "tombstones.jsonl").write_text(""), "tombstones.jsonl"),
    "a file lost": (lambda f: (f / "events.jsonl").unlink(), "lacks events.jsonl"),
    "the manifest lost": (lambda f: (f / MANIFEST).unlink(), f"lacks {MANIFEST}"),
    "the manifest broken": (replaced(MANIFEST, b"{", b""), f"{MANIFEST}.*damaged"),
    "the key edited": (replaced(MANIFEST, b'"key": "', b'"key": "0'), "key.*changed"),
    "a newer format": (replaced(MANIFEST, b'"version": 1', b'"version": 2'), "newer"),
    "another encoding": (replaced("episodes.jsonl", b"Leeds", b"L\xe9eds"), "UTF-8"),
}
EDITS = {
    "not JSON": (replaced("notes.jsonl", b"{", b"<"), "Record 1 is not"),
    "no id": (replaced("episodes.jsonl", b'"id"', b'"di"'), "do not fit"),
    "a broken reference": (replaced("events.jsonl", b'"f_', b'"f_0'), "do not fit"),
    "an unknown action": (replaced("events.jsonl", b'"stated"', b'"x"'), "`action` of record 1"),
    "a bad time": (replaced("episodes.jsonl", b'"at": "2', b'"at": "x'), "`at` of record 1"),
    "no span": (replaced("events.jsonl", b'"span_end"', b'"x"'), "`span_end` of record 1"),
}


@pytest.mark.parametrize("fault", [*DAMAGE, *EDITS])
def test_a_damaged_export_is_named_and_changes_nothing(memory, export, sql, fault):
    edit, cause = (DAMAGE | EDITS)[fault]
    if fault in EDITS:
        without_checksums(export)
    edit(export)
    memory.resume()  # any write gives the user a row, with a key that must not be replaced
    before = sql("SELECT * FROM users")
    with pytest.raises(InputError, match=f"{cause}.*Nothing was imported"):
        memory.import_export(export)
    assert (sql("SELECT * FROM users"), sql("SELECT * FROM episodes")) == (before, [])


def test_an_edit_is_accepted_once_its_checksum_is_removed(memory, export):
    replaced("facts.jsonl", b"Skoda", b"Volvo")(export)
    without_checksums(export)
    memory.import_export(export)
    assert fact_with(memory, "Volvo").locked


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_zip_restores_whole_or_not_at_all(memory, original, tmp_path, data):
    path = tmp_path / "export.zip"
    shutil.make_archive(tmp_path / "export", "zip", original[0])
    held = bytearray(path.read_bytes())
    held[int(data.draw(st.floats(0, 0.999)) * len(held))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(held)
    user = memory.scoped(f"user {len(memory.users())}")
    try:
        assert user.import_export(path).added == 12
    except InputError:
        assert user.user not in memory.users()


def test_a_zip_that_expands_without_bound_is_refused(memory, export, tmp_path):
    for method, cause in ((zipfile.ZIP_DEFLATED, "expands"), (zipfile.ZIP_BZIP2, "deflated")):
        with zipfile.ZipFile(tmp_path / "bomb.zip", "w", method) as bomb:
            bomb.write(export / MANIFEST, MANIFEST)
            bomb.writestr("episodes.jsonl", "\n" * (11_000_000 if cause == "expands" else 9))
        with pytest.raises(InputError, match=cause):
            memory.import_export(tmp_path / "bomb.zip")


def test_an_export_is_never_half_applied_or_silently_ignored(memory, export, tmp_path):
    memory.scoped("busy").add("Hello")
    with pytest.raises(InputError, match="already has another"):
        memory.scoped("busy").import_export(export)
    with pytest.raises(InputError, match="every space"):
        memory.scoped(space="home").import_export(export)
    laptop = memory.scoped("laptop")
    for each in (memory, laptop):
        each.import_export(export)
    laptop.erase(fact_with(laptop, "Leeds").id)
    with pytest.raises(InputError, match="already has another"):
        memory.import_export(laptop.export(tmp_path / "later"))


def test_nothing_is_overwritten(memory, export):
    before = {file: file.read_bytes() for file in export.iterdir()}
    for verb, target in ((memory.export, export), (memory.backup, export / MANIFEST)):
        with pytest.raises(InputError, match="already exists"):
            verb(target)
    assert {file: file.read_bytes() for file in export.iterdir()} == before


def test_a_backup_and_an_export_while_a_server_writes(own_store, tmp_path):
    acknowledged, writing, done = [], threading.Semaphore(0), threading.Event()

    def write(client):
        while not done.is_set():
            pair = [{"role": "tool", "content": f"entry {len(acknowledged)}"}] * 2
            acknowledged.append(client.post("/api/messages", json={"messages": pair}).status_code)
            writing.release()

    with Memory() as theirs, served(theirs) as client, Memory() as memory:
        writer = threading.Thread(target=write, args=[client])
        writer.start()
        try:
            for n in range(4):
                assert writing.acquire(timeout=60)
                least = 2 * len(acknowledged)
                backup = memory.backup(tmp_path / f"{n}.db")
                assert stat.S_IMODE(backup.stat().st_mode) == 0o600
                export = memory.export(tmp_path / f"{n}")
                with Memory(backup) as copy:
                    assert all(check.ok for check in copy.doctor())
                    counts = copy.backlog().unindexed, copy.scoped("b").import_export(export).added
                assert all(count >= least and count % 2 == 0 for count in counts)
        finally:
            done.set()
            writer.join()
    assert set(acknowledged) == {200}
