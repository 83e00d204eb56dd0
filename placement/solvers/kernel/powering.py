"""Power budgets. Every task is taken at its least draw, and `power_left` is kept current along its path."""

from placement.problem.assignment import NONE
from placement.problem.shapes import UNLIMITED
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.state import State


@leaf
def powered(s: State, part: int, domain: int) -> int:
    """How many of the part's tasks a domain's own budget has left."""
    return UNLIMITED if s.part_draw[part] == 0 else int(max(s.power_left[domain], 0) // s.part_draw[part])


@kernel
def lacks_power(s: State, part: int, domain: int, tasks: int) -> bool:
    """Whether so many tasks in a domain would pass its budget, or one above it."""
    while domain != NONE:
        if powered(s, part, domain) < tasks:
            return True
        domain = s.parent[domain]
    return False


@kernel
def lacks_power_for_all(s: State, shape: int, domain: int) -> bool:
    """As `lacks_power`, for every task of a shape."""
    while domain != NONE and len(s.power_left) > 0:
        left = s.power_left[domain]
        for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
            draw, count = s.part_draw[s.role_part[role]], s.part_count[s.role_part[role]]
            if draw > 0 and left // draw < count:
                return True
            left -= count * draw
        domain = s.parent[domain]
    return False


@kernel
def draw_power(s: State, node: int, draw: int) -> None:
    for level in range(s.node_level + 1):
        s.power_left[s.domain_of[node, level]] -= draw
