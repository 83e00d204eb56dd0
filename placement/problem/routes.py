"""What makes a job's speed depend on more than how many of its GPUs lie in each domain: hops and measured steps."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from placement.models.devices import device_count
from placement.models.hops import Hops, hops_of
from placement.models.resolved import GPU, WHOLE, Gang, Profile, Resolved
from placement.models.speed import inside_node_bytes, members_in, times_sent_inside_node
from placement.problem.arrays import Floats, Ints, floats, ints, starts
from placement.problem.assignment import NONE
from placement.problem.eligibility import ANY_MODEL
from placement.problem.layouts import layouts_of
from placement.problem.nodes import Nodes, largest_clique
from placement.problem.tree import Tree

_NO_INTS, _NO_FLOATS = np.zeros(0, np.int64), np.zeros(0)


@dataclass(frozen=True)
class Routes:
    """A *route* is the hops of a `routed` profile, with the layouts that its job may choose from."""

    profile_route: Ints
    """`NONE` unless it is `routed`."""
    profile_floor_s: Floats
    """With a route: a time on some node's uplink that no placement avoids."""
    route_inside: Floats
    """What one GPU sends over its own link. As in `Hops`, bytes are multiples of `profile_bytes`."""
    route_hops: Ints
    route_ranks: Ints
    """Where each route's entries start in the `hop_` arrays and in `layout_rank`."""
    hop_source: Ints
    hop_target: Ints
    hop_bytes: Floats
    hop_squares: Floats
    layout_rank: Ints
    """Layout after layout, as `layouts_of` gives them, where there is a choice."""

    profile_steps: Ints
    """Where each profile's entries start in the `step_` arrays: its `measured` steps at its size."""
    profile_fastest_s: Floats
    """The shortest of them; infinite without any."""
    step_s: Floats
    step_model: Ints
    """`ANY_MODEL` comes after the others."""
    step_nodes: Ints
    """Where each step's entries start in `step_gpus`, which ascend."""
    step_gpus: Ints


class _Route(NamedTuple):
    hops: Hops
    layouts: Ints
    inside: float
    least_bytes: float


class _Step(NamedTuple):
    profile: int
    model: int
    seconds: float
    gpus: tuple[int, ...]


def compile_routes(
    resolved: Resolved, tree: Tree, nodes: Nodes, profiles: list[Profile], gangs: dict[int, Gang]
) -> Routes:
    """`gangs` has the gang of each profile that is `routed` or has `steps`."""
    if not gangs:
        return _without_routes(len(profiles))
    route_of, floor_s, pieces = np.full(len(profiles), NONE), np.zeros(len(profiles)), _Pieces(resolved, tree, nodes)
    numbers: dict[tuple[int, int], int] = {}
    routes: list[_Route] = []
    steps: list[_Step] = []
    for number, gang in sorted(gangs.items()):
        profile, whole = profiles[number], members_in([(role, role.count) for role in gang.roles])
        if profile.routed:
            hops, layouts = hops_of(profile, gang, resolved.fleet.network.channels), _layouts(profile, gang)
            route = route_of[number] = numbers.setdefault((id(hops), id(layouts)), len(numbers))
            if route == len(routes):
                inside = (
                    inside_node_bytes(profile.axes) if profile.axes else times_sent_inside_node(profile.pattern, whole)
                )
                routes.append(_Route(hops, layouts, inside, pieces.least_bytes(profile, gang, hops)))
            floor_s[number] = routes[route].least_bytes * profile.bytes_per_step * pieces.s_per_byte
        for (gpus, model), step_s in sorted(profile.steps.items(), key=lambda entry: entry[0][1] is None):
            if sum(gpus) == whole[0] and (model is None or model in nodes.models):
                steps.append(_Step(number, ANY_MODEL if model is None else nodes.models.index(model), step_s, gpus))
    return _as_tables(route_of, floor_s, routes, steps)


@lru_cache(maxsize=16)
def _without_routes(profiles: int) -> Routes:
    return _as_tables(np.full(profiles, NONE), np.zeros(profiles), [], [])


def _as_tables(route_of: Ints, floor_s: Floats, routes: list[_Route], steps: list[_Step]) -> Routes:
    columns = zip(Hops(_NO_INTS, _NO_INTS, _NO_FLOATS, _NO_FLOATS), *(route.hops for route in routes), strict=True)
    source, target, sent, squares = map(np.concatenate, columns)
    step_profile, step_s = ints([step.profile for step in steps]), floats([step.seconds for step in steps])
    fastest_s = np.full(len(route_of), math.inf)
    np.minimum.at(fastest_s, step_profile, step_s)
    return Routes(
        profile_route=route_of,
        profile_floor_s=floor_s,
        route_inside=floats([route.inside for route in routes]),
        route_hops=starts([len(route.hops.source) for route in routes]),
        route_ranks=starts([route.layouts.size for route in routes]),
        hop_source=source,
        hop_target=target,
        hop_bytes=sent,
        hop_squares=squares,
        layout_rank=np.concatenate([_NO_INTS, *(route.layouts.ravel() for route in routes)]),
        profile_steps=starts(np.bincount(step_profile, minlength=len(route_of))),
        profile_fastest_s=fastest_s,
        step_s=step_s,
        step_model=ints([step.model for step in steps]),
        step_nodes=starts([len(step.gpus) for step in steps]),
        step_gpus=ints([gpus for step in steps for gpus in step.gpus]),
    )


def _layouts(profile: Profile, gang: Gang) -> Ints:
    role = next(role for role in gang.roles if GPU in role.amounts)
    if not profile.axes or role.stages:
        return _NO_INTS
    segment = role.segments[0][0] if role.segments else role.nvlink_unit or 1
    layouts = layouts_of(tuple(axis.size for axis in profile.axes), device_count(role.amounts[GPU]), segment)
    return layouts if len(layouts) > 1 else _NO_INTS


class _Pieces:
    """What a job must send once it is too large for one node or NVLink domain."""

    def __init__(self, resolved: Resolved, tree: Tree, nodes: Nodes) -> None:
        self._gpus = math.inf if resolved.load.overfull else largest_clique(tree, nodes)
        self.s_per_byte: float = tree.link_s_per_byte[: tree.node_count].min()

    def least_bytes(self, profile: Profile, gang: Gang, hops: Hops) -> float:
        """Over the busiest uplink of a node."""
        smallest = min(role.amounts[GPU] for role in gang.roles if GPU in role.amounts)
        if smallest < WHOLE or gang.gpus <= self._gpus or not len(hops.bytes):
            return 0.0
        if 2 * smallest > self._gpus * WHOLE:
            return float(np.bincount(hops.source, hops.bytes).max())
        connected = all(axis.bytes or axis.size == 1 for axis in profile.axes)
        return float(hops.bytes.min()) if connected else 0.0
