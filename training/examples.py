"""The corpus and the public sets together, split into training and held-out examples."""

import random
from dataclasses import dataclass
from pathlib import Path

import corpus
import exchanges
import needs
import public
import timelines
from corpus import CHANGES, Pair, Statement
from exchanges import Turn
from needs import Needs
from timelines import Timeline

from stilltrue.text.statements import speaks_of_oneself


@dataclass(frozen=True)
class Examples:
    written: list[Pair]
    judged: list[Pair]
    public: list[Pair]
    scenarios: list[Pair]  # STALE's
    held_out: list[Pair]
    timelines: list[Timeline]  # held-out ones too
    remarks: list[Statement]  # facts from ordinary chat, which seldom outdate anything
    turns: list[Turn]
    needs: Needs
    real_turns: list[str]  # what people typed to ChatGPT, less the chats that are set aside
    articles: list[str]  # long parts of ChatGPT's replies, about nobody in the chat
    checked: list[tuple[Turn, str, str]]  # a code, and the sentence written for that turn

    def marked_pairs(self) -> list[Pair]:
        """What the timelines for training mark."""
        return [
            Pair(earlier.statement, fact.statement, fact.marks[earlier.number])
            for timeline in self.timelines
            if not timeline.held_out
            for fact, before in timeline.steps()
            for earlier in before
            if earlier.number in fact.marks
        ]


def _is_article(text: str) -> bool:
    return len(text.split()) > 80 and not speaks_of_oneself(text) and "you" not in text.lower()


def load(data: Path) -> Examples:
    random.seed(0)
    written, lives = corpus.pairs(), timelines.load()
    messages = corpus.messages() + corpus.marked(public.longmemeval_turns(data)[1])
    marked = [s for m in messages for *_, s in m.marks if s.kind != "forget"]
    remarks = marked + public.longmemeval_remarks(data)
    turns = [t for t in exchanges.written() + exchanges.labelled(data) if t.exchange.passages]
    lived = [fact.statement for life in lives if not life.held_out for fact in life.facts]
    statements = [*remarks, *(s for p in written for s in (p.earlier, p.later))]
    judged = corpus.judged(statements)
    hints = [p.later for p in written if p.verdict in CHANGES]
    turns += exchanges.told(hints, 2200) + exchanges.told(
        [s for s in lived if s.kind != "passing"], len(lived) // 4
    )
    replies = list(exchanges.reply_parts(data))
    turns += exchanges.pasted_replies(replies, turns, 1200)
    by_key = {turn.key: turn for turn in turns}
    checked = [
        (by_key[key], code, exchanges.filled(sentence, by_key[key].exchange))
        for key, code, sentence in corpus.checked()
        if key in by_key
    ]
    after_tasks = exchanges.after_other_tasks(turns, 2000)
    moved = exchanges.in_other_chats(random.sample(exchanges.standing_alone(turns), 9000), turns)
    return Examples(
        written=[p for p in written if not corpus.held_out(p.earlier.text)],
        judged=[p for p in judged if not corpus.held_out(p.earlier.text)],
        public=public.memora_pairs(data) + public.tnli_pairs(data),
        scenarios=public.stale_changes(data),
        held_out=[p for p in written + judged if corpus.held_out(p.earlier.text)],
        timelines=lives,
        remarks=remarks,
        needs=needs.load(data, written, messages),
        real_turns=[each.turn for each in exchanges.unlabelled(data)["sharegpt"]],
        turns=turns + after_tasks + moved,
        checked=checked,
        articles=list(filter(_is_article, replies)),
    )
