"""The cluster that the families share: 8-GPU nodes under leaves, spines and, for the largest, zones."""

from collections.abc import Sequence
from dataclasses import dataclass

from placement.models.request import Cluster, Network, Node, Quantity

GPUS_PER_NODE = 8
CPUS_PER_NODE = 96
NODE_RESOURCES: dict[str, Quantity] = {"gpu": GPUS_PER_NODE, "cpu": CPUS_PER_NODE, "memory": "1Ti"}
SPINES_PER_ZONE = 8


@dataclass(frozen=True)
class Fabric:
    """Leaves of 16 nodes and spines of 8 leaves, both smaller in a small cluster so that it has several of each."""

    nodes: int

    @property
    def leaf_nodes(self) -> int:
        return min(16, max(4, self.nodes // 8))

    @property
    def spine_leaves(self) -> int:
        return min(8, max(2, self.nodes // self.leaf_nodes // 2))

    @property
    def spine_nodes(self) -> int:
        return self.leaf_nodes * self.spine_leaves

    @property
    def gpus(self) -> int:
        return self.nodes * GPUS_PER_NODE

    def leaves(self) -> list[range]:
        """The nodes of each leaf. The last may be short."""
        size = self.leaf_nodes
        return [range(first, min(first + size, self.nodes)) for first in range(0, self.nodes, size)]

    def network(self, node_gbps: float, leaf_ratio: float, spine_ratio: float, gpu_gbps: float = 3600) -> Network:
        """Links oversubscribed by these ratios: what is below a switch, over its uplink."""
        leaf_gbps = node_gbps * self.leaf_nodes / leaf_ratio
        spine_gbps = leaf_gbps * self.spine_leaves / spine_ratio
        return Network(gpu_gbps=gpu_gbps, uplink_gbps={"node": node_gbps, "leaf": leaf_gbps, "spine": spine_gbps})

    def cluster(self, network: Network, models: Sequence[str] = ("H100",), zones: bool = False) -> Cluster:
        """Nodes listed one by one, as a cluster manager sends them. Leaves take the GPU models in turn."""
        nodes: list[Node] = []
        for leaf, members in enumerate(self.leaves()):
            spine = leaf // self.spine_leaves
            labels = {"zone": f"z{spine // SPINES_PER_ZONE}"} if zones else {}
            labels |= {"spine": f"s{spine:03}", "leaf": f"l{leaf:04}"}
            model = models[leaf % len(models)]
            nodes += (
                Node(name=node_name(n), resources=NODE_RESOURCES, gpu_model=model, labels=labels) for n in members
            )
        return Cluster(nodes=nodes, levels=list(nodes[0].labels), network=network)


def node_name(node: int) -> str:
    return f"n{node:06}"
