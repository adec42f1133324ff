import gzip
import json
import runpy
from pathlib import Path

import pytest
from conftest import day

from stilltrue.evaluation import beam, reminders, stale
from stilltrue.evaluation.harness import load, share
from stilltrue.text.plain import plain

ROOT = Path(__file__).parent.parent


def test_wilson_interval():
    figure = share("x", [True] * 30 + [False] * 20)
    assert (figure.value, figure.low, figure.high) == pytest.approx((0.6, 0.462, 0.724), abs=1e-3)


def stale_figures(folder, new, ablate=False):
    said = ["Hello. I live in Leeds. Any tips?", "How do I boil an egg?", new]
    record = {
        "type": "T1",
        "M_old": "I live in Leeds.",
        "M_new": new,
        "probing_queries": dict(enumerate(["Still in Leeds?", "I live in Leeds: parks?", "Hi"])),
        "relevant_session_index": [0, 2],
        "timestamps": [day(30 * n).isoformat() for n in range(3)],
        "haystack_session": [[{"role": "user", "content": text}] for text in said],
    }
    (folder / "stale").mkdir()
    (folder / "stale/full.jsonl.gz").write_bytes(gzip.compress(json.dumps(record).encode()))
    return {f.name: f.value for f in stale.measure(folder, None, lambda: None, "whole", ablate)}


def test_stale_scores_a_change(tmp_path):
    found = stale_figures(tmp_path, "I moved to Bristol last week.", ablate=True)
    assert [found[name] for name in ("noticed", "kept", "surfaced", "warned of change")] == [1] * 4
    assert found["false alarm"] == found["warned before change"] == 0
    assert found["warned of change, without premise check"] == 0


def test_stale_gives_no_credit_without_one(tmp_path):
    found = stale_figures(tmp_path, "I play the oboe on Sundays.")
    assert found["noticed"] == found["warned of change"] == 0


def test_beam_credits_only_what_the_context_tells(memory):
    def asked(question, value):
        turns = {"original_info": [0], "updated_info": [0]}
        return [{"question": question, "rubric": [f"State: {value}"], "source_chat_ids": turns}]

    said = {"id": 0, "role": "user", "content": "My first sprint ends on March 29. ->-> 1,4"}
    questions = dict.fromkeys(beam.ABILITIES, ()) | {
        "information_extraction": asked("When does my first sprint end?", "March 29"),
        "knowledge_update": asked("When does my first sprint end?", "April 12"),
    }
    chat = {"chat": [{"turns": [[said]]}], "probing_questions": questions}
    found = dict(beam.outcomes(memory, chat, beam.replay(memory, chat)))
    assert found["told, information extraction"]
    assert not found["told, knowledge update"] and not found["updated"]
    assert not memory.search("sprint", kind="episode")[0].text.endswith("1,4")


def test_a_reminder_must_cite_its_own_turn(memory):
    case = reminders.Case("preference", "I dislike horror films.", "Recommend a film.")
    [own] = memory.remember(case.said).sources
    found = reminders.outcomes(memory, [case, case], [own, "e_other"])
    assert [outcome for _, outcome in found] == [True, False]


def test_the_corpus_parses_and_holds_no_test_case():
    corpus = runpy.run_path(str(ROOT / "training/corpus.py"))
    trained = {(plain(p.earlier.text), plain(p.later.text)) for p in corpus["pairs"]()}
    trained |= {(plain(exchange.turn), plain(claim)) for exchange, _, claim in corpus["claims"]()}
    cases = ROOT / "benchmarks/cases"
    tested = [(case["earlier"], case["later"]) for case in load(cases / "pairs-test.jsonl")]
    tested += [(" ".join(c["evidence"]), c["claim"]) for c in load(cases / "claims-test.jsonl")]
    assert len(trained) > 10_000 and corpus["messages"]()
    assert not trained.intersection((plain(a), plain(b)) for a, b in tested)
