"""Resolves the cluster: its nodes, the tree of domains and the speed of each uplink."""

import math

from placement.models.errors import InputError
from placement.models.grouping import build_distinct, fingerprint, first_positions, number_equals, require_unique
from placement.models.hostlist import HostList, is_host_list
from placement.models.limits import (
    MAX_GPUS,
    MAX_GPUS_PER_NODE,
    MAX_LEVELS,
    MAX_NAME_LENGTH,
    MAX_NODES,
    require_at_most,
)
from placement.models.presets import with_system
from placement.models.quantities import amounts_of, gpu_key
from placement.models.request import Cluster, Link, Node, Quantity
from placement.models.resolved import GPU, NODE, WHOLE, Amounts, Fleet
from placement.models.sharing import require_sound_memory
from placement.models.wirings import resolve_wirings
from placement.models.wording import placed_under, show, suggest


def resolve_fleet(cluster: Cluster) -> Fleet:
    """Raises `InputError`."""
    levels = _levels(cluster.levels)
    entries = cluster.nodes
    resources = [entry.resources for entry in entries]
    kinds, kind_of = build_distinct(resources, map(fingerprint, resources), _capacity, "cluster.nodes[{}].resources")
    require_sound_memory(entries)
    names, origins = _expand(entries)
    if len(names) > len(entries):
        entries, kind_of = [entries[origin] for origin in origins], [kind_of[origin] for origin in origins]
    gpus = [kind.get(GPU, 0) // WHOLE for kind in kinds]
    require_at_most(MAX_GPUS, sum(map(gpus.__getitem__, kind_of)), "GPUs", "cluster.nodes")
    index = dict(zip(names, range(len(names)), strict=True))
    if len(index) < len(names):
        require_unique(names, "node", lambda node: f"cluster.nodes[{origins[node]}].name")
    models = [entry.gpu_model for entry in entries]
    folded = {model: (model or "").casefold() for model in set(models)}
    domains, network = _domains(levels, entries), with_system(cluster.network)
    clique = network.nvlink_label
    fleet = Fleet(
        levels=levels,
        names=names,
        index=index,
        entries=entries,
        origins=origins,
        kinds=kinds,
        kind_of=kind_of,
        capacity=list(map(kinds.__getitem__, kind_of)),
        models=list(map(folded.__getitem__, models)),
        domains=domains,
        uplink_gbps=_level_speeds(network.uplink_gbps, levels, domains),
        network=network,
        cliques=[] if clique is None else _cliques(clique, levels, domains, entries),
    )
    _override_speeds(fleet, cluster.network.links)
    fleet.wirings.extend(resolve_wirings(cluster.wirings, fleet))
    return fleet


def level_index(levels: list[str], name: str, path: str) -> int:
    """The position of the level `name`. Raises `InputError` at `path` if there is none."""
    if name not in levels:
        remedy = suggest(name, levels, f"Add it to cluster.levels, or use one of: {', '.join(levels)}")
        raise InputError(path, f"unknown level {show(name)}", remedy, name)
    return levels.index(name)


def _levels(written: list[str]) -> list[str]:
    above = written[:-1] if written[-1:] == [NODE] else written
    require_at_most(MAX_LEVELS, len(above), "levels", "cluster.levels")
    if NODE in above:
        path = f"cluster.levels[{above.index(NODE)}]"
        raise InputError(path, "'node' is always the last level", "List levels widest first, and leave it out", NODE)
    require_unique(above, "level", "cluster.levels[{}]".format)
    return [*above, NODE]


def _capacity(resources: dict[str, Quantity]) -> Amounts:
    amounts = amounts_of(resources)
    gpus, fraction = divmod(amounts.get(GPU, 0), WHOLE)
    if fraction or gpus > MAX_GPUS_PER_NODE:
        key = gpu_key(resources)
        require_at_most(MAX_GPUS_PER_NODE, gpus, "GPUs on one node", key)
        remedy = "Write the number of devices, and put what is taken under `used`"
        raise InputError(key, f"{show(resources[key])} is not a whole number of GPUs", remedy, resources[key])
    return amounts


def _expand(entries: list[Node]) -> tuple[list[str], list[int] | range]:
    """Every node's name, and the position of the entry that it comes from."""
    written = [entry.name for entry in entries]
    if not is_host_list("".join(written)) and max(map(len, written), default=0) <= MAX_NAME_LENGTH:
        return written, range(len(written))
    host_lists = {}
    total = 0
    for position, name in enumerate(written):
        try:
            if is_host_list(name) or len(name) > MAX_NAME_LENGTH:
                host_lists[position] = HostList(name)
            total += host_lists[position].count() if position in host_lists else 1
            require_at_most(MAX_NODES, total, "nodes", "")
        except InputError as error:
            raise placed_under(f"cluster.nodes[{position}].name", error) from None
    names: list[str] = []
    origins: list[int] = []
    for position, name in enumerate(written):
        names += host_lists[position].names() if position in host_lists else [name]
        origins += [position] * (len(names) - len(origins))
    return names, origins


def _domains(levels: list[str], entries: list[Node]) -> list[list[int]]:
    domains: list[list[int]] = []
    for key in levels[:-1]:
        # A node's index equals no label, so a node without one is alone.
        values = [entry.labels.get(key, node) for node, entry in enumerate(entries)]
        domains.append(number_equals(zip(domains[-1], values, strict=True) if domains else values))
    return [*domains, list(range(len(entries)))]


def _cliques(label: str, levels: list[str], domains: list[list[int]], entries: list[Node]) -> list[int]:
    if label in levels:
        return domains[levels.index(label)]
    return number_equals([entry.labels.get(label, node) for node, entry in enumerate(entries)])


def _level_speeds(stated: dict[str, float], levels: list[str], domains: list[list[int]]) -> list[list[float]]:
    for name in stated:
        level_index(levels, name, f"cluster.network.uplink_gbps.{name}")
    return [
        [stated.get(name, math.inf)] * (max(of_node, default=-1) + 1)
        for name, of_node in zip(levels, domains, strict=True)
    ]


def domains_by_path(fleet: Fleet, paths: list[list[str]]) -> dict[tuple[str, ...], int]:
    """The domains of each level that one of these paths could name."""
    return {
        tuple(fleet.path(level, node)): domain
        for level in {len(path) - 1 for path in paths if len(path) <= len(fleet.levels)}
        for domain, node in enumerate(first_positions(fleet.domains[level]))
    }


def _override_speeds(fleet: Fleet, links: list[Link]) -> None:
    """Apply the speeds of single links, then the nodes' own."""
    by_path = domains_by_path(fleet, [link.path for link in links])
    stated = set()
    for position, link in enumerate(links):
        path = tuple(link.path)
        if path not in by_path or path in stated:
            error = _link_error(fleet, link.path, repeated=path in stated)
            raise placed_under(f"cluster.network.links[{position}].path", error)
        stated.add(path)
        fleet.uplink_gbps[len(path) - 1][by_path[path]] = link.gbps
    for node, entry in enumerate(fleet.entries):
        if entry.uplink_gbps is not None:
            fleet.uplink_gbps[-1][node] = entry.uplink_gbps


def _link_error(fleet: Fleet, path: list[str], repeated: bool) -> InputError:
    if repeated:
        return InputError("", f"duplicate link {show(path)}", "State each link once, with its speeds summed", path)
    remedy = f"Give a node's labels, one for each level from the widest down ({', '.join(fleet.levels)})"
    if fleet.names:
        nearest = max(
            range(len(fleet.names)), key=lambda node: len(set(path) & set(fleet.entries[node].labels.values()))
        )
        remedy += f": a start of {show(fleet.path(len(fleet.levels) - 1, nearest))}, for example"
    return InputError("", f"no domain has the path {show(path)}", remedy, path)
