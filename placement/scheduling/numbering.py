"""Gives a timetable's tasks their device numbers. The engine only counts whole GPUs."""

from placement.engine.device_sets import Want, as_set, choose, share_out
from placement.models.holding import running_devices
from placement.models.resolved import GPU, WHOLE
from placement.problem.assignment import NONE
from placement.scheduling.timetable import Timetable

_ENDS, _GOES_ON, _STARTS = range(3)


def number_devices(table: Timetable) -> list[list[list[int]]]:
    """By phase and task. A job that goes on from time 0 as it ran keeps its devices.

    The others get the best connected on a wired node, and elsewhere the lowest free.
    """
    phases, numberer = table.phases, _Numberer(table)
    events = [(at_s, _ENDS, phase) for phase, at_s in enumerate(phases.finish_s.tolist())]
    events += [
        (at_s, _GOES_ON if at_s == 0 and numberer.goes_on(phase) else _STARTS, phase)
        for phase, at_s in enumerate(phases.start_s.tolist())
    ]
    for _, kind, phase in sorted(events):
        if kind == _ENDS:
            numberer.release(phase)
        else:
            numberer.take(phase, as_it_runs=kind == _GOES_ON)
    return numberer.numbers


class _Numberer:
    def __init__(self, table: Timetable) -> None:
        problem, phases = table.run.problem, table.phases
        self._timed, self._device_start = table.stakes.timed, problem.nodes.device_start.tolist()
        self._listed_as: list[int] = problem.tree.listed_as.tolist()
        self._wirings = problem.resolved.fleet.wirings
        self._jobs, self._first = phases.job.tolist(), phases.first_task.tolist()
        self._gangs = [problem.shapes.gangs[form] for form in problem.jobs.job_form[phases.variant].tolist()]
        self._nodes, self._shared = table.tasks.T.tolist()
        self._users: list[int] = (problem.room.device_free < WHOLE).astype(int).tolist()
        self._real = {device: device for device, users in enumerate(self._users) if users}
        """By the engine's number for a shared device."""
        self.numbers: list[list[list[int]]] = [[] for _ in self._jobs]

    def goes_on(self, phase: int) -> bool:
        job, present = self._jobs[phase], self._timed.present
        tasks = range(self._first[phase], self._first[phase] + sum(role.count for role in self._gangs[phase].roles))
        if present.load.nodes.get(job) != [self._listed_as[self._nodes[task]] for task in tasks]:
            return False
        return all(
            self._shared[task] in (NONE, self._device_start[self._nodes[task]] + sum(devices))
            for task, devices in zip(tasks, self._running_devices(phase), strict=True)
        )

    def take(self, phase: int, *, as_it_runs: bool) -> None:
        named = self._running_devices(phase) if as_it_runs else None
        wanted = [role.amounts.get(GPU, 0) // WHOLE for role in self._gangs[phase].roles for _ in range(role.count)]
        wired = self._take_wired(self._first[phase], wanted) if self._wirings and not as_it_runs else {}
        for place, count in enumerate(wanted):
            if place in wired:
                self.numbers[phase].append(wired[place])
                continue
            task = self._first[phase] + place
            first, shared = self._device_start[self._nodes[task]], self._shared[task]
            if named is not None:
                devices = [first + number for number in named[place]]
            elif shared in self._real:
                devices = [self._real[shared]]
            else:
                devices = self._lowest_free(first, count or int(shared != NONE))
            for device in devices:
                self._users[device] += 1
            if shared != NONE:
                self._real[shared] = devices[0]
            self.numbers[phase].append([device - first for device in devices])

    def release(self, phase: int) -> None:
        for task, numbers in enumerate(self.numbers[phase], start=self._first[phase]):
            for number in numbers:
                device = self._device_start[self._nodes[task]] + number
                self._users[device] -= 1
                if not self._users[device]:
                    self._real.pop(self._shared[task], None)

    def _take_wired(self, first_task: int, wanted: list[int]) -> dict[int, list[int]]:
        """By place among the job's tasks: the numbers of its whole GPUs, if its node is wired."""
        nodes = self._nodes[first_task : first_task + len(wanted)]
        places: dict[int, list[int]] = {}
        for place, node in enumerate(nodes):
            if wanted[place]:
                places.setdefault(node, []).append(place)
        wants, taken = {}, {}
        for node, here in places.items():
            if wiring := self._wirings[self._listed_as[node]]:
                users = self._users[self._device_start[node] : self._device_start[node + 1]]
                free = as_set(number for number, count in enumerate(users) if not count)
                wants[node] = Want(wiring, free, 0, sum(wanted[place] for place in here))
        for (node, want), devices in zip(wants.items(), choose([*wants.values()], len(set(nodes)) > 1), strict=True):
            shares = share_out(want.wiring, devices, tuple(wanted[place] for place in places[node]))
            for place, numbers in zip(places[node], shares, strict=True):
                taken[place] = list(numbers)
                for number in numbers:
                    self._users[self._device_start[node] + number] += 1
        return taken

    def _lowest_free(self, device: int, count: int) -> list[int]:
        found = []
        for _ in range(count):
            found.append(device := self._users.index(0, device))
            device += 1
        return found

    def _running_devices(self, phase: int) -> list[list[int]]:
        named = running_devices(self._timed.present, self._jobs[phase])
        return [named.get((role.name, rank), []) for role in self._gangs[phase].roles for rank in range(role.count)]
