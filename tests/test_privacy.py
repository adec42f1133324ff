import pytest
from conftest import day, fact_with, tell

from stilltrue import InputError, NotFoundError, StoreError


def everything(memory, query):
    hits = memory.search(query) + memory.search(query, kind="episode")
    return " ".join([memory.context(query).text, *(each.text for each in hits + memory.facts())])


@pytest.mark.parametrize(
    ("message", "secret"),
    [
        ("My wifi password is hunter2moon, and I live in Cork.", "hunter2moon"),
        ("I use the key sk-proj-Ab12Cd34Ef56Gh78Ij90 for my bot.", "Ab12Cd34"),
        ("my db is postgres://ana:s3cretpw@db.example/app", "s3cretpw"),
    ],
)
def test_secrets_reach_nothing(memory, message, secret):
    memory.add(message)
    assert secret not in everything(memory, message)
    memory.consolidate()
    assert secret not in everything(memory, message)
    with pytest.raises(InputError, match="password"):
        memory.remember(message)


@pytest.mark.parametrize(
    "messages",
    [
        ["Don't remember this: I'm interviewing at Stripe."],
        ["Off the record, I'm interviewing at Stripe."],
        ["I'm interviewing at Stripe.", "Please forget what I just said."],
        [
            "I'm interviewing at Stripe, but please don't save this.",
            {"role": "assistant", "content": "Good luck interviewing at Stripe!"},
        ],
    ],
)
def test_dont_remember_this(memory, messages):
    memory.add(messages, "chat")
    assert "Stripe" not in everything(memory, "interviewing at Stripe")
    memory.consolidate()
    assert "Stripe" not in everything(memory, "interviewing at Stripe")


def test_a_pause_stores_nothing(memory):
    memory.pause()
    assert len(memory.add("I collect stamps.")) == 1
    memory.resume()
    tell(memory, "I collect coins.")
    assert "stamps" not in everything(memory, "collect stamps")
    assert fact_with(memory, "coins")


def test_an_excluded_topic(memory):
    tell(memory, "I have type 2 diabetes.")
    memory.exclude("health")
    tell(memory, "I was diagnosed with asthma. I play the oboe.")
    text = everything(memory, "diabetes asthma oboe")
    assert "oboe" in text and "diabetes" not in text and "asthma" not in text


@pytest.mark.parametrize("consolidated", [True, False])
def test_sensitive_facts_appear_only_when_relevant(memory, consolidated):
    memory.add(["I take sertraline for depression.", "I'm $40,000 in debt.", "I code in Rust."])
    if consolidated:
        memory.consolidate()
    text = memory.context("Help me name a variable").text
    assert "Rust" in text and "sertraline" not in text and "debt" not in text
    assert "sertraline" in memory.context("Can I drink wine with my medication?").text
    assert "debt" in memory.context("Help me make a monthly budget").text


def test_what_is_said_in_a_space_stays_there(memory):
    tell(memory, "I live in Leeds.")
    work = memory.scoped(space="work")
    work.add(["Our project runs on Kafka.", "I moved to Bristol."], at=day(50))
    for _ in ("pending", "consolidated"):
        for outside in (memory, memory.scoped(space="home")):
            text = everything(outside, "Kafka Bristol Leeds")
            assert "Leeds" in text and "Kafka" not in text and "Bristol" not in text
        assert "Kafka" in work.context("project").text
        memory.consolidate()
    assert fact_with(work, "Leeds").status == "superseded"
    assert fact_with(memory, "Leeds").status == "current"


def stored_bytes(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir()).lower()


@pytest.mark.parametrize("target", ["episode", "fact", "conversation", "user"])
def test_erasing_leaves_no_trace_and_blocks_a_repeat(memory, own_store, target):
    message = {"role": "user", "content": "I keep a quokka called Zanzibar.", "id": "m1"}
    [episode] = memory.add(message, "pets")
    memory.scoped(user="ben").remember("I play the oboe")
    memory.consolidate()
    fact = fact_with(memory, "quokka")
    assert b"zanzibar" in stored_bytes(own_store)
    targets = {"episode": episode.id, "fact": fact.id, "conversation": "pets", "user": "default"}
    memory.erase(**{target if target in ("conversation", "user") else "id": targets[target]})
    memory.add(message, "pets")
    memory.consolidate()
    assert b"zanzibar" not in stored_bytes(own_store)
    assert "quokka" not in everything(memory, "quokka")
    assert fact_with(memory.scoped(user="ben"), "oboe")
    with pytest.raises(NotFoundError):
        memory.why(fact.id)


def test_a_rejected_fact_returns_only_when_said_anew(memory):
    [episode] = tell(memory, "I play the oboe.")
    memory.reject(fact_with(memory, "oboe").id)
    memory.add("I play the oboe.", at=day(-30))
    memory.consolidate()
    with pytest.raises(InputError, match="rejected"):
        memory.remember("I play the oboe", [episode.id])
    assert "oboe" not in everything(memory, "oboe")
    memory.add("I play the oboe.")
    memory.consolidate()
    assert [fact.text for fact in memory.facts()] == ["I play the oboe."]


def test_the_database_enforces_a_rejection(memory, sql):
    memory.reject(memory.remember("I play the oboe").id)
    copy = """INSERT INTO facts (id, owner, basis, author, said_at, learned_at, digest)
              SELECT 'f_2', owner, basis, author, said_at, learned_at, digest FROM facts"""
    with pytest.raises(StoreError, match="rejected"):
        sql(copy)


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ("Please forget that I live in Leeds.", "rejected"),
        ("Don't forget that I live in Leeds.", "current"),
        ("Forget about my last question.", "current"),
    ],
)
def test_forgetting_a_named_fact(memory, request_, status):
    tell(memory, "I live in Leeds.", "Thanks!", request_)
    assert fact_with(memory, "Leeds").status == status


def test_a_correction_made_in_a_space_stays_in_it(memory):
    shared = memory.lock(memory.remember("I play the oboe").id)
    work = memory.scoped(space="work")
    work.correct(shared.id, "I play the tuba")
    assert [(fact.text, fact.locked) for fact in work.facts()] == [("I play the tuba", True)]
    assert memory.facts(None) == [shared]


def test_a_lone_sensitive_fact_stays_out_of_unrelated_contexts(memory):
    for text in ("I was in prison for two years.", "I owe 40,000 on credit cards."):
        memory.remember(text)
    for request in ("Suggest a name for a font", "Write a regex for ISO dates"):
        assert not memory.context(request).sources
