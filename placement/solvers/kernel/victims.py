"""Which running jobs must leave a node for a part's tasks to fit there, and at what price."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import sort_by, uniform
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import release, slots, take
from placement.solvers.kernel.homes import is_home
from placement.solvers.kernel.state import State

# The bits of `State.displacing`.
MOVING, EVICTING = 1, 2
_MOVE_TOLL = 1e-3
"""Per GPU, where evicting a typical GPU of the lowest rank costs 1."""


@leaf
def _toll(s: State, victim: int) -> float:
    """Negative if the job may not be displaced."""
    if s.displacing & MOVING and s.job_movable[victim] and (s.displacing == MOVING or not s.job_evictable[victim]):
        return float(_MOVE_TOLL * s.job_size[victim])
    entitled = s.job_rank[victim] < s.displacer_rank and s.job_size[victim] <= s.displacer_cap
    return float(s.job_toll[victim]) if s.displacing & EVICTING and s.job_evictable[victim] and entitled else -1.0


@leaf
def _share_of_toll(s: State, task: int) -> float:
    """A victim's toll is spread over as many of its tasks as the displacer could make use of."""
    victim = s.task_job[task]
    useful = s.displacer_size / max(s.part_devices[s.task_part[task]], 1)
    return _toll(s, victim) / float(min(s.form_tasks[s.job_form[victim]], max(useful, 1.0)))


@kernel
def choose_victims(s: State, part: int, node: int, wanted: int) -> tuple[int, int, float]:
    """The room that a node could have for up to `wanted` tasks, the tasks in `victims` that must go, and their toll."""
    room, found, task = slots(s, part, node, wanted), 0, s.node_head[node]
    while task != NONE and room < wanted:
        if is_home(s, s.task_job[task]) and _toll(s, s.task_job[task]) >= 0:
            noise = 1 + 4 * s.noise * uniform(s) if s.noise > 0 else 1.0
            per_gpu = _share_of_toll(s, task) / max(s.part_devices[s.task_part[task]], 0.5)
            s.victims[found], s.victim_key[found] = task, per_gpu * noise
            found += 1
        task = s.task_next[task]
    sort_by(s.victim_key, s.victims, found)

    # The cheapest leave until there is room, and then the dearest that can come back do.
    released = 0
    while released < found and room < wanted:
        release(s, s.task_part[s.victims[released]], s.victims[released])
        room, released = slots(s, part, node, wanted), released + 1
    for index in range(released - 1, -1, -1):
        task = s.victims[index]
        take(s, s.task_part[task], task)
        if slots(s, part, node, wanted) < room:
            release(s, s.task_part[task], task)
        else:
            s.victims[index] = NONE
    leaving, toll = 0, 0.0
    for index in range(released):
        task = s.victims[index]
        if task != NONE:
            take(s, s.task_part[task], task)
            s.victims[leaving] = task
            leaving, toll = leaving + 1, toll + _share_of_toll(s, task)
    s.work += 4 * found
    return room, leaving, toll
