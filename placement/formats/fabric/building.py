"""Joins a network's wiring with what else is known of its hosts, into a request."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from placement.formats.fabric.reducing import LEVEL_NAMES, Tree, reduce_to_tree
from placement.formats.fabric.wiring import UNKNOWN_GBPS, Wiring
from placement.formats.imported import Imported, some
from placement.formats.topology_labels import with_accelerators
from placement.models.decoding import read
from placement.models.errors import InputError
from placement.models.fleet import resolve_fleet
from placement.models.quantities import amounts_of
from placement.models.request import Cluster, Link, Node, Quantity, Request
from placement.models.resolved import GPU
from placement.models.resolving import resolve_jobs
from placement.models.wording import placed_under, show

_NO_PATH_GBPS = 1e-6


def parse_resources(text: str) -> dict[str, Quantity]:
    """From `gpu=8,memory=1Ti`."""
    resources: dict[str, Quantity] = {}
    for item in filter(None, text.split(",")):
        name, _, amount = map(str.strip, item.partition("="))
        if not name or not amount or name in resources:
            raise InputError("--resources", f"{show(item)} is not a new name=amount", "Write gpu=8,memory=1Ti", item)
        resources[GPU if name.casefold() in ("gpu", "gpus") else name] = int(amount) if amount.isdecimal() else amount
    try:
        amounts_of(resources)
    except InputError as error:
        raise placed_under("--resources", error) from None
    return resources


def build_request(
    wiring: Wiring,
    resources: dict[str, Quantity] | None = None,
    base: Request | None = None,
    exclude: Sequence[str] = (),
) -> Imported:
    """`base` gives the nodes that it lists, and everything but the tree. Other hosts get `resources`."""
    base = base or Request(cluster=Cluster(nodes=[]), jobs=[])
    notes = list(wiring.notes)
    nodes, others = _choose_nodes(wiring, resources or {}, base.cluster, exclude, notes)
    left_out = wiring.hosts.keys() - nodes.keys()
    cables = [cable for cable in wiring.cables if left_out.isdisjoint(cable[:2])]
    tree = reduce_to_tree(nodes, cables)
    if not tree.switch_of:
        raise InputError("", "no host is cabled to a switch", "Name a file that lists hosts, switches and their links")
    placed = [_in_tree(node, host, tree) for host, node in nodes.items()] + [_in_tree(n, None, tree) for n in others]
    levels = with_accelerators(LEVEL_NAMES[: len(tree.levels)][::-1], [node.labels for node in placed])
    network = replace(base.cluster.network, uplink_gbps={}, links=_links(tree, levels, placed))
    notes += [*tree.notes, *_doubts(tree, nodes, others)]
    if unknown := sum(cable.gbps == UNKNOWN_GBPS for cable in cables):
        notes.append(f"{unknown:,} of {len(cables):,} links state no speed, so their uplinks never limit.")
    if base.cluster.levels or base.cluster.network.uplink_gbps or base.cluster.network.links:
        notes.append(f"The levels and uplinks of --cluster are replaced. The levels are now {', '.join(levels)}.")
    request = read(replace(base, cluster=replace(base.cluster, nodes=placed, levels=levels, network=network)), Request)
    resolve_jobs(request)
    return Imported(request, notes)


def _choose_nodes(
    wiring: Wiring, resources: dict[str, Quantity], cluster: Cluster, exclude: Sequence[str], notes: list[str]
) -> tuple[dict[str, Node], list[Node]]:
    """The nodes by their name in the wiring, and the cluster's nodes that are not in it."""
    fleet = resolve_fleet(cluster)
    listed = {name: replace(entry, name=name) for name, entry in zip(fleet.names, fleet.entries, strict=True)}
    matches = _match(wiring.hosts, listed)
    excluded = {host for host in wiring.hosts if any(fnmatchcase(host.lower(), glob.lower()) for glob in exclude)}
    nodes, unknown = {}, []
    for host, node in wiring.hosts.items():
        known = listed.pop(matches[host]) if host in matches else None
        if host in excluded:
            continue
        if known:
            nodes[host] = replace(known, labels=node.labels | known.labels)
        elif node.resources or resources:
            nodes[host] = replace(node, resources=resources | node.resources)
        else:
            unknown.append(host)
    if unknown and not nodes:
        remedy = "Add --resources gpu=8,cpu=96,memory=1Ti, or --cluster with a file that lists these hosts"
        raise InputError("", f"nothing says what the hosts have: {some(unknown)}", remedy)
    if unknown:
        notes.append(f"Hosts whose resources are unknown are left out: {some(unknown)}. --resources would add them.")
    if exclude:
        notes.append(f"--exclude leaves out {some(sorted(excluded)) or 'no host'}.")
    return nodes, list(listed.values())


def _match(hosts: Collection[str], names: Collection[str]) -> dict[str, str]:
    """By the same name, or failing that in any letter case and without the domain, where that leaves no doubt."""
    matches = {host: host for host in hosts if host in names}
    alike: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, group in enumerate((hosts, names)):
        for name in group:
            if name not in matches:
                short = name.partition(".")[0]
                alike[name if short.isdigit() else short.casefold()][side].append(name)
    return matches | {ours[0]: theirs[0] for ours, theirs in alike.values() if len(ours) == len(theirs) == 1}


def _in_tree(node: Node, host: str | None, tree: Tree) -> Node:
    labels = {key: value for key, value in node.labels.items() if key not in LEVEL_NAMES[: len(tree.levels)]}
    if host is None or host not in tree.switch_of:
        return replace(node, labels=labels)
    switch, gbps = tree.switch_of[host], tree.host_gbps[host]
    for name, level in zip(LEVEL_NAMES, tree.levels, strict=False):
        if switch in level.domain_of:
            labels[name] = level.domain_of[switch]
    return replace(node, labels=labels, uplink_gbps=node.uplink_gbps if gbps == UNKNOWN_GBPS else round(gbps, 6))


def _links(tree: Tree, levels: list[str], nodes: list[Node]) -> list[Link]:
    links = []
    for name, level in zip(LEVEL_NAMES, tree.levels, strict=False):
        members = {node.labels[name]: node for node in nodes if name in node.labels}
        unstated = _NO_PATH_GBPS if level is tree.levels[-1] and len(members) > 1 else UNKNOWN_GBPS
        for domain, node in members.items():
            if (gbps := level.uplink_gbps.get(domain, unstated)) != UNKNOWN_GBPS:
                path = [node.labels[key] for key in levels[: levels.index(name) + 1]]
                links.append(Link(path=path, gbps=round(gbps, 6)))
    return links


def _doubts(tree: Tree, nodes: dict[str, Node], others: list[Node]) -> Iterator[str]:
    if len(islands := set(tree.levels[-1].domain_of.values())) > 1:
        top = LEVEL_NAMES[len(tree.levels) - 1]
        yield f"The network has {len(islands)} parts with no path between them. Give jobs `within: {top}`."
    if loose := [node.name for host, node in nodes.items() if host not in tree.switch_of] + [n.name for n in others]:
        yield f"Nodes that are cabled to no switch are each alone at every level, with no limit: {some(loose)}."
    usual = Counter(tree.host_gbps.values()).most_common(1)[0][0]
    if usual != UNKNOWN_GBPS and (slow := sorted(host for host, gbps in tree.host_gbps.items() if gbps < usual)):
        slow.sort(key=tree.host_gbps.__getitem__)
        yield f"Hosts with less than the usual {usual:g} Gb/s may lack a cable, or not be for jobs: {some(slow)}."
