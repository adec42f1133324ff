"""A second pass over each turn by the user's own chat model, after the local one."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stilltrue.consolidate import submitted
from stilltrue.consolidate.draft import Draft, guess, redraft
from stilltrue.consolidate.llm_judge import LLMJudge
from stilltrue.consolidate.pipeline import Pipeline
from stilltrue.consolidate.translation import (
    LONGEST_TRANSLATED,
    Reading,
    in_english,
    is_english,
    worded_in_english,
)
from stilltrue.errors import BadAnswerError, ChatModelError, TooLongError
from stilltrue.llm.metered import MeteredLLM
from stilltrue.llm.prompts.decompose import DECOMPOSE, MOST_CLAIMS
from stilltrue.llm.prompts.extract import EXTRACT, MOST_IMPLIED, MOST_STATED, Extraction
from stilltrue.policy.llm_input import Dialogue, LLMInput, OvertakenError, pieces
from stilltrue.policy.view import View
from stilltrue.records import BARRED, Clock, Episode, Fact
from stilltrue.text.secrets import shown
from stilltrue.text.steering import gives_orders
from stilltrue.text.terms import terms

_log = logging.getLogger("stilltrue")

_PIECE, _SHORTEST_PIECE = 3000, 200
_LOOK_AHEAD = 20
_NEWS = 1 / 3


class LLMPass:
    def __init__(self, view: View, clock: Clock, pipeline: Pipeline, llm: MeteredLLM) -> None:
        self._store, self._cache, self._models = view.store, view.cache, view.models
        self._view, self._clock, self._llm = view, clock, llm
        self._admission, self._forgetting = pipeline.admission, pipeline.forgetting
        self._judge = LLMJudge(view, clock, self._admission, llm)

    def step(self, wait: bool = True) -> int:
        """Take one turn. Returns zero if there was none, or if the model is out of service."""
        store = self._store
        with store.working("model", wait) as ours:
            # A turn that is still unread may be a request to forget the one before.
            ready = ours and (wait or not store.queue.first("consolidate", 1))
            if not ready or (seq := self._next()) is None:
                return 0
            try:
                self._ask_model(LLMInput(self._view, seq))
            except OvertakenError:
                pass  # it stays in the queue, and is read again as it now stands
            except ChatModelError as error:
                store.queue.fail("ask model", seq, str(error), error.retry_after)
                _log.warning("The chat model failed, and will be asked again: %s", error)
                return int(isinstance(error, BadAnswerError))
            else:
                store.queue.finish("ask model", [seq])
        return 1

    def _next(self) -> int | None:
        """The least tried, so that a turn on which the model always times out blocks no other."""
        store = self._store
        waiting = store.episodes.by_seq(store.queue.first("ask model", _LOOK_AHEAD))
        attempts = {each.episode: each.attempts for each in store.queue.backlog().failed}
        return min(waiting, key=lambda seq: attempts.get(waiting[seq].id, 0), default=None)

    def _ask_model(self, turn: LLMInput) -> None:
        if (said := turn.dialogue) is None:
            return
        reading = in_english(turn, said, self._llm)
        episode, english = said.episode, reading.english.episode
        if reading.is_translated:
            with self._store.working():
                turn.check()
                english = self._forgetting.settle_translated(english)
            reading = replace(reading, english=replace(reading.english, episode=english))
            if not episode.is_owners and gives_orders(english.text):
                return
        text = episode.text[: LONGEST_TRANSLATED if reading.is_translated else None]
        found = list(self._extract(turn, said, text, _PIECE))
        stated = [t for each in found for t in self._stated(turn, reading, each)]
        implied = [text for each in found for text in each.implied[:MOST_IMPLIED]]
        implied = [text for text in implied if not reading.is_translated or is_english(text)]
        drafts = list(self._drafts(turn, reading, stated))
        with self._store.working():
            turn.check()
            for draft in drafts:
                self._keep(draft, reading)
            facts = _admitted(self._stated_in(episode))
            guesses = list(self._keep_guesses(english, implied, facts)) if facts else []
        self._judge.review(episode, [*(redraft(self._models, fact) for fact in facts), *guesses])

    def _extract(
        self, turn: LLMInput, said: Dialogue, text: str, size: int
    ) -> Iterator[Extraction]:
        for piece in pieces(text, size):
            turn.check()
            before = [
                {"role": each.role, "said": " ".join(shown(each.text).split())}
                for each in said.turns[:-1]
            ]
            data = ({"before": before} if before else {}) | {"message": piece}
            try:
                yield self._llm.ask(EXTRACT, data, [each.id for each in said.turns])
            except TooLongError:
                if len(piece) >= _SHORTEST_PIECE:
                    yield from self._extract(turn, said, piece, len(piece) * 2 // 3)
                elif before:
                    yield from self._extract(turn, Dialogue(said.episode), piece, size)
                else:
                    raise
            said = Dialogue(said.episode)  # only its opening answers what came before

    def _stated(self, turn: LLMInput, reading: Reading, found: Extraction) -> list[str]:
        stated = found.stated[:MOST_STATED]
        if not reading.is_translated:
            return stated
        turn.check()
        return worded_in_english(stated, [each.id for each in reading.said.turns], self._llm)

    def _drafts(self, turn: LLMInput, reading: Reading, texts: list[str]) -> Iterator[Draft]:
        """What fails the gate goes to quarantine. What passes is kept if it adds something."""
        english = reading.english
        facts = self._stated_in(english.episode)
        said = {term for each in english.turns for term in terms(each.text)}
        known = {term for fact in _admitted(facts) for term in terms(fact.text)}
        seen = {fact.text for fact in facts}
        parts = english, self._llm.name, self._clock()
        for text in filter(None, map(submitted.model_wording, texts)):
            words = set(terms(text))
            if text in seen or words <= known or submitted.is_from_before(text, english):
                continue
            seen.add(text)
            draft = reading.traced(submitted.model_statement(self._models, text, *parts))
            if draft.is_stray_instruction:
                continue
            if not draft.fact.failing_claim and not self._is_excluded(draft):
                if known and not _adds_enough(words & said, known):
                    continue
                if submitted.may_be_compound(text):
                    turn.check()
                    sources = [each.id for each in english.turns]
                    split = self._llm.ask(DECOMPOSE, {"statement": text}, sources)
                    claims = split.claims[:MOST_CLAIMS]
                    checked = submitted.model_statement(self._models, text, *parts, claims)
                    draft = reading.traced(checked)
                if not draft.fact.failing_claim:
                    known |= words
            yield draft

    def _keep(self, draft: Draft, reading: Reading) -> None:
        """The local pass hides English words on an excluded topic, and can read no others."""
        fact, span = draft.fact, draft.fact.evidence[0]
        if not self._is_excluded(draft):
            self._admission.admit(draft)
        elif reading.is_translated and not fact.failing_claim:
            self._store.requests.exclude(fact.topic, span.episode, (span.start, span.end))

    def _is_excluded(self, draft: Draft) -> bool:
        return draft.fact.topic in self._cache.excluded_topics

    def _stated_in(self, episode: Episode) -> list[Fact]:
        cache, now = self._cache, self._clock()
        with self._store.reading():
            cache.refresh()
            facts = [cache.fact(id, episode.space, now) for id in cache.stated_in(episode.id)]
        stated = (fact for fact in facts if fact and not fact.implied_by)
        return [fact for fact in stated if episode.id in fact.sources]

    def _keep_guesses(
        self, episode: Episode, texts: list[str], bases: list[Fact]
    ) -> Iterator[Draft]:
        """A guess must rest on a fact that passed the gate, and only finds pairs to judge."""
        for text in dict.fromkeys(filter(None, map(submitted.model_wording, texts))):
            if not submitted.is_fair_guess(text, episode):
                continue
            meanings = self._models.embedder.embed([text, *(fact.text for fact in bases)])
            basis = bases[int((meanings[1:] @ meanings[0]).argmax())]
            draft = redraft(self._models, replace(basis, text=text))
            if self._cache.excluded_topics.isdisjoint((draft.topic, basis.topic)):
                self._admission.add_guess(guess(basis, text, draft.topic, self._llm.name), draft)
                yield draft


def _admitted(facts: Sequence[Fact]) -> list[Fact]:
    return [f for f in facts if f.status not in BARRED and not f.merged_into]


def _adds_enough(from_message: set[str], known: set[str]) -> bool:
    """A rewording brings new words too, but not from the message."""
    return len(from_message - known) >= max(_NEWS * len(from_message), 1)
