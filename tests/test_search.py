import pytest
from conftest import day, tell

from stilltrue import InputError, Memory

SMALL_TALK = [f"Can you explain exercise {number} again?" for number in range(40)]


def test_found_by_word_before_any_vector_exists(memory):
    wanted, *_ = memory.add(["The boiler is a Vaillant ecoTEC.", *SMALL_TALK])
    assert memory.search("vaillant", k=1)[0].id == wanted.id
    assert memory.backlog().unindexed > 0


def test_found_by_meaning(memory):
    wanted, *_ = memory.add(["My labrador ate a sock.", *SMALL_TALK])
    memory.index()
    assert memory.search("dog swallowed clothing", k=1)[0].id == wanted.id


@pytest.mark.parametrize(
    ("text", "query"),
    [("私は東京に住んでいます。", "東京"), ("我养了两只猫。", "猫"), ("Живу в Казани", "казани")],
)
def test_other_scripts_are_searchable(memory, text, query):
    wanted, *_ = memory.add([text, "今天天气很好。", *SMALL_TALK])
    memory.index()
    assert memory.search(query, k=1)[0].id == wanted.id


def test_the_speaker_and_the_date_count(memory):
    said = [("Ana", 0, "I baked bread."), ("Ben", 0, "I baked rolls."), ("Ben", 70, "I baked pie.")]
    for name, number, text in said:
        memory.add({"role": "user", "name": name, "content": text}, at=day(number))
    assert "bread" in memory.search("What did Ana bake?")[0].text
    assert "rolls" in memory.search("What did Ben bake in January 2026?")[0].text
    assert "pie" in memory.search("What did Ben bake in March 2026?")[0].text


def test_as_of_gives_what_was_true_then(memory):
    tell(memory, "I live in Leeds.", "I moved to Bristol.", gap=100)

    def home(**when):
        return [hit.text for hit in memory.search("where I live", kind="fact", **when)]

    assert home() == home(as_of=day(150)) == ["I moved to Bristol."]
    assert home(as_of=day(50)) == ["I live in Leeds."]
    assert home(as_of=day(-50)) == []


def test_known_at_gives_what_had_been_learned():
    now = day(300)
    with Memory(clock=lambda: now) as memory:
        tell(memory, "I live in Leeds.")
        now = day(400)
        memory.add("I moved to Bristol.", at=day(100))
        memory.consolidate()
        hits = memory.search("home", known_at=day(350))
        assert [hit.text for hit in hits] == ["I live in Leeds."]


def test_a_remote_fact_still_goes_before_the_turn_that_it_was_written_from(memory):
    tell(memory, "Guess what, I'm a beekeeper!")
    assert memory.search("taxes", kind="fact")[0].score < 0.3
    assert [hit.kind for hit in memory.search("taxes")] == ["fact", "episode"]


def test_the_same_words_come_back_once(memory):
    tell(memory, "I play the oboe.", "I play the oboe.")
    assert len(memory.search("oboe")) == 1


@pytest.mark.parametrize("query", ['oboe" OR "', "oboe NEAR( *", "oboe'; DROP TABLE facts; --"])
def test_a_query_stays_text(memory, query):
    wanted, *_ = memory.add(["I play the oboe.", *SMALL_TALK])
    assert memory.search(query)[0].id == wanted.id


@pytest.mark.parametrize("options", [{"k": -1}, {"kind": "facts"}, {"as_of": "then"}])
def test_bad_options_are_named(memory, options):
    with pytest.raises(InputError, match=next(iter(options))):
        memory.search("x", **options)


def test_a_remote_fact_does_not_come_before_the_exact_message(memory):
    tell(memory, "I keep bees on the roof.", "我住在成都。")
    assert memory.search("成都")[0].text == "我住在成都。"
    assert memory.search("bees")[0].kind == "fact"
