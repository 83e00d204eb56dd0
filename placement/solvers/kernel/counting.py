"""The count tree: how many of a part's tasks each domain holds, and the best domain that holds them all.

Counts are cached by part and recomputed only below vertices that changed, so a run of equal jobs costs one path each.
For one part they are exact: a domain can take any multiple of its unit up to its `room`.
"""

from typing import Any

from placement.problem.assignment import NONE
from placement.problem.shapes import UNLIMITED
from placement.solvers.kernel.basics import random_below, sort_by, uniform
from placement.solvers.kernel.cliques import choose_by_clique
from placement.solvers.kernel.compiling import kernel, leaf
from placement.solvers.kernel.devices import is_eligible, most_in, slots
from placement.solvers.kernel.glancing import copy_count, is_full, is_uniform, may_copy
from placement.solvers.kernel.marking import is_barred
from placement.solvers.kernel.packing import packing_loss
from placement.solvers.kernel.powering import powered
from placement.solvers.kernel.state import State
from placement.solvers.kernel.victims import choose_victims, toll_for_bars

# A spot's misfit orders it by level, then by the children that it needs, then by the room that it would leave.
_PER_LEVEL = 1e9
_PER_CHILD = 1.0
_SAME_PRICE = 1e-9


@leaf
def _key(s: State, part: int) -> int:
    """A part has separate counts for displacing."""
    return 2 * part + (s.displacing != 0)


@leaf
def _by_price(s: State) -> bool:
    return s.thrifty or s.displacing != 0


@leaf
def goes_by_clique(s: State, part: int) -> bool:
    return bool(s.part_clique[part] > 0 and (s.part_bound[part] or not _by_price(s)))


@leaf
def _counts(s: State, part: int) -> Any:
    return s.counts[s.part_slot[_key(s, part)]]


@leaf
def cached(s: State, part: int, vertex: int) -> Any:
    return s.counts[s.part_slot[_key(s, part)], vertex]


@leaf
def _stamp(s: State, part: int, vertex: int) -> int:
    return int(max(s.version[vertex], s.displacer_clock if s.displacing else 0) * len(s.part_slot) + _key(s, part))


@leaf
def _squash(value: float) -> float:
    """Into (0, 1), keeping order."""
    return 0.5 + 0.5 * value / (1 + abs(value))


@leaf
def _allowed(s: State, part: int, domain: int, level: int, room: int) -> int:
    room, unit = min(room, most_in(s, part, domain, level), powered(s, part, domain)), s.part_unit[part, level]
    return room if unit == 1 else int(room - room % unit)


@leaf
def _count_node(s: State, part: int, node: int, idle: int) -> int:
    """Counts a node, copying from `idle` if they are alike. Returns the idle node to compare the next one with."""
    count, need = cached(s, part, node), s.part_count[part]
    count.stamp, count.room, count.spot = _stamp(s, part, node), 0, NONE
    if not is_eligible(s, part, node) or s.node_barred[node]:
        return idle
    barred = is_barred(s, part, node, False)
    if barred and not s.displacing:
        return idle
    rationed = s.rationed_row != NONE and s.capped[s.rationed_row, node]
    if s.displacing:
        room, _, toll = choose_victims(s, part, node, _allowed(s, part, node, s.node_level, need))
        room = _allowed(s, part, node, s.node_level, room)
        unbarring = toll_for_bars(s, part, node, room) if barred and room > 0 else 0.0
        count.room = room if unbarring >= 0 else 0
        count.price, count.misfit = toll / max(room, 1) + unbarring, 0.5
    elif idle != NONE and not rationed and s.node_idle[node] and s.node_twin[node] == s.node_twin[idle]:
        twin = cached(s, part, idle)
        count.room, count.price, count.misfit = twin.room, twin.price, twin.misfit
    else:
        room = slots(s, part, node, need + s.outlook)
        if rationed:
            room = min(room, s.ration[node] if part == s.rationed_part else 0)
        if s.scatter and room > 0:
            room = random_below(s, min(room, need) + 1)
        count.room = room = _allowed(s, part, node, s.node_level, room)
        if room > 0:
            count.price = s.node_cost[node] * s.cost_scale / room if s.thrifty and not s.node_paid[node] else 0.0
            noise = s.noise * uniform(s) if s.noise > 0 else 0.0
            count.misfit = _squash(packing_loss(s, node, part, min(room, need)) + noise)
        if s.node_idle[node] and s.noise == 0 and not (s.scatter or rationed) and s.part_crowd[part] == NONE:
            idle = node if s.part_draw[part] == 0 else NONE  # nodes that look alike may have unlike budgets
    if count.room >= need:
        count.spot, count.spot_price, count.spot_misfit = node, count.price * need, count.misfit
    return idle


@leaf
def _offer_spot(count: Any, spot: int, price: float, misfit: float) -> None:
    if (
        count.spot == NONE
        or price < count.spot_price - _SAME_PRICE
        or (price <= count.spot_price + _SAME_PRICE and misfit < count.spot_misfit)
    ):
        count.spot, count.spot_price, count.spot_misfit = spot, price, misfit


@kernel
def _count_above(s: State, part: int, vertex: int) -> None:
    """Sums up a vertex whose children are current."""
    count, need = cached(s, part, vertex), s.part_count[part]
    count.stamp, count.spot, count.price, count.misfit = _stamp(s, part, vertex), NONE, 1e100, 1.0
    room, widest, narrowest = 0, 0, UNLIMITED
    child = s.view_child[vertex]
    while child != NONE:
        below = cached(s, part, child)
        if below.room > 0:
            room += below.room
            widest = max(widest, below.widest if child > s.root else below.room)
            narrowest = min(narrowest, 0 if child > s.root else below.room)
            count.price, count.misfit = min(count.price, below.price), min(count.misfit, below.misfit)
            if below.spot != NONE:
                _offer_spot(count, below.spot, below.spot_price, below.spot_misfit)
        child = s.view_sibling[child]
    count.room, count.widest = min(room, UNLIMITED), widest
    if vertex > s.root:
        return
    level = s.domain_level[vertex]
    if part == s.aligned_part:
        room = room - room % s.grain[level] if room >= s.grain[level] else min(room, s.rest[level])
    count.room = room = _allowed(s, part, vertex, level, room)
    if room < need:
        count.spot = NONE  # held ranks may have used up this domain's `max_per`, though not that of one below it
    settled = count.spot != NONE and count.spot_price <= count.price * need + _SAME_PRICE
    if room < need or level < s.part_within[part]:
        return
    if goes_by_clique(s, part) and not (settled and (s.part_bound[part] or count.spot_misfit < _PER_LEVEL)):
        nodes, price, misfit = choose_by_clique(s, _counts(s, part), part, vertex, _by_price(s))
        if nodes > 0:
            # One clique is better than any one switch.
            width = (s.node_level - level) * (1.0 if s.part_bound[part] else 0.5 / s.node_level)
            _offer_spot(count, vertex, price, _PER_LEVEL * width + misfit)
        settled |= nodes > 0 or s.part_bound[part]
    if settled:
        return
    children, price = -(-need // widest), 0.0
    if _by_price(s) or (narrowest < widest and vertex != s.root):
        children = choose_children(s, part, vertex, need)
        for index in range(children):
            price += cached(s, part, s.pick_child[index]).price * s.pick_tasks[index]
    left = (room - need) / (room + need) + (s.noise * uniform(s) if s.noise > 0 else 0.0)
    _offer_spot(count, vertex, price, _PER_LEVEL * (s.node_level - level) + _PER_CHILD * children + left)


@leaf
def _claim_slot(s: State, part: int) -> None:
    """The part's own slot if it still has one, else the one unused for longest."""
    key = _key(s, part)
    slot = s.part_slot[key]
    if s.slot_part[slot] != key:
        for other in range(len(s.slot_part)):
            if s.slot_used[other] < s.slot_used[slot]:
                slot = other
        s.part_slot[key], s.slot_part[slot] = slot, key
    s.slot_used[slot] = s.work


@kernel
def count_nodes(s: State, part: int, node: int, most: int, idle: int) -> int:
    """Counts those that are outdated of up to `most` siblings. `idle` and the result are as for `_count_node`."""
    while node != NONE and most > 0:
        s.work += 1
        if cached(s, part, node).stamp != _stamp(s, part, node):
            idle = _count_node(s, part, node, idle)
        node, most = s.view_sibling[node], most - 1
    return idle


@kernel
def _count_below(s: State, part: int, top: int) -> None:
    s.pending[0], done, found, idle, modelled = top, 0, 1, NONE, 0
    while done < found:
        vertex, child = s.pending[done], s.view_child[s.pending[done]]
        done += 1
        if child >= len(s.listed_as):
            while child != NONE:
                s.work += 1
                if cached(s, part, child).stamp != _stamp(s, part, child):
                    s.pending[found] = child
                    found += 1
                child = s.view_sibling[child]
            continue
        if s.glancing:
            count = cached(s, part, vertex)
            count.stamp, count.room, count.widest, count.spot = _stamp(s, part, vertex), 0, 0, NONE
            alike = vertex < s.root and may_copy(s, part) and is_uniform(s, part, vertex)
            slot = s.domain_idle[vertex] % len(s.model_switch) if alike else 0
            if alike and modelled >> slot & 1 and copy_count(s, _counts(s, part), s.model_switch[slot], vertex):
                continue
            if not alike and is_full(s, part, vertex):
                continue
            if alike:
                s.model_switch[slot], modelled = vertex, modelled | 1 << slot
        idle = count_nodes(s, part, child, UNLIMITED, idle)
        _count_above(s, part, vertex)
    for index in range(found - 1, -1, -1):
        if s.view_child[s.pending[index]] >= len(s.listed_as):
            _count_above(s, part, s.pending[index])


@kernel
def recount(s: State, part: int, top: int) -> int:
    """Brings the part's counts at and below `top` up to date, and returns the room there."""
    s.work += 1
    _claim_slot(s, part)
    if top < len(s.listed_as):
        count_nodes(s, part, top, 1, NONE)
    elif cached(s, part, top).stamp != _stamp(s, part, top):
        _count_below(s, part, top)
    return int(cached(s, part, top).room)


@kernel
def begin_descent(s: State, part: int, spot: int) -> int:
    """Puts in `descent` a counted domain with all the part's tasks, or the nodes of its cliques; returns how many."""
    if goes_by_clique(s, part) and spot >= len(s.listed_as):
        nodes = choose_by_clique(s, _counts(s, part), part, spot, _by_price(s))[0]
        if nodes > 0:
            return nodes
    s.descent[0, 0], s.descent[0, 1] = spot, s.part_count[part]
    return 1


@leaf
def _gather(s: State, part: int, domain: int, need: int) -> int:
    """Lists the children that have room, looking through groups until those found are as good as any."""
    whole, found, best_room = cached(s, part, domain), 0, 0
    vertex = s.view_child[domain]
    while vertex != NONE and (vertex <= s.root or best_room < need):
        child = s.view_child[vertex] if vertex > s.root and cached(s, part, vertex).room > 0 else vertex
        while child != NONE:
            count = cached(s, part, child)
            if count.room > 0:
                s.pick_child[found], s.pick_key[found] = child, count.room + count.misfit
                if _by_price(s):
                    s.pick_key[found] = count.price + _SAME_PRICE * (count.misfit - min(count.room, need))
                if (count.price <= whole.price) if _by_price(s) else (count.room == whole.widest):
                    best_room += count.room
                found += 1
            child = s.view_sibling[child] if child != vertex else NONE
        vertex = s.view_sibling[vertex]
    return found


@kernel
def choose_children(s: State, part: int, domain: int, need: int) -> int:
    """Splits `need` tasks among a counted domain's children, into `pick_child` and `pick_tasks`; returns how many.

    It takes as few children as can hold them and, of those, the smallest that will do, so large ones stay whole.
    Where price comes first it takes the cheapest.
    """
    found = _gather(s, part, domain, need)
    sort_by(s.pick_key, s.pick_child, found)
    # `rest` is the room of the largest children, which stand behind the picks still to make after the next one.
    rest, largest = 0, found - 1
    while not _by_price(s) and rest + cached(s, part, s.pick_child[largest]).room < need:
        rest += cached(s, part, s.pick_child[largest]).room
        largest -= 1
    picked = 0
    for index in range(found):
        child = s.pick_child[index]
        room = cached(s, part, child).room
        if _by_price(s) or room + rest >= need:
            s.pick_child[picked], s.pick_tasks[picked] = child, min(room, need)
            need -= room
            picked += 1
            if need <= 0:
                break
            largest += 1
            if not _by_price(s):
                rest -= cached(s, part, s.pick_child[largest]).room
    return picked


@kernel
def even_out(s: State, part: int, picked: int, need: int) -> None:
    """Deals `need` tasks anew among the children just chosen, a segment to each in turn while it has room."""
    unit = s.part_unit[part, s.part_even[part]]
    for index in range(picked):
        s.pick_tasks[index] = 0
    while need > 0:
        for index in range(picked):
            if need > 0 and s.pick_tasks[index] < cached(s, part, s.pick_child[index]).room:
                s.pick_tasks[index] += unit
                need -= unit
