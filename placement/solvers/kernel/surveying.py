"""What one job could get on its own: whether it fits, and in how few domains."""

from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.problem.shapes import UNLIMITED
from placement.solvers.kernel.budgets import affords
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.counting import cached, count_nodes, recount
from placement.solvers.kernel.devices import is_eligible, slots
from placement.solvers.kernel.filling import end_glancing, open_everything
from placement.solvers.kernel.glancing import begin_glancing
from placement.solvers.kernel.placing import holds_each_role, lift, place_shape
from placement.solvers.kernel.powering import lacks_power_for_all
from placement.solvers.kernel.state import State

RULED_OUT, UNDECIDED, FITS = range(3)

# The columns of a survey, which has a row for each shape.
OUTCOME = 0
SCARCEST_ROLE = 1
"""If it does not fit: the role of which the smallest share has room in any one `within` domain."""
MOST_HELD = 2
"""How many of that role's tasks do."""
OVER_BUDGET = 3
"""Whether a budget rules it out where the nodes do not."""
FEWEST = 4
"""From here on, by level: no placement spans fewer domains."""


@leaf
def _usable(s: State, shape: int, node: int) -> bool:
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        if is_eligible(s, s.role_part[role], node) and slots(s, s.role_part[role], node, 1) > 0:
            return True
    return False


@leaf
def _multiple(s: State, part: int, of: int) -> int:
    """How many tasks of `of` fit in the resources of one task of `part`."""
    if s.part_share[of] > 0 and part != of and s.part_sharing[part] + s.part_sharing[of] > 0:
        return 0  # shares do not tell
    times = UNLIMITED if s.part_share[of] == 0 else s.part_share[part] // s.part_share[of]
    for resource in range(s.free.shape[1]):
        if s.part_demand[of, resource] > 0:
            times = min(times, s.part_demand[part, resource] // s.part_demand[of, resource])
    return 0 if times == UNLIMITED else int(times)


@kernel
def _might_hold(s: State, shape: int, domain: int) -> bool:
    """False only if the roles cannot fit together: too little of a resource, or too few slots of one role's size."""
    if lacks_power_for_all(s, shape, domain):
        return False
    roles = range(s.shape_roles[shape], s.shape_roles[shape + 1])
    nodes = range(s.domain_first[domain], s.domain_end[domain])
    for resource in range(s.free.shape[1]):
        needed = free = 0.0
        for role in roles:
            part = s.role_part[role]
            needed += float(s.part_count[part]) * s.part_demand[part, resource]
        for node in nodes:
            if free < needed and _usable(s, shape, node):
                free += s.free[node, resource]
        if free < needed * (1 - 1e-12):
            return False
    for measure in roles:
        needed = free = 0.0
        for role in roles:
            needed += float(s.part_count[s.role_part[role]]) * _multiple(s, s.role_part[role], s.role_part[measure])
        for node in nodes:
            if free < needed and _usable(s, shape, node):
                free += slots(s, s.role_part[measure], node, UNLIMITED)
        if free < needed:
            return False
    return True


@kernel
def _roomiest(s: State, part: int, level: int, top: int, ceiling: int, need: int) -> tuple[int, int]:
    """The most room below `ceiling` in a level's domains under `top`, and how many have it, or enough for `need`."""
    largest = alike = 0
    s.candidates[0], stacked = top, 1
    while stacked > 0:
        stacked -= 1
        child, widest = s.view_child[s.candidates[stacked]], cached(s, part, s.candidates[stacked]).widest
        if child < len(s.listed_as):
            if widest < max(largest, 1) or (widest == largest and alike * largest >= need):
                continue
            count_nodes(s, part, child, UNLIMITED if s.glancing else 0, NONE)
        while child != NONE:
            if child > s.root or s.domain_level[child] < level:
                s.candidates[stacked] = child
                stacked += 1
            else:
                room = cached(s, part, child).room
                if largest < room < ceiling:
                    largest, alike = room, 0
                alike += room == largest
            child = s.view_sibling[child]
    return largest, alike


@kernel
def _fewest_holding(s: State, part: int, level: int, domain: int) -> int:
    """How many of a level's domains inside `domain` hold a counted part, taking the largest first."""
    need, taken, ceiling = s.part_count[part], 0, UNLIMITED + 1
    while need > 0:
        largest, alike = _roomiest(s, part, level, domain, ceiling, need)
        alike = min(alike, -(-need // largest))
        need, taken, ceiling = need - alike * largest, taken + alike, largest
    return taken


@kernel
def _measure(s: State, shape: int, outcome: int, survey: Ints) -> None:
    within = s.form_within[s.shape_form[shape]]
    domains = range(s.level_first[within], s.level_first[within] + s.level_size[within])
    least_share = 2.0
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        part, held = s.role_part[role], 0
        recount(s, part, s.root)
        for domain in domains:
            held = max(held, recount(s, part, domain))
            if held >= s.part_count[part]:
                break
        held = min(held, s.part_count[part])
        if held / s.part_count[part] < least_share:
            least_share = held / s.part_count[part]
            survey[shape, SCARCEST_ROLE], survey[shape, MOST_HELD] = role, held
        for level in range(s.node_level + 1 if outcome != RULED_OUT else 0):
            fewest = 1
            if level > s.domain_level[cached(s, part, s.root).spot]:
                fewest = UNLIMITED
                for domain in domains:
                    if cached(s, part, domain).room >= s.part_count[part]:
                        fewest = min(fewest, _fewest_holding(s, part, level, domain))
            survey[shape, FEWEST + level] = max(survey[shape, FEWEST + level], fewest)


@kernel
def survey_jobs(s: State, jobs: Ints, survey: Ints) -> None:
    """Fills in the survey's rows for the shapes of some waiting jobs, and leaves the state as it was."""
    open_everything(s, False)
    begin_glancing(s, len(jobs))
    for job in jobs:
        form = s.job_form[job]
        within = s.form_within[form]
        for shape in range(s.form_shapes[form], s.form_shapes[form + 1]):
            outcome = RULED_OUT
            if place_shape(s, job, shape):
                outcome = FITS
                lift(s, job)
            elif not s.shape_stays[shape] and (
                s.shape_roles[shape + 1] > s.shape_roles[shape] + 1 or not affords(s, shape)
            ):
                for domain in range(s.level_first[within], s.level_first[within] + s.level_size[within]):
                    if holds_each_role(s, shape, domain) and _might_hold(s, shape, domain):
                        outcome = UNDECIDED
                        break
            if outcome == UNDECIDED and not affords(s, shape):
                outcome, survey[shape, OVER_BUDGET] = RULED_OUT, 1
            survey[shape, OUTCOME] = outcome
            if not s.shape_stays[shape]:
                _measure(s, shape, outcome, survey)
    end_glancing(s)
