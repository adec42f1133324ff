"""Have the user's chat model word summaries and abstractions, behind the guard."""

import re
from dataclasses import replace

from stilltrue.errors import BadAnswerError, ChatModelError
from stilltrue.llm.metered import MeteredLLM
from stilltrue.llm.prompts.reword import ABSTRACT, SUMMARISE
from stilltrue.policy.view import View
from stilltrue.recall.inferred import stands
from stilltrue.records.sleep import Slept
from stilltrue.sleep import rewrite_guard, wording
from stilltrue.sleep.themes import sampled
from stilltrue.store.inferences import Entry

LATEST = 50  # of each kind: a long import must not spend the day's tokens on old summaries
_OPENING = re.compile(r'The user (?:asked|wrote): "(.*?)"\.(?: The user said: |$)')


def refine(view: View, llm: MeteredLLM, slept: Slept) -> Slept:
    """Each model is asked once for each state of the evidence, and never sees a rewrite."""
    store = view.store
    for entry in (
        each for kind in wording.WORDED for each in store.inferences.latest(kind, LATEST)
    ):
        asked = any(each["model"] == llm.name for each in wording.attempts(store, entry))
        if asked or not (evidence := _evidence(view, entry)):
            continue
        try:
            text, faults = _attempt(view, llm, entry, evidence)
        except ChatModelError as error:
            return replace(slept, model_error=str(error))
        with store.writing():
            if store.inferences.get(entry.id) == entry:  # else it was erased or decided meanwhile
                wording.record(store, entry, llm.name, text, faults)
                counts = slept.reworded + (not faults), slept.refused + bool(faults)
                slept = replace(slept, reworded=counts[0], refused=counts[1])
    return slept


def _evidence(view: View, entry: Entry) -> list[str]:
    """The words as they were said. None where a rewording could lose track of who said them."""
    view = view.within(entry.space)
    with view.reading(episodes=False):
        facts = [view.cache.stored.get(id) for id in entry.sources.split()]
        if not stands(view, entry) or any(fact and fact.speaker for fact in facts):
            return []
    if entry.kind == "abstraction":
        return sampled([fact for fact in facts if fact])
    said = [fact.text for fact in facts if fact]
    opening = _OPENING.match(entry.draft)
    return [opening[1], *said] if opening else said


def _attempt(
    view: View, llm: MeteredLLM, entry: Entry, evidence: list[str]
) -> tuple[str, list[str]]:
    general = entry.kind == "abstraction"
    data = {"statements": evidence} | ({"sort": entry.facet} if general else {})
    try:
        text = " ".join(llm.ask(ABSTRACT if general else SUMMARISE, data).text.split())
    except BadAnswerError:
        return "", ["no usable answer"]
    faults = rewrite_guard.faults(view.models, text, evidence, general)
    return "" if rewrite_guard.SECRET in faults else text, faults
