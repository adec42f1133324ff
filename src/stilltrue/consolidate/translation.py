"""The local models read English, so they are given the chat model's translation of a turn.

It is made sentence by sentence, and apart from extraction. A fact must pass the gate against it,
and then cites the sentences as they were said.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import py3langid

from stilltrue.consolidate.draft import Draft
from stilltrue.consolidate.gate import unless_numbers_differ
from stilltrue.llm.metered import MeteredLLM
from stilltrue.llm.prompts.translate import translate
from stilltrue.policy.llm_input import Dialogue, LLMInput
from stilltrue.records import Bounds, Episode, Span
from stilltrue.text.plain import plain, sentences
from stilltrue.text.secrets import MASK, shown
from stilltrue.text.statements import is_latin

LONGEST_TRANSLATED = 6000  # characters of a message
_SENTENCE, _CALL = 300, 500  # characters
_TELLING = 4  # words, below which a turn takes its language from the one that it answers
_Aligned = list[tuple[Bounds, Bounds]]  # each sentence in the English, and as it was said


@dataclass(frozen=True, slots=True)
class Reading:
    """A dialogue as it was said, and in English."""

    said: Dialogue
    english: Dialogue
    aligned: dict[str, _Aligned] = field(default_factory=dict)  # by translated episode

    @property
    def is_translated(self) -> bool:
        return self.said.episode.id in self.aligned

    def traced(self, draft: Draft) -> Draft:
        """A draft from the English, made to cite the words that were said."""
        fact = draft.fact
        evidence = tuple(dict.fromkeys(s for span in fact.evidence for s in self._originals(span)))
        claims = fact.claims
        if any(span.episode in self.aligned for span in evidence):
            checked = [replace(claim, check="translation") for claim in claims]
            claims = unless_numbers_differ(checked, self.said.turns)
        return replace(draft, fact=replace(fact, evidence=evidence, claims=claims))

    def _originals(self, span: Span) -> list[Span]:
        pairs = self.aligned.get(span.episode, ())
        found = [said for (start, end), said in pairs if start < span.end and span.start < end]
        return [Span(span.episode, *each) for each in found] or [span]


def in_english(turn: LLMInput, said: Dialogue, llm: MeteredLLM) -> Reading:
    aligned: dict[str, _Aligned] = {}

    def english(episode: Episode, answering: Episode | None = None) -> Episode:
        if is_english(episode.text, answering.text if answering else ""):
            return episode
        spans, translated = [], []
        for run in _runs(episode.text):
            turn.check()
            given = [" ".join(shown(episode.text[a:b]).split()) for a, b in run]
            answer = llm.ask(translate(len(run)), {"sentences": given}, [episode.id])
            spans += run
            translated += answer.english
        text, pairs = _joined(episode.text, spans, translated)
        if plain(text) == plain(episode.text):  # it was English after all
            return episode
        aligned[episode.id] = pairs
        return replace(episode, text=text)

    before = (each and english(each) for each in (said.asked, said.earlier))
    return Reading(said, Dialogue(english(said.episode, said.asked), *before), aligned)


def worded_in_english(texts: list[str], sources: list[str], llm: MeteredLLM) -> list[str]:
    """A small model keeps to the message's language, whatever it is asked."""
    foreign = [text for text in dict.fromkeys(texts) if not is_english(text)]
    if not foreign:
        return texts
    answer = llm.ask(translate(len(foreign)), {"sentences": foreign}, sources)
    english = dict(zip(foreign, answer.english, strict=True))
    return [english.get(text, text) for text in texts]


def is_english(text: str, answering: str = "") -> bool:
    """To take terse English for another language costs only a call."""
    words = text.replace(MASK, " ").split()
    if not any(map(str.isalpha, "".join(words))):
        return True
    sample = [*answering.replace(MASK, " ").split(), *words] if len(words) < _TELLING else words
    return is_latin(text) and bool(py3langid.classify(" ".join(sample)[:2000])[0] == "en")


def _runs(text: str) -> Iterator[list[Bounds]]:
    """Its sentences, as many at a time as one call takes."""
    run: list[Bounds] = []
    opening = len(text) - len(text.lstrip())
    for first, last in sentences(text[: opening + LONGEST_TRANSLATED]):
        for start in range(first, last, _SENTENCE):
            end = min(start + _SENTENCE, last)
            if run and end - run[0][0] > _CALL:
                yield run
                run = []
            run += [(start, end)] * any(map(str.isalnum, text[start:end]))
    if run:
        yield run


def _joined(said: str, spans: Sequence[Bounds], translated: Sequence[str]) -> tuple[str, _Aligned]:
    """Line breaks are kept, since they set off what was pasted."""
    text, pairs, reached = "", [], 0
    for span, sentence in zip(spans, translated, strict=True):
        if text:
            text += "\n" * min(said.count("\n", reached, span[0]), 2) or " "
        sentence = " ".join(sentence.split())
        pairs.append(((len(text), len(text) + len(sentence)), span))
        text, reached = text + sentence, span[1]
    return text, pairs
