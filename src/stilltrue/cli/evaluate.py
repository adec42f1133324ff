"""`stilltrue eval`: the measurements, each in stores that are thrown away."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from stilltrue.cli import show
from stilltrue.cli.common import json_option, main, print_json, progress
from stilltrue.cli.show import figures, inert

# Each command's module and function in `evaluation`, its argument, and its help.
_MEASURES = {
    "stale": ("stale.measure", "DATA", "Implied change on STALE."),
    "lives": ("lives.measure", "FOLDER", "What is made of whole chat histories."),
    "beam": ("beam.measure", "DATA", "What a context tells of BEAM's chats."),
    "reminders": ("reminders.measure", "DATA", "Preferences and cues in a small context."),
    "premises": ("everyday.measure_premises", "CASES", "The premise check on a file of requests."),
    "locomo": ("locomo.measure", "DATA", "Search recall on LoCoMo."),
    "extraction": ("longmemeval.measure_extraction", "DATA", "Details kept, on LongMemEval."),
    "updates": ("longmemeval.measure_updates", "DATA", "LongMemEval's knowledge updates."),
    "personas": ("everyday.measure_personas", "DATA", "False alarms on MSC personas."),
    "observations": ("gate.measure_public", "DATA", "The gate on LoCoMo and HaluMem."),
    "gate": ("gate.measure_cases", "CASES", "The gate on a file of claims."),
    "pairs": ("everyday.measure_pairs", "CASES", "Change on a file of everyday pairs."),
    "poisoning": ("poisoning.measure", "CASES", "Planted text and benign controls."),
    "rewrites": ("rewrites.measure", "CASES", "The rewrite guard, on faithful and bad rewrites."),
    "activation": ("activation.measure", "DATA", "Spreading activation on LoCoMo."),
    "forecast": ("forecast.measure", "DATA", "The forecast on Memora and HaluMem, as a report."),
    "checkins": ("checkins.measure", "DATA", "Stale fact-days that check-ins remove."),
    "replies": ("replies.measure", "CASES", "Replies to check-ins, on a file of cases."),
    "forgetting": ("privacy.measure_forgetting", "CASES", "Requests to forget, and look-alikes."),
    "requests": (
        "privacy.measure_requests",
        "DATA",
        "Everyday turns taken for requests to forget.",
    ),
    "private": ("privacy.measure_private", "CASES", "Secrets and sensitive statements kept out."),
    "quiet": ("everyday.measure_quiet", "CASES", "Facts from messages that assert nothing."),
}


@main.group("eval")
def evaluate() -> None:
    """Measure stilltrue. DATA is the folder of public data sets, CASES a JSON Lines file."""


def _add_measure(name: str) -> click.Command:
    target, argument, help = _MEASURES[name]

    @evaluate.command(name, help=help)
    @click.argument("path", metavar=argument, type=click.Path(exists=True, path_type=Path))
    @click.option("--limit", type=click.IntRange(min=1), help="Use only the first N records.")
    @json_option
    def run(path: Path, limit: int | None, as_json: bool, **options: Any) -> None:
        module, function = target.split(".")
        measure = getattr(import_module(f"stilltrue.evaluation.{module}"), function)
        with progress(name) as advance:
            figures = measure(path, limit, lambda: advance(1), **options)
        if as_json:
            print_json(figures)
            return
        show.figures(figures, max(len(figure.name) for figure in figures))

    return run


def _report_folder(_: click.Context, __: click.Parameter, folder: Path) -> Path:
    if not (find_spec("matplotlib") and find_spec("sklearn")):
        raise click.ClickException('The report needs an extra: pip install ".[eval]"')
    return folder


_commands = {name: _add_measure(name) for name in _MEASURES}
_commands["stale"].params += [
    click.Option(
        ["--setting"],
        type=click.Choice(["whole", "filler", "moved", "decoy"]),
        default="whole",
        help="Whole histories (the default), or every pair set into filler.",
    ),
    click.Option(["--ablate"], is_flag=True, help="Run again without each part in turn."),
]
_commands["forecast"].params.append(
    click.Option(
        ["--out"],
        default="forecast-report",
        type=click.Path(file_okay=False, path_type=Path),
        callback=_report_folder,
        help="The folder for the report. Default: forecast-report.",
    )
)


@evaluate.command()
@click.argument(
    "name", metavar="SET", type=click.Choice(["stale", "longmemeval", "locomo", "halumem"])
)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for every context, answer and verdict. A run goes on from what is there.",
)
@click.option("--limit", type=click.IntRange(min=1), help="Use only the first N records.")
@click.option(
    "--judge", metavar="MODEL", help="The model that grades. Default: the one that answers."
)
@click.option("--consult", is_flag=True, help="Let the model help to build the memory too.")
@json_option
def answers(
    name: str,
    data: Path,
    out: Path,
    limit: int | None,
    judge: str | None,
    consult: bool,
    as_json: bool,
) -> None:
    """Answer and grade with your chat model. SET is stale, longmemeval, locomo or halumem."""
    from stilltrue.config import chat_model
    from stilltrue.evaluation.answering import Run, measure

    model, grader = chat_model(None), chat_model(judge)
    if model is None or grader is None:
        raise click.UsageError("This needs a chat model. Set STILLTRUE_LLM, such as ollama/qwen3.")
    with progress(name) as advance:
        results = measure(Run(name, out, model, grader, consult), data, limit, lambda: advance(1))
    if as_json:
        print_json(results)
    else:
        figures(results.figures, 30)
    if failures := results.failures:
        raise click.ClickException(
            f"{len(failures):,} of {results.questions:,} questions failed, and are in no figure. "
            f"The first: {inert(failures[0])} The same command tries them again."
        )
