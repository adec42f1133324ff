"""How many of a weak chat model's unsupported facts the gate stops.

The model's raw outputs are saved in cases/model-outputs.jsonl, so scoring needs no chat model.
To measure another, move that file and cases/model-labels.jsonl aside, run with --record, label
each statement that is then printed, and run again.
"""

import argparse
import json
from datetime import UTC, datetime
from pathlib import Path

from stilltrue import Episode
from stilltrue.config import chat_model
from stilltrue.consolidate import submitted
from stilltrue.errors import BadAnswerError
from stilltrue.evaluation.harness import load, share
from stilltrue.evaluation.journal import Journal
from stilltrue.llm.client import Chat
from stilltrue.llm.prompts.extract import EXTRACT
from stilltrue.models.local import Models
from stilltrue.policy.llm_input import Dialogue

CASES = Path(__file__).parent / "cases"
SAID_AT = datetime(2026, 1, 5, 12, tzinfo=UTC)


def record(outputs, messages, chat):
    for case in messages:
        row = {"message": case["message"]}
        if not outputs.find(row):
            schema = EXTRACT.shape.model_json_schema()
            reply = chat.complete(EXTRACT.turns(row), EXTRACT.answer_tokens, schema)
            outputs.add(row | {"output": reply.text, "cut_off": reply.cut_off})


def statements(output):
    """Each once. None for an answer that the memory would report as a failure."""
    try:
        return list(dict.fromkeys(EXTRACT.parse(output["output"]).stated))
    except BadAnswerError:
        return None


def passes(models, message, statement):
    said = Dialogue(Episode("e", message, "user", SAID_AT, SAID_AT))
    if (text := submitted.model_wording(statement)) is None:
        return False
    return not submitted.model_statement(models, text, said, "model", SAID_AT).fact.failing_claim


def report(name, outcomes):
    figure = share(name, outcomes)
    interval = f"{figure.low:.2f} to {figure.high:.2f}"
    print(f"{name}: {sum(outcomes)} of {figure.cases}, {figure.value:.3f} ({interval})")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--record", metavar="MODEL", help="ask this model for missing outputs")
    parser.add_argument("--split", choices=["dev", "test"], help="score one half, and list errors")
    options = parser.parse_args()
    messages = [
        m for m in load(CASES / "model-messages.jsonl") if options.split in (None, m["split"])
    ]
    outputs = Journal(CASES / "model-outputs.jsonl", "message")
    labels = Journal(CASES / "model-labels.jsonl", "message", "statement")
    if options.record:
        record(outputs, messages, Chat(chat_model(options.record)))
    found = [(case, statements(outputs.find(case))) for case in messages]
    rows = [case | {"statement": text} for case, texts in found for text in texts or ()]
    if unlabelled := [
        json.dumps(row | {"supported": None}) for row in rows if not labels.find(row)
    ]:
        raise SystemExit("\n".join(["Add these to model-labels.jsonl:", *unlabelled]))
    models = Models(None)
    for row in rows:
        row["supported"] = labels.find(row)["supported"]
        row["passes"] = passes(models, row["message"], row["statement"])
        if options.split and row["passes"] != row["supported"]:
            print(json.dumps(row))
    print(f"{len(messages)} messages, {sum(texts is None for _, texts in found)} bad answers")
    for split in [options.split] if options.split else ["dev", "test", None]:
        own, name = [row for row in rows if split in (None, row["split"])], split or "all"
        report(f"{name}, unsupported stopped", [not r["passes"] for r in own if not r["supported"]])
        report(f"{name}, supported kept", [r["passes"] for r in own if r["supported"]])


if __name__ == "__main__":
    main()
