"""The most goodput that a job could have, given the links that it must cross and the traffic already on them."""

from typing import cast

import numpy as np

from placement.problem.arrays import Floats, Ints
from placement.problem.assignment import NONE
from placement.problem.eligibility import ANY_MODEL
from placement.problem.jobs import PARAMETER_SERVER
from placement.problem.shapes import UNLIMITED
from placement.problem.tree import Tree
from placement.solvers.kernel.compiling import entry, kernel, leaf
from placement.solvers.kernel.counting import cached, recount
from placement.solvers.kernel.pricing import ALWAYS_BUSY, goodput_at, inside_s
from placement.solvers.kernel.sharing import share
from placement.solvers.kernel.state import State
from placement.solvers.kernel.traffic import bytes_by_connection, bytes_sent, collisions, route_of

_MOST_RAISES = 64
_MOST_HOMES = 8


class Uplinks:
    """The links as a new job finds them, and the room below each for the shape in hand."""

    slowness: Floats
    """By domain: seconds per byte, with the contention of the running jobs."""
    fastest_first: Ints
    """The domains, sorted within each level."""
    held: Ints
    """By domain: how many workers it has room for, at most."""
    roomy: Ints
    """From the start of each level: those of its domains that hold any, fastest first."""
    roomy_count: Ints
    most_held: Ints
    """By level."""
    smallest: int
    """The fewest devices that a worker has."""


def create_uplinks(tree: Tree, link_busy: Ints) -> Uplinks:
    slowness = tree.link_s_per_byte * (1 + tree.contention * link_busy / ALWAYS_BUSY)
    fields = {
        **{"slowness": slowness, "fastest_first": np.lexsort((slowness, -tree.domain_level)), "smallest": 0},
        **{name: np.zeros(len(slowness), np.int64) for name in ("held", "roomy", "roomy_count", "most_held")},
    }
    return cast(Uplinks, share(fields))


@kernel
def _measure(s: State, u: Uplinks, shape: int) -> None:
    u.smallest = UNLIMITED
    for domain in range(len(u.held)):
        u.held[domain] = 0
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        part = s.role_part[role]
        if s.part_devices[part] > 0:
            u.smallest = min(u.smallest, s.part_devices[part])
            recount(s, part, s.root)
            for domain in range(len(u.held)):
                u.held[domain] += min(cached(s, part, domain).room, s.part_count[part])
    for level in range(s.node_level + 1):
        first, found, most = s.level_first[level], 0, 0
        for place in range(first, first + s.level_size[level]):
            domain = u.roomy[first + found] = u.fastest_first[place]
            found, most = found + (u.held[domain] > 0), max(most, u.held[domain])
        u.roomy_count[level], u.most_held[level] = found, most


@kernel
def _least_bytes(s: State, u: Uplinks, job: int, below: int) -> float:
    """Over a link with `below` of the job's workers below it, but not all."""
    workers, servers = s.form_workers[s.job_form[job]], s.form_servers[s.job_form[job]]
    fewer = min(below, workers - below)
    # Both directions carry the same when the servers are shared out like the workers.
    even = servers * fewer // workers
    least = bytes_sent(s, job, fewer * u.smallest, fewer, even, 1)
    return min(least, bytes_sent(s, job, fewer * u.smallest, fewer, min(even + 1, servers), 1))


@kernel
def _split_s(s: State, u: Uplinks, job: int, home: int, level: int, delay_s: float) -> float:
    """Raises a delay until the level's domains inside `home`, none taking every worker, can take them all within it."""
    workers, first = s.form_workers[s.job_form[job]], s.level_first[level]
    if s.profile_pattern[s.job_profile[job]] == PARAMETER_SERVER:
        # Some link has a server below it, which every worker outside must reach.
        sent = bytes_sent(s, job, 0, 0, 1, 1) * max(workers - u.most_held[level], 1) / workers
        delay_s = max(delay_s, sent * u.slowness[u.fastest_first[first]])
    least = _least_bytes(s, u, job, 1)  # no piece sends less
    pieces = max(-(-workers // max(u.most_held[level], 1)), 2)
    for _ in range(_MOST_RAISES):
        taken, next_s = 0, 1e300
        for place in range(first, first + u.roomy_count[level]):
            domain = u.roomy[place]
            if taken >= workers or least * u.slowness[domain] >= next_s:
                break
            inside = s.domain_first[home] <= s.domain_first[domain] < s.domain_end[home]
            for below in range(min(u.held[domain], workers - 1) if inside else 0, 0, -1):
                sent = _least_bytes(s, u, job, below)
                seconds = sent * u.slowness[domain]
                if s.link_ports[domain] > 1 and sent > 0:
                    seconds *= collisions(sent / bytes_by_connection(s, job), s.link_ports[domain], pieces)
                if seconds <= delay_s:
                    taken += below
                    break
                next_s = min(next_s, seconds)
        if taken >= workers or next_s == 1e300:
            break
        delay_s = next_s
    return delay_s


@kernel
def _at_home_s(s: State, u: Uplinks, job: int, level: int, anywhere_s: float) -> float:
    """The least delay inside any one domain of a level. `anywhere_s` lets a job pick its links from all of them."""
    least_s, tried = 1e300, 0
    for place in range(s.level_first[level], s.level_first[level] + u.roomy_count[level]):
        if u.held[u.roomy[place]] >= s.form_workers[s.job_form[job]]:
            delay_s, tried = anywhere_s, tried + 1
            for narrower in range(level + 1, s.node_level):  # nodes are too many to go through again
                delay_s = _split_s(s, u, job, u.roomy[place], narrower, delay_s)
            if delay_s == anywhere_s or tried > _MOST_HOMES:
                return anywhere_s
            least_s = min(least_s, delay_s)
    return least_s


@leaf
def _speed(s: State, job: int, shape: int) -> float:
    """A job on one model has that model's shape, so a job that mixes them is no faster than the second fastest."""
    profile = s.job_profile[job]
    if s.shape_model[shape] != ANY_MODEL:
        return float(s.profile_speed[profile, s.shape_model[shape]])
    first = second = 0.0
    for model in range(s.profile_speed.shape[1]):
        speed = s.profile_speed[profile, model]
        first, second = max(first, speed), max(second, min(first, speed))
    return second or first


@entry
def find_ceilings(s: State, u: Uplinks, jobs: Ints, shapes: Ints, ceilings: Floats) -> None:
    """For jobs with `training`, each in a shape, and by level: the most goodput if that is the narrowest level at
    which one domain has all its workers. Where none could, the entry is left alone. Equal shapes should be adjacent."""
    for index in range(len(jobs)):
        job, shape = jobs[index], shapes[index]
        form, workers = s.job_form[job], s.form_workers[s.job_form[job]]
        may_split = workers > 1
        if may_split and (index == 0 or shape != shapes[index - 1]):
            _measure(s, u, shape)
        contends = may_split and s.profile_reserved_s[s.job_profile[job]] < 0
        # Hops may be laid out in too many ways to follow, so they have one floor for every level.
        floor_s = s.profile_floor_s[s.job_profile[job]] if contends else 0.0
        contends &= route_of(s, job) == NONE
        # Tasks without GPUs may lie on other nodes than the workers' one.
        nodes, delay_s = 1, min(inside_s(s, job, 1), inside_s(s, job, 1 + s.form_tasks[form] - workers))
        for level in range(s.node_level, s.form_within[form] - 1, -1):
            if not may_split or u.most_held[level] >= workers:
                home_s = _at_home_s(s, u, job, level, delay_s) if contends and level < s.node_level else delay_s
                ceilings[index, level] = goodput_at(s, job, _speed(s, job, shape), nodes, max(home_s, floor_s))
            if may_split and level > s.form_within[form]:
                nodes = max(-(-workers // max(u.most_held[s.node_level], 1)), 2)
                delay_s = _split_s(s, u, job, s.root, level, delay_s) if contends else inside_s(s, job, nodes)
