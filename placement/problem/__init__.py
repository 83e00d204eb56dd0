"""A request compiled to arrays: an unchanging cluster, its load, and the jobs' shapes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from placement.models.resolved import LOST, Resolved
from placement.problem.arrays import Ints, classes, ints, stretches
from placement.problem.assignment import NONE, Assignment
from placement.problem.budgets import Budgets
from placement.problem.caps import Caps, compile_caps
from placement.problem.changes import Changeable, Homes, compile_homes, nothing_changeable, release
from placement.problem.curves import Curves, compile_curves
from placement.problem.eligibility import Eligibility
from placement.problem.jobs import Jobs, compile_jobs, gangs_by_profile, speed_table
from placement.problem.markers import Markers, compile_markers, standing_marks
from placement.problem.nodes import Nodes, Room, compile_nodes, compile_room
from placement.problem.power import least_load
from placement.problem.queues import compile_limits, limit_traits
from placement.problem.ranks import RankRules, compile_rank_rules
from placement.problem.routes import Routes, compile_routes
from placement.problem.seats import Seats, compile_seats, no_seats, running_seats
from placement.problem.shapes import Form, Shapes, compile_shapes
from placement.problem.sizes import compile_sizing, sized_jobs
from placement.problem.tree import Tree, compile_tree


@dataclass(frozen=True)
class Problem:
    """All that a solver needs. No array in it is ever changed."""

    resolved: Resolved
    tree: Tree
    nodes: Nodes
    room: Room
    eligibility: Eligibility
    shapes: Shapes
    markers: Markers
    caps: Caps
    rank_rules: RankRules
    jobs: Jobs
    routes: Routes
    budgets: Budgets
    curves: Curves
    changeable: Changeable
    homes: Homes
    seats: Seats
    start: Assignment
    """The fixed jobs, and nothing else. `room` has their resources taken already."""
    present: Assignment
    """Every running job, where it is now."""

    @property
    def changes_running(self) -> bool:
        """Whether some running job is in play."""
        return len(self.homes.residents) > 0

    @property
    def minimises_cost(self) -> bool:
        return self.resolved.request.options.objective == "cost"

    @property
    def counts_tell_speeds(self) -> bool:
        """Whether the integer program, which only counts tasks, knows every speed.

        It leaves out hops, measurements, hashes, and the slowdowns on shared devices.
        """
        routed = len(self.routes.route_inside) or len(self.routes.step_s) or self.tree.link_ports.max() > 1
        return not (routed or self.seats.slowing)

    @cached_property
    def elastic(self) -> Ints:
        """The jobs whose size is to be chosen."""
        return np.flatnonzero(self.jobs.job_most > self.jobs.job_least)

    @cached_property
    def present_sizes(self) -> Assignment:
        """`start`, with the running jobs whose size is in play as they are now."""
        present, shapes = self.start.copy(), self.shapes
        for job in self.resolved.load.resizing:
            forms = range(self.jobs.job_least[job], self.jobs.job_most[job] + 1)
            present.job_shape[job] = shapes.form_shapes[next(form for form in forms if not shapes.form_shed[form])]
        return present

    def lean(self, assignment: Assignment) -> Assignment:
        """Without extra workers."""
        if not len(self.elastic):
            return assignment
        shapes, lean = self.shapes, assignment.copy()
        jobs = self.elastic[assignment.placed[self.elastic]]
        own, least = shapes.shape_form[lean.job_shape[jobs]], self.jobs.job_least[jobs]
        lean.job_shape[jobs] += shapes.form_shapes[least] - shapes.form_shapes[own]
        return lean

    @cached_property
    def holds_ranks(self) -> bool:
        """Whether some job in play has ranks that stay where they are."""
        return len(self.shapes.held_node) > 0

    @cached_property
    def fewest_by_size(self) -> Ints:
        """By form and level: its demand over the capacity of the level's largest domain, rounded up."""
        tree, demand = self.tree, self.shapes.form_demand
        fewest = np.ones((len(demand), tree.node_level + 1), np.int64)
        for level in range(1, tree.node_level + 1):
            first = tree.domain_first[tree.domains(level)]
            largest = np.add.reduceat(self.nodes.capacity, first, dtype=np.float64).max(axis=0)
            needed = (demand / np.maximum(largest, 1)).max(axis=1) * (1 - 1e-12)
            fewest[:, level] = np.ceil(np.clip(needed, 1, 2**62))
        return fewest


def compile_problem(resolved: Resolved, changeable: Changeable | None = None) -> Problem:
    changeable = changeable or nothing_changeable(resolved)
    changes = changeable.either
    tree = resolved.fleet.compiled(Tree, lambda: compile_tree(resolved.fleet))
    nodes = compile_nodes(resolved, tree)
    eligibility = Eligibility(resolved.fleet, nodes, tree.listed_as)

    speed = speed_table(resolved.profiles, nodes)
    # The entry added at the end serves profile -1.
    speed_varies = np.append(np.ptp(speed, axis=1) > 0, False)[ints(resolved.profile_of)]
    gang = ints(resolved.gang_of)
    limited_by, charged_by_model = limit_traits(resolved, changes)
    if resolved.power:
        charged_by_model |= ints([len(each.draws) for each in resolved.gangs])[gang] > 1
    sized = sized_jobs(resolved)
    measured = np.array([bool(each.measured) for each in resolved.profiles] + [False])[ints(resolved.profile_of)]
    traits = gang, speed_varies | charged_by_model | (sized & measured), changes, changeable.job_movable | ~changes
    sizing = compile_sizing(resolved, sized, *classes([*traits, limited_by, sized]))
    example, form = sizing.example, sizing.least
    forms = list(map(Form, *(trait[example].tolist() for trait in traits)))
    shapes = compile_shapes(sizing.gangs, forms, tree, nodes, eligibility)
    jobs = compile_jobs(resolved, shapes, sizing, nodes, changeable)

    position = tree.position
    running = ints(list(resolved.load.nodes))
    running_on = position[[node for placed in resolved.load.nodes.values() for node in placed]]
    start = present = Assignment(
        job_shape=np.where(jobs.job_fixed | changes, shapes.form_shapes[form], NONE),
        task_node=np.full(jobs.task_start[-1], NONE, np.int64),
        task_device=np.full(jobs.task_start[-1], NONE, np.int64),
    )
    present.task_node[stretches(jobs.task_start[running], shapes.form_tasks[form[running]])] = running_on
    homes = compile_homes(resolved, changes, nodes, jobs.task_start, present)
    fixed = np.repeat(jobs.job_fixed[running], shapes.form_tasks[form[running]])
    room = compile_room(resolved, nodes, position, running_on[fixed])
    if resolved.power:
        room.power_left[:] -= least_load(resolved, tree)
    if changes.any():
        start = replace(present, job_shape=np.where(changes, NONE, present.job_shape))
        release(room, nodes, shapes, homes, np.flatnonzero(changes), present.job_shape[changes], jobs.task_start)
    seats = no_seats()
    if resolved.sharing:
        seat, loose = (
            running_seats(resolved, nodes, position, jobs.task_start),
            np.repeat(changes, np.diff(jobs.task_start)),
        )
        np.copyto(homes.home_device, seat, where=loose & (seat != NONE))
        seats = compile_seats(resolved, shapes.sharings, jobs.task_start, np.where(loose, NONE, seat))
        room = replace(room, device_claims=seats.claims(nodes, seats.standing_seat))
    markers = compile_markers(resolved, tree, shapes)
    if markers.marking:
        hosts = {job: on for job, on in resolved.load.hosts.items() if not changes[job]}
        tasks = ints([(form[job], node) for job, on in hosts.items() for node in on if node != LOST]).reshape(-1, 2)
        room = replace(room, marked=standing_marks(resolved, tree, markers, tasks[:, 0], position[tasks[:, 1]]))
    budgets, curves = compile_limits(resolved, nodes, shapes, example, changes), compile_curves(resolved)
    caps = compile_caps(resolved, tree, eligibility, shapes)
    return Problem(
        resolved,
        tree,
        nodes,
        room,
        eligibility,
        shapes,
        markers,
        caps,
        compile_rank_rules(resolved, tree, nodes, shapes, markers),
        jobs,
        compile_routes(resolved, tree, nodes, jobs.profiles, gangs_by_profile(jobs, shapes)),
        budgets,
        curves,
        changeable,
        homes,
        seats,
        start,
        present,
    )
