"""Choose what a chat model is told, most needed first, until the budget is spent."""

from collections.abc import Iterable
from datetime import datetime

from stilltrue.language.plain import plain
from stilltrue.language.terms import terms
from stilltrue.recall import episodes
from stilltrue.recall.page import Page
from stilltrue.recall.pending import Pending, is_news
from stilltrue.recall.premise import outdated_premises
from stilltrue.recall.quotes import Quotes, day
from stilltrue.recall.request import CARRIED, RELEVANT, Rated, Request, rate
from stilltrue.recall.view import View
from stilltrue.records import Context, Episode, Fact, Stages

# How full the page may be once each part is in.
INSTRUCTIONS, WHOLE_STATE, PART_OF_STATE, PENDING, RELATED = 0.6, 0.55, 0.25, 0.85, 0.8
PENDING_TURNS = 8
EXCERPTS = 6
WHOLE_SENTENCES = 6
_MOST_MISFITS = 8


class Composer:
    """Makes one context. Use it within `view.reading()`."""

    def __init__(
        self, view: View, request: Request, pending: Pending, stages: Stages, budget: int
    ) -> None:
        self._view, self._request, self._stages = view, request, stages
        self._rated = {each.fact.id: each for each in rate(view, request, stages)}
        self._quotes = Quotes(view, request, self._rated, pending)
        self._page = Page(budget, view.models.embedder.count_tokens)
        self._visible = view.catalog.visible(view.scope.space)
        self._shown: set[str] = set()  # facts
        self._said: set[str] = set()  # words, in their plain form

    def compose(self) -> Context:
        latest_first = list(reversed(self._rated.values()))
        current = [each for each in latest_first if each.fact.status == "current"]
        self._essentials(latest_first)
        if self._stages.premise_check:
            for each in outdated_premises(self._view, self._request, latest_first):
                self._outdated("warnings", each)
        rules = [e for e in current if e.fact.kind == "instruction" and not e.fact.speaker]
        self._fill("instructions", (each for each in rules if not each.sensitive), INSTRUCTIONS)
        self._state([e for e in current if not e.sensitive and e.fact.id not in self._shown])
        self._pending()
        ranked = sorted((each for each in latest_first if each.allowed), key=lambda e: -e.score)
        self._related(ranked)
        self._excerpts()
        self._fill("related", (each for each in ranked if each.fact.status == "current"), 1.0)
        self._fill("ended", (each for each in ranked if each.fact.status == "superseded"), 1.0)
        return self._page.finish(anything_known=any(each.allowed for each in current))

    def _essentials(self, rated: list[Rated]) -> None:
        for each in sorted(rated, key=lambda each: not each.critical):
            if each.critical and each.fact.status == "doubted":
                self._outdated("essential", each)
            elif each.fact.status == "current" and (each.critical or each.fact.locked):
                if each.critical or not each.sensitive:
                    self._line("essential", each.fact)
                elif each.allowed:
                    self._line("related", each.fact)

    def _state(self, state: list[Rated]) -> None:
        """All of the current state where it fits, else its most important part."""
        room = self._page.budget * WHOLE_STATE
        for each in state:
            if (room := room - self._page.cost("current", each.fact.text) / 1.5) < 0:
                break
        share = WHOLE_STATE if room >= 0 else PART_OF_STATE
        self._fill("current", sorted(state, key=lambda each: -each.importance), share)

    def _related(self, ranked: list[Rated]) -> None:
        whole = WHOLE_SENTENCES
        for each in ranked:
            fact = each.fact
            if not self._page.has_room(RELATED):
                return
            if fact.id in self._shown or (each.relevance < RELEVANT and each.carried < CARRIED):
                continue
            if fact.status == "current":
                in_full = whole > 0 and each.carried >= CARRIED
                whole -= in_full
                self._line("related", fact, RELATED, in_full)
            elif (
                each.relevance >= RELEVANT
                or each.carried >= 2 * CARRIED
                or fact.status == "expired"
            ):
                self._outdated("doubted" if fact.status == "doubted" else "ended", each, RELATED)

    def _fill(self, section: str, rated: Iterable[Rated], share: float) -> None:
        misfits = 0
        for each in rated:
            if misfits > _MOST_MISFITS:
                return
            if each.fact.id not in self._shown:
                if each.fact.status == "current":
                    misfits += not self._line(section, each.fact, share)
                else:
                    misfits += not self._outdated(section, each, share)

    def _line(self, section: str, fact: Fact, share: float = 1.0, in_full: bool = False) -> bool:
        words, held = self._quotes.around(fact) if in_full else (fact.text, [self._rated[fact.id]])
        if section == "related" and plain(words) in self._said:
            return True
        line = f"{_dated(fact.confirmed_at, fact.speaker)} {words}"
        if added := self._page.add(section, line, fact.sources, share):
            self._shown.update(each.fact.id for each in held)
            self._said.add(plain(words))
        return added

    def _outdated(self, section: str, each: Rated, share: float = 1.0) -> bool:
        """A fact that is not current is never stated alone: the later words go with it."""
        fact = each.fact
        successors = self._successors(fact)
        if each.relevance < RELEVANT and section != "warnings":
            successors = [later for later in successors if self._rated[later.id].allowed]
            if fact.status == "doubted" and not successors and not each.critical:
                return False
        # Where the whole sentences do not fit, the likeliest cause alone may.
        for kept, in_full in ((successors, True), (successors[:1], False)):
            quotes = [self._quotes.around(f)[0] if in_full else f.text for f in kept]
            later = [f'{_dated(f.said_at)} "{q}"' for f, q in zip(kept, quotes, strict=True)]
            line = f'{_dated(fact.confirmed_at, fact.speaker)} "{fact.text}" {_fate(fact, later)}'
            sources = [*fact.sources, *(f.sources[0] for f in kept)]
            if self._page.add(section, line, sources, share):
                self._shown.add(fact.id)
                self._said.update(plain(text) for text in (*quotes, *(f.text for f in kept)))
                return True
        return False

    def _successors(self, fact: Fact) -> list[Fact]:
        """What outdated the fact, and what has since replaced that in turn."""
        found = [self._rated[id].fact for id in fact.outdated_by if id in self._rated]
        found = list({later.sources[0]: later for later in reversed(found)}.values())[::-1]
        seen, latest = {fact.id}, found[0] if found else fact
        while latest.status == "superseded" and latest.id not in seen:
            seen.add(latest.id)
            latest = next(
                (self._rated[i].fact for i in latest.outdated_by if i in self._rated), latest
            )
        if found and latest not in found:
            found = [found[0], latest]
        return sorted(found, key=lambda later: later.status == "superseded")

    def _pending(self) -> None:
        view = self._view
        ids = view.store.queued("consolidate", view.scope.user, 200, newest=True, failed=True)
        rows = [row for id in ids if self._visible[row := view.catalog.rows[id]]][:PENDING_TURNS]
        forgotten = False
        for episode in view.catalog.episodes(rows).values():
            if not (glance := self._quotes.glance(episode)):
                continue
            if forgotten:
                self._visible[view.catalog.rows[episode.id]] = False
            for remark in () if forgotten else reversed(glance.remarks):
                words = self._quotes.words(episode, remark.span)
                line = f"{_dated(episode.at, episode.speaker)} {words}"
                news = words and is_news(remark, episode, view.ledger, self._rated.values())
                if news and self._page.add("pending", line, [episode.id], PENDING):
                    self._said.add(plain(words))
            forgotten = glance.asks_to_forget and not glance.remarks
        self._page.reverse("pending")

    def _excerpts(self) -> None:
        catalog, query = self._view.catalog, self._request.query
        spoken = catalog.spoken_by([v for v in catalog.voices if v.role in ("user", "assistant")])
        allowed = self._visible & spoken
        ranked = episodes.rank(catalog, query, allowed, self._view.scope.user, 2 * EXCERPTS)
        found = catalog.episodes([row for row, *_ in ranked])
        added = 0
        for row, _, similarity in ranked:
            if added < EXCERPTS and self._page.has_room():
                added += self._excerpt(found[row], row, similarity)

    def _excerpt(self, episode: Episode, row: int, similarity: float) -> bool:
        if episode.origin == "memory":
            return False
        quotes, catalog = self._quotes, self._view.catalog
        bounds = quotes.excerpt(episode)
        asked = self._request.query.terms
        shared = set(asked).intersection(terms(episode.text[slice(*bounds)]))
        if similarity < RELEVANT and len(shared) * 2 < max(len(asked), 1):
            return False
        stated = quotes.stated_in(episode.id, bounds)
        if episode.role == "assistant" and (previous := int(catalog["previous"][row])) >= 0:
            # A reply tends to repeat what it answers, whether private or outdated.
            prompt = catalog.episodes([previous])[previous]
            hidden = self._view.masked(prompt, quotes.private_spans(prompt)) != prompt.text
            if hidden or not self._visible[previous]:
                return False
            stated = quotes.stated_in(prompt.id)
        words = quotes.words(episode, bounds)
        repeated = sum(len(each.fact.text) for each in stated if each.fact.id in self._shown)
        if plain(words) in {"", *self._said} or (
            episode.role == "user" and repeated > 0.7 * len(words)
        ):
            return False
        statuses = {each.fact.status for each in stated}
        mark = " [outdated]" if statuses & {"superseded", "expired"} else ""
        mark = mark or (" [may be outdated]" if "doubted" in statuses else "")
        speaker = episode.speaker or episode.role
        speaker += "" if episode.role != "user" or episode.is_testimony else ", quoting"
        line = f'{_dated(episode.at, speaker)}{mark} "{words}"'
        self._said.add(plain(words))
        return self._page.add("excerpts", line, [episode.id])


def _dated(moment: datetime, speaker: str | None = None) -> str:
    return f"({day(moment)}, {speaker})" if speaker else f"({day(moment)})"


def _fate(fact: Fact, later: list[str]) -> str:
    if fact.status == "expired" and fact.valid_to:
        return f"ran out on {day(fact.valid_to)}."
    verdict = "may no longer be true" if fact.status == "doubted" else "is no longer true"
    return f"{verdict}. Said later: {'; '.join(later)}" if later else f"{verdict}."
