"""`placement simulate`: replay a trace under some policies, and compare them."""

import math
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import Struct

from placement.cli.parameters import Scheduler, Workers
from placement.cli.progress import progress_bar
from placement.cli.streams import (
    STANDARD_STREAM,
    parse_document,
    read_bytes,
    read_document,
    require_folders,
    write_json,
    write_text,
)
from placement.cli.tables import table
from placement.models.errors import InputError
from placement.models.request import Cluster, Request

if TYPE_CHECKING:
    from rich.progress import TaskID

    from placement.distributed import Pool
    from placement.formats.trace import Trace
    from placement.simulation import Conditions, Figures, Policy

_FILES = {
    "philly": ["PHILLY.csv"],
    "gavel": ["TRACE", "THROUGHPUTS.json"],
    "pollux": ["WORKLOAD.csv", "TRACES/"],
    "openb": ["NODES.csv", "PODS.csv"],
    "request": ["REQUEST"],
    "generated": ["thin|congested"],
}
_FORMS = "; ".join(" ".join([kind, *files]) for kind, files in _FILES.items())


class Network(StrEnum):
    FORMULA = "formula"
    FLOWS = "flows"


class _Site(Struct):
    """A request, of which only the cluster matters."""

    cluster: Cluster | None = None


def simulate(
    source: Annotated[list[str], typer.Argument(metavar="KIND [FILE]...", help=f"One of: {_FORMS}.")],
    policies: Annotated[
        str,
        typer.Option(
            help="Joined by commas. Each is fifo, backfill, srtf, tiresias, drf, optimus, afs, pcs or auto, "
            "then perhaps :kueue or :best_fit to place by that rule, or :moving to let the solver move running jobs."
        ),
    ] = "fifo:kueue,backfill:kueue,auto",
    cluster: Annotated[
        str | None, typer.Option(metavar="FILE", help="A cluster, or a request that has one, in place of the trace's.")
    ] = None,
    network: Annotated[
        Network, typer.Option(help="Where speeds come from: the solver's formula, or a simulation of flows.")
    ] = Network.FORMULA,
    misjudge: Annotated[
        float, typer.Option(min=1, max=1000, help="Tell policies run times that are off by up to this factor.")
    ] = 1.0,
    compress: Annotated[float, typer.Option(min=1e-3, max=1e9, help="Let jobs arrive so many times as often.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seeds the generator, errors and search.")] = 0,
    nodes: Annotated[int | None, typer.Option(help="For generated: 8-GPU nodes.", show_default="64")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="For generated: jobs.", show_default="400")] = None,
    json: Annotated[str | None, typer.Option(metavar="FILE", help="Write every figure there; - is the screen.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Replay a trace on a cluster under some policies, and compare them."""
    from placement.distributed import open_pool
    from placement.simulation import Conditions, Policy
    from placement.viewing.replays import replays_table, unfinished

    for name, value in ("--misjudge", misjudge), ("--compress", compress):
        if math.isnan(value):
            raise InputError(name, "nan is not a number", "Give it one, or leave it out")
    require_folders([json])
    chosen = [Policy.named(name) for name in policies.split(",")]
    own_cluster = _read_cluster(cluster) if cluster else None
    trace = _read_trace(source[0].casefold(), source[1:], own_cluster, nodes, jobs, seed).compressed(compress)
    trace = trace.on(own_cluster) if own_cluster else trace
    conditions = Conditions(network.value, misjudge, seed)
    with open_pool(workers, scheduler) as pool:
        results = _replay_each(trace, chosen, conditions, pool)
    if json:
        write_json({"source": source, "compress": compress, "conditions": conditions, "results": results}, json)
    if json != STANDARD_STREAM:
        figures = replays_table(results)
        write_text("\n".join(table(figures.header, figures.rows, figures.align)))
    for warning in unfinished(results):
        typer.echo(f"warning: {warning}", err=True)


def _replay_each(trace: "Trace", policies: list["Policy"], conditions: "Conditions", pool: "Pool") -> list["Figures"]:
    from placement.simulation import replay

    jobs, results = len(trace.request.jobs), {}
    with progress_bar() as progress:
        bars = [progress.add_task(str(policy), total=jobs) for policy in policies]

        def show(bar: "TaskID", ended: int) -> None:
            progress.update(bar, completed=ended, refresh=True)

        tasks = [partial(replay, trace, policy, conditions) for policy in policies]
        if pool.in_process:  # a worker's bar moves only when it has finished
            tasks = [partial(task, report=partial(show, bar)) for task, bar in zip(tasks, bars, strict=True)]
        for number, future in pool.as_finished(tasks):
            results[number] = future.result()
            show(bars[number], jobs)
    return [results[number] for number in range(len(policies))]


def _read_cluster(source: str) -> Cluster:
    data = read_bytes(source)
    return parse_document(data, source, _Site).cluster or parse_document(data, source, Cluster)


def _read_trace(
    kind: str, names: list[str], cluster: Cluster | None, nodes: int | None, jobs: int | None, seed: int
) -> "Trace":
    from placement.bench.families.arrivals import generate_trace
    from placement.formats import gavel, openb, philly, pollux
    from placement.formats.files import File
    from placement.formats.trace import Trace

    if kind not in _FILES or len(names) != len(_FILES[kind]):
        raise InputError("", f"{' '.join([kind, *names])!r} names no trace", f"Write one of: {_FORMS}")
    if kind == "generated":
        return generate_trace(names[0].casefold(), 64 if nodes is None else nodes, jobs or 400, seed)
    if nodes is not None or jobs is not None:
        raise InputError("--nodes, --jobs", f"{kind} has its own", "Leave them out, or use --cluster")
    if kind == "request":
        return Trace(read_document(names[0], Request))
    first = File(names[0], read_bytes(names[0]))
    if kind == "philly":
        return philly.read_philly(first)
    if kind == "pollux":
        return pollux.read_pollux(first, Path(names[1]), cluster)
    second = File(names[1], read_bytes(names[1]))
    return gavel.read_gavel(first, second) if kind == "gavel" else openb.read_openb_trace(first, second)
