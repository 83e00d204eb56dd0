"""What each task sends to each other, for jobs whose traffic depends on which rank lies where."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from placement.models.devices import device_count
from placement.models.resolved import GPU, Exchange, Gang, Profile

_Array = NDArray[Any]
_MOST_KEPT, _MOST_HOPS_KEPT = 256, 2_000_000


class Hops(NamedTuple):
    """Ordered pairs of a job's tasks. Without axes, bytes are in multiples of `bytes_per_step`."""

    source: _Array
    target: _Array
    bytes: _Array
    squares: _Array
    """The sum of the squared bytes of its connections."""


_kept: dict[object, Hops] = {}


def hops_of(profile: Profile, gang: Gang, channels: int) -> Hops:
    """For a `routed` profile. Equal jobs share the result, which must never be changed."""
    roles = tuple((role.count, device_count(role.amounts.get(GPU, 0))) for role in gang.roles)
    name = "data" if profile.pattern == "ring" else "expert"
    key = profile.axes or (Exchange(name, sum(map(math.prod, roles)), 1.0),), roles, channels
    if (hops := _kept.get(key)) is None:
        if len(_kept) >= _MOST_KEPT or sum(len(each.source) for each in list(_kept.values())) > _MOST_HOPS_KEPT:
            _kept.clear()
        hops = _kept[key] = _hops(*key)
    return hops


def _hops(axes: tuple[Exchange, ...], roles: tuple[tuple[int, int], ...], channels: int) -> Hops:
    counts, devices = zip(*roles, strict=True)
    tasks = sum(counts)
    task_of_gpu = np.repeat(np.arange(tasks), np.repeat(devices, counts))
    keys, sent, squares, stride = [], [], [], 1
    for name, size, whole in axes:
        groups = task_of_gpu.reshape(-1, size, stride).transpose(0, 2, 1).reshape(-1, size)
        if name == "expert":
            (source, target, pairs), each, connections = _all_with_all(groups, tasks), whole / size, 1
        elif name == "pipeline":
            source, target = np.append(groups[:, :-1], groups[:, 1:]), np.append(groups[:, 1:], groups[:, :-1])
            pairs, each, connections = np.ones(len(source)), whole, 1
        else:
            source, target = groups.ravel(), np.roll(groups, -1, axis=1).ravel()
            pairs, each, connections = np.ones(len(source)), 2 * whole * (size - 1) / size, -(-channels // stride)
        leaves = (source != target) & (each > 0)
        keys.append((source * tasks + target)[leaves])
        sent.append(pairs[leaves] * each)
        squares.append(sent[-1] * each / connections)
        stride *= size
    distinct, hop = np.unique(np.concatenate(keys), return_inverse=True)
    sums = (np.bincount(hop, np.concatenate(values)).astype(float) for values in (sent, squares))
    return Hops(*np.divmod(distinct, tasks), *sums)


def _all_with_all(groups: _Array, tasks: int) -> tuple[_Array, _Array, _Array]:
    """Each pair of tasks that meet in a group, with how many pairs of GPUs that is."""
    groups, copies = np.unique(groups, axis=0, return_counts=True)
    members, gpus = np.unique(np.arange(len(groups))[:, None] * tasks + groups, return_counts=True)
    group, task = np.divmod(members, tasks)
    sizes = np.bincount(group)[group]
    left = np.repeat(np.arange(len(task)), sizes)
    right = np.arange(len(left)) + np.repeat(np.searchsorted(group, group) - (sizes.cumsum() - sizes), sizes)
    return task[left], task[right], gpus[left] * gpus[right] * copies[group[left]]
