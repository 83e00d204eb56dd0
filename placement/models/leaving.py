"""What running jobs hold, and the load that remains when some of them leave."""

from collections.abc import Mapping

from msgspec.structs import replace

from placement.models.resolved import GPU, WHOLE, Amounts, Resolved

Holding = tuple[Amounts, list[int]]
"""What one task takes of its node, and its devices there."""
Footprint = dict[int, list[Holding]]
"""A job's tasks, by node."""


def footprint(resolved: Resolved, index: int) -> Footprint:
    """What a running job holds now."""
    amounts = {role.name: role.amounts for role in resolved.gangs[resolved.gang_of[index]].roles}
    number_of, assumed = resolved.fleet.index, resolved.load.assumed
    held: Footprint = {}
    for position, task in enumerate(resolved.request.jobs[index].running):
        devices = task.gpus or assumed.get((index, position), [])
        held.setdefault(number_of[task.node], []).append((amounts[task.role], devices))
    return held


def add_holdings(taken: Amounts, shares: list[int], holdings: list[Holding], sign: int = 1) -> None:
    """Add tasks to one node's amounts and device shares, or with a `sign` of -1 take them off."""
    for amounts, devices in holdings:
        for name, amount in amounts.items():
            taken[name] = taken.get(name, 0) + sign * amount
        if devices:
            share = sign * min(amounts[GPU], WHOLE)
            for device in devices:
                shares[device] += share


def without(resolved: Resolved, leaving: Mapping[int, Footprint]) -> Resolved:
    """As if these running jobs held nothing. None of them may be on a node that is over capacity."""
    if not leaving:
        return resolved
    load = resolved.load
    touched = {node for held in leaving.values() for node in held}
    taken = {node: dict(load.taken.get(node, {})) for node in touched}
    devices = {node: list(load.devices.get(node, ())) for node in touched}
    for held in leaving.values():
        for node, holdings in held.items():
            add_holdings(taken[node], devices[node], holdings, -1)
    remaining = replace(
        load,
        taken=load.taken | taken,
        devices=load.devices | {node: shares for node, shares in devices.items() if shares},
        nodes={index: nodes for index, nodes in load.nodes.items() if index not in leaving},
    )
    return replace(resolved, load=remaining)
