"""The hard rules, as rows of exact integers."""

import math
from collections import defaultdict
from typing import NamedTuple

from placement.problem import Problem
from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS
from placement.problem.shapes import UNLIMITED
from placement.solvers.linear.choices import Candidate, Choice, Counts
from placement.solvers.linear.devices import SharedDevices
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, Scope


class Charge(NamedTuple):
    """What one choice takes of a budget."""

    job: int
    stays: bool
    chosen: int
    amount: int


def any_of(program: Program, name: str, variables: list[int]) -> int:
    """A variable that any of these sets."""
    present = program.variable(name)
    for variable in variables:
        program.row(name, {variable: 1, present: -program.upper[variable]}, upper=0)
    return present


def one_shape_in_one_domain(program: Program, candidate: Candidate) -> None:
    """With `whole_gang`, this is `within` and the rule of one GPU model."""
    terms = {choice.chosen: 1 for choice in candidate.choices}
    program.row(f"one_choice_j{candidate.job}", terms | {candidate.started: -1}, lower=0, upper=0)


def whole_gang(program: Program, problem: Problem, candidate: Candidate) -> None:
    for choice in candidate.choices:
        for counts in choice.roles:
            terms = dict.fromkeys(counts.variables, 1)
            terms[choice.chosen] = -(problem.shapes.part_count.item(counts.part) // counts.unit)
            program.row(f"gang_j{candidate.job}", terms, lower=0, upper=0)


def segments(program: Program, problem: Problem, counts: Counts) -> None:
    """A domain holds whole segments. On a node, the unit of counting sees to that."""
    unit, tasks = problem.shapes.part_unit[counts.part].tolist(), problem.shapes.part_count.item(counts.part)
    for level in range(problem.shapes.part_within[counts.part] + 1, problem.tree.node_level):
        if unit[level] > unit[level + 1]:
            for variables in counts.by_domain(problem, level).values():
                terms = dict.fromkeys(variables, 1)
                terms[program.variable("segments", tasks // unit[level])] = -(unit[level] // counts.unit)
                program.row("whole_segments", terms, lower=0, upper=0)


def cliques(program: Program, problem: Problem, counts: Counts) -> None:
    """An NVLink domain holds whole runs of ranks."""
    if problem.rank_rules.part_bound[counts.part]:
        unit, tasks = problem.rank_rules.part_clique.item(counts.part), problem.shapes.part_count.item(counts.part)
        inside: dict[int, dict[int, int]] = defaultdict(dict)
        for node, variable in counts.by_node():
            inside[problem.tree.node_clique.item(node)][variable] = counts.unit
        for terms in inside.values():
            program.row("whole_runs", terms | {program.variable("runs", tasks // unit): -unit}, lower=0, upper=0)


def max_per(program: Program, problem: Problem, counts: Counts) -> None:
    """On a node, the variable's own bound sees to it."""
    most, tasks = problem.shapes.part_most[counts.part].tolist(), problem.shapes.part_count.item(counts.part)
    for level in range(1, problem.tree.node_level):
        if most[level] < min(most[level - 1], tasks):
            for variables in counts.by_domain(problem, level).values():
                program.row("max_per", dict.fromkeys(variables, 1), upper=most[level] // counts.unit)


def max_per_beside_held(program: Program, problem: Problem, choice: Choice) -> None:
    """The runs of one role share what its held ranks leave of each limit."""
    shapes = problem.shapes
    tasks: dict[tuple[int, int, int], dict[int, int]] = defaultdict(dict)
    for counts in choice.roles:
        if (row := shapes.part_crowd.item(counts.part)) != NONE:
            for level, most in enumerate(shapes.part_most[counts.part].tolist()):
                for domain, variables in counts.by_domain(problem, level).items() if most < UNLIMITED else ():
                    tasks[row, domain, most] |= dict.fromkeys(variables, counts.unit)
    for (row, domain, most), terms in tasks.items():
        program.row("max_per", terms, upper=max(most - shapes.crowd.item(row, domain), 0))


def max_on(program: Program, problem: Problem, candidate: Candidate) -> None:
    caps, form = problem.caps, candidate.form
    if (row := caps.form_capped[form]) != NONE:
        terms = {
            v: counts.unit
            for counts in candidate.unheld_counts(problem)
            for node, v in counts.by_node()
            if caps.capped[row, node]
        }
        if terms:
            program.row(f"max_on_j{candidate.job}", terms, upper=caps.form_cap.item(form))


def capacity(
    program: Program,
    scope: Scope,
    candidates: list[Candidate],
    devices: SharedDevices,
    paid: dict[int, int],
    allowance: Allowance,
) -> None:
    """No node gives more than it has free, and one in `paid` gives nothing unless that variable is set."""
    taken: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for node, variables in devices.opened.items():
        taken[node, GPUS] = dict.fromkeys(variables, 1)
    for candidate in candidates:
        allowance.claim(0)
        for counts in candidate.counts:
            for resource, demand in enumerate(scope.problem.shapes.part_demand[counts.part].tolist()):
                if demand:
                    for node, variable in counts.by_node():
                        taken[node, resource][variable] = demand * counts.unit

    for (node, resource), terms in taken.items():
        allowance.claim(0)
        free = scope.board.state.free.item(node, resource)
        if sum(demand * program.upper[variable] for variable, demand in terms.items()) > free:
            step = math.gcd(*terms.values())
            terms = {variable: demand // step for variable, demand in terms.items()}
            name = f"capacity_n{scope.problem.tree.listed_as[node]}_{resource}"
            if node in paid:
                program.row(name, terms | {paid[node]: -(free // step)}, upper=0)
            else:
                program.row(name, terms, upper=free // step)


def charges(problem: Problem, candidates: list[Candidate]) -> dict[int, list[Charge]]:
    """By budget."""
    found = defaultdict(list)
    for candidate in candidates if len(problem.budgets.budget_left) else ():
        for choice in candidate.choices:
            for budget, amount in problem.budgets.charges(choice.shape):
                found[budget].append(Charge(candidate.job, choice.stays, choice.chosen, amount))
    return found


def budgets(program: Program, scope: Scope, candidates: list[Candidate]) -> None:
    """The shapes chosen take no more of a budget than is left, unless they all stay."""
    for budget, charged in charges(scope.problem, candidates).items():
        left = max(scope.board.state.budget_left.item(budget), 0)
        terms = {each.chosen: each.amount for each in charged if each.stays or each.amount <= left}
        for each in charged:
            if each.chosen not in terms:
                program.upper[each.chosen] = 0
        if (overdrawn := sum(each.amount for each in charged if each.stays) - left) > 0:
            used = any_of(program, "budget_used", [each.chosen for each in charged if not each.stays])
            terms[used], left = overdrawn, left + overdrawn
        if sum(terms.values()) > left:
            step = math.gcd(*terms.values())
            terms = {variable: amount // step for variable, amount in terms.items()}
            program.row(f"budget_{budget}", terms, upper=left // step)


def paid_nodes(program: Program, scope: Scope, candidates: list[Candidate], allowance: Allowance) -> dict[int, int]:
    """For each node whose use would add to the cost, a variable that any task on it sets."""
    problem = scope.problem
    costly = (problem.nodes.node_cost > 0) & ~scope.board.state.node_paid
    paid: dict[int, int] = {}
    for counts in (counts for candidate in candidates for counts in candidate.counts):
        allowance.claim(3 * len(counts.nodes))
        for node, variable in counts.by_node():
            if costly[node]:
                if node not in paid:
                    paid[node] = program.variable(f"paid_n{problem.tree.listed_as[node]}")
                program.row("pay_for_node", {variable: 1, paid[node]: -program.upper[variable]}, upper=0)
    return paid


def equal_jobs_in_order(program: Program, problem: Problem, candidates: list[Candidate]) -> None:
    """Of jobs that differ only in name, the earlier starts first. It loses no score, and spares the solver a proof."""
    previous: dict[int, dict[int, int]] = {}
    for job, started in _starts(candidates).items():
        kind = problem.jobs.job_kind.item(job)
        if kind in previous:
            program.row("equal_jobs_in_order", previous[kind] | dict.fromkeys(started, -1), lower=0)
        previous[kind] = started


def one_size(program: Program, candidates: list[Candidate]) -> None:
    for job, started in _starts(candidates).items():
        if len(started) > 1:
            program.row(f"one_size_j{job}", started, upper=1)


def _starts(candidates: list[Candidate]) -> dict[int, dict[int, int]]:
    """By job: the sum that is 1 if it starts."""
    starts: dict[int, dict[int, int]] = defaultdict(dict)
    for candidate in candidates:
        starts[candidate.job][candidate.started] = 1
    return starts
