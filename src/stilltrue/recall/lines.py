"""Put one fact on the page: with its date, and if it is outdated, with what outdated it."""

from collections.abc import Callable
from datetime import datetime

from stilltrue.policy.view import View
from stilltrue.recall.quotes import Quotes
from stilltrue.recall.render import Sections, age, attribution, dated, dateline, fate
from stilltrue.recall.request import NEEDED_IF_SENSITIVE, Rated, Ratings, Request
from stilltrue.records import Fact
from stilltrue.text.dates import periods
from stilltrue.text.plain import plain

RISKY = 0.25  # the chance of being stale at which a fact shows its age
_NEWS = 0.5
Staleness = Callable[[Fact, datetime], float]


class Lines:
    """Each method that adds a line says whether it fitted."""

    def __init__(
        self,
        view: View,
        request: Request,
        ratings: Ratings,
        quotes: Quotes,
        page: Sections,
        staleness: Staleness,
    ) -> None:
        self._ratings, self._quotes, self._page, self._staleness = ratings, quotes, page, staleness
        self._hour = view.now.replace(minute=0, second=0, microsecond=0)
        self._news = view.cache.news.values
        self._recalls = request.recalls or request.query.asks_when

    def _labels(self, fact: Fact) -> tuple[str, str]:
        """What goes before it: with its date, and with only what cannot be left out."""
        hour, labels = self._hour, self._ratings.table.labels
        known = labels.get(fact.id)
        if known is None or known[0] is not fact or known[1] != hour:
            risky = not fact.locked and self._staleness(fact, hour) >= RISKY
            note = age(fact, hour) if risky else None
            full = brief = f"{dateline(fact, note)} "
            lasts = fact.kind in ("state", "instruction") and not periods(fact.text, fact.said_at)
            if lasts and not attribution(fact):
                brief = f"({note}) " if note else ""
            known = labels[fact.id] = fact, hour, full, brief
        return known[2:]

    def is_news(self, each: Rated) -> bool:
        return bool(self._news[each.row] >= _NEWS)

    def brief(self, fact: Fact) -> str:
        text = fact.text if fact.text.rstrip()[-1:] in ".!?" else f"{fact.text}."
        return self._labels(fact)[1] + text

    def lasting(self, section: str, fact: Fact, share: float = 1.0, group: str = "") -> bool:
        """A current fact in the stable part."""
        if added := self._page.add(section, self.brief(fact), fact.sources, share, group):
            self._page.facts.add(fact.id)
            self._page.said.add(plain(fact.text))
        return added

    def related(self, each: Rated, share: float = 1.0, in_full: bool = False) -> bool:
        """A current fact that the request needs. `in_full` gives the sentence that stated it."""
        fact, page = each.fact, self._page
        words, held = self._quotes.around(each) if in_full else (fact.text, [each])
        if plain(words) in page.said:
            return True
        section = "others" if (fact.speaker or fact.is_finding) and not fact.locked else "related"
        # A reader needs the date of news and of figures, to weigh them against other lines.
        changes = in_full or any(map(str.isdigit, words))
        label = self._labels(fact)[0 if changes or self._recalls else 1]
        if added := page.add(section, label + words, fact.sources, share):
            page.facts.update(one.fact.id for one in held)
            page.said.add(plain(words))
        return added

    def outdated(self, section: str, each: Rated, share: float = 1.0) -> bool:
        """A fact that is not current is never stated alone: the later words go with it."""
        fact, page = each.fact, self._page
        successors = self._successors(fact)
        if section == "warnings":  # the first is the likeliest cause, and the rest would mislead
            successors = _one_cause(fact, successors)
        elif each.need < NEEDED_IF_SENSITIVE:
            successors = [later for later in successors if later.allowed]
            if fact.status == "doubted" and not successors and not each.critical:
                return False
        # Where the whole sentences do not fit, the likeliest cause alone may.
        for kept, in_full in ((successors, True), (successors[:1], False)):
            quotes = [self._quotes.around(one)[0] if in_full else one.fact.text for one in kept]
            facts = [one.fact for one in kept]
            later = [
                f'{dated(f.said_at, attribution(f))} "{q}"'
                for f, q in zip(facts, quotes, strict=True)
            ]
            line = f'{dateline(fact)} "{fact.text}" {fate(fact, later)}'
            if page.add(section, line, [*fact.sources, *(f.sources[0] for f in facts)], share):
                page.facts.add(fact.id)
                page.said.update(plain(text) for text in (*quotes, *(f.text for f in facts)))
                return True
        return False

    def _successors(self, fact: Fact) -> list[Rated]:
        """What outdated the fact, and what has since replaced that in turn."""
        found = list(filter(None, map(self._ratings.get, fact.outdated_by)))
        found = list({later.fact.sources[0]: later for later in reversed(found)}.values())[::-1]
        if not found:
            return []
        seen, latest = {fact.id}, found[0]
        while latest.fact.status == "superseded" and latest.fact.id not in seen:
            seen.add(latest.fact.id)
            latest = next(filter(None, map(self._ratings.get, latest.fact.outdated_by)), latest)
        if latest not in found:
            found = [found[0], latest]
        return sorted(found, key=lambda later: later.fact.status == "superseded")


def _one_cause(fact: Fact, successors: list[Rated]) -> list[Rated]:
    """The likeliest, with whatever has replaced it since."""
    rank = {id: place for place, id in enumerate(fact.outdated_by)}
    causes = [each for each in successors if each.fact.id in rank]
    cause = min(causes, key=lambda each: rank[each.fact.id], default=None)
    replaced = cause is not None and cause.fact.status == "superseded"
    return successors if replaced or cause is None else [cause]
