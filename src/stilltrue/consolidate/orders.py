"""Carry out an order in chat, such as "change the bit about my job", as a correction."""

import re

from stilltrue.consolidate import submitted
from stilltrue.consolidate.correction import Corrections
from stilltrue.consolidate.draft import Words, draft_all
from stilltrue.consolidate.named import find_named
from stilltrue.errors import InputError
from stilltrue.models.requests import Request
from stilltrue.policy.view import View
from stilltrue.records import OWNER, Claim, Episode, Span
from stilltrue.text.secrets import MASK
from stilltrue.text.statements import own_sentence, speaks_of_oneself

_LONGEST_VALUE = 4  # words
_SAME_MATTER = 0.4  # the similarity from which two statements on unlike topics are about one thing


def carry_out(view: View, corrections: Corrections, episode: Episode, request: Request) -> bool:
    """False if it names no fact, as when it is about a draft. It is then read like any message."""
    assert request.wording
    view, (start, end) = view.within(episode.space), request.wording
    models, cache = view.models, view.cache
    with view.reading():
        events = (event for id in cache.touched_by(episode.id) for event in cache.log[id])
        if any(event.code == "corrected" and event.episode == episode.id for event in events):
            return True  # a crash came between the correction and the end of its turn
        wording = view.masked(episode)[start:end]
    if MASK in wording:
        return False
    facts, _ = find_named(view.store, cache, models, request, episode)
    with view.reading(episodes=False):
        facts = [fact for fact in facts if view.fact(fact.id) and not fact.speaker]
    if not facts:
        return False
    name = request.name_in(episode.text)
    wanted, *meanings = models.embedder.embed([f"{name} {wording}", *(f.text for f in facts)])
    old, meaning = max(
        zip(facts, meanings, strict=True),
        key=lambda pair: (pair[0].valid_to is None, float(pair[1] @ wanted)),
    )
    text = reworded(old.text, name, wording)
    if not submitted.is_statement(text):
        return False
    claims = (Claim(text, 1.0, True, "own words"),)
    words = Words(text, episode, (Span(episode.id, start, end),), claims, OWNER)
    [draft] = draft_all(models, [words], view.now)
    related = draft.topic == old.topic or meaning @ draft.vectors.meaning >= _SAME_MATTER
    if not related or draft.topic in cache.excluded_topics:
        return False
    try:
        corrections.correct(old.id, draft, episode.space)
    except InputError:  # the user has since rejected these very words
        return False
    return True


def reworded(old: str, name: str, wording: str) -> str:
    """A statement stands as typed. A mere value replaces the named words, or follows them."""
    wording = " ".join(wording.split()).strip('"“”')
    if sentence := own_sentence(wording):
        return sentence
    wording = wording.rstrip(".")
    named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", old, re.IGNORECASE)
    if named and not speaks_of_oneself(name) and len(wording.split()) <= _LONGEST_VALUE:
        return f"{old[: named.start()]}{wording}{old[named.end() :]}"
    return f"{name[0].upper()}{name[1:]}: {wording}."
