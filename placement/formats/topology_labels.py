"""Recognises the node labels with which clouds and Topograph describe a network."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from placement.models.limits import MAX_LEVELS

Labels = Mapping[str, str]

TOPOGRAPH_ACCELERATOR = "accelerator.topograph.run/domain"

# Each scheme lists its keys widest first. Of schemes that say equally much, the earlier wins.
_FABRICS = (
    [f"fabric.topograph.run/tier-{tier}" for tier in reversed(range(MAX_LEVELS))],
    [f"network.topology.nvidia.com/{name}" for name in ("core", "spine", "leaf")],
    [f"cloud.google.com/gce-topology-{name}" for name in ("block", "subblock", "host")],
    [f"topology.k8s.aws/network-node-layer-{layer}" for layer in (1, 2, 3, 4)],
    [f"oci.oraclecloud.com/rdma.{name}_id" for name in ("hpc_island", "network_block", "local_block", "host")],
    [f"oci.oraclecloud.com/host.{name}_id" for name in ("network_block", "rack")],
)
_ACCELERATORS = (
    [TOPOGRAPH_ACCELERATOR, "accelerator.topograph.run/sub-domain"],
    ["network.topology.nvidia.com/accelerator"],
    ["nvidia.com/gpu.clique"],
    ["ds.coreweave.com/nvlink.domain"],
    ["topology.k8s.aws/ultraserver-id"],
)


def levels_of(labels: Iterable[Labels]) -> list[str]:
    """The label keys that form a tree over the nodes with these labels, widest first."""
    nodes = list(labels)
    carriers = Counter(key for node in nodes for key in node)
    return with_accelerators(_best_scheme(_FABRICS, carriers), nodes)


def with_accelerators(fabric: Sequence[str], nodes: Sequence[Labels]) -> list[str]:
    """The levels of a network, and among them those of the nodes' NVLink domains."""
    levels, carriers = list(fabric), Counter(key for node in nodes for key in node)
    for key in _best_scheme(_ACCELERATORS, carriers):
        levels.insert(_depth_of(key, levels, nodes), key)
    return levels[-MAX_LEVELS:]


def _best_scheme(schemes: Sequence[list[str]], carriers: Counter[str]) -> list[str]:
    """The keys in use of the scheme that labels most nodes."""
    keys = max(schemes, key=lambda scheme: max(carriers[key] for key in scheme))
    # A node without a level's label loses its narrower ones too, so a level that most of them lack does harm.
    return [key for at, key in enumerate(keys) if 2 * carriers[key] > max(carriers[other] for other in keys[at:])]


def _depth_of(key: str, levels: list[str], nodes: Sequence[Labels]) -> int:
    """An NVLink domain need not nest in the fabric. It goes above a level only if it joins whole domains of it."""
    for depth, level in enumerate(levels):
        pairs = {(tuple(map(node.get, levels[: depth + 1])), node.get(key)) for node in nodes if level in node}
        paths, values = {path for path, _ in pairs}, {value for _, value in pairs}
        if None not in values and len(values) < len(paths) == len(pairs):
            return depth
    return len(levels)
