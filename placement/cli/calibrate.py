"""`placement calibrate`."""

from typing import Annotated

import typer
import yaml
from msgspec import to_builtins

from placement import calibration
from placement.calibration.modelling import place_of
from placement.cli.streams import printable, read_file, write_json, write_text
from placement.formats.imported import some
from placement.formats.step_times import read_step_times
from placement.models.calibration import Calibration
from placement.models.errors import InputError
from placement.models.request import MeasuredStep

_MOST_MISSES_NAMED = 3


def calibrate(
    file: Annotated[str, typer.Argument(metavar="FILE.csv", help="Measured step times; - is standard input.")],
    node_gbps: Annotated[float | None, typer.Option(help="A node's uplink in those runs; else 100.")] = None,
    gpu_gbps: Annotated[float | None, typer.Option(help="One GPU's link inside its node; else no limit.")] = None,
    gpus_per_task: Annotated[int | None, typer.Option(help="As in the job's role; else 1.")] = None,
    pattern: Annotated[str, typer.Option(help="ring or all_to_all.")] = "ring",
    bytes_per_step: Annotated[
        str | None, typer.Option(metavar="SIZE", help="If you know it. Then `overlap` is fitted.")
    ] = None,
    batch: Annotated[int | None, typer.Option(help="Only this batch size. Otherwise each gets a block.")] = None,
    table: Annotated[bool, typer.Option("--table", help="Add the runs as `measured`, to override the fit.")] = False,
    json: Annotated[bool, typer.Option("--json", help="A line for each block, with every prediction.")] = False,
) -> None:
    """Fit a job's `training` block to measured step times, and report its error on placements left out."""
    measured = read_file(file)
    by_batch, notes = read_step_times(measured)
    settings = {"node_gbps": node_gbps, "gpu_gbps": gpu_gbps, "gpus_per_task": gpus_per_task}
    wanted = {"pattern": pattern, "bytes_per_step": bytes_per_step, "table": table}
    with measured.named_in_errors():
        chosen = _chosen(by_batch, batch, notes)
    fits = {size: calibration.calibrate({"measurements": runs, **settings, **wanted}) for size, runs in chosen.items()}
    if json:
        for size, fit in fits.items():
            write_json({"batch": size, **to_builtins(fit)})
    else:
        write_text("\n---\n".join(_describe(fit, size) for size, fit in fits.items()))
    for note in dict.fromkeys(note for fit in fits.values() for note in fit.notes):
        sizes = [str(size) for size, fit in fits.items() if note in fit.notes]
        notes.append(note if len(sizes) == len(fits) else f"At batch {some(sizes)}: {note}")
    for note in notes:
        typer.echo(printable(f"Note: {note}"), err=True)


def _chosen(
    by_batch: dict[int | None, list[MeasuredStep]], batch: int | None, notes: list[str]
) -> dict[int | None, list[MeasuredStep]]:
    if batch is not None:
        if batch not in by_batch:
            remedy = "Leave out --batch" if None in by_batch else f"Use one of {some(list(map(str, by_batch)), 20)}"
            raise InputError("", f"has no run with a batch size of {batch}", remedy)
        return {batch: by_batch[batch]}
    few = [size for size, runs in by_batch.items() if len(set(map(place_of, runs))) < calibration.FEWEST_PLACEMENTS]
    if len(few) == len(by_batch):  # the fit says what is lacking
        return by_batch
    if few:
        notes.append(f"Batch sizes with too few placements get no block: {some(list(map(str, few)))}.")
    return {size: runs for size, runs in by_batch.items() if size not in few}


def _describe(fit: Calibration, batch: int | None) -> str:
    """YAML to paste, under comments that say how far to trust it."""
    held_out = fit.held_out
    ranking = "none" if held_out.rank_correlation is None else f"{held_out.rank_correlation:.2f}"
    misses: dict[str, float] = {}
    for each in sorted(fit.predictions, key=lambda each: -abs(each.error)):
        misses.setdefault(_name(each.run), each.error)
    worst = ", ".join(f"{name} {error:+.0%}" for name, error in list(misses.items())[:_MOST_MISSES_NAMED])
    network = yaml.safe_dump(to_builtins(fit.network), default_flow_style=True).strip()
    comments = [
        f"{f'Batch {batch}: fitted' if batch else 'Fitted'} to {fit.placements} placements, for network: {network}",
        f"Held out: median error {held_out.median_error:.1%}, 90th percentile {held_out.p90_error:.1%},"
        f" rank correlation {ranking}",
        f"Furthest off: {worst}",
    ]
    block = yaml.safe_dump({"training": to_builtins(fit.training)}, sort_keys=False, default_flow_style=None, width=200)
    return "\n".join([*(printable(f"# {comment}") for comment in comments), block.rstrip()])


def _name(run: MeasuredStep) -> str:
    gpus = place_of(run).gpus
    layout = "+".join(map(str, gpus)) if len(gpus) <= 4 else f"{sum(gpus)} GPUs on {len(gpus)} nodes"
    return f"[{layout} {run.gpu_model}]" if run.gpu_model else f"[{layout}]"
