"""The schedulers that a request can name, each a way to spend a budget on a plan."""

from collections.abc import Callable
from contextlib import suppress

from placement.models.errors import UnsupportedError
from placement.models.timed import OBJECTIVE_OF_METHOD
from placement.scheduling.methods.afs import afs
from placement.scheduling.methods.gadget import gadget
from placement.scheduling.methods.pcs import pcs
from placement.scheduling.methods.pd_ors import pd_ors
from placement.scheduling.methods.sjf_bco import sjf_bco
from placement.scheduling.methods.smd import exact_smd, smd
from placement.scheduling.plan import Plan
from placement.scheduling.search import Search
from placement.solvers.budget import Budget

Scheduler = Callable[[Plan, Budget], None]

METHODS: dict[str, Scheduler] = {
    "sjf_bco": sjf_bco,
    "afs": afs,
    "pcs": pcs,
    "smd": smd,
    "pd_ors": pd_ors,
    "gadget": gadget,
}
"""The published ones. Each offers a timetable, or raises `UnsupportedError` for a field outside its model."""
_SHARES_IN_AUTO = {"gadget": 0.9, "afs": 0.6, "pd_ors": 0.15, "sjf_bco": 0.1, "pcs": 0.1}
"""Of the time that is left. The first two may beat the search, and are worth nothing unless they complete a pass."""


def best_fit(plan: Plan, budget: Budget) -> None:
    Search(plan, budget)


def search(plan: Plan, budget: Budget) -> None:
    Search(plan, budget).improve(budget)


def auto(plan: Plan, budget: Budget) -> None:
    """The classic rules, then each published method that takes the request, then the search from the best of them."""
    if plan.timed.objective == "utility":
        # Only this sizes workers and servers apart, so it comes first where it applies.
        with suppress(UnsupportedError):
            exact_smd(plan, budget.share(0.7))
    searcher = Search(plan, budget)
    searcher.try_the_rules(budget.share(0.15))
    for name, share in _SHARES_IN_AUTO.items():
        if OBJECTIVE_OF_METHOD[name] == plan.timed.objective and not plan.is_proved and not budget.exhausted():
            with suppress(UnsupportedError):
                METHODS[name](plan, budget.share(share))
    searcher.improve(budget)


SCHEDULERS: dict[str, Scheduler] = {"auto": auto, "best_fit": best_fit, "search": search, **METHODS}
