"""The first half of a move: open a few patches of the cluster, and lift jobs off them."""

from placement.problem.assignment import NONE
from placement.problem.nodes import GPUS
from placement.solvers.kernel.basics import chance, random_below, uniform
from placement.solvers.kernel.budgets import affords, stands_in_way
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import is_eligible
from placement.solvers.kernel.placing import lift, place
from placement.solvers.kernel.sizes import resize
from placement.solvers.kernel.state import State

_LARGEST_PATCH = 48
_WHOLE_NODE = 64
_DRAWS_FOR_BUDGET = 256


@leaf
def begin_touching(s: State) -> None:
    """Begins a change that can be undone, leaving the view as it is."""
    s.move += 1
    s.opened_count = s.touched_count = 0


@leaf
def begin_move(s: State) -> None:
    begin_touching(s)
    s.clock += 1
    s.gpuless = s.changing  # a full node has room for a job that may displace others
    s.vertex_move[s.root], s.view_child[s.root], s.version[s.root] = s.move, NONE, s.clock


@kernel
def _show(s: State, node: int) -> None:
    """Adds a node to the view, with its ancestors."""
    if s.vertex_move[node] == s.move:
        return
    s.clock += 1
    s.vertex_move[node], s.version[node] = s.move, s.clock
    vertex, joined = node, False
    while vertex != s.root:
        parent = s.parent[vertex]
        if not joined:
            joined = s.vertex_move[parent] == s.move
            s.view_sibling[vertex] = s.view_child[parent] if joined else NONE
            s.view_child[parent], s.vertex_move[parent] = vertex, s.move
        s.version[parent] = s.clock
        vertex = parent


@leaf
def open_node(s: State, node: int) -> None:
    """Lets the move lift jobs off a node and place jobs on it."""
    if s.node_move[node] != s.move:
        s.node_move[node], s.opened[s.opened_count] = s.move, node
        s.opened_count += 1
        if s.node_whole_gpus[node] > 0 or s.node_remainders[node] > 0 or s.gpuless:
            _show(s, node)


@kernel
def open_patch(s: State, node: int, wide: bool) -> None:
    """Opens a node; if `wide`, the rest of its parent too, unless that is crowded."""
    parent = s.parent[node]
    if wide and s.domain_end[parent] - s.domain_first[parent] <= _LARGEST_PATCH:
        for sibling in range(s.domain_first[parent], s.domain_end[parent]):
            open_node(s, sibling)
    else:
        open_node(s, node)


@kernel
def _eligible_node(s: State, part: int, scope: int) -> int:
    """A random node in `scope` that the part may use, if there is one."""
    first, size = s.domain_first[scope], s.domain_end[scope] - s.domain_first[scope]
    node = first + random_below(s, size)
    for attempt in range(size + 8):
        if is_eligible(s, part, node):
            break
        # Draw again at first; where eligible nodes are rare, walk to the next.
        node = first + (random_below(s, size) if attempt < 8 else (node + 1 - first) % size)
    return int(node)


@kernel
def _roomy_node(s: State, part: int, scope: int, level: int, clearing: bool) -> int:
    """Of a few eligible nodes in `scope`, the one whose domain at `level` has the most room, or could be cleared to."""
    best, most = NONE, -1.0
    for _ in range(1 << random_below(s, 4)):
        node = _eligible_node(s, part, scope)
        domain = s.domain_of[node, level]
        room = s.node_wholeness[node] if level == s.node_level else float(s.domain_whole_gpus[domain])
        if clearing:
            room = float(s.domain_start_gpus[domain])
        if s.thrifty:
            room = s.node_paid[node] * (1 + room)
        if s.node_move[node] == s.move:
            room = -0.5
        if room > most:
            best, most = node, room
    return best


@kernel
def touch(s: State, job: int) -> None:
    """Makes a job part of the move, remembering where it was, and lifts it."""
    if s.job_move[job] == s.move:
        return
    s.job_move[job], s.before_shape[job] = s.move, s.job_shape[job]
    s.touched[s.touched_count] = job
    s.touched_count += 1
    if s.job_shape[job] == NONE:
        resize(s, job, s.job_least[job])
    form = s.job_form[job]
    if s.form_workers[form] < s.form_tasks[form] and not s.gpuless:
        s.gpuless = True
        for index in range(s.opened_count):
            _show(s, s.opened[index])
    if s.job_shape[job] != NONE:
        for task in range(s.task_start[job], s.task_start[job + 1]):
            s.before_node[task], s.before_device[task] = s.task_node[task], s.task_device[task]
            if s.node_move[s.task_node[task]] == s.move:
                _show(s, s.task_node[task])
        lift(s, job)


@kernel
def random_task_on(s: State, node: int) -> int:
    """Of a job that the move has not touched, or `NONE`."""
    chosen, seen, task = NONE, 0, s.node_head[node]
    while task != NONE:
        if s.job_move[s.task_job[task]] != s.move:
            seen += 1
            if random_below(s, seen) == 0:
                chosen = task
        task = s.task_next[task]
    return chosen


@kernel
def _lift_from(s: State, node: int, jobs: int) -> int:
    """Lifts up to `jobs` random jobs off a node, and returns how many."""
    for lifted in range(jobs):
        task = random_task_on(s, node)
        if task == NONE:
            return lifted
        touch(s, s.task_job[task])
    return jobs


@leaf
def _draw_shape(s: State, job: int) -> int:
    form = s.job_form[job]
    return int(s.form_shapes[form] + random_below(s, s.form_shapes[form + 1] - s.form_shapes[form]))


@leaf
def _first_part(s: State, job: int) -> int:
    """The hardest part of one of a job's shapes, drawn at random; or the one that a running job grows by."""
    if s.form_runs[s.job_form[job]]:
        return int(s.role_part[s.shape_roles[s.form_shapes[s.job_most[job] + 1]] - 1])
    return int(s.role_part[s.shape_roles[_draw_shape(s, job)]])


@kernel
def free_budgets(s: State, job: int) -> None:
    """Lifts jobs, wherever they are, until the budgets allow one of this job's shapes."""
    shape = _draw_shape(s, job)
    for _ in range(min(4 * s.placed_count, _DRAWS_FOR_BUDGET)):
        if affords(s, shape):
            return
        other = s.queue[random_below(s, s.placed_count)]
        if s.job_shape[other] != NONE and stands_in_way(s, s.job_shape[other], shape, False):
            touch(s, other)


@leaf
def _open_target(s: State, part: int, level: int, tasks: int) -> None:
    """Opens a patch and, for a gang too large for one, more in the same domain of `level`, mostly near the first."""
    clearing = level < s.node_level and chance(s, 0.4)
    anchor = _roomy_node(s, part, s.root, level, clearing)
    open_patch(s, anchor, level < s.node_level)
    home, gpus = s.domain_of[anchor, level], s.part_demand[part, GPUS]
    wanted, held, counted = tasks * (1 + 0.4 * uniform(s)), 0, 0
    for _ in range(2 * tasks):
        for index in range(counted, s.opened_count):
            held += s.domain_start_gpus[s.opened[index]] // gpus if gpus > 0 else 1
        counted = s.opened_count
        if held >= wanted or counted >= s.domain_end[home] - s.domain_first[home]:
            return
        scope = s.domain_of[anchor, level + random_below(s, max(s.node_level - 1 - level, 1))]
        open_patch(s, _roomy_node(s, part, scope, s.node_level - 1, clearing), True)


@kernel
def force_in(s: State, job: int) -> bool:
    """Opens a target for a lifted job, and lifts other jobs off it until this one can start there."""
    form = s.job_form[job]
    level, tasks = s.form_home[form], s.form_tasks[form]
    while tasks > 1 and level > s.form_within[form] and chance(s, 0.2):
        level -= 1
    _open_target(s, _first_part(s, job), level, tasks)
    for _ in range(min(4 * tasks, 64) + 8):
        if place(s, job):
            return True
        for _ in range(1 + tasks // 4):
            # Of two nodes, the one that is nearer to having room.
            node, other = s.opened[random_below(s, s.opened_count)], s.opened[random_below(s, s.opened_count)]
            if s.node_head[node] == NONE or (s.node_head[other] != NONE and s.node_usable[other] > s.node_usable[node]):
                node = other
            _lift_from(s, node, 1)
    return False


@kernel
def _open_origins(s: State, wide: bool) -> None:
    """Opens the nodes that the touched jobs came from."""
    for index in range(s.touched_count):
        job = s.touched[index]
        if s.before_shape[job] != NONE:
            for task in range(s.task_start[job], s.task_start[job] + s.form_tasks[s.shape_form[s.before_shape[job]]]):
                if s.node_move[s.before_node[task]] != s.move:
                    open_patch(s, s.before_node[task], wide)


@kernel
def ruin_around(s: State, seed: int) -> None:
    """Opens the touched jobs' old nodes and a few patches elsewhere, and lifts some more jobs there."""
    wide = chance(s, 0.9 if s.form_home[s.job_form[seed]] < s.node_level else 0.4)
    _open_origins(s, wide and chance(s, 0.7))
    level = s.node_level - 1 if wide and s.node_level > 1 else s.node_level
    patches = int(0.5 + uniform(s) * (4 if level == s.node_level else 2)) + s.touched_count // 3
    for _ in range(patches):
        part = _first_part(s, s.touched[random_below(s, s.touched_count)])
        open_patch(s, _roomy_node(s, part, s.root, level, False), wide)

    # Small ruins pay best: each job that is lifted is one more chance for the greedy refill to go wrong.
    lifting = random_below(s, 12 if chance(s, 0.05) else 3)
    at_once = _WHOLE_NODE if chance(s, 0.3 if s.thrifty else 0.03) else 1
    for _ in range(2 * lifting if s.opened_count > 0 else 0):
        if lifting > 0:
            lifting -= _lift_from(s, s.opened[random_below(s, s.opened_count)], at_once)
    _open_origins(s, False)
