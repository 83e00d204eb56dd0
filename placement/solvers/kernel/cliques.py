"""Chooses nodes by NVLink domain, or *clique*, where those cut across the tree and so have no counts of their own."""

from typing import Any

from placement.problem.assignment import NONE
from placement.solvers.kernel.basics import sort_by
from placement.solvers.kernel.compiling import kernel
from placement.solvers.kernel.state import State


@kernel
def _tally_cliques(s: State, counts: Any, top: int) -> tuple[int, int]:
    """Lists the nodes with room below a vertex in `clique_nodes`, and their cliques in `clique_list`."""
    nodes = cliques = 0
    s.descent[0, 0], stacked = top, 1
    while stacked > 0:
        stacked -= 1
        child = s.view_child[s.descent[stacked, 0]]
        while child != NONE:
            if counts[child].room > 0 and child >= len(s.listed_as):
                s.descent[stacked, 0] = child
                stacked += 1
            elif counts[child].room > 0:
                clique = s.node_clique[child]
                if s.clique_room[clique] == 0:
                    s.clique_list[cliques], s.clique_price[clique] = clique, 0.0
                    cliques += 1
                s.clique_room[clique] += counts[child].room
                s.clique_price[clique] += counts[child].room * counts[child].price
                s.clique_nodes[nodes] = child
                nodes += 1
            child = s.view_sibling[child]
    s.work += nodes
    return nodes, cliques


@kernel
def _grant(s: State, cliques: int, unit: int, need: int, by_price: bool) -> float:
    """Turns each clique's room into its share of `need`: the cheapest, or the largest and then the best fit.

    Returns how many it uses, plus less than 1 for the room left in the last; negative if they cannot hold it.
    """
    usable = total = 0
    for index in range(cliques):
        clique = s.clique_list[index]
        room, s.clique_room[clique] = s.clique_room[clique], 0
        if room >= unit:
            s.clique_list[usable], s.clique_size[clique] = clique, room
            s.clique_key[usable] = (s.clique_price[clique] if by_price else 0.0) / room - 1e-12 * room
            usable, total = usable + 1, total + room - room % unit
    if total < need:
        return -1.0
    sort_by(s.clique_key, s.clique_list, usable)
    used = 0
    while True:
        index = used
        for other in range(used + 1, used if by_price else usable):
            if need <= s.clique_size[s.clique_list[other]] < s.clique_size[s.clique_list[index]]:
                index = other
        room = s.clique_size[s.clique_list[index]]
        s.clique_room[s.clique_list[index]] = tasks = min(room - room % unit, need)
        used, need = used + 1, need - tasks
        if need == 0:
            return float(used + (room - tasks) / (room + tasks))


@kernel
def choose_by_clique(s: State, counts: Any, part: int, top: int, by_price: bool) -> tuple[int, float, float]:
    """Puts in `descent` nodes below a counted domain, with their tasks, so that each clique has whole runs of ranks.

    Returns how many, which is 0 if there is no way, then their price and their misfit.
    """
    nodes, cliques = _tally_cliques(s, counts, top)
    misfit = _grant(s, cliques, s.part_clique[part], s.part_count[part], by_price)
    chosen = 0
    for index in range(nodes):
        node = s.clique_nodes[index]
        if s.clique_room[s.node_clique[node]] > 0:
            s.clique_nodes[chosen] = node
            s.clique_key[chosen] = counts[node].price if by_price else -float(counts[node].room)
            chosen += 1
    sort_by(s.clique_key, s.clique_nodes, chosen)
    found, price = 0, 0.0
    for index in range(chosen):
        node = s.clique_nodes[index]
        tasks = min(counts[node].room, s.clique_room[s.node_clique[node]])
        if tasks > 0:
            s.clique_room[s.node_clique[node]] -= tasks
            s.descent[found, 0], s.descent[found, 1] = node, tasks
            found, price = found + 1, price + tasks * counts[node].price
    return found, price, misfit


@kernel
def splits_clique(s: State, job: int, shape: int) -> bool:
    """Whether the nodes that the job's tasks name break a rule on NVLink domains."""
    for role in range(s.shape_roles[shape], s.shape_roles[shape + 1]):
        part, first = s.role_part[role], s.task_start[job] + s.role_offset[role]
        for rank in range(s.part_count[part] if s.part_bound[part] and not s.shape_stays[shape] else 0):
            leader = first + rank - rank % s.part_clique[part]
            if s.node_clique[s.task_node[first + rank]] != s.node_clique[s.task_node[leader]]:
                return True
    return False
