"""A floor on which jobs start where the Kueue rule puts them."""

import numpy as np

from placement.models.errors import UnsupportedError
from placement.models.resolved import GPU, WHOLE
from placement.models.timed import Size, Timed
from placement.peers.claim import Claim
from placement.peers.kueue import KueueRule
from placement.peers.queue import fastest_first, model_matters
from placement.peers.room import Room
from placement.peers.tree import Tree
from placement.problem.arrays import Bools, Ints, ints
from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS
from placement.scheduling.floor import Floor, Jobs

_UNKNOWN_TO_KUEUE = "exclusive", "together", "apart", "max_on"


class KueueFloor(Floor):
    """Any queue order works on it, except that of `dispatch`."""

    def __init__(self, timed: Timed, sizes: list[list[Size]] | None = None) -> None:
        _refuse_unknown_rules(timed)
        super().__init__(timed, sizes)
        resolved = self.problem.resolved
        self._room, self._tree = Room(resolved), Tree(resolved.fleet)
        self._rule, self._models = KueueRule(self._room), fastest_first(resolved)
        first, end = (self.problem.nodes.device_start[self.problem.tree.position + side, None] for side in (0, 1))
        self._devices = first + np.arange(self._room.devices.shape[1])
        self._has_device = self._devices < end
        self._devices[~self._has_device] = 0
        self._ran_at_first = self.clock.job_first_variant != NONE

    def start(self, jobs: Jobs, sizes: Jobs | None = None) -> Bools:
        jobs = ints(jobs)
        sizes = self.menu.job_sizes[jobs] if sizes is None else ints(sizes)
        started, refused, stale = np.zeros(len(jobs), np.bool_), set(), True
        for place, (job, size) in enumerate(zip(jobs.tolist(), sizes.tolist(), strict=True)):
            variant = self._open_variant(size)
            form = self.problem.jobs.job_form[variant]
            if self.clock.job_variant[job] != NONE or form in refused:
                continue
            if stale:
                self._read_room()
            nodes = self._choose(variant)
            stale = bool(nodes)
            if nodes:
                started[place] = self.start_on(job, size, nodes)
            else:
                refused.add(form)
        return started

    def reallocate(self, jobs: Ints, sizes: Ints) -> None:
        """First what frees room, then starts, then growth."""
        self.clock.active[: len(jobs)] = jobs
        held = self.sizes_of(jobs)
        runs, wanted = held != NONE, sizes != NONE
        self.stop(jobs[runs & ~wanted])
        self._resize(jobs, sizes, wanted & (sizes < held))
        self.start(jobs[wanted & ~runs], sizes[wanted & ~runs])
        self._resize(jobs, sizes, runs & (sizes > held))

    def _resize(self, jobs: Ints, sizes: Ints, chosen: Bools) -> None:
        # A job may have run from the outset where no rule would put it back, and then it must not lose its place.
        chosen = chosen & (
            self.clock.job_pausable[jobs] | (self.clock.job_since_s[jobs] > 0) | ~self._ran_at_first[jobs]
        )
        for job, size in zip(jobs[chosen].tolist(), sizes[chosen].tolist(), strict=True):
            self.stop([job])
            if not self.start([job], [size]).item():
                self.resume([job])

    def _open_variant(self, size: int) -> int:
        """A `prefer` binds until it expires."""
        first, end = self.menu.size_variants[size : size + 2].tolist()
        return int(first if self.menu.variant_from_s[first] <= self.now else end - 1)

    def _choose(self, variant: int) -> list[int]:
        resolved = self.problem.resolved
        for model in self._models if model_matters(resolved, variant) else [None]:
            claim = Claim(self._room, self._tree, resolved.gangs[resolved.gang_of[variant]], model)
            self._rule.fill(claim)
            if tasks := claim.settle():
                return [resolved.fleet.index[task.node] for task in tasks]
        return []

    def _read_room(self) -> None:
        """The engine counts whole GPUs without numbering them, so the last idle devices stand for those in use."""
        room, free = self._room, self.state.free[self.problem.tree.position]
        room.changed.clear()
        room.idle_devices[:] = free[:, GPUS]
        if len(self.state.device_free):
            shares = self.state.device_free[self._devices] * self._has_device
            idle = shares == WHOLE
            room.devices[:] = shares * ~(idle & (idle.cumsum(axis=1) > free[:, GPUS, None]))
        for column, name in enumerate(self.problem.nodes.resources):
            room.free[name][:] = room.devices.sum(axis=1) if name == GPU else free[:, column]


def _refuse_unknown_rules(timed: Timed) -> None:
    request = timed.request
    paths = [
        f"jobs[{i}].{name}" for i, job in enumerate(request.jobs) for name in _UNKNOWN_TO_KUEUE if getattr(job, name)
    ]
    paths += [
        f"cluster.nodes[{i}].available_s"
        for i, node in enumerate(request.cluster.nodes)
        if node.available_s is not None
    ]
    if paths:
        raise UnsupportedError(paths[0], "the Kueue rule does not know this", "Leave it out, or place by the solver")
