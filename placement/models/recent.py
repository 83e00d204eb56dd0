"""Keeps the last few clusters as they were compiled, since a manager sends the same one again and again."""

import threading
from operator import attrgetter

from msgspec.structs import replace

from placement.models.fleet import resolve_fleet
from placement.models.grouping import fingerprint
from placement.models.limits import MAX_NODES
from placement.models.request import Cluster
from placement.models.resolved import Fleet

_MOST_KEPT = 4
_built_from = attrgetter(
    "name", "resources", "labels", "gpu_model", "gpu_memory", "wiring", "uplink_gbps", "cost_per_hour"
)
"""All that a fleet and its `compiled` parts read of a node. Load, cordons, taints and windows are read afresh."""

_lock = threading.Lock()
_kept: dict[bytes, Fleet] = {}
"""The least recently used first."""


def recent_fleet(cluster: Cluster) -> Fleet:
    """As `resolve_fleet`. The key is the cluster's whole description, so two different ones never share it."""
    key = fingerprint((cluster.levels, cluster.network, cluster.wirings, list(map(_built_from, cluster.nodes))))
    with _lock:
        fleet = _kept.pop(key, None)
    if fleet is None:
        fleet = resolve_fleet(cluster)
    with _lock:
        _kept[key] = replace(fleet, entries=[])
        while len(_kept) > _MOST_KEPT or sum(len(each.names) for each in _kept.values()) > MAX_NODES:
            del _kept[next(iter(_kept))]
    one_each = len(fleet.names) == len(cluster.nodes)
    return replace(fleet, entries=cluster.nodes if one_each else list(map(cluster.nodes.__getitem__, fleet.origins)))
