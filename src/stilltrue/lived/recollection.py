"""Bring traces to mind: find them, retell them, judge that, and store what was retold."""

import logging
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING, Literal

from stilltrue.errors import ChatModelError
from stilltrue.lived import judge, wording
from stilltrue.lived.mind import Mind
from stilltrue.records import BUILT_IN
from stilltrue.records.lived import FAILURES, PERMANENT, Access, Recollection, Trace
from stilltrue.text.secrets import shown, without_secrets
from stilltrue.text.terms import terms

if TYPE_CHECKING:
    from stilltrue.llm.metered import MeteredLLM

FAILURES_ALLOWED = 3
# How well a cue must match an ordinary trace, a sensitive one and a latent one.
_CUED, _CUED_SENSITIVE, _CUED_LATENT = 0.25, 0.35, 0.75
_CONFUSABLE, _STIRRING = 0.4, 0.2
_log = logging.getLogger(__name__)


def cued(mind: Mind, cue: str) -> list[Recollection]:
    """The gists as they stand, readiest first."""
    wanted, mood, found = set(terms(cue)), mind.mood, []
    for alike, trace in mind.near(mind.embed(cue), 0):
        match = alike + 0.2 * len(wanted.intersection(terms(trace.gist))) / max(len(wanted), 1)
        if match >= (
            _CUED_LATENT if trace.latent else _CUED_SENSITIVE if trace.sensitive else _CUED
        ):
            readiness = 0.5 + 0.25 * trace.strength + 0.25 * trace.salience
            score = match * readiness * (1 + 0.3 * mood * trace.affect)
            found.append(Recollection(trace.gist, trace.verdict, score, BUILT_IN, trace))
    return sorted(found, key=lambda each: -each.score)


@dataclass
class Reteller:
    mind: Mind
    llm: "MeteredLLM | None"

    def relive(
        self, id: str, cause: Literal["recall", "rumination"], score: float = 0
    ) -> Recollection:
        """Reconstruct a trace, and reconsolidate it as it was told."""
        mind, trace = self.mind, self.mind.held[id].trace
        text, author = self._retold(trace)
        verdict = (
            trace.verdict if text == trace.gist else judge.verdict(mind.models, trace.core, text)
        )
        if verdict == "unrelated":  # it counts as a failure, but is neither told nor kept
            text, author = trace.gist, BUILT_IN
        else:
            mind.reword(id, text, verdict)
        failures = trace.failures + 1 if verdict in FAILURES else 0
        if pulled := failures >= FAILURES_ALLOWED:
            restored = wording.pulled_back(trace.core, text, mind.temperament.firmness)
            mind.reword(id, restored, "preservation" if restored == trace.core else "compression")
        mind.revise(id, failures=0 if pulled else failures)
        after = mind.rehearse(id, Access(mind.now, cause, verdict, pulled))
        return Recollection(text, verdict, score, author, after)

    def _retold(self, trace: Trace) -> tuple[str, str]:
        luck = self.mind.luck(trace.id, trace.accesses)
        chance = self.mind.temperament.drift * (1.3 - trace.strength)
        if trace.permanence >= PERMANENT or not self.mind.temperament.drift:
            return trace.gist, BUILT_IN
        if self.llm:
            try:
                if text := self._by_model(self.llm, trace):
                    return text, self.llm.name
            except ChatModelError as error:
                _log.warning("The chat model failed on %s: %s", trace.id, error)
                self.llm = None  # one wait is enough for this call
        return self._by_rule(trace, luck) if luck.random() < chance else trace.gist, BUILT_IN

    def _by_model(self, llm: "MeteredLLM", trace: Trace) -> str | None:
        from stilltrue.llm.prompts.retell import RETELL

        data = {
            "gist": trace.gist,
            "felt": feeling(trace.affect),
            "clarity": clarity(trace),
            "mood": feeling(self.mind.mood),
        }
        answer = llm.ask(RETELL, data, (*trace.sources, *trace.borrowed)).memory
        text = " ".join("".join(c if c.isprintable() else " " for c in answer).split())
        fits = len(text) <= 2 * wording.LONGEST_SEGMENT
        return shown(without_secrets(text)) if fits else None

    def _by_rule(self, trace: Trace, luck: Random) -> str:
        mind = self.mind
        if luck.random() < mind.temperament.embellishment and (other := self._confusable(trace)):
            mixed = wording.confused(trace.gist, other.gist, luck)
            if mixed != trace.gist:
                borrowed = dict.fromkeys([*trace.borrowed, *other.sources, *other.borrowed])
                mind.revise(trace.id, borrowed=tuple(borrowed))
            return mixed
        if abs(trace.affect) >= _STIRRING and luck.random() < 0.5:
            outlook = mind.mood + 0.5 - mind.temperament.gloom + 0.5 * trace.affect * trace.strength
            return wording.coloured(trace.gist, trace.affect > 0, outlook > 0, luck)
        return wording.faded(trace.gist)

    def _confusable(self, trace: Trace) -> Trace | None:
        """A sensitive trace lends nothing, or its words would surface under other cues."""
        near = self.mind.near(self.mind.held[trace.id].vector, _CONFUSABLE)
        return next((t for _, t in near if t.id != trace.id and not t.sensitive), None)


def feeling(affect: float) -> str:
    return "neutral" if abs(affect) < _STIRRING else "pleasant" if affect > 0 else "painful"


def clarity(trace: Trace) -> str:
    return "vivid" if trace.strength >= 0.6 else "hazy" if trace.strength >= 0.25 else "faint"
