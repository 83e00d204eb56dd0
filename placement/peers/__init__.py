"""Our rewrites of other schedulers' rules. They share nothing with the solvers, and only the checker scores them."""

from collections.abc import Callable
from functools import partial

from placement.models.answer import Proposal
from placement.models.resolved import Resolved
from placement.peers.best_fit import BestFit
from placement.peers.errors import CannotExpressError
from placement.peers.fgd import Fgd
from placement.peers.kueue import KueueRule
from placement.peers.preempting import preempt_like_kueue
from placement.peers.queue import NewRule, place_queue
from placement.peers.slurm import SlurmRule

__all__ = ["PREEMPTING_RULES", "RULES", "CannotExpressError"]

_RULES: dict[str, NewRule] = {"kueue_rule": KueueRule, "slurm_rule": SlurmRule, "fgd": Fgd, "best_fit_rule": BestFit}

RULES: dict[str, Callable[[Resolved], Proposal]] = {
    name + suffix: partial(place_queue, new_rule=rule, largest_first=bool(suffix))
    for name, rule in _RULES.items()
    for suffix in ("", "_largest")
}
"""They only start waiting jobs."""
PREEMPTING_RULES: dict[str, Callable[[Resolved], Proposal]] = {"kueue_preempt": preempt_like_kueue}
