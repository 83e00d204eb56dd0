"""Faults for a real service's workers. Python imports this at start if its folder is on PYTHONPATH.

A request's first job names the fault. A worker that meets one writes its pid to a file of that name in $FAULTS.
"""

import os
import sys
import time
from pathlib import Path


def install(folder):
    while (folder / "cold").exists():
        time.sleep(0.05)
    if (folder / "broken").exists():
        sys.modules["numba"] = None
        return

    import placement
    from placement import engine, scheduling

    first_run, solve, schedule = engine.first_run, engine.SOLVERS["auto"], scheduling.SCHEDULERS["auto"]

    def misbehave(name):
        if name.endswith(("stuck", "hog", "crash", "withheld")):
            note_pid(name)
        if name.endswith("stuck"):
            time.sleep(600)
        if name.endswith("hog"):
            bytearray(2**31)
        if name.endswith("crash"):
            raise KeyError(name)
        if name.endswith("withheld"):
            raise placement.InternalError("the checker refused the answer")

    def note_pid(name):
        (folder / "partial").write_text(str(os.getpid()))
        (folder / "partial").rename(folder / name)

    def faulty_first_run(resolved, *rest, **named):
        if resolved.request.jobs and resolved.request.jobs[0].name.startswith("early"):
            misbehave(resolved.request.jobs[0].name)
        return first_run(resolved, *rest, **named)

    def faulty_solve(run, budget):
        name = run.problem.resolved.request.jobs[0].name
        if name.startswith("long"):
            note_pid(name)
            while not (folder / "go").exists() and not budget.exhausted():
                time.sleep(0.01)
        solve(run, budget)
        if name.startswith("improved"):
            while run.after_offer._published is not run.best:
                time.sleep(0.02)
                run.offer(run.best)
        if budget.seconds:
            misbehave(name)

    def faulty_schedule(plan, budget):
        schedule(plan, budget)
        if budget.seconds:
            misbehave(plan.timed.request.jobs[0].name)

    engine.first_run = faulty_first_run
    engine.SOLVERS["auto"], scheduling.SCHEDULERS["auto"] = faulty_solve, faulty_schedule


if "placement.api.worker" in sys.orig_argv:
    install(Path(os.environ["FAULTS"]))
