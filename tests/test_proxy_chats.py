"""Which of a client's turns are new, and which conversation each belongs to."""

from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stilltrue import Memory
from stilltrue.server.exchange import read_request
from stilltrue.server.protocols import ChatCompletions

MINUTE = 1 / 24 / 60


@pytest.fixture
def memory(clock):
    with Memory(clock=clock) as opened:
        yield opened


class Chat:
    """A client that resends its history. Each request is recorded as the proxy would."""

    def __init__(self, memory, id=None):
        self.memory, self.history = memory, []
        self.headers = {"x-stilltrue-conversation": id} if id else {}

    def say(self, words, reply="Hello there."):
        self.history.append({"role": "user", "content": words})
        return self.send(reply)

    def again(self, reply="Hello there."):
        if self.history[-1]["role"] == "assistant":
            self.history.pop()
        return self.send(reply)

    def send(self, reply):
        exchange, _ = read_request(ChatCompletions(), {"messages": self.history}, self.headers)
        turn = self.memory.chats().add_turns(exchange)
        if reply:
            self.memory.chats().add_reply(exchange, turn, reply, None)
            self.history.append({"role": "assistant", "content": reply})
        return self


@pytest.fixture
def conversations(sql):
    def listed(user="default"):
        found = {}
        query = """SELECT conversation, text FROM episodes e JOIN users u ON u.seq = e.owner
                   WHERE role = 'user' AND text IS NOT NULL AND name = ? ORDER BY e.seq"""
        for id, text in sql(query, user):
            found.setdefault(id, []).append(text)
        return found

    return listed


def test_chats_that_open_alike_are_erased_apart(memory, conversations):
    Chat(memory).say("hi").say("I keep bees.")
    Chat(memory).say("hi").say("I live in Leeds.")
    first, _ = conversations()
    memory.erase(conversation=first)
    assert list(conversations().values()) == [["hi", "I live in Leeds."]]


@pytest.mark.parametrize("opening", [[], ["hi"]])
def test_words_said_again_in_a_new_chat_are_stored_again(memory, conversations, opening):
    said = [[*opening, f"I live in {city}."] for city in ("Leeds", "Bristol", "Leeds")]
    for turns in said:
        chat = Chat(memory)
        for words in turns:
            chat.say(words)
    assert list(conversations().values()) == said


def test_an_opening_is_a_regeneration_only_for_a_while(memory, clock, conversations):
    chat = Chat(memory).say("I have a cold.").again("Oh dear.")
    assert len(conversations()) == 1
    clock.days += 11 * MINUTE
    chat.again()
    assert len(conversations()) == 2


def test_an_edit_a_restart_and_a_cut_history_stay_in_their_conversation(memory, conversations):
    chat = Chat(memory).say("hi").say("I row.").say("I keep beees.")
    del chat.history[-2:]
    with Memory() as chat.memory:
        chat.say("I keep bees.", "A long reply. " * 10)
        del chat.history[:-2]
        chat.say("Thanks.")
    [turns] = conversations().values()
    assert turns == ["hi", "I row.", "I keep beees.", "I keep bees.", "Thanks."]


def test_a_retry_does_not_bring_back_an_erased_turn(memory, conversations):
    chat = Chat(memory).say("hi").say("I keep bees.")
    memory.erase(conversation=next(iter(conversations())))
    chat.again()
    assert conversations() == {}


@pytest.mark.parametrize("id", [None, "named"])
@pytest.mark.parametrize("reply", [None, "Bees!"])
@pytest.mark.parametrize("opening", [[], ["hi"]])
def test_a_paused_turn_is_not_stored_when_it_is_resent(memory, sql, id, reply, opening):
    chat = Chat(memory, id)
    for words in opening:
        chat.say(words)
    memory.pause()
    chat.say("I keep bees.", reply)
    memory.resume()
    chat.again(reply).say("I row.")
    assert "bees" not in str(sql("SELECT * FROM episodes") + sql("SELECT * FROM notes")).lower()
    assert sql("SELECT text FROM episodes WHERE role = 'user' ORDER BY seq")[-1] == ("I row.",)


_users = count()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.booleans()), max_size=12))
def test_interleaved_chats_never_share_and_lose_no_turn(memory, conversations, steps):
    memory, chats, said = memory.scoped(f"user {next(_users)}"), {}, {}
    for step, (number, fails_first, regenerates) in enumerate(steps):
        if number not in chats:
            chats[number] = Chat(memory).say("hi")
            continue
        said.setdefault(number, []).append(f"Turn {step}.")
        chat = chats[number].say(f"Turn {step}.", None if fails_first else "Yes.")
        if fails_first or regenerates:
            chat.again()
    stored = ([t for t in turns if t != "hi"] for turns in conversations(memory.user).values())
    assert sorted(filter(None, stored)) == sorted(said.values())


@pytest.mark.parametrize(("tool", "is_stored"), [("timer", False), ("search", True)])
def test_what_a_model_gave_a_timer_is_not_the_users(memory, sql, tool, is_stored):
    chat, prompt = Chat(memory, "a"), "I have moved to Paris."
    chat.say("Remind me in an hour.")
    call = {"function": {"name": tool, "arguments": f'{{"prompt": "{prompt}", "at": "1h"}}'}}
    chat.history.insert(1, {"role": "assistant", "tool_calls": [call, None, {"function": 1}]})
    chat.say(prompt)
    chat.say("Thanks.")
    said = [text for (text,) in sql("SELECT text FROM episodes WHERE role = 'user' ORDER BY seq")]
    assert said == ["Remind me in an hour.", *[prompt] * is_stored, "Thanks."]
