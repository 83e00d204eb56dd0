import json
import random
from collections import Counter

import pytest

from placement.formats.base import read_base
from placement.formats.fabric.building import build_request
from placement.formats.fabric.ibnetdiscover import read_ibnetdiscover
from placement.formats.fabric.node_link import read_node_link
from placement.formats.fabric.topograph import read_topograph
from placement.formats.files import File
from tests.cli.running import run
from tests.formats.public_data import public_file

GPUS = {"gpu": 8}
FABRIC = """\
Switch\t8 "S-a"\t\t# "MF0;left:MQM8700/U1" enhanced port 0 lid 1 lmc 0
[1]\t"H-1"[1](1) \t\t# "n1 mlx5_0" lid 4 4xHDR
[2]\t"H-2"[1](2) \t\t# "n1 mlx5_1" lid 5 2xHDR
[3]\t"S-c"[1]\t\t# "Quantum" lid 3 4xEDR
[4]\t"S-c"[2]\t\t# "Quantum" lid 3 4xEDR

Switch\t8 "S-b"\t\t# "Quantum" base port 0 lid 2 lmc 0
[1]\t"H-3"[1](3) \t\t# "n2 HCA-1" lid 6 4xHDR
[2]\t"H-4"[1](4) \t\t# "MT4123 ConnectX6 Mellanox Technologies" lid 7 4xHDR
[3][ext 3]\t"S-c"[3]\t\t# "Quantum" lid 3 4xEDR

Switch\t8 "S-c"\t\t# "Quantum" base port 0 lid 3 lmc 0
[1]\t"S-a"[3]\t\t# "MF0;left:MQM8700/U1" lid 1 4xEDR
[2]\t"S-a"[4]\t\t# "MF0;left:MQM8700/U1" lid 1 4xEDR
[3]\t"S-b"[3][ext 3]\t\t# "Quantum" lid 2 4xEDR

Ca\t1 "H-1"\t\t# "n1 mlx5_0"
[1](1) \t"S-a"[1]\t\t# lid 4 lmc 0 "MF0;left:MQM8700/U1" lid 1 4xHDR
Ca\t1 "H-2"\t\t# "n1 mlx5_1"
Ca\t1 "H-3"\t\t# "n2 HCA-1"
Ca\t1 "H-4"\t\t# "MT4123 ConnectX6 Mellanox Technologies"
"""


def graph(pairs, gbps=100, **more):
    """Hosts' names begin with h."""
    nodes = [{"id": name, "type": "host" if name[0] == "h" else "switch"} for name in sorted(set().union(*pairs))]
    links = [{"source": one, "target": other, "gbps": gbps} for one, other in pairs]
    return File("graph.json", json.dumps({"nodes": nodes, "links": links, **more}).encode())


def reduced(pairs, **more):
    request, notes = build_request(read_node_link(graph(pairs, **more)), GPUS)
    return request.cluster, " ".join(notes)


def uplinks(cluster):
    return {"/".join(link.path): link.gbps for link in cluster.network.links}


def fat_tree():
    """Two pods of two leaves of four hosts. Each pod has two spines, and each spine a core of its own rail."""
    pairs = [(f"h{leaf}{host}", f"l{leaf}") for leaf in range(4) for host in range(4)]
    pairs += [(f"l{leaf}", f"s{leaf // 2}{spine}") for leaf in range(4) for spine in range(2)]
    return pairs + [(f"s{pod}{spine}", f"c{spine}") for pod in range(2) for spine in range(2)]


FAT_UPLINKS = dict.fromkeys(["c0/s00", "c0/s10", "c0/s00/l0", "c0/s00/l1", "c0/s10/l2", "c0/s10/l3"], 200)


def test_a_fat_tree_has_its_pods_and_summed_uplinks():
    cluster, notes = reduced(fat_tree())
    assert (cluster.levels, uplinks(cluster)) == (["core", "spine", "leaf"], FAT_UPLINKS)
    assert "summed" in notes


def test_links_listed_in_each_direction_count_once():
    pairs = fat_tree()
    assert uplinks(reduced(pairs + [pair[::-1] for pair in pairs], directed=True)[0]) == FAT_UPLINKS


@pytest.mark.parametrize(
    ("extra", "noted"),
    [
        ([("h9", "s00")], "in no leaf: h9"),
        ([("h9", "l0"), ("h9", "l3")], "widest link: h9"),
        ([("h00", "h30")], "host to host"),
        ([("unused", "s00"), ("unused", "s01")], ""),
    ],
)
def test_an_oddity_leaves_the_rest_of_the_tree_alone(extra, noted):
    cluster, notes = reduced(fat_tree() + extra)
    assert uplinks(cluster) == FAT_UPLINKS
    assert noted in notes


def test_the_rails_of_a_rack_are_one_leaf():
    pairs = [(f"h{rack}{host}", f"l{rack}{rail}") for rack in range(2) for host in range(3) for rail in range(4)]
    cluster, notes = reduced(pairs + [(f"l{rack}{rail}", f"s{rail}") for rack in range(2) for rail in range(4)])
    assert uplinks(cluster) == {"s0/l00": 400, "s0/l10": 400}
    assert {node.uplink_gbps for node in cluster.nodes} == {400}
    assert "rail" in notes


def test_a_ring_of_switches_and_an_island():
    ring = [(f"h{at}", f"l{at}") for at in range(4)] + [("l0", "l1"), ("l1", "l2"), ("l2", "l0")]
    cluster, notes = reduced(ring)
    assert uplinks(cluster) == {"l0/l0": 200, "l0/l1": 200, "l0/l2": 200, "l0": 1e-6, "l3": 1e-6}
    assert "2 parts" in notes


def test_any_graph_gives_a_valid_request_whatever_its_order():
    chance = random.Random(0)
    for _ in range(150):
        switches = [f"s{at}" for at in range(chance.randint(2, 14))]
        pairs = [(f"h{chance.randrange(12)}", chance.choice(switches[:5])) for _ in range(chance.randint(1, 20))]
        pairs += [tuple(chance.sample(switches, 2)) for _ in range(chance.randrange(20))]
        cluster, _ = reduced(pairs)
        assert {node.name for node in cluster.nodes} == {host for host, _ in pairs if host[0] == "h"}
        assert reduced(chance.sample(pairs, len(pairs)))[0] == cluster


def test_ibnetdiscover_by_hand():
    result = run("import", "ibnetdiscover", "-", "--resources", "gpu=8,memory=1Ti", stdin=FABRIC.encode())
    cluster = read_base(File("out", result.stdout_bytes)).cluster
    assert [(node.name, node.uplink_gbps) for node in cluster.nodes] == [("n1", 300), ("n2", 200)]
    assert cluster.nodes[0].resources == {"gpu": 8, "memory": "1Ti"}
    assert uplinks(cluster) == {"S-c/left": 200, "S-c/S-b": 100}
    assert "name no host are left out: H-4" in result.stderr


def test_resources_come_from_another_file_by_host_name():
    base = read_base(File("base", b"nodes: [{name: 'N1.example.org,n7', resources: {gpu: 4}, labels: {leaf: old}}]"))
    request, notes = build_request(read_ibnetdiscover(File("ib", FABRIC.encode())), base=base)
    assert [(node.name, node.labels) for node in request.cluster.nodes] == [
        ("N1.example.org", {"leaf": "left"}),
        ("n7", {}),
    ]
    assert "left out: n2" in " ".join(notes)


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("ibnetdiscover", FABRIC, "--resources gpu=8"),
        ("ibnetdiscover", FABRIC.partition("Ca\t")[0], "line 2: leads to H-1"),
        ("ibnetdiscover", "hello", "no InfiniBand links"),
        ("graph", '{"nodes": [{"id": 1}], "edges": [{"source": 1, "target": 2}]}', "edges[0]: no node has the id '2'"),
        ("graph", graph([("h", "s")], gbps="50 GB/s").text(), "links[0].gbps"),
        ("topograph", "{switches: {a: {switches: [a]}}, blocks: [{switch: a, nodes: [n]}]}", "below itself"),
    ],
)
def test_bad_input_names_the_cause(kind, content, message):
    result = run("import", kind, "-", stdin=content.encode())
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_real_fabric_has_eight_racks_of_four_rails():
    wiring = read_ibnetdiscover(File.at(public_file("topograph/ibnetdiscover.out")))
    cluster = build_request(wiring, GPUS, exclude=["*ufm*", "ubuntu"]).request.cluster
    # A host's name begins with its rack.
    racks = Counter((node.name[:3], node.labels["leaf"]) for node in cluster.nodes)
    assert [racks[rack] for rack in sorted(racks)] == [10, 11, 18, 17, 18, 15, 16, 14]
    assert len({leaf for _, leaf in racks}) == 8
    assert Counter(node.uplink_gbps for node in cluster.nodes) == {1600: 109, 1200: 10}


@pytest.mark.parametrize(
    ("model", "nodes", "domains"),
    [
        ("small-tree", 6, [1, 2, 2]),
        ("medium", 8, [1, 2, 4, 4]),
        ("nvl72", 72, [1, 2, 4, 4]),
        ("large", 96, [1, 6, 12, 12]),
    ],
)
def test_topographs_models(model, nodes, domains):
    wiring = read_topograph(File.at(public_file(f"topograph/models/{model}.yaml")))
    cluster = build_request(wiring, GPUS).request.cluster
    assert len(cluster.nodes) == nodes
    assert [len({node.labels[level] for node in cluster.nodes}) for level in cluster.levels] == domains
