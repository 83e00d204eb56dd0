"""Fractions of a GPU, each on one device. Whole GPUs are alike, so they are only counted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from placement.models.resolved import WHOLE
from placement.problem.assignment import DEVICE_BITS, NONE, SLOT_SHIFT, Assignment
from placement.problem.nodes import GPUS
from placement.solvers.linear.choices import Candidate, Choice, Counts
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, Scope
from placement.solvers.linear.seats import Guest, Sitting, most_seated, seat_rules

_SIZE_OF_SEATS = 10


class SharedDevices:
    """Counts the tasks of each size on each device. Which job they belong to makes no difference."""

    def __init__(self, program: Program, scope: Scope, candidates: list[Candidate], allowance: Allowance) -> None:
        self._problem = scope.problem
        self.opened: dict[int, list[int]] = {}
        """By node: a variable for each untouched device, set if a fraction goes on it."""
        self._slots: dict[tuple[int, Guest], list[tuple[int, int]]] = defaultdict(list)
        """By node and guest: each seat, with its variable."""

        guests: dict[int, dict[Guest, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
        for counts in (counts for candidate in candidates for counts in candidate.new_counts):
            if (guest := self._guest(counts)).share:
                allowance.claim(len(counts.nodes))
                for node, variable in counts.by_node():
                    guests[node][guest][variable] = counts.unit
        self._stays: dict[int, list[Sitting]] = defaultdict(list)
        """By device: the fractions of running jobs, each with the variable of its job's staying."""
        self._held: dict[int, int] = {}
        """By device that a running job has whole: the variable of its staying."""
        for candidate in candidates:
            if candidate.stay:
                for node in self._note_stay(candidate.job, candidate.stay):
                    guests.setdefault(node, {})
        per_device = 3 + _SIZE_OF_SEATS * self._problem.seats.seating
        for node, by_guest in guests.items():
            allowance.claim(per_device * max(len(by_guest), 1) * self._problem.nodes.capacity.item(node, GPUS))
            self._share_node(program, scope, node, by_guest)

    def _guest(self, counts: Counts) -> Guest:
        shapes = self._problem.shapes
        return Guest(shapes.part_share.item(counts.part), shapes.part_sharing.item(counts.part))

    def _note_stay(self, job: int, stay: Choice) -> Iterator[int]:
        """Yields the nodes of its fractions."""
        shapes, homes = self._problem.shapes, self._problem.homes
        for device in homes.held_devices[homes.held_start[job] : homes.held_start[job + 1]].tolist():
            self._held[device] = stay.chosen
        for counts in stay.roles:
            if (guest := self._guest(counts)).share:
                for seat in homes.home_device[counts.first_task :][: shapes.part_count[counts.part]].tolist():
                    self._stays[seat & DEVICE_BITS].append((stay.chosen, guest, seat >> SLOT_SHIFT))
                yield from counts.nodes

    def _share_node(self, program: Program, scope: Scope, node: int, by_guest: dict[Guest, dict[int, int]]) -> None:
        first, end = self._problem.nodes.device_start[node : node + 2].tolist()
        left = dict(enumerate(scope.board.state.device_free[first:end].tolist(), start=first))
        tasks = sum(unit * program.upper[variable] for terms in by_guest.values() for variable, unit in terms.items())
        untouched = [device for device in left if left[device] == WHOLE]
        alike = not any(device in self._held or device in self._stays for device in untouched)
        if alike:
            untouched = untouched[: int(min(scope.board.state.free.item(node, GPUS), tasks))]
        opened = {device: program.variable("opened") for device in untouched}
        if opened:
            self.opened[node] = list(opened.values())
        for earlier, later in pairwise(opened.values() if alike else ()):
            program.row("devices_in_order", {earlier: 1, later: -1}, lower=0)
        for device in opened.keys() & self._held.keys():
            program.row("held_whole", {opened[device]: 1, self._held[device]: 1}, upper=1)

        least, seating = min((guest.share for guest in by_guest), default=WHOLE), self._problem.seats.seating
        kind = self._problem.nodes.node_kind.item(node) if seating else NONE
        most = {
            guest: most_seated(scope.board, guest, kind, np.arange(first, end)).tolist()
            if seating
            else [[each // guest.share] for each in left.values()]
            for guest in by_guest
        }
        for device in (*(device for device in left if least <= left[device] < WHOLE), *untouched):
            sittings = list(self._stays.get(device, ()))
            for guest in by_guest:
                for start, count in enumerate(most[guest][device - first]):
                    if count:
                        sittings.append((variable := program.variable("fractions", count), guest, start))
                        self._slots[node, guest].append((device + (start << SLOT_SHIFT), variable))
            if seating:
                seat_rules(program, scope.board, kind, device, sittings)
            terms: dict[int, int] = {}
            for variable, guest, _ in sittings:
                terms[variable] = terms.get(variable, 0) + guest.share
            if device in opened:
                program.row("device", terms | {opened[device]: -WHOLE}, upper=0)
            else:
                program.row("device", terms, upper=left[device])
        for guest, terms in by_guest.items():
            on_devices = {variable: -1 for _, variable in self._slots[node, guest]}
            program.row("fractions_on_devices", terms | on_devices, lower=0, upper=0)

    def read(self, roles: list[Counts], values: Sequence[int], assignment: Assignment) -> None:
        """Hands the devices to the tasks of `roles`, whose nodes are written already."""
        shapes = self._problem.shapes
        places = {
            key: [device for device, variable in slots for _ in range(values[variable])]
            for key, slots in self._slots.items()
        }
        for counts in roles:
            if (guest := self._guest(counts)).share:
                for task in range(counts.first_task, counts.first_task + shapes.part_count[counts.part]):
                    assignment.task_device[task] = places[assignment.task_node.item(task), guest].pop()
