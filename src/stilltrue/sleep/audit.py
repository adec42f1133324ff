"""Who wrote the memory, what models changed, and the signs of a slide into filler."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from heapq import nlargest

from stilltrue.policy.view import View
from stilltrue.recall.inferred import stands
from stilltrue.records import Fact
from stilltrue.records.sleep import Audit, Authorship, Outlier, Rewrite
from stilltrue.sleep import wording
from stilltrue.sleep.listing import KINDS
from stilltrue.sleep.rewrite_guard import FILLER
from stilltrue.store.inferences import Entry
from stilltrue.text import details
from stilltrue.text.names import names
from stilltrue.text.plain import fold
from stilltrue.text.terms import terms

LISTED = 10
WEIGHED = 1000  # the latest facts, and as many summaries and patterns, so that the cost is bounded
_RULINGS = ("doubted", "superseded", "withdrawn")
_COMMON, _FEWEST_USES = 0.02, 3
Text = Fact | Entry


def audit(view: View, outliers: bool) -> Audit:
    """Use it within a reading."""
    space = view.scope.space
    facts = [fact for fact in map(view.usable, view.cache.stored) if fact]
    layer = (entry for kind in KINDS for entry in view.store.inferences.of_kind(kind, space))
    entries = [entry for entry in layer if stands(view, entry, outdated_too=True)]
    worded = sorted((e for e in entries if e.kind in wording.WORDED), key=lambda entry: entry.at)
    reworded = entries if view.store.notes.all(wording.NOTE) else []
    return Audit(
        tuple(_authors(view, facts, entries)),
        tuple(rewrite for entry in reworded for rewrite in _rewrites(view, entry)),
        _generic([*facts[-WEIGHED:], *worded[-WEIGHED:]]) if outliers else (),
        _over_retrieved([*facts, *worded], view.store.tallies.uses()) if outliers else (),
    )


def _authors(view: View, facts: list[Fact], entries: list[Entry]) -> Iterator[Authorship]:
    written: Counter[str] = Counter()
    texts: list[Text] = [*facts, *entries]
    for each in texts:
        written[each.author] += len(each.text)
    events = (e for fact in facts for e in view.cache.events(fact.id, view.scope.space))
    rulings = Counter(event.actor for event in events if event.action in _RULINGS)
    stated, inferred = Counter(f.author for f in facts), Counter(e.author for e in entries)
    verbatim = Counter(f.author for f in facts if any(c.check == "own words" for c in f.claims))
    for author in sorted({*written, *rulings}, key=lambda author: (-written[author], author)):
        share = round(written[author] / written.total(), 3)
        counts = stated[author], inferred[author]
        yield Authorship(author, *counts, share, rulings[author], verbatim[author])


def _rewrites(view: View, entry: Entry) -> Iterator[Rewrite]:
    for each in wording.attempts(view.store, entry):
        texts = entry.draft, each["text"], _diff(entry.draft, each["text"])
        about, faults = (entry.id, each["model"], *texts), tuple(each["faults"])
        if faults or each["reverted"]:
            yield Rewrite(*about, "refused" if faults else "reverted", faults)
        else:
            yield Rewrite(*about, "in use" if each["model"] == entry.author else "replaced", ())


def _diff(before: str, after: str) -> str:
    old, new, parts = before.split(), after.split(), []
    for change, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        removed, added = " ".join(old[a:b]), " ".join(new[c:d])
        marked = [removed and f"[-{removed}-]", added and f"{{+{added}+}}"]
        parts += [removed] if change == "equal" else marked
    return " ".join(filter(None, parts))


def _generic(texts: Sequence[Text]) -> tuple[Outlier, ...]:
    """Stock phrases, and words that much of this memory uses. A name or a number halves it."""
    words = {each.id: set(terms(each.text)) for each in texts}
    uses = Counter(term for own in words.values() for term in own)
    common = {term for term, n in uses.items() if n >= max(_COMMON * len(texts), _FEWEST_USES)}

    def emptiness(each: Text) -> float:
        empty = words[each.id] & common
        if filler := FILLER.findall(fold(each.text)):
            empty.update(terms(" ".join(filler)))
        return len(empty) / max(len(words[each.id]), 1)

    # Particulars are slow to find, and only lower a score, so most texts never need them found.
    best: list[tuple[float, Text]] = []
    for share, each in sorted(((emptiness(t), t) for t in texts), key=lambda pair: -pair[0]):
        if len(best) == LISTED and share <= best[-1][0]:
            break
        particulars = len(names(each.text) | details.numbers(each.text))
        best = nlargest(LISTED, [*best, (share * 0.5**particulars, each)], key=lambda pair: pair[0])
    return _highest(best)


def _over_retrieved(texts: Sequence[Text], uses: Counter[str]) -> tuple[Outlier, ...]:
    mean = sum(uses[each.id] for each in texts) / max(len(texts), 1)
    return _highest([(uses[each.id] / mean, each) for each in texts if uses[each.id] > mean])


def _highest(scored: list[tuple[float, Text]]) -> tuple[Outlier, ...]:
    best = nlargest(LISTED, scored, key=lambda pair: pair[0])
    return tuple(Outlier(e.id, e.text, e.author, round(score, 2)) for score, e in best if score)
