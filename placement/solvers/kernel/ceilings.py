"""The most goodput that a job could have, given the links that it must cross and the traffic already on them."""

from placement.problem.arrays import Floats, Ints
from placement.problem.eligibility import ANY_MODEL
from placement.problem.jobs import PARAMETER_SERVER, RING
from placement.problem.shapes import UNLIMITED
from placement.solvers.kernel.compiling import entry, kernel, leaf
from placement.solvers.kernel.counting import cached, recount
from placement.solvers.kernel.pricing import inside_s
from placement.solvers.kernel.state import State
from placement.solvers.kernel.traffic import bytes_sent

# What `_measure` finds at each level.
MEASURES = 4
_MOST, _ROOMY, _FASTEST, _NEEDED = range(MEASURES)


@kernel
def _measure(s: State, shape: int, by_slowness: Ints, slowness: Floats, held: Ints, measures: Floats) -> int:
    """By level: the most devices that a domain holds, the domains that hold any, the fastest of their links, and the
    slowest that a split job needs if it takes the fastest first. Returns the fewest devices of any worker."""
    devices, smallest = s.form_devices[s.shape_form[shape]], UNLIMITED
    for domain in range(len(held)):
        held[domain] = 0
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        part = s.role_part[role]
        if s.part_devices[part] > 0:
            smallest = min(smallest, s.part_devices[part])
            recount(s, part, s.root)
            for domain in range(len(held)):
                held[domain] += min(cached(s, part, domain).room, s.part_count[part]) * s.part_devices[part]
    for level in range(s.node_level + 1):
        most = roomy = total = 0
        for place in range(s.level_first[level], s.level_first[level] + s.level_size[level]):
            domain = by_slowness[place]
            if held[domain] > 0:
                if roomy == 0:
                    measures[level, _FASTEST] = slowness[domain]
                if roomy < 2 or total < devices:
                    measures[level, _NEEDED] = slowness[domain]
                most, roomy, total = max(most, held[domain]), roomy + 1, total + held[domain]
        measures[level, _MOST], measures[level, _ROOMY] = most, roomy
    return smallest


@leaf
def _split_s(s: State, job: int, smallest: int, level: int, fastest_of_all: float, measures: Floats) -> float:
    """The least time on the slowest of a level's links, when the job's workers are in several of its domains."""
    form, pattern = s.job_form[job], s.profile_pattern[s.job_profile[job]]
    most = min(int(measures[level, _MOST]), s.form_devices[form] - smallest)
    if pattern == PARAMETER_SERVER:
        workers, servers = s.form_workers[form], s.form_servers[form]
        # A link with w workers below it carries at least w(W − w)P/W pairs; one with a server, every worker outside.
        beside_worker = servers - servers // workers
        beside_server = workers - min(most // smallest, workers - 1)
        pair = bytes_sent(s, job, 1, 1, 0, 1) / servers
        return float(pair * max(beside_worker * measures[level, _NEEDED], beside_server * fastest_of_all))
    least = bytes_sent(s, job, smallest, 0, 0, 1) * measures[level, _NEEDED]
    if pattern == RING:
        return float(least)
    # The largest piece is between an even share and `most`, and an all-to-all's bytes are concave in its size.
    even = min(-(-s.form_devices[form] // int(measures[level, _ROOMY])), most)
    largest = min(bytes_sent(s, job, even, 0, 0, 1), bytes_sent(s, job, most, 0, 0, 1))
    return float(max(least, largest * measures[level, _FASTEST]))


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
def find_ceilings(
    s: State, jobs: Ints, shapes: Ints, by_slowness: Ints, slowness: Floats, held: Ints, measures: Floats, out: Floats
) -> None:
    """For jobs with `training`, each in a shape, and by level: the most goodput if that is the narrowest level at
    which one domain has all its workers. Where none could, `out` is left alone. Equal shapes should be adjacent.

    `held` and `measures` are scratch.
    """
    smallest = 0
    for index in range(len(jobs)):
        job, shape = jobs[index], shapes[index]
        form, compute_s = s.job_form[job], s.profile_compute_s[s.job_profile[job]]
        may_split = s.form_workers[form] > 1
        if may_split and (index == 0 or shape != shapes[index - 1]):
            smallest = _measure(s, shape, by_slowness, slowness, held, measures)
        delay_s = inside_s(s, job)
        for level in range(s.node_level, s.form_within[form] - 1, -1):
            if not may_split or measures[level, _MOST] >= s.form_devices[form]:
                out[index, level] = s.job_worth[job] * compute_s / (compute_s / _speed(s, job, shape) + delay_s)
            if may_split and measures[level, _ROOMY] > 1:
                fastest = slowness[by_slowness[s.level_first[level]]]
                delay_s = max(delay_s, _split_s(s, job, smallest, level, fastest, measures))
