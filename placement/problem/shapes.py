"""The ways in which jobs can run.

A *form* is what a job asks for, apart from its worth; equal jobs share one. A form offers one or more *shapes*, one for
each GPU model that it may use, and a job gets at most one. A shape has a *part* for each role: some equal tasks with
the nodes they may use.

Where some ranks are *held* on their nodes, a shape's roles are the runs of the other ranks. A *group* is always a whole
role, as traffic sees it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from placement.models.draws import on_model
from placement.models.resolved import GPU, SERVER_ROLE, WHOLE, Gang, RoleNeeds, Sharing
from placement.problem.arrays import Bits, Bools, Floats, Ints, floats, ints, starts, stretches
from placement.problem.assignment import NONE
from placement.problem.eligibility import ANY_MODEL, Eligibility
from placement.problem.held import HeldRanks
from placement.problem.nodes import GPUS, Nodes, amounts_table
from placement.problem.runs import retaken, runs_of
from placement.problem.tree import Tree

UNLIMITED = 1 << 40


class Form(NamedTuple):
    gang: int
    speed_varies: bool
    """Whether its speed or its charges depend on the GPU model."""
    may_stay: bool
    may_start: bool
    """Whether it may be placed anew."""


@dataclass(frozen=True)
class Shapes:
    """Forms, their shapes and the shapes' parts."""

    gangs: list[Gang]
    """By form, at its size."""
    form_gang: Ints
    """Its jobs' index in `Resolved.gangs`."""
    form_shapes: Ints
    """Where each form's shapes start. There is always one, though perhaps with no eligible node."""
    form_within: Ints
    form_prefer: Ints
    """Levels; 0 where there is no such rule."""
    form_tasks: Ints
    form_gpus: Floats
    """Fractions at face value."""
    form_demand: Floats
    """By form and resource, over the tasks to be placed; GPUs at face value."""
    form_devices: Ints
    form_workers: Ints
    form_servers: Ints
    """G, W and P of the speed formula."""
    form_holds: Bools
    form_runs: Bools
    """Whether it is a size of a running job. The least has no roles, since it has nothing to place."""
    form_shed: Ints
    """The running tasks that it gives back."""
    form_groups: Ints
    """Where each form's groups start, in the order of its tasks."""

    group_count: Ints
    group_devices: Ints
    group_serves: Bools
    group_held: Ints
    group_held_count: Ints
    """Where its first ranks' entries start in `held_node`, and how many there are."""
    held_node: Ints
    """`NONE` for a rank that is not held."""
    crowd: Ints
    """By row and domain: the held tasks of a group that has a `max_per`. The search adds those that it places."""

    shape_form: Ints
    shape_model: Ints
    """`ANY_MODEL` where its GPU tasks are not held to one. Such a shape comes first, and covers the form's others."""
    shape_stays: Bools
    """Whether it leaves a running job at home, where no rule is asked. Such a shape comes before all others."""
    shape_roles: Ints
    """Where each shape's entries start in the two `role_` arrays, hardest to place first."""
    role_part: Ints
    role_offset: Ints
    """Where the role's ranks begin among its job's tasks."""
    role_before: Ints
    role_after: Ints
    """The nodes of its group's nearest held ranks, or `NONE`."""

    needs: list[RoleNeeds]
    """By part."""
    part_count: Ints
    part_demand: Ints
    """By part and resource, for one task."""
    part_share: Ints
    """The thousandths of one device that a task takes; 0 unless it asks for a fraction."""
    part_sharing: Ints
    """Its position in `sharings`."""
    sharings: list[Sharing | None]
    """The distinct ones, after None."""
    part_devices: Ints
    """The devices that a task touches."""
    part_serves: Bools
    part_within: Ints
    """Its form's `form_within`."""
    part_unit: Ints
    """By part and level: a domain holds a multiple of this many tasks. With ranks in tree order, that is `segments`."""
    part_most: Ints
    """By part and level: the least `max_per` of this level and the wider ones."""
    part_crowd: Ints
    """Its group's row in `crowd`, or `NONE`."""
    part_kept: Ints
    """The row of `crowd` with all its job's held tasks, if their marks must not bar it; or `NONE`."""
    part_pinned: Ints
    """For extra workers that run now: where their nodes start in `held_node`; else `NONE`. First in its shape."""
    part_draw: Ints
    """The least power that a task draws; 0 without `cluster.power`."""
    part_eligible: Ints
    """Its row in `eligible`."""
    eligible: Bits

    @property
    def has_several_roles(self) -> Bools:
        """By form."""
        several: Bools = np.diff(self.shape_roles)[self.form_shapes[:-1]] > 1
        return several

    def of_form(self, form: int) -> range:
        return range(self.form_shapes[form], self.form_shapes[form + 1])

    def roles(self, shape: int) -> range:
        return range(self.shape_roles[shape], self.shape_roles[shape + 1])

    def groups(self, form: int) -> range:
        return range(self.form_groups[form], self.form_groups[form + 1])

    def held(self, group: int) -> Ints:
        """By rank: its node, or `NONE`."""
        nodes = np.full(self.group_count[group], NONE)
        count = self.group_held_count[group]
        nodes[:count] = self.held_node[self.group_held[group] :][:count]
        return nodes

    def tasks_of(self, job_shape: Ints, task_start: Ints, among: Bools) -> tuple[Ints, Ints]:
        """The tasks of those of some jobs that have a shape, and each one's part."""
        jobs = np.flatnonzero(among & (job_shape >= 0))
        roles = np.diff(self.shape_roles)[job_shape[jobs]]
        role = stretches(self.shape_roles[job_shape[jobs]], roles)
        first, part = np.repeat(task_start[jobs], roles) + self.role_offset[role], self.role_part[role]
        return stretches(first, self.part_count[part]), np.repeat(part, self.part_count[part])

    def allowed(self, row: int, node_count: int) -> Bools:
        """One row of `eligible`, by node."""
        return np.unpackbits(self.eligible[row], count=node_count, bitorder="little").view(np.bool_)


def compile_shapes(gangs: list[Gang], forms: list[Form], tree: Tree, nodes: Nodes, eligibility: Eligibility) -> Shapes:
    """`gangs` has each form at its size."""
    models = np.flatnonzero(np.bincount(nodes.node_model[nodes.capacity[:, GPUS] > 0])).tolist()
    largest = dict(zip(nodes.resources, np.maximum(nodes.capacity.max(axis=0), 1).tolist(), strict=True))
    largest[GPU] *= WHOLE

    parts: dict[tuple[object, ...], int] = {}
    part_rows: list[tuple[RoleNeeds, int, int, int, int, int, int]] = []
    shape_rows: list[tuple[int, int, int, bool]] = []
    role_rows: list[tuple[int, int, int, int]] = []
    held = HeldRanks(tree, nodes.node_model)
    for form, (gang, (_, speed_varies, may_stay, may_start)) in enumerate(zip(gangs, forms, strict=True)):
        within = _level(gang.within)
        roles = runs_of(gang, tree)
        if len(roles) > 1:
            roles.sort(key=lambda entry: -_bulk(entry[0], largest))
        kept = NONE
        if gang.holds and gang.neighbours.binds:
            kept = held.crowd_row(gang.roles, fixed=True, lent=len(gang.lent or ()))
        extra = retaken(gang, tree)
        roles = [extra, *roles] if extra else roles
        tied = gang.holds and _held_models(gang, held)
        offered = (tied or _models_offered(gang, speed_varies, models, nodes.models)) if may_start else []
        for place, model in enumerate([ANY_MODEL] * may_stay + offered):
            shape_rows.append((form, model, len(roles), may_stay and place == 0))
            for run in roles:
                role, offset, scope, before, after, only = run
                pinned = held.start(role) + gang.lent.start if gang.lent and run is extra else NONE
                eligible = eligibility.number(role, model if GPU in role.amounts else ANY_MODEL, scope, only)
                crowd = held.crowd_row([role]) if before != NONE and role.max_per else NONE
                rules = (within, tuple(role.segments), tuple(role.max_per.items()), role.name == SERVER_ROLE)
                draw = on_model(gang.draws, nodes.models[model]) * role.amounts.get(GPU, 0) if gang.draws else 0
                key = (role.count, tuple(role.amounts.items()), eligible, rules, gang.neighbours, crowd, kept, pinned)
                part = parts.setdefault((key, draw, role.nvlink_unit, role.stages, role.sharing), len(parts))
                if part == len(part_rows):
                    part_rows.append((role, eligible, within, crowd, kept, pinned, draw))
                role_rows.append((part, offset, before, after))

    shape_form, shape_model, role_counts, stays = ints(shape_rows).reshape(-1, 4).T.copy()
    role_part, role_offset, role_before, role_after = ints(role_rows).reshape(-1, 4).T.copy()
    form_shapes, shape_roles = starts(np.bincount(shape_form)), starts(role_counts)
    needs = [row[0] for row in part_rows]
    columns = ints([row[1:] for row in part_rows]).reshape(-1, 6).T.copy()
    part_eligible, part_within, part_crowd, part_kept, part_pinned, part_draw = columns
    count, gpu, devices, serves = _members(needs)
    unit, most = _level_rules(needs, tree.node_level)
    groups = [role for gang in gangs for role in gang.roles]
    form_groups = starts([len(gang.roles) for gang in gangs])
    group_count, _, group_devices, group_serves = _members(groups)
    group_held = ints([held.start(role) if role.held else 0 for role in groups])

    def over_tasks(per_task: Ints | Bools | int) -> Ints:
        return ints(np.diff(starts(group_count * per_task)[form_groups]))

    sharings = {each: at for at, each in enumerate(dict.fromkeys([None, *(role.sharing for role in groups)]))}
    demand = amounts_table([role.amounts for role in needs], nodes.resources)
    form_gpus = floats([gang.gpus for gang in gangs])
    form_demand = np.zeros((len(shape_form), demand.shape[1]))
    np.add.at(form_demand, np.repeat(np.arange(len(shape_form)), role_counts), (floats(demand).T * count).T[role_part])
    form_demand = form_demand[form_shapes[:-1]]
    form_demand[:, GPUS] = np.diff(starts((count * gpu)[role_part])[shape_roles])[form_shapes[:-1]] / WHOLE
    return Shapes(
        gangs=gangs,
        form_gang=ints([form.gang for form in forms]),
        form_shapes=form_shapes,
        form_within=ints([_level(gang.within) for gang in gangs]),
        form_prefer=ints([_level(gang.prefer) for gang in gangs]),
        form_tasks=over_tasks(1),
        form_gpus=form_gpus,
        form_demand=form_demand,
        form_devices=over_tasks(group_devices),
        form_workers=over_tasks(group_devices > 0),
        form_servers=over_tasks(group_serves),
        form_holds=np.array([gang.holds for gang in gangs], np.bool_),
        form_runs=np.array([gang.lent is not None for gang in gangs], np.bool_),
        form_shed=ints([max(gang.lent.stop - gang.roles[-1].count, 0) if gang.lent else 0 for gang in gangs]),
        form_groups=form_groups,
        group_count=group_count,
        group_devices=group_devices,
        group_serves=group_serves,
        group_held=group_held,
        group_held_count=np.minimum(ints([len(role.held) for role in groups]), group_count),
        held_node=ints(held.nodes),
        crowd=ints(held.crowds).reshape(-1, len(tree.parent)),
        shape_form=shape_form,
        shape_model=shape_model,
        shape_stays=stays > 0,
        shape_roles=shape_roles,
        role_part=role_part,
        role_offset=role_offset,
        role_before=role_before,
        role_after=role_after,
        needs=needs,
        part_count=count,
        part_demand=demand,
        part_share=gpu % WHOLE,
        part_sharing=ints([sharings[role.sharing] for role in needs]),
        sharings=list(sharings),
        part_devices=devices,
        part_serves=serves,
        part_within=part_within,
        part_unit=unit,
        part_most=most,
        part_crowd=part_crowd,
        part_kept=part_kept,
        part_pinned=part_pinned,
        part_draw=part_draw,
        part_eligible=part_eligible,
        eligible=eligibility.packed(),
    )


def _members(roles: list[RoleNeeds]) -> tuple[Ints, Ints, Ints, Bools]:
    """Each role's count and, for one task, its thousandths of a GPU, its devices and whether it is a server."""
    gpu = ints([role.amounts.get(GPU, 0) for role in roles])
    serves = np.array([role.name == SERVER_ROLE for role in roles], np.bool_) & (gpu == 0)
    return ints([role.count for role in roles]), gpu, -(-gpu // WHOLE), serves


def _held_models(gang: Gang, held: HeldRanks) -> list[int]:
    """Those that its held GPU tasks leave a job, if it has any."""
    models = {model for role in gang.roles if GPU in role.amounts for model in held.models(role)}
    return [ANY_MODEL] if models and gang.mix_gpu_models else sorted(models)


def _level(fleet_level: int | None) -> int:
    return 0 if fleet_level is None else fleet_level + 1


def _bulk(role: RoleNeeds, largest: dict[str, int]) -> float:
    """The greatest share of a node that one task takes. GPU tasks rank above the rest, which fit nearly anywhere."""
    return (GPU in role.amounts) + max((amount / largest[name] for name, amount in role.amounts.items()), default=0)


def _models_offered(gang: Gang, speed_varies: bool, models: list[int], names: list[str]) -> list[int]:
    if len(models) < 2:
        return models or [ANY_MODEL]
    workers = [role for role in gang.roles if GPU in role.amounts]
    # Every size of an elastic job offers the same models.
    may_mix = gang.mix_gpu_models or (sum(role.count for role in workers) < 2 and not (gang.counts and workers))
    if may_mix and not speed_varies:
        return [ANY_MODEL]
    usable = [m for m in models if all(not role.gpu_models or names[m] in role.gpu_models for role in workers)]
    if gang.mix_gpu_models:
        return [ANY_MODEL, *usable]
    return usable or models[:1]


def _level_rules(needs: list[RoleNeeds], node_level: int) -> tuple[Ints, Ints]:
    unit = np.ones((len(needs), node_level + 1), np.int64)
    most = np.full(unit.shape, UNLIMITED, np.int64)
    for part, role in enumerate(needs):
        # A segment that lies in one domain lies in one of each wider level too. Sizes divide one another.
        for size, level in role.segments:
            unit[part, : level + 2] = np.maximum(unit[part, : level + 2], size)
        for level, limit in role.max_per.items():
            most[part, level + 1] = limit
    return unit, np.minimum.accumulate(most, axis=1)
