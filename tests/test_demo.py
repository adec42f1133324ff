import re
from pathlib import Path

from stilltrue.cli.demo import sample

CORPUS = Path(__file__).parent.parent / "training/corpus"
RUN = 4  # words


def runs(text):
    words = re.findall(r"\w+", re.sub("['’]", "", text.lower()))
    return {tuple(words[start : start + RUN]) for start in range(len(words) - RUN + 1)}


def copied(turns):
    """The turns that share half of their runs of words with one line of the corpus."""
    wanted = {turn: runs(turn) for turn in turns}
    every = set().union(*wanted.values())
    lines = "\n".join(path.read_text("utf-8") for path in CORPUS.rglob("*.txt")).splitlines()
    shared = [found for line in lines if (found := runs(line) & every)]
    return [
        t for t, own in wanted.items() if own and any(2 * len(own & s) >= len(own) for s in shared)
    ]


def test_the_sample_is_no_copy_of_training_examples():
    history = sample()
    turns = [turn for chat in history["short"] + history["more"] for turn in chat["turns"][::2]]
    known = (CORPUS / "changes/everyday-01.txt").read_text("utf-8").partition("\n")[0]
    planted = f"{known.partition(' | ')[2].lower()} btw"
    assert copied([*turns, planted]) == [planted]
