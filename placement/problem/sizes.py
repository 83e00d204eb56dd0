"""The sizes of elastic jobs. Each is a form of its own, and a job's are consecutive, from the least."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from placement.models.resizing import elastic_jobs, resized
from placement.models.resolved import Gang, Resolved
from placement.problem.arrays import Bools, Ints, ints, starts


@dataclass(frozen=True)
class Sizing:
    """Which forms there are, given classes of jobs that ask for the same."""

    example: Ints
    """By form: a job that has it."""
    gangs: list[Gang]
    """By form: its gang at its size."""
    least: Ints
    most: Ints
    """By job: its first form and its last."""


def _may_grow(resolved: Resolved) -> bool:
    """Under `cost`, extra workers would bring nothing."""
    return resolved.growing and resolved.request.options.objective != "cost"


def sized_jobs(resolved: Resolved) -> Bools:
    """By job: whether the solvers choose its size."""
    sized = np.zeros(len(resolved.gang_of), np.bool_)
    if _may_grow(resolved):
        sized[[index for index in elastic_jobs(resolved) if index not in resolved.load.nodes]] = True
    sized[list(resolved.load.resizing)] = True
    return sized


def lending(resolved: Resolved, lenders: Container[int]) -> Resolved:
    """With each running elastic job's size in play: down to its `count` for `lenders`, and up for all."""
    floors = {}
    for index in elastic_jobs(resolved):
        gang = resolved.gangs[resolved.gang_of[index]]
        floor = gang.counts[0] if index in lenders else gang.roles[-1].count
        if index in resolved.load.nodes and floor < _ceiling(resolved, gang, gang.roles[-1].count):
            floors[index] = floor
    return resized(resolved, floors)


def _ceiling(resolved: Resolved, gang: Gang, present: int) -> int:
    return gang.counts[-1] if _may_grow(resolved) else present


def _sizes(resolved: Resolved, gang: Gang) -> list[Gang]:
    least = gang.roles[-1].count
    most = _ceiling(resolved, gang, gang.lent.stop if gang.lent else least)
    return [gang.resized(count) for count in gang.counts if least <= count <= most]


def compile_sizing(resolved: Resolved, sized: Bools, example: Ints, class_of: Ints) -> Sizing:
    gangs = [resolved.gangs[resolved.gang_of[job]] for job in example.tolist()]
    if not sized.any():
        return Sizing(example, gangs, class_of, class_of)
    sizes = [
        _sizes(resolved, gang) if is_sized else [gang]
        for gang, is_sized in zip(gangs, sized[example].tolist(), strict=True)
    ]
    first = starts([len(each) for each in sizes])
    flat = [gang for each in sizes for gang in each]
    return Sizing(ints(np.repeat(example, np.diff(first))), flat, first[class_of], first[class_of + 1] - 1)
