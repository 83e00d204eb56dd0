"""AFS-L's shares: each further step in size goes to the job that wins by pairwise comparison.

The comparison is not transitive, so a heap will not do. A knock-out tournament finds any job that beats all others, as
the paper's scan does, and only the last winner's matches are played again.
"""

from placement.problem.arrays import Floats, Ints
from placement.problem.assignment import NONE
from placement.scheduling.kernel.clock import Clock
from placement.scheduling.kernel.sizing import LEAST_GPUS, SLACK
from placement.solvers.kernel.compiling import entry, kernel, leaf

_CLEARLY = 1 + 1e-9


class Contest:
    """Arrays are by place in `jobs`."""

    jobs: Ints
    left: Floats
    size: Ints
    rate: Floats
    next_size: Ints
    gain: Floats
    """In rate, for each GPU of the step to `next_size`."""
    winner: Ints
    """By match. Match m is between the winners of 2m and 2m + 1, and the second half of the array has the entrants."""


@leaf
def _gpus(c: Clock, size: int) -> float:
    return 0.0 if size == NONE else float(c.size_gpus[size])


@kernel
def _enter(c: Clock, t: Contest, count: int, place: int, room: float) -> None:
    """With its steepest step that fits, which for a concave curve is the next size."""
    job, size = t.jobs[place], t.size[place]
    t.rate[place], t.gain[place] = 0.0 if size == NONE else c.size_rate[size], 0.0
    for larger in range(c.job_sizes[job] if size == NONE else size + 1, c.job_sizes[job + 1]):
        more = c.size_gpus[larger] - _gpus(c, size)
        if more > room + SLACK:
            break
        gain = (c.size_rate[larger] - t.rate[place]) / max(more, LEAST_GPUS)
        if gain > t.gain[place] * _CLEARLY:
            t.gain[place], t.next_size[place] = gain, larger
    t.winner[count + place] = place if t.gain[place] > 0 else NONE


@leaf
def _match(t: Contest, match: int) -> int:
    a, b = t.winner[2 * match], t.winner[2 * match + 1]
    if a == NONE or b == NONE:
        return int(b if a == NONE else a)
    a, b = min(a, b), max(a, b)
    if t.rate[a] == 0 and t.rate[b] == 0:
        return int(b if t.left[b] * t.gain[a] < t.left[a] * t.gain[b] else a)
    if t.left[b] * t.rate[a] < t.left[a] * t.rate[b]:
        a, b = b, a
    # Job a would finish first.
    return int(b if t.gain[b] / (t.rate[b] + t.gain[b]) > t.gain[a] / t.rate[a] * _CLEARLY else a)


@entry
def hand_out(c: Clock, t: Contest, count: int) -> None:
    """Raises each `size` from the least that the job must keep."""
    room = c.pool_gpus
    for place in range(count):
        room -= _gpus(c, t.size[place])
    for place in range(count):
        _enter(c, t, count, place, room)
    for match in range(count - 1, 0, -1):
        t.winner[match] = _match(t, match)
    while count > 0 and room > SLACK and t.winner[1] != NONE:
        place = t.winner[1]
        more = c.size_gpus[t.next_size[place]] - _gpus(c, t.size[place])
        if more <= room + SLACK:
            t.size[place], room = t.next_size[place], room - more
        _enter(c, t, count, place, room)
        match = (count + place) // 2
        while match > 0:
            t.winner[match], match = _match(t, match), match // 2
