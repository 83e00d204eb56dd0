"""The order in which jobs get room. Admission is maximised tier by tier, so any rule of precedence is a tier."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from placement.models.changes import loses_nothing
from placement.models.resolved import Resolved
from placement.problem.arrays import Ints, classes, ints
from placement.problem.assignment import NONE
from placement.problem.changes import Changeable


@dataclass(frozen=True)
class Tier:
    """Jobs that compete as equals."""

    reported_as: str
    """Its key in an answer's `admitted`, where tiers with the same key are added up."""
    measures: Literal["admitted", "kept", "moved"] = "admitted"
    """A `kept` tier has running jobs, each worth what evicting it would lose. The `moved` tier comes last and has no
    jobs: its value is minus the GPUs moved."""


def compile_tiers(resolved: Resolved, starving: Ints, changeable: Changeable) -> tuple[list[Tier], Ints, Ints]:
    """The tiers, first served first, each job's and, for a job of a `kept` tier, that of the rest of its priority.

    Within a priority: the jobs whose eviction would lose something, repairs, each starving job, then the rest.
    """
    priority = ints(resolved.rank_of)
    turn = np.full(len(priority), len(starving))
    turn[starving] = np.arange(len(starving))
    turn[list(resolved.load.damaged)] = -1
    kept, never_lost = changeable.job_evictable.copy(), changeable.job_movable & ~changeable.job_evictable
    kept[kept] = [not loses_nothing(resolved.request.jobs[job]) for job in np.flatnonzero(kept).tolist()]
    # A job that is being resized always has its place, and its extra workers yield to every other.
    resizing = np.zeros(len(priority), np.bool_)
    resizing[list(resolved.load.resizing)] = True
    example, tier = classes([resizing, ~never_lost, ~priority, ~kept, turn])
    tiers = [Tier(str(priority[job]), "kept" if kept[job] else "admitted") for job in example.tolist()]
    if np.any(changeable.job_movable) and resolved.request.options.move_price is None:
        tiers.append(Tier("", "moved"))
    rest = (~kept & ~never_lost & ~resizing & (turn == len(starving)))[example]
    rest_of = dict(zip(priority[example[rest]].tolist(), np.flatnonzero(rest).tolist(), strict=True))
    sequel = ints([rest_of.get(priority.item(job), NONE) if kept[job] else NONE for job in example.tolist()])
    return tiers, tier, sequel[tier]
