import pytest

from placement.formats.topology_labels import levels_of

SPINE, LEAF, CLIQUE = "network.topology.nvidia.com/spine", "network.topology.nvidia.com/leaf", "nvidia.com/gpu.clique"


@pytest.mark.parametrize(
    ("prefix", "widest_first"),
    [
        ("fabric.topograph.run/tier-", "2 1 0"),
        ("network.topology.nvidia.com/", "core spine leaf accelerator"),
        ("cloud.google.com/gce-topology-", "block subblock host"),
        ("topology.k8s.aws/", "network-node-layer-1 network-node-layer-2 network-node-layer-3 ultraserver-id"),
        ("oci.oraclecloud.com/rdma.", "hpc_island_id network_block_id local_block_id"),
        ("nvidia.com/", "gpu.clique"),
        ("", ""),
    ],
)
def test_each_scheme_is_put_in_order(prefix, widest_first):
    keys = [prefix + name for name in widest_first.split()]
    assert levels_of([dict.fromkeys(sorted(keys), "x"), {"kubernetes.io/hostname": "login"}]) == keys


@pytest.mark.parametrize(
    ("cliques", "expected"),
    [
        ("aaaabbbb", [SPINE, CLIQUE, LEAF]),
        ("aabbccdd", [SPINE, LEAF, CLIQUE]),
        ("abababab", [SPINE, LEAF, CLIQUE]),
        ("aaaa----", [SPINE, LEAF, CLIQUE]),
    ],
)
def test_a_clique_never_splits_a_leaf_from_above(cliques, expected):
    nodes = [{SPINE: "s", LEAF: f"l{at // 2}"} | ({} if c == "-" else {CLIQUE: c}) for at, c in enumerate(cliques)]
    assert levels_of(nodes) == expected


def test_the_scheme_and_the_levels_that_most_nodes_have_win():
    stray = {"fabric.topograph.run/tier-0": "t", SPINE: "s", LEAF: "a"}
    assert levels_of([stray, {LEAF: "a"}, {LEAF: "b"}]) == [LEAF]
