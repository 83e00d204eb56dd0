"""Gives a role's nodes their ranks. The result depends on the set of nodes alone, so doing it again changes nothing."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import sort_by
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.pricing import ALWAYS_BUSY
from placement.solvers.kernel.state import State
from placement.solvers.kernel.traffic import collect_hops, follow_hops, route_of


@leaf
def order_matters(s: State, job: int, role: int) -> bool:
    """Whether it takes more than contiguous ranks. Beside held ranks, `holding` orders all but whole cliques."""
    part = s.role_part[role]
    return bool(
        s.part_bound[part] or (route_of(s, job) != NONE and s.role_before[role] == NONE and s.part_pinned[part] == NONE)
    )


@kernel
def strain(s: State, job: int, first: int, count: int, shared: bool) -> float:
    """A smooth maximum of a job's times on its uplinks: alone, or `shared` with the jobs that are on them now."""
    total = 0.0
    for level in range(1, s.node_level + 1):
        follow_hops(s, job, level)
        for task in range(first, first + count):
            domain = s.domain_of[s.task_node[task], level]
            crowding = 1 + s.contention * s.link_busy[domain] / ALWAYS_BUSY if shared else 1.0
            total += (collect_hops(s, domain) * s.link_s_per_byte[domain] * crowding) ** 4
    return total


@kernel
def _apply_layout(s: State, first: int, count: int, layout: int) -> None:
    for place in range(count):
        task = first + s.layout_rank[layout + place]
        s.task_node[task], s.task_device[task] = s.sorted_node[place], s.sorted_device[place]


@kernel
def _lay_out(s: State, job: int, first: int, count: int) -> None:
    route = route_of(s, job)
    best, least = NONE, 1e300
    for layout in range(s.route_ranks[route], s.route_ranks[route + 1], count):
        _apply_layout(s, first, count, layout)
        found = strain(s, job, first, count, False)
        if best == NONE or found < least * (1 - 1e-9):
            best, least = layout, found
    if best != NONE:
        _apply_layout(s, first, count, best)


@kernel
def _separate_stages(s: State, part: int, first: int) -> None:
    """Deals the sorted tasks to the pipelines in turn, so none gets more than every other stage from one domain. Each
    pipeline then alternates between the two halves of its hand."""
    level, stride, stages = s.part_stages[part, 0], s.part_stages[part, 1], s.part_stages[part, 2]
    pipelines, half = s.part_count[part] // stages, stages // 2
    for line in range(pipelines):
        # With an even number of stages, a domain that has half of them must be one of the halves.
        start = 0
        for card in range(half if stages % 2 == 0 else 0):
            near, far = s.sorted_node[line + card * pipelines], s.sorted_node[line + (card + half - 1) * pipelines]
            if s.domain_of[near, level] == s.domain_of[far, level]:
                start = card
        for stage in range(stages):
            card = stage * half if stages % 2 else start + stage // 2 + stage % 2 * half
            task = first + (line // stride * stages + stage) * stride + line % stride
            place = line + card % stages * pipelines
            s.task_node[task], s.task_device[task] = s.sorted_node[place], s.sorted_device[place]


@kernel
def order_ranks(s: State, job: int, role: int) -> None:
    """For a lifted job: in tree order, which makes its ranks contiguous, unless cliques or axes ask for another."""
    part, first, nodes = s.role_part[role], s.task_start[job] + s.role_offset[role], len(s.listed_as)
    count, special = s.part_count[part], order_matters(s, job, role)
    by_clique = special and s.part_unit[part, 1] == 1 and s.part_stages[part, 0] == 0
    for task in range(first, first + count if by_clique else first):
        s.task_node[task] += s.node_clique[s.task_node[task]] * nodes
    sort_by(s.task_node[first:], s.task_device[first:], count)
    for place in range(count if special else 0):
        s.task_node[first + place] %= nodes
        s.sorted_node[place], s.sorted_device[place] = s.task_node[first + place], s.task_device[first + place]
    if special and route_of(s, job) != NONE and s.role_before[role] == NONE and s.part_devices[part] > 0:
        if s.part_stages[part, 0] > 0:
            _separate_stages(s, part, first)
        else:
            _lay_out(s, job, first, count)


@kernel
def order_job(s: State, job: int, shape: int) -> None:
    """For a job whose nodes come from outside the kernel."""
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        if order_matters(s, job, role) and not s.shape_stays[shape]:
            order_ranks(s, job, role)
