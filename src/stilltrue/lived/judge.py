"""Class a recall against the frozen core."""

import re
from collections.abc import Iterator

from stilltrue.lived.wording import events_of, fidelity, is_faded_from, sentences_of
from stilltrue.models.labels import VERDICTS
from stilltrue.models.local import Models
from stilltrue.records.lived import Verdict
from stilltrue.text.plain import plain

_RELATED = 0.35
_NAME_OR_NUMBER = re.compile(r"(?<=[\w,] )[A-Z][a-z]+|\d+")


def verdict(models: Models, core: str, recall: str) -> Verdict:
    if plain(recall) == plain(core):
        return "preservation"
    events = events_of(recall)
    if added := list(unsupported(models, core, events)):
        return _failure(models, core, events, added)
    if plain(sentences_of(recall)[-1]) not in plain(f"{core} {events}"):
        return "reframing"
    if is_faded_from(core, recall):
        return "preservation" if fidelity(core, recall) == 1 else "compression"
    return "preservation" if entails(models, recall, core) else "compression"


def unsupported(models: Models, core: str, events: str) -> Iterator[str]:
    """Sentence by sentence, since a true one can carry a false one past the gate."""
    known = set(re.findall(r"[^\W\d]+|\d+", core.lower()))
    for sentence in sentences_of(events):
        if is_faded_from(core, sentence):
            continue
        invents = any(word.lower() not in known for word in _NAME_OR_NUMBER.findall(sentence))
        if invents or not entails(models, core, sentence):
            yield sentence


def entails(models: Models, premise: str, claim: str) -> bool:
    return models.gate.support([(premise, claim)])[0] >= models.gate.supported


def _failure(models: Models, core: str, events: str, added: list[str]) -> Verdict:
    first, second = models.embedder.embed([core, events])
    if first @ second < _RELATED:
        return "unrelated"
    against = models.judge.classify([(core, sentence) for sentence in added])
    return "contradiction" if against[:, VERDICTS.index("stated")].max() >= 0.5 else "elaboration"
