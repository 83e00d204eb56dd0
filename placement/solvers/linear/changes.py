"""The rules of eviction and moves, as rows. The scope must hold every running job that may change.

Two rules are only approached: that a job had to leave, where fractions of a GPU decide it, and
that a job which evicts has no place elsewhere. The rows then admit too much, so the program's bound is still one.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from placement.problem.nodes import GPUS
from placement.solvers.linear.choices import Candidate
from placement.solvers.linear.neighbours import NeighbourRules
from placement.solvers.linear.rows import Program
from placement.solvers.linear.rules import charges
from placement.solvers.linear.scope import Allowance, Scope


class _Presence(NamedTuple):
    """The variable for one role's tasks on one node."""

    job: int
    stays: bool
    part: int
    unit: int
    variable: int


class ChangeRules:
    def __init__(
        self,
        program: Program,
        scope: Scope,
        candidates: list[Candidate],
        neighbours: NeighbourRules,
        allowance: Allowance,
    ) -> None:
        self._program, self._scope, self._problem, self._allowance = program, scope, scope.problem, allowance
        self.moved: dict[int, float] = {}
        """The size of each movable job, by the variable that is set if it moves."""
        running = [candidate for candidate in candidates if candidate.stay]
        self._homes = {
            each.job: sorted({node for counts in each.choices[0].roles for node in counts.nodes}) for each in running
        }
        self._barring = {each.job: neighbours.barring(each.choices[0]) for each in running}
        self._stays = {each.job: each.choices[0] for each in running}
        self._charges = charges(self._problem, candidates) if running else {}
        self._present: dict[int, list[_Presence]] = {node: [] for nodes in self._homes.values() for node in nodes}
        for candidate in candidates if running else ():
            for choice in candidate.choices:
                for counts in choice.roles:
                    for node, variable in counts.by_node():
                        if node in self._present:
                            presence = _Presence(candidate.job, choice.stays, counts.part, counts.unit, variable)
                            self._present[node].append(presence)

        self._burdens: dict[int, dict[int, float]] = defaultdict(dict)
        moves = {}
        for candidate in running:
            if self._problem.changeable.job_evictable[candidate.job]:
                self._evict_with_cause(candidate)
            else:
                program.lower[candidate.started] = 1
            if len(candidate.choices) > 1:
                moves[candidate.job] = self._move_with_cause(candidate)
        for job, burden in self._burdens.items():
            if sum(burden.values()) > (most := self._problem.homes.job_may_evict.item(job)):
                program.row(f"max_evicted_j{job}", burden, upper=most)
        self._no_ring(moves)

    def _evict_with_cause(self, candidate: Candidate) -> None:
        program, homes, victim = self._program, self._problem.homes, candidate.job

        def is_entitled(job: int) -> bool:
            return bool(homes.job_may_evict[job] > 0 and homes.job_rank[job] > homes.job_rank[victim])

        causes = {candidate.started: 1}
        reasons = self._newcomers(victim)
        for budget, short in self._shortages(victim, lambda _: True).items():
            takers = defaultdict(list)
            for each in self._charges[budget]:
                if is_entitled(each.job):
                    takers[each.job].append(each.chosen)
            for job, chosen in takers.items():
                self._allowance.claim(4 + len(chosen))
                needs = program.variable("needs_its_budget")
                program.row("budget_is_short", {short: 1, needs: -1}, lower=0)
                program.row("takes_the_budget", dict.fromkeys(chosen, 1) | {needs: -1}, lower=0)
                reasons[job].append(needs)
        for job, variables in reasons.items():
            if is_entitled(job):
                cause = program.variable(f"evict_j{victim}_for_j{job}")
                program.row("cause_takes_its_room", dict.fromkeys(variables, 1) | {cause: -1}, lower=0)
                causes[cause], self._burdens[job][cause] = 1, homes.job_size.item(victim)
        program.row(f"runs_or_has_a_cause_j{victim}", causes, lower=1, upper=1)
        blocks = self._blocks(victim, lambda job: job in self._homes or is_entitled(job))
        program.row(f"had_to_go_j{victim}", blocks | {candidate.started: 1}, lower=1)

    def _move_with_cause(self, candidate: Candidate) -> int:
        program, job = self._program, candidate.job
        moved = program.variable(f"move_j{job}")
        self.moved[moved] = self._problem.homes.job_size.item(job)
        elsewhere = {choice.chosen: 1 for choice in candidate.choices if not choice.stays}
        program.row(f"moves_j{job}", elsewhere | {moved: -1}, lower=0, upper=0)
        if self._problem.resolved.request.options.move_price is None:
            program.row(f"had_to_move_j{job}", self._blocks(job, lambda _: True) | {moved: -1}, lower=0)
        return moved

    def _newcomers(self, leaver: int) -> dict[int, list[int]]:
        """By other job: its variables for new tasks on a job's home nodes, or barred by its marks."""
        found = defaultdict(list, {job: [*each] for job, each in self._barring[leaver].items() if job != leaver})
        for node in self._homes[leaver]:
            self._allowance.claim(2 * len(self._present[node]))
            for each in self._present[node]:
                if not each.stays and each.job != leaver:
                    found[each.job].append(each.variable)
        return found

    def _blocks(self, leaver: int, counts: Callable[[int], bool]) -> dict[int, int]:
        """Variables, each set only if the jobs that count bar a job's home, or leave it too little of something."""
        blocks = dict.fromkeys(self._shortages(leaver, counts).values(), 1)
        for job, variables in self._barring[leaver].items():
            blocks |= dict.fromkeys(variables if job != leaver and counts(job) else (), 1)
        for node in self._homes[leaver]:
            own = [each for each in self._present[node] if each.job == leaver and each.stays]
            others = [each for each in self._present[node] if each.job != leaver and counts(each.job)]
            for taken, spare in self._contests(node, own, others):
                if (block := self._exceeds(leaver, taken, spare)) is not None:
                    blocks[block] = 1
        return blocks

    def _shortages(self, leaver: int, counts: Callable[[int], bool]) -> dict[int, int]:
        """By budget: a variable set only if the jobs that count leave a job too little of it, and not all stay."""
        found = {}
        for budget, amount in self._problem.budgets.charges(self._stays[leaver].shape):
            others = [each for each in self._charges[budget] if each.job != leaver and counts(each.job)]
            spare = max(self._scope.board.state.budget_left.item(budget) - amount, 0)
            if (short := self._exceeds(leaver, {each.chosen: each.amount for each in others}, spare)) is not None:
                new = {each.chosen: 1 for each in others if not each.stays}
                self._program.row("budget_used", new | {short: -1}, lower=0)
                found[budget] = short
        return found

    def _exceeds(self, leaver: int, taken: dict[int, int], spare: int) -> int | None:
        """A variable set only if more than `spare` is taken. None if that cannot be."""
        self._allowance.claim(len(taken))
        if sum(amount * self._program.upper[variable] for variable, amount in taken.items()) <= spare:
            return None
        step, block = math.gcd(*taken.values()), self._program.variable(f"blocks_j{leaver}")
        terms = {variable: amount // step for variable, amount in taken.items()}
        self._program.row("too_little_left", terms | {block: -(spare // step + 1)}, lower=0)
        return block

    def _contests(
        self, node: int, own: list[_Presence], others: list[_Presence]
    ) -> Iterator[tuple[dict[int, int], int]]:
        """For each resource that a job needs on a node: what the others take, and how much of it they may."""
        shapes, upper = self._problem.shapes, self._program.upper
        shared = any(shapes.part_share[each.part] for each in (*own, *others))
        if shared and any(shapes.part_devices[each.part] for each in own):
            yield {each.variable: 1 for each in others if not each.stays and shapes.part_devices[each.part]}, 0
        for resource, free in enumerate(self._scope.board.state.free[node].tolist()):
            demand = shapes.part_demand[:, resource]
            needed = sum(demand.item(each.part) * int(upper[each.variable]) for each in own)
            if needed and not (shared and resource == GPUS):
                taken = {each.variable: demand.item(each.part) * each.unit for each in others if demand[each.part]}
                yield taken, free - needed

    def _no_ring(self, moves: dict[int, int]) -> None:
        """Each move has a turn, later than that of any job that makes way for it."""
        program, count = self._program, len(moves)
        if count < 2:
            return
        turns = {job: program.variable(f"turn_j{job}", count - 1) for job in moves}
        for leaver, moved in moves.items():
            for job, variables in self._newcomers(leaver).items():
                if job in moves:
                    self._allowance.claim(4 + len(variables))
                    follows, most = program.variable("follows"), int(sum(program.upper[each] for each in {*variables}))
                    program.row("takes_a_node", dict.fromkeys(variables, 1) | {follows: -most}, upper=0)
                    order = {turns[job]: 1, turns[leaver]: -1, follows: -count, moved: -count}
                    program.row("later_turn", order, lower=1 - 2 * count)


def exclude(program: Program, candidates: list[Candidate], values: dict[int, int]) -> None:
    """Cuts off the solutions that put every job where `values` does: one must start, or have fewer tasks somewhere."""
    differs = {candidate.started: 1 for candidate in candidates if not values[candidate.started]}
    for candidate in candidates:
        for variable in (variable for counts in candidate.counts for variable in counts.variables):
            if value := values[variable]:
                fewer, most = program.variable("fewer"), int(program.upper[variable])
                program.row("fewer", {variable: 1, fewer: most - value + 1}, upper=most)
                differs[fewer] = 1
    program.row("not_again", differs, lower=1)
