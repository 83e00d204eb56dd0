"""Starts a job where running jobs are, by clearing the cheapest room that the count tree finds."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import sort_by
from placement.solvers.kernel.budgets import affords
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.counting import begin_descent, cached, choose_children, recount
from placement.solvers.kernel.homes import is_home
from placement.solvers.kernel.marking import marks_against
from placement.solvers.kernel.placing import descend, go_home, holds_each_role, lift, place_shape, release_role
from placement.solvers.kernel.ruining import touch
from placement.solvers.kernel.state import State
from placement.solvers.kernel.victims import choose_payer, choose_victims, could_afford, list_barring


@leaf
def _describe_displacer(s: State, job: int, means: int) -> None:
    """Counts made for another kind of displacer are outdated."""
    rank, cap, size = s.job_rank[job], s.job_may_evict[job], s.job_size[job]
    if (means, rank, cap, size) != (s.displacer_means, s.displacer_rank, s.displacer_cap, s.displacer_size):
        s.displacer_means, s.displacer_rank, s.displacer_cap, s.displacer_size = means, rank, cap, size
        s.clock += 1
        s.displacer_clock = s.clock


@leaf
def _list_cheapest_nodes(s: State, part: int, spot: int) -> int:
    """Puts in `descent` the nodes below a counted domain that are cheapest to clear, with their tasks."""
    found, need = 0, s.part_count[part]
    s.descent[0, 0], stacked = spot, 1
    while stacked > 0:
        stacked -= 1
        child = s.view_child[s.descent[stacked, 0]]
        while child != NONE:
            if cached(s, part, child).room > 0 and child < len(s.listed_as):
                s.pick_child[found], s.pick_key[found] = child, cached(s, part, child).price
                found += 1
            elif cached(s, part, child).room > 0:
                s.descent[stacked, 0] = child
                stacked += 1
            child = s.view_sibling[child]
    sort_by(s.pick_key, s.pick_child, found)
    taken = 0
    while need > 0 and taken < found:
        s.descent[taken, 0], s.descent[taken, 1] = s.pick_child[taken], cached(s, part, s.pick_child[taken]).room
        s.descent[taken, 1] = min(s.descent[taken, 1], need)
        need, taken = need - s.descent[taken, 1], taken + 1
    return taken


@leaf
def _may_spread_freely(s: State, part: int, spot: int) -> bool:
    """Whether no rule tells apart the domains between this one and its nodes."""
    if spot < len(s.listed_as) or s.part_bound[part]:
        return False
    below, above = s.domain_level[spot] + 1, s.node_level - 1
    return bool(
        s.part_unit[part, below] == s.part_unit[part, s.node_level] and s.part_most[part, above] >= s.part_count[part]
    )


@kernel
def _oust(s: State, victim: int) -> None:
    if is_home(s, victim):
        touch(s, victim)
        if s.job_shape[victim] != NONE:  # the move had touched it already, and sent it home
            lift(s, victim)


@kernel
def _clear_below(s: State, part: int, spot: int) -> None:
    """Splits a part down from a counted domain, as placing would, and lifts the jobs in its way."""
    freely = _may_spread_freely(s, part, spot)
    done, found = 0, _list_cheapest_nodes(s, part, spot) if freely else begin_descent(s, part, spot)
    while done < found:
        domain, tasks = s.descent[done, 0], s.descent[done, 1]
        done += 1
        if domain >= len(s.listed_as):
            for index in range(choose_children(s, part, domain, tasks)):
                s.descent[found, 0], s.descent[found, 1] = s.pick_child[index], s.pick_tasks[index]
                found += 1
            continue
        for tie in range(s.ties_start[s.part_ties[part]], s.ties_start[s.part_ties[part] + 1]):
            for index in range(list_barring(s, tie, domain) if marks_against(s, part, tie, domain, False) else 0):
                _oust(s, s.task_job[s.victims[index]])
        for index in range(choose_victims(s, part, domain, tasks)[1]):
            _oust(s, s.task_job[s.victims[index]])


@kernel
def _free_budgets(s: State, shape: int) -> None:
    """For a shape that evictions `could_afford`."""
    for charge in range(s.shape_charges[shape], s.shape_charges[shape + 1]):
        budget = s.charge_budget[charge]
        while s.charge_amount[charge] > s.budget_left[budget]:
            _oust(s, choose_payer(s, budget, s.charge_amount[charge] - s.budget_left[budget]))


@kernel
def _clear_for(s: State, job: int, shape: int, domain: int) -> None:
    """Each role holds its room while the next one is cleared for."""
    first, end = s.shape_roles[shape], s.shape_roles[shape + 1]
    held = first
    for role in range(first, end):
        part = s.role_part[role]
        s.displacing = s.displacer_means
        recount(s, part, domain)
        if cached(s, part, domain).spot != NONE:
            _clear_below(s, part, cached(s, part, domain).spot)
        s.displacing = 0
        if role == end - 1 or recount(s, part, domain) < s.part_count[part]:
            break
        descend(s, job, role, cached(s, part, domain).spot)
        held += 1
    for role in range(first, held):
        release_role(s, job, role)


@kernel
def _cheapest_site(s: State, first: int, end: int) -> tuple[int, int]:
    """Of some shapes, the one and the domain whose clearing looks cheapest."""
    best_shape, best_domain, least = NONE, NONE, 1e300
    for shape in range(first, end):
        if not could_afford(s, shape):
            continue
        part = s.role_part[s.shape_roles[shape]]
        recount(s, part, s.root)
        domain, price = cached(s, part, s.root).spot, cached(s, part, s.root).spot_price
        price += 0.0 if affords(s, shape) else s.displacer_size  # about what as many GPUs of the lowest rank cost
        if domain == NONE or price >= least:
            continue
        if s.shape_roles[shape + 1] > s.shape_roles[shape] + 1:
            domain = s.domain_of[s.domain_first[domain], s.part_within[part]]
        if holds_each_role(s, shape, domain):
            best_shape, best_domain, least = shape, domain, price
    return best_shape, best_domain


@kernel
def _spare(s: State, shape: int, first: int) -> None:
    """Sends home the dearest victims that one role can do without: one that spans nodes frees more than was asked."""
    count, part = s.touched_count - first, s.role_part[s.shape_roles[shape]]
    for index in range(count):
        s.listed[index], s.touched_key[index] = s.touched[first + index], -s.job_toll[s.touched[first + index]]
    sort_by(s.touched_key, s.listed, count)
    for index in range(count if count > 1 else 0):
        if go_home(s, s.listed[index]):
            recount(s, part, s.root)
            if cached(s, part, s.root).spot == NONE or not affords(s, shape):
                lift(s, s.listed[index])


@kernel
def displace(s: State, job: int, means: int) -> bool:
    """Tries to start a touched job by `means`. Whether it does or not, its victims are left touched and lifted."""
    first = s.touched_count
    _describe_displacer(s, job, means)
    s.displacing = means
    shape, domain = _cheapest_site(s, s.form_shapes[s.job_form[job]], s.form_shapes[s.job_form[job] + 1])
    if shape != NONE and not affords(s, shape):
        _free_budgets(s, shape)
        shape, domain = _cheapest_site(s, shape, shape + 1)  # those victims left room too
    if shape != NONE:
        _clear_for(s, job, shape, domain)
    s.displacing = 0
    if shape == NONE:
        return False
    if s.shape_roles[shape + 1] == s.shape_roles[shape] + 1:
        _spare(s, shape, first)
    return place_shape(s, job, shape)
