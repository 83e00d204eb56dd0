"""The packing and covering program for the jobs and nodes of a scope."""

from collections.abc import Sequence
from operator import mul

import numpy as np

from placement.problem.arrays import Floats
from placement.problem.assignment import NONE, Assignment
from placement.solvers.linear import rules
from placement.solvers.linear.changes import ChangeRules
from placement.solvers.linear.choices import add_candidates, describe, read_choice
from placement.solvers.linear.devices import SharedDevices
from placement.solvers.linear.goodput import SeenDelays, Staircase
from placement.solvers.linear.neighbours import NeighbourRules
from placement.solvers.linear.power import power_budgets
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, Scope
from placement.solvers.scores import lowered


class Formulation:
    """Starts with the hard rules and no objective. Terms are numbered as in `Run`. Raises `OutOfReachError`."""

    def __init__(self, scope: Scope, allowance: Allowance, *, paying: bool = False) -> None:
        """`paying` adds what `maximise_objective` needs for cost."""
        self._scope, self._allowance = scope, allowance
        self._fixed, self._fixed_worth = scope.board.assignment(), scope.board.worth()
        self.staircase: Staircase | None = None
        self.program = program = Program()
        problem = scope.problem

        self.candidates = add_candidates(program, scope, allowance)
        for candidate in self.candidates:
            allowance.claim(0)
            rules.one_shape_in_one_domain(program, candidate)
            rules.whole_gang(program, problem, candidate)
            rules.max_on(program, problem, candidate)
            for counts in candidate.new_counts:
                rules.segments(program, problem, counts)
                rules.max_per(program, problem, counts)
                rules.cliques(program, problem, counts)
            for choice in candidate.choices if problem.holds_ranks else ():
                rules.max_per_beside_held(program, problem, choice)
        rules.budgets(program, scope, self.candidates)
        power_budgets(program, scope, self.candidates, allowance)
        neighbours = NeighbourRules(program, problem, self.candidates, allowance)
        rules.one_size(program, self.candidates)
        rules.equal_jobs_in_order(program, problem, self.candidates)
        self._devices = SharedDevices(program, scope, self.candidates, allowance)
        self._paid = rules.paid_nodes(program, scope, self.candidates, allowance) if paying else {}
        rules.capacity(program, scope, self.candidates, self._devices, self._paid, allowance)
        self._hard_rows = program.row_count
        # Sizes are not whole numbers, and a run vets what it is offered, so these rows are not checked again.
        self._moved = ChangeRules(program, scope, self.candidates, neighbours, allowance).moved

        # The terms before the objective: admission at each tier, then seniority.
        jobs = problem.jobs
        self._sums: dict[int, dict[int, float]] = {}
        for candidate in self.candidates:
            job, started = candidate.job, candidate.started
            self._sums.setdefault(jobs.job_tier.item(job), {})[started] = jobs.job_admitted.item(job)
            if (second := jobs.job_second_tier.item(job)) != NONE:
                self._sums.setdefault(second, {})[started] = jobs.job_counted.item(job)
            if jobs.job_waited[job]:
                self._sums.setdefault(len(jobs.tiers), {})[started] = jobs.job_waited.item(job)
        for tier, each in enumerate(jobs.tiers if self._moved else ()):
            if each.measures == "moved":
                self._sums[tier] = {moved: -size for moved, size in self._moved.items()}

    @property
    def terms_in_play(self) -> list[int]:
        """Those before the objective that a job of the scope can change."""
        return sorted(self._sums)

    def hold(self, values: Floats) -> None:
        """Keeps each of the first terms at or above its value."""
        for term in self.terms_in_play:
            if term < len(values):
                least = lowered(float(values[term])) - float(self._fixed_worth.terms[term])
                self.program.row(f"hold_term{term}", self._sums[term], lower=least)

    def maximise(self, term: int) -> None:
        """For a term before the objective."""
        self.program.objective, self.program.offset = self._sums.get(term, {}), float(self._fixed_worth.terms[term])

    def maximise_objective(self, seen: SeenDelays, resolution: int) -> None:
        """Goodput, from above, or minus the cost. Link loads are whole multiples of 1 / `resolution`."""
        problem, program = self._scope.problem, self.program
        if problem.minimises_cost:
            program.objective = {paid: -problem.nodes.node_cost.item(node) for node, paid in self._paid.items()}
            program.offset = self._fixed_worth.objective
        else:
            self.staircase = Staircase(program, self._scope, self.candidates, seen, resolution, self._allowance)
            program.objective, program.offset = self.staircase.terms, self.staircase.offset
        if price := problem.resolved.request.options.move_price:
            program.objective = {**program.objective, **{moved: -price * size for moved, size in self._moved.items()}}

    @property
    def charges_for_moves(self) -> bool:
        return not self._moved.keys().isdisjoint(self.program.objective)

    def hint(self, assignment: Assignment) -> dict[int, int]:
        """The values of the variables that say where jobs run. The others follow from them."""
        values: dict[int, int] = {}
        for candidate in self.candidates:
            values |= describe(self._scope.problem, candidate, assignment)
        return values

    def assignment(self, values: Sequence[int]) -> Assignment | None:
        """Of the whole problem. None if a solver's tolerances let the values break a hard rule."""
        if not self._obeys_hard_rules(values):
            return None
        assignment = self._fixed.copy()
        problem = self._scope.problem
        roles = [counts for each in self.candidates for counts in read_choice(problem, each, values, assignment)]
        self._devices.read(roles, values, assignment)
        return assignment

    def _obeys_hard_rules(self, values: Sequence[int]) -> bool:
        program = self.program
        if np.any(np.less(values, program.lower) | np.greater(values, program.upper)):
            return False
        for row in range(self._hard_rows):
            variables, coefficients = program.entries(row)
            total = sum(map(mul, map(values.__getitem__, variables), coefficients))
            if not program.row_lower[row] <= total <= program.row_upper[row]:
                return False
        return True
