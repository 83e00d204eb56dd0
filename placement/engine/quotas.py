"""Whether a queue's limit is why a job waits, and a sentence that says so."""

from dataclasses import replace
from functools import cached_property

from placement.engine.wording import amount
from placement.models.resolved import GPU, MODEL_PREFIX
from placement.problem.arrays import Bools, Ints, ints
from placement.problem.budgets import Budgets
from placement.problem.queues import limits_of
from placement.solvers.kernel.surveying import OUTCOME, OVER_BUDGET, RULED_OUT
from placement.solvers.run import Run

_MOST_NAMED = 3


class LimitExplainer:
    def __init__(self, run: Run, jobs: Ints) -> None:
        """`jobs` are those that it may be asked about. They are surveyed together, as each survey visits every node."""
        self._run, self._problem, self._jobs = run, run.problem, jobs
        self._limits = limits_of(run.problem.resolved)

    @cached_property
    def _before(self) -> Budgets:
        """With every running job where it is."""
        return replace(self._problem.budgets, budget_left=self._run.prospects.board.state.budget_left.clip(0))

    @cached_property
    def _unaffordable(self) -> Bools:
        return self._before.unaffordable()

    @cached_property
    def _after(self) -> tuple[Bools, Ints]:
        """In what the best answer leaves: by shape, whether only a budget rules it out; and what each has left."""
        remaining = self._run.remaining_prospects
        return remaining.survey(self._jobs)[:, OVER_BUDGET] > 0, remaining.board.state.budget_left.clip(0)

    def explain(self, job: int) -> str | None:
        """For a job that the best answer leaves waiting, and that fits on the empty cluster."""
        run, budgets, alone = self._run, self._problem.budgets, ints([job])
        shapes = ints(self._problem.shapes.of_form(self._problem.jobs.job_form[job]))
        if budgets.shape_charges[shapes[0]] == budgets.shape_charges[shapes[-1] + 1]:
            return None
        if run.prospects.outcome(job) == RULED_OUT:
            possible = shapes[run.empty_prospects.survey(alone)[shapes, OUTCOME] != RULED_OUT]
            if not self._unaffordable[possible].all():
                possible = shapes[run.prospects.table[shapes, OVER_BUDGET] > 0]
            sentence = self._sentence(possible, self._before.budget_left, "")
            if sentence or not self._problem.changes_running:
                return sentence
        # Where room remains, if only since an eviction, any other reason would say that there is none.
        over_budget, left = self._after
        return self._sentence(shapes[over_budget[shapes]], left, " once this answer's jobs start")

    def _sentence(self, shapes: Ints, left: Ints, when: str) -> str | None:
        short = {}
        for shape in shapes.tolist():
            budget, needed = next(each for each in self._problem.budgets.charges(shape) if each[1] > left[each[0]])
            short[budget] = self._shortage(budget, needed, left.item(budget), when)
        return "; ".join(list(short.values())[:_MOST_NAMED]) or None

    def _shortage(self, budget: int, needed: int, left: int, when: str) -> str:
        queue, key = self._limits[budget]
        share = self._problem.resolved.queues.shares[queue]
        name, model = (GPU, key.removeprefix(MODEL_PREFIX)) if key.startswith(MODEL_PREFIX) else (key, "")
        limit = amount(name, share.limit[key]) + (f" of model {self._as_written(model)}" if model else "")
        start = f"it takes {amount(name, needed)}, and queue {share.name} is limited to {limit}"
        return start if needed > share.limit[key] else f"{start}, with {amount(name, left)} left{when}"

    def _as_written(self, model: str) -> str | None:
        fleet = self._problem.resolved.fleet
        return fleet.entries[fleet.models.index(model)].gpu_model
