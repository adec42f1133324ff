"""One user's memory as one caller may see it. Every stored word leaves through here."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np

from stilltrue import arguments as check
from stilltrue.errors import NotFoundError
from stilltrue.models.local import Models
from stilltrue.policy import access, echoes
from stilltrue.policy.echoes import is_reply
from stilltrue.policy.hidden_words import Known, current_echoes, excluded_echoes
from stilltrue.policy.topics import Topics
from stilltrue.records import (
    BARRED,
    Borrowed,
    Bounds,
    Episode,
    Event,
    Fact,
    Quote,
    Scope,
    Span,
    Status,
)
from stilltrue.records.reasons import HELD, SENTENCES
from stilltrue.state.episode_index import EpisodeIndex
from stilltrue.state.fact_cache import FactCache
from stilltrue.state.fact_table import FactTable
from stilltrue.state.replay import FactState
from stilltrue.store import Store, episode_features
from stilltrue.store.account import ticks
from stilltrue.store.facts import EventRow, FactRow
from stilltrue.text.people import namings
from stilltrue.text.secrets import MASK, blank, secret_spans, shown
from stilltrue.text.terms import terms

HIDDEN = shown(MASK * 3)
_MOST_SECRETS = 50


class Mirrors:
    """What this process keeps in memory of one user."""

    def __init__(self, store: Store) -> None:
        self.cache, self.index = FactCache(store), EpisodeIndex(store)
        self.tables: dict[str | None, FactTable] = {}
        self.topics = Topics()
        self.echoes: dict[str | None, Known] = {}  # by space


@dataclass(frozen=True, slots=True)
class View:
    """Use its methods within `reading()`."""

    store: Store
    mirrors: Mirrors
    models: Models
    scope: Scope
    now: datetime
    _secrets: dict[str, list[Bounds]] = field(default_factory=dict)
    _names: dict[str, set[str]] = field(default_factory=dict)

    @property
    def cache(self) -> FactCache:
        return self.mirrors.cache

    @property
    def index(self) -> EpisodeIndex:
        return self.mirrors.index

    @contextmanager
    def reading(self, episodes: bool = True) -> Iterator[None]:
        """One consistent picture. Without `episodes`, the index must not be used."""
        with self.store.reading():
            state = self.store.state()
            self.cache.refresh(state)
            if episodes:
                self.index.refresh(state)
            yield

    def within(self, space: str | None) -> "View":
        return replace(self, scope=replace(self.scope, space=space), _secrets={}, _names={})

    def table(self) -> FactTable:
        space = self.scope.space
        table = self.mirrors.tables.setdefault(space, FactTable(self.cache, space))
        table.refresh()
        return table

    # Facts

    def excludes(self, fact: Fact | FactRow) -> bool:
        """Whether it is on an excluded topic, or was guessed from one that is."""
        topics, basis = self.cache.excluded_topics, self.cache.stored.get(fact.implied_by or "")
        return fact.topic in topics or (basis is not None and basis.topic in topics)

    def fact(self, id: str, known_at: datetime | None = None) -> Fact | None:
        fact = self.usable(id, known_at)
        return fact and self._by_name(fact)

    def usable(self, id: str, known_at: datetime | None = None) -> Fact | None:
        """The fact, if it was stated, passed the gate, and the user lets it be used.

        `fact` also names its subject, which is slow over a whole memory.
        """
        fact = self.cache.fact(id, self.scope.space, self.now, known_at)
        if not fact or fact.implied_by or fact.merged_into or fact.status in BARRED:
            return None
        return None if self.excludes(fact) else fact

    def listed(self, id: str) -> Fact | None:
        """The user also sees guesses, and what is held or rejected. An agent does not."""
        if self.scope.agent:
            return self.fact(id)
        fact = self.cache.fact(id, self.scope.space, self.now)
        return None if fact is None or self.excludes(fact) else self._by_name(fact)

    def _by_name(self, fact: Fact) -> Fact:
        """ "My daughter" is Mia, if the facts in use give one daughter's name and no other."""
        role = fact.subject
        if role in ("user", "project") or not (role.isalpha() and role.islower()):
            return fact
        if role not in self._names:
            cache = self.cache
            rows = (
                cache.stored[cache.ids[n]] for term in terms(role) for n in cache.rows_with(term)
            )
            self._names[role] = {
                name
                for row in rows
                for each, name in namings(row.text)
                if each == role and not row.speaker and not self.excludes(row)
                if (said := cache.fact(row.id, self.scope.space, self.now))
                and said.status not in BARRED
            }
        names = self._names[role]
        return replace(fact, subject=next(iter(names))) if len(names) == 1 else fact

    def facts(self, implied: bool = False) -> Iterator[Fact]:
        rows = (row for row in self.cache.stored.values() if implied or not row.implied_by)
        return filter(None, (self.listed(row.id) for row in rows))

    def named(self, id: str) -> Fact:
        """One that is hidden gets the same answer as one that never was."""
        if fact := self.listed(check.text(id, "An id")):
            return fact
        raise NotFoundError(f"There is no fact {id[:40]!r}{' in use' * bool(self.scope.agent)}.")

    def affected(self, id: str) -> Fact | None:
        """What a change reports of a fact: all of it, but for words that are hidden."""
        if fact := self.cache.fact(id, self.scope.space, self.now):
            return _wordless(fact) if self.excludes(fact) else fact
        row = self.cache.stored.get(id)
        withheld = row and self.scope.sees(row.space) and self.cache.bare(id)
        return _wordless(withheld) if withheld else None

    def status_as_of(
        self, fact: Fact, then: datetime, known_at: datetime | None = None
    ) -> Status | None:
        standing = self.cache.standing(fact.implied_by or fact.id, self.scope.space, known_at)
        return standing.status_as_of(ticks(then)) if standing else None

    def event(self, row: EventRow) -> Event:
        """A knock-on's reason names the part of life that changed."""
        event, cause = row.record(), self.cache.stored.get(row.by_fact or "")
        telling = row.code == "knock_on" and (cause is None or self.excludes(cause))
        return replace(event, reason=SENTENCES[row.code]) if telling else event

    def is_hidden(self, standing: FactState) -> bool:
        """Whether the words behind a fact are out of use."""
        bar = standing.barred_by
        barred = bar is not None and (bar.action == "rejected" or bar.code in HELD)
        return (barred or self.excludes(standing.fact)) and standing.fact.was_said

    # Episodes

    def episodes(self, rows: list[int]) -> dict[int, Episode]:
        """Those of these rows of the index, in their order. Their text is not yet masked."""
        seqs, cues = (self.index[column][rows].tolist() for column in ("seq", "cues"))
        found = self.store.episodes.by_seq(seqs)
        for seq, bits in zip(seqs, cues, strict=True):
            if not bits & episode_features.SECRETS:  # looking again would be most of a search
                self._secrets[found[seq].id] = []
        return {row: found[seq] for row, seq in zip(rows, seqs, strict=True)}

    def borrowed(self, rows: list[int]) -> dict[int, Borrowed]:
        """Those of these rows that were taken for fiction, a translation or a paste."""
        seqs = self.index["seq"][rows].tolist()
        saved, unsaved = self.store.vectors.borrowed(seqs), self.index.passages.borrowed
        kinds = (saved.get(seq) or unsaved.get(seq) for seq in seqs)
        return {row: kind for row, kind in zip(rows, kinds, strict=True) if kind}

    def named_episodes(self, ids: Iterable[str], withheld: bool = False) -> list[Episode]:
        """Likewise, by id."""
        ids = [check.text(id, "An id") for id in ids]
        found = self.store.episodes.by_id(ids)
        for id in ids:
            hidden = id in self.cache.withheld and not withheld
            if hidden or id not in found or not self.scope.sees(found[id].space):
                raise NotFoundError(f"There is no episode {id[:40]!r}.")
        return list(found.values())

    def hidden_spans(self, episode: str, but: str | None = None) -> list[Bounds]:
        """What the log hides: words withheld, and those of facts rejected, held or excluded."""
        spans = list(self.cache.withheld_spans.get(episode, ()))
        for id in self.cache.touched_by(episode):
            if id == but or not (id in self.cache.contested or self.cache.excluded_topics):
                continue
            standing = self.cache.standing(id, self.scope.space)
            if standing and self.is_hidden(standing):
                said = (e for e in standing.evidence if e.episode == episode)
                spans += [(e.span_start, e.span_end) for e in said]
        return spans

    def hides_part(self, episode: str) -> bool:
        """Secrets and echoes apart."""
        cache = self.cache
        if episode in cache.withheld or episode in cache.redacted or self.hidden_spans(episode):
            return True
        read = self.store.episodes.by_id([episode]) if self.cache.excluded_topics else {}
        return any(self.excluded_spans(each.text) for each in read.values())

    def excluded_spans(self, text: str) -> list[Bounds]:
        return self.mirrors.topics.spans(self.models, text, self.cache.excluded_topics)

    def masked(self, episode: Episode, also: Iterable[Bounds] = (), but: str | None = None) -> str:
        """The text with all that is hidden masked in place, `but` for the words of one fact."""
        text = episode.text
        if episode.id in self.cache.withheld or self._answers_hidden_words(episode):
            return MASK * len(text)
        self.index.refresh()
        spans = [*self._secret_spans(episode), *echoes.repeats(text, self._secrets_near(episode))]
        spans += [*self.hidden_spans(episode.id, but), *current_echoes(self).spans(episode), *also]
        return blank(text, [*spans, *self.excluded_spans(text), *excluded_echoes(self, episode)])

    def sealed(self, episode: Episode) -> str:
        """A message of a lived memory, which only its audit and an erasure's preview open."""
        return blank(
            episode.text, [*secret_spans(episode.text), *self.excluded_spans(episode.text)]
        )

    def withheld_words(
        self, episode: Episode, start: int | None, end: int | None, asked_for: bool
    ) -> str:
        """The owner may ask to see what they had forgotten. Secrets and exclusions still hold."""
        return shown(self.sealed(episode)[start:end]) if asked_for else HIDDEN

    def status(self, episode: str, then: datetime | None = None) -> Status | None:
        """What a later version of its file has made of an episode, now or by a time."""
        found = self.cache.replaced.get(episode)
        if not found or found.action == "restored" or (then and ticks(then) < found.at):
            return None
        return found.action

    def citation(self, episode: Episode) -> str | None:
        return self._without_hidden_heading(episode).citation

    def shown(self, episode: Episode) -> Episode:
        return replace(self._without_hidden_heading(episode), text=self.masked(episode))

    def quotes(self, spans: Iterable[Span], but: str | None = None) -> tuple[Quote, ...]:
        """Those of which any word is left."""
        spans = list(dict.fromkeys(spans))
        episodes = self.store.episodes.by_id(span.episode for span in spans)
        texts = {id: self.masked(episode, but=but) for id, episode in episodes.items()}
        return tuple(
            Quote(episode.id, shown(words), episode.at, self.citation(episode))
            for span in spans
            if (episode := episodes.get(span.episode))
            and any(map(str.isalnum, words := texts[episode.id][span.start : span.end]))
        )

    # Metadata

    def metadata(self, episode: Episode) -> Mapping[str, Any]:
        shut = episode.id in self.cache.withheld or not self.scope.sees(episode.space)
        if shut or not access.sees_metadata(self.scope):
            return {}
        return self._without_hidden_heading(episode).metadata

    def with_metadata(self, facts: Iterable[Fact]) -> list[Fact]:
        """Each with that of its messages. Where they differ, the first source's value counts."""
        facts = list(facts)
        episodes = self.store.episodes.with_metadata({id for f in facts for id in f.sources})
        known = {id: self.metadata(episode) for id, episode in episodes.items()}
        return [
            replace(fact, metadata=dict(ChainMap(*map(dict, parts))))
            if (parts := [known[id] for id in fact.sources if id in known])
            else fact
            for fact in facts
        ]

    def tagged(self, wanted: Mapping[str, Any]) -> list[int]:
        """The `seq` of each episode that shows this metadata. What is hidden matches nothing."""
        access.check_metadata(self.scope)
        rows = self.index.rows_of(self.store.episodes.tagged(wanted))
        seqs = self.index["seq"][rows[self.index.open_to(self.scope.space)[rows]]].tolist()
        if "heading" not in wanted:
            return list(seqs)
        found = self.store.episodes.by_seq(seqs).items()
        return [seq for seq, each in found if self.metadata(each) == each.metadata]

    # What `masked` draws on

    def _answers_hidden_words(self, episode: Episode) -> bool:
        cache = self.cache
        hiding = cache.withheld, cache.withheld_spans, cache.contested, cache.redacted
        if not is_reply(episode) or not (any(hiding) or cache.excluded_topics):
            return False
        prompt = self.store.episodes.prompt_of(episode)
        return prompt is not None and self.hides_part(prompt.id)

    def _secret_spans(self, episode: Episode) -> list[Bounds]:
        if episode.id not in self._secrets:
            self._secrets[episode.id] = secret_spans(episode.text)
        return self._secrets[episode.id]

    def _secrets_near(self, episode: Episode) -> list[str]:
        """Those of its conversation. No context carries a secret into another."""
        index, rows = self.index, self.index.with_secrets
        if not len(rows):
            return []
        code = episode_features.code_of(episode.space, episode.conversation)
        rows = rows[index["conversation"][rows] == code]
        nearest = np.argsort(np.abs(index["at"][rows] - episode.at.timestamp()))[:_MOST_SECRETS]
        return [
            secret
            for seq in index["seq"][rows[nearest]].tolist()
            for secret in index.secrets_of(seq)
        ]

    def _without_hidden_heading(self, episode: Episode) -> Episode:
        if not episode.citation or not (heading := str(episode.metadata.get("heading") or "")):
            return episode
        self.index.refresh()
        hidden = secret_spans(heading) or echoes.repeats(heading, self._secrets_near(episode))
        if hidden or current_echoes(self).heading(episode) or self.excluded_spans(heading):
            return replace(episode, metadata={**episode.metadata, "heading": HIDDEN})
        return episode


def _wordless(fact: Fact) -> Fact:
    return replace(fact, text=HIDDEN, subject="", claims=())
