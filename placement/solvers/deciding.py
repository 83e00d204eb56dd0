"""Settles whether a gang of several roles fits, where placing its roles one after another could not tell."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Bools, Ints, ints, starts, stretches
from placement.problem.assignment import NONE, Assignment
from placement.problem.nodes import free_by_node
from placement.problem.power import finest_budget_level
from placement.solvers.board import Board
from placement.solvers.budget import Budget
from placement.solvers.kernel.surveying import FITS, OUTCOME, RULED_OUT, UNDECIDED
from placement.solvers.linear.backend import built_in_solver
from placement.solvers.linear.formulation import Formulation
from placement.solvers.linear.improving import capped
from placement.solvers.linear.scope import Allowance, OutOfReachError, Scope
from placement.solvers.prospects import Prospects
from placement.solvers.run import Run

_MOVES_PER_QUESTION = 200_000
_MOVES_PER_DOMAIN = 50_000
_LARGEST_PROGRAM = 50_000


def _waiting_gangs(run: Run) -> Ints:
    """One job of each form of several roles that the best answer leaves waiting. Filling is exact for one role."""
    problem = run.problem
    left = run.queue[~run.best.placed[run.queue]]
    if not len(left):
        return left
    left = left[problem.shapes.has_several_roles[problem.jobs.job_form[left]]]
    return left[np.sort(np.unique(problem.jobs.job_form[left], return_index=True)[1])]


def may_need_deciding(run: Run) -> bool:
    """Whether a gang now waits that `decide` might have to look at, so that time should be kept for it."""
    return len(waiting := _waiting_gangs(run)) > 0 and bool(
        (run.prospects.outcomes(waiting) != RULED_OUT).any()
        or (run.empty_prospects.outcomes(waiting) == UNDECIDED).any()
    )


def decide(run: Run, budget: Budget) -> bool:
    """Starts each waiting gang that still has a place, then settles what the reasons of the others depend on.

    Returns whether any gang was in doubt, since the quick bounds may then be tighter.
    """
    if not len(waiting := _waiting_gangs(run)):
        return False
    hopeful = waiting[run.prospects.outcomes(waiting) != RULED_OUT]
    if len(hopeful) and len(hopeful := hopeful[run.remaining_prospects.outcomes(hopeful) != RULED_OUT]):
        _start_what_fits(run, hopeful, budget)
    return settle_reasons(run, budget) or len(hopeful) > 0


def settle_reasons(run: Run, budget: Budget) -> bool:
    """Decides whether the waiting gangs fitted at first, or ever could. Returns whether any was in doubt at first."""
    waiting = _waiting_gangs(run)
    unsure = _settle(run, run.prospects, waiting, budget)
    _settle(run, run.empty_prospects, waiting[run.prospects.outcomes(waiting) != FITS], budget)
    return unsure


def _start_what_fits(run: Run, waiting: Ints, budget: Budget) -> None:
    form_of, hopeless = run.problem.jobs.job_form, []
    for form in form_of[waiting].tolist():
        while len(left := run.queue[(form_of[run.queue] == form) & ~run.best.placed[run.queue]][:1]):
            if run.remaining_prospects.outcomes(left)[0] == RULED_OUT or budget.exhausted():
                break
            outcome, assignment = find_place(run, run.remaining_prospects, left, budget)
            if outcome == RULED_OUT:
                hopeless.append(left)
            if assignment is None or not run.offer(assignment):
                break
    # Room only shrinks, so what was ruled out on the way still is.
    for job in hopeless:
        run.remaining_prospects.survey(job)
        run.remaining_prospects.settle(form_of.item(job[0]), RULED_OUT)


def _settle(run: Run, prospects: Prospects, jobs: Ints, budget: Budget) -> bool:
    """Returns whether any of the jobs was undecided."""
    undecided = jobs[prospects.outcomes(jobs) == UNDECIDED].tolist()
    for job in undecided:
        if budget.exhausted():
            break
        prospects.settle(run.problem.jobs.job_form.item(job), find_place(run, prospects, ints([job]), budget)[0])
    return bool(undecided)


def find_place(run: Run, prospects: Prospects, job: Ints, budget: Budget) -> tuple[int, Assignment | None]:
    """The outcome for one surveyed job beside `prospects.assignment`, and that assignment with the job if it fits."""
    solver, outcome = built_in_solver(run.options.seed), RULED_OUT
    with capped(budget, _MOVES_PER_QUESTION) as effort:
        for nodes in _distinct_sites(prospects, job):
            if effort.exhausted():
                return UNDECIDED, None
            try:
                formulation = Formulation(Scope(prospects.board, job, nodes), Allowance(_LARGEST_PROGRAM, effort))
            except OutOfReachError:
                effort.spend(_MOVES_PER_DOMAIN)
                outcome = UNDECIDED
                continue
            for candidate in formulation.candidates:
                formulation.program.lower[candidate.started] = 1
                with capped(effort, _MOVES_PER_DOMAIN) as share:
                    found = solver.solve(formulation.program, {}, share)
                if found.values is not None and (assignment := formulation.assignment(found.values)):
                    return FITS, assignment
                if found.values is not None or not found.finished:
                    outcome = UNDECIDED
    return outcome, None


def _distinct_sites(prospects: Prospects, job: Ints) -> Iterator[Ints]:
    """Sets of nodes, each in one `within` domain, such that the job fits in one of them if it fits anywhere."""
    problem, board = prospects.problem, prospects.board
    shapes, tree, form = problem.shapes, problem.tree, problem.jobs.job_form.item(job[0])
    everywhere = Scope(board, job, np.arange(tree.node_count))
    within = tree.domain_of[:, shapes.form_within[form]]
    free = free_by_node(problem.nodes, board.state)
    row = problem.caps.form_capped[form]
    capped = np.zeros(tree.node_count, np.bool_) if row == NONE else problem.caps.capped[row]
    tried = set()
    for shape in everywhere.shapes(form):
        if prospects.table[shape, OUTCOME] == RULED_OUT:
            continue
        parts = shapes.role_part[shapes.roles(shape)].tolist()
        needed, holds = np.zeros(tree.node_count, np.bool_), np.ones(tree.node_count, np.bool_)
        for part in parts:
            units = everywhere.units(part)
            holds &= np.bincount(within, units)[within] * shapes.part_unit[part, -1] >= shapes.part_count[part]
            for alike in (capped, ~capped):
                needed |= _enough_nodes(problem, part, alike & (units > 0), shapes.form_tasks.item(form))
        for amounts, demand in zip(free.T, shapes.form_demand[form], strict=True):
            holds &= np.bincount(within, amounts * needed)[within] >= demand * (1 - 1e-9)

        nodes = np.flatnonzero(needed & holds)
        traits = np.column_stack(
            [*(everywhere.units(part)[nodes] for part in parts), capped[nodes], _traits(board, form, parts, nodes)]
        )
        for begin, end in pairwise([*np.flatnonzero(np.diff(within[nodes], prepend=NONE)).tolist(), len(nodes)]):
            key = shape, traits[begin:end].tobytes(), _devices_left(board, parts, nodes[begin:end])
            if key not in tried:
                tried.add(key)
                yield nodes[begin:end]


def _finest_rule(problem: Problem, part: int) -> int:
    """The narrowest level whose domains the part's rules or a power budget tell apart."""
    if problem.rank_rules.part_bound[part]:
        return problem.tree.node_level
    unit, most = problem.shapes.part_unit[part], problem.shapes.part_most[part]
    ruled = [
        level for level in range(1, len(unit) - 1) if unit[level] > unit[level + 1] or most[level] < most[level - 1]
    ]
    return max(
        [problem.shapes.part_within.item(part), finest_budget_level(problem.tree, problem.nodes.power_budget), *ruled]
    )


def _enough_nodes(problem: Problem, part: int, usable: Bools, tasks: int) -> Bools:
    """The first `tasks` usable nodes of each domain that the rules tell apart.

    The job cannot occupy them all, so a task on any later node could move to one of these and have it to itself.
    """
    domain = problem.tree.domain_of[:, _finest_rule(problem, part)]
    before = starts(usable)
    kept: Bools = usable & (before[:-1] - before[problem.tree.domain_first[domain]] < tasks)
    return kept


def _traits(board: Board, form: int, parts: list[int], nodes: Ints) -> Ints:
    """By node: the free resources that the job could use, and which of the ruled domains begin there."""
    problem = board.problem
    ample = problem.shapes.form_demand[form] * (1 + 1e-9) + problem.shapes.form_devices[form]
    free = board.state.free[nodes]
    levels = max(_finest_rule(problem, part) for part in parts) + 1
    domains = problem.tree.domain_of[nodes, problem.shapes.form_within[form] : levels]
    apart = [board.state.power_left[problem.tree.domain_of[nodes]]] if problem.resolved.power else []
    apart += [problem.tree.node_clique[nodes]] if problem.rank_rules.part_bound[parts].any() else []
    return np.column_stack([np.where(free > ample, NONE, free), np.diff(domains, axis=0, prepend=NONE) != 0, *apart])


def _devices_left(board: Board, parts: list[int], nodes: Ints) -> bytes:
    if not board.problem.shapes.part_share[parts].any():
        return b""
    first = board.problem.nodes.device_start
    counts = first[nodes + 1] - first[nodes]
    devices = stretches(first[nodes], counts)
    tables = [counts, board.state.device_free[devices]]
    if board.problem.seats.seating:
        tables += board.problem.nodes.node_kind[nodes], board.state.device_claims[devices]
    return b"".join(table.tobytes() for table in tables)
