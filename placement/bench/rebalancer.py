"""Meta's Rebalancer itself, on one-task jobs without a network. docs/bench.md says which settings were tried.

It starts from the better of two rules. Its containers are nodes, so GPUs are pooled: its answer is then laid onto
devices, and a pod that finds none is offered to the other nodes.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from placement.models import comparing
from placement.models.answer import Proposal, ProposedAllocation, ProposedTask
from placement.models.checker import check
from placement.models.errors import InputError
from placement.models.resolved import GPU, WHOLE, Resolved, RoleNeeds
from placement.peers import RULES, CannotExpressError
from placement.peers.best_fit import BestFit
from placement.peers.room import Room

_WAITING = "waiting"
_SIMPLE_MOVES: list[dict[str, Any]] = [{"singleMoveTypeSpec": {}}, {"swapMoveTypeSpec": {}}]
_STAGES: dict[str, list[list[dict[str, Any]]]] = {
    "goodput": [[{"swapMoveTypeSpec": {"greedyOnSrc": True, "greedyOnDst": True}}, {"singleFastMoveTypeSpec": {}}]],
    "cost": [_SIMPLE_MOVES, [*_SIMPLE_MOVES, {"singleEndChainMoveTypeSpec": {}}]],
}
"""By objective: the move types of each stage. The stages share the time equally."""
_UNEVEN_LOADS_WEIGHT = -100

# Each adds a dimension where a smaller share counts as nothing, and a share that leaves less as a whole device.
# Shares that fit on devices still fit, and most pooled packings that devices could not hold no longer do.
_SHARE_THRESHOLDS = (400, 220)


def load() -> ModuleType:
    try:
        return import_module("rebalancer")
    except ModuleNotFoundError:
        remedy = "Install placement-solver[rebalancer] under Python 3.12 or later"
        raise InputError("--solvers", "Rebalancer is not installed", remedy) from None


def propose(resolved: Resolved, time_limit_s: int) -> Proposal:
    """Raises `CannotExpressError` for gangs, `training`, priorities or running jobs."""
    jobs = resolved.request.jobs
    if any(len(job.roles) > 1 or job.roles[0].count > 1 or job.training or job.running or job.priority for job in jobs):
        raise CannotExpressError("it is given only waiting one-task jobs without training or priorities")
    start = _best(resolved, [RULES[rule](resolved) for rule in ("fgd", "best_fit_rule_largest")])
    roles = [resolved.gangs[gang].roles[0] for gang in resolved.gang_of]
    solver = _model(resolved, roles, start)
    stages = _STAGES.get(resolved.objective, _STAGES["goodput"])
    for moves in stages:
        solver.add_solver(
            {"localSearchSolverSpec": {"solveTime": max(1, time_limit_s // len(stages)), "moveTypeList": moves}}
        )
    assignment: dict[str, str] = solver.solve()["assignment"]
    nodes = {int(job): int(node) for job, node in assignment.items() if node != _WAITING}
    return _best(resolved, [_onto_devices(resolved, roles, nodes), start])


def _best(resolved: Resolved, proposals: list[Proposal]) -> Proposal:
    scores = [check(resolved, proposal).score for proposal in proposals]
    return proposals[scores.index(comparing.best(scores) or scores[0])]


def _model(resolved: Resolved, roles: list[RoleNeeds], start: Proposal) -> Any:
    """Jobs and nodes are named by their indexes."""
    jobs, fleet, room = resolved.request.jobs, resolved.fleet, Room(resolved)
    nodes = [str(node) for node in range(len(fleet.names))]
    start_node = {each.job: nodes[fleet.index[each.tasks[0].node]] for each in start.allocations}
    contents: dict[str, list[str]] = {container: [] for container in [*nodes, _WAITING]}
    for index, job in enumerate(jobs):
        contents[start_node.get(job.name, _WAITING)].append(str(index))

    solver = load().ProblemSolver(service_name="placement", service_scope="bench")
    solver.disable_scuba_logging().set_log_level("ERR")
    solver.set_object_name("job").set_container_name("place").set_assignment(contents)
    solver.add_scope("node", {node: node for node in nodes})

    def add_sizes(name: str, sizes: list[float]) -> None:
        solver.add_object_dimension(name, {str(index): size for index, size in enumerate(sizes)})

    def add_capacity(name: str, sizes: list[float], free: list[float]) -> None:
        add_sizes(name, sizes)
        # It divides by capacities. Amounts are whole numbers, so a quarter more admits nothing more.
        solver.add_scope_dimension(name, "node", {node: left + 0.25 for node, left in zip(nodes, free, strict=True)})
        solver.add_constraint({"capacitySpec": {"name": name, "scope": "node", "dimension": name}})

    for number, (name, free) in enumerate(room.free.items()):
        add_capacity(f"resource{number}", [role.amounts.get(name, 0) for role in roles], free.tolist())
    gpus = [role.amounts.get(GPU, 0) for role in roles]
    if any(amount % WHOLE for amount in gpus):
        devices = (WHOLE * (room.devices > 0).sum(axis=1)).tolist()
        for threshold in _SHARE_THRESHOLDS:
            add_capacity(f"shares{threshold}", [_rounded(amount, threshold) for amount in gpus], devices)
    barred = [(index, np.flatnonzero(~room.eligible(role))) for index, role in enumerate(roles)]
    if avoided := [{"object": str(index), "scopeItems": list(map(str, off))} for index, off in barred if len(off)]:
        solver.add_constraint({"avoidAssignmentsSpec": {"name": "eligible", "scope": "node", "assignments": avoided}})

    add_sizes(
        "worth", [job.weight * resolved.gangs[gang].size for job, gang in zip(jobs, resolved.gang_of, strict=True)]
    )
    solver.add_goal({"toFreeSpec": {"name": "admitted", "containers": [_WAITING], "dimension": "worth"}})
    if resolved.request.options.objective == "cost":
        solver.add_goal_boundary()
        largest = {name: max(1, int(amounts.max())) for name, amounts in room.capacity.items()}
        add_sizes("bulk", [sum(amount / largest[name] for name, amount in role.amounts.items()) for role in roles])
        costs = {node: entry.cost_per_hour for node, entry in zip(nodes, fleet.entries, strict=True)}
        solver.add_scope_dimension("bulk", "node", dict.fromkeys(nodes, len(largest)))
        on_nodes = {"scope": "node", "dimension": "bulk"}
        solver.add_goal({"minimizeContainersSpec": {"name": "cost", "containerCosts": costs, **on_nodes}})
        # The count of nodes is flat almost everywhere. Rewarding uneven loads gives the search a slope towards it.
        solver.add_goal({"minimizeSquaresSpec": {"name": "uneven", **on_nodes}}, _UNEVEN_LOADS_WEIGHT)
    return solver


def _rounded(gpus: int, threshold: int) -> int:
    if gpus < threshold:
        return 0
    return max(gpus, WHOLE) if gpus > WHOLE - threshold else gpus


def _onto_devices(resolved: Resolved, roles: list[RoleNeeds], nodes: dict[int, int]) -> Proposal:
    """Best fit decreasing inside each node, then best fit over the cluster for whatever is still waiting."""
    room = Room(resolved)
    rule = BestFit(room)
    everywhere = np.arange(len(resolved.fleet.names))
    waiting = sorted(range(len(roles)), key=lambda index: -roles[index].amounts.get(GPU, 0))
    allocations = {}
    for as_assigned in (True, False):
        for index in waiting:
            role = roles[index]
            allowed = room.eligible(role) & (everywhere == nodes.get(index, -1) if as_assigned else True)
            if index not in allocations and (choice := rule.choose(role, allowed)):
                room.take(choice[0], role, choice[1])
                task = ProposedTask(role=role.name, rank=0, node=resolved.fleet.names[choice[0]], gpus=choice[1])
                allocations[index] = ProposedAllocation(job=resolved.request.jobs[index].name, tasks=[task])
    return Proposal(allocations=list(allocations.values()))
