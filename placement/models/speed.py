"""The terms of a job's speed, as docs/model.md states them. They are pure arithmetic, and so also take arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from placement.models.devices import device_count
from placement.models.request import Training
from placement.models.resolved import GPU, SERVER_ROLE, Exchange, Profile, RoleNeeds

BYTES_PER_GIGABIT = 1e9 / 8

Numbers = Any
"""A number, or a numpy array of them."""
Members = tuple[Numbers, Numbers, Numbers]
"""How many GPUs, workers and servers."""


def members_of(role: RoleNeeds) -> Members:
    """What one task of the role counts as. A fraction of a GPU counts as one."""
    gpus = device_count(role.amounts.get(GPU, 0))
    return gpus, int(gpus > 0), int(role.name == SERVER_ROLE and not gpus)


def members_in(tasks: Sequence[tuple[RoleNeeds, Numbers]]) -> Members:
    """What so many tasks of each role count as."""
    gpus = workers = servers = 0
    for role, count in tasks:
        each = members_of(role)
        gpus, workers, servers = gpus + each[0] * count, workers + each[1] * count, servers + each[2] * count
    return gpus, workers, servers


def compute_s(profile: Profile, gpus: Numbers) -> Numbers:
    """At speed 1, for a job with so many GPUs at face value."""
    return profile.written.compute_s * (profile.batch_gpus / gpus if profile.batch_gpus else 1)


def overhead_s(training: Training, whole: Members) -> Numbers:
    """What a step takes besides computing and sending, wherever the job is placed."""
    gpus, workers, servers = whole
    connecting_s = training.worker_overhead_s * workers + training.server_overhead_s * servers
    return training.reduce_s * (gpus - 1) / gpus + training.overhead_s + connecting_s


def times_sent(pattern: str, below: Members, whole: Members, runs: Numbers) -> Numbers:
    """What a job sends over an uplink in a step, each direction, in multiples of its `bytes_per_step`."""
    (gpus, workers, servers), (all_gpus, all_workers, all_servers) = below, whole
    if pattern == "ring":
        return 2 * (all_gpus - 1) / all_gpus * runs * ((gpus > 0) & (gpus < all_gpus))
    if pattern == "all_to_all":
        return gpus * (all_gpus - gpus) / all_gpus
    pushed, served = workers * (all_servers - servers), servers * (all_workers - workers)
    twice_the_greater = pushed + served + abs(pushed - served)
    return twice_the_greater / all_servers


def times_sent_inside_node(pattern: str, whole: Members) -> Numbers:
    """As `times_sent`, for the link of one GPU."""
    return times_sent(pattern, (1, 1, 0), whole, 1)


def gpu_bytes(axis: Exchange) -> float:
    """What one GPU sends along an axis; in a pipeline, one that has most neighbours."""
    if axis.name == "pipeline":
        return axis.bytes * min(axis.size - 1, 2)
    return axis.bytes * (axis.size - 1) / axis.size * (1 if axis.name == "expert" else 2)


def inside_node_bytes(axes: Sequence[Exchange]) -> float:
    """Those of the tensor axis count as local time instead."""
    return sum(gpu_bytes(axis) for axis in axes if axis.name != "tensor")


def reserved_s(profile: Profile, task: Members, whole: Members) -> Numbers:
    """One task's transfer at `reserved_gbps`. Of a job with parameter servers, only a server's counts."""
    assert profile.written.reserved_gbps
    sent = times_sent(profile.pattern, (0, 0, 1) if profile.pattern == "parameter_server" else task, whole, 1)
    return sent * profile.bytes_per_step / (profile.written.reserved_gbps * BYTES_PER_GIGABIT)


def measured_s(profile: Profile, gpus: Mapping[int, int], models: Sequence[str]) -> float | None:
    """The `measured` step for so many GPUs by node, if there is one. `models` is by node too."""
    placement, (model, *others) = tuple(sorted(gpus.values())), {models[node] for node in gpus}
    return (None if others else profile.steps.get((placement, model))) or profile.steps.get((placement, None))


def shared_s(alone_s: Numbers, others_busy: Numbers, contention_penalty: float) -> Numbers:
    """A job's time on a link that other jobs keep busy."""
    return alone_s * (1 + (1 + contention_penalty) * others_busy)
