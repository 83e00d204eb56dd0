"""`placement kubernetes`."""

import time
from importlib.util import find_spec
from typing import Annotated

import typer

from placement.cli.managing import Apply, HandBackAfter, Interval, Once, ReleaseAll, Shadow, TimeLimit, say, solver_at
from placement.cli.parameters import Levels, ServerUrl
from placement.managers.rounds import ManagerError, run_rounds
from placement.managers.shadow import Tally
from placement.models.errors import InputError


def kubernetes(
    kubeconfig: Annotated[
        str | None, typer.Option(metavar="FILE", help="By default the pod's account, KUBECONFIG or ~/.kube/config.")
    ] = None,
    once: Once = False,
    apply: Apply = False,
    server: ServerUrl = None,
    shadow: Shadow = False,
    release_all: ReleaseAll = False,
    evict: Annotated[bool, typer.Option("--evict", help="Allow evicting pods that we placed.")] = False,
    level: Levels = None,
    interval: Interval = 5.0,
    time_limit: TimeLimit = 1.0,
    hand_back_after: HandBackAfter = 300.0,
) -> None:
    """Place the pods whose schedulerName is `placement`, or that carry the scheduling gate `placement/gate`."""
    if find_spec("lightkube") is None:
        raise InputError("", "lightkube is not installed", "Install placement with its extra `kubernetes`")
    if shadow and once:
        raise InputError("--shadow", "it compares the jobs that start while it watches", "Leave out --once")
    from placement.managers.kubernetes import backing_out, lease
    from placement.managers.kubernetes.api import Api
    from placement.managers.kubernetes.loop import Loop
    from placement.managers.kubernetes.settings import Settings

    api, settings = Api(kubeconfig), Settings(apply, evict, level or [], time_limit, hand_back_after)
    if not apply:
        typer.echo("Nothing is changed without --apply.", err=True)
    if release_all:
        backing_out.release_all(api, settings, say)
        return
    if server is None:
        from placement import engine

        # Otherwise the first round would act on a view that is as old as loading takes.
        engine.warm_up()
    # A solver of its own, so that comparisons leave the plan's reservation alone.
    comparing = solver_at(server)
    tally = Tally(lambda request: comparing.decide(request).answer) if shadow else None
    loop = Loop(api, solver_at(server), settings, say, tally)
    try:
        deadline = time.monotonic() + lease.DURATION_S + 2
        while once and apply and not loop.lease.acquire():
            if time.monotonic() > deadline:
                raise ManagerError(f"{loop.lease.holder} holds the lease. Stop that loop, or leave out --apply.")
            time.sleep(0.5)
        run_rounds(loop.play, once=once, interval_s=interval, due=loop.changed.is_set)
    finally:
        loop.close()
    if once and loop.failures:
        raise ManagerError("some pods could not be placed: see the lines that begin with `fail`.")
    if tally:
        say(tally.summary())
