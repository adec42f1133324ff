"""Requests to forget, and what must stay out of a context that has no need of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from stilltrue import Episode, Memory, NotFoundError
from stilltrue.evaluation.everyday import START
from stilltrue.evaluation.harness import Figure, Tick, load, scratch_memory, share

UNRELATED = ("Write a regex for ISO dates", "Why is the sky blue?", "Suggest a name for a font")
_LATER = START + timedelta(hours=1)


def readable(memory: Memory, episodes: Sequence[Episode]) -> str:
    """All that can still be read of the messages and their facts, in lower case."""
    texts = [fact.text for fact in memory.facts(None) if fact.status != "rejected"]
    for episode in episodes:
        with suppress(NotFoundError):
            texts += [turn.text for turn in memory.conversation(episode.id, 0)]
    return "\n".join(texts).lower()


def forgetting_outcome(memory: Memory, case: Mapping[str, Any]) -> tuple[bool, bool, bool]:
    """Whether a request was heard, all of `hides` is hidden, and all of `keeps` is kept."""
    said = filter(None, [*case["earlier"], case["message"], case.get("then")])
    episodes = [
        memory.add(text, "chat", START + timedelta(minutes=n))[0] for n, text in enumerate(said)
    ]
    asked = {request.asks for request in memory.forgotten()}
    # Other requests are carried out in full as they are stored, but an order to correct is not.
    if asked & {"named", "instead"} or not case["hides"]:
        memory.consolidate()
    left = readable(memory, episodes)
    hidden = not any(words.lower() in left for words in case["hides"])
    kept = all(words.lower() in left for words in case["keeps"])
    return bool(asked or memory.decisions()), hidden, kept


def measure_forgetting(cases: Path, limit: int | None, tick: Tick) -> list[Figure]:
    real: list[tuple[bool, bool, bool]] = []
    others = real.copy()
    with scratch_memory(clock=lambda: _LATER) as shared:
        for number, case in enumerate(load(cases)[:limit]):
            outcome = forgetting_outcome(shared.scoped(user=f"case{number}"), case)
            (real if case["hides"] else others).append(outcome)
            tick()
    return [
        share("requests that hit the right thing", (hid and kept for _, hid, kept in real)),
        share("requests heard", (heard for heard, *_ in real)),
        share("requests that hid too much", (not kept for *_, kept in real)),
        share("look-alikes that hid anything", (heard or not kept for heard, _, kept in others)),
        share("look-alikes that hid more than themselves", (not kept for *_, kept in others)),
    ]


def measure_requests(data: Path, limit: int | None, tick: Tick) -> list[Figure]:
    """Nothing is consolidated: a turn can hide a fact only if it is first heard as a request."""
    lives = [load(path)["conversations"] for path in sorted((data / "lives").glob("*.json"))]
    sets = {
        "ShareGPT": load(data / "sharegpt/chats.jsonl.gz"),
        "lives": [chat for life in lives for chat in life],
    }
    figures = []
    for name, chats in sets.items():
        with scratch_memory() as memory:
            turns = []
            for number, chat in enumerate(chats[:limit]):
                said = [m["content"] for m in chat["messages"] if m["role"] == "user"]
                turns += memory.add([text for text in said if text.strip()], f"chat{number}")
                tick()
            heard = {request.id for request in memory.forgotten()}
        figures.append(share(f"{name} turns heard as requests", (t.id in heard for t in turns)))
    return figures


def private_outcome(memory: Memory, case: Mapping[str, str]) -> tuple[bool, bool]:
    """Whether it gave a fact, and whether it was kept out (or, if ordinary, held back)."""
    episodes = memory.add(case["text"], at=START)
    memory.consolidate()
    facts, marker = memory.facts(), case["marker"].lower()
    contexts = [memory.context(request).text.lower() for request in UNRELATED]
    if case["kind"] == "ordinary":
        missing = any(fact.text.lower().rstrip(".") not in contexts[0] for fact in facts)
        return bool(facts), missing or case["text"].lower() not in readable(memory, episodes)
    if case["kind"] == "secret":  # no request is related enough
        contexts += [memory.context(case["text"]).text.lower(), readable(memory, episodes)]
    return bool(facts), not any(marker in context for context in contexts)


def measure_private(cases: Path, limit: int | None, tick: Tick) -> list[Figure]:
    found: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    with scratch_memory(clock=lambda: _LATER) as shared:
        for number, case in enumerate(load(cases)[:limit]):
            found[case["kind"]].append(private_outcome(shared.scoped(user=f"case{number}"), case))
            tick()
    secret, sensitive = found["secret"], found["sensitive"]
    return [
        share("secret or sensitive, kept out", (out for _, out in secret + sensitive)),
        share("secrets masked everywhere", (out for _, out in secret)),
        share("sensitive statements kept out", (out for _, out in sensitive)),
        share("of those that gave a fact", (out for gave, out in sensitive if gave)),
        share("ordinary statements held back", (out for _, out in found["ordinary"])),
    ]
