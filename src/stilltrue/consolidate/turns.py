"""Read stored turns, each with the turns before it, into drafts that cite them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from stilltrue.consolidate.draft import Draft, Words, draft_all
from stilltrue.consolidate.extract import Written, extract
from stilltrue.models.exchange import Exchange
from stilltrue.models.local import Models
from stilltrue.models.reader import parts_of
from stilltrue.policy.view import View
from stilltrue.records import ANSWERED_WITHIN, Episode, Span
from stilltrue.text.checkins import only_echoes
from stilltrue.text.dates import without_datelines
from stilltrue.text.secrets import MASK, blank, secret_spans
from stilltrue.text.steering import gives_orders
from stilltrue.text.wrappers import own_words

_LOOK_BACK = 24  # turns
_BESIDE_A_SECRET = 4  # characters


@dataclass(frozen=True, slots=True)
class Turn:
    episode: Episode
    exchange: Exchange
    asked: Episode | None
    earlier: Episode | None

    def parts(self) -> list["Turn"]:
        """To be read one at a time, each in a moment."""
        exchanges = map(self.exchange.in_part, parts_of(self.exchange))
        return [replace(self, exchange=exchange) for exchange in exchanges]

    def statements(self, found: Sequence[Written]) -> Iterator[Words]:
        if not found:  # as for most turns, which then need no second search for secrets
            return
        text = self.episode.text
        # "My PIN is" leads up to a secret, and a sentence that has ended does not.
        secrets = [
            (a if text[:a].rstrip().endswith((".", "!")) else a - _BESIDE_A_SECRET, b)
            for a, b in secret_spans(text)
        ]
        question = " ".join(self.exchange.asked[a:b] for a, b in self.exchange.question)
        for each in found:
            if any(a < end and start < b for a, b in secrets for start, end in each.turn):
                continue
            # A bare no ends the one fact that was asked about, if any. `Answers` sees to that.
            if only_echoes(each.claim.text, question, self.exchange.turn):
                continue
            cited = (
                (self.episode, each.turn),
                (self.asked, each.asked),
                (self.earlier, each.earlier),
            )
            evidence = tuple(
                Span(episode.id, *span) for episode, spans in cited if episode for span in spans
            )
            yield Words(each.claim.text, self.episode, evidence, (each.claim,))


def turn_of(view: View, episode: Episode) -> Turn:
    """Nothing that is hidden, injected or secret is read, so none of it can enter a fact."""

    def readable(each: Episode | None) -> str:
        return _spaced(view.masked(each)) if each else ""

    view = view.within(episode.space)
    # What it says on an excluded topic is read, so that it is there if the topic is allowed again.
    said = blank(episode.text, [*view.hidden_spans(episode.id), *secret_spans(episode.text)])
    recent = view.store.episodes.before(episode, _LOOK_BACK)
    if not view.status(episode.id):  # an edit answers what came before the words that it replaced
        recent = [each for each in recent if view.status(each.id) != "superseded"]
    before = list(takewhile(lambda each: episode.at - each.at <= ANSWERED_WITHIN, recent))
    asked = before[0] if before and before[0].role == "assistant" else None
    # The models know dialogues. After a turn that got no reply, they take the next for a paste.
    own = [
        each
        for each in (before if asked else ())
        if each.is_testimony and each.speaker == episode.speaker
    ]
    earlier, opening = next(iter(own), None), own[-1] if own[1:] else None
    question = readable(asked)
    question = "" if gives_orders(question[-2000:]) else question
    exchange = Exchange(_spaced(said), question, readable(earlier), readable(opening))
    return Turn(episode, exchange, asked, earlier)


def _spaced(masked: str) -> str:
    return without_datelines(own_words(masked)).replace(MASK, " ")


def drafts_of(
    models: Models, turns: Sequence[Turn], now: datetime, eager: bool = False
) -> list[list[Draft]]:
    found = extract(models, [turn.exchange for turn in turns], eager)
    statements = [list(turn.statements(each)) for turn, each in zip(turns, found, strict=True)]
    drafts = iter(draft_all(models, [words for each in statements for words in each], now))
    return [[next(drafts) for _ in each] for each in statements]
