"""`placement slurm`: place the held jobs of a Slurm cluster."""

import typer

from placement.cli import managing
from placement.cli.parameters import ServerUrl, SlurmPriorities
from placement.cli.streams import EXIT_FAULT
from placement.formats.slurm.translating import parse_priorities
from placement.managers.plans import News
from placement.managers.rounds import run_rounds
from placement.managers.shadow import Tally
from placement.managers.slurm.loop import SlurmLoop
from placement.models.errors import InputError
from placement.models.request import Options


def slurm(
    once: managing.Once = False,
    apply: managing.Apply = False,
    server: ServerUrl = None,
    shadow: managing.Shadow = False,
    release_all: managing.ReleaseAll = False,
    priority: SlurmPriorities = None,
    interval: managing.Interval = 5.0,
    time_limit: managing.TimeLimit = 1.0,
    hand_back_after: managing.HandBackAfter = 300.0,
) -> None:
    """Place the Slurm jobs that were submitted with --hold --comment=placement."""
    if shadow and once:
        raise InputError("--shadow", "it compares the jobs that start while it watches", "Leave out --once")
    shadow_solver = managing.solver_at(server) if shadow else None
    loop = SlurmLoop(
        solver=managing.solver_at(server),
        news=News(managing.say),
        apply=apply,
        hand_back_after_s=hand_back_after,
        priorities=parse_priorities(priority or []),
        options=Options(time_limit_s=time_limit),
        tally=Tally(lambda request: shadow_solver.decide(request).answer) if shadow_solver else None,
    )
    if not apply:
        typer.echo("Nothing is changed without --apply.", err=True)
    run_rounds(loop.release_all if release_all else loop.play, once=once or release_all, interval_s=interval)
    if loop.tally:
        managing.say(loop.tally.summary())
    if loop.refusals and (once or release_all):
        raise typer.Exit(EXIT_FAULT)
