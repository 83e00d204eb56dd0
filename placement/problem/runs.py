"""Splits a gang into the runs of ranks that are to be placed. Without held ranks, each role is one run."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from placement.models.resolved import LOST, Gang, RoleNeeds
from placement.problem.assignment import NONE
from placement.problem.tree import Tree


class Run(NamedTuple):
    """Consecutive ranks of one role that obey the same rules."""

    needs: RoleNeeds
    offset: int
    """Where it begins among its job's tasks."""
    nodes: range
    """Those in every domain that held ranks tie it to."""
    before: int = NONE
    after: int = NONE
    """The nodes of its role's nearest held ranks, read as a circle."""
    only: bytes = b""
    """By node, where held ranks ask more than `nodes` can say: whether it may be used."""


def runs_of(gang: Gang, tree: Tree) -> list[Run]:
    runs: list[Run] = []
    offset, home = 0, range(tree.node_count)
    if gang.holds and gang.within is not None:
        home = _domain(tree, gang.within, max(max(role.held, default=LOST) for role in gang.roles))
    for role in gang.roles:
        if not gang.holds or all(node == LOST for node in role.held):
            runs.append(Run(role, offset, home))
        elif _only_grows(role):
            if extra := max(role.count - len(role.held), 0):
                before, after = tree.position.item(role.held[-1]), tree.position.item(role.held[0])
                runs.append(Run(replace(role, count=extra), offset + len(role.held), home, before, after))
        else:
            runs += _open_runs(role, offset, home, tree)
        offset += role.count
    return runs


def _only_grows(role: RoleNeeds) -> bool:
    """Whether the open ranks all follow the held ones, untied to them. That spares each size a look at every rank."""
    tied = role.nvlink_unit or role.stages or any(len(role.held) % size for size, _ in role.segments)
    return not tied and LOST not in role.held


def retaken(gang: Gang, tree: Tree) -> Run | None:
    """The extra workers that a running job keeps at this size. They take their own nodes again."""
    role = gang.roles[-1]
    if not gang.lent or role.count == gang.lent.start:
        return None
    needs = replace(
        role, count=min(role.count, gang.lent.stop) - gang.lent.start, segments=[], max_per={}, nvlink_unit=0
    )
    return Run(needs, sum(each.count for each in gang.roles[:-1]) + gang.lent.start, range(tree.node_count))


def _domain(tree: Tree, fleet_level: int, fleet_node: int) -> range:
    domain = tree.domain_of[tree.position[fleet_node], fleet_level + 1]
    return range(tree.domain_first[domain], tree.domain_end[domain])


def _open_runs(role: RoleNeeds, offset: int, home: range, tree: Tree) -> Iterator[Run]:
    held = role.held_nodes()
    # By rank: the nodes left to it, and how many of its segments, from the largest, have a held rank.
    rules = [(home, 0)] * role.count
    for depth, (size, level) in enumerate(role.segments, start=1):
        for first in range(0, min(role.count, len(role.held)), size):
            if domains := {_domain(tree, level, node) for node in held[first : first + size] if node != LOST}:
                nodes = rules[first][0]
                # A segment that is split already asks nothing more.
                if len(domains) == 1:
                    (domain,) = domains
                    nodes = range(max(nodes.start, domain.start), min(nodes.stop, domain.stop))
                rules[first : first + size] = [(nodes, depth)] * size

    kept = [node for node in held if node != LOST]
    passed = end = 0
    ties = _ties(role, held, tree)
    for (is_open, (nodes, depth), tie), run in groupby(zip(map(LOST.__eq__, held), rules, ties, strict=True)):
        first, end = end, end + len(list(run))
        if not is_open:
            passed += end - first
            continue
        needs = replace(role, count=end - first, segments=role.segments[depth:], stages=None)
        if tie is not None:
            needs = replace(needs, nvlink_unit=0)
        before, after = tree.position.item(kept[passed - 1]), tree.position.item(kept[passed % len(kept)])
        yield Run(needs, offset + first, nodes, before, after, _open_to(role, tie, tree))


def _ties(role: RoleNeeds, held: list[int], tree: Tree) -> list[frozenset[int] | None]:
    """By rank: the cliques of the held ranks of its run, or the domains of its held neighbouring stages."""
    ties: list[frozenset[int] | None] = [None] * role.count
    unit, stages = role.nvlink_unit, role.stages
    for first in range(0, role.count, unit) if unit else ():
        if hosts := [node for node in held[first : first + unit] if node != LOST]:
            ties[first : first + unit] = [frozenset(tree.node_clique[tree.position[hosts]].tolist())] * unit
    for rank, node in enumerate(held if stages else ()):
        if stages and node == LOST:
            hosts = [host for step in (-1, 1) if (host := held[stages.neighbour(rank, step)]) != LOST]
            ties[rank] = frozenset(tree.domain_of[tree.position[hosts], stages.level + 1].tolist())
    return ties


def _open_to(role: RoleNeeds, tie: frozenset[int] | None, tree: Tree) -> bytes:
    if tie and role.stages:
        return np.isin(tree.domain_of[:, role.stages.level + 1], list(tie), invert=True).tobytes()
    # A run that is split already asks nothing more.
    return np.isin(tree.node_clique, list(tie)).tobytes() if tie and len(tie) == 1 else b""
