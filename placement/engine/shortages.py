"""Whether a power budget is why a job waits, and a sentence that says so."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from placement.models.answer import Reason
from placement.models.drawing import show_domain
from placement.models.draws import AMPLE, CLUSTER, show_watts
from placement.problem.arrays import Ints, ints
from placement.solvers.kernel.surveying import FITS
from placement.solvers.prospects import Prospects
from placement.solvers.run import Run

_MOST_EXAMPLES = 32
"""Each loads the whole cluster again."""


class PowerExplainer:
    def __init__(self, run: Run, jobs: Ints) -> None:
        """`jobs` are those that it may be asked about. They are surveyed together, as each survey visits every node."""
        self._run, self._jobs, self._examples = run, jobs, 0

    @cached_property
    def _ever(self) -> Prospects:
        return self._without_budgets(self._run.empty_prospects)

    @cached_property
    def _remaining(self) -> Prospects:
        return self._without_budgets(self._run.remaining_prospects)

    def _without_budgets(self, prospects: Prospects) -> Prospects:
        room = replace(prospects.room, power_left=np.full_like(prospects.room.power_left, AMPLE))
        unlimited = Prospects(prospects.problem, self._run.prices, prospects.assignment, room)
        unlimited.survey(self._jobs)
        return unlimited

    def explain(self, job: int, reason: Reason) -> tuple[Reason, str] | None:
        """For a job that the best answer leaves waiting for this `reason`, if only power stands in its way."""
        run = self._run
        if run.problem.resolved.power is None or reason not in ("never_fits", "fragmented", "outranked"):
            return None
        if reason == "never_fits":
            if self._ever.outcome(job) != FITS:
                return None
            example = self._example(job, self._ever, run.empty_prospects)
            return reason, f"even on the empty cluster no place for it is within the power budgets{example}"
        if self._remaining.outcome(job) != FITS:
            return None
        example = self._example(job, self._remaining, run.remaining_prospects)
        return "power", f"there is room for it, but none within the power budgets{example}"

    def _example(self, job: int, unlimited: Prospects, limited: Prospects) -> str:
        """The budget that its best place would overdraw most."""
        self._examples += 1
        if self._examples > _MOST_EXAMPLES:
            return ""
        board, tree, fleet = unlimited.board, self._run.problem.tree, self._run.problem.resolved.fleet
        before, left = board.state.power_left.copy(), limited.board.state.power_left.clip(0)
        board.fill(ints([job]))
        drawn = before - board.state.power_left
        board.load(unlimited.assignment, pricing=False)
        if drawn[domain := int(np.argmax(drawn - left))] <= left[domain]:
            return ""
        level, node = tree.domain_level.item(domain) - 1, tree.listed_as.item(tree.domain_first[domain])
        where = show_domain(fleet, level, 0 if level == CLUSTER else fleet.domains[level][node])
        needed, spare = show_watts(drawn.item(domain)), show_watts(left.item(domain))
        return f": at its least it would draw {needed} of {where}, which has {spare} to give"
