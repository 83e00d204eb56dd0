"""Attempts at a cheaper set of nodes: shut some, perhaps open cheaper ones, and work off the overload or go back."""

from placement.problem.assignment import NONE
from placement.solvers.kernel.bins import Bins
from placement.solvers.kernel.compiling import entry, kernel, leaf
from placement.solvers.kernel.swapping import draw, may_use, refresh, relieve, relocate, window

_ROUNDING = 1e-9
_EXCHANGE_CHANCE = 0.7
_MOST_EXCHANGED = 8
_OPENING_DRAWS = 16
_MOST_COMPARED = 512
_LEAST_STEPS, _STEPS_PER_TASK = 30, 4


@kernel
def _set_shut(b: Bins, node: int, shut: bool) -> None:
    b.node_shut[node] = shut
    for resource in range(len(b.scale)):
        b.slack[resource] += b.node_room[node, resource] * (-1 if shut else 1)
    refresh(b, node)


@leaf
def _keep(b: Bins) -> None:
    cost = 0.0
    for node in range(len(b.node_price)):
        cost += b.node_price[node] * (b.node_tasks[node] > 0)
    b.best_cost, b.best_step = cost, b.step
    for item in range(len(b.item_node)):
        b.best_node[item] = b.item_node[item]


@leaf
def _restore(b: Bins) -> None:
    """Goes back to the best packing, with the nodes shut that it does not pay for."""
    for item in range(len(b.item_node)):
        if b.item_node[item] != b.best_node[item]:
            relocate(b, item, b.best_node[item])
    for node in range(len(b.node_price)):
        shut = b.node_price[node] > 0 and b.node_tasks[node] == 0
        if shut != b.node_shut[node]:
            _set_shut(b, node, shut)
        elif b.node_stale[node]:
            refresh(b, node)


@leaf
def _least_useful(b: Bins, first: int, end: int) -> int:
    """The open node that carries least for its price, unless it has been tried too often."""
    chosen, least = NONE, 1e300
    for node in range(first, end):
        if b.node_price[node] > 0 and not b.node_shut[node]:
            use = (b.node_load[node] + 0.01) * (1 + b.node_tries[node]) / b.node_price[node]
            if use < least:
                chosen, least = node, use
    return chosen


@leaf
def _choose_nodes(b: Bins) -> int:
    """Leaves open nodes that cost less than the best packing. Returns how many tasks must move, or 0 if hopeless."""
    exchanging = draw(b, 1) < _EXCHANGE_CHANCE
    first, end = window(b, 0, len(b.node_price), _MOST_COMPARED)
    saved, homeless = 0.0, 0
    for _ in range(1 + int(draw(b, _MOST_EXCHANGED * exchanging))):
        node = _least_useful(b, first, end)
        if node != NONE:
            _set_shut(b, node, True)
            b.node_tries[node] += 1
            saved += b.node_price[node] * (1 - _ROUNDING)
            homeless += b.node_tasks[node]
    for _ in range(_OPENING_DRAWS * exchanging if homeless else 0):
        item = b.node_head[b.faulty[int(draw(b, b.faulty_count))]]
        item = b.item_next[item] if b.item_part[item] == NONE else item
        node = b.item_first[item] + int(draw(b, b.item_end[item] - b.item_first[item]))
        if b.node_shut[node] and b.node_tasks[node] == 0 and b.node_price[node] < saved and may_use(b, item, node):
            _set_shut(b, node, False)
            saved -= b.node_price[node]
    for resource in range(len(b.scale)):
        if b.slack[resource] < 0:
            return 0
    return homeless


@entry
def close_nodes(b: Bins, steps: int, work: int) -> int:
    """Goes on for `steps` steps or about `work` nanoseconds, and returns the steps made."""
    began, b.work = b.step, 0
    while b.step - began < steps and b.work < work:
        b.step += 1
        if b.step < b.attempt_end:
            relieve(b)
            if b.faulty_count == 0:
                _keep(b)
                b.attempt_end = 0
        else:
            _restore(b)
            homeless = _choose_nodes(b)
            b.work += 2 * (len(b.item_node) + len(b.node_price)) + 200
            if homeless:
                # Most attempts are short; the longest grow with the time since the last success.
                longer = 2 * (b.step - b.best_step) * b.persistence * draw(b, 1) ** 3
                b.attempt_end = b.step + _LEAST_STEPS + _STEPS_PER_TASK * homeless + int(longer)
    return b.step - began
