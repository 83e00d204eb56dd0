"""Finds a place for one job in the open view, and puts jobs on and off their nodes."""

from placement.models.resolved import WHOLE
from placement.problem.assignment import NONE
from placement.problem.eligibility import ANY_MODEL
from placement.problem.shapes import UNLIMITED
from placement.solvers.kernel.basics import chance, random_below, sort_by, uniform
from placement.solvers.kernel.budgets import affords, spend
from placement.solvers.kernel.cliques import splits_clique
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.counting import begin_descent, cached, choose_children, count_nodes, even_out, recount
from placement.solvers.kernel.devices import best_device, most_in, release, settle_device, take
from placement.solvers.kernel.founding import begin_founding, end_founding
from placement.solvers.kernel.hindering import enrol
from placement.solvers.kernel.holding import arrange, pinned_roles, write_held
from placement.solvers.kernel.homes import head_home, mark_held
from placement.solvers.kernel.marking import is_barred, mark
from placement.solvers.kernel.ordering import order_matters, order_ranks
from placement.solvers.kernel.packing import node_changed
from placement.solvers.kernel.powering import lacks_power, powered
from placement.solvers.kernel.pricing import goodput_at, inside_s, value_of
from placement.solvers.kernel.rationing import begin_rationing, end_rationing, passes_cap
from placement.solvers.kernel.sizes import resize
from placement.solvers.kernel.state import LATENESS, MOVED, PULL, WAITED, State

_TRIES_FOR_LOCALITY = 6
_ROLE_ORDERS = 3


@kernel
def _release_tasks(s: State, part: int, first: int, end: int) -> None:
    for task in range(first, end):
        release(s, part, task)
        if task == end - 1 or s.task_node[task + 1] != s.task_node[task]:
            node_changed(s, s.task_node[task])
    s.work += end - first


@leaf
def release_role(s: State, job: int, role: int) -> None:
    first = s.task_start[job] + s.role_offset[role]
    _release_tasks(s, s.role_part[role], first, first + s.part_count[s.role_part[role]])


@kernel
def _take_role(s: State, job: int, role: int, homing: bool) -> bool:
    part = s.role_part[role]
    first = s.task_start[job] + s.role_offset[role]
    end = first + s.part_count[part]
    for task in range(first, end):
        barred = is_barred(s, part, s.task_node[task], homing) and not s.restoring
        if barred or not settle_device(s, part, task):
            _release_tasks(s, part, first, task)
            return False
        take(s, part, task)
        if task == end - 1 or s.task_node[task + 1] != s.task_node[task]:
            node_changed(s, s.task_node[task])
    s.work += end - first
    return True


@leaf
def account(s: State, job: int, sign: int) -> None:
    s.admitted[s.job_tier[job]] += sign * s.job_admitted[job]
    if s.job_second_tier[job] != NONE:
        s.admitted[s.job_second_tier[job]] += sign * s.job_counted[job]
    s.totals[PULL] += sign * s.job_pull[job]
    if s.job_movable[job] and not s.shape_stays[s.job_shape[job]]:
        s.totals[MOVED] += sign * s.job_size[job]
        if s.moved_tier != NONE:
            s.admitted[s.moved_tier] -= sign * s.job_size[job]
    s.totals[WAITED] += sign * s.job_waited[job]
    s.totals[LATENESS] += sign * s.job_admitted[job] * job / len(s.job_form)


@leaf
def note_start(s: State, job: int, shape: int) -> None:
    s.job_shape[job] = shape
    spend(s, shape, 1)
    account(s, job, 1)
    if s.marking:
        mark(s, job, shape, 1)
    if s.entangled:
        enrol(s, job, shape, 1)


@kernel
def put(s: State, job: int, shape: int) -> bool:
    """Starts a job on the nodes and devices that its tasks already name, if they have room."""
    resize(s, job, s.shape_form[shape])
    if not (s.restoring or affords(s, shape)) or passes_cap(s, job, shape):
        return False
    if s.form_holds[s.shape_form[shape]]:
        arrange(s, job, shape)
    if splits_clique(s, job, shape) or (s.shape_stays[shape] and not head_home(s, job)):
        return False
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        if not _take_role(s, job, role, s.shape_stays[shape]):
            for taken in range(s.shape_roles[shape], role):
                release_role(s, job, taken)
            return False
    if s.shape_stays[shape]:
        mark_held(s, job, 0)
    note_start(s, job, shape)
    return True


@leaf
def go_home(s: State, job: int) -> bool:
    return put(s, job, s.form_shapes[s.job_form[job]])


@kernel
def lift(s: State, job: int) -> None:
    """Frees a placed job's resources. Its tasks still name their nodes."""
    shape = s.job_shape[job]
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        release_role(s, job, role)
    if s.shape_stays[shape]:
        mark_held(s, job, WHOLE)
    if s.marking:
        mark(s, job, shape, -1)
    if s.entangled:
        enrol(s, job, shape, -1)
    spend(s, shape, -1)
    account(s, job, -1)
    s.job_shape[job] = NONE


@kernel
def _reorder(s: State, job: int, role: int) -> None:
    part, first = s.role_part[role], s.task_start[job] + s.role_offset[role]
    for task in range(first, first + s.part_count[part]):
        release(s, part, task)
    order_ranks(s, job, role)
    for task in range(first, first + s.part_count[part]):
        take(s, part, task)


@kernel
def descend(s: State, job: int, role: int, spot: int) -> None:
    """Splits a role down from a counted domain to nodes, and takes them. Its ranks end up in order."""
    part = s.role_part[role]
    task = s.task_start[job] + s.role_offset[role]
    done, found = 0, begin_descent(s, part, spot)
    while done < found:
        domain, tasks = s.descent[done, 0], s.descent[done, 1]
        done += 1
        if domain >= len(s.listed_as):
            if s.glancing and s.view_child[domain] < len(s.listed_as):
                count_nodes(s, part, s.view_child[domain], UNLIMITED, NONE)
            picked = choose_children(s, part, domain, tasks)
            if s.domain_level[domain] + 1 == s.part_even[part]:
                even_out(s, part, picked, tasks)
            for index in range(picked):
                s.descent[found, 0], s.descent[found, 1] = s.pick_child[index], s.pick_tasks[index]
                found += 1
            continue
        for _ in range(tasks):
            s.task_node[task] = domain
            s.task_device[task] = best_device(s, part, domain) if s.part_share[part] > 0 else NONE
            take(s, part, task)
            task += 1
        node_changed(s, domain)
    s.work += s.part_count[part]
    if order_matters(s, job, role):
        _reorder(s, job, role)


@leaf
def _above_crowds(s: State, part: int, near: int, top: int) -> int:
    """Climbs out of every domain below `top` in which `max_per` or power leaves the part too little."""
    domain = near
    while (s.part_crowd[part] != NONE or s.part_draw[part] > 0) and domain != top:
        if min(most_in(s, part, domain, s.domain_level[domain]), powered(s, part, domain)) < s.part_count[part]:
            near = s.parent[domain]
        domain = s.parent[domain]
    return near


@kernel
def _place_roles(s: State, job: int, shape: int, domain: int) -> bool:
    """Places the roles inside a domain one after another, each as near to its held ranks, or the first, as it fits."""
    first = s.shape_roles[shape] + pinned_roles(s, shape)
    roles = s.shape_roles[shape + 1] - first
    shift = random_below(s, roles) if s.scatter else 0
    for lead in range(shift, shift + min(roles, _ROLE_ORDERS)):
        placed = 0
        while placed < roles:
            role = first + (lead + placed) % roles
            part, near = s.role_part[role], domain
            if s.role_before[role] != NONE and not (s.thrifty or s.scatter):
                near = s.role_after[role] if chance(s, s.noise) else s.role_before[role]
                while s.vertex_move[near] != s.vertex_move[s.root]:  # out of view
                    near = s.parent[near]
            elif placed > 0 and not (s.thrifty or s.scatter):
                near = s.task_node[s.task_start[job] + s.role_offset[first + lead % roles]]
            near = _above_crowds(s, part, near, domain)
            while (recount(s, part, near) == 0 or cached(s, part, near).spot == NONE) and near != domain:
                near = s.parent[near]
            if cached(s, part, near).spot == NONE or lacks_power(s, part, domain, s.part_count[part]):
                break
            descend(s, job, role, cached(s, part, near).spot)
            placed += 1
        if placed == roles:
            return True
        for index in range(placed):
            release_role(s, job, first + (lead + index) % roles)
    return bool(roles == 0)


@kernel
def _place_beside_held(s: State, job: int, shape: int) -> bool:
    """Held ranks have settled the `within` domain. The runs are taken again once their ranks are in order."""
    first, pinned = s.shape_roles[shape], pinned_roles(s, shape)
    write_held(s, job, shape)
    if pinned and not _take_role(s, job, first, False):
        return False
    found = _place_roles(s, job, shape, s.root)
    for role in range(first, s.shape_roles[shape + 1] if found else first + pinned):
        release_role(s, job, role)
    return found and put(s, job, shape)


@kernel
def holds_each_role(s: State, shape: int, vertex: int) -> bool:
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        if recount(s, s.role_part[role], vertex) < s.part_count[s.role_part[role]]:
            return False
    return True


@kernel
def _place_at_level(s: State, job: int, shape: int, level: int, favourite: int, tries: int) -> bool:
    """Tries the favourite, then up to `tries` of the level's other domains that hold each role on its own."""
    if holds_each_role(s, shape, favourite) and _place_roles(s, job, shape, favourite):
        return True
    s.candidates[0], stacked = s.root, 1
    while stacked > 0 and tries > 0:
        stacked -= 1
        vertex = s.candidates[stacked]
        if vertex == favourite or not holds_each_role(s, shape, vertex):
            continue
        if vertex <= s.root and s.domain_level[vertex] == level:
            if _place_roles(s, job, shape, vertex):
                return True
            tries -= 1
            continue
        child = s.view_child[vertex]
        while child != NONE:
            s.candidates[stacked] = child
            stacked += 1
            child = s.view_sibling[child]
    return False


@kernel
def _place_counted(s: State, job: int, shape: int) -> bool:
    if not affords(s, shape):
        return False
    if s.form_holds[s.shape_form[shape]]:
        return _place_beside_held(s, job, shape)
    role = s.shape_roles[shape]
    part = s.role_part[role]
    recount(s, part, s.root)
    spot = cached(s, part, s.root).spot
    if spot == NONE:
        return False
    if s.shape_roles[shape + 1] == role + 1:
        descend(s, job, role, spot)
    else:
        within = s.part_within[part]
        level = within if s.thrifty or s.scatter else s.domain_level[spot]
        while True:
            tries = len(s.parent) if level == within else _TRIES_FOR_LOCALITY
            if _place_at_level(s, job, shape, level, s.domain_of[s.domain_first[spot], level], tries):
                break
            if level == within:
                return False
            level -= 1
    note_start(s, job, shape)
    return True


@kernel
def _place_under_cap(s: State, job: int, shape: int) -> bool:
    placed = _place_counted(s, job, shape)
    places_none = s.shape_roles[shape] + pinned_roles(s, shape) == s.shape_roles[shape + 1]
    if s.form_capped[s.shape_form[shape]] == NONE or places_none or (placed and not passes_cap(s, job, shape)):
        return placed
    if placed:
        lift(s, job)
    begin_rationing(s, job, shape)
    placed = _place_counted(s, job, shape)
    end_rationing(s)
    # Equal roles share a part, and so each got the whole cap.
    if placed and passes_cap(s, job, shape):
        lift(s, job)
        return False
    return placed


@kernel
def place_shape(s: State, job: int, shape: int) -> bool:
    """Starts a job in the narrowest domain found. With one role, it fails only if there is no place in the view."""
    if s.shape_stays[shape]:
        return put(s, job, shape)
    if s.marking and not s.form_holds[s.shape_form[shape]] and begin_founding(s, s.role_part[s.shape_roles[shape]]):
        placed = _place_under_cap(s, job, shape)
        end_founding(s)
        if placed:
            return True
    return _place_under_cap(s, job, shape)


@leaf
def ideal_value(s: State, job: int, model: int) -> float:
    """On a model, with no uplink in the way."""
    profile = s.job_profile[job]
    if profile < 0:
        return value_of(s, job, s.job_worth[job])
    return value_of(s, job, goodput_at(s, job, s.profile_speed[profile, model], 1, inside_s(s, job, 1)))


@kernel
def place(s: State, job: int) -> bool:
    """Starts a job in its best shape that has a place: by value less the model's price, then by how well it fits."""
    form = s.job_form[job]
    first, end = s.form_shapes[form], s.form_shapes[form + 1]
    if end == first + 1 or s.form_runs[form]:
        for shape in range(first, end):
            if place_shape(s, job, shape):
                return True
        return False
    found = 0
    if s.shape_stays[first]:
        if not s.wandering and go_home(s, job):
            return True
        s.shape_order[0], s.shape_key[0], found, first = first, 1e301, 1, first + 1
    for shape in range(first, end):
        part, model = s.role_part[s.shape_roles[shape]], s.shape_model[shape]
        recount(s, part, s.root)
        count = cached(s, part, s.root)
        if count.spot == NONE:
            continue
        key = count.spot_misfit * 1e-12
        if s.thrifty:
            key += count.spot_price
        elif model != ANY_MODEL:
            gain = ideal_value(s, job, model) / s.form_gpus[form] - s.model_price[model] if s.form_gpus[form] else 0.0
            key -= gain
        elif not s.scatter:
            key += 1e300  # mixing is the last resort
        s.shape_order[found], s.shape_key[found] = shape, uniform(s) if chance(s, s.noise) else key
        found += 1
    sort_by(s.shape_key, s.shape_order, found)
    for index in range(found):
        if place_shape(s, job, s.shape_order[index]):
            return True
    return False
