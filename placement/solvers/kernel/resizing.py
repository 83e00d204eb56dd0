"""The part of a move that shrinks and grows elastic jobs."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import chance, random_below
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.placing import lift, place
from placement.solvers.kernel.sizes import resize
from placement.solvers.kernel.state import State


@kernel
def place_largest(s: State, job: int, least: int, most: int) -> bool:
    """Places a job at the largest of these sizes that has a place, by bisection."""
    fits = least - 1
    while least <= most:
        form = min((fits + most + 1) // 2, most)
        resize(s, job, form)
        if not place(s, job):
            most = form - 1
        elif form == most:
            return True
        else:
            lift(s, job)
            fits = form
    return False


@leaf
def _steps(s: State, most: int) -> int:
    """Up to `most`, and usually few."""
    return min(most, 1 if chance(s, 0.5) else 1 + random_below(s, most))


@kernel
def shrink_some(s: State) -> None:
    """Before the touched jobs are placed."""
    for index in range(s.touched_count):
        job = s.touched[index]
        if s.job_shape[job] == NONE and s.job_form[job] > s.job_least[job] and chance(s, 0.35):
            resize(s, job, s.job_form[job] - _steps(s, s.job_form[job] - s.job_least[job]))


@kernel
def grow_some(s: State) -> bool:
    """Once every touched job has had its turn, so that growth takes only what is left. False if one lost its place."""
    first = random_below(s, s.touched_count)
    for index in range(s.touched_count):
        job = s.touched[(first + index) % s.touched_count]
        form, most = s.job_form[job], s.job_most[job]
        if s.job_shape[job] != NONE and form < most and chance(s, 0.6):
            lift(s, job)
            if not place_largest(s, job, form, most if chance(s, 0.3) else form + _steps(s, most - form)):
                return False
    return True
