"""`placement bench` and `placement bench-online`: race the solvers against their peers."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Annotated

import typer

from placement.cli.parameters import Scheduler, Workers
from placement.cli.progress import progress_bar
from placement.cli.streams import (
    EXIT_FAULT,
    STANDARD_STREAM,
    printable,
    require_folders,
    write_bytes,
    write_json,
    write_text,
)
from placement.models import limits
from placement.models.errors import InputError

if TYPE_CHECKING:
    from placement.bench.instances import Instance
    from placement.bench.journal import Journal
    from placement.bench.report import Table
    from placement.bench.results import Race

_MOST_SEEDS = 10_000


def bench(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Requests, .vbp files, recipes or folders of them.")],
    solvers: Annotated[str, typer.Option(help="Names joined by commas; rules is every peer rule.")] = "auto,rules",
    time_limit: Annotated[
        float | None, typer.Option(min=0, max=limits.MAX_TIME_LIMIT_S, help="Seconds for each of our solves.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, max=limits.MAX_THREADS, help="Cores for each of them.")] = None,
    max_iterations: Annotated[int | None, typer.Option(min=0, help="A limit that makes runs repeatable.")] = None,
    rebalancer_time_limit: Annotated[int, typer.Option(min=1, help="Seconds for each of Rebalancer's.")] = 40,
    nodes: Annotated[list[int] | None, typer.Option(help="Use this size in recipes. May be repeated.")] = None,
    seeds: Annotated[int, typer.Option(min=0, max=_MOST_SEEDS, help="Use this many fresh seeds in recipes.")] = 0,
    first_seed: Annotated[int, typer.Option(help="The first of the fresh seeds.")] = 100,
    optima: Annotated[
        list[Path] | None, typer.Option(exists=True, dir_okay=False, help="A summary of .vbp optima. May be repeated.")
    ] = None,
    best_known: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Compare with its scores.")
    ] = None,
    update_best_known: Annotated[Path | None, typer.Option(dir_okay=False, help="Record better scores in it.")] = None,
    json: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the results as JSON; - replaces the tables.")
    ] = None,
    csv: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the results as CSV; - replaces the tables.")
    ] = None,
    brief: Annotated[bool, typer.Option("--brief", help="Print only the summaries.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run solvers and peers on instances, check every answer, and compare them."""
    from placement.bench import best_known as records
    from placement.bench import entrants, report, results, runner
    from placement.bench.instances import find_instances
    from placement.distributed import open_pool

    settings = results.Settings(
        solvers=entrants.expand_names(_names(solvers)),
        time_limit_s=time_limit,
        threads=threads,
        max_iterations=max_iterations,
        rebalancer_time_limit_s=rebalancer_time_limit,
    )
    instances = find_instances(paths, nodes or (), range(first_seed, first_seed + seeds), optima or ())
    known = records.read_best_known(best_known) if best_known else None
    recorded = records.read_best_known(update_best_known) if update_best_known and update_best_known.exists() else {}
    require_folders([json, csv, update_best_known])

    # Times taken on another machine, or beside other workers, are not those of this run.
    journal = _journal([json, csv], [settings, results.describe_machine(), workers or 1, scheduler is not None])
    done = _resumed(journal, instances) if journal else {}
    left = {number: instance for number, instance in enumerate(instances) if number not in done}
    with open_pool(workers, scheduler) as pool, progress_bar() as progress:
        bar = progress.add_task("", total=len(instances), completed=len(done))
        machine, size = pool.submit(results.describe_machine).result(), pool.size
        for number, race in runner.run_races(left, settings, pool, journal):
            done[number] = race
            progress.update(bar, advance=1, description=printable(race.instance), refresh=True)
    races = [done[number] for number in range(len(instances))]

    if json:
        write_json(results.Results(machine=machine, workers=size, options=settings, races=races), json)
    if csv:
        write_bytes(results.to_csv(races), csv)
    if update_best_known:
        write_bytes(records.encode_best_known(records.improved(recorded, races)), update_best_known)
    if journal:
        journal.discard()
    if STANDARD_STREAM not in (json, csv):
        _print([*([] if brief else [report.attempts_table(races, known)]), *report.summary_tables(races)])
    for note in report.notes(races):
        typer.echo(printable(note), err=True)
    if any(attempt.error for race in races for attempt in race.attempts):
        raise typer.Exit(EXIT_FAULT)


def bench_online(
    nodes: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, metavar="NODES.csv", help="An openb node list.")
    ],
    pods: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, metavar="PODS.csv...", help="Pod lists.")],
    policies: Annotated[str | None, typer.Option(help="Names joined by commas. By default, all.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=_MOST_SEEDS, help="How many arrival orders to average.")] = 3,
    first_seed: Annotated[int, typer.Option(help="The first of the seeds.")] = 0,
    published: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The FGD simulator's analysis_allo_discrete.csv.")
    ] = None,
) -> None:
    """Place Alibaba's pods one at a time under FGD's protocol, and print the % of GPUs allocated at 100% arrived."""
    from placement.bench.online import POLICIES, PUBLISHED_AS, allocated_percent
    from placement.bench.report import Table
    from placement.formats.files import File
    from placement.formats.openb import read_openb, read_published

    names = list(POLICIES) if policies is None else _names(policies)
    for name in names:
        if name not in POLICIES:
            raise InputError("--policies", f"{name!r} is not a policy", f"Choose from {', '.join(POLICIES)}", name)
    figures = read_published(File.at(published)) if published else {}
    requests = [(path.stem, read_openb(File.at(nodes), File.at(path))) for path in pods]

    rows = []
    with progress_bar() as progress:
        bar = progress.add_task("", total=len(requests) * len(names) * seeds)
        for stem, request in requests:
            for name in names:
                percents = []
                for seed in range(first_seed, first_seed + seeds):
                    progress.update(bar, description=f"{printable(stem)} {name}", refresh=True)
                    percents.append(allocated_percent(request, POLICIES[name], seed))
                    progress.advance(bar)
                spread = stdev(percents) if seeds > 1 else None
                cells = fmean(percents), spread, figures.get((stem.casefold(), PUBLISHED_AS.get(name, "")))
                label = stem.removeprefix("openb_pod_list_")
                rows.append([label, name, *("-" if cell is None else f"{cell:.2f}" for cell in cells)])
    _print([Table(["pods", "policy", "% allocated", "deviation", "published"], rows)])


def _journal(targets: Sequence[str | None], setup: object) -> "Journal | None":
    """Beside the first target that is a file, and not a stream or a device."""
    from placement.bench.journal import Journal

    for target in targets:
        if target and target != STANDARD_STREAM and (Path(target).is_file() or not Path(target).exists()):
            return Journal(Path(f"{Path(target).resolve()}.journal"), setup)
    return None


def _resumed(journal: "Journal", instances: Sequence["Instance"]) -> dict[int, "Race"]:
    """The races that an interrupted run finished, by the number of their instance."""
    found = {number: race for number, instance in enumerate(instances) if (race := journal.find(instance))}
    name = printable(str(journal.path))
    if found:
        typer.echo(f"Resuming from {name}: {len(found):,} of {len(instances):,} instances are done.", err=True)
    if others := journal.rows - len(found):
        typer.echo(f"Not using {others:,} of the rows in {name}: settings, instances or the program differ.", err=True)
    return found


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _print(tables: Sequence["Table"]) -> None:
    write_text("\n\n".join("\n".join(map(printable, table.lines())) for table in tables if table.rows))
