"""Turn text into the terms by which it is found, in any script."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from stilltrue.text.plain import unaccented

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKED = "\u0590-\u06ff\u0900-\u0dff"  # scripts whose vowel signs \w leaves out
_TERM = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_MARKED}](?<![،؟।]))+)")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after all also am an and any are as at be been before being but by can could d
        did do does doing for from had has have having he her here hers him his how i if in into is
        it its just ll m me my of on or our re s she should so some such t than that the their them
        then there these they this those to us ve very was we were what when where which while who
        whom whose why will with would you your""",
    )
)
_IRREGULAR = dict(
    re.findall(
        r"(\w+):(\w+)",
        """ate:eat became:become began:begin bought:buy broke:break broken:break brought:bring
        built:build came:come caught:catch children:child chose:choose drank:drink drawn:draw
        drew:draw driven:drive drove:drive eaten:eat fell:fall felt:feel flew:fly found:find
        gave:give given:give gone:go got:get grew:grow heard:hear held:hold kept:keep lost:lose
        made:make met:meet paid:pay ran:run rode:ride said:say sang:sing saw:see seen:see sent:send
        slept:sleep sold:sell spent:spend spoke:speak swam:swim taken:take taught:teach
        thought:think told:tell took:take went:go won:win wore:wear written:write wrote:write""",
    )
)
_local = threading.local()  # a stemmer must not be shared between threads


def terms(text: str) -> list[str]:
    """Stemmed words less the commonest; characters and their pairs where there are no spaces."""
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    if not text.isascii():
        text = unicodedata.normalize("NFC", unaccented(text))
    found: list[str] = []
    for run, word in _TERM.findall(text.casefold()):
        if run:
            found += [*run, *(run[i : i + 2] for i in range(len(run) - 1))]
        elif word not in _STOP_WORDS:
            found.append(_IRREGULAR.get(word, word))
    stemmed: list[str] = _local.stemmer.stemWords(found)
    return stemmed


@lru_cache(maxsize=4096)
def term_set(statement: str) -> frozenset[str]:
    return frozenset(terms(statement))
