"""Show the layer to its owner, and ask them about it. Use all of it within a reading."""

from collections.abc import Iterator
from itertools import islice
from typing import get_args

from stilltrue.errors import NotFoundError
from stilltrue.policy.view import View
from stilltrue.recall.inferred import inference, record, stands
from stilltrue.records import BUILT_IN, OWNER, Span
from stilltrue.records.sleep import Grounds, Inference, InferenceKind
from stilltrue.records.upkeep import Question
from stilltrue.sleep.evidence import CONFIRMED_AT
from stilltrue.store.inferences import Entry

KINDS: tuple[InferenceKind, ...] = get_args(InferenceKind)
REJECTED = "rejected inference"  # the kind of note that keeps its words, until they are erased
MOST_EDGES = 2
_QUOTED, _LONGEST_QUOTE = 10, 400
# What is asked, and its rank: below any doubt or check-in that is worth asking.
_QUESTIONS = {
    "response": ("Should assistants always go by this?", 0.04),
    "abstraction": ("Is this true of you?", 0.03),
    "edge": ("Did the one lead to the other?", 0.01),
}


def listed(view: View, kind: str | None, status: str | None) -> Iterator[Inference]:
    """Kind by kind, latest first."""
    rejected = _rejected(view) if status in (None, "rejected") else {}
    for each in KINDS:
        if kind in (None, each):
            entries = view.store.inferences.of_kind(each, view.scope.space) * (status != "rejected")
            found = (inference(view, entry) for entry in entries)
            yield from (one for one in found if one and status in (None, one.status))
            yield from (record(one, "rejected") for one in rejected.values() if one.kind == each)


def _rejected(view: View) -> dict[str, Entry]:
    entries = {id: Entry(*row) for id, row in view.store.notes.all(REJECTED).items()}
    return {id: entry for id, entry in entries.items() if stands(view, entry, outdated_too=True)}


def find(view: View, id: str) -> tuple[Entry, Inference]:
    if (entry := view.store.inferences.get(id)) and (found := inference(view, entry)):
        return entry, found
    if entry := _rejected(view).get(id):
        return entry, record(entry, "rejected")
    raise NotFoundError(f"There is no inference {id[:40]!r}.")


def grounds(view: View, id: str) -> Grounds:
    entry, found = find(view, id)
    facts = tuple(filter(None, map(view.fact, found.sources)))
    turns = [Span(id, 0, _LONGEST_QUOTE) for id in found.sources if id.startswith("e_")]
    spans = [*turns, *(span for fact in facts for span in fact.evidence)]
    original = None if entry.author == BUILT_IN else entry.draft
    return Grounds(found, _reason(found), facts, view.quotes(spans[-_QUOTED:]), original)


def _reason(found: Inference) -> str:
    if found.status == "withdrawn":
        return "something that it rests on is no longer current"
    if found.status == "rejected" or found.confirmed_by == OWNER:
        return f"the user {found.status} it"
    if found.kind == "summary":
        return "it reports one conversation"
    if found.kind == "edge":
        return f"a {found.facet} link, {'borne out' if found.confirmed_by else 'only suggested'}"
    needs = "" if found.confirmed_by else f"; {CONFIRMED_AT} would confirm it"
    return f"it came up in {found.occasions} separate sittings{needs}"


def proposals(view: View, limit: int) -> Iterator[Question]:
    """Only what the user's word would put to use, and of edges only a few causes."""
    for kind, (question, rank) in _QUESTIONS.items():
        entries = (
            entry
            for entry in view.store.inferences.of_kind(kind, view.scope.space)
            if not entry.confirmed_by and not entry.speaker
            if (kind != "edge" or entry.facet == "causal") and stands(view, entry)
        )
        for entry in islice(entries, MOST_EDGES if kind == "edge" else limit):
            why = grounds(view, entry.id)
            about = entry.id, entry.text, question, why.reason, why.inference.at
            yield Question("proposal", *about, why.quotes, rank)
