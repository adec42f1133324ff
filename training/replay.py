"""Replay lives, and print the pairs in which the judge sees a sign of change, to be labelled."""

import argparse
from itertools import compress
from pathlib import Path
from unittest.mock import patch

import corpus

from stilltrue.consolidate import change
from stilltrue.evaluation import lives
from stilltrue.evaluation.harness import load
from stilltrue.models.labels import VERDICTS

ANY_SIGN = 0.1  # well below what can raise a doubt
CHANGES = [VERDICTS.index(verdict) for verdict in corpus.CHANGES]


def suspected(life: Path) -> list[tuple[str, str]]:
    found, judge = [], change.verdicts_on

    def watched(models, pairs, sure):
        shares = judge(models, pairs, sure)
        found.extend(compress(pairs, shares[:, CHANGES].sum(axis=1) > ANY_SIGN))
        return shares

    with patch.object(change, "verdicts_on", watched):
        lives.replay(load(life))
    return list(dict.fromkeys(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lives", type=Path, nargs="+")
    labelled = corpus.replayed(fitting=True) + corpus.replayed(fitting=False)
    known = {(pair.earlier.text, pair.later.text) for pair in labelled}
    for life in parser.parse_args().lives:
        print(f"# {life}")
        for earlier, later in suspected(life):
            if (earlier, later) not in known:
                print(f"? | {earlier} | {later}")


if __name__ == "__main__":
    main()
