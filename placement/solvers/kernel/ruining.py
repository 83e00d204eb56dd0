"""The first half of a move: open a few patches of the cluster, and lift jobs off them."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import random_below, uniform
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import is_eligible
from placement.solvers.kernel.placing import lift, place
from placement.solvers.kernel.state import State

_LARGEST_PATCH = 48


@leaf
def begin_move(s: State) -> None:
    s.move += 1
    s.clock += 1
    s.opened_count = s.touched_count = 0


@kernel
def open_node(s: State, node: int) -> None:
    """Adds a node to the view, with its ancestors."""
    if s.vertex_move[node] == s.move:
        return
    s.opened[s.opened_count] = node
    s.opened_count += 1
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
def roomy_node(s: State, part: int, scope: int, level: int, draws: int) -> int:
    """Of some random nodes in `scope` that the part may use, the one whose domain at `level` has the most room."""
    first, size = s.domain_first[scope], s.domain_end[scope] - s.domain_first[scope]
    best, most = NONE, -1.0
    for _ in range(draws):
        node = first + random_below(s, size)
        for attempt in range(size + 8):
            if is_eligible(s, part, node):
                break
            # Draw again at first; where eligible nodes are rare, walk to the next.
            node = first + (random_below(s, size) if attempt < 8 else (node + 1 - first) % size)
        room = s.node_usable[node] if level == s.node_level else s.domain_whole_gpus[s.domain_of[node, level]]
        if s.thrifty:
            room = s.node_paid[node] * (1 + room + s.node_wholeness[node])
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
    if s.job_shape[job] != NONE:
        for task in range(s.task_start[job], s.task_start[job + 1]):
            s.before_node[task], s.before_device[task] = s.task_node[task], s.task_device[task]
        lift(s, job)


@kernel
def lift_from(s: State, node: int, jobs: int) -> int:
    """Lifts up to `jobs` random jobs that the move has not touched off a node, and returns how many."""
    for lifted in range(jobs):
        chosen, seen, task = NONE, 0, s.node_head[node]
        while task != NONE:
            if s.job_move[s.task_job[task]] != s.move:
                seen += 1
                if random_below(s, seen) == 0:
                    chosen = s.task_job[task]
            task = s.task_next[task]
        if chosen == NONE:
            return lifted
        touch(s, chosen)
    return jobs


@leaf
def first_part(s: State, job: int) -> int:
    """The hardest part of one of a job's shapes, drawn at random."""
    form = s.job_form[job]
    shape = s.form_shapes[form] + random_below(s, s.form_shapes[form + 1] - s.form_shapes[form])
    return int(s.role_part[s.shape_roles[shape]])


@kernel
def force_in(s: State, job: int) -> bool:
    """Opens a target for a lifted job, and lifts other jobs off it until this one can start there."""
    form, part = s.job_form[job], first_part(s, job)
    level, tasks = s.form_home[form], s.form_tasks[form]
    while tasks > 1 and level > s.form_within[form] and uniform(s) < 0.2:
        level -= 1
    anchor = roomy_node(s, part, s.root, level, 1 << random_below(s, 3))
    scope = s.domain_of[anchor, level]
    open_patch(s, anchor, level < s.node_level)
    wanted = min(tasks + random_below(s, tasks + 1), s.domain_end[scope] - s.domain_first[scope])
    for _ in range(2 * wanted):
        if s.opened_count >= wanted:
            break
        open_patch(s, roomy_node(s, part, scope, max(level, s.node_level - 1), 2), True)

    at_once = 1 + tasks // 16
    for _ in range(min(4 * tasks, 64) + 8):
        if place(s, job):
            return True
        for _ in range(at_once):
            node, other = s.opened[random_below(s, s.opened_count)], s.opened[random_below(s, s.opened_count)]
            if s.node_head[node] == NONE or (s.node_head[other] != NONE and s.node_usable[other] > s.node_usable[node]):
                node = other
            lift_from(s, node, 1)
    return False


@kernel
def open_origins(s: State, wide: bool) -> None:
    """Opens the nodes that the touched jobs came from."""
    for index in range(s.touched_count):
        job = s.touched[index]
        if s.before_shape[job] != NONE:
            for task in range(s.task_start[job], s.task_start[job + 1]):
                if s.vertex_move[s.before_node[task]] != s.move:
                    open_patch(s, s.before_node[task], wide)


@kernel
def ruin_around(s: State, seed: int) -> None:
    """Opens the touched jobs' old nodes and a few patches elsewhere, and lifts some more jobs there."""
    form = s.job_form[seed]
    wide = uniform(s) < (0.9 if s.form_home[form] < s.node_level else 0.3)
    open_origins(s, wide and uniform(s) < 0.7)
    for _ in range(1 + random_below(s, 2 if wide and s.node_level > 1 else 4)):
        part = first_part(s, s.touched[random_below(s, s.touched_count)])
        level = s.node_level - 1 if wide and s.node_level > 1 else s.node_level
        open_patch(s, roomy_node(s, part, s.root, level, 1 << random_below(s, 4)), wide)

    lifting = random_below(s, int(s.knob[0]))
    at_once = 64 if uniform(s) < 0.3 else 1
    for _ in range(2 * lifting):
        if lifting > 0:
            lifting -= lift_from(s, s.opened[random_below(s, s.opened_count)], at_once)
    open_origins(s, False)
