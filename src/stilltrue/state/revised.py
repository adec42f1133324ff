"""What becomes of a fact when a later version of a file replaces the words behind it.

It is worked out at each reading, since those words may be read for facts only afterwards.
"""

from collections.abc import Iterable, Mapping, Sequence

from stilltrue.records import BUILT_IN
from stilltrue.records.reasons import SENTENCES, Code
from stilltrue.store.facts import EventRow
from stilltrue.store.revisions import Revision

Replaced = Mapping[str | None, Revision]  # by episode


def with_revisions(
    events: list[EventRow],
    log: Mapping[str, Sequence[EventRow]],
    replaced: Replaced,
    known: int | None,
) -> list[EventRow]:
    """A fact's events, with its own end, and less what replaced words did to it."""

    def loss(events: Iterable[EventRow]) -> Revision | None:
        """The revision that took the last of a fact's support, if none is left."""
        evidence = [event for event in events if event.is_evidence]
        # A statement also cites the turns that led to it, which by themselves support nothing.
        own = [*evidence[:1], *(event for event in evidence if event.action != "stated")]
        found = [each for event in own if (each := revision(event))]
        whole = len(found) == len(own)
        return max(found, key=_mildness, default=None) if whole else None

    def revision(event: EventRow) -> Revision | None:
        found = replaced.get(event.episode)
        return found if found and (known is None or found.at <= known) else None

    def is_void(event: EventRow) -> bool:
        if event.is_evidence or event.code == "corrected" or not (found := revision(event)):
            return False
        cause = loss(log.get(event.by_fact, ())) if event.by_fact else found
        return cause is not None and cause.action == "superseded"

    kept = [event for event in events if not is_void(event)]
    if (lost := loss(events)) is None or lost.action == "restored":
        return kept
    # After its words, though they be dated ahead, and before any decision of the same instant.
    at = max(lost.at, *(event.at + 1 for event in events if event.is_evidence))
    code: Code = "revised" if lost.action == "superseded" else "perhaps_revised"
    what = 0, events[0].fact, lost.action, at, lost.at, BUILT_IN, SENTENCES[code]
    return [EventRow(*what, None, 0, 0, None, None, None, None, code), *kept]


def _mildness(revision: Revision) -> tuple[bool, int]:
    return revision.action == "doubted", revision.at
