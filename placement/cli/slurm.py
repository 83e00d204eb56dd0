"""`placement slurm`: place the held jobs of a Slurm cluster."""

import typer

from placement.cli import managing
from placement.cli.parameters import ServerUrl, SlurmPriorities
from placement.cli.streams import EXIT_FAULT
from placement.formats.slurm.translating import parse_priorities
from placement.managers.plan import News
from placement.managers.rounds import run_rounds
from placement.managers.shadow import Tally
from placement.managers.slurm.loop import SlurmLoop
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
    solver = managing.solver_at(server)
    loop = SlurmLoop(
        solver=solver,
        news=News(managing.say),
        apply=apply,
        hand_back_after_s=hand_back_after,
        priorities=parse_priorities(priority or []),
        options=Options(time_limit_s=time_limit),
        tally=Tally(lambda request: solver.decide(request).answer) if shadow else None,
    )
    if not apply:
        managing.say("Showing the plan only. Add --apply to carry it out.")
    run_rounds(loop.release_all if release_all else loop.play, once=once or release_all, interval_s=interval)
    if loop.tally:
        managing.say(loop.tally.summary())
    if loop.refusals and (once or release_all):
        raise typer.Exit(EXIT_FAULT)
