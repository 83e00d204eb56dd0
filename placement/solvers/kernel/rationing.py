"""Holds a job to its `max_on`, by giving each capped node a *ration* of the cap before the job is placed.

The nodes without a cap are filled first, on paper, and the rations go to whatever room `max_per` then leaves. The tasks
that a tree of limits allows form a matroid, so for one role the rations admit a place whenever there is one.
"""

from placement.problem.assignment import NONE
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.counting import cached, recount
from placement.solvers.kernel.devices import most_in
from placement.solvers.kernel.holding import pinned_roles
from placement.solvers.kernel.powering import powered
from placement.solvers.kernel.state import State


@kernel
def passes_cap(s: State, job: int, shape: int) -> bool:
    """Whether the nodes that the job's tasks name break its `max_on`."""
    form, tasks = s.shape_form[shape], 0
    if s.form_capped[form] == NONE or s.shape_stays[shape]:
        return False
    for role in range(s.shape_roles[shape] + pinned_roles(s, shape), s.shape_roles[shape + 1]):
        first = s.task_start[job] + s.role_offset[role]
        for task in range(first, first + s.part_count[s.role_part[role]]):
            tasks += s.capped[s.form_capped[form], s.task_node[task]]
    return bool(tasks > s.form_cap[form])


@kernel
def outdate_view(s: State) -> int:
    """Also lists the view's vertices in `candidates`, and returns how many."""
    s.clock += 1
    s.candidates[0], done, found = s.root, 0, 1
    while done < found:
        s.version[s.candidates[done]] = s.clock
        child = s.view_child[s.candidates[done]]
        done += 1
        while child != NONE:
            s.candidates[found], child = child, s.view_sibling[child]
            found += 1
    s.work += found
    return found


@kernel
def _grant(s: State, form: int, part: int, node: int, capped: bool) -> None:
    """Fills a node on paper, if it is one and is `capped` or not, as asked. Each `within` domain has the whole cap."""
    if not 0 <= node < len(s.listed_as) or s.capped[s.form_capped[form], node] != capped:
        return
    tasks, home = cached(s, part, node).room - s.ration[node], s.domain_of[node, s.part_within[part]]
    for level in range(s.node_level):
        tasks = min(tasks, most_in(s, part, s.domain_of[node, level], level) - s.ration[s.domain_of[node, level]])
    for level in range(s.part_within[part] + 1, s.node_level):
        tasks = min(tasks, powered(s, part, s.domain_of[node, level]) - s.ration[s.domain_of[node, level]])
    if capped:
        tasks = min(tasks, s.form_cap[form] - s.cap_spent[home])
        s.cap_spent[home] += tasks
    for level in range(1, s.node_level + 1):
        s.ration[s.domain_of[node, level]] += tasks


@kernel
def begin_rationing(s: State, job: int, shape: int) -> None:
    """The hardest role gets the whole cap, first on the nodes that the lifted job last had."""
    form, part = s.shape_form[shape], s.role_part[s.shape_roles[shape] + pinned_roles(s, shape)]
    recount(s, part, s.root)
    vertices = outdate_view(s)
    for index in range(vertices):
        s.ration[s.candidates[index]] = s.cap_spent[s.candidates[index]] = 0
    for index in range(vertices):
        _grant(s, form, part, s.candidates[index], False)
    for task in range(s.task_start[job], s.task_start[job + 1]):
        _grant(s, form, part, s.task_node[task], True)
    for index in range(vertices):
        _grant(s, form, part, s.candidates[index], True)
    s.rationed_row, s.rationed_part = s.form_capped[form], part


@leaf
def end_rationing(s: State) -> None:
    s.rationed_row = NONE
    outdate_view(s)
