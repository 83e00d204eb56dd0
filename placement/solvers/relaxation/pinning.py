"""Puts one-task jobs where the relaxation's fillings say. A *bundle* is the jobs that share one bin."""

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem.arrays import Bools, Floats, Ints, classes, floats, ints
from placement.problem.assignment import NONE, Assignment
from placement.problem.nodes import GPUS
from placement.solvers.board import Board
from placement.solvers.relaxation.master import Fillings
from placement.solvers.relaxation.options import Options

_MOST_ROUNDS = 24


def pinnable(options: Options, fillings: Fillings, option: Ints) -> Bools:
    """Whether a job that takes each option is one item. A node's filling does not say which device a fraction takes."""
    shapes, shape = options.problem.shapes, options.shape[option]
    whole = shapes.part_share[shapes.role_part[shapes.shape_roles[shape]]] == 0
    single = (shapes.form_tasks[shapes.shape_form[shape]] == 1) & (fillings.packing.usage.sum(axis=1)[option] == 1)
    return np.asarray(single & (whole | fillings.packing.of_devices))


def pin(board: Board, options: Options, fillings: Fillings, jobs: Ints, option: Ints, copies: Ints) -> Assignment:
    """The board's assignment, and as many of these pinnable jobs as fit in so many `copies` of each filling."""
    problem, packing, shapes = board.problem, fillings.packing, board.problem.shapes
    item = packing.usage.argmax(axis=1)[option]
    bundle = _deal(np.repeat(fillings.items, copies, axis=0), item)
    jobs, option, item, bundle = (each[bundle != NONE] for each in (jobs, option, item, bundle))
    shape = options.shape[option]
    part = shapes.role_part[shapes.shape_roles[shape]]
    used, bundle = np.unique(bundle, return_inverse=True)
    need = np.zeros((len(used), shapes.part_demand.shape[1]), np.int64)
    np.add.at(need, bundle, shapes.part_demand[part])

    # A bundle that may go anywhere waits for the others, and then takes any bin as large as its class's.
    alike = classes([*packing.room.T, packing.cost])[1]
    choosy = np.bincount(bundle, ~np.asarray(packing.allowed.all(axis=0))[item], len(used)) > 0
    bundle_class, free = np.repeat(fillings.bin_class, copies)[used], board.state.free.copy()
    bins = _open_devices(board, packing.bin_node) if packing.of_devices else packing.bin_node
    matched = np.full(len(used), NONE)
    for turn, group in ((choosy, np.arange(len(alike))), (~choosy, alike)):
        bins = bins[~np.isin(bins, matched)]
        found = _match(
            need[turn], group[bundle_class[turn]], packing.bin_node[bins], group[packing.bin_class[bins]], free
        )
        matched[turn] = np.append(bins, NONE)[found]
    chosen = matched[bundle]
    node = packing.bin_node[chosen]
    # A packing may have left eligibility out.
    kept = (chosen != NONE) & (shapes.eligible[shapes.part_eligible[part], node >> 3] >> (node & 7) & 1 == 1)

    assignment, task = board.assignment(), problem.jobs.task_start[jobs[kept]]
    assignment.job_shape[jobs[kept]], assignment.task_node[task] = shape[kept], node[kept]
    # A filling knows only shares, so where more than those matters the kernel chooses the seat.
    named = (shapes.part_share[part] > 0) & (not problem.seats.seating)
    assignment.task_device[task] = np.where(named, chosen, NONE)[kept]
    return assignment


def _rank(group: Ints) -> Ints:
    """Each element's place within its group, which ascends."""
    return ints(np.arange(len(group)) - np.searchsorted(group, group))


def _partners(ours: Ints, theirs: Ints) -> Ints:
    """Pairs off the elements of each group of two ascending arrays, in order: an index in `theirs`, or `NONE`."""
    partner = np.searchsorted(theirs, ours) + _rank(ours)
    return np.where(partner < np.searchsorted(theirs, ours, side="right"), partner, NONE)


def _deal(places: Ints, item: Ints) -> Ints:
    """Each job's bundle, or `NONE`, given its item and the places by bundle and item."""
    place_item, place_bundle = np.nonzero(places.T)
    copies = places[place_bundle, place_item]
    order, bundle = np.argsort(item, kind="stable"), np.empty(len(item), np.int64)
    partner = _partners(item[order], np.repeat(place_item, copies))
    bundle[order] = np.append(np.repeat(place_bundle, copies), NONE)[partner]
    return bundle


def _open_devices(board: Board, node: Ints) -> Ints:
    """Those that no job on the board has touched. Whole GPUs are only counted, so they count as the last ones."""
    left = board.state.device_free
    whole = np.flatnonzero(left == WHOLE)
    shared = np.flatnonzero((left < WHOLE) & (left == board.problem.room.device_free))
    return np.append(whole[_rank(node[whole]) < board.state.free[node[whole], GPUS]], shared)


def _match(need: Ints, bundle_class: Ints, node: Ints, bin_class: Ints, free: Ints) -> Ints:
    """A bin of its class for each bundle, or `NONE`. The hungriest go where most is free for each bin left.

    A node takes one bundle a round, so that one which took a hungry bundle is offered a modest one next.
    """
    scale: Floats = 1 / np.maximum(floats(need).sum(axis=0), 1)
    others = (need.any(axis=0)) & (np.arange(len(scale)) != GPUS)
    waiting = np.lexsort((-(need * scale)[:, others].max(axis=1, initial=0), bundle_class))
    bins, matched = np.argsort(node, kind="stable"), np.full(len(need), NONE)
    for _ in range(_MOST_ROUNDS):
        allowance = (free * scale)[:, others].min(axis=1, initial=1e300) / np.maximum(
            np.bincount(node[bins], None, len(free)), 1
        )
        offered = bins[np.lexsort((_rank(node[bins]), -allowance[node[bins]], bin_class[bins]))]
        partner = _partners(bundle_class[waiting], bin_class[offered])
        bundles, taken = waiting[partner != NONE], offered[partner[partner != NONE]]
        fits = np.flatnonzero((need[bundles] <= free[node[taken]]).all(axis=1))
        if not len(fits):
            break
        first = fits[np.unique(node[taken[fits]], return_index=True)[1]]
        matched[bundles[first]] = taken[first]
        free[node[taken[first]]] -= need[bundles[first]]
        waiting, bins = waiting[matched[waiting] == NONE], bins[~np.isin(bins, taken[first])]
    return matched
