"""The parts of a context that quote messages: the newest words, and excerpts from the past."""

from dataclasses import dataclass, replace

import numpy as np

from stilltrue.models.wording import talk_terms
from stilltrue.policy.view import View
from stilltrue.recall.pending import is_news
from stilltrue.recall.poisoning import Passage, PoisonFilter
from stilltrue.recall.quotes import Quotes
from stilltrue.recall.render import Sections, dated
from stilltrue.recall.request import RELEVANT, Rated, Ratings, Request
from stilltrue.recall.sentences import LONGEST
from stilltrue.records import Borrowed, Bounds, Episode
from stilltrue.state.episode_index import ASSISTANT, NONE, USER
from stilltrue.store.episode_features import ASKS
from stilltrue.text.details import is_request
from stilltrue.text.names import name_terms
from stilltrue.text.plain import plain, sentences
from stilltrue.text.statements import speaks_of_oneself, without_questions
from stilltrue.text.steering import pasted
from stilltrue.text.terms import terms
from stilltrue.text.wrappers import own_words

PENDING = 0.85  # how full the page may be once the newest words are in
PENDING_TURNS = 8
EXCERPTS, _CONSIDERED = 6, 9
_QUESTION, _BRIEF = 180, 160  # characters: of a question as quoted, and of an answer that needs it
_ANSWERED = 2  # the best questions get their answers even where those did not match the request
_ASKED_ABOUT = 0.6  # the share of a request's words by which it picks out a borrowed text
_MARKS: dict[Borrowed | None, str] = {
    None: "",
    "fiction": " [fiction, not about the user]",
    "translation": " [translation, not about the user]",
    "paste": " [pasted text, not the user's word]",
}
# A turn is quoted if its facts leave out this share of its words.
_UNTOLD, _UNTOLD_IF_ASKED = 0.35, 0.15
_STEPS_BACK = 4  # from a reply, through tool calls, to the message that it answers


def pending_turns(view: View) -> dict[int, Episode]:
    """The last few turns that await consolidation, newest first."""
    rows = view.index.rows_of(view.store.queue.latest("consolidate", 200))
    rows = rows[view.index.visible(view.scope.space)[rows]][:PENDING_TURNS]
    return view.episodes(rows.tolist())


@dataclass(frozen=True, slots=True)
class _Excerpt:
    row: int
    episode: Episode
    spans: list[Bounds]
    before: dict[int, Episode]  # by row: the turns that led to a reply
    borrowed: Borrowed | None = None

    @property
    def text(self) -> str:
        """Not yet masked."""
        return " ".join(self.episode.text[start:end] for start, end in self.spans)

    def passages(self) -> list[Passage]:
        """Its words that are not the user's own, and the opening of any that it may repeat."""
        prompt, sources = "", []
        for turn in self.before.values():
            if foreign := _not_the_users(turn, (0, LONGEST)):
                sources.append(foreign)
            elif turn.is_owners:
                prompt = turn.text[:LONGEST]
        own = " ".join(filter(None, (_not_the_users(self.episode, span) for span in self.spans)))
        texts = [own, *sources]
        return [Passage(text, self.row, prompt) for text in texts if text]


@dataclass(frozen=True, slots=True)
class Gist:
    """A few words of one of the user's turns, in quotation marks."""

    text: str
    is_private: bool  # some of it is left out, as sensitive
    is_plain: bool  # it needed no mark


class Turns:
    def __init__(
        self, view: View, request: Request, ratings: Ratings, quotes: Quotes, page: Sections
    ) -> None:
        self._view, self._query, self._ratings = view, request.query, ratings
        self._quotes, self._page = quotes, page
        self._ranked = request.turns
        self._quoted: set[int] = set()
        self._shown: dict[tuple[object, ...], str] = {}
        self._request = request

    def add_pending(self) -> None:
        view, page = self._view, self._page
        turns = pending_turns(view).values()
        for episode, glance in zip(turns, self._quotes.pending.glance(turns), strict=True):
            if episode.speaker:
                continue  # another person's words wait until they have been looked over
            set_off = pasted(episode.text)
            for remark in reversed(glance.remarks):
                if _overlaps(set_off, remark.span):
                    continue  # and so does pasted text
                words = self._quotes.words(episode, remark.span)
                news = words and is_news(remark, episode, view.cache, self._ratings)
                if news and page.add(
                    "pending", f"{dated(episode.at)} {words}", [episode.id], PENDING
                ):
                    page.said.add(plain(words))
        page.reverse("pending")

    def keep_to(self, ranked: list[tuple[int, float, float]]) -> None:
        """Take excerpts from these turns alone."""
        self._ranked = ranked

    def add_excerpts(self) -> None:
        if not self._page.has_room():
            return
        rows = np.array([row for row, *_ in self._ranked], np.intp)
        holding = (self._view.index.holds(rows, term) for term in self._query.terms)
        # Choosing sentences is most of the work, and a turn that is this remote is never quoted.
        worded = 2 * sum(holding, np.zeros(len(rows))) >= max(len(self._query.terms), 1)
        similarities = {
            row: near
            for (row, _, near), by_words in zip(self._ranked, worded, strict=True)
            if row not in self._quoted and (by_words or near >= RELEVANT)
        }
        excerpts = self._excerpts(list(similarities)[:_CONSIDERED])
        found = (self._if_wanted(each, similarities[each.row]) for each in excerpts)
        added = misfits = 0
        for each in self._unsuspected(list(filter(None, found))):
            if added == EXCERPTS or misfits == 2 or not self._page.has_room():
                return
            if each.row not in self._quoted and not self._is_told(each):
                fits = self._add(each, None, answered=self._query.asking.said and added < _ANSWERED)
                added, misfits = added + (fits is True), misfits + (fits is False)

    def add_turn(self, section: str, row: int, note: str | None = None) -> bool:
        """One that the request asks for by its time. Returns whether it is on the page."""
        found = self._unsuspected(self._excerpts([row]))
        return row in self._quoted or any(self._add(e, section, True, note) for e in found)

    def gist(self, row: int, episode: Episode, longest: int) -> Gist:
        if any(each.sensitive for each in self._quotes.stated_in(episode.id)):
            return Gist("", True, False)
        own = own_words(episode.text[: 20 * longest])
        start = len(own) - len(own.lstrip())
        end = min(len(own.rstrip()), start + longest)
        if end < len(own.rstrip()):
            end = max(own.rfind(" ", start, end), start + longest // 2)
        excerpt = _Excerpt(row, episode, [(start, end)], {}, self._view.borrowed([row]).get(row))
        private = any(a < b for a, b in self._quotes.private_spans(episode))
        words = self._words(excerpt) if self._unsuspected([excerpt]) else ""
        marks = self._marks(excerpt)
        text = f'{marks} "{words}"'.strip() if words else ""
        return Gist(text, private, bool(words) and not marks)

    def _excerpts(self, rows: list[int], longest: int = LONGEST) -> list[_Excerpt]:
        leads = {row: self._leading_to(row) for row in rows}
        involved = list({*rows, *(row for lead in leads.values() for row in lead)})
        found, kinds = self._view.episodes(involved), self._view.borrowed(involved)
        excerpts = []
        for row, lead in leads.items():
            # A reply is what its prompt asked for, unless the user also told of themselves there.
            kind = kinds.get(lead[-1] if lead else row)
            if lead and kind == "paste" and self._quotes.stated_in(found[lead[-1]].id):
                kind = None
            if found[row].origin != "memory":
                spans = self._quotes.excerpt(found[row], longest)
                excerpts.append(_Excerpt(row, found[row], spans, {r: found[r] for r in lead}, kind))
        return excerpts

    def add_said(self, row: int, share: float) -> bool:
        """One of the user's short turns, unless its facts tell it. False if it did not fit."""
        if row in self._quoted or self._view.borrowed([row]):
            return True
        [episode] = self._view.episodes([row]).values()
        page, stated = self._page, self._quotes.stated_in(episode.id)
        excerpt = _Excerpt(row, episode, [without_questions(episode.text)], {})
        if (
            any(each.fact.status == "superseded" for each in stated)
            or self._is_told(excerpt)
            or not self._unsuspected([excerpt])
            or not (words := self._words(excerpt))
        ):
            return True
        line = f'{dated(episode.at, self._speaker(excerpt))}{self._marks(excerpt)} "{words}"'
        if fits := page.add("excerpts", line, [episode.id], share):
            quoted = set(terms(words))
            facts = (each.fact for each in stated if each.fact.status == "current")
            page.facts.update(fact.id for fact in facts if quoted.issuperset(terms(fact.text)))
            page.said.add(plain(words))
            self._quoted.add(row)
        return fits

    def _leading_to(self, row: int) -> list[int]:
        """The turns before a reply, latest first, back to the message that it answers."""
        index = self._view.index
        rows: list[int] = []
        while index["role"][row] != USER and len(rows) < _STEPS_BACK:
            if (row := index.beside(row, "previous")) == NONE:
                break
            rows.append(row)
        return rows

    def _if_wanted(self, excerpt: _Excerpt, similarity: float) -> _Excerpt | None:
        """The part to quote, if any bears on the request."""
        if excerpt.borrowed and not self._is_asked_about(excerpt):
            # What the user says of themselves beside a paste is still their own.
            stated = self._quotes.stated_in(excerpt.episode.id)
            told = [
                (s.start, s.end)
                for f in stated
                for s in f.fact.evidence
                if s.episode == excerpt.episode.id
            ]
            own = [(max(a, c), min(b, d)) for a, b in excerpt.spans for c, d in sorted(set(told))]
            excerpt = replace(excerpt, spans=[(a, b) for a, b in own if a < b], borrowed=None)
        asked = self._query.terms
        episode, request = excerpt.episode, self._request
        # No fact speaks yet for a turn that awaits consolidation.
        unread = not request.is_impersonal and self._view.store.queue.holds(episode.id)
        bar = RELEVANT if excerpt.borrowed or unread else request.bar(episode)
        if similarity < bar:
            shared = set(asked).intersection(terms(excerpt.text))
            if len(shared) < max(len(asked), 1) * (0.5 if bar <= RELEVANT else 1):
                return None
        return excerpt if excerpt.spans else None

    def _is_asked_about(self, excerpt: _Excerpt) -> bool:
        """A story's "I live in a lighthouse" is no answer to "where do I live"."""
        query = self._query
        if query.asking.text:
            return True
        if speaks_of_oneself(query.text) and not query.asking.said:
            return False
        text = " ".join([excerpt.text, *(each.text[:LONGEST] for each in excerpt.before.values())])
        subject = set(query.terms) - talk_terms()
        shared = subject.intersection(terms(text))
        enough = len(shared) >= max(_ASKED_ABOUT * len(subject), 1 if query.asking.said else 2)
        return enough or not shared.isdisjoint(name_terms(text))

    def _unsuspected(self, chosen: list[_Excerpt]) -> list[_Excerpt]:
        passages = [each.passages() for each in chosen]
        if not any(passages):
            return chosen
        poison = PoisonFilter(self._view, self._query, self._ratings)
        suspects = poison.suspects(one for each in passages for one in each)
        return [
            each for each, its in zip(chosen, passages, strict=True) if suspects.isdisjoint(its)
        ]

    def _is_told(self, excerpt: _Excerpt) -> bool:
        """Whether the page has its words, or facts that say as much."""
        page, words = self._page, self._words(excerpt)
        facts = (each.fact for each in self._stated(excerpt))
        told = (terms(f.text) for f in facts if f.id in page.facts or plain(f.text) in page.said)
        said = set(terms(words))
        untold = _UNTOLD_IF_ASKED if self._request.recalls else _UNTOLD
        covered = len(said.difference(*told)) < untold * len(said)
        return (covered and excerpt.episode.role == "user") or plain(words) in page.said

    def _add(
        self,
        excerpt: _Excerpt,
        section: str | None,
        answered: bool,
        note: str | None = None,
    ) -> bool | None:
        """With its question or its answer, where both fit. None if it has no words to show."""
        if not self._words(excerpt):
            return None
        exchange = self._exchange(excerpt, answered)
        for parts in (exchange, [excerpt])[: len(exchange)]:
            said = [(self._speaker(e), f'{self._marks(e)} "{self._words(e)}"') for e in parts]
            line = dated(parts[0].episode.at, said[0][0], note) + said[0][1]
            line += "".join(f" ({speaker}){words}" for speaker, words in said[1:])
            ours = all(each.episode.is_owners or each.episode.role == "assistant" for each in parts)
            sources = [each.episode.id for each in parts]
            if self._page.add(section or "excerpts" if ours else "others", line, sources):
                self._page.said.update(plain(self._words(each)) for each in parts)
                self._quoted.update(each.row for each in parts)
                return True
        return False

    def _exchange(self, excerpt: _Excerpt, answered: bool) -> list[_Excerpt]:
        """In order: it alone, or with the question that it answers, or the answer that it got."""
        row, episode, index = excerpt.row, excerpt.episode, self._view.index
        quoted = self._words(excerpt)
        asks = any(is_request(quoted[a:b]) for a, b in sentences(quoted))
        following = self._answer_to(row)
        ranked = any(following == each[0] for each in self._ranked)
        if episode.role == "assistant":
            # One that closes with a question is wanted for the user's answer to that.
            closes = len(episode.text) <= _BRIEF and episode.text.rstrip().endswith("?")
            other, after = (following, True) if closes else ([NONE, *excerpt.before][-1], False)
        elif (
            (asks or not self._stated(excerpt))
            and (answered or ranked)
            and not self._is_reply(excerpt)
        ):
            other, after = following, True
        else:
            other, after = index.beside(row, "previous") if self._is_reply(excerpt) else NONE, False
        if other == NONE or other in self._quoted or not self._is_partner(row, other):
            return [excerpt]
        for found in self._unsuspected(self._excerpts([other], LONGEST if after else _QUESTION)):
            if not after and episode.role == "user":
                found.spans[:] = [
                    (max(a, b - _QUESTION), b) for a, b in sentences(found.episode.text)[-1:]
                ]
            if after and episode.role == "user" and not (asks or found.episode.role == "assistant"):
                break
            if self._words(found) and (found.borrowed in (None, excerpt.borrowed)):
                return [excerpt, found] if after else [found, excerpt]
        return [excerpt]

    def _answer_to(self, row: int) -> int:
        """The next turn, past any calls of tools."""
        index = self._view.index
        for _ in range(_STEPS_BACK):
            if (row := index.beside(row, "next")) == NONE:
                break
            if index["role"][row] in (USER, ASSISTANT) and index["length"][row]:
                return row
        return NONE

    def _is_reply(self, excerpt: _Excerpt) -> bool:
        """Whether it is a brief answer, such as "the blue one", to the question before it."""
        index, text = self._view.index, excerpt.episode.text
        before = index.beside(excerpt.row, "previous")
        asked = before != NONE and bool(index["cues"][before] & ASKS)
        return asked and len(text) <= _BRIEF and not is_request(text.strip())

    def _is_partner(self, row: int, other: int) -> bool:
        index = self._view.index
        same = all(index[column][row] == index[column][other] for column in ("role", "speaker"))
        return not same and bool(index.visible(self._view.scope.space, spoken=True)[other])

    def _words(self, excerpt: _Excerpt) -> str:
        key = excerpt.row, *excerpt.spans
        if key not in self._shown:
            echoable = all(self._may_be_echoed(turn, row) for row, turn in excerpt.before.items())
            self._shown[key] = (
                self._quotes.spans(excerpt.episode, excerpt.spans) if echoable else ""
            )
        return self._shown[key]

    def _stated(self, excerpt: _Excerpt) -> list[Rated]:
        """The facts in its words or, for a reply, in the message that it answers."""
        if excerpt.before:
            return self._quotes.stated_in([*excerpt.before.values()][-1].id)
        id = excerpt.episode.id
        return [each for span in excerpt.spans for each in self._quotes.stated_in(id, span)]

    def _marks(self, excerpt: _Excerpt) -> str:
        statuses = {each.fact.status for each in self._stated(excerpt)}
        mark = " [outdated]" if statuses & {"superseded", "expired"} else ""
        doubted = "doubted" in statuses or self._view.status(excerpt.episode.id)
        return _MARKS[excerpt.borrowed] + (mark or (" [may be outdated]" if doubted else ""))

    def _speaker(self, excerpt: _Excerpt) -> str:
        episode = excerpt.episode
        ours = episode.is_owners or episode.role == "assistant"
        return (
            self._view.citation(episode) or episode.speaker or (episode.role if ours else "quoted")
        )

    def _may_be_echoed(self, prompt: Episode, row: int) -> bool:
        """A reply tends to repeat what it answers, whether that is private or was planted."""
        view = self._view
        if not view.index.visible(view.scope.space)[row]:
            return False
        if prompt.speaker and prompt.role == "user":
            return False
        return view.masked(prompt, self._quotes.private_spans(prompt)) == prompt.text


def _overlaps(spans: list[Bounds], bounds: Bounds) -> bool:
    return any(start < bounds[1] and bounds[0] < end for start, end in spans)


def _not_the_users(episode: Episode, bounds: Bounds) -> str:
    if not episode.is_owners:
        return episode.text[slice(*bounds)]
    parts = (episode.text[max(a, bounds[0]) : min(b, bounds[1])] for a, b in pasted(episode.text))
    return " ".join(filter(None, parts))
