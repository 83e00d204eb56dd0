"""Which running jobs must leave for a part's tasks to fit on a node or in a budget, and at what price."""

from placement.problem.assignment import NONE
from placement.problem.markers import COMPANION
from placement.solvers.kernel.basics import sort_by, uniform
from placement.solvers.kernel.budgets import charged
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import release, slots, take
from placement.solvers.kernel.hindering import home_shape, is_opposed
from placement.solvers.kernel.homes import is_home
from placement.solvers.kernel.marking import cell_of, marks_against
from placement.solvers.kernel.state import State

# The bits of `State.displacing`.
MOVING, EVICTING = 1, 2
_MOVE_TOLL = 1e-3
"""Per GPU, where evicting a typical GPU of the lowest rank costs 1."""
_PAYERS_COMPARED = 32


@leaf
def _may_evict(s: State, victim: int) -> bool:
    entitled = s.job_rank[victim] < s.displacer_rank and s.job_size[victim] <= s.displacer_cap
    return bool(s.displacing & EVICTING and s.job_evictable[victim] and entitled)


@leaf
def _toll(s: State, victim: int) -> float:
    """Negative if the job may not be displaced."""
    if s.displacing & MOVING and s.job_movable[victim] and (s.displacing == MOVING or not s.job_evictable[victim]):
        return float(_MOVE_TOLL * s.job_size[victim])
    return float(s.job_toll[victim]) if _may_evict(s, victim) else -1.0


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


@kernel
def list_barring(s: State, tie: int, node: int) -> int:
    """Puts in `victims` the tasks of displaceable jobs that bar a node's domain by a tie, and returns how many."""
    domain, found = s.domain_of[node, s.marker_level[s.tie_marker[tie]]], 0
    for each in range(s.domain_first[domain], s.domain_end[domain]):
        task = s.node_head[each]
        while task != NONE:
            victim = s.task_job[task]
            if is_home(s, victim) and _toll(s, victim) >= 0 and is_opposed(s, tie, s.part_ties[s.task_part[task]]):
                s.victims[found] = task
                found += 1
            task = s.task_next[task]
            s.work += 1
    return found


@kernel
def toll_for_bars(s: State, part: int, node: int, room: int) -> float:
    """For each of the `room` tasks that a barred node would hold. Negative if displacing cannot lift every bar."""
    toll = 0.0
    for tie in range(s.ties_start[s.part_ties[part]], s.ties_start[s.part_ties[part] + 1]):
        against, cell = marks_against(s, part, tie, node, False), cell_of(s, tie, node)
        if against == 0:
            continue
        if s.tie_stance[tie] == COMPANION:
            return -1.0
        if s.cell_stamp[cell] != s.clock * len(s.part_count) + part:
            s.cell_stamp[cell], found = s.clock * len(s.part_count) + part, list_barring(s, tie, node)
            s.cell_toll[cell] = 0.0 if found == against else -1.0
            for index in range(found if found == against else 0):
                s.cell_toll[cell] += _share_of_toll(s, s.victims[index])
        if s.cell_toll[cell] < 0:
            return -1.0
        domain = cell - s.marker_offset[s.tie_marker[tie]]
        toll += s.cell_toll[cell] / min(s.part_count[part], room * (s.domain_end[domain] - s.domain_first[domain]))
    return toll


@kernel
def could_afford(s: State, shape: int) -> bool:
    """Whether evictions could leave enough of every budget."""
    for charge in range(s.shape_charges[shape], s.shape_charges[shape + 1]):
        budget = s.charge_budget[charge]
        short, index = s.charge_amount[charge] - s.budget_left[budget], s.payer_start[budget]
        while short > 0 and s.displacing & EVICTING and index < s.payer_start[budget + 1]:
            if is_home(s, s.payers[index]) and _may_evict(s, s.payers[index]):
                short -= charged(s, home_shape(s, s.payers[index]), budget)
            index += 1
            s.work += 1
        if short > 0:
            return False
    return True


@kernel
def choose_payer(s: State, budget: int, short: int) -> int:
    """The job whose eviction does most for its toll towards an amount that a budget is short of, or `NONE`."""
    best, least, compared = NONE, 1e300, 0
    for index in range(s.payer_start[budget], s.payer_start[budget + 1]):
        payer = s.payers[index]
        s.work += 1
        if is_home(s, payer) and _may_evict(s, payer):
            noise = 1 + 4 * s.noise * uniform(s) if s.noise > 0 else 1.0
            key = noise * s.job_toll[payer] / min(charged(s, home_shape(s, payer), budget), short)
            if key < least:
                best, least = payer, key
            compared += 1
            if compared == _PAYERS_COMPARED:
                break
    return best
