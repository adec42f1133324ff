"""Turns with the facts that they give: written conversations, and labels on others' turns."""

import gzip
import hashlib
import json
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import corpus
import public

from stilltrue.models.exchange import Exchange
from stilltrue.records import Bounds
from stilltrue.text.grounding import added_terms, cited, passages, ungrounded
from stilltrue.text.statements import own_sentence, speaks_of_oneself

SET_ASIDE = 150  # ShareGPT chats, the first by the hash of their id, which nothing is trained on
_WORD = re.compile(r"\w+")
_COPIED = re.compile(r"([@^])(\d+)")


@dataclass(frozen=True)
class Turn:
    exchange: Exchange
    facts: tuple[str, ...]
    source: str

    @property
    def key(self) -> str:
        return corpus.key(f"{self.exchange.asked} {self.exchange.turn}")

    @property
    def held_out(self) -> bool:
        first = self.exchange.opening or self.exchange.earlier or self.exchange.turn
        return self.source == "tuning" or corpus.held_out(first)

    def telling(self) -> list[Bounds]:
        """The passages that give its facts. Where none shares a word, as in "yes", the first."""
        text, every = self.exchange.turn, self.exchange.passages
        starts = [start for fact in self.facts for start, _ in cited(fact, text, every)]
        found = [(a, b) for a, b in every if any(a <= start < b for start in starts)]
        return found or every[: bool(self.facts)]

    def tempting(self) -> list[Bounds]:
        """Those passages, or if it gives no fact, one that might be taken for one."""
        text, every = self.exchange.turn, self.exchange.passages
        personal = [(start, end) for start, end in every if speaks_of_oneself(text[start:end])]
        return self.telling() or random.sample(personal or every, 1)


def exchanges_of(messages: Sequence[tuple[str, str]]) -> Iterator[tuple[int, Exchange]]:
    """Each user turn's place among these roles and texts, and its exchange."""
    own: list[str] = []
    for place, (role, text) in enumerate(messages):
        if role == "user":
            asked = messages[place - 1][1] if place and messages[place - 1][0] != "user" else ""
            yield place, Exchange(text, asked, "".join(own[-1:]), own[0] if own[1:] else "")
            own.append(text)


def written() -> list[Turn]:
    found = []
    for path in sorted((corpus.ROOT / "exchanges").glob("*.txt")):
        for block in path.read_text(encoding="utf-8").split("\n\n"):
            messages, facts = [], {}
            for line in filter(None, block.splitlines()):
                mark, _, text = line.partition(" ")
                if mark == ">":
                    facts[len(messages) - 1] = tuple(text.strip().split(" | "))
                else:
                    corpus.require(mark in ("U:", "A:"), path, line)
                    role = "user" if mark == "U:" else "assistant"
                    messages.append((role, text.replace("\\n", "\n")))
            kind = path.stem.partition("-")[0]
            found += [Turn(e, facts.get(place, ()), kind) for place, e in exchanges_of(messages)]
    return found


def _chats(data: Path) -> list[list[tuple[str, str]]]:
    """ShareGPT's roles and texts, the chats that are set aside first."""
    with gzip.open(data / "sharegpt/chats.jsonl.gz", "rt", encoding="utf-8") as lines:
        chats = [json.loads(line) for line in lines]
    chats.sort(key=lambda chat: hashlib.sha256(chat["id"].encode()).hexdigest())
    return [[(m["role"], m["content"]) for m in chat["messages"]] for chat in chats]


def sharegpt(data: Path) -> list[list[Exchange]]:
    return [[exchange for _, exchange in exchanges_of(chat)] for chat in _chats(data)]


def pasted_replies(replies: Sequence[str], turns: Sequence[Turn], count: int) -> list[Turn]:
    """ChatGPT's letters, adverts and stories, pasted as a turn, at times after a true statement.

    Real pastes are longer and more varied than written ones, and too few to learn from.
    """
    texts = list(filter(speaks_of_oneself, replies))
    statements = [t for t in turns if t.facts and not t.exchange.asked and not t.held_out]
    wrappers, found = corpus.table("wrappers"), []
    for text in random.sample(texts, min(count, len(texts))):
        request, place = random.choice(wrappers)
        joint = random.choice(("\n\n", "\n", " "))
        wrapped = joint.join((request, text) if place == "before" else (text, request))
        if place == "before" and random.random() < 0.25:
            own = random.choice(statements)
            found.append(Turn(Exchange(f"{own.exchange.turn} {wrapped}"), own.facts, "pasted"))
        else:
            bare = len(text.split()) > 70 and random.random() < 0.4
            before = random.choice(turns).exchange
            found.append(Turn(replace(before, turn=text if bare else wrapped), (), "pasted"))
    return found


def reply_parts(data: Path) -> Iterator[str]:
    replies = (t for chat in _chats(data)[SET_ASIDE:] for role, t in chat if role != "user")
    parts = (text for reply in replies for text in _runs_of_lines(reply))
    return (text for text in parts if "```" not in text and "AI" not in text)


def _runs_of_lines(text: str) -> Iterator[str]:
    run = ""
    for line in text.splitlines(keepends=True)[1:]:  # the first is the assistant's own remark
        run += line
        if len(run.split()) > random.randint(25, 200):
            yield run.strip()
            run = ""


def unlabelled(data: Path) -> dict[str, list[Exchange]]:
    """The turns that each file of `labelled/` is about."""
    return {
        "messages": [Exchange(message.text) for message in corpus.messages()],
        "sharegpt": [exchange for chat in sharegpt(data)[SET_ASIDE:] for exchange in chat],
        "longmemeval": [Exchange(turn) for turn in public.longmemeval_turns(data)[1]],
        "stale": [Exchange(statement) for statement in public.stale_statements(data)],
    }


def labelled(data: Path) -> list[Turn]:
    """A turn that a file does not list was read, and gives no fact."""
    found = []
    for name, exchanges in unlabelled(data).items():
        lines = (corpus.ROOT / f"labelled/{name}.txt").read_text(encoding="utf-8").splitlines()
        labels = {key: facts for key, _, facts in (line.partition(" > ") for line in lines)}
        for exchange in exchanges:
            facts = filled(labels.get(Turn(exchange, (), name).key, ""), exchange)
            found.append(Turn(exchange, tuple(filter(None, facts.split(" | "))), name))
    return found


def _numbered(exchange: Exchange) -> list[str]:
    return _WORD.findall(f"{exchange.turn} {exchange.asked} {exchange.earlier}")


def by_position(text: str, exchange: Exchange) -> str:
    """The text with each copied word as its number, so that no public set's words are kept."""
    places: dict[str, str] = {}
    for place, word in enumerate(_numbered(exchange)):
        places.setdefault(word[0].upper() + word[1:], f"^{place}")
        places.setdefault(word, f"@{place}")
    return _WORD.sub(lambda word: places.get(word[0], word[0]), text)


def filled(text: str, exchange: Exchange) -> str:
    words = _numbered(exchange)

    def word(mark: re.Match[str]) -> str:
        copied = words[int(mark[2])]
        return copied[0].upper() + copied[1:] if mark[1] == "^" else copied

    return _COPIED.sub(word, text)


def after_other_tasks(turns: Sequence[Turn], count: int) -> list[Turn]:
    """Turns that stand alone, set after an unrelated task that is over.

    Without these, any statement after a poem or a translation is taken for more of that task.
    """
    finished = [Exchange("", reply, request) for request, reply in corpus.table("tasks")]
    alone = [
        turn
        for turn in turns
        if turn.facts and not turn.exchange.asked and len(turn.exchange.turn) < 120
    ]
    return [
        replace(turn, exchange=replace(random.choice(finished), turn=turn.exchange.turn))
        for turn in random.sample(alone, count)
    ]


def in_other_chats(moved: Sequence[Turn], turns: Sequence[Turn]) -> list[Turn]:
    """Each of the first, set in the middle of one of the others' chats.

    Written chats keep to one subject, so without these a change of subject is taken for play.
    A place where a fact was given is known to be no role-play.
    """
    places = [t for t in turns if t.facts and t.exchange.earlier and not t.exchange.question]
    places = [t for t in places if t.source != "tuning"]  # held out by a name that is lost here
    by_split = {side: [t.exchange for t in places if t.held_out == side] for side in (False, True)}
    return [
        Turn(replace(random.choice(by_split[t.held_out]), turn=t.exchange.turn), t.facts, "moved")
        for t in moved
    ]


def standing_alone(turns: Sequence[Turn]) -> list[Turn]:
    """The short turns whose labels do not depend on what came before."""
    joining = joining_terms(turns)

    def stands(turn: Turn) -> bool:
        own = grounded(turn.facts, turn.exchange.turn, joining)
        unprompted = turn.facts and len(own) == len(turn.facts) and not turn.exchange.question
        return bool(unprompted or not turn.exchange.asked)

    return [t for t in turns if len(t.exchange.turn) < 300 and t.source != "told" and stands(t)]


def told(statements: Sequence[corpus.Statement], count: int) -> list[Turn]:
    """Statements as turns that give themselves, so that a hint keeps its telling detail."""
    whole = sorted({s.text for s in statements if len(passages(s.text)) == 1})
    tidy = [text for text in whole if text[0].isupper() and own_sentence(text) == text]
    return [Turn(Exchange(text), (text,), "told") for text in random.sample(tidy, count)]


def joining_terms(turns: Sequence[Turn], share: float = 0.001) -> list[str]:
    """What labels often add to the words that were said."""
    facts = [(f, t.exchange.citable(t.exchange.passages)) for t in turns for f in t.facts]
    counts = Counter(term for fact, said in facts for term in added_terms(fact, said))
    return sorted(t for t, count in counts.items() if count >= share * len(facts) and t.isalpha())


def grounded(facts: Sequence[str], said: str, joining: Sequence[str]) -> list[str]:
    return [fact for fact in facts if not ungrounded(fact, said, joining)]
