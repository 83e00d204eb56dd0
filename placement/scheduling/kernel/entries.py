"""What Python calls. Each entry links its own copy of the solver's placing code, so there is one."""

from placement.problem.arrays import Bools, Ints
from placement.problem.assignment import NONE
from placement.scheduling.kernel.clock import NEVER, Clock
from placement.scheduling.kernel.dispatching import dispatch, reallocate
from placement.scheduling.kernel.passing import commit, elapse, log_is_full, rewind
from placement.scheduling.kernel.running import resume, start, start_as_named, stop
from placement.solvers.kernel.compiling import entry, kernel
from placement.solvers.kernel.filling import open_everything
from placement.solvers.kernel.state import State

START, START_AS_NAMED, RESUME, STOP, REWIND, REOPEN, DISPATCH, COMMIT, ELAPSE, PLAY, REALLOCATE = range(11)
_WORK_PER_CALL = 2_000_000


@entry
def act(s: State, c: Clock, action: int, jobs: Ints, choices: Ints, done: Bools, until_s: float) -> bool:
    """The actions up to `STOP` apply to `jobs`, and the others to the clock."""
    if action > STOP:
        return _tick(s, c, action, until_s)
    _to_each(s, c, action, jobs, choices, done)
    return True


@kernel
def _to_each(s: State, c: Clock, action: int, jobs: Ints, choices: Ints, done: Bools) -> None:
    """Does the same to each job that it can. `choices` has sizes to `START` at, or variants to `START_AS_NAMED`."""
    for index, job in enumerate(jobs):
        waits = c.job_variant[job] == NONE
        if action == STOP:
            done[index] = not waits
            if not waits:
                stop(s, c, job)
        elif not waits:
            done[index] = False
        elif action == START:
            done[index] = start(s, c, job, choices[index])
        else:
            done[index] = resume(s, c, job) if action == RESUME else start_as_named(s, c, job, choices[index])


@kernel
def _tick(s: State, c: Clock, action: int, until_s: float) -> bool:
    """False once the schedule is over. `PLAY` dispatches one moment after another, for a few milliseconds."""
    if action == REWIND:
        rewind(s, c)
    elif action == REOPEN:
        open_everything(s, False)
    elif action == REALLOCATE:
        reallocate(s, c)
    limit = s.work + _WORK_PER_CALL
    while True:
        if action in (DISPATCH, PLAY):
            dispatch(s, c)
        if action in (COMMIT, PLAY):
            commit(s, c)
        if action in (ELAPSE, PLAY) and not elapse(s, c, NEVER if action == PLAY else until_s):
            return False
        s.work += c.active_count
        if action != PLAY or s.work > limit or log_is_full(c):
            return True
