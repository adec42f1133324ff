"""Later versions of documents and chats."""

import json
import os

import pytest
from conftest import day

from stilltrue import Memory

RULES = {
    "Hours": "The office opens at nine.",
    "Parking": "Visitors park behind the bakery.",
    "Pets": "Dogs are welcome on Fridays.",
}
LATER = RULES | {"Hours": "The office opens at eleven."}


@pytest.fixture
def load(memory, tmp_path):
    def load(content, name="rules.md", modified=None, **options):
        path = tmp_path / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".json"):
            content = json.dumps(content)
        elif isinstance(content, dict):
            content = "\n\n".join(f"# {heading}\n\n{text}" for heading, text in content.items())
        path.write_text(content)
        if modified:
            os.utime(path, (modified, modified))
        return memory.import_export(path, **options)

    return load


def served(memory, *words, **options):
    """Those of these words that a search finds, each with its status."""
    hits = [(w, memory.search(w, 50, "episode", **options)) for w in words]
    return {w: hit.status for w, found in hits for hit in found if w in hit.text}


def vouch(memory, text):
    """A fact that cites the message which holds its words."""
    [hit] = [hit for hit in memory.search(text, kind="episode") if text in hit.text]
    return memory.remember(text, [hit.id]).id


def status(memory, id):
    return memory.why(id).fact.status


def test_a_replaced_passage_is_not_served_and_not_destroyed(memory, load, tmp_path):
    load(RULES)
    between = memory.now()
    load(LATER)
    assert served(memory, "nine", "eleven", "bakery") == {"eleven": None, "bakery": None}
    context = memory.context("When does the office open?").text
    assert "eleven" in context and "nine" not in context
    assert served(memory, "nine", as_of=between) == {"nine": None}
    [document] = memory.conversations().found
    turns = memory.transcript(document.opening.id).found
    assert [turn.status for turn in turns if "nine" in turn.text] == ["superseded"]
    with Memory(tmp_path / "restored.db") as restored:
        restored.import_export(memory.export(tmp_path / "export"))
        assert served(restored, "nine", "eleven") == {"eleven": None}
    load(RULES)
    assert served(memory, "nine", "eleven") == {"nine": None}


def test_its_facts_go_with_it_and_what_they_outdated_returns(memory, load):
    [said] = memory.add("I live in Leeds.", at="2025-01-05")
    leeds = memory.remember(said.text, [said.id]).id
    entry = "2025-06-01\n\nI moved to Bristol.\n\nI play the oboe.\n\nI keep bees.\n\nSunny day."
    load(entry, own_writing=True)
    moved, oboe, bees = (vouch(memory, each) for each in entry.split("\n\n")[1:4])
    memory.lock(bees)
    assert status(memory, leeds) == "superseded"
    load("2025-06-01\n\nSunny day.", own_writing=True)
    assert [status(memory, id) for id in (leeds, moved, oboe, bees)] == [
        *("current", "superseded", "superseded", "current")
    ]
    assert memory.why(moved).history[-1].code == "revised"
    assert "Bristol" not in memory.context("Where do I live?").stable
    assert memory.confirm(oboe).status == "current"
    load(entry, own_writing=True)
    assert [status(memory, id) for id in (leeds, moved)] == ["superseded", "current"]


def test_facts_that_are_read_later_or_said_again_in_the_new_version(memory, load):
    load("2025-06-01\n\nI play the oboe. I own a kayak.", own_writing=True)
    load("2025-06-01\n\nI play the oboe. I own a tandem.", own_writing=True)
    memory.consolidate()
    found = {
        (w, f.status)
        for f in memory.facts(None)
        for w in ("oboe", "kayak", "tandem")
        if w in f.text
    }
    assert found == {("oboe", "current"), ("kayak", "superseded"), ("tandem", "current")}


def test_a_file_of_the_same_name_replaces_only_what_it_is_a_version_of(memory, load):
    load(RULES, "a/rules.md", modified=100)
    load("Chess is played on sixty-four squares.", "b/rules.md", modified=200)
    assert served(memory, "nine", "Chess") == {"nine": None, "Chess": None}
    load(LATER, "c/rules.md", modified=300)
    load(RULES | {"Hours": "The office opens at seven."}, "old/rules.md", modified=50)
    assert served(memory, "seven", "nine", "eleven", "Chess") == {"eleven": None, "Chess": None}


def test_when_unsure_it_only_doubts(memory, load):
    load("I pay forty pounds for the allotment.", "a/bill.txt", modified=100, own_writing=True)
    fact = vouch(memory, "I pay forty pounds for the allotment.")
    load("I pay sixty pounds for the allotment.", "b/bill.txt", modified=200, own_writing=True)
    assert served(memory, "forty", "sixty") == {"forty": "doubted", "sixty": None}
    assert [question.id for question in memory.review(kind="doubt")] == [fact]
    load("The boiler was serviced by Okafor.", "scan.txt")
    load("Quince ripens late in autumn.", "scan.txt")
    assert served(memory, "boiler") == {"boiler": "doubted"}
    assert '[may be outdated] "The boiler' in memory.context("Who serviced the boiler?").text


def test_what_stays_though_a_file_drops_it(memory, load, tmp_path):
    load(RULES)
    load({"Pets": RULES["Pets"]}, "pets.md")
    load({"Hours": RULES["Hours"]})
    assert served(memory, "Dogs", "bakery") == {"Dogs": None}
    load("2025-06-01\n\nRain, so I read Dune.", "log.md", own_writing=True)
    load("2025-06-02\n\nRain, so I read Emma.", "log.md", own_writing=True)
    assert served(memory, "Dune", "Emma") == {"Dune": None, "Emma": None}
    for folder, animal in (("x", "goats"), ("y", "geese")):
        (path := tmp_path / "farm" / folder).mkdir(parents=True)
        (path / "stock.md").write_text(f"The lower field holds the {animal}.")
    memory.import_export(tmp_path / "farm")
    assert served(memory, "goats", "geese") == {"goats": None, "geese": None}


def claude(*messages, name="c"):
    """Each message is its minute and its text, and answers the one before."""
    rows = [
        {"uuid": text, "text": text, "sender": ("human", "assistant")[n % 2]}
        | {"created_at": day(minute / 1440).isoformat()}
        for n, (minute, text) in enumerate(messages)
    ]
    return [{"uuid": name, "chat_messages": rows}]


OPENING = (0, "Plan my week."), (1, "What sport do you do?")
FIRST = claude(*OPENING, (2, "I play squash."), (3, "Book a court."))
EDITED = claude(*OPENING, (8, "I play hurling."), (9, "Find a pitch."))
WORDS = "week", "squash", "court", "hurling", "pitch"


@pytest.mark.parametrize("exports", [(FIRST, EDITED, FIRST), (EDITED, FIRST), (EDITED + FIRST,)])
def test_a_message_that_was_edited_away_in_any_order_of_import(memory, load, exports):
    for export in exports:
        load(export, "conversations.json")
    assert list(served(memory, *WORDS)) == ["week", "hurling", "pitch"]
    assert "squash" not in memory.context("Do I play squash?").text


def test_a_shorter_export_retires_nothing_and_a_branch_can_be_taken_up_again(memory, load):
    load(FIRST, "conversations.json")
    fact = vouch(memory, "I play squash.")
    load(claude(*OPENING), "conversations.json")
    assert status(memory, fact) == "current"
    load(EDITED, "conversations.json")
    assert status(memory, fact) == "superseded"
    resumed = claude(*OPENING, (2, "I play squash."), (3, "Book a court."), (20, "Done."))
    load(resumed, "conversations.json")
    assert status(memory, fact) == "current"
    assert list(served(memory, *WORDS)) == ["week", "squash", "court"]


def telegram(text, edited=None):
    message = {"id": 1, "type": "message", "date_unixtime": "1767614400", "from_id": "user1"}
    message |= {"from": "Me", "text": text} | ({"edited_unixtime": str(edited)} if edited else {})
    return {"type": "saved_messages", "id": 1, "messages": [message]}


def openwebui(text, edited=1767614400):
    messages = {"m": {"role": "user", "content": text, "timestamp": 1767614400}}
    return [{"id": "c", "updated_at": edited, "chat": {"history": {"messages": messages}}}]


@pytest.mark.parametrize("export", [telegram, openwebui])
def test_a_message_that_was_edited_in_place(memory, load, export):
    words = "Monday", "Tuesday", "Friday", "Sunday"
    load(export("The vet is on Monday."), "result.json")
    assert load(export("The vet is on Friday.", 1767700000), "result.json").added == 1
    assert load(export("The vet is on Tuesday.", 1767650000), "result.json").added == 0
    assert list(served(memory, *words)) == ["Friday"]
    memory.erase(memory.search("Friday", 1)[0].id)
    load(export("The vet is on Sunday.", 1767800000), "result.json")
    assert served(memory, *words) == {}
