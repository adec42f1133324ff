"""Commands of lived memory."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stilltrue.cli import show
from stilltrue.cli.common import (
    json_option,
    main,
    print_json,
    progress,
    with_any_memory,
    with_memory,
)
from stilltrue.records.lived import TEMPERAMENTS, Remembered, Trace

if TYPE_CHECKING:
    from stilltrue import Memory
    from stilltrue.evaluation.twins import Twins

_TEMPERAMENT = click.Choice(list(TEMPERAMENTS))
_look_option = click.option("--look", is_flag=True, help="Only look: change no trace.")
_k_option = click.option("-k", default=5, help="How many recollections. Default: 5.")
_PICTURES = (".png", ".svg", ".pdf")
_EXAMPLES = 6


@main.group()
def lived() -> None:
    """A memory that selects, fades and drifts, kept apart from the facts."""


@lived.command()
@click.option("--temperament", type=_TEMPERAMENT, help="Default: as before, or even.")
@click.option("--seed", type=int, help="Default: as before, or 0.")
@json_option
@with_any_memory
def setup(memory: "Memory", temperament: str | None, seed: int | None, as_json: bool) -> None:
    """Set the temperament and the seed, or show them."""
    mind = memory.lived(temperament, seed)
    if as_json:
        print_json({"temperament": mind.temperament, "seed": mind.seed, "mood": mind.mood})
    else:
        click.echo(f"{mind.temperament}\nSeed {mind.seed}, mood {mind.mood:+.2f}.")


@lived.command()
@click.argument("text")
@click.option("--conversation", help="The conversation that it belongs to.")
@click.option("--at", help="When it happened, in ISO 8601. Default: now.")
@click.option("--affect", type=float, help="How it felt, from -1 to 1. Default: read from TEXT.")
@click.option("--permanence", type=float, help="From 0 to 1. From 0.8 it is kept unchanged.")
@json_option
@with_any_memory
def experience(
    memory: "Memory",
    text: str,
    conversation: str | None,
    at: str | None,
    affect: float | None,
    permanence: float | None,
    as_json: bool,
) -> None:
    """Seal TEXT, and keep what stands out in it."""
    kept = memory.lived().experience(text, conversation, at, affect, permanence)
    nothing = "This memory is paused, so nothing was stored." if memory.paused else "Nothing stuck."
    _traces(kept, as_json, nothing)


@lived.command()
@click.argument("cue")
@_k_option
@_look_option
@json_option
@with_memory
def recall(memory: "Memory", cue: str, k: int, look: bool, as_json: bool) -> None:
    """Show what CUE brings to mind. Recalling strengthens a trace, and may change it."""
    found = memory.lived().recall(cue, k, rehearse=not look)
    if as_json:
        print_json(found)
        return
    lines = [f"{each.trace.id}  {each.verdict:<13} {each.text}" for each in found]
    click.echo(show.inert("\n".join(lines)) or "Nothing comes to mind.")


@lived.command()
@click.argument("cue")
@click.option("--budget", default=500, help="The most tokens. Default: 500.")
@_k_option
@_look_option
@json_option
@with_memory
def context(memory: "Memory", cue: str, budget: int, k: int, look: bool, as_json: bool) -> None:
    """Print the recollections to put before a chat model."""
    found = memory.lived().context(cue, budget, k, rehearse=not look)
    if as_json:
        print_json(found)
    else:
        click.echo(show.inert(found.text))


@lived.command()
@json_option
@with_memory
def sleep(memory: "Memory", as_json: bool) -> None:
    """Ruminate, let details fade, and merge traces that have become alike."""
    night = memory.lived().sleep()
    if as_json:
        print_json(night)
    else:
        counts = map(len, (night.ruminated, night.faded, night.merged))
        click.echo("{} ruminated on, {} faded, {} merged.".format(*counts))


@lived.command()
@json_option
@with_memory
def traces(memory: "Memory", as_json: bool) -> None:
    """List every trace, latent ones too."""
    _traces(memory.lived().traces(), as_json, "No traces.")


@lived.command()
@json_option
@with_memory
def audit(memory: "Memory", as_json: bool) -> None:
    """Set what was said beside what is remembered."""
    rows = memory.lived().audit()
    if as_json:
        print_json(rows)
        return
    for row in rows:
        click.secho(
            show.inert(f"{row.episode}  {row.at.astimezone():%Y-%m-%d}  {row.speaker}"), dim=True
        )
        _beside(row)
    if not rows:
        click.echo("Nothing has been experienced.")


@main.command()
@click.option("--seeds", default=20, type=click.IntRange(2, 1000), help="How many. Default: 20.")
@click.option("--temperament", default="even", type=_TEMPERAMENT, help="Default: even.")
@click.option(
    "--plot",
    default="twins.png",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .png, .svg or .pdf file to write. Default: twins.png.",
)
@json_option
def twins(seeds: int, temperament: str, plot: Path, as_json: bool) -> None:
    """Test whether one different experience survives a shared year, in throwaway stores."""
    from stilltrue.evaluation.twins import run

    if plot.suffix.lower() not in _PICTURES or not plot.parent.is_dir():
        wanted = f"Name a {' or '.join(_PICTURES)} file in a folder that exists."
        raise click.BadParameter(wanted, param_hint="--plot")
    with progress("Twins", seeds) as advance:
        result = run(seeds, temperament, lambda: advance(1))
    (print_json if as_json else _report)(result)
    if find_spec("matplotlib") is None:
        click.echo('The plot needs an extra: pip install ".[eval]"', err=True)
        return
    from stilltrue.evaluation.twins_plot import draw

    draw(result, plot)
    click.echo(show.inert(f"The plot is in {plot}."), err=True)


def _report(result: "Twins") -> None:
    from stilltrue.evaluation.twins import MEASURES

    click.echo(f"{result.seeds} seeds, {result.temperament} temperament, 95% intervals.")
    for measure, title in MEASURES.items():
        show.heading(title)
        series = result.series(measure)
        click.echo(("day" + "".join(f"  {arm:<21}" for arm in series)).rstrip())
        for points in zip(*series.values(), strict=True):
            figures = (point.figure for point in points)
            cells = (f"{f.value:.2f} ({f.low:.2f} to {f.high:.2f})" for f in figures)
            click.echo((f"{points[0].day:>3}" + "".join(f"  {c:<21}" for c in cells)).rstrip())
    show.heading("The charged experience, at the end")
    for row in result.remembered[:_EXAMPLES]:
        _beside(row)


def _traces(found: list[Trace], as_json: bool, nothing: str) -> None:
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(f"{trace.id}  {_described(trace)}" for trace in found) or nothing)


def _described(trace: Trace) -> str:
    state = "latent" if trace.latent else f"strength {trace.strength:.2f}"
    return show.inert(
        f"{trace.gist} ({state}, affect {trace.affect:+.2f}, fidelity {trace.fidelity:.2f})"
    )


def _beside(row: Remembered) -> None:
    click.echo(show.inert(f"  said        {' '.join(row.said.split())}"))
    for line in list(map(_described, row.traces)) or ["(nothing)"]:
        click.echo(f"  remembered  {line}")
