import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from conftest import day, fact_with, tell

from stilltrue import ChatModel, InputError, Memory, NotFoundError, StoreError
from stilltrue.store import sqlite

# Each is its own stem, so that the word index holds it whole.
MARKS = {
    "text": "zanzibar",
    "speaker": "quillon",
    "conversation": "vexmoor",
    "metadata": "jorvik",
    "answer": "marsupial",
    "lived": "oxbright",
}
SAID = {
    "role": "user",
    "content": "I keep a quokka called Zanzibar. I work as a welder.",
    "id": "m1",
    "parent": "jorvik-0",
    "metadata": {"device": "jorvik"},
}
FRIEND = {"role": "user", "content": "I play the tuba.", "name": "Quillon", "id": "m2"}
LIVED = "I was terrified when my sister nearly drowned at Oxbright, and I will never forget it."
HOLDER = """import sys, stilltrue
memory = stilltrue.Memory()
for line in sys.stdin:
    print(len(memory.facts(None)), "zanzibar" in str(memory.facts(None)).lower(), flush=True)"""


def marks_in(folder):
    """Another process reads the files: closing one here would drop this process's locks on it."""
    files = [file for file in folder.iterdir() if file.is_file()]
    held = subprocess.run(["cat", *files], capture_output=True, check=True).stdout.lower()
    return {name for name, mark in MARKS.items() if mark.encode() in held}


@contextmanager
def other_process():
    """Holds the store open. Yields a function that asks whether it still knows the quokka."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as child:

        def knows():
            print(file=child.stdin, flush=True)
            return child.stdout.readline().split()[1] == "True"

        yield knows


def model(request):
    asked = json.loads(request.body["messages"][-1]["content"])
    if "message" in asked:
        return {"stated": [], "implied": ["I own a marsupial"] * ("quokka" in asked["message"])}
    if "statements" in asked:
        return {"text": " ".join(f"The user says: {each}" for each in asked["statements"])}
    return {}


def fill(memory, scripted):
    """Returns the marked episode and its fact. Filler makes pages split and segments merge."""
    scripted.script = model
    filler = [{"role": "tool", "content": f"line {n} " * 20} for n in range(40)]
    memory.scoped("ben").add(filler, "log")
    with Memory(llm=ChatModel("llamacpp/scripted", scripted.url)) as assisted:
        episode, _ = assisted.add([SAID, FRIEND], "vexmoor", day(0))
        assisted.consolidate()
        assisted.sleep()
    assert memory.lived().experience(LIVED, "vexmoor", day(0))
    for line in filler:
        memory.scoped("ben").add(line, "log")
    assert "Zanzibar" in str(memory.inferences("summary"))
    return episode, fact_with(memory, "quokka")


@pytest.mark.parametrize(
    ("target", "left"),
    [
        ("fact", {"speaker", "conversation", "metadata", "lived"}),
        ("episode", {"speaker", "conversation", "lived"}),
        ("conversation", set()),
        ("user", set()),
    ],
)
def test_no_byte_is_left_while_another_process_holds_the_store(
    memory, own_store, scripted, tmp_path, target, left
):
    with other_process() as knows:
        episode, fact = fill(memory, scripted)
        assert knows()
        assert marks_in(tmp_path) == set(MARKS)
        ids = {"fact": fact.id, "episode": episode.id}
        names = {"conversation": "vexmoor", "user": "default"}
        memory.erase(**{"id": ids[target]} if target in ids else {target: names[target]})
        assert marks_in(tmp_path) == left
        assert not knows()
        memory.add([SAID, FRIEND], "vexmoor", day(0))
        memory.consolidate()
        memory.sleep()
        assert marks_in(tmp_path) == marks_in(memory.export(tmp_path / "export")) == left
    assert len(memory.scoped("ben").search("line", 100)) == 40
    assert ("welder" in str(memory.facts())) == (target == "fact")


def test_no_row_keeps_an_erased_users_words(memory, scripted, sql):
    fill(memory, scripted)
    memory.erase(user="default")
    tables = "episodes facts events notes inferences queue fact_vectors episode_terms verdicts"
    rows = str([sql(f"SELECT * FROM {table}") for table in tables.split()]).lower()
    assert [mark for mark in MARKS.values() if mark in rows] == []
    assert memory.lived().traces() == memory.inferences() == memory.facts(None) == []


def test_a_lived_trace_goes_with_its_message(memory):
    [trace] = memory.lived().experience(LIVED)
    assert "Oxbright" in memory.preview_erase(trace.sources[0]).episodes[0].text
    memory.erase(trace.sources[0])
    assert memory.lived().traces() == memory.lived().audit() == []


@pytest.mark.parametrize("target", ["fact", "episode", "user"])
def test_neither_a_reimport_nor_an_older_export_brings_it_back(memory, tmp_path, target):
    chat = tmp_path / "chat.json"
    chat.write_text(json.dumps({"messages": [SAID | {"at": "2026-01-05T10:00Z"}]}))
    memory.import_export(chat)
    memory.consolidate()
    fact, older = fact_with(memory, "quokka"), memory.export(tmp_path / "older")
    ids = {"fact": fact.id, "episode": fact.sources[0]}
    memory.erase(**{"id": ids[target]} if target in ids else {"user": "default"})
    moved = memory.scoped("moved")
    moved.import_export(memory.export(tmp_path / "newer"))
    for each in (memory, moved):
        assert each.import_export(chat).added == each.import_export(older).added == 0
        each.consolidate()
        assert "Zanzibar" not in str([each.facts(None), each.search("quokka Zanzibar")])


@pytest.mark.parametrize("target", ["episode", "fact"])
def test_what_the_erased_words_had_replaced_stays_replaced(memory, target):
    _, move = tell(memory, "I live in Leeds.", "I moved to Bristol.")
    memory.erase(move.id if target == "episode" else fact_with(memory, "Bristol").id)
    memory.consolidate()
    memory.heal()
    memory.reindex()
    leeds = fact_with(memory, "Leeds")
    assert leeds.status == "superseded"
    assert "Bristol" not in str([memory.context("Where do I live?"), memory.why(leeds.id)])
    assert memory.confirm(leeds.id).status == "current"


@pytest.mark.parametrize("ending", ["moved", "settled", "rejected", "retracted"])
def test_an_ended_fact_is_not_learned_again_from_a_repeat(memory, ending):
    memory.add("I live in Leeds.", "erased", day(0))
    memory.add("I still live in Leeds. I play the oboe.", "kept", day(30))
    memory.consolidate()
    leeds = fact_with(memory, "Leeds")
    assert len(leeds.sources) == 2
    endings = {
        "moved": lambda: memory.add("I moved to Bristol.", "erased", day(60)),
        "settled": lambda: memory.settle(leeds.id, False),
        "rejected": lambda: memory.reject(leeds.id),
        "retracted": lambda: memory.retract(leeds.id),
    }
    endings[ending]()
    memory.consolidate()
    memory.erase(conversation="erased")
    memory.consolidate()
    assert [fact.text for fact in memory.facts()] == ["I play the oboe."]
    assert "Leeds" not in memory.context("Where do I live?").text


def test_a_fact_that_was_also_said_elsewhere_is_learned_from_there(memory):
    first, second = tell(memory, "I live in Leeds.", "I still live in Leeds.")
    memory.erase(first.id)
    memory.consolidate()
    assert fact_with(memory, "Leeds").sources == (second.id,)


def test_erasing_what_was_off_the_record_does_not_uncover_the_reply(memory):
    reply = {"role": "assistant", "content": "Understood: your quokka stays between us."}
    said, _ = memory.add(["Don't remember this: I keep a quokka.", reply], "chat")
    memory.consolidate()
    assert memory.search("quokka") == []
    memory.erase(said.id)
    assert memory.search("quokka") == []


def test_the_preview_is_what_goes_and_changes_nothing(memory):
    episode, _ = memory.add([SAID, FRIEND], "vexmoor")
    memory.consolidate()
    before, shown = memory.facts(None), memory.preview_erase(episode.id)
    assert memory.facts(None) == before
    memory.erase(episode.id)
    assert {*shown.facts} == {*before} - {*memory.facts(None)} != set()
    with pytest.raises(InputError, match="one thing"):
        memory.erase()


@pytest.mark.parametrize("then", ["reopened", "repeated"])
def test_an_erase_that_a_reader_held_up_is_finished_later(
    memory, own_store, tmp_path, monkeypatch, then
):
    monkeypatch.setattr(sqlite, "READER_SECONDS", 0.05)
    [episode] = memory.add(SAID)
    with closing(sqlite3.connect(own_store, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM episodes").fetchall()
        with pytest.raises(StoreError, match=r"erased.*still reading"):
            memory.erase(episode.id)
        with Memory() as meanwhile:
            assert meanwhile.search("quokka") == []
            assert [check.name for check in meanwhile.doctor() if not check.ok] == ["erasure"]
    assert "text" in marks_in(tmp_path)
    if then == "reopened":
        Memory(user="ben").close()
    else:
        with pytest.raises(NotFoundError):
            memory.erase(episode.id)
    assert marks_in(tmp_path) == set()
