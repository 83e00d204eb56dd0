"""Uplinks whose ports are chosen by hash, as docs/model.md states it. Each function also takes arrays."""

import numpy as np

from placement.models.request import Network
from placement.models.speed import Members, Numbers


def times_sent_by_connection(pattern: str, whole: Members, channels: int) -> Numbers:
    """As `times_sent`, for one of the connections that are hashed onto ports."""
    gpus, _, servers = whole
    if pattern == "ring":
        return 2 * (gpus - 1) / gpus / channels
    return 1 / gpus if pattern == "all_to_all" else 2 / servers


def ports_of(network: Network, gbps: Numbers) -> Numbers:
    """Of an uplink above the nodes, under `ecmp`."""
    return np.maximum(np.floor(gbps / network.port_gbps + 0.5), 1)


def collisions(connections: Numbers, ports: Numbers, domains: Numbers) -> Numbers:
    """How many times longer a link takes when its ports are chosen by hash, for a job that waits for the fullest port
    of so many links. It is a fit to the expected maximum."""
    mean, others = connections / ports, 1 - 1 / ports
    spread = np.sqrt(mean * others * np.log(domains * ports))
    fullest = mean + spread + others * np.log(domains * np.minimum(connections, ports)) / 4
    return np.minimum(np.maximum(fullest, 1), connections) / mean
