"""What free resources are worth, learnt from the mix of jobs in the request."""

from dataclasses import dataclass

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem import Problem
from placement.problem.arrays import Floats, Ints, floats
from placement.problem.nodes import GPUS, Room, free_by_node
from placement.solvers.kernel.remainders import SCRATCH_ROWS, STEPS, value_remainders

_SMALL_PROBES = 3
_LARGE_PROBES = 3
_LARGE_WEIGHT = 0.3
"""Below their share of the demand: at full weight, nodes are held whole for them at the cost of tighter packing."""
_FACE_VALUE = 0.3
_CONVEXITY = 0.02
_MOST_SCARCITY = 4.0
_MOST_SETS = 64


@dataclass(frozen=True)
class Prices:
    """They steer the choice of nodes, devices and models. No rule depends on them.

    A *probe* stands for a class of tasks. A node's usable GPUs are those that each probe could take, by its weight.
    """

    remainder_value: Floats
    """By the thousandths left on a device: the share of a whole device that this is worth."""
    probe_weight: Floats
    """They sum to 1; those not in use come last, at 0."""
    probe_gpus: Ints
    """The whole GPUs that a probe's tasks take at once; 0 for those of at most one."""
    probe_reach: Floats
    """By probe and resource: the GPUs that one unit of it can serve; 0 where it needs none."""
    node_scarcity: Floats
    """How sought after a node's GPUs are, by jobs that cannot use just any; 1 on average."""
    model_price: Floats
    """By model: the goodput that one GPU would bring elsewhere."""


def learn_prices(problem: Problem) -> Prices:
    jobs, forms = problem.jobs, len(problem.shapes.form_gang)
    known = np.bincount(jobs.job_form, minlength=forms)
    return price_room(problem, problem.room, known, np.bincount(jobs.job_form[~jobs.job_fixed], minlength=forms))


def price_room(problem: Problem, room: Room, known: Ints, waiting: Ints) -> Prices:
    """Expects the `waiting` jobs, and then jobs like all the `known` ones until the room is full. Both are by form."""
    shapes = problem.shapes
    free_gpus = free_by_node(problem.nodes, room)[:, GPUS]
    spare = max(free_gpus.sum() - waiting @ shapes.form_gpus, 0.01 * free_gpus.sum())
    expected = waiting + known * spare / max(known @ shapes.form_gpus, 1e-9)

    # A job is as likely to take one of its shapes as another.
    by_shape = (expected / np.diff(shapes.form_shapes))[shapes.shape_form]
    parts = len(shapes.part_count)
    by_role = np.repeat(by_shape, np.diff(shapes.shape_roles))
    tasks = floats(np.bincount(shapes.role_part, by_role, parts) * shapes.part_count)
    gpus = tasks * (shapes.part_demand[:, GPUS] + shapes.part_share / WHOLE)
    return Prices(
        _remainder_values(room, shapes.part_share, tasks),
        *_probes(problem, tasks, gpus),
        _scarcity(problem, expected * shapes.form_gpus, free_gpus),
        np.zeros(len(problem.nodes.models)),
    )


def _remainder_values(room: Room, share: Ints, tasks: Floats) -> Floats:
    thousandths, step = np.arange(WHOLE + 1), WHOLE // STEPS
    face = by_duals = thousandths / WHOLE
    demand = floats(np.bincount(np.maximum(share // step, share > 0), tasks, STEPS + 1))
    demand[0] = 0
    if demand.any():
        stock, value = floats(np.bincount(room.device_free // step, minlength=STEPS + 1)), np.empty(STEPS + 1)
        value_remainders(demand, stock, np.empty((SCRATCH_ROWS, STEPS + 1)), value)
        if value[-1] > 0:
            by_duals = value[thousandths // step] / value[-1]
    # Some face value allows for a mix that shifts, and a little convexity makes ties go to the fullest device.
    blend = (1 - _FACE_VALUE - _CONVEXITY) * by_duals + _FACE_VALUE * face + _CONVEXITY * face**2
    # Multiples of a power of two add up without rounding errors.
    return floats(np.round(blend * 2**30) / 2**30)


def _probes(problem: Problem, tasks: Floats, gpus: Floats) -> tuple[Floats, Ints, Floats]:
    """A light, a middling and a heavy one for the tasks of at most one GPU, and one for each common larger size."""
    demand = problem.shapes.part_demand
    size = np.where(demand[:, GPUS] > 1, demand[:, GPUS], 0)
    by_size = np.bincount(size, gpus, 1)
    probes = [(0, by_size[0] / _SMALL_PROBES, (k + 0.5) / _SMALL_PROBES) for k in range(_SMALL_PROBES)]
    probes += [(each, _LARGE_WEIGHT * by_size[each], 0.5) for each in np.argsort(-by_size[1:])[:_LARGE_PROBES] + 1]

    count = _SMALL_PROBES + _LARGE_PROBES
    weight, at_once, reach = np.zeros(count), np.zeros(count, np.int64), np.zeros((count, demand.shape[1]))
    for row, (each, share, quantile) in enumerate(probe for probe in probes if probe[1] > 0):
        weight[row], at_once[row] = share, each
        members = np.flatnonzero((size == each) & (gpus > 0))
        if demand.shape[1] > 1:
            need = _quantiles(demand[members] * (tasks[members] / gpus[members])[:, None], gpus[members], quantile)
            np.divide(1, need, out=reach[row], where=need > 0)
    return weight / (weight.sum() or 1), at_once, reach


def _quantiles(table: Floats, weights: Floats, quantile: float) -> Floats:
    """Of each column, with rows weighted."""
    order = np.argsort(table, axis=0)
    row = np.argmax(np.cumsum(weights[order], axis=0) >= quantile * weights.sum(), axis=0)
    columns = np.arange(table.shape[1])
    return floats(table[order[row, columns], columns])


def _scarcity(problem: Problem, gpus_by_form: Floats, free_gpus: Floats) -> Floats:
    """Each form's demand spread evenly over the free GPUs that it may use."""
    shapes, count = problem.shapes, problem.tree.node_count
    if len(shapes.eligible) < 2 or not gpus_by_form.any():
        return np.ones(count)
    leading = shapes.part_eligible[shapes.role_part[shapes.shape_roles[:-1]]].tolist()
    demand: dict[tuple[int, ...], float] = {}
    bounds = shapes.form_shapes.tolist()
    for form, share in enumerate((gpus_by_form / gpus_by_form.sum()).tolist()):
        rows = tuple(leading[bounds[form] : bounds[form + 1]])
        demand[rows] = demand.get(rows, 0.0) + share
    largest = sorted(demand, key=demand.__getitem__, reverse=True)[:_MOST_SETS]
    scarcity = np.full(count, 1 - sum(demand[rows] for rows in largest))
    for rows in largest:
        allowed = np.logical_or.reduce([shapes.allowed(row, count) for row in rows])
        scarcity[allowed] += demand[rows] * free_gpus.sum() / max(free_gpus[allowed].sum(), 1)
    return floats(np.minimum(scarcity, _MOST_SCARCITY))
