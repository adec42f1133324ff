"""Carry out what a message asks to have forgotten.

What a request points to is withheld as the message is stored. What it names is looked for at
consolidation, once the earlier messages have given their facts. The model reads a message once:
what it found is noted, without any words, until the message has been consolidated.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import astuple, replace
from itertools import dropwhile

from stilltrue.consolidate.named import find_named
from stilltrue.decisions.facts import Decisions
from stilltrue.errors import ModelError
from stilltrue.models.local import Models
from stilltrue.models.requests import Request, may_ask
from stilltrue.records import SITTING_GAP, Asks, Bounds, Episode
from stilltrue.state.fact_cache import FactCache
from stilltrue.store import Store
from stilltrue.text.plain import overwritten
from stilltrue.text.terms import terms

NAMING = ("named", "instead")
_NOTES = "request"
_LONGEST_CONVERSATION = 100_000
_PLEASANTRIES = frozenset(
    terms(
        """ok okay oh ah hm hmm um wait actually also anyway btw please pls plz thanks thank thx ty
        cheers great cool nice good fine right sure yes yeah yep no sorry lol hey hi got helps"""
    )
)


def _may_ask(episode: Episode) -> bool:
    """Only the owner asks, and only of an assistant: a journal's entry is addressed to nobody."""
    asks = episode.is_owners and episode.origin not in ("journal", "remember")
    return asks and may_ask(episode.text)


class Forgetting:
    def __init__(
        self, store: Store, cache: FactCache, models: Models, decisions: Decisions
    ) -> None:
        self._store, self._cache, self._models, self._decisions = store, cache, models, decisions

    def hear(self, episodes: Iterable[Episode]) -> dict[str, Request | None]:
        """What the model finds in those messages, about to be stored, that might ask."""
        try:
            return {e.id: self._models.requests.read(e.text) for e in episodes if _may_ask(e)}
        except ModelError:  # they must be stored all the same, and `settle` will hear them
            return {}

    def take(self, episodes: Collection[Episode], heard: Mapping[str, Request | None]) -> None:
        """Withhold what is asked and what is said off the record. Within the storing write."""
        for episode in episodes:
            if episode.id in heard:
                self._note(episode, heard[episode.id])
        if any(heard.values()) or self._store.requests.any_switch():
            for episode in episodes:
                self._take(episode, heard.get(episode.id))

    def request_in(self, episode: Episode) -> Request | None:
        """As it was noted. Only a message that is read again, or was missed, needs the model."""
        if not _may_ask(episode):
            return None
        if (note := self._store.notes.get(_NOTES, episode.id)) is None:
            self._note(episode, request := self._models.requests.read(episode.text))
            return request
        if not note:
            return None
        asks, words, named, stated, new = note
        return Request(asks, tuple(map(tuple, words)), tuple(named), stated, new and tuple(new))

    def finish(self, episode: Episode) -> None:
        if _may_ask(episode):
            self._store.notes.drop(_NOTES, [episode.id])

    def _note(self, episode: Episode, request: Request | None) -> None:
        self._store.notes.put(_NOTES, episode.id, astuple(request) if request else ())

    def readable(self, episodes: Iterable[Episode]) -> list[Episode]:
        """Each with spaces in place of the words that no fact may come from."""
        cache, found = self._cache, []
        for episode in episodes:
            # A request that was undone must not keep the rest of its message from being read.
            request = self.request_in(episode)
            with self._store.reading():
                cache.refresh()
                hidden = [
                    *cache.withheld_spans.get(episode.id, ()),
                    *(request.asking if request else ()),
                ]
                hidden = [(0, len(episode.text))] if episode.id in cache.withheld else hidden
            found.append(replace(episode, text=overwritten(episode.text, sorted(hidden))))
        return found

    def settle(self, episode: Episode) -> bool:
        """Finish any request in it. True if no fact may come from it. Hold the work lock."""
        store, request = self._store, self.request_in(episode)
        missed = request is not None and not store.requests.was_taken(episode.id)
        if missed or store.requests.any_switch():
            self._take(episode, request)
        if request and request.asks in NAMING:
            self._forget_named(episode, request)
        with store.reading():
            self._cache.refresh()
            # One that was missed on arrival has been read with the name still in it.
            named = request is not None and request.asks == "named"
            return episode.id in self._cache.withheld or (missed and named)

    def settle_translated(self, english: Episode) -> Episode:
        """Carry out a request that only a translation shows, and blank it. Hold the work lock."""
        store = self._store
        request = self._models.requests.read(english.text) if _may_ask(english) else None
        rest = replace(english, text=overwritten(english.text, request.asking if request else ()))
        if request is None or request.asks in ("on", "instead", "change"):
            return rest
        with store.writing():
            # The offsets are not those of the words said, so the message is withheld whole.
            self._take(english, replace(request, words=((0, len(english.text)),)))
            if request.asks in ("next", "off", "whole"):
                turns = store.episodes.alongside(english)
                for turn in list(dropwhile(lambda each: each.id != english.id, turns))[1:]:
                    self._take(turn, self.request_in(turn))
        if request.asks == "named":
            self._forget_named(english, request)
        return rest

    def _take(self, episode: Episode, request: Request | None) -> None:
        requests = self._store.requests
        if cover := self._off_the_record(episode):
            if request and request.asks == "on":
                said = (0, request.words[-1][1]) if _says_more(episode, request) else None
                requests.add(cover[0], "on", [(episode.id, said)])
                return
            requests.add(*cover, [(episode.id, None)])
        if request is None or request.asks == "change":
            return
        if (asks := request.asks) == "on" or requests.was_taken(episode.id):
            return
        if cover and cover[1] != "next" and asks in ("this", "next", "off"):
            return
        hidden: list[tuple[str, Bounds | None]] = [(episode.id, None)]
        if asks in ("previous", *NAMING) and _says_more(episode, request):
            hidden = [(episode.id, span) for span in request.words]
        if asks == "previous":
            hidden += [(turn.id, None) for turn in self._last_said(episode)]
        if asks in ("so_far", "whole"):
            hidden += [(turn.id, None) for turn in self._conversation(episode)]
        requests.add(episode.id, asks, hidden)

    def _off_the_record(self, episode: Episode) -> tuple[str, Asks] | None:
        """The request that covers this message."""
        episodes, switch = self._store.episodes, self._store.requests.last_switch(episode)
        if switch is None or switch[1] == "on":
            return None
        [asked] = episodes.by_id([switch[0]]).values() or [episode]
        if switch[1] == "next" and (
            not episode.is_owners or episodes.turn_before(episode) != asked
        ):
            return None
        return switch if _together(asked, episode) else None

    def _last_said(self, request: Episode) -> list[Episode]:
        """The turn before, and past a mere "thanks" the one before that."""
        turns = []
        for turn in self._store.episodes.before(request, 100):
            if turn.is_owners:
                turns.append(turn)
                if not _PLEASANTRIES.issuperset(terms(turn.text)):
                    break
        return turns

    def _conversation(self, request: Episode) -> list[Episode]:
        before = self._store.episodes.before(request, _LONGEST_CONVERSATION)
        return [turn for turn in before if _together(turn, request)]

    def _forget_named(self, episode: Episode, request: Request) -> None:
        store = self._store
        if request.asks == "change" or not store.requests.in_force(episode.id):
            return
        facts, spans = find_named(store, self._cache, self._models, request, episode)
        with store.writing():
            self._decisions.reject_as_asked(facts, episode)
            hidden = [(span.episode, (span.start, span.end)) for span in spans]
            store.requests.add(episode.id, request.asks, hidden)


def _together(earlier: Episode, later: Episode) -> bool:
    """Messages with no conversation's id are one conversation for a sitting."""
    return later.conversation is not None or later.at - earlier.at <= SITTING_GAP


def _says_more(episode: Episode, request: Request) -> bool:
    return not _PLEASANTRIES.issuperset(terms(overwritten(episode.text, request.words)))
