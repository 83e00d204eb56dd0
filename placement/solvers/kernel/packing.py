"""What the free room is worth: the GPUs that jobs could still use, and how much of it is left in one piece."""

from placement.models.resolved import WHOLE
from placement.problem.assignment import DEVICE_BITS, NONE
from placement.problem.nodes import GPUS
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import best_device
from placement.solvers.kernel.state import COST, USABLE, WHOLENESS, State

WHOLENESS_WEIGHT = 0.02
"""Beside one usable GPU."""
_OTHER_RESOURCES_WEIGHT = 0.1


@leaf
def _left(s: State, node: int, resource: int, part: int, tasks: int) -> int:
    return int(s.free[node, resource] - (tasks * s.part_demand[part, resource] if tasks > 0 else 0))


@leaf
def _values(s: State, node: int, part: int, tasks: int, opened: int, device_change: float) -> tuple[float, float]:
    """The usable GPUs and the wholeness that a node would have with `tasks` more of `part`.

    Wholeness is convex in each free amount, so it is greatest when the load sits on few nodes.
    """
    whole = _left(s, node, GPUS, part, tasks)
    gpus = whole * s.remainder_value[WHOLE] + s.node_remainders[node] + device_change
    whole -= opened
    wholeness = (gpus * s.resource_scale[GPUS]) ** 2
    for resource in range(GPUS + 1, s.free.shape[1]):
        wholeness += _OTHER_RESOURCES_WEIGHT * (_left(s, node, resource, part, tasks) * s.resource_scale[resource]) ** 2
    usable = 0.0
    for probe in range(len(s.probe_weight) if gpus > 0 else 0):
        if s.probe_weight[probe] == 0:
            break
        served = gpus
        for resource in range(GPUS + 1, s.free.shape[1]):
            if s.probe_reach[probe, resource] > 0:
                served = min(served, _left(s, node, resource, part, tasks) * s.probe_reach[probe, resource])
        at_once = s.probe_gpus[probe]
        if at_once > 0:
            served = min(served, whole - whole % at_once)
        usable += s.probe_weight[probe] * served
    return usable * s.node_scarcity[node], wholeness


@leaf
def packing_loss(s: State, node: int, part: int, tasks: int) -> float:
    """The value that the free room would lose, per task. Every fraction is priced like the first."""
    opened, device_change, share = 0, 0.0, s.part_share[part]
    if share > 0:
        left = s.device_free[best_device(s, part, node) & DEVICE_BITS]
        opened = int(left == WHOLE)
        device_change = tasks * (s.remainder_value[left - share] - s.remainder_value[left] - s.seat_loss)
    usable, wholeness = _values(s, node, part, tasks, opened, device_change)
    return float(s.node_usable[node] - usable + WHOLENESS_WEIGHT * (s.node_wholeness[node] - wholeness)) / tasks


@kernel
def node_changed(s: State, node: int) -> None:
    """Brings the totals and the summaries above a node up to date, and outdates the counts cached there."""
    usable, wholeness = _values(s, node, NONE, 0, 0, 0.0)
    s.totals[USABLE] += usable - s.node_usable[node]
    s.totals[WHOLENESS] += wholeness - s.node_wholeness[node]
    s.node_usable[node], s.node_wholeness[node] = usable, wholeness

    paid = s.hosting[node] or s.node_head[node] != NONE
    s.totals[COST] += (int(paid) - int(s.node_paid[node])) * s.node_cost[node]
    s.node_paid[node] = paid

    whole = s.free[node, GPUS]
    idle = not paid and whole == s.capacity[node, GPUS]
    more_idle, more_gpus = int(idle) - int(s.node_idle[node]), whole - s.node_whole_gpus[node]
    s.node_idle[node], s.node_whole_gpus[node] = idle, whole
    s.domain_whole_gpus[node] = whole
    for level in range(1, s.node_level):
        domain = s.domain_of[node, level]
        s.domain_whole_gpus[domain] += more_gpus
        s.totals[WHOLENESS] += more_idle * (2 * s.domain_idle[domain] + more_idle) * s.level_weight[level]
        s.domain_idle[domain] += more_idle

    s.clock += 1
    vertex = node
    while vertex != NONE:
        s.version[vertex] = s.clock
        vertex = s.holder[vertex]
