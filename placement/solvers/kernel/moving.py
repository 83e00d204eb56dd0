"""One ruin-and-recreate move: make it, price it, undo it."""

from placement.problem.assignment import NONE
from placement.problem.shapes import UNLIMITED
from placement.solvers.kernel.basics import chance, random_below, sort_by, uniform
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.displacing import displace
from placement.solvers.kernel.homes import add_leavers, is_changeable, is_home, list_newcomers, move_is_lawful
from placement.solvers.kernel.placing import go_home, ideal_value, lift, place, put
from placement.solvers.kernel.pricing import attach, detach, reprice, value_of
from placement.solvers.kernel.resizing import grow_some, place_largest, shrink_some
from placement.solvers.kernel.ruining import begin_move, force_in, free_budgets, ruin_around, touch
from placement.solvers.kernel.shifting import shift_task
from placement.solvers.kernel.state import State
from placement.solvers.kernel.victims import EVICTING, MOVING

# What a stage of the search improves, in the order in which answers are compared.
ADMISSION, SENIORITY, GOODPUT_STAGE, COST_STAGE, TIDINESS = range(5)


@leaf
def _shortfall(s: State, job: int) -> float:
    """How much a placed job might gain, in the stage's terms."""
    if s.stage == GOODPUT_STAGE:
        ideal = ideal_value(s, job, s.node_model[s.task_node[s.task_start[job]]])
        return ideal - value_of(s, job, s.job_goodput[job])
    if s.stage == TIDINESS:
        return float(s.job_spread[job] / s.form_tasks[s.job_form[job]])
    return float(s.node_wholeness[s.task_node[s.task_start[job]]])


@kernel
def _draw_placed(s: State) -> int:
    best = s.queue[random_below(s, s.placed_count)]
    for _ in range(random_below(s, 3)):
        job = s.queue[random_below(s, s.placed_count)]
        if _shortfall(s, job) > _shortfall(s, best):
            best = job
    return int(best)


@kernel
def _draw_waiting(s: State) -> int:
    waiting = s.queue_length - s.placed_count
    best = s.queue[s.placed_count + random_below(s, waiting)]
    for _ in range(2):
        job = s.queue[s.placed_count + random_below(s, waiting)]
        if s.stage == ADMISSION:
            better = s.job_tier[job] > s.job_tier[best]
        else:
            better = s.job_waited[job] * s.job_admitted[best] > s.job_waited[best] * s.job_admitted[job]
        if better:
            best = job
    return int(best)


@leaf
def _stake(s: State, job: int) -> float:
    """How much the stage's own term hangs on a job's getting a good place."""
    profile = s.job_profile[job]
    if s.stage == SENIORITY:
        return float(s.job_waited[job] / s.job_admitted[job])
    if s.stage == GOODPUT_STAGE and profile >= 0:
        return float(s.job_admitted[job] * s.profile_bytes[profile] / s.profile_compute_s[profile] * 1e-9)
    return float(s.job_admitted[job])


@kernel
def _order_touched(s: State) -> None:
    """By tier, then at random, by the size of a task, of the job or of its stake, with noise."""
    rule, noise = uniform(s), 0.4 * uniform(s) + 1e-6
    for index in range(s.touched_count):
        job = s.touched[index]
        if rule < 0.25:
            urgency = 1.0
        elif rule < 0.4:
            urgency = s.job_admitted[job] / s.form_tasks[s.job_form[job]]
        else:
            urgency = s.job_admitted[job] if rule < 0.6 else _stake(s, job)
        s.touched_key[index] = s.job_tier[job] + 1 / (2 + urgency * (1 + noise * uniform(s)))
    sort_by(s.touched_key, s.touched, s.touched_count)


@kernel
def _draw_absent(s: State) -> int:
    """A job that was evicted or moved, if a few draws find one."""
    for _ in range(32):
        job = s.queue[random_below(s, s.queue_length)]
        if is_changeable(s, job) and not is_home(s, job):
            return int(job)
    return NONE


@kernel
def _touch_leavers(s: State) -> None:
    """Jobs that had left the nodes which the move frees get their chance to return."""
    s.listing += 1
    count = 0
    for index in range(s.touched_count):
        if s.before_shape[s.touched[index]] != NONE:
            count = add_leavers(s, s.touched[index], True, count)
    for index in range(count):
        touch(s, s.listed[index])


@kernel
def _recreate(s: State) -> bool:
    """Places the touched jobs in order. After the admission stage, gives up once the move must lose admission."""
    spare = 1e300 if s.stage == ADMISSION or s.changing else 1e-9
    homes_first = s.changing and not s.wandering and chance(s, 0.7)
    for index in range(s.touched_count):
        job = s.touched[index]
        if s.before_shape[job] == NONE:
            spare += s.job_admitted[job]
        if homes_first and is_changeable(s, job) and s.job_shape[job] == NONE:
            go_home(s, job)
    index = 0
    while index < s.touched_count:  # victims join the list
        job = s.touched[index]
        index += 1
        if s.job_shape[job] != NONE or place(s, job) or place_largest(s, job, s.job_least[job], s.job_form[job] - 1):
            continue
        may_displace = s.changing and not is_changeable(s, job) and (s.before_shape[job] != NONE or chance(s, 0.3))
        if may_displace and displace(s, job, 1 + random_below(s, MOVING | EVICTING) if s.any_movable else EVICTING):
            continue
        spare -= s.job_admitted[job]
        if spare < 0:
            return False
    for index in range(s.touched_count if s.changing else 0):
        if is_changeable(s, s.touched[index]) and s.job_shape[s.touched[index]] == NONE:
            place(s, s.touched[index])
    return not s.changing or move_is_lawful(s)


@kernel
def make_move(s: State) -> bool:
    """Changes the placement, leaving the links alone. False if the move is to be undone.

    The constants here and in `ruining` were tuned together on the benchmark families.
    """
    begin_move(s)
    if s.placed_count > 0 and chance(s, s.shifting):
        shifted = shift_task(s, _draw_placed(s))
        if shifted and s.changing:
            _touch_leavers(s)
            return _recreate(s)
        return shifted
    s.thrifty = s.stage >= COST_STAGE and s.paying and chance(s, 0.9)
    s.outlook = UNLIMITED if s.thrifty and chance(s, 0.5) else 0
    s.noise = 0.5 * uniform(s) if chance(s, 0.25) else 0.0
    s.scatter = chance(s, 0.03)
    s.wandering = s.move_price > 0 and s.stage > SENIORITY and chance(s, 0.3)

    waiting = s.queue_length - s.placed_count
    seed = _draw_absent(s) if s.changing and chance(s, 0.5) else NONE
    if seed != NONE:
        touch(s, seed)
        for index in range(list_newcomers(s, seed)):
            touch(s, s.listed[index])
        go_home(s, seed)
    else:
        seeking = waiting > 0 and (s.placed_count == 0 or chance(s, 0.6 if s.stage <= SENIORITY else 0.25))
        seed = _draw_waiting(s) if seeking else _draw_placed(s)
        touch(s, seed)
        if len(s.budget_left) > 0:
            free_budgets(s, seed)
        if chance(s, 0.55) and not force_in(s, seed):
            return False
    ruin_around(s, seed)
    for _ in range(min(waiting, random_below(s, 5))):
        touch(s, _draw_waiting(s))
    if s.changing:
        _touch_leavers(s)
    _order_touched(s)
    if s.growing:
        shrink_some(s)
    return _recreate(s) and (not s.growing or grow_some(s))


@kernel
def keep_changed(s: State) -> None:
    """Drops from the move the jobs that ended where they began."""
    kept = 0
    for index in range(s.touched_count):
        job = s.touched[index]
        changed = s.job_shape[job] != s.before_shape[job]
        if not changed and s.job_shape[job] != NONE:
            for task in range(s.task_start[job], s.task_start[job + 1]):
                changed |= s.task_node[task] != s.before_node[task] or s.task_device[task] != s.before_device[task]
        s.touched[kept] = job
        kept += changed
    s.touched_count = kept


@kernel
def price_move(s: State) -> None:
    """Brings the links in line with where the touched jobs are now."""
    for index in range(s.touched_count):
        job = s.touched[index]
        detach(s, job)
        if s.job_shape[job] != NONE:
            attach(s, job)
    reprice(s)


@kernel
def undo_move(s: State) -> None:
    for index in range(s.touched_count):
        if s.job_shape[s.touched[index]] != NONE:
            lift(s, s.touched[index])
    for index in range(s.touched_count):
        job = s.touched[index]
        if s.before_shape[job] != NONE:
            for task in range(s.task_start[job], s.task_start[job + 1]):
                s.task_node[task], s.task_device[task] = s.before_node[task], s.before_device[task]
            put(s, job, s.before_shape[job])
