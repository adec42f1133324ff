"""The corpus and the public sets together, split into training and held-out pairs."""

from dataclasses import dataclass
from pathlib import Path

import corpus
import exchanges
import needs
import public
from corpus import Pair, Statement
from exchanges import Turn
from needs import Needs


@dataclass(frozen=True)
class Examples:
    written: list[Pair]
    judged: list[Pair]
    public: list[Pair]
    held_out: list[Pair]
    remarks: list[Statement]  # facts from ordinary chat, which seldom outdate anything
    turns: list[Turn]
    needs: Needs
    real_turns: list[str]  # what people typed to ChatGPT, less the chats that are set aside


def load(data: Path) -> Examples:
    written = corpus.pairs()
    messages = corpus.messages() + corpus.marked(public.longmemeval_turns(data)[1])
    marked = [s for m in messages for *_, s in m.marks if s.kind != "forget"]
    remarks = marked + public.longmemeval_remarks(data)
    judged = corpus.judged(remarks + [s for p in written for s in (p.earlier, p.later)])
    turns = [t for t in exchanges.written() + exchanges.labelled(data) if t.exchange.passages]
    return Examples(
        written=[p for p in written if not corpus.held_out(p.earlier.text)],
        judged=[p for p in judged if not corpus.held_out(p.earlier.text)],
        public=public.memora_pairs(data) + public.tnli_pairs(data),
        held_out=[p for p in written + judged if corpus.held_out(p.earlier.text)],
        remarks=remarks,
        turns=turns + exchanges.after_other_tasks(turns, 1500),
        needs=needs.load(data, written, messages),
        real_turns=[each.turn for each in exchanges.unlabelled(data)["sharegpt"]],
    )
