"""An answer's tasks as arrays, so that each rule is a few operations whatever the number of tasks."""

from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from placement.models.answer import Violation
from placement.models.checker.arrays import Array, blocks, distinct, integers, pairs, where
from placement.models.grouping import number_equals
from placement.models.resolved import GPU, LOST, Resolved
from placement.models.wording import show


class Cells(NamedTuple):
    """At one level, each pair of a job's role and a domain that holds some of its tasks."""

    group: Array
    domain: Array
    tasks: Array
    runs: Array
    """How many separate runs the ranks form there, read as a circle."""
    of_task: Array


class Visits(NamedTuple):
    """At one level, each pair of a job and a domain that holds some of its tasks."""

    job: Array
    domain: Array
    of_cell: Array


class Layout:
    """The jobs that start, followed by the running jobs that send traffic.

    A `job` is a position in `jobs`, a `group` one role of one job, a `role` a position in `roles`, and a `host` a
    position in `hosts`. Tasks are listed group by group in rank order. An array `a_of_b` holds the a of each b.
    """

    def __init__(self, resolved: Resolved, started: list[int], nodes: list[int], whole_cluster: bool) -> None:
        self.resolved = resolved
        running = resolved.load.nodes
        sending = [index for index in running if resolved.profile_of[index] >= 0]
        self.jobs = started + sending
        self.new_jobs, self.new_tasks = len(started), len(nodes)

        gangs, self.gang_of_job = distinct(integers(map(resolved.gang_of.__getitem__, self.jobs)))
        self.gangs = [resolved.gangs[gang] for gang in gangs.tolist()]
        self.roles = [role for gang in self.gangs for role in gang.roles]
        role_counts = integers([len(gang.roles) for gang in self.gangs])
        first_group, self.job_of_group = blocks(role_counts[self.gang_of_job])
        first_role = blocks(role_counts)[0][self.gang_of_job]
        self.role_of_group = (first_role - first_group)[self.job_of_group] + np.arange(len(self.job_of_group))

        self.count_of_group = integers([role.count for role in self.roles])[self.role_of_group]
        self.first_task, self.group_of_task = blocks(self.count_of_group)
        self.job_of_task = self.job_of_group[self.group_of_task]
        self.role_of_task = self.role_of_group[self.group_of_task]
        self.gpu_of_task = integers([role.amounts.get(GPU, 0) for role in self.roles])[self.role_of_task]
        self.node_of_task = integers(chain(nodes, *map(running.__getitem__, sending)))

        # Only the nodes in play are looked at, so that a small answer is checked quickly on a large cluster.
        if whole_cluster:
            hosts, self.host_of_task = np.arange(len(resolved.fleet.names)), self.node_of_task
        else:
            hosts, self.host_of_task = distinct(self.node_of_task)
        self.hosts: list[int] = hosts.tolist()
        above = [integers(map(level.__getitem__, self.hosts)) for level in resolved.fleet.domains[:-1]]
        self.domain_of_host = np.array([*above, hosts])
        """By level, then host."""

    @cached_property
    def held_on(self) -> Array:
        """By task of the jobs that start: the node on which it runs already, or `LOST`."""
        nodes = np.full(self.new_tasks, LOST)
        if any(gang.holds for gang in self.gangs):
            for group in where(self.job_of_group < self.new_jobs):
                role = self.roles[self.role_of_group[group]]
                nodes[self.first_task[group] :][: role.count] = role.held_nodes()
        return nodes

    @cached_property
    def is_held(self) -> Array:
        """By task of the jobs that start. The load has its resources already, and no rule judges its place."""
        held: Array = self.held_on != LOST
        return held

    @cached_property
    def model_of_host(self) -> Array:
        """Equal numbers for equal GPU models."""
        return integers(number_equals(map(self.resolved.fleet.models.__getitem__, self.hosts)))

    @cached_property
    def clique_of_task(self) -> Array:
        """Equal numbers for tasks that reach each other without an uplink."""
        cliques = self.resolved.fleet.cliques
        return integers(map(cliques.__getitem__, self.hosts))[self.host_of_task] if cliques else self.host_of_task

    def strays(self, size: Array, domain: Array) -> list[int]:
        """By new task, the length of its run of ranks and its domain. Gives those not in that of their run's first,
        unless the run's held ranks are in several."""
        tasks = np.arange(self.new_tasks)
        leader = tasks - (tasks - self.first_task[self.group_of_task[tasks]]) % size
        held_in = np.bincount(pairs(leader[self.is_held], domain[self.is_held])[0], minlength=len(tasks))
        return where((domain != domain[leader]) & (held_in[leader] < 2))

    @cached_property
    def cells(self) -> list[Cells]:
        """By level."""
        previous = np.arange(-1, len(self.group_of_task) - 1)
        previous[self.first_task] += self.count_of_group
        found = []
        for domain_of_host in self.domain_of_host:
            domain = domain_of_host[self.host_of_task]
            group, cell_domain, cell = pairs(self.group_of_task, domain)
            entries = np.bincount(cell[domain != domain[previous]], minlength=len(group))
            found.append(Cells(group, cell_domain, np.bincount(cell), np.maximum(entries, 1), cell))
        return found

    @cached_property
    def visits(self) -> list[Visits]:
        """By level."""
        if len(self.job_of_group) == len(self.jobs):
            return [Visits(cells.group, cells.domain, np.arange(len(cells.group))) for cells in self.cells]
        return [Visits(*pairs(self.job_of_group[cells.group], cells.domain)) for cells in self.cells]

    @cached_property
    def spans(self) -> Array:
        """By level, then job: how many domains it has tasks in."""
        return np.array([np.bincount(visits.job) for visits in self.visits])

    def violation(self, rule: str, job: int, message: str) -> Violation:
        """A violation by this job."""
        return Violation(rule, self.resolved.request.jobs[self.jobs[job]].name, message)

    def task_violation(self, rule: str, task: int, problem: str) -> Violation:
        """A violation by this task, whose rank, role and node start the message."""
        rank = task - self.first_task[self.group_of_task[task]]
        role, node = self.roles[self.role_of_task[task]].name, self.resolved.fleet.names[self.node_of_task[task]]
        return self.violation(rule, self.job_of_task[task], f"{show(role)} rank {rank} on {show(node)} {problem}")
