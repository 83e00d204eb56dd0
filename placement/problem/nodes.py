"""What each node has, and what its load leaves of it."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from placement.models.resolved import GPU, LOST, WHOLE, Amounts, Fleet, Resolved
from placement.models.sharing import gpu_kinds
from placement.problem.arrays import Bools, Floats, Ints, floats, ints, numbered, starts, stretches
from placement.problem.power import compile_power_budgets
from placement.problem.tree import Tree

GPUS = 0
"""The column of resource tables that counts whole devices. The other columns hold thousandths."""


@dataclass(frozen=True)
class Nodes:
    """The nodes, in tree order."""

    resources: list[str]
    """The columns: `gpu`, and whatever else any job asks for."""
    models: list[str]
    capacity: Ints
    """By node and resource."""
    node_model: Ints
    node_cost: Floats
    device_start: Ints
    """Devices are numbered through the whole cluster, node by node."""
    power_budget: Ints
    """By domain, as `problem.power` has it."""
    node_kind: Ints
    """Its GPUs' position in `gpu_kinds`. Empty unless some role has `sharing`."""


@dataclass(frozen=True)
class Room:
    """What is free before any waiting job starts."""

    free: Ints
    """By node and resource. The GPU column counts the devices that nothing uses."""
    device_free: Ints
    """By device, in thousandths."""
    device_claims: Ints
    """By device, as `seats` has them. Empty unless some role has `sharing`."""
    hosting: Bools
    """By node: whether a running task is on it, so that it is paid for already."""
    marked: Ints
    """The cell and the stance of each mark that the load leaves, as `markers` has them."""
    power_left: Ints
    """By domain. Negative where running jobs overdraw it."""


def amounts_table(rows: list[Amounts], resources: list[str]) -> Ints:
    """A row for each of `rows`, in which a fraction of a GPU counts for nothing."""
    table = np.empty((len(rows), len(resources)), np.int64)
    for column, name in enumerate(resources):
        table[:, column] = [row.get(name, 0) for row in rows]
    table[:, GPUS] //= WHOLE
    return table


def compile_nodes(resolved: Resolved, tree: Tree) -> Nodes:
    fleet = resolved.fleet
    asked = {name for gang in resolved.gangs for role in gang.roles for name in role.amounts}
    resources = [GPU, *sorted(asked - {GPU})]
    nodes = fleet.compiled(Nodes, lambda: _with_every_resource(fleet, tree))
    nodes = replace(nodes, power_budget=compile_power_budgets(resolved, tree)) if resolved.power else nodes
    offered = {name: column for column, name in enumerate(nodes.resources)}
    if resolved.sharing:
        nodes = replace(nodes, node_kind=ints(gpu_kinds(fleet)[1])[tree.listed_as])
    # The last column is all zeros, and serves the resources that no node has.
    return replace(
        nodes, resources=resources, capacity=nodes.capacity.take([offered.get(name, -1) for name in resources], 1)
    )


def _with_every_resource(fleet: Fleet, tree: Tree) -> Nodes:
    order = tree.listed_as
    resources = [GPU, *{name for kind in fleet.kinds for name in kind} - {GPU}]
    capacity = np.pad(amounts_table(fleet.kinds, resources)[ints(fleet.kind_of)[order]], ((0, 0), (0, 1)))
    models, model_of = numbered(fleet.models)
    return Nodes(
        resources=resources,
        models=models,
        capacity=capacity,
        node_model=model_of[order],
        node_cost=floats([entry.cost_per_hour for entry in fleet.entries])[order],
        device_start=starts(capacity[:, GPUS]),
        power_budget=ints([]),
        node_kind=np.zeros(0, np.int64),
    )


def largest_clique(tree: Tree, nodes: Nodes) -> float:
    """The most GPUs that can talk without any uplink: those of one NVLink domain, or of one node."""
    return float(np.bincount(tree.node_clique, nodes.capacity[:, GPUS]).max())


def empty_room(nodes: Nodes) -> Room:
    return Room(
        free=nodes.capacity.copy(),
        device_free=np.full(nodes.device_start[-1], WHOLE, np.int64),
        device_claims=np.zeros((nodes.device_start[-1] if len(nodes.node_kind) else 0, 2), np.int64),
        hosting=np.zeros(len(nodes.capacity), np.bool_),
        marked=np.zeros((0, 2), np.int64),
        power_left=nodes.power_budget.copy(),
    )


def compile_room(resolved: Resolved, nodes: Nodes, position: Ints, fixed_on: Ints) -> Room:
    """`position` takes a fleet index to its node; `fixed_on` has the node of every task of a fixed job."""
    load, room = resolved.load, empty_room(nodes)
    room.hosting[fixed_on] = True
    room.hosting[
        position[[node for hosts in (load.damaged | load.resizing).values() for node in hosts if node != LOST]]
    ] = True

    loaded = position[list(load.taken)]
    for column, name in enumerate(nodes.resources[1:], start=1):
        taken = ints([amounts.get(name, 0) for amounts in load.taken.values()])
        room.free[loaded, column] = np.maximum(room.free[loaded, column] - taken, 0)

    in_use = position[list(load.devices)]
    gpus = nodes.capacity[in_use, GPUS]
    shares = np.fromiter(chain.from_iterable(load.devices.values()), np.int64)
    room.device_free[stretches(nodes.device_start[in_use], gpus)] -= shares
    np.subtract.at(room.free[:, GPUS], np.repeat(in_use, gpus), shares > 0)
    return room


def free_by_node(nodes: Nodes, room: Room) -> Floats:
    """By node and resource, with what is left of shared GPUs at face value."""
    free = floats(room.free)
    shared = np.where(room.device_free < WHOLE, room.device_free, 0)
    free[:, GPUS] += np.diff(starts(shared)[nodes.device_start]) / WHOLE
    return free
