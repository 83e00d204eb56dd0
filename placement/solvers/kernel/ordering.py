"""Gives a role's nodes their ranks. The result depends on the set of nodes alone, so doing it again changes nothing."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import sort_by
from placement.solvers.kernel.compiling import kernel, leaf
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
def _strain(s: State, job: int, first: int, count: int) -> float:
    """A smooth maximum of the job's times on its uplinks. Those below the maximum matter once others share them."""
    total = 0.0
    for level in range(1, s.node_level + 1):
        follow_hops(s, job, level)
        for task in range(first, first + count):
            domain = s.domain_of[s.task_node[task], level]
            total += (collect_hops(s, domain) * s.link_s_per_byte[domain]) ** 4
    return total


@kernel
def _line_up(s: State, count: int, row: int) -> bool:
    """Lists in `sorted_place` the whole rows of tasks under each lowest switch, and then the tasks left over.

    Returns whether that differs from tree order.
    """
    front, back, start, differs = 0, count, 0, False
    for end in range(1, count + 1):
        if end == count or s.parent[s.sorted_node[end]] != s.parent[s.sorted_node[start]]:
            for place in range(start, end):
                if place < end - (end - start) % row:
                    s.sorted_place[front], front, differs = place, front + 1, differs or front != place
                else:
                    back -= 1
                    s.sorted_place[back] = place
            start = end
    return differs


@kernel
def _apply_layout(s: State, first: int, count: int, layout: int, lined_up: bool) -> None:
    for position in range(count):
        task, place = first + s.layout_rank[layout + 1 + position], s.sorted_place[position] if lined_up else position
        s.task_node[task], s.task_device[task] = s.sorted_node[place], s.sorted_device[place]


@kernel
def _lay_out(s: State, job: int, first: int, count: int, loose: bool) -> None:
    """`loose` says that no segment ties the ranks to their neighbours in tree order."""
    route = route_of(s, job)
    best, best_lined_up, least = NONE, False, 1e300
    for layout in range(s.route_ranks[route], s.route_ranks[route + 1], 1 + count):
        for lined_up in range(1 + (loose and _line_up(s, count, s.layout_rank[layout]))):
            _apply_layout(s, first, count, layout, lined_up > 0)
            found = _strain(s, job, first, count)
            if best == NONE or found < least * (1 - 1e-9):
                best, best_lined_up, least = layout, lined_up > 0, found
    if best != NONE:
        _line_up(s, count, s.layout_rank[best])
        _apply_layout(s, first, count, best, best_lined_up)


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
            _lay_out(s, job, first, count, by_clique and not s.part_bound[part])


@kernel
def order_job(s: State, job: int, shape: int) -> None:
    """For a job whose nodes come from outside the kernel."""
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        if order_matters(s, job, role) and not s.shape_stays[shape]:
            order_ranks(s, job, role)
