"""Facts that a caller words themselves. They pass the same gate and writer as extracted ones."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from stilltrue.consolidate import gate
from stilltrue.consolidate.draft import Draft, Words, draft_all
from stilltrue.errors import InputError
from stilltrue.language.secrets import secret_spans
from stilltrue.models.local import Models
from stilltrue.records import OWNER, Claim, Episode, Scope, Span, new_id

LONGEST_FACT = 2_000


def own_statement(models: Models, text: str, scope: Scope, now: datetime) -> tuple[Episode, Draft]:
    """With no sources, the text is the user's own statement, and becomes its own episode."""
    episode = Episode(new_id("e"), text, "user", now, now, space=scope.space, origin="remember")
    evidence, claims = (Span(episode.id, 0, len(text)),), (Claim(text, 1.0, True, "own words"),)
    return episode, _draft(models, Words(text, episode, evidence, claims, OWNER), now)


def cited_statement(
    models: Models, text: str, sources: Sequence[Episode], user: str, author: str, now: datetime
) -> Draft:
    speaker = gate.speaker_named(text, sources, user)
    claims, evidence = gate.check(models, text, sources, speaker, speaker or user)
    latest = max(sources, key=lambda episode: episode.at)
    space = next((episode.space for episode in sources if episode.space), None)
    dated = replace(latest, speaker=speaker, space=space)
    return _draft(models, Words(text, dated, evidence, claims, author), now)


def _draft(models: Models, words: Words, now: datetime) -> Draft:
    if not any(map(str.isalnum, words.text)):
        raise InputError("There is nothing to remember: the text has no words.")
    if secret_spans(words.text):
        raise InputError("This looks like a password or a key, and those never become facts.")
    return draft_all(models, [words], now)[0]
