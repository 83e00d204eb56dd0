"""The schedulers that a request can name, each a way to spend a budget on a plan."""

from collections.abc import Callable

from placement.scheduling.methods.afs import afs
from placement.scheduling.methods.pcs import pcs
from placement.scheduling.methods.sjf_bco import sjf_bco
from placement.scheduling.plan import Plan
from placement.scheduling.pricing import best_fit, search
from placement.solvers.budget import Budget

Scheduler = Callable[[Plan, Budget], None]

METHODS: dict[str, Scheduler] = {"sjf_bco": sjf_bco, "afs": afs, "pcs": pcs}
"""The published ones. Each offers a timetable, or raises `UnsupportedError` for a field outside its model."""


def auto(plan: Plan, budget: Budget) -> None:
    search(plan, budget)


SCHEDULERS: dict[str, Scheduler] = {"auto": auto, "best_fit": best_fit, "search": search, **METHODS}
