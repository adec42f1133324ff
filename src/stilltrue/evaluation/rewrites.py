"""The rewrite guard: how many bad rewrites it stops, and how many faithful ones it passes."""

from collections import defaultdict
from pathlib import Path

from stilltrue.evaluation.harness import Figure, Tick, load, share
from stilltrue.models.local import Models
from stilltrue.sleep.rewrite_guard import faults
from stilltrue.text.statements import is_latin


def measure(path: Path, limit: int | None, tick: Tick) -> list[Figure]:
    models = Models()
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for case in load(path)[:limit]:
        stopped = bool(faults(models, case["rewrite"], case["evidence"]))
        faithful = case["label"] == "faithful"
        name = "faithful rewrites passed" if faithful else "bad rewrites stopped"
        script = "Latin script" if is_latin(" ".join(case["evidence"])) else "other scripts"
        for part in ("", f", {script}", *([] if faithful else [f", {case['label']}"])):
            outcomes[name + part].append(stopped != faithful)
        tick()
    return [share(name, values) for name, values in sorted(outcomes.items())]
